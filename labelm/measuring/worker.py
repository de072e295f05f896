"""A thread for one instrument, so that no instrument waits for another, nor Ctrl-C for any."""

import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Worker:
    """Makes its calls in turn. Unlike an executor's, its thread lets the program end while a call hangs."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, call: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._calls.put((call, future))
        return future

    def stop(self) -> None:
        self._calls.put(None)

    def _work(self) -> None:
        for call, future in iter(self._calls.get, None):
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)


def finish_within(futures: Collection[Future[Any]], seconds: float) -> bool:
    """In short waits, since on Windows no signal cuts one short."""
    give_up_s = time.monotonic() + seconds
    while wait(futures, 0.1).not_done:
        if time.monotonic() > give_up_s:
            return False
    return True


def retry_pause_s(failures: int) -> float:
    """Most faults pass at once. One that does not, such as a restart, needs seconds."""
    return min(0.1 * max(failures - 4, 0), 10.0)
