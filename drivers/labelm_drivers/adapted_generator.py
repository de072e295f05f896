"""A PyMeasure or QCoDeS generator, held to the RF limit and read back like any other."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from labelm_drivers import options
from labelm_drivers.adapter import Action, Adapter
from labelm_drivers.causes import reported
from labelm_drivers.errors import InstrumentError, UnsafeSettingError
from labelm_drivers.generator_makes import OTHER, check_own_limit, make_of, make_output_plain
from labelm_drivers.interfaces import RFGenerator
from labelm_drivers.scpi import Scpi

_IN_ONE_GHZ = {"Hz": 1e9, "kHz": 1e6, "MHz": 1e3, "GHz": 1.0}
_FREQUENCY_TOLERANCE = 1e-6  # PyMeasure sends seven digits. This moves the outermost line by under 1 MHz
_STATES = {
    "1": True,
    "1.0": True,
    "TRUE": True,
    "ON": True,
    "0": False,
    "0.0": False,
    "FALSE": False,
    "OFF": False,
}
_TIMEOUT_S = 5.0


class AdaptedGenerator(Adapter, RFGenerator):
    """`frequency`, `power` and `output` name members that can be set and read.

    Where `output` can only be read, `enable` and `disable` switch it.
    """

    def __init__(
        self,
        *,
        wraps: str,
        resource: str,
        max_power_dbm: float,
        output: str,
        enable: Action | None = None,
        disable: Action | None = None,
        frequency: str = "frequency",
        frequency_unit: Literal["Hz", "kHz", "MHz", "GHz"] = "Hz",
        power: str = "power",
        level_step_db: float = 0.02,
        arguments: dict[str, Any] | None = None,
        login: Sequence[Action] = (),
        set_up: Sequence[Action] = (),
    ) -> None:
        RFGenerator.__init__(self, max_power_dbm=max_power_dbm)
        if (enable is None) != (disable is None):
            raise ValueError("enable and disable go together. Give both, or neither.")
        options.one_of("frequency_unit", frequency_unit, _IN_ONE_GHZ)
        self._switch = {True: enable or {output: True}, False: disable or {output: False}}
        self._output = output
        self._frequency = frequency
        self._in_one_ghz = _IN_ONE_GHZ[frequency_unit]
        self._power = power
        self._level_step_db = options.within("level_step_db", level_step_db, 0.001, 1)
        used: dict[str, Sequence[Action]] = {
            "output": [output],
            "enable": [self._switch[True]],
            "disable": [self._switch[False]],
            "frequency": [frequency],
            "power": [power],
        }
        Adapter.__init__(self, wraps, resource, arguments, login, set_up, used)

    def settings(self) -> dict[str, object]:
        """Returns the class, the address and the limit."""
        return super().settings() | {"max_power_dbm": self.max_power_dbm}

    def is_on(self) -> bool:
        """Asks the generator. Any answer but a plain yes or no is an error."""
        with self._exchange():
            answer = self.do(self._output)
            state = _STATES.get(str(answer).strip().upper())
            if state is None:
                raise InstrumentError(f"{self._resource}: {self._output} is {answer!r}, neither on nor off.")
            return state

    def _set_output(self, on: bool) -> None:
        self.do(self._switch[on])

    def _highest_level_dbm(self, power_dbm: float) -> float:
        steps = math.ceil(round(power_dbm / self._level_step_db, 6))
        return round(steps * self._level_step_db, 6)

    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        self._refuse_hidden_settings(power_dbm)
        self.do({self._frequency: round(frequency_ghz * self._in_one_ghz, 9)})
        with self._exchange():
            set_ghz = float(self.do(self._frequency)) / self._in_one_ghz
        if not math.isclose(set_ghz, frequency_ghz, rel_tol=_FREQUENCY_TOLERANCE):
            raise UnsafeSettingError(
                f"{self._resource} was asked for {frequency_ghz:.9g} GHz, but is set to {set_ghz:.9g} GHz. "
                "Check its range, and frequency_unit. The output is off."
            )
        self._change_level(frequency_ghz, power_dbm)

    def _change_level(self, frequency_ghz: float, power_dbm: float) -> None:
        self.do({self._power: power_dbm})
        with self._exchange():
            set_dbm = float(self.do(self._power))
        if not (abs(set_dbm - power_dbm) <= self._level_step_db and round(set_dbm, 4) <= self.max_power_dbm):
            raise UnsafeSettingError(
                f"{self._resource} was asked for {power_dbm:g} dBm, but went to {set_dbm:g} dBm. "
                "Check its range, and level_step_db."
            )

    def _refuse_hidden_settings(self, power_dbm: float) -> None:
        """Another maker's generator may not speak SCPI, and could take a question for a command."""
        with self._exchange() as wrapped:
            make = make_of(self._unit) if self._unit else OTHER
            if make is not OTHER:
                scpi = Scpi(_BorrowedLink(self._resource, wrapped), _TIMEOUT_S, lambda _: None)
                scpi.open()
                make_output_plain(scpi, make)
                check_own_limit(scpi, make, power_dbm)


class _BorrowedLink:
    """The PyVISA resource of a wrapped instrument, which keeps its own timeout and line ends."""

    def __init__(self, name: str, wrapped: Any) -> None:
        self.name = name
        self._resource = wrapped.adapter.connection if hasattr(wrapped, "adapter") else wrapped.visa_handle

    def open(self, timeout_s: float) -> None:
        pass

    def close(self) -> None:
        pass

    def write(self, message: bytes) -> None:
        with reported(self.name, "cannot be written to"):
            self._resource.write(message.decode().strip())

    def read_line(self, timeout_s: float) -> bytes:
        with reported(self.name, "gave no whole reply"):
            return str(self._resource.read()).encode()
