"""WaveShaper 1000S and 4000S, over USB through the vendor's wsapi library."""

import itertools
import os
import re
import threading
from contextlib import suppress
from ctypes import byref, c_float, c_int, create_string_buffer
from pathlib import Path
from typing import Any

from labelm_drivers import turns
from labelm_drivers.errors import InstrumentError, ProfileRefusedError
from labelm_drivers.interfaces import Identity, WaveShaper
from labelm_drivers.profile import FilterLimits, Profile
from labelm_drivers.wsapi import load

# The vendor does not say that the library is thread-safe, even between two units.
_LOCK = threading.RLock()
_NAMES = (f"labelm_{number}".encode() for number in itertools.count(1))
_PROFILE_CODES = range(-34, -28)
_UNPLUGGED_CODES = (-35, -38, -39)


class UsbWaveShaper(WaveShaper):
    """`wsconfig` is the unit's calibration file; `wsapi` is the library, if it is not in its usual place."""

    def __init__(self, *, wsconfig: Path, wsapi: Path | None = None, library: Any = None) -> None:
        self._wsconfig = Path(wsconfig)
        if self._wsconfig.suffix.lower() != ".wsconfig":
            raise ValueError(
                f"wsconfig is {str(wsconfig)!r}. Give the path of the unit's .wsconfig file, which "
                r"WaveManager keeps in %APPDATA%\WaveManager\wsconfig."
            )
        self._wsapi = Path(wsapi) if wsapi else None
        self._library = library
        self._name: bytes | None = None

    def connect(self) -> Identity:
        self.close()
        self._library = self._library or load(self._wsapi)
        if not os.path.isfile(self._wsconfig):  # noqa: PTH113 (never raises)
            raise InstrumentError(f"{self._wsconfig} is not there. Check the path of the .wsconfig file.")
        with _LOCK:
            self._name = next(_NAMES)
        try:
            # A handle made from the serial number accepts profiles too, but never changes the optics.
            self._call("ws_create_waveshaper", os.fsencode(self._wsconfig))
            self._call("ws_open_waveshaper")
            return self._identify()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        # Behind a call that hangs in the library, the handle is abandoned.
        if self._name and _LOCK.acquire(timeout=turns.PATIENCE_S):
            try:
                with suppress(Exception):
                    self._call("ws_delete_waveshaper")  # this closes the unit too
            finally:
                _LOCK.release()
        self._name = None

    def settings(self) -> dict[str, object]:
        return {"wsconfig": str(self._wsconfig), **(vars(self._limits) if self._limits else {})}

    def _identify(self) -> Identity:
        # Only ws_read_sno reaches the unit. The other answers come from the file.
        serial = self._text("ws_read_sno")
        file_serial = self._text("ws_get_sno")
        if _digits(serial) != _digits(file_serial):
            raise InstrumentError(
                f"{self._wsconfig} is for unit {file_serial}, but unit {serial} answered. Give its own file."
            )
        start_thz = c_float()
        stop_thz = c_float()
        ports = c_int()
        self._call("ws_get_frequencyrange", byref(start_thz), byref(stop_thz))
        self._call("ws_get_portcount", byref(ports))
        self._limits = FilterLimits(round(start_thz.value * 1000), round(stop_thz.value * 1000), ports.value)
        with _LOCK:
            version = _decoded(self._library.ws_get_version())
        return Identity("Finisar", f"WaveShaper {ports.value}000S", serial, f"wsapi {version}")

    def _upload(self, profile: Profile) -> None:
        # Always WSP text: versions of the library disagree on the unit of a predefined shape's bandwidth.
        self._call("ws_load_profile", profile.wsp.encode())

    def _text(self, function: str) -> str:
        buffer = create_string_buffer(64)
        self._call(function, buffer, len(buffer))
        return _decoded(buffer.value)

    def _call(self, function: str, *arguments: object) -> None:
        if self._name is None:
            raise InstrumentError(f"{self._wsconfig}: its unit is not connected. Call connect() first.")
        with _LOCK:
            try:
                # Writable and roomy, as ws_create_waveshaper may write to the name.
                code = getattr(self._library, function)(create_string_buffer(self._name, 64), *arguments)
            except OSError as error:  # how ctypes reports a crash inside a Windows library
                raise InstrumentError(f"{self._wsconfig}: {function} crashed ({error}).") from error
            if code == 0:
                return
            reason = _decoded(self._library.ws_get_result_description(code))
        if code in _PROFILE_CODES:
            raise ProfileRefusedError(code, f"the WaveShaper of {self._wsconfig} says: {reason}")
        hint = " Check its power and USB cable, and close WaveManager." if code in _UNPLUGGED_CODES else ""
        raise InstrumentError(f"{self._wsconfig}: {function} failed with {code} ({reason}).{hint}")


def _decoded(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace").strip()


def _digits(serial: str) -> str:
    return re.sub(r"\D", "", serial).lstrip("0")
