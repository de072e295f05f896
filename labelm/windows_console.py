"""Two habits of the Windows console that would spoil a run."""

import _thread
import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import wintypes

assert sys.platform == "win32"

_STANDARD_INPUT = -10
_QUICK_EDIT, _EXTENDED_FLAGS = 0x40, 0x80
_CLOSE_LOGOFF_SHUTDOWN = (2, 5, 6)


@contextmanager
def guarded_console() -> Iterator[None]:
    """Keep a click from freezing the output, and get the five seconds that a closing window can give."""
    kernel32 = ctypes.WinDLL("kernel32")
    kernel32.GetStdHandle.restype = wintypes.HANDLE
    console, mode = wintypes.HANDLE(kernel32.GetStdHandle(_STANDARD_INPUT)), wintypes.DWORD()
    cleaned_up = threading.Event()

    def on_event(event: int) -> bool:
        if event not in _CLOSE_LOGOFF_SHUTDOWN:
            return False
        _thread.interrupt_main()
        cleaned_up.wait()  # Windows ends the process as soon as this returns
        return True

    handler = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)(on_event)
    kernel32.SetConsoleCtrlHandler(handler, True)
    has_console = kernel32.GetConsoleMode(console, ctypes.byref(mode))
    if has_console:
        kernel32.SetConsoleMode(console, mode.value & ~_QUICK_EDIT | _EXTENDED_FLAGS)
    try:
        yield
    finally:
        cleaned_up.set()
        if has_console:
            kernel32.SetConsoleMode(console, mode.value | _EXTENDED_FLAGS)
        kernel32.SetConsoleCtrlHandler(handler, False)
