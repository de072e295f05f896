"""Byte links to an instrument. Whatever their libraries throw leaves here as an `InstrumentError`."""

import re
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any, Literal, Protocol, get_args

from labelm_drivers import options
from labelm_drivers.causes import reported
from labelm_drivers.forks import opening_links

Parity = Literal["none", "even", "odd"]
FlowControl = Literal["none", "xon-xoff", "rts-cts", "dtr-dsr"]

LONGEST_LINE = 1024
_MOST_AT_ONCE = 4096
_POLL_S = 0.001
_BYTEWISE_S = 1.0  # a busy PC may need this long to take, byte by byte, a reply that came in time
_LINE = re.compile(rb"\n?+[^\r\n]*[\r\n]")  # a leading line feed is the rest of a CR LF
_KEYWORDS = re.compile(r"^(TCPIP|ASRL|USB|GPIB|VICP|PXI|VXI)(?=.*::)|::(INSTR|SOCKET|RAW)$", re.IGNORECASE)
_VISA_LOCK = threading.Lock()


class Link(Protocol):
    """A way to send bytes to one instrument, and to read its lines."""

    name: str
    """The address, for messages."""

    def open(self, timeout_s: float) -> None:
        """Opens the link, or raises `InstrumentError` with the likely cause."""

    def close(self) -> None:
        """Releases the link. It never raises, open or not."""

    def write(self, message: bytes) -> None:
        """Sends these bytes as they are."""

    def read_line(self, timeout_s: float) -> bytes:
        """Returns one whole line, with its terminator. Part of a line is an error."""


class VisaLink:
    """Any VISA resource whose replies end in a line feed. `hint` is added to errors until it has answered."""

    def __init__(
        self,
        resource: str,
        baud_rate: int = 9600,
        hint: str = "",
        *,
        parity: Parity = "none",
        flow_control: FlowControl = "none",
        data_bits: int = 8,
        longest_line: int = LONGEST_LINE,
    ) -> None:
        options.one_of("parity", parity, get_args(Parity))
        options.one_of("flow_control", flow_control, get_args(FlowControl))
        options.one_of("data_bits", data_bits, (7, 8))
        self.name = resource
        self._longest_line = longest_line
        self._baud_rate = int(options.within("baud_rate", baud_rate, 50, 4_000_000))
        self._parity = parity
        self._flow_control = flow_control
        self._data_bits = data_bits
        self._serial = f"{baud_rate} baud, {data_bits}{parity[0].upper()}1, flow control {flow_control}"
        self._hint = hint
        self._resource: Any = None
        self._timeout_s = 0.0
        self._is_serial = False
        self._has_answered = False

    def open(self, timeout_s: float) -> None:
        self._has_answered = False
        with reported(self.name, "cannot be opened", hint=self._hint), opening_links():
            import pyvisa  # noqa: PLC0415 (slow to load)
            from pyvisa import constants  # noqa: PLC0415 (slow to load)

            with _VISA_LOCK:
                manager = pyvisa.ResourceManager(_visa_library())
            # VISA takes these words in either case, but PyVISA-py does not.
            name = _KEYWORDS.sub(lambda word: word[0].upper(), self.name)
            self._resource = manager.open_resource(name, open_timeout=_milliseconds(timeout_s))
            self._resource.read_termination = "\n"
            self._resource.timeout = _milliseconds(timeout_s)
            self._timeout_s = timeout_s
            self._is_serial = self._resource.interface_type == constants.InterfaceType.asrl
            if self._is_serial:
                self._resource.baud_rate = self._baud_rate
                self._resource.data_bits = self._data_bits
                self._resource.parity = constants.Parity[self._parity]
                self._resource.flow_control = constants.ControlFlow[self._flow_control.replace("-", "_")]
            self._match_vendor_defaults()

    def close(self) -> None:
        # One statement, since another thread may cut in and close the link too.
        resource, self._resource = self._resource, None
        # Except on Windows, a socket on which another thread waits stays open. Some units take one client.
        if sys.platform != "win32":
            with suppress(Exception):
                _interface_of(resource).shutdown(socket.SHUT_WR)
        with suppress(Exception):
            resource.close()

    def write(self, message: bytes) -> None:
        held_up = f"Check that it is on and set to {self._serial}." if self._is_serial else ""
        with reported(self.name, "cannot be written to", lambda: held_up, self._first_hint()):
            self._resource.write_raw(message)

    def read_line(self, timeout_s: float) -> bytes:
        resource = self._resource
        line = b""
        deadline_s = time.monotonic() + timeout_s + _BYTEWISE_S
        failure = f"gave no whole reply in {timeout_s:g} s"
        with reported(self.name, failure, lambda: self._why_no_line(line), self._first_hint()):
            if timeout_s != self._timeout_s:
                resource.timeout = _milliseconds(timeout_s)
                self._timeout_s = timeout_s
            # A read that times out loses what it had received, and that is what shows a wrong setting.
            if not self._has_answered and (self._is_serial or self.name.upper().endswith("::SOCKET")):
                while not line.endswith(b"\n") and len(line) < LONGEST_LINE and time.monotonic() < deadline_s:
                    line += resource.read_bytes(1)
            else:
                line = resource.read_bytes(self._longest_line, break_on_termchar=True)
            if not line.endswith(b"\n"):
                raise TimeoutError("no line end")
        self._has_answered = True
        return line

    def _first_hint(self) -> str:
        return "" if self._has_answered else self._hint

    def _why_no_line(self, received: bytes) -> str:
        if received.endswith(b"\r") and received.isascii():
            return f"It ends its reply, {received[:40]!r}, in CR alone. Set its line ending to LF."
        if self._is_serial and not self._has_answered:
            settings = f"{self._serial}, lines ending in LF"
            if not received:
                return f"It sent nothing. Check that it is on, on this port, and set to {settings}."
            if not (received.isascii() and received.decode().isprintable()):
                return f"It sent {received[:40]!r}, as with another baud rate or parity than {settings}."
        if received:
            return f"It sent {received[:40]!r} and no line feed."
        if self._has_answered:
            return "It answered before: it may be busy, not know the question, or have lost the link."
        return "It sent nothing. Check the address, and that no other program is connected to it."

    def _match_vendor_defaults(self) -> None:
        """Vendor libraries send at once and hold a port alone. PyVISA-py has no setting for either."""
        interface = _interface_of(self._resource)
        if isinstance(interface, socket.socket):
            interface.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        elif hasattr(interface, "exclusive"):
            interface.exclusive = True


