"""Asking the PC not to sleep."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from wakepy import keep

from labelm.safety.worker import Worker, finish_within

_PATIENCE_S = 10.0  # a desktop that does not answer must not hold up the bench


@contextmanager
def staying_awake() -> Iterator[None]:
    """Keeps the PC awake. This may end in any thread, but wakepy may not, so it gets one of its own."""
    worker = Worker()
    mode = ExitStack()
    worker.submit(lambda: mode.enter_context(keep.running(on_fail="pass")))
    try:
        yield
    finally:
        ended = worker.submit(mode.close)
        worker.stop()
        finish_within([ended], _PATIENCE_S)
