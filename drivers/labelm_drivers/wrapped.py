"""An object of PyMeasure's or QCoDeS's as the link to an instrument. Neither is imported until needed."""

import importlib
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from labelm_drivers.causes import reported
from labelm_drivers.errors import InstrumentError, failure_text
from labelm_drivers.interfaces import Identity
from labelm_drivers.turns import check_turn

_numbers = itertools.count(1)  # QCoDeS wants a name that no other instrument has
_LOST_ON_CLOSING = (
    "timeout",
    "read_termination",
    "send_end",
    "baud_rate",
    "data_bits",
    "parity",
    "stop_bits",
    "flow_control",
)


class WrappedLink:
    """Makes a new object each time it is opened, so that a late reply cannot answer a later question."""

    def __init__(self, wraps: str, resource: str, arguments: dict[str, Any]) -> None:
        self.name = resource
        self.wraps = wraps
        self.wrapped: Any = None
        self._arguments = arguments

    def load_class(self) -> Any:
        """Imports the class and returns it."""
        module, _, name = self.wraps.partition(":")
        try:
            return getattr(importlib.import_module(module), name)
        except Exception as error:  # a module may raise anything
            raise ValueError(
                f"wraps is {self.wraps}, which cannot be imported ({failure_text(error)}). "
                "Check the name, and install its package."
            ) from error

    def open(self, timeout_s: float) -> None:
        """Runs the class's constructor. The object keeps a timeout and line ends of its own."""
        made = self._make(self.load_class())
        check_turn()  # if another thread has cut in meanwhile, the link is that one's
        self.wrapped = made

    def close(self) -> None:
        """Drops the object. PyMeasure's `shutdown` is not called, since it changes the outputs."""
        wrapped = self.wrapped
        self.wrapped = None
        with suppress(Exception):
            getattr(wrapped, "adapter", wrapped).close()

    def write(self, message: bytes) -> None:
        """Sends a line of labelm's own."""
        with reported(self.name, "cannot be written to"):
            self.visa.write(message.decode().strip())

    def read_line(self, timeout_s: float) -> bytes:
        """Returns the reply to a line of labelm's own."""
        with reported(self.name, "gave no whole reply"):
            return str(self.visa.read()).encode()

    @property
    def visa(self) -> Any:
        """The object's PyVISA resource, or None if it has none."""
        from pyvisa.resources import Resource  # noqa: PLC0415 (slow to load)

        if hasattr(self.wrapped, "adapter"):
            connection = getattr(self.wrapped.adapter, "connection", None)
        else:
            connection = getattr(self.wrapped, "visa_handle", None)
        return connection if isinstance(connection, Resource) else None

    def identity(self, expected: Identity | None) -> Identity:
        """Asks the object who the instrument is. One that cannot ask goes by its class."""
        parts: list[object] = []
        if _is_qcodes(type(self.wrapped)):  # it gives the object's name if it gets no answer
            found = self.wrapped.get_idn()
            if found["model"] != self.wrapped.name:
                parts = [found[key] or "" for key in ("vendor", "model", "serial", "firmware")]
        elif hasattr(type(self.wrapped), "id"):
            with suppress(NotImplementedError):  # PyMeasure's way to say that it cannot ask
                parts = list(str(self.wrapped.id).split(",", 3))
        if len(parts) >= 3:
            return Identity(*(str(part).strip() for part in parts))
        nameless = Identity("", str(parts[0]).strip() if parts else self.wraps, "")
        if expected not in (None, nameless):
            raise InstrumentError(f"{self.name} does not say who it is, and was {expected}.")
        return nameless

    def _make(self, wrapped_class: Any) -> Any:
        arguments = dict(self._arguments)
        if _is_qcodes(wrapped_class):
            left_out = ["connect_message"]  # which would print into the output of --json
            if self.name.upper().endswith("::SOCKET"):
                # A new socket has nothing to clear, and PyVISA-py never returns from clearing a closed one.
                left_out.append("device_clear")
            members = dict.fromkeys(left_out, lambda *arguments, **keywords: None)
            wrapped_class = type(wrapped_class.__name__, (wrapped_class,), members)
            return wrapped_class(f"labelm_{next(_numbers)}", self.name, **arguments)
        if "adapter" not in arguments:
            return wrapped_class(self.name, **arguments)
        # Some classes have defaults for their link with which it cannot be opened.
        link = importlib.import_module("pymeasure.adapters").VISAAdapter(
            self.name, **arguments.pop("adapter")
        )
        return wrapped_class(link, **arguments)


class KeptLink(WrappedLink):
    """Keeps its object, and opens only that object's VISA resource anew. A constructor may set anything."""

    def __init__(
        self, wraps: str, resource: str, arguments: dict[str, Any], before_making: Callable[[], None]
    ) -> None:
        super().__init__(wraps, resource, arguments)
        self._before_making = before_making
        self._visa_settings: dict[str, object] = {}

    def open(self, timeout_s: float) -> None:
        """Runs the constructor only the first time, unless the object has no VISA resource."""
        if self.wrapped is None:
            self._before_making()
            super().open(timeout_s)
            for name in _LOST_ON_CLOSING:
                with suppress(Exception):  # each kind of resource has only some of them
                    self._visa_settings[name] = getattr(self.visa, name)
            return
        self.visa.open()
        for name, value in self._visa_settings.items():
            setattr(self.visa, name, value)

    def close(self) -> None:
        """Closes the VISA resource. An object that has none is dropped."""
        if self.wrapped is None or self.visa is None:
            super().close()
            return
        with suppress(Exception):
            self.visa.close()


def _is_qcodes(wrapped_class: type) -> bool:
    return hasattr(wrapped_class, "get_idn")
