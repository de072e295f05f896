"""Keysight, Rohde & Schwarz and AnaPico RF generators."""

import math
from contextlib import suppress

from labelm_drivers import options
from labelm_drivers.errors import InstrumentError, UnsafeSettingError
from labelm_drivers.generator_makes import OTHER, check_own_limit, make_of, make_output_plain
from labelm_drivers.interfaces import Identity, RFGenerator
from labelm_drivers.links import FlowControl, Link, Parity, VisaLink
from labelm_drivers.scpi import Scpi, ScpiInstrument

_LEVEL_TOLERANCE_DB = 0.025  # some generators round the level to 0.02 dB
_FREQUENCY_TOLERANCE_HZ = 1.0
_HELD_SPAN_DB = 3.0  # either way, on a generator that does not say what its held attenuator allows
_PORTS = "The raw socket is port 5025 on Keysight and R&S generators, 18 on AnaPico."


class ScpiGenerator(ScpiInstrument, RFGenerator):
    """Knows no model's range: the generator is asked what it made of each setting."""

    def __init__(
        self,
        *,
        resource: str,
        max_power_dbm: float,
        timeout_s: float = 5.0,
        baud_rate: int = 9600,
        parity: Parity = "none",
        flow_control: FlowControl = "none",
        link: Link | None = None,
    ) -> None:
        super().__init__(max_power_dbm=max_power_dbm)
        hint = _PORTS if options.visa_resource("resource", resource).upper().endswith("::SOCKET") else ""
        link = link or VisaLink(resource, baud_rate, hint, parity=parity, flow_control=flow_control)
        self._scpi = Scpi(link, timeout_s, self._set_up)
        self._make = OTHER
        self._state: dict[str, object] = {}
        self._level_dbm = 0.0
        self._held_dbm: tuple[float, float] | None = None
        """The levels within reach, while the step attenuator is held."""

    def settings(self) -> dict[str, object]:
        return {"resource": self._scpi.link.name, "max_power_dbm": self.max_power_dbm, **self._state}

    def is_on(self) -> bool:
        on = self._scpi.query("OUTP:STAT?", r"\+?[01]|ON|OFF").upper() in ("1", "+1", "ON")
        self._state["output_on"] = on
        return on

    def switch_off(self) -> None:
        super().switch_off()
        if self._held_dbm:
            with suppress(InstrumentError):  # the output is off, which is what was asked
                self._free_attenuator()

    def _set_up(self, identity: Identity) -> None:
        self._make = make_of(identity)
        self._scpi.write("*CLS")

    def _set_output(self, on: bool) -> None:
        self._state.pop("output_on", None)
        if on:
            self._scpi.write("OUTP:STAT 1")
            self._scpi.number("*OPC?")
            self._check_load()
        else:
            with self._scpi.unheard():
                self._scpi.send("OUTP:STAT 0")

    def _highest_level_dbm(self, power_dbm: float) -> float:
        hundredths = round(round(power_dbm, 2) * 100)
        step = round(self._make.level_step_db * 100)
        return math.ceil(hundredths / step) * step / 100

    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        scpi = self._scpi
        frequency_hz = round(frequency_ghz * 1e9)
        self._state = {"output_on": False}
        self._free_attenuator()
        make_output_plain(scpi, self._make)
        check_own_limit(scpi, self._make, power_dbm)
        scpi.write(f"SOUR:FREQ:CW {frequency_hz}")
        set_dbm = self._send_level(power_dbm)
        set_hz = scpi.number("SOUR:FREQ:CW?")
        if abs(set_hz - frequency_hz) > _FREQUENCY_TOLERANCE_HZ or not self._is_as_asked(set_dbm, power_dbm):
            raise scpi.error(
                f"was asked for {frequency_ghz:.12g} GHz at {power_dbm:g} dBm, but is set to "
                f"{set_hz / 1e9:.12g} GHz at {set_dbm:g} dBm. Check its range. The output is off."
            )
        scpi.check_errors()
        self._state |= {"frequency_ghz": set_hz / 1e9, "power_dbm": set_dbm}

    def _change_level(self, frequency_ghz: float, power_dbm: float) -> None:
        self._check_load()  # before anything clears the error queue
        check_own_limit(self._scpi, self._make, power_dbm)
        low_dbm, high_dbm = self._held_dbm or self._hold_attenuator()
        if not low_dbm <= power_dbm <= high_dbm:
            self._free_attenuator()
        set_dbm = self._send_level(power_dbm)
        self._state["power_dbm"] = set_dbm
        if not self._is_as_asked(set_dbm, power_dbm):
            raise self._unsafe(
                f"was asked for {power_dbm:g} dBm, but went to {set_dbm:g} dBm. Check its range."
            )
        self._check_load()

    def _send_level(self, power_dbm: float) -> float:
        """Sends the level, and returns what the generator made of it."""
        self._scpi.write(f"SOUR:POW {power_dbm:.2f} dBm")
        self._scpi.number("*OPC?")
        self._level_dbm = self._scpi.number("SOUR:POW?")
        return self._level_dbm

    def _is_as_asked(self, set_dbm: float, power_dbm: float) -> bool:
        return abs(set_dbm - power_dbm) <= _LEVEL_TOLERANCE_DB and round(set_dbm, 4) <= self.max_power_dbm

    def _hold_attenuator(self) -> tuple[float, float]:
        """A step attenuator interrupts the output when it switches, and wears."""
        self._held_dbm = self._level_dbm - _HELD_SPAN_DB, self._level_dbm + _HELD_SPAN_DB
        self._scpi.write_optional(*self._make.hold_attenuator)
        if self._make.held_range:
            low_dbm, high_dbm = map(self._scpi.optional_number, self._make.held_range)
            if low_dbm is not None and high_dbm is not None:
                self._held_dbm = low_dbm, high_dbm
        return self._held_dbm

    def _free_attenuator(self) -> None:
        self._held_dbm = None
        self._scpi.write_optional(*self._make.free_attenuator)

    def _check_load(self) -> None:
        errors = self._scpi.errors()
        if errors:
            raise self._unsafe(f"reports {errors} with its output on. Check its load.")

    def _unsafe(self, complaint: str) -> UnsafeSettingError:
        return UnsafeSettingError(f"{self._scpi.link.name} {complaint}")
