"""Slow work goes to other processes, so that the live view never waits for it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from labelm.errors import LabelmError

Result = TypeVar("Result")
Job = Callable[[Path], dict[str, Any]]

_REST_PER_WORK = 4
_SHORTEST_REST_S = 3
_KEPT = 16
_BELOW_NORMAL = 0x4000


@dataclass
class _Repeated:
    """One job, for the sessions that were watched last."""

    found: dict[Path, tuple[Hashable, dict[str, Any]]] = field(default_factory=dict)
    rest_until_s: dict[Path, float] = field(default_factory=dict)
    is_busy: bool = False


class Workers:
    def __init__(self, make_pool: Callable[[], Executor] | None = None) -> None:
        self._make_pool = make_pool or _processes
        self._pool = self._make_pool()
        self._repeated: dict[Job, _Repeated] = {}
        self._lock = threading.RLock()

    def result(self, work: Callable[..., Result], *arguments: object) -> Result:
        try:
            return self._submit(work, *arguments).result()
        except BrokenExecutor as error:
            raise LabelmError("The process that was making this has died. Try again.") from error

    def latest(self, job: Job, path: Path, version: Hashable) -> dict[str, Any] | None:
        """What the job last gave, at once. If that is out of date, it runs again after a rest."""
        with self._lock:
            its = self._repeated.setdefault(job, _Repeated())
            start_s, was = time.monotonic(), its.found.get(path, (None, None))[0]

            def keep(future: Future[dict[str, Any]]) -> None:
                with self._lock:
                    error = "Stopped." if future.cancelled() else future.exception()
                    is_lasting = not isinstance(error, BrokenExecutor)
                    its.found[path] = (
                        is_lasting and version,
                        {"error": str(error)} if error else future.result(),
                    )
                    now_s, its.is_busy = time.monotonic(), False
                    its.rest_until_s[path] = now_s + max(_REST_PER_WORK * (now_s - start_s), _SHORTEST_REST_S)
                    for old in [each for each in its.found if each != path][:-_KEPT]:
                        del its.found[old], its.rest_until_s[old]

            if was != version and not its.is_busy and start_s >= its.rest_until_s.get(path, 0):
                future, its.is_busy = self._submit(job, path), True
                future.add_done_callback(keep)
            return its.found[path][1] if path in its.found else None

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for child in multiprocessing.active_children():
            child.kill()

    def _submit(self, work: Callable[..., Result], *arguments: object) -> Future[Result]:
        with self._lock:
            try:
                return self._pool.submit(work, *arguments)
            except BrokenExecutor:
                self._pool = self._make_pool()
                return self._pool.submit(work, *arguments)


def give_way() -> None:
    """To a run on the same PC."""
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), _BELOW_NORMAL)  # −1 is this process
    else:
        os.nice(5)


def _processes() -> Executor:
    """One each for the drift, the score so far, and whatever is asked for. They start when needed."""
    return ProcessPoolExecutor(3, multiprocessing.get_context("spawn"), _begin)


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    give_way()
    threading.Thread(target=_end_with_the_server, daemon=True).start()


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
