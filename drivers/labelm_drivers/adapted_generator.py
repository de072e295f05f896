"""A PyMeasure or QCoDeS generator, held to the RF limit and read back like any other."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Literal

from labelm_drivers import options
from labelm_drivers.adapter import TIMEOUT_S, Action, Adapter, names_in
from labelm_drivers.errors import InstrumentError, UnsafeSettingError
from labelm_drivers.generator_makes import OTHER, check_own_limit, make_of, make_output_plain
from labelm_drivers.interfaces import Identity, RFGenerator
from labelm_drivers.links import VisaLink
from labelm_drivers.members import is_action
from labelm_drivers.scpi import Scpi
from labelm_drivers.wrapped import KeptLink

_IN_ONE_GHZ = {"Hz": 1e9, "kHz": 1e6, "MHz": 1e3, "GHz": 1.0}
_FREQUENCY_TOLERANCE = 1e-6  # PyMeasure sends seven digits. This moves the outermost line by under 1 MHz
_ON = ("1", "1.0", "TRUE", "ON")
_OFF = ("0", "0.0", "FALSE", "OFF")
_CLASSES_OF_KNOWN_MAKES = re.compile(r"\.(agilent|keysight|rohde)", re.IGNORECASE)
_NO_ACTION = "Name a property or parameter that says whether the output is on, or use the driver scpi."


class AdaptedGenerator(Adapter, RFGenerator):
    """`frequency`, `power` and `output` name members that can be set and read.

    Where `output` can only be read, `enable` and `disable` switch it. The class's constructor runs once, and
    `set_up` only with the output off.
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
            "set_up": set_up,
        }
        Adapter.__init__(self, wraps, resource, arguments, login, (), used)
        self._set_up_while_off = set_up
        self._own_way = Scpi(VisaLink(resource), TIMEOUT_S, lambda _: None)
        self._has_own_way = not login and "pyvisa_sim_file" not in (arguments or {})
        if output in (enable, disable):
            raise ValueError(f"output is {output}, which switches the output. {_NO_ACTION}")
        for option, actions in {"login": login, "set_up": set_up}.items():
            for action in actions:
                sets_level = not isinstance(action, str) and power in names_in(action)
                if sets_level or action == self._switch[True]:
                    raise ValueError(
                        f"{option} has {action!r}. Only labelm may set the level and switch on, since it "
                        "keeps the limit. Leave it out, and give the level as power_dbm."
                    )

    def settings(self) -> dict[str, object]:
        """Returns the class, the address and the limit."""
        return super().settings() | {"max_power_dbm": self.max_power_dbm}

    def is_on(self) -> bool:
        """Asks the generator. Any answer but a plain yes or no is an error."""
        with self._exchange():
            answer = self.do(self._output)
            state = str(answer).strip().upper()
            if state not in _ON + _OFF:
                raise InstrumentError(f"{self._resource}: {self._output} is {answer!r}, neither on nor off.")
            return state in _ON

    def _new_link(self, wraps: str, arguments: dict[str, Any]) -> KeptLink:
        return KeptLink(wraps, self._resource, arguments, before_making=self._switch_off_without_the_class)

    def _switch_off_without_the_class(self) -> None:
        """A constructor may raise the level. Only the makes that are known to speak SCPI can be spared it."""
        unit = self._scpi.unit
        if unit:
            is_known = make_of(unit) is not OTHER
        else:
            is_known = any(
                _CLASSES_OF_KNOWN_MAKES.search(each.__module__) for each in self.load_class().mro()
            )
        if not (is_known and self._has_own_way):
            return
        scpi = self._own_way
        scpi.unit = unit
        try:
            with suppress(InstrumentError) if unit else nullcontext():  # one that never answered gets nothing
                scpi.open()
            with scpi.unheard():
                scpi.send("OUTP:STAT 0")
            scpi.query("OUTP:STAT?", r"\+?0|OFF")
        except InstrumentError:
            if not self._resource.upper().startswith(("ASRL", "COM")):  # the class alone knows its baud rate
                raise
        finally:
            scpi.close()

    def _identify(self) -> Identity:
        if is_action(self._link.wrapped, self._output):
            raise UnsafeSettingError(
                f"output is {self._output}, which labelm would have to call. {_NO_ACTION}"
            )
        identity = super()._identify()
        if make_of(identity) is OTHER:
            return identity
        return self._scpi.ask_identity()  # spelled as it is when labelm asks without the class

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        with super()._exchange():
            try:
                yield
            except Exception:
                if self._link.visa is None:  # only its constructor can open the link anew
                    with suppress(Exception):
                        self._carry_out(self._switch[False])
                raise

    def _set_output(self, on: bool) -> None:
        if on:
            self.do(self._switch[True])
        else:
            self._do_unheard([self._switch[False]])

    def _highest_level_dbm(self, power_dbm: float) -> float:
        steps = math.ceil(round(power_dbm / self._level_step_db, 6))
        return round(steps * self._level_step_db, 6)

    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        if self._set_up_while_off:
            self._do_all(self._set_up_while_off)
            if self.is_on():
                self.switch_off()
                raise UnsafeSettingError("set_up switches the output on. Leave that to labelm.")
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
        with self._exchange():
            make = make_of(self._scpi.unit) if self._scpi.unit else OTHER
            if make is not OTHER:
                make_output_plain(self._scpi, make)
                check_own_limit(self._scpi, make, power_dbm)
