"""A Yokogawa AQ6370E on its Ethernet port.

It starts as someone else has left it: sweeping again and again into a trace that is fixed, at a coarse
resolution, on a frequency axis, with wavelengths in air, and with linear densities that are sent in binary.
"""

import math
import re
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from labelm.arrays import Floats
from labelm.emulator.faults import LINK_FAULTS, Fault
from labelm.emulator.scpi_device import Commands, ScpiDevice, ScpiError, in_range, number
from labelm.emulator.servers import Wire
from labelm.emulator.stage import Stage
from labelm.twins.spectrometer import SAMPLES_PER_RESOLUTION
from labelm_drivers.interfaces import LIGHT_NM_THZ

_METRES = {"M": 1.0, "UM": 1e-6, "NM": 1e-9, "PM": 1e-12}
_RESOLUTIONS_NM = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0)
_RANGE_NM = (600, 1700)
_SPAN_RANGE_NM = (0.1, 1100)
_FEWEST_SAMPLES = 101
_MOST_SAMPLES = 50_001
_INDEX_OF_AIR = 1.000273
_NO_LIGHT_DBM = -210.0
_LONGEST_LOGIN = 256
# Each setting's choices, by their numbers, and the one that it starts with. The header is a pattern.
_CHOICES = {
    "axis": ("UNIT:X", ("WAV", "FREQ"), "FREQ"),
    "medium": ("SENS:CORR:RVEL:MED", ("AIR", "VAC"), "AIR"),
    "spacing": ("DISP:TRAC:Y1(?::SCAL)?:SPAC", ("LOG", "LIN"), "LIN"),
    "unit": ("DISP:TRAC:Y1(?::SCAL)?:UNIT", ("DBM", "W", "DBM/NM", "W/NM"), "W/NM"),
    "trace": ("TRAC:ATTR(?::TRA)?", ("WRIT", "FIX"), "FIX"),
    "mode": ("INIT:SMOD", ("", "SING", "REP"), "REP"),
    "sensitivity": ("SENS:SENS", ("NHLD", "NAUT", "MID", "HIGH1", "HIGH2", "HIGH3", "NORM"), "MID"),
    "automatic samples": ("SENS:SWE:POIN:AUTO", ("OFF", "ON"), "ON"),
}
_LONG_FORMS = {"WAVELENGTH": "WAV", "FREQUENCY": "FREQ", "VACUUM": "VAC", "LOGARITHMIC": "LOG"}
_LONG_FORMS |= {"LINEAR": "LIN", "WRITE": "WRIT", "SINGLE": "SING", "REPEAT": "REP", "NORMAL": "NORM"}


