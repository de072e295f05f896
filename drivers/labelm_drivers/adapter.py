"""A PyMeasure or QCoDeS instrument behind labelm's interfaces. Neither is imported until it is needed."""

import importlib
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from labelm_drivers.errors import InstrumentError, OtherUnitError, UnsafeSettingError, failure_text
from labelm_drivers.interfaces import Identity, Instrument
from labelm_drivers.members import check_member, is_member_name, read_member, set_member
from labelm_drivers.turns import check_turn

Action = str | dict[str, Any]
"""A member to read or call, or `{member: value}` to set it or call it with that."""

_CLASS_NAME = re.compile(r"[A-Za-z]\w*(\.\w+)*:[A-Za-z]\w*", re.ASCII)
_numbers = itertools.count(1)  # QCoDeS wants a name that no other instrument has


class Adapter(Instrument):
    """Makes an object of the class that it `wraps` at each `connect`, and drops it after any failure.

    A new object has a new link, on which a late reply cannot answer a later question.
    """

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
                names = [action] if isinstance(action, str) else list(action)
                if len(names) != 1 or not is_member_name(names[0]):
                    raise ValueError(f"{option} has {action!r}. Give a member's name, or one `name: value`.")
                self._members += names
        self._wraps = wraps
        self._resource = resource
        self._arguments = dict(arguments or {})
        self._login = login
        self._set_up = set_up
        self._wrapped: Any = None
        self._is_wanted = False
        self._unit: Identity | None = None

    def load_class(self) -> Any:
        """Imports the class and returns it. That can take seconds, so it is best done beforehand."""
        module, _, name = self._wraps.partition(":")
        try:
            return getattr(importlib.import_module(module), name)
        except Exception as error:  # a module may raise anything
            raise ValueError(
                f"wraps is {self._wraps}, which cannot be imported ({failure_text(error)}). "
                "Check the name, and install its package."
            ) from error

    def connect(self) -> Identity:
        """Makes the object, logs in, asks who it is, and sets it up."""
        self._drop()
        self._is_wanted = True
        wrapped_class = self.load_class()
        with self._dropped_on_failure():
            name = f"labelm_{next(_numbers)}"
            self._wrapped = self._make(wrapped_class, name)
            for member in self._members:
                check_member(self._wrapped, member)
            self._do_all(self._login)
            identity = self._identify(name)
            if self._unit not in (None, identity):
                raise OtherUnitError(identity, self._unit)
            self._unit = identity
            self._do_all(self._set_up)
            return identity

    def close(self) -> None:
        """Releases the link. PyMeasure's `shutdown` is not called, since it changes the outputs."""
        self._is_wanted = False
        self._drop()

    def expect_unit(self, identity: Identity) -> None:
        """Refuses any other unit from now on, before it is set up."""
        super().expect_unit(identity)
        self._unit = identity

    def settings(self) -> dict[str, object]:
        """Returns the class and the address."""
        return {"wraps": self._wraps, "resource": self._resource}

    def do(self, action: Action) -> Any:
        """Carries out an action on the wrapped instrument, and returns its result."""
        with self._exchange() as wrapped:
            if isinstance(action, str):
                return read_member(wrapped, action)
            ((name, value),) = action.items()
            return set_member(wrapped, name, value)

    def _make(self, wrapped_class: Any, name: str) -> Any:
        arguments = dict(self._arguments)
        if _is_qcodes(wrapped_class):
            return wrapped_class(name, self._resource, **arguments)
        if "adapter" not in arguments:
            return wrapped_class(self._resource, **arguments)
        # Some classes have defaults for their link with which it cannot be opened.
        link = importlib.import_module("pymeasure.adapters").VISAAdapter(
            self._resource, **arguments.pop("adapter")
        )
        return wrapped_class(link, **arguments)

    def _do_all(self, actions: Sequence[Action]) -> None:
        for action in actions:
            self.do(action)

    @contextmanager
    def _exchange(self) -> Iterator[Any]:
        check_turn()
        if not self._is_wanted:
            raise InstrumentError(f"{self._resource} is not connected. Call connect() first.")
        if self._wrapped is None:
            self.connect()
        with self._dropped_on_failure():
            yield self._wrapped

    @contextmanager
    def _dropped_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            check_turn()  # if another thread has cut in, the object is now that one's
            self._drop()
            if isinstance(error, InstrumentError) or not isinstance(error, Exception):
                raise
            raise InstrumentError(
                f"{self._resource}, through {self._wraps}: {failure_text(error)}"
            ) from error

    def _drop(self) -> None:
        wrapped = self._wrapped
        self._wrapped = None
        with suppress(Exception):
            getattr(wrapped, "adapter", wrapped).close()

    def _identify(self, given_name: str) -> Identity:
        parts: list[object] = []
        if _is_qcodes(type(self._wrapped)):  # it gives the object's name if it gets no answer
            found = self._wrapped.get_idn()
            if found["model"] != given_name:
                parts = [found[key] or "" for key in ("vendor", "model", "serial", "firmware")]
        elif hasattr(type(self._wrapped), "id"):
            with suppress(NotImplementedError):  # PyMeasure's way to say that it cannot ask
                parts = list(str(self._wrapped.id).split(",", 3))
        if len(parts) >= 3:
            return Identity(*(str(part).strip() for part in parts))
        nameless = Identity("", str(parts[0]).strip() if parts else self._wraps, "")
        if self._unit not in (None, nameless):
            raise InstrumentError(f"{self._resource} does not say who it is, and was {self._unit}.")
        return nameless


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
        self._safe = safe
        self._safe_values = dict(check_safe or {})
        used = {"safe": safe, "check_safe": list(self._safe_values)}
        super().__init__(wraps, resource, arguments, login, set_up, used)
        if safe:  # only an instrument that has `make_safe` counts towards the safe state
            self.make_safe = self._make_safe

    def _make_safe(self) -> None:
        self._do_all(self._safe)
        for name, wanted in self._safe_values.items():
            found = self.do(name)
            if found != wanted:
                raise UnsafeSettingError(f"{name} reads back as {found!r}, and not {wanted!r}.")


def _is_qcodes(wrapped_class: type) -> bool:
    return hasattr(wrapped_class, "get_idn")
