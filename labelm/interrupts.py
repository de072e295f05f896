"""Ctrl-C, SIGTERM and a closed terminal all stop labelm the same way, and never in the middle of a save."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass


@dataclass
class _State:
    shields: int = 0
    waiting: bool = False
    stopping: bool = False


_state = _State()


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Inside, the first signal raises KeyboardInterrupt. Later ones are ignored, so the clean-up finishes."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is _stop:
        yield
        return
    _state.waiting = _state.stopping = False
    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
            number = getattr(signal, name, None)
            under_nohup = (
                number is not None and name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN
            )
            if number is not None and not under_nohup:
                stack.callback(signal.signal, number, signal.signal(number, _stop))
        if sys.platform == "win32":
            from labelm.windows_console import guarded_console

            stack.enter_context(guarded_console())
        yield


@contextmanager
def shielded() -> Iterator[None]:
    """A signal that arrives inside takes effect at the end."""
    _state.shields += 1
    try:
        yield
    finally:
        _state.shields -= 1
    if _state.waiting:
        _stop()


def _stop(*_: object) -> None:
    _state.waiting = _state.shields > 0
    if not _state.waiting and not _state.stopping:
        _state.stopping = True
        raise KeyboardInterrupt
