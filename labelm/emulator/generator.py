"""A Keysight E8257D: it clips a setting to its range, and says so only in its error queue.

Its output is not always what it reads back. It starts with the level control (ALC) off, and too strong.
"""

from labelm.emulator.scpi_device import ScpiDevice, ScpiError, number, switch
from labelm.emulator.stage import Stage

_FREQUENCY = r"(?:SOUR:)?FREQ(?::CW|:FIX)?"
_LEVEL = r"(?:SOUR:)?POW(?::LEV)?(?::IMM)?(?::AMPL)?"
_SWITCH = r"(?:SOUR:)?(CORR|POW:REF|FREQ:REF|POW:ALC|POW:ATT:AUTO)(?::STAT)?"
_NUMBER = r"(?:SOUR:)?(POW:OFFS|FREQ:OFFS|FREQ:MULT)"
_CHOICE = r"(?:SOUR:)?(POW:ALC:SOUR|UNIT:POW)"
_RANGE_HZ = (250e3, 67e9)
_LOWEST_DBM = -135.0
_HIGHEST_DBM = 20.0
_HERTZ = {"HZ": 1, "KHZ": 1e3, "MHZ": 1e6, "GHZ": 1e9}
_LEVEL_STEP_DB = 0.02
_UNIT_ABOVE_DBM = {"DBM": 0.0, "DBUV": 106.99}  # into 50 Ω
_CHOICES = {"POW:ALC:SOUR": ("INT", "DIOD", "MMH"), "UNIT:POW": tuple(_UNIT_ABOVE_DBM)}
# Made up: what the correction and the references hold, and what no ALC and a held attenuator do.
_CORRECTION_DB = 6.0
_REFERENCE_DBM = 10.0
_REFERENCE_HZ = 1e9
_UNLEVELLED_DB = 3.0
_HELD_SPAN_DB = 5.0


class Generator(ScpiDevice):
    """The emulated RF generator. `received` holds every line that it was sent."""

    role = "rf"

    def __init__(self, stage: Stage) -> None:
        self.received: list[str] = []
        self._light = stage.twins.light
        self._frequency_hz = 10e9
        self._level_dbm = _LOWEST_DBM
        self._reach_dbm = (_LOWEST_DBM, _HIGHEST_DBM)
        self._on = {
            "CORR": False,
            "POW:REF": False,
            "FREQ:REF": False,
            "POW:ALC": False,
            "POW:ATT:AUTO": True,
        }
        self._numbers = {"POW:OFFS": 0.0, "FREQ:OFFS": 0.0, "FREQ:MULT": 1.0}
        self._chosen = {name: choices[0] for name, choices in _CHOICES.items()}
        self._drive()
        super().__init__(
            stage,
            "Agilent Technologies, E8257D, EMULATED, C.06.10",
            {
                rf"{_FREQUENCY} (.+)": self._set_frequency,
                rf"{_FREQUENCY}\?": lambda: f"{self._frequency_hz:+.13E}",
                rf"{_LEVEL} (.+)": self._set_level,
                rf"{_LEVEL}\?": lambda: f"{self._level_dbm + _UNIT_ABOVE_DBM[self._chosen['UNIT:POW']]:+.8E}",
                rf"{_CHOICE} (.+)": self._choose,
                rf"{_CHOICE}\?": self._chosen.get,
                rf"{_SWITCH} (.+)": self._set_switch,
                rf"{_SWITCH}\?": lambda name: str(int(self._on[name])),
                rf"{_NUMBER} (.+)": self._set_number,
                rf"{_NUMBER}\?": lambda name: f"{self._numbers[name]:+.8E}",
                r"OUTP(?::STAT)? (.+)": lambda state: stage.switch_rf(switch(state)),
                r"OUTP(?::STAT)?\?": lambda: str(int(self._light.rf_on)),
                r"(?:SOUR:)?(?:FREQ:MODE (?:CW|FIX)|POW:MODE FIX)|OUTP:MOD(?::STAT)? (?:0|OFF)": lambda: None,
            },
        )

    def answer(self, command: str) -> str | None:
        self.received.append(command)
        with self.stage.lock:
            return super().answer(command)

    def _set_frequency(self, text: str) -> None:
        self._frequency_hz = self._clipped(number(text, _HERTZ), *_RANGE_HZ)
        self._drive()

    def _set_level(self, text: str) -> None:
        unit = "DBM" if text.endswith("DBM") else self._chosen["UNIT:POW"]
        asked_dbm = number(text, {unit: 1}) - _UNIT_ABOVE_DBM[unit]
        level_dbm = self._clipped(self._clipped(asked_dbm, *self._reach_dbm), _LOWEST_DBM, _HIGHEST_DBM)
        self._level_dbm = round(round(level_dbm / _LEVEL_STEP_DB) * _LEVEL_STEP_DB, 2)
        self._drive()

    def _choose(self, name: str, choice: str) -> None:
        if choice not in _CHOICES[name]:
            raise ScpiError(-224, "Illegal parameter value")
        self._chosen[name] = choice
        self._drive()

    def _set_switch(self, name: str, state: str) -> None:
        on = switch(state)
        self._on[name] = on
        if name == "POW:ATT:AUTO":
            held = (self._level_dbm - _HELD_SPAN_DB, self._level_dbm + _HELD_SPAN_DB)
            self._reach_dbm = (_LOWEST_DBM, _HIGHEST_DBM) if on else held
        self._drive()

    def _set_number(self, name: str, text: str) -> None:
        value = number(text, {"DB": 1, **_HERTZ})
        if name == "FREQ:MULT" and not value:
            raise ScpiError(-222, "Data out of range")
        self._numbers[name] = value
        self._drive()

    def _drive(self) -> None:
        """Gives the twins what really leaves the output."""
        on = self._on
        numbers = self._numbers
        added_db = [
            -numbers["POW:OFFS"],
            _CORRECTION_DB if on["CORR"] else 0,
            _REFERENCE_DBM if on["POW:REF"] else 0,
            0 if on["POW:ALC"] else _UNLEVELLED_DB,
        ]
        shown_hz = self._frequency_hz + (_REFERENCE_HZ if on["FREQ:REF"] else 0)
        self._light.rf_power_dbm = self._level_dbm + sum(added_db)
        if (
            on["POW:ALC"] and self._chosen["POW:ALC:SOUR"] != "INT"
        ):  # no detector is connected, so no level is enough
            self._light.rf_power_dbm = _HIGHEST_DBM
        self._light.rf_frequency_ghz = (shown_hz - numbers["FREQ:OFFS"]) / numbers["FREQ:MULT"] / 1e9

    def _clipped(self, value: float, low: float, high: float) -> float:
        clipped = min(max(value, low), high)
        if clipped != value:
            end = "upper" if clipped < value else "lower"
            self.queue(ScpiError(-222, f"Data out of range;value clipped to {end} limit."))
        return clipped