class SerialLink:
    """A USB serial port, which needs no settings, or a pyserial URL. Replies end in CR, LF or both."""

    def __init__(self, port: str, hint: str = "") -> None:
        self.name = port
        self._hint = hint
        self._port: Any = None
        self._pending = b""

    def open(self, timeout_s: float) -> None:
        with reported(self.name, "cannot be opened", hint=self._hint), opening_links():
            import serial  # noqa: PLC0415 (slow to load)

            self._pending = b""
            # Not every port says how much has come, and a byte at a time falls behind a stream.
            # So a read takes all there is, and read_line does the waiting.
            self._port = serial.serial_for_url(self.name, timeout=0, write_timeout=timeout_s, exclusive=True)

    def close(self) -> None:
        # One statement, since another thread may cut in and close the link too.
        port, self._port = self._port, None
        with suppress(Exception):
            port.close()

    def write(self, message: bytes) -> None:
        with reported(self.name, "cannot be written to", hint=self._hint):
            self._port.write(message)

    def read_line(self, timeout_s: float) -> bytes:
        port = self._port
        deadline_s = time.monotonic() + timeout_s
        with reported(self.name, f"gave no whole reply in {timeout_s:g} s", self._why_no_line, self._hint):
            line = _LINE.match(self._pending)
            while not line:
                if time.monotonic() > deadline_s:
                    raise TimeoutError("no line end")
                arrived = port.read(_MOST_AT_ONCE)
                if not arrived:
                    time.sleep(_POLL_S)
                self._pending = self._pending[-LONGEST_LINE:] + arrived
                line = _LINE.match(self._pending)
        self._pending = self._pending[line.end() :]
        return line[0]

    def _why_no_line(self) -> str:
        received = self._pending.lstrip(b"\n")
        if received:
            return f"It sent {received[:40]!r} and no line end."
        return "It sent nothing. Check that it is on, and on this port."


def _interface_of(resource: Any) -> Any:
    """Returns PyVISA-py's own socket or serial port, or None under a vendor's library."""
    session = getattr(resource.visalib, "sessions", {}).get(resource.session)
    return getattr(session, "interface", None)


@cache
def _visa_library() -> Any:
    """Kept, as looking for a vendor's takes far longer than opening a link. Anyone may close its manager."""
    import pyvisa  # noqa: PLC0415 (slow to load)

    return pyvisa.ResourceManager().visalib


def _milliseconds(time_s: float) -> int:
    return max(1, round(time_s * 1000))
