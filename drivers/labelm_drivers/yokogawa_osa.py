"""Yokogawa optical spectrum analysers of the AQ6370 series."""

import math
import os
import re
import time
from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from labelm_drivers import options
from labelm_drivers.errors import InstrumentError
from labelm_drivers.interfaces import LIGHT_NM_THZ, Identity, Spectrometer
from labelm_drivers.levels import linear
from labelm_drivers.links import Link, VisaLink
from labelm_drivers.scpi import Scpi, ScpiInstrument

PASSWORD_VARIABLE = "LABELM_OSA_PASSWORD"
"""The password is no option, since every session stores the options."""

Sensitivity = Literal["normal-auto", "normal", "mid", "high1", "high2", "high3"]
# A choice is sent as its word, and reads back as that or as its number.
_SENSITIVITIES = {
    "normal-auto": ("NAUT", 1),
    "normal": ("NORM", 6),
    "mid": ("MID", 2),
    "high1": ("HIGH1", 3),
    "high2": ("HIGH2", 4),
    "high3": ("HIGH3", 5),
}
_CHOICES = {
    ":UNIT:X": ("WAV", 0),
    ":SENS:CORR:RVEL:MED": ("VAC", 1),  # wavelengths in air would put the lines 53 GHz off
    ":DISP:TRAC:Y1:SPAC": ("LOG", 0),
    ":DISP:TRAC:Y1:UNIT": ("DBM", 0),
    ":TRAC:ATTR:TRA": ("WRIT", 0),
    ":INIT:SMOD": ("SING", 1),
    ":SENS:AVER:COUN": ("1", 1),
    ":SENS:SWE:POIN:AUTO": ("ON", 1),
}
_IF_IT_HAS_THEM = (
    "CFORM1",  # leaves the older AQ6317's command set
    ":ABOR",
    ":SENS:SETT:SMO OFF",
    ":SENS:WAV:SRAN OFF",
    ":CALC:MARK:MAX:SCEN:AUTO OFF",  # or the span follows the peak
    ":CALC:MARK:MAX:SRL:AUTO OFF",  # or the reference level does
)
_LONGEST_TRACE = 4_000_000  # characters: the analyser's output buffer
_POLL_S = 0.01  # adds under 2 % to the shortest sweep
_SPAN_STEP_NM = 0.1
_OTHER_BAND = 0.05  # this far from wavelength_nm, the resolution in GHz is 10 % off
# It always writes a number in full, so one that lacks its tail was cut.
_VALUE = r"[+-]?\d\.\d+E[+-]\d{3}"


