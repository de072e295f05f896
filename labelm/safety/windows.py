"""Habits of Windows that would spoil a run, or leave the bench on."""

import _thread
import ctypes
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import wintypes

assert sys.platform == "win32"

_STANDARD_INPUT = -10
_QUICK_EDIT = 0x40
_EXTENDED_FLAGS = 0x80
_CLOSE_LOGOFF_SHUTDOWN = (2, 5, 6)
_WM_ENDSESSION = 0x16
_SHUT_DOWN_LAST = 0x100
_WINDOW_PROCEDURE = -4
_QUERY_LIMITED_INFORMATION = 0x1000
_LAST_CHANCE_S = 0.5  # for the run to end by itself at a logoff
_WINDOW_WITHIN_S = 10  # a desktop that gives no window must not hold up the guardian


def is_in_a_job(pid: int) -> bool:
    """Returns whether a job object holds this process. Leaving one job may still leave it in an outer one."""
    kernel32 = ctypes.WinDLL("kernel32")
    kernel32.OpenProcess.restype = wintypes.HANDLE
    process = wintypes.HANDLE(kernel32.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid))
    answer = wintypes.BOOL()
    kernel32.IsProcessInJob(process, None, ctypes.byref(answer))
    kernel32.CloseHandle(process)
    return bool(answer.value)


@contextmanager
def guarded_console() -> Iterator[None]:
    """Keep a click from freezing the output, and get the five seconds that a closing window can give."""
    kernel32 = ctypes.WinDLL("kernel32")
    kernel32.GetStdHandle.restype = wintypes.HANDLE
    console = wintypes.HANDLE(kernel32.GetStdHandle(_STANDARD_INPUT))
    mode = wintypes.DWORD()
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


@contextmanager
def outlasting_logoff(run: int) -> Iterator[None]:
    """Hold a logoff or restart until the block ends. Windows tells only a program that has a window.

    This process asks to be ended last. If process `run` is still there by then, it is ended here.
    """
    user32 = ctypes.WinDLL("user32")
    message_type = (wintypes.HWND, wintypes.UINT, wintypes.WPARAM, wintypes.LPARAM)
    user32.CreateWindowExW.restype = wintypes.HWND
    user32.DefWindowProcW.argtypes = message_type
    user32.DefWindowProcW.restype = wintypes.LPARAM
    ctypes.WinDLL("kernel32").SetProcessShutdownParameters(_SHUT_DOWN_LAST, 0)
    listening = threading.Event()
    done = threading.Event()

    def on_message(window: int, message: int, is_ending: int, reason: int) -> int:
        if message == _WM_ENDSESSION and is_ending:
            user32.ShutdownBlockReasonCreate(wintypes.HWND(window), "Switching the RF off")
            if not done.wait(_LAST_CHANCE_S):
                with suppress(OSError):
                    os.kill(run, signal.SIGTERM)
            done.wait()  # Windows ends the process as soon as this returns
        return int(user32.DefWindowProcW(window, message, is_ending, reason))

    def listen() -> None:
        handler = ctypes.WINFUNCTYPE(wintypes.LPARAM, *message_type)(on_message)
        title = f"labelm guardian of {run}"
        window = user32.CreateWindowExW(0, "STATIC", title, 0, 0, 0, 0, 0, None, None, None, None)
        # 32-bit Windows has only the older function.
        set_field = getattr(user32, "SetWindowLongPtrW", user32.SetWindowLongW)
        set_field(wintypes.HWND(window), _WINDOW_PROCEDURE, handler)
        listening.set()
        message = wintypes.MSG()
        while user32.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
            user32.DispatchMessageW(ctypes.byref(message))

    threading.Thread(target=listen, daemon=True).start()
    listening.wait(_WINDOW_WITHIN_S)
    try:
        yield
    finally:
        done.set()
