"""A thread for one instrument or display, so that none waits for another, nor Ctrl-C for any."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")

_SHORT_WAIT_S = 0.1
_FAILURES_WITHOUT_PAUSE = 4
_PAUSE_STEP_S = 0.1
_LONGEST_PAUSE_S = 10.0


class Worker:
    """Makes its calls in turn. Unlike an executor's, its thread lets the program end while a call hangs."""

    def __init__(self, idle: Callable[[], object] = int, idle_after_s: float | None = None) -> None:
        self._idle = idle
        self._idle_after_s = idle_after_s
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, call: Callable[[], Result]) -> Future[Result]:
        """Queues a call, and returns the future of its result."""
        future: Future[Result] = Future()
        self._calls.put((call, future))
        return future

    @property
    def is_free(self) -> bool:
        """Whether no call is waiting for its turn."""
        return self._calls.empty()

    def stop(self) -> None:
        """Lets the thread end once the queued calls are made. It does not wait for that."""
        self._calls.put(None)

    def _work(self) -> None:
        for call, future in iter(self._next, None):
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

    def _next(self) -> tuple[Callable[[], Any], Future[Any]] | None:
        while True:
            try:
                return self._calls.get(timeout=self._idle_after_s)
            except Empty:
                self._idle()


def finish_within(futures: Collection[Future[Any]], seconds: float) -> bool:
    """Returns whether all finished in time. It waits in short spells, which on Windows no signal ends."""
    give_up_s = time.monotonic() + seconds
    while wait(futures, min(max(seconds, 0), _SHORT_WAIT_S)).not_done:
        if time.monotonic() > give_up_s:
            return False
    return True


def retry_pause_s(failures: int) -> float:
    """Returns the pause before the next try. Most faults pass at once, but a restart needs seconds."""
    return min(_PAUSE_STEP_S * max(failures - _FAILURES_WITHOUT_PAUSE, 0), _LONGEST_PAUSE_S)
