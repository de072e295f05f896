"""Slow work goes to other processes, so that the live view never waits for it."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

from labelm.errors import LabelmError

Result = TypeVar("Result")
Job = Callable[[Path], dict[str, Any]]

_REST_PER_WORK = 4  # so that a job takes at most a fifth of a core
_SHORTEST_REST_S = 3
_RETRY_S = 20
_ANSWERS_KEPT = 32
_BELOW_NORMAL = 0x4000  # Windows' BELOW_NORMAL_PRIORITY_CLASS


@dataclass(frozen=True)
class _Answer:
    version: Hashable
    found: dict[str, Any]
    rest_until_s: float


class Workers:
    """A pool of processes, and the latest answer of each job that is done over and over."""

    def __init__(self, make_pool: Callable[[], Executor] | None = None) -> None:
        self._make_pool = make_pool or _processes
        self._pool = self._make_pool()
        self._answers: dict[tuple[Job, Path], _Answer] = {}
        self._busy: set[Job] = set()
        self._children: set[BaseProcess] = set()
        self._lock = threading.RLock()

    def result(self, work: Callable[..., Result], *arguments: object) -> Result:
        """Returns what `work` gives in another process, after waiting for it."""
        try:
            return self._submit(work, *arguments).result()
        except BrokenExecutor as error:
            raise LabelmError("The process that was making this has died. Try again.") from error

    def latest(self, job: Job, path: Path, version: Hashable) -> dict[str, Any] | None:
        """Returns at once what the job last gave. If that is out of date, it runs again after a rest."""
        with self._lock:
            last = self._answers.get((job, path))
            is_due = not last or (last.version != version and time.monotonic() >= last.rest_until_s)
            if is_due and job not in self._busy:
                future = self._submit(_timed, job, path)
                self._busy.add(job)
                future.add_done_callback(partial(self._keep, job, path, version))
            answer = self._answers.get((job, path))  # a quick job may have answered already
            return answer.found if answer else None

    def close(self) -> None:
        """Ends the processes, without waiting for their work."""
        self._pool.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            for child in self._children:
                child.kill()

    def _keep(
        self, job: Job, path: Path, version: Hashable, future: Future[tuple[dict[str, Any], float]]
    ) -> None:
        try:
            found, work_s = future.result()
            rest_s = max(_REST_PER_WORK * work_s, _SHORTEST_REST_S)
        except Exception as error:  # it may have been passing, so it is tried again
            found = {"error": str(error)}
            version = None
            rest_s = _RETRY_S
        with self._lock:
            self._busy.discard(job)
            self._answers.pop((job, path), None)
            self._answers = dict(list(self._answers.items())[-_ANSWERS_KEPT:])
            self._answers[job, path] = _Answer(version, found, time.monotonic() + rest_s)

    def _submit(self, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        with self._lock:
            earlier = set(multiprocessing.active_children())
            try:
                future = self._pool.submit(work, *arguments)
            except BrokenExecutor:
                self._pool = self._make_pool()
                future = self._pool.submit(work, *arguments)
            # A pool starts its processes as work comes, and does not name them.
            self._children |= set(multiprocessing.active_children()) - earlier
            return future


def give_way() -> None:
    """Lowers this process's priority, so that a run on the same PC comes first."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), _BELOW_NORMAL)  # −1 is this process
    else:
        os.nice(5)


def _timed(job: Job, path: Path) -> tuple[dict[str, Any], float]:
    start_s = time.process_time()
    return job(path), time.process_time() - start_s


def _processes() -> Executor:
    """One each for the drift, the score so far, and whatever is asked for. They start when needed."""
    return ProcessPoolExecutor(3, multiprocessing.get_context("spawn"), _begin)


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    give_way()
    threading.Thread(target=_end_with_the_server, daemon=True).start()


def _end_with_the_server() -> None:
    server = multiprocessing.parent_process()
    if server:
        server.join()
        os._exit(0)
