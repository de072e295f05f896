"""Keysight, Rohde & Schwarz and AnaPico RF generators."""

from contextlib import suppress

from labelm_drivers import options
from labelm_drivers.errors import InstrumentError, UnsafeSettingError
from labelm_drivers.interfaces import Identity, RFGenerator
from labelm_drivers.links import Link, VisaLink
from labelm_drivers.scpi import Scpi

_LEVEL_TOLERANCE_DB = 0.025  # some generators round the level to 0.02 dB
_FREQUENCY_TOLERANCE_HZ = 1.0
_MODULATION_OFF = [(("rohde",), "MOD:STAT 0"), (("agilent", "keysight", "hewlett"), "OUTP:MOD 0")]


class ScpiGenerator(RFGenerator):
    """Knows no model's range: the generator is asked what it made of each setting, with its output off."""

    def __init__(
        self,
        *,
        resource: str,
        max_power_dbm: float,
        timeout_s: float = 5.0,
        baud_rate: int = 9600,
        link: Link | None = None,
    ) -> None:
        super().__init__(max_power_dbm=max_power_dbm)
        hint = "The raw socket is port 5025 on Keysight and R&S generators, 18 on AnaPico."
        link = link or VisaLink(options.visa_resource("resource", resource), baud_rate, hint)
        self._scpi = Scpi(link, timeout_s, self._set_up)
        self._maker = ""
        self._state: dict[str, object] = {}

    def connect(self) -> Identity:
        return self._scpi.open()

    def close(self) -> None:
        self._scpi.close()

    def settings(self) -> dict[str, object]:
        return {"resource": self._scpi.link.name, "max_power_dbm": self.max_power_dbm, **self._state}

    def is_on(self) -> bool:
        on = self._scpi.query("OUTP:STAT?", r"\+?[01]|ON|OFF").upper() in ("1", "+1", "ON")
        self._state["output_on"] = on
        return on

    def switch_off(self) -> None:
        try:
            super().switch_off()
        except InstrumentError:
            # A link may die unnoticed while it lies idle, and a generator that does not answer may listen.
            with suppress(InstrumentError):
                self._scpi.send_unheard("OUTP:STAT 0")
            super().switch_off()

    def _set_up(self, identity: Identity) -> None:
        self._maker = identity.maker.lower()
        self._scpi.write("*CLS")

    def _set_output(self, on: bool) -> None:
        self._state.pop("output_on", None)
        self._scpi.write(f"OUTP:STAT {on:d}")
        if on:
            self._scpi.number("*OPC?")
            if errors := self._scpi.errors():
                raise UnsafeSettingError(
                    f"{self._scpi.link.name} reports {errors} with its output on. Check its load."
                )

    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        scpi, frequency_hz = self._scpi, round(frequency_ghz * 1e9)
        self._state = {"output_on": False}
        self._check_hidden_level_changes(power_dbm)
        modulation_off = [command for makers, command in _MODULATION_OFF if self._maker.startswith(makers)]
        # A level sweep that was left running would take the output past the limit.
        scpi.write_optional("FREQ:MODE CW", "POW:MODE FIX", *modulation_off)
        scpi.write(f"SOUR:FREQ:CW {frequency_hz}", f"SOUR:POW {power_dbm:.2f} dBm")
        scpi.number("*OPC?")
        set_hz, set_dbm = scpi.number("SOUR:FREQ:CW?"), scpi.number("SOUR:POW?")
        if (
            abs(set_hz - frequency_hz) > _FREQUENCY_TOLERANCE_HZ
            or abs(set_dbm - power_dbm) > _LEVEL_TOLERANCE_DB
        ):
            raise scpi.error(
                f"was asked for {frequency_ghz:.12g} GHz at {power_dbm:g} dBm, but is set to "
                f"{set_hz / 1e9:.12g} GHz at {set_dbm:g} dBm. Check its range. The output is off."
            )
        scpi.check_errors()
        self._state |= {"frequency_ghz": set_hz / 1e9, "power_dbm": set_dbm}

    def _check_hidden_level_changes(self, power_dbm: float) -> None:
        """Neither an offset nor R&S's limit shows in the level that is read back."""
        name, is_rohde = self._scpi.link.name, self._maker.startswith("rohde")
        if offset_db := (self._scpi.number if is_rohde else self._scpi.optional_number)("POW:OFFS?"):
            raise UnsafeSettingError(
                f"{name} has a level offset of {offset_db:g} dB, so its output would not be "
                f"{power_dbm:g} dBm. Set the offset to 0. The output is off."
            )
        if is_rohde and (limit_dbm := self._scpi.number("POW:LIM?")) < power_dbm:
            raise UnsafeSettingError(
                f"{name} has its own level limit at {limit_dbm:g} dBm, below the {power_dbm:g} dBm "
                "asked for. Lower the level or raise that limit. The output is off."
            )
