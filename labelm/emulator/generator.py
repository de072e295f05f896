"""A Keysight E8257D: it clips a setting to its range, and says so only in its error queue."""

from labelm.emulator.scpi_device import ScpiDevice, ScpiError, number, switch
from labelm.emulator.stage import Stage

_FREQUENCY = r"(?:SOUR:)?FREQ(?::CW|:FIX)?"
_LEVEL = r"(?:SOUR:)?POW(?::LEV)?(?::IMM)?(?::AMPL)?"
_RANGE_HZ = {"MIN": 250e3, "MAX": 67e9}
_RANGE_DBM = {"MIN": -135.0, "MAX": 20.0}
_LEVEL_STEP_DB = 0.02


class Generator(ScpiDevice):
    role = "rf"

    def __init__(self, stage: Stage) -> None:
        self.received: list[str] = []
        self._light = light = stage.twins.light
        light.rf_frequency_ghz, light.rf_power_dbm = 10.0, _RANGE_DBM["MIN"]
        super().__init__(
            stage,
            "Agilent Technologies, E8257D, EMULATED, C.06.10",
            {
                rf"{_FREQUENCY} (.+)": self._set_frequency,
                rf"{_FREQUENCY}\?": lambda: f"{light.rf_frequency_ghz * 1e9:+.13E}",
                rf"{_FREQUENCY}\? (MIN|MAX)": lambda end: f"{_RANGE_HZ[end]:+.13E}",
                rf"{_LEVEL} (.+)": self._set_level,
                rf"{_LEVEL}\?": lambda: f"{light.rf_power_dbm:+.8E}",
                rf"{_LEVEL}\? (MIN|MAX)": lambda end: f"{_RANGE_DBM[end]:+.8E}",
                r"(?:SOUR:)?POW:OFFS\?": lambda: f"{0:+.8E}",
                r"OUTP(?::STAT)? (.+)": lambda state: stage.switch_rf(switch(state)),
                r"OUTP(?::STAT)?\?": lambda: str(int(light.rf_on)),
                r"(?:SOUR:)?(?:FREQ:MODE (?:CW|FIX)|POW:MODE FIX)|OUTP:MOD(?::STAT)? (?:0|OFF)": lambda: None,
            },
        )

    def answer(self, command: str) -> str | None:
        self.received.append(command)
        with self.stage.lock:
            return super().answer(command)

    def _set_frequency(self, text: str) -> None:
        frequency_hz = number(text, {"HZ": 1, "KHZ": 1e3, "MHZ": 1e6, "GHZ": 1e9})
        self._light.rf_frequency_ghz = self._clipped(frequency_hz, _RANGE_HZ) / 1e9

    def _set_level(self, text: str) -> None:
        level_dbm = self._clipped(number(text, {"DBM": 1}), _RANGE_DBM)
        self._light.rf_power_dbm = round(round(level_dbm / _LEVEL_STEP_DB) * _LEVEL_STEP_DB, 2)

    def _clipped(self, value: float, limits: dict[str, float]) -> float:
        clipped = min(max(value, limits["MIN"]), limits["MAX"])
        if clipped != value:
            end = "upper" if clipped < value else "lower"
            self.queue(ScpiError(-222, f"Data out of range;value clipped to {end} limit."))
        return clipped