class Analyser(ScpiDevice):
    """Its trace A holds the earlier sweep until a new one has ended."""

    role = "spectrometer"
    reply_end = "\r\n"

    def __init__(self, stage: Stage) -> None:
        self._chosen = {name: first for name, (_, _, first) in _CHOICES.items()}
        self._format = "REAL,32"
        self._ends_nm = [1500.0, 1600.0]
        self._resolution_nm = 2.0
        self._trace: tuple[Floats, Floats] = (np.empty(0), np.empty(0))
        self._coming: tuple[Floats, Floats] | None = None
        self._ends_s = 0.0
        self._has_ended = True
        commands: Commands = {
            r"\*CLS": self._clear,
            r"SYST:ERR(?::NEXT)?\?": lambda: self._errors.pop().partition(",")[0] if self._errors else "0",
            r"CFOR1|CLOS|TRAC:ACT TRA|SENS:AVER:COUN 1": lambda: None,
            r"SENS:AVER:COUN\?": lambda: "1",
            r"FORM(?::DATA)? (ASC|ASCII|REAL|REAL,32|REAL,64)": self._set_format,
            r"FORM(?::DATA)?\?": lambda: "ASCII" if self._format.startswith("ASC") else self._format,
            r"SENS:(?:BAND|BWID)(?::RES)? (.+)": self._set_resolution,
            r"SENS:(?:BAND|BWID)(?::RES)?\?": lambda: _text([self._resolution_nm * 1e-9]),
            r"SENS:WAV:(STAR|STOP|CENT|SPAN) (.+)": self._set_range,
            r"INIT(?::IMM)?|\*TRG": self._start,
            r"ABOR": self._abort,
            r"STAT:OPER(?::EVEN)?\?": self._event,
            r"STAT:OPER:COND\?": lambda: str(int(self._coming is None)),
            r"TRAC(?::DATA)?:SNUM\? TRA": lambda: str(len(self._trace[0])),
            r"TRAC(?::DATA)?:X\? TRA": lambda: self._sent(self._trace[0]),
            r"TRAC(?::DATA)?:Y\? TRA": self._levels,
        }
        for name, (header, choices, _) in _CHOICES.items():
            commands[rf"{header} (.+)"] = partial(self._choose, name, choices)
            commands[rf"{header}\?"] = partial(self._number_of_choice, name, choices)
        super().__init__(stage, "YOKOGAWA,AQ6370E,EMULATED,01.01", commands)

    def serve(self, wire: Wire) -> None:
        """Hangs up on a client that does not begin by logging in as anonymous, with any password."""
        if self._login_line(wire).lower() == 'open "anonymous"':
            wire.send(b"AUTHENTICATE CRAM-MD5.\r\n")
            self._login_line(wire)
            wire.send(b"ready\r\n")
            super().serve(wire)

    def possible_faults(self, command: str) -> Sequence[Fault]:
        """Returns what can strike this command. Polls are spared, or a fail rate would let no sweep end."""
        if "?" not in command or re.match(":?STAT", command, re.IGNORECASE):
            return ()
        return (*LINK_FAULTS, Fault.OVERRANGE, Fault.NON_FINITE) if ":Y?" in command.upper() else LINK_FAULTS

    def answer(self, command: str) -> str | None:
        """Carries out a line of commands, after ending a sweep whose time is up."""
        if self._coming is not None and time.perf_counter() >= self._ends_s:
            if self._chosen["trace"] == "WRIT":
                self._trace = self._coming
            self._coming = None
            self._has_ended = True
            if self._chosen["mode"] == "REP":
                self._start()
        return super().answer(command)

    def _login_line(self, wire: Wire) -> str:
        line = b""
        while not line.endswith(b"\n") and len(line) < _LONGEST_LOGIN and not self.stage.stopping.is_set():
            line += wire.receive(self.poll_s)
        return line.decode("ascii", "replace").strip()

    def _clear(self) -> None:
        self._errors.clear()
        self._has_ended = False

    def _event(self) -> str:
        reply = str(int(self._has_ended))
        self._has_ended = False
        return reply

    def _abort(self) -> None:
        self._coming = None

    def _choose(self, name: str, choices: tuple[str, ...], text: str) -> None:
        by_number = {str(place): choice for place, choice in enumerate(choices)}
        choice = by_number.get(text) or _LONG_FORMS.get(text, text)
        if choice not in choices:
            raise ScpiError(-224, "Illegal parameter value")
        self._chosen[name] = choice

    def _number_of_choice(self, name: str, choices: tuple[str, ...]) -> str:
        return str(choices.index(self._chosen[name]))

    def _set_format(self, name: str) -> None:
        self._format = name

    def _set_resolution(self, text: str) -> None:
        asked_nm = 1e9 * number(text, _METRES)
        self._resolution_nm = min(_RESOLUTIONS_NM, key=lambda each: abs(each - asked_nm))

    def _set_range(self, part: str, text: str) -> None:
        value_nm = 1e9 * number(text, _METRES)
        start_nm, stop_nm = self._ends_nm
        centre_nm = (start_nm + stop_nm) / 2
        low_nm, high_nm = _SPAN_RANGE_NM if part == "SPAN" else _RANGE_NM
        in_range(value_nm, low_nm, high_nm)
        self._ends_nm = {
            "STAR": [value_nm, max(stop_nm, value_nm)],
            "STOP": [min(start_nm, value_nm), value_nm],
            "CENT": [start_nm + value_nm - centre_nm, stop_nm + value_nm - centre_nm],
            "SPAN": [centre_nm - value_nm / 2, centre_nm + value_nm / 2],
        }[part]

    def _start(self) -> None:
        start_nm, stop_nm = self._ends_nm
        count = math.ceil((stop_nm - start_nm) / self._resolution_nm * SAMPLES_PER_RESOLUTION) + 1
        shown_nm = np.linspace(start_nm, stop_nm, min(max(count, _FEWEST_SAMPLES), _MOST_SAMPLES))
        frequency_thz = LIGHT_NM_THZ / shown_nm / (_INDEX_OF_AIR if self._chosen["medium"] == "AIR" else 1)
        resolution_ghz = 1000 * LIGHT_NM_THZ * self._resolution_nm / shown_nm.mean() ** 2
        watts = self.stage.sweep(frequency_thz, resolution_ghz)
        is_frequency = self._chosen["axis"] == "FREQ"
        self._coming = (1e12 * frequency_thz if is_frequency else 1e-9 * shown_nm, watts)
        self._ends_s = time.perf_counter() + self.stage.sweep_wait_s

    def _levels(self) -> str:
        milliwatts = 1000 * self._trace[1]
        if self._chosen["unit"].endswith("/NM"):
            milliwatts /= self._resolution_nm
        levels = milliwatts
        if self._chosen["spacing"] == "LOG":
            levels = 10 * np.log10(np.maximum(milliwatts, 10 ** (_NO_LIGHT_DBM / 10)))
        if self.fault in (Fault.OVERRANGE, Fault.NON_FINITE):
            levels[:1] = 9.9e37
        return self._sent(levels)

    def _sent(self, values: Floats) -> str:
        if self._format.startswith("ASC"):
            return _text(values.tolist())
        block = values.astype("<f4" if self._format == "REAL,32" else "<f8").tobytes().decode("latin-1")
        return f"#{len(str(len(block)))}{len(block)}{block}"


def _text(values: list[float]) -> str:
    """Returns the numbers as the analyser writes them, with three digits in the exponent."""
    return ",".join(f"{value:+.8E}" for value in values).replace("E+", "E+0").replace("E-", "E-0")
