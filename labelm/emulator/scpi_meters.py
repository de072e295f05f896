"""The meters that speak SCPI. Each starts in a state that spoils the readings of a careless driver."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from labelm.emulator.scpi_device import Commands, ScpiDevice, ScpiError, in_range, number, switch
from labelm.emulator.stage import Stage

WATTS_PER_VOLT = 1e-4
_LIST = r"\(@([\d,: ]+)\)"
_MAINS_HZ = 50
_REFERENCE_W = 2e-5  # made up: what a meter in relative mode compares with
_OVERRANGE = 1.2  # a voltmeter reads to 120 % of its range


class Daq(ScpiDevice):
    """A 34972A, or on a serial line a 34970A, with the photodiodes on channels 101, 102 and so on."""

    def __init__(self, stage: Stage, serial: bool) -> None:
        self.reply_end = "\r\n" if serial else "\n"
        self.input_buffer = 100 if serial else None
        self._scan: list[int] = []
        self._range_v = 10.0
        self._nplc = 1.0
        self._unit = " VDC"
        super().__init__(
            stage,
            "HEWLETT-PACKARD,34970A,0,13-2-2" if serial else "Agilent Technologies,34972A,EMULATED,1.17",
            {
                rf"CONF:VOLT(?::DC)? ([^,]+), ?{_LIST}": self._configure,
                rf"(?:SENS:)?VOLT(?::DC)?:NPLC ([^,]+), ?{_LIST}": self._set_nplc,
                rf"ROUT:SCAN {_LIST}": self._set_scan,
                r"FORM:READ:UNIT (.+)": self._show_unit,
                r"FORM:READ:(?:TIME|CHAN|ALAR) (?:0|OFF)": lambda: None,
                r"READ\?": self._read,
                rf"MEAS:VOLT(?::DC)?\? {_LIST}": self._measure,
            },
        )

    def overflow(self) -> None:
        self.queue(ScpiError(521, "Input buffer overflow"))

    def _configure(self, range_v: str, channels: str) -> None:
        self._unit = ""
        self._set_scan(channels)
        self._range_v = in_range(number(range_v), 0, 300)
        self._nplc = 1.0

    def _set_nplc(self, nplc: str, channels: str) -> None:
        self._nplc = in_range(number(nplc), 0.02, 200)

    def _set_scan(self, channels: str) -> None:
        scan: set[int] = set()
        for span in channels.split(","):
            ends = [int(end) for end in re.findall(r"\d+", span)]
            if not ends or not all(101 <= end <= 120 for end in ends):
                raise ScpiError(112, "Channel list: channel number out of range")
            scan.update(range(ends[0], ends[-1] + 1))
        self._scan = sorted(scan)

    def _show_unit(self, state: str) -> None:
        self._unit = " VDC" if switch(state) else ""

    def _measure(self, channels: str) -> str:
        self._configure("10", channels)
        return self._read()

    def _read(self) -> str:
        if not self._scan:
            raise ScpiError(113, "Channel list: empty scan list")
        volts = dict(enumerate(self.stage.measure(), start=101))
        self.stage.wait(len(self._scan) * self._nplc / _MAINS_HZ)
        readings = [self.reading(volts.get(each, 0.0), _OVERRANGE * self._range_v) for each in self._scan]
        return ",".join(reading + self._unit for reading in readings)


@dataclass
class _Head:
    photodiode: int
    in_watts: bool = False
    is_relative: bool = True
    is_continuous: bool = True
    averaging_s: float = 0.1
    range_w: float = 0.01
    last: str | None = None


class _PowerMeter(ScpiDevice):
    def __init__(self, stage: Stage, identity: str, photodiodes: Sequence[int], commands: Commands) -> None:
        super().__init__(stage, identity, commands)
        self._heads = [_Head(photodiode) for photodiode in photodiodes]

    def _head(self, suffix: str) -> _Head:
        if not 1 <= int(suffix or 1) <= len(self._heads):
            raise ScpiError(-114, "Header suffix out of range")
        return self._heads[int(suffix or 1) - 1]

    def _set_unit(self, suffix: str, unit: str) -> None:
        self._head(suffix).in_watts = unit in ("W", "1")

    def _set_relative(self, suffix: str, state: str) -> None:
        self._head(suffix).is_relative = switch(state)

    def _set_wavelength(self, suffix: str, wavelength_nm: float) -> None:
        self._head(suffix)
        in_range(wavelength_nm, 800, 1700)

    def _set_averaging(self, suffix: str, averaging_s: float) -> None:
        self._head(suffix).averaging_s = in_range(averaging_s, 1e-6, 11)

    def _set_range(self, suffix: str, range_w: float = _Head.range_w) -> None:
        self._head(suffix).range_w = in_range(range_w, 0, _Head.range_w)

    def _measure(self, suffix: str) -> str:
        head = self._head(suffix)
        watts = self.stage.measure(new_read=head.photodiode == 0)[head.photodiode] * WATTS_PER_VOLT
        self.stage.wait(head.averaging_s)
        head.last = self.reading(watts, head.range_w) if watts > head.range_w else self._shown(head, watts)
        return head.last

    def _shown(self, head: _Head, watts: float) -> str:
        return self.reading(watts if head.in_watts else _decibels(watts / 1e-3), math.inf)


class KeysightMeter(_PowerMeter):
    """An N7744A with a photodiode's fibre on each port. It triggers itself, as an 816x does."""

    def __init__(self, stage: Stage, count: int) -> None:
        sense = r"SENS(\d?)(?::CHAN1)?:POW"
        commands: Commands = {
            rf"{sense}:UNIT (0|1|W|DBM)": self._set_unit,
            rf"{sense}:WAV (.+)": lambda n, text: self._set_wavelength(n, number(text, {"NM": 1e-9}) * 1e9),
            rf"{sense}:ATIM (.+)": lambda n, text: self._set_averaging(n, number(text, {"S": 1, "MS": 1e-3})),
            rf"{sense}:RANG:AUTO (?:1|ON)": self._set_range,
            rf"{sense}:REF:STAT (.+)": self._set_relative,
            r"INIT(\d?)(?::CHAN1)?:CONT (.+)": self._set_continuous,
            r"READ(\d?)(?::CHAN1)?:POW\?": self._read,
            r"FETC(\d?)(?::CHAN1)?:POW\?": lambda n: self._head(n).last or self._measure(n),
        }
        super().__init__(stage, "Keysight Technologies,N7744A,EMULATED,V1.19", range(count), commands)

    def _set_continuous(self, suffix: str, state: str) -> None:
        self._head(suffix).is_continuous = switch(state)

    def _read(self, suffix: str) -> str:
        head = self._head(suffix)
        earlier = head.last
        fresh = self._measure(suffix)
        if not head.is_continuous:
            return fresh
        return earlier or self._shown(head, 0.0)

    def _shown(self, head: _Head, watts: float) -> str:
        if head.is_relative:
            return self.reading(_decibels(watts / _REFERENCE_W), math.inf)
        return super()._shown(head, watts)


