"""Byte links to an instrument. Whatever their libraries throw leaves here as an `InstrumentError`."""

import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Protocol

from labelm_drivers import options
from labelm_drivers.errors import InstrumentError

LONGEST_LINE = 1024
_LINE = re.compile(rb"\n?+[^\r\n]*[\r\n]")  # a leading line feed is the rest of a CR LF
_VISA_LOCK = threading.Lock()


class Link(Protocol):
    name: str
    """The address, for messages."""

    def open(self, timeout_s: float) -> None: ...

    def close(self) -> None:
        """Never raises, open or not."""

    def write(self, message: bytes) -> None: ...

    def read_line(self, timeout_s: float) -> bytes:
        """One whole line, with its terminator. Part of a line is an error."""


class VisaLink:
    """Any VISA resource whose replies end in a line feed. `hint` says what to check when it fails."""

    def __init__(self, resource: str, baud_rate: int = 9600, hint: str = "") -> None:
        self.name = resource
        self._baud_rate = int(options.within("baud_rate", baud_rate, 50, 4_000_000))
        if resource.upper().startswith(("ASRL", "COM")):
            self._hint = f"Check the cable, and that it is set to {baud_rate} baud, 8N1, lines ending in LF."
        else:
            self._hint = f"Check the address and the cable, and that no other program holds it. {hint}"
        self._resource: Any = None
        self._timeout_s = 0.0

    def open(self, timeout_s: float) -> None:
        with _reported(self.name, "cannot be opened", self._hint):
            from pyvisa.constants import InterfaceType

            with _VISA_LOCK:
                manager = _resource_manager()
            self._resource = manager.open_resource(self.name, open_timeout=_milliseconds(timeout_s))
            self._resource.read_termination = "\n"
            self._resource.timeout, self._timeout_s = _milliseconds(timeout_s), timeout_s
            if self._resource.interface_type == InterfaceType.asrl:
                self._resource.baud_rate = self._baud_rate
            self._match_vendor_defaults()

    def close(self) -> None:
        resource, self._resource = self._resource, None
        with suppress(Exception):
            resource.close()

    def write(self, message: bytes) -> None:
        with _reported(self.name, "cannot be written to", self._hint):
            self._resource.write_raw(message)

    def read_line(self, timeout_s: float) -> bytes:
        with _reported(self.name, f"gave no whole reply in {timeout_s:g} s", self._hint):
            if timeout_s != self._timeout_s:
                self._resource.timeout, self._timeout_s = _milliseconds(timeout_s), timeout_s
            line: bytes = self._resource.read_bytes(LONGEST_LINE, break_on_termchar=True)
            if not line.endswith(b"\n"):
                raise TimeoutError(f"no line end after {line[:40]!r}")
            return line

    def _match_vendor_defaults(self) -> None:
        """Vendor libraries send at once and hold a port alone. PyVISA-py has no setting for either."""
        session = getattr(self._resource.visalib, "sessions", {}).get(self._resource.session)
        interface: Any = getattr(session, "interface", None)
        if isinstance(interface, socket.socket):
            interface.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif hasattr(interface, "exclusive"):
            interface.exclusive = True


class SerialLink:
    """A serial port, or a pyserial URL, whose replies end in CR, LF or both."""

    _HINT = "Check the port's name and the cable, and that no other program holds it."

    def __init__(self, port: str, hint: str = "") -> None:
        self.name = port
        self._hint = f"{self._HINT} {hint}"
        self._port: Any = None
        self._pending = b""

    def open(self, timeout_s: float) -> None:
        with _reported(self.name, "cannot be opened", self._hint):
            import serial

            self._pending = b""
            # The port's own timeout starts anew with each byte, so it only paces the loop in read_line.
            self._port = serial.serial_for_url(
                self.name, timeout=min(timeout_s, 0.05), write_timeout=timeout_s, exclusive=True
            )

    def close(self) -> None:
        port, self._port = self._port, None
        with suppress(Exception):
            port.close()

    def write(self, message: bytes) -> None:
        with _reported(self.name, "cannot be written to", self._hint):
            self._port.write(message)

    def read_line(self, timeout_s: float) -> bytes:
        deadline_s = time.monotonic() + timeout_s
        with _reported(self.name, f"gave no whole reply in {timeout_s:g} s", self._hint):
            while not (line := _LINE.match(self._pending)):
                if time.monotonic() > deadline_s:
                    raise TimeoutError(f"received {self._pending[:40]!r}")
                self._pending = self._pending[-LONGEST_LINE:] + self._port.read(self._port.in_waiting or 1)
        self._pending = self._pending[line.end() :]
        return line[0]


@contextmanager
def _reported(name: str, failure: str, hint: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # besides OSError and its own, PyVISA-py raises ValueError and bare Exception
        raise InstrumentError(f"{name} {failure} ({error}). {hint}".strip()) from error


@cache
def _resource_manager() -> Any:
    """Kept, because looking for a vendor's VISA library takes far longer than opening a link."""
    import pyvisa

    return pyvisa.ResourceManager()


def _milliseconds(time_s: float) -> int:
    return max(1, round(time_s * 1000))
