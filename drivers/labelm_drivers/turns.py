"""Threads take turns at an instrument, one whole public call at a time.

A driver's methods are wrapped once, when its class is defined. A decorator on each would be plainer, but
would miss what a lab writes itself: its `connect`, its `is_on` and any method that it adds. One that is
forgotten lets a reply reach the wrong thread, with no error.
"""

import inspect
import threading
import time
from functools import wraps
from typing import Any

from labelm_drivers.errors import InstrumentError

PATIENCE_S = 2.0
"""How long `switch_off` and `close` wait for another thread's call before they cut in."""

_CUT_IN = ("switch_off", "close")
_WITHOUT_IO = ("settings", "limits", "channel_count")
_TURN = "_labelm_turn"
_POLL_S = 0.05  # on Windows, Ctrl-C does not end a wait for a lock


class _Turn:
    """A call that hangs keeps its lock, so whoever cuts in gives the instrument a new one."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.is_lost = False

    def __reduce__(self) -> tuple[type["_Turn"], tuple[()]]:
        return _Turn, ()  # a copy of an instrument starts with no call under way


class _Held(threading.local):
    turns: tuple[tuple[object, _Turn], ...] = ()


_held = _Held()
_replacing = threading.Lock()


def take_turns(driver: type) -> None:
    """Wrap a class's public methods and properties, those from a mixin too."""
    for name in dir(driver):
        member = inspect.getattr_static(driver, name)
        if name.startswith("_") or name in _WITHOUT_IO or getattr(member, "__isabstractmethod__", False):
            continue
        if type(member) is property:
            parts = [member.fget, member.fset, member.fdel]
            wrapped = [_in_turn(part, name) for part in parts]
            if wrapped != parts:
                get, put, delete = wrapped
                setattr(driver, name, property(get, put, delete, member.__doc__))
        else:
            method = _in_turn(member, name)
            if method is not member:
                setattr(driver, name, method)


def check_turn() -> None:
    """Raise if another thread has cut in on this thread's call, which must then do no more."""
    if _held.turns:
        instrument, turn = _held.turns[-1]
        if turn.is_lost:
            raise _lost(instrument)


def _in_turn(method: Any, name: str) -> Any:
    if not inspect.isfunction(method) or hasattr(method, "takes_turns"):
        return method

    @wraps(method)
    def call(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        outer = _held.turns
        if name not in _CUT_IN and any(held is self and turn.is_lost for held, turn in outer):
            raise _lost(self)
        turn, has_cut_in = _take(self, may_cut_in=name in _CUT_IN)
        try:
            _held.turns = (*outer, (self, turn))
            if has_cut_in and name == "switch_off":
                self._take_over()
            result = method(self, *arguments, **keywords)
            if name != "close":
                check_turn()  # a reply that came after the turn was lost may have been another thread's
            return result
        finally:
            _held.turns = outer
            turn.lock.release()

    vars(call)["takes_turns"] = True
    return call


def _take(instrument: object, may_cut_in: bool) -> tuple[_Turn, bool]:
    """Returns the turn, with its lock held, and whether it was taken from another thread."""
    state = vars(instrument)
    while True:
        turn = state.get(_TURN) or state.setdefault(_TURN, _Turn())
        give_up_s = time.monotonic() + PATIENCE_S
        while not turn.is_lost:
            if turn.lock.acquire(timeout=_POLL_S):
                if not turn.is_lost:
                    return turn, False
                turn.lock.release()
            elif may_cut_in and time.monotonic() > give_up_s:
                with _replacing:
                    if not turn.is_lost:
                        new = _Turn()
                        new.lock.acquire()
                        # One statement, so that no thread finds the old turn lost and no new one.
                        state[_TURN], turn.is_lost = new, True
                        return new, True


def _lost(instrument: object) -> InstrumentError:
    return InstrumentError(
        f"This call to the {type(instrument).__name__} was given up: it took over {PATIENCE_S:g} s, and "
        "another thread switched it off or closed it."
    )
