"""A PyMeasure or QCoDeS instrument behind labelm's interfaces."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from labelm_drivers.errors import InstrumentError, UnsafeSettingError, failure_text
from labelm_drivers.interfaces import Identity
from labelm_drivers.members import find_member, is_member_name, read_member, set_member
from labelm_drivers.scpi import Scpi, ScpiInstrument
from labelm_drivers.wrapped import WrappedLink

Action = str | dict[str, Any]
"""A member to read or call, or `{member: value}` to set it or call it with that."""

TIMEOUT_S = 5.0
"""For what labelm sends by itself. The wrapped class has its own timeout."""

_CLASS_NAME = re.compile(r"[A-Za-z]\w*(\.\w+)*:[A-Za-z]\w*", re.ASCII)


class Adapter(ScpiInstrument):
    """Talks through an object of the class that it `wraps`, and opens the link anew after any failure."""

    def __init__(
        self,
        wraps: str,
        resource: str,
        arguments: dict[str, Any] | None,
        login: Sequence[Action],
        set_up: Sequence[Action],
        used: dict[str, Sequence[Action]],
    ) -> None:
        """`used` holds the subclass's own actions, by their options' names."""
        if not _CLASS_NAME.fullmatch(wraps):
            raise ValueError(f"wraps is {wraps!r}. Give module:Class, as in an import.")
        self._members = []
        for option, actions in {"login": login, "set_up": set_up, **used}.items():
            for action in actions:
                names = names_in(action)
                if len(names) != 1 or not is_member_name(names[0]):
                    raise ValueError(f"{option} has {action!r}. Give a member's name, or one `name: value`.")
                self._members += names
        self._resource = resource
        self._login = login
        self._set_up = set_up
        self._is_on_the_way_out = False
        self._link = self._new_link(wraps, dict(arguments or {}))
        self._scpi = Scpi(self._link, TIMEOUT_S, self._on_connecting, identify=self._identify)

    def load_class(self) -> Any:
        """Imports the class and returns it. That can take seconds, so it is best done beforehand."""
        return self._link.load_class()

    def connect(self) -> Identity:
        """Opens the link, logs in, asks who it is, and sets it up."""
        self.load_class()
        with self._reported():
            return self._scpi.open()

    def connect_to_make_safe(self) -> Identity:
        """Connects, and leaves out `set_up`."""
        with self._on_the_way_out():
            return self.connect()

    def settings(self) -> dict[str, object]:
        """Returns the class and the address."""
        return {"wraps": self._link.wraps, "resource": self._resource}

    def do(self, action: Action) -> Any:
        """Carries out an action on the wrapped instrument, and returns its result."""
        with self._exchange():
            return self._carry_out(action)

    def _new_link(self, wraps: str, arguments: dict[str, Any]) -> WrappedLink:
        return WrappedLink(wraps, self._resource, arguments)

    def _identify(self) -> Identity:
        for member in self._members:
            find_member(self._link.wrapped, member)
        self._do_all(self._login)
        return self._link.identity(self._scpi.unit)

    def _on_connecting(self, identity: Identity) -> None:
        if not self._is_on_the_way_out:
            self._do_all(self._set_up)

    def _carry_out(self, action: Action) -> Any:
        if isinstance(action, str):
            return read_member(self._link.wrapped, action)
        ((name, value),) = action.items()
        return set_member(self._link.wrapped, name, value)

    def _do_all(self, actions: Sequence[Action]) -> None:
        for action in actions:
            self.do(action)

    def _do_unheard(self, actions: Sequence[Action]) -> None:
        """Carries out what makes the instrument safe, even if it no longer answers."""
        with self._reported(), self._scpi.unheard() as is_greeted:
            for action in actions if is_greeted else [*self._login, *actions]:
                self._carry_out(action)

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        with self._reported(), self._scpi.exchange():
            yield

    @contextmanager
    def _on_the_way_out(self) -> Iterator[None]:
        self._is_on_the_way_out = True
        try:
            yield
        finally:
            self._is_on_the_way_out = False

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except InstrumentError:
            raise
        except Exception as error:  # someone else's class may raise anything
            through = f"{self._resource}, through {self._link.wraps}"
            raise InstrumentError(f"{through}: {failure_text(error)}") from error


class AdaptedInstrument(Adapter):
    """A further instrument. `safe` are the actions that every exit carries out."""

    def __init__(
        self,
        *,
        wraps: str,
        resource: str,
        safe: Sequence[Action] = (),
        check_safe: dict[str, Any] | None = None,
        arguments: dict[str, Any] | None = None,
        login: Sequence[Action] = (),
        set_up: Sequence[Action] = (),
    ) -> None:
        if check_safe and not safe:
            raise ValueError("check_safe only reads. Add `safe`, the actions that make the instrument safe.")
        self._safe = safe
        self._safe_values = dict(check_safe or {})
        used = {"safe": safe, "check_safe": list(self._safe_values)}
        super().__init__(wraps, resource, arguments, login, set_up, used)
        if safe:  # only an instrument that has `make_safe` counts towards the safe state
            self.make_safe = self._make_safe

    def _make_safe(self) -> None:
        with self._on_the_way_out():
            self._do_unheard(self._safe)
            with self._exchange():  # which fails if the actions went unheard
                found = {name: self.do(name) for name in self._safe_values}
        for name, wanted in self._safe_values.items():
            if found[name] != wanted:
                raise UnsafeSettingError(f"{name} reads back as {found[name]!r}, and not {wanted!r}.")


def names_in(action: Action) -> list[str]:
    """Returns the members that an action names. A valid one names one."""
    return [action] if isinstance(action, str) else list(action)
