"""Asking the PC not to sleep."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from labelm.safety.worker import Worker, finish_within

_PATIENCE_S = 10.0  # a desktop that does not answer must not hold up the bench


@contextmanager
def staying_awake() -> Iterator[None]:
    """It may end in any thread. wakepy must end in the thread and context where it began, so it gets one."""
    from wakepy import keep

    worker = Worker()
    mode = ExitStack()
    worker.submit(lambda: mode.enter_context(keep.running(on_fail="pass")))
    try:
        yield
    finally:
        ended = worker.submit(mode.close)
        worker.stop()
        finish_within([ended], _PATIENCE_S)