class YokogawaOsa(ScpiInstrument, Spectrometer):
    """Sweeps once into trace A. It sets the axes and the format that it reads, whatever they were.

    `timeout_s` allows for the analyser's own zeroing, which takes 30 s about every ten minutes.
    """

    def __init__(
        self,
        *,
        resource: str,
        user: str = "anonymous",
        resolution_nm: float = 0.02,
        wavelength_nm: float = 1550.0,
        sensitivity: Sensitivity = "normal",
        longest_sweep_s: float = 120.0,
        timeout_s: float = 40.0,
        baud_rate: int = 115_200,
        link: Link | None = None,
    ) -> None:
        if not (user.isascii() and user.isprintable() and user) or '"' in user or ";" in user:
            raise ValueError(f"user is {user!r}. Give the name that is set on the analyser.")
        options.one_of("resolution_nm", resolution_nm, (0.01, 0.02, 0.05, 0.1))
        options.one_of("sensitivity", sensitivity, _SENSITIVITIES)
        self._resolution_nm = float(resolution_nm)
        self._wavelength_nm = options.within("wavelength_nm", wavelength_nm, 350, 3400)
        self._sensitivity = sensitivity
        self._longest_sweep_s = options.within("longest_sweep_s", longest_sweep_s, 0.001, 500)
        self.resolution_ghz = 1000 * LIGHT_NM_THZ * self._resolution_nm / self._wavelength_nm**2
        options.visa_resource("resource", resource)
        hint = "Over Ethernet, its port is 10001, and it takes one client at a time."
        link = link or VisaLink(resource, baud_rate, hint, longest_line=_LONGEST_TRACE)
        self._user = user if resource.upper().endswith("::SOCKET") else None
        self._scpi = Scpi(link, timeout_s, self._set_up, identify=self._log_in)
        self._span_of_the_axis: tuple[float, float] | None = None
        self._wavelength_m = np.empty(0)

    def connect(self) -> Identity:
        """Logs in if the link is a socket, and sets the analyser up."""
        self.close()
        return super().connect()

    def close(self) -> None:
        """Logs out, and releases the link."""
        if self._user and self._scpi.in_step:
            with suppress(Exception):  # it takes one user at a time
                self._scpi.link.write(b"CLOSE\n")
        super().close()

    def settings(self) -> dict[str, object]:
        """Returns the address and the settings of a sweep."""
        return {
            "resource": self._scpi.link.name,
            "resolution_nm": self._resolution_nm,
            "resolution_ghz": self.resolution_ghz,
            "sensitivity": self._sensitivity,
        }

    def _log_in(self) -> Identity:
        """Over Ethernet, the analyser answers nothing until a user has logged in."""
        if self._user:
            self._scpi.query(f'OPEN "{self._user}"', r"AUTHENTICATE CRAM-MD5\.?")
            try:
                # The user anonymous may give any password.
                self._scpi.send(os.environ.get(PASSWORD_VARIABLE) or "anonymous")
                is_accepted = next(self._scpi.lines()).upper() == "READY"
            except (InstrumentError, UnicodeError):
                is_accepted = False
            if not is_accepted:
                raise self._scpi.error(
                    f"does not let {self._user} log in. Check it, and the password in {PASSWORD_VARIABLE}."
                )
        return self._scpi.ask_identity()

    def _set_up(self, identity: Identity) -> None:
        self._span_of_the_axis = None
        self._scpi.require_model(identity, "AQ637", "an analyser of the AQ6370 series")
        self._scpi.write_optional(*_IF_IT_HAS_THEM)
        self._scpi.write(":FORM:DATA ASC", ":TRAC:ACT TRA")
        # Its error buffer holds only a number, also for a mere warning. So what reads back decides.
        for header, (word, number) in (_CHOICES | {":SENS:SENS": _SENSITIVITIES[self._sensitivity]}).items():
            self._scpi.write(f"{header} {word}")
            found = self._scpi.query(f"{header}?", ".+")
            if not re.fullmatch(rf"\+?{number}|{word}[A-Z]*", found, re.IGNORECASE):
                raise self._scpi.error(
                    f"did not take {header} {word}, and answers {found[:20]!r}. End any application or "
                    "program that runs on the analyser, or set that on its panel."
                )
        self._scpi.write(f":SENS:BAND:RES {self._resolution_nm:g}NM")
        found_nm = 1e9 * self._scpi.number(":SENS:BAND:RES?")  # it rounds to one that it has
        if not math.isclose(found_nm, self._resolution_nm, rel_tol=0.01):
            raise self._scpi.error(
                f"has no resolution of {self._resolution_nm:g} nm. Set resolution_nm to {found_nm:g}."
            )

    def _sweep(self, start_thz: float, stop_thz: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        with self._scpi.exchange():  # after a failure, the link is opened anew and the sweep aborted
            self._set_span(LIGHT_NM_THZ / stop_thz, LIGHT_NM_THZ / start_thz)
            self._scpi.write("*CLS", ":INIT")  # *CLS forgets the end of any earlier sweep
            give_up_s = time.monotonic() + self._longest_sweep_s
            while not int(self._scpi.query(":STAT:OPER:EVEN?", r"\+?\d+")) & 1:
                if time.monotonic() > give_up_s:
                    raise self._scpi.error(
                        f"has not ended its sweep in {self._longest_sweep_s:g} s. Switch off any external "
                        "trigger, choose a lower sensitivity, or raise longest_sweep_s."
                    )
                time.sleep(_POLL_S)
            level_dbm = self._axis("Y")
            # The axis is half of a trace's bytes, and changes only with the span or the number of samples.
            if self._span_of_the_axis != (start_thz, stop_thz) or len(level_dbm) != len(self._wavelength_m):
                self._wavelength_m = self._axis("X")
                self._span_of_the_axis = start_thz, stop_thz
        return LIGHT_NM_THZ / (1e9 * self._wavelength_m[::-1]), linear(level_dbm[::-1], "dBm")

    def _set_span(self, short_nm: float, long_nm: float) -> None:
        """Comes before every sweep, whatever may have moved the span. A new span's axis reads it back."""
        centre_nm = (short_nm + long_nm) / 2
        if abs(centre_nm / self._wavelength_nm - 1) > _OTHER_BAND:
            raise self._scpi.error(
                f"is to sweep at {centre_nm:.0f} nm. Set wavelength_nm, now {self._wavelength_nm:g}, to that."
            )
        span_nm = _SPAN_STEP_NM * math.ceil((long_nm - short_nm) / _SPAN_STEP_NM)
        self._scpi.write(f":SENS:WAV:CENT {centre_nm:.3f}NM", f":SENS:WAV:SPAN {span_nm:.1f}NM")

    def _axis(self, name: str) -> NDArray[np.float64]:
        reply = self._scpi.query(f":TRAC:{name}? TRA", f"{_VALUE}(?:, ?{_VALUE})*+")
        return np.array(reply.split(","), dtype=np.float64)
