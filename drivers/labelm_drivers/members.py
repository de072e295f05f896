"""Reading and setting an object's members by name, be they properties, methods or QCoDeS parameters."""

import inspect
import re
from typing import Any

from labelm_drivers.errors import UnsafeSettingError

_PUBLIC_PATH = re.compile(r"[A-Za-z]\w*(\.[A-Za-z]\w*)*", re.ASCII)
_NOTHING = object()


class NoSuchMemberError(UnsafeSettingError):
    """The driver has nothing of this name, or cannot set it. Trying again will not help."""


def is_member_name(name: object) -> bool:
    """Returns whether this is a public name, or several joined by dots."""
    return isinstance(name, str) and bool(_PUBLIC_PATH.fullmatch(name))


def read_member(holder: object, name: str) -> Any:
    """Returns the member's value. One that can be called is called."""
    holder, last = find_member(holder, name)
    member = getattr(holder, last)
    return member() if callable(member) else member


def set_member(holder: object, name: str, value: object) -> Any:
    """Assigns the value. A member that can be called is called with it, and its result is returned."""
    holder, last = find_member(holder, name)
    declared = inspect.getattr_static(holder, last, None)
    if isinstance(declared, property) and declared.fset is None:
        raise NoSuchMemberError(f"{type(holder).__name__}.{last} can only be read.")
    # A property is not read first, since that would ask the instrument.
    if not isinstance(declared, property) and callable(getattr(holder, last)):
        return getattr(holder, last)(value)
    setattr(holder, last, value)
    return None


def is_action(holder: object, name: str) -> bool:
    """Returns whether this member is a method or a function, and no property or QCoDeS parameter."""
    holder, last = find_member(holder, name)
    if isinstance(inspect.getattr_static(holder, last, None), property):
        return False
    member = getattr(holder, last)
    return callable(member) and not hasattr(member, "get")


def find_member(holder: object, name: str) -> tuple[object, str]:
    """Returns the object that has the name's last part, and that part, which is not read.

    Python would take an assignment to a misspelt name without a word, so each part must exist.
    """
    *way, last = name.split(".")
    for part in way:
        _require(holder, part)
        holder = getattr(holder, part)
    _require(holder, last)
    return holder, last


def _require(holder: object, name: str) -> None:
    if inspect.getattr_static(holder, name, _NOTHING) is _NOTHING and not hasattr(holder, name):
        raise NoSuchMemberError(f"{type(holder).__name__} has no {name}. Check the name.")