class ThorlabsMeter(_PowerMeter):
    """A PM100D for one photodiode, or a PM5020 for two. It starts in delta mode."""

    def __init__(self, stage: Stage, photodiodes: Sequence[int]) -> None:
        is_single = len(photodiodes) == 1
        model = "PM100D" if is_single else "PM5020"
        sample_s = 0.003 if is_single else 0.001
        sense = r"SENS(\d?)"
        commands: Commands = {
            rf"{sense}:POW:UNIT (W|DBM)": self._set_unit,
            rf"{sense}:POW:REF:STAT (.+)": self._set_relative,
            rf"{sense}:CORR:WAV (.+)": lambda n, text: self._set_wavelength(n, number(text)),
            rf"{sense}:AVER(?::COUN)? (.+)": lambda n, text: self._set_averaging(n, number(text) * sample_s),
            rf"{sense}:POW:RANG:AUTO (?:[01]|ON|OFF)": self._set_range,
            rf"{sense}:POW:RANG (.+)": lambda n, text: self._set_range(n, number(text)),
            r"MEAS(\d?):POW\?": self._measure,
        }
        super().__init__(stage, f"Thorlabs,{model},EMULATED{photodiodes[0] + 1},2.8.0", photodiodes, commands)

    def reading(self, value: float, full_scale: float) -> str:
        value = float(super().reading(value, full_scale))
        if abs(value) == 9.9e37:
            return "-INFINITY" if value < 0 else "INFINITY"
        return f"{value:.7g}"

    def _shown(self, head: _Head, watts: float) -> str:
        return super()._shown(head, watts - _REFERENCE_W if head.is_relative else watts)


def _decibels(ratio: float) -> float:
    return 10 * math.log10(max(ratio, 1e-11))
