"""WaveShaper 1000A and 4000A, over their HTTP API."""

import json
import re
import select
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from typing import Any

from labelm_drivers import options
from labelm_drivers.causes import NOT_TAKEN, reported
from labelm_drivers.errors import InstrumentError, OtherUnitError, ProfileRefusedError
from labelm_drivers.interfaces import Identity, WaveShaper
from labelm_drivers.profile import FilterLimits, Profile

_ADDRESS = re.compile(r"(?:http://)?((?:[\w.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?)/?", re.ASCII | re.IGNORECASE)
_LONGEST_REPLY = 2_000_000
_SILENT = "It may be busy or have lost the link, or something else has this address."
_LONGEST_IDLE_S = 5.0  # a unit may forget an idle connection without a word


class HttpWaveShaper(WaveShaper):
    """Units can share a factory address, so `serial_number` is held against the one that answers."""

    def __init__(
        self, *, address: str, timeout_s: float = 20.0, serial_number: int | str | None = None
    ) -> None:
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < int(match[2] or 80) < 65536:
            raise ValueError(f"address is {address!r}. Give the unit's IP address or name, or host:port.")
        self._address = match[1]
        self._timeout_s = options.timeout(timeout_s)
        self._expected_serial = None if serial_number is None else str(serial_number)
        self._connection: HTTPConnection | None = None
        self._used_s = 0.0
        self._unit: Identity | None = None

    def connect(self) -> Identity:
        self.close()
        self._connection = HTTPConnection(self._address, timeout=self._timeout_s)
        with self._exchange() as connection:
            return self._identify(connection)

    def close(self) -> None:
        # One statement, since another thread may cut in and close the connection too.
        connection, self._connection = self._connection, None
        if connection:
            with suppress(OSError):
                connection.close()

    def settings(self) -> dict[str, object]:
        return {"address": self._address, **(vars(self._limits) if self._limits else {})}

    def _identify(self, connection: HTTPConnection) -> Identity:
        """Opens the connection anew, and refuses any other unit than the one that is meant."""
        connection.close()
        with reported(self._address, "cannot be opened", lambda: NOT_TAKEN):
            connection.connect()
        info = self._ask(connection, "devinfo")
        try:
            start_ghz, stop_ghz = (round(float(info[key]) * 1000) for key in ("startfreq", "stopfreq"))
            limits = FilterLimits(start_ghz, stop_ghz, int(info["portcount"]))
            identity = Identity(
                "Finisar", f"WaveShaper {info['model']}", str(info["sno"]), info.get("ver", "")
            )
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise self._error(f"is no WaveShaper: it says {str(info)[:80]}. Check the address.") from error
        if self._expected_serial and self._expected_serial.lstrip("0") != identity.serial.lstrip("0"):
            raise self._error(f"is unit {identity.serial}, not {self._expected_serial}. Check the address.")
        if self._unit not in (None, identity):
            raise OtherUnitError(identity, self._unit)
        self._unit = identity
        self._limits = limits
        return identity

    def _upload(self, profile: Profile) -> None:
        # What the firmware makes of a partial profile is not documented.
        if profile.start_ghz != self.limits.start_ghz or profile.stop_ghz < self.limits.stop_ghz:
            raise ProfileRefusedError(-1, "over HTTP, a profile must cover the unit's whole range")
        with self._exchange() as connection:
            if not self._is_still_open(connection):  # a new connection may lead to another unit
                self._identify(connection)
            reply = self._ask(connection, "loadprofile", json.dumps({"type": "wsp", "wsp": profile.wsp}))
        code = reply.get("rc")
        if not isinstance(code, int):
            raise self._error(f"did not confirm the profile: it says {str(reply)[:80]}.")
        if code:
            reason = reply.get("msg") or reply.get("rctext") or "no reason"
            raise ProfileRefusedError(code, f"the WaveShaper at {self._address} says: {reason}")

    def _is_still_open(self, connection: HTTPConnection) -> bool:
        """An idle connection has nothing to read, unless the unit has closed it."""
        is_recent = time.monotonic() < self._used_s + _LONGEST_IDLE_S
        return (
            is_recent and connection.sock is not None and not select.select([connection.sock], [], [], 0)[0]
        )

    @contextmanager
    def _exchange(self) -> Iterator[HTTPConnection]:
        """Drops the connection after a failure, so that a late reply has nowhere to arrive."""
        connection = self._connection
        if connection is None:
            raise self._error("is not connected. Call connect() first.")
        try:
            yield connection
        except BaseException:
            connection.close()
            raise

    def _ask(self, connection: HTTPConnection, endpoint: str, body: str | None = None) -> dict[str, Any]:
        deadline_s = time.monotonic() + self._timeout_s
        content = b""
        with reported(self._address, f"did not answer {endpoint}", lambda: _SILENT):
            connection.request("GET" if body is None else "POST", f"/waveshaper/{endpoint}", body)
            with connection.getresponse() as response:
                for chunk in iter(response.read1, b""):
                    content += chunk
                    if len(content) > _LONGEST_REPLY or time.monotonic() > deadline_s:
                        raise TimeoutError("the reply does not end")
                if response.length:
                    raise ConnectionResetError("the reply was cut")
        self._used_s = time.monotonic()
        text = content.decode("utf-8", "replace")
        if response.status != 200:
            raise self._error(f"answered {endpoint} with HTTP {response.status}: {text[:120]!r}.")
        with suppress(ValueError):
            reply = json.loads(text)
            if isinstance(reply, dict):
                return reply
        raise self._error(f"answered {endpoint} with {text[:80]!r}: a cut reply, or no WaveShaper.")

    def _error(self, complaint: str) -> InstrumentError:
        return InstrumentError(f"{self._address} {complaint}")
