"""A thread for one instrument or display, so that none waits for another, nor Ctrl-C for any."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Worker:
    """Makes its calls in turn. Unlike an executor's, its thread lets the program end while a call hangs."""

    def __init__(self, idle: Callable[[], object] = int, idle_after_s: float | None = None) -> None:
        self._idle, self._idle_after_s = idle, idle_after_s
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, call: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._calls.put((call, future))
        return future

    @property
    def is_free(self) -> bool:
        """Whether no call is waiting for its turn."""
        return self._calls.empty()

    def stop(self) -> None:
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
    """In short waits, since on Windows no signal cuts one short."""
    give_up_s = time.monotonic() + seconds
    while wait(futures, min(max(seconds, 0), 0.1)).not_done:
        if time.monotonic() > give_up_s:
            return False
    return True


def retry_pause_s(failures: int) -> float:
    """Most faults pass at once. One that does not, such as a restart, needs seconds."""
    return min(0.1 * max(failures - 4, 0), 10.0)
