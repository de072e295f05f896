"""Slow work goes to other processes, so that the live view never waits for it."""

import ctypes
import multiprocessing.connection
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from labelm.catalog import Entry
from labelm.errors import LabelmError

Result = TypeVar("Result")
View = dict[str, Any]
Job = Callable[[Path], View]

_PROCESSES = 3  # one each for the glance, the score so far, and whatever is asked for
_REST_PER_WORK = 4  # so that a job takes at most a fifth of a core
_RETRY_S = 20
_ANSWERS_KEPT = 32
_BELOW_NORMAL = 0x4000  # Windows' BELOW_NORMAL_PRIORITY_CLASS


class _Answer(NamedTuple):
    view: View
    version: Hashable = None
    rest_until_s: float = 0.0


class Workers:
    """A pool of processes, which start when needed, and the latest answers of the jobs that are repeated."""

    def __init__(self, make_pool: Callable[[], Executor] | None = None) -> None:
        their_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        spawn = multiprocessing.get_context("spawn")
        self._make_pool = make_pool or partial(ProcessPoolExecutor, _PROCESSES, spawn, _begin, (their_end,))
        self._pool = self._make_pool()
        self._answers: dict[Hashable, _Answer] = {}
        self._busy: set[Job] = set()
        self._lock = threading.RLock()

    def result(self, work: Callable[..., Result], *arguments: object) -> Result:
        """Returns what `work` gives in another process, after waiting for it."""
        try:
            return self._submit(work, *arguments).result()
        except BrokenExecutor as error:
            raise LabelmError("The process that was making this has died. Try again.") from error

    def latest(self, job: Job, entry: Entry) -> View:
        """Returns at once what the job last gave for this session in its present state, which may be nothing.

        If the session has gone on since, the job runs again after a rest.
        """
        key = job, entry["session"], entry["created"], entry["state"]
        version = entry["settles"], entry["activity"]
        with self._lock:
            last = self._answers.get(key, _Answer({}))
            if last.version != version and time.monotonic() >= last.rest_until_s and job not in self._busy:
                future = self._submit(_answer, job, Path(entry["session"]), version)
                self._busy.add(job)
                future.add_done_callback(partial(self._keep, job, key))
            return self._answers.get(key, last).view  # a quick job may have answered already

    def close(self) -> None:
        """Ends the processes, without waiting for their work."""
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._lifeline.close()

    def _keep(self, job: Job, key: Hashable, future: Future[_Answer]) -> None:
        try:
            answer = future.result()
        except Exception as error:  # it may have been passing, so it is tried again
            answer = _Answer({"error": str(error)}, None, time.monotonic() + _RETRY_S)
        with self._lock:
            self._busy.discard(job)
            self._answers = dict(list(self._answers.items())[-_ANSWERS_KEPT:]) | {key: answer}

    def _submit(self, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        with self._lock:
            try:
                return self._pool.submit(work, *arguments)
            except BrokenExecutor:
                self._pool = self._make_pool()
                return self._pool.submit(work, *arguments)


def give_way() -> None:
    """Lowers this process's priority, so that a run on the same PC comes first."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), _BELOW_NORMAL)  # −1 is this process
    else:
        os.nice(5)


def _answer(job: Job, path: Path, version: Hashable) -> _Answer:
    start_s = time.process_time()
    view = job(path)
    return _Answer(view, version, time.monotonic() + _REST_PER_WORK * (time.process_time() - start_s))


def _begin(lifeline: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    give_way()
    threading.Thread(target=_end_with_the_server, args=[lifeline], daemon=True).start()


def _end_with_the_server(lifeline: Any) -> None:
    """The pipe's other end is closed when the server ends, even if it is killed."""
    multiprocessing.connection.wait([lifeline])
    os._exit(0)
