"""Ctrl-C, SIGTERM and a closed terminal all stop labelm the same way, and never in the middle of a save.

A KeyboardInterrupt can be swallowed: by a finaliser, by a C library, by a bare `except`. So a request to stop
stands until it is honoured, and is raised again whenever it is not on its way up the stack.
"""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

_STOPPING = ("SIGINT", "SIGTERM", "SIGQUIT", "SIGBREAK")
# Left as they are under nohup, or in a program that has a use for them.
_STOPPING_BY_DEFAULT = ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU")
_REMIND_EVERY_S = 0.1


@dataclass
class _State:
    request: KeyboardInterrupt | None = None
    shields: int = 0


_state = _State()


@contextmanager
def stop_on_signals() -> Iterator[None]:
    """Inside, a signal raises KeyboardInterrupt in the main thread. Further ones leave the clean-up alone."""
    if not _in_main_thread() or signal.getsignal(signal.SIGINT) is _stop:
        yield
        return
    with ExitStack() as stack:
        stack.callback(setattr, _state, "request", None)
        for name in _STOPPING + _STOPPING_BY_DEFAULT:
            number = getattr(signal, name, None)
            if number is None:
                continue
            if name in _STOPPING or signal.getsignal(number) is signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, _stop))
        stack.enter_context(_reminding())
        if sys.platform == "win32":
            from labelm.safety.windows import guarded_console  # noqa: PLC0415 (only on Windows)

            stack.enter_context(guarded_console())
        yield
        _raise_if_due()


@contextmanager
def shielded() -> Iterator[None]:
    """A signal that arrives inside takes effect at the end. Other threads get no signals, and need none."""
    if not _in_main_thread():
        yield
        return
    _state.shields += 1
    try:
        yield
    finally:
        _state.shields -= 1
    _raise_if_due()


@contextmanager
def until_stopped() -> Iterator[threading.Event]:
    """For work that Ctrl-C ends early, after which the program goes on. The event says whether it did."""
    stopped = threading.Event()
    try:
        yield stopped
    except KeyboardInterrupt:
        _state.request = None
        stopped.set()


def is_stopping() -> bool:
    """Returns whether a signal has asked labelm to stop, and that is not yet honoured."""
    return _state.request is not None


def _stop(*_: object) -> None:
    _state.request = _state.request or KeyboardInterrupt()
    _raise_if_due()


def _raise_if_due() -> None:
    """Raises the request to stop, unless it is shielded or already on its way up the stack."""
    if _state.request is None or _state.shields:
        return
    handled = sys.exception()
    while handled is not None and handled is not _state.request:
        handled = handled.__context__
    if handled is None:
        raise _state.request


@contextmanager
def _reminding() -> Iterator[None]:
    done = threading.Event()
    report_unraisable = sys.unraisablehook

    def remind() -> None:
        while not done.wait(_REMIND_EVERY_S):
            if is_stopping():
                _thread.interrupt_main()

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_value is not _state.request:
            report_unraisable(unraisable)

    thread = threading.Thread(target=remind, daemon=True)
    thread.start()
    sys.unraisablehook = report
    try:
        yield
    finally:
        sys.unraisablehook = report_unraisable
        done.set()
        thread.join()


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
