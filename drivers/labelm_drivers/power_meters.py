"""Optical power meters from Keysight and Thorlabs, read in watts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from labelm_drivers import options
from labelm_drivers.interfaces import Identity, Photodiodes
from labelm_drivers.links import FlowControl, Link, Parity, VisaLink
from labelm_drivers.scpi import Scpi, ScpiInstrument

# What is left of a cut reading either fails this form or, without its exponent, is beyond full scale.
_READING = r"[+-]?(?:\d+\.\d+(?:E[+-](?:\d\d+|[2-9]))?|0)"
_THORLABS_HINTS = {
    "USB": "On Windows, Thorlabs' own USB driver hides a meter from VISA: run their Driver Switcher.",
    "TCP": "A PM5020's raw LAN socket does not carry plain SCPI: use USB or RS-232.",
}
_SAMPLES_EACH_MS = "PM5020|PM400|PM10[13]|PM100D2"  # the others take 3 ms


class _PowerMeter(Photodiodes):
    unit = "W"
    full_scale = 1.0
    _reading = _READING

    def __init__(self, channels: list[int], wavelength_nm: float, averaging_s: float) -> None:
        self._channels = channels
        self.channel_count = len(channels)
        self._wavelength_nm = options.within("wavelength_nm", wavelength_nm, 400, 2000)
        self._averaging_s = options.within("averaging_s", averaging_s, 1e-4, 10)

    def settings(self) -> dict[str, object]:
        return {
            "channels": list(self._channels),
            "wavelength_nm": self._wavelength_nm,
            "averaging_s": self._averaging_s,
        }

    def _watts(self, meter: Scpi, question: str) -> float:
        return meter.readings(question, 1, self._reading, self._averaging_s)[0]


class KeysightPowerMeter(ScpiInstrument, _PowerMeter):
    """`channels` are an N774x's ports or an 816x's slots; with `slot`, the two heads of that dual sensor."""

    def __init__(
        self,
        *,
        resource: str,
        channels: Sequence[int],
        slot: int | None = None,
        wavelength_nm: float = 1550.0,
        averaging_s: float = 0.02,
        timeout_s: float = 5.0,
        link: Link | None = None,
    ) -> None:
        if slot is None:
            numbers = options.channel_numbers(channels, range(18), "each photodiode's port or slot, 0 to 17")
        else:
            options.one_of("slot", slot, range(18))
            numbers = options.channel_numbers(channels, (1, 2), "1 and 2, the heads of the sensor in `slot`")
        super().__init__(numbers, wavelength_nm, averaging_s)
        self._slot = None if slot is None else int(slot)
        self.integration_s = self._averaging_s * (len(numbers) if slot is None else 1)
        link = link or VisaLink(options.visa_resource("resource", resource))
        self._scpi = Scpi(link, timeout_s, self._set_up)

    def settings(self) -> dict[str, object]:
        return super().settings() | {"resources": [self._scpi.link.name], "slot": self._slot}

    def _set_up(self, identity: Identity) -> None:
        meter = self._scpi
        meter.require_model(identity, r"N774\d|816\d", "an N774x or 816x")
        if self._slot is None:
            heads = masters = [f"SENS{channel}" for channel in self._channels]
        else:
            # A dual sensor takes its timing and ranging on head 1 alone.
            heads = [f"SENS{self._slot}:CHAN{channel}" for channel in self._channels]
            masters = [f"SENS{self._slot}:CHAN1"]
        # With a relative reference on, the meter answers in dB whatever its unit.
        meter.write_optional(*(f"{head}:POW:REF:STAT 0" for head in heads))
        # While it triggers itself, the meter answers READ with its last result, from before the question.
        single_shots = [f"{master.replace('SENS', 'INIT')}:CONT 0" for master in masters]
        if "816" in identity.model:
            meter.write(*single_shots)
        else:
            meter.write_optional(*single_shots)
        for head in heads:
            meter.write(f"{head}:POW:UNIT 1", f"{head}:POW:WAV {self._wavelength_nm:.3f}nm")
        for master in masters:
            meter.write(f"{master}:POW:ATIM {self._averaging_s:g}", f"{master}:POW:RANG:AUTO 1")
        meter.check_errors()

    def _acquire(self) -> list[float]:
        meter = self._scpi
        if self._slot is None:
            return [self._watts(meter, f"READ{channel}:POW?") for channel in self._channels]
        # Reading head 1 measures both, and head 2 can only be fetched.
        watts = [
            self._watts(meter, f"READ{self._slot}:CHAN1:POW?"),
            self._watts(meter, f"FETC{self._slot}:CHAN2:POW?"),
        ]
        return [watts[channel - 1] for channel in self._channels]


class ThorlabsPowerMeter(_PowerMeter):
    """One PM5020 at `resource`, or one PM100D at each of `resources`. No `range_w` means autorange."""

    _reading = rf"{_READING}|[+-]?\dE-\d\d"  # these meters drop trailing zeros, as in 5e-07

    def __init__(
        self,
        *,
        resource: str | None = None,
        resources: Sequence[str] | None = None,
        channels: Sequence[int] | None = None,
        wavelength_nm: float = 1550.0,
        averaging_s: float = 0.02,
        range_w: float | None = None,
        timeout_s: float = 5.0,
        baud_rate: int = 115_200,
        parity: Parity = "none",
        flow_control: FlowControl = "none",
        link: Sequence[Link] | None = None,
    ) -> None:
        if resource is not None and resources is None:
            names = [options.visa_resource("resource", resource)]
            count = 2
            meaning = "the PM5020's channels, 1 and 2"
        elif resources is not None and resource is None:
            options.distinct("resources", resources)
            names = [options.visa_resource("resources", name) for name in resources]
            count = len(names)
            meaning = "places in `resources`, from 1, or leave it out"
        else:
            raise ValueError("resource must name a PM5020, or else `resources` one PM100D each. Give one.")
        known = range(1, count + 1)
        numbers = options.channel_numbers(known if channels is None else channels, known, meaning)
        super().__init__(numbers, wavelength_nm, averaging_s)
        self._dual = resource is not None
        self._range_w = None if range_w is None else options.within("range_w", range_w, 1e-12, 1)
        self._samples: list[int | None] = [None] * len(names)
        self.integration_s = self._averaging_s * len(numbers)
        visa = partial(VisaLink, baud_rate=baud_rate, parity=parity, flow_control=flow_control)
        links = link or [visa(name, hint=_THORLABS_HINTS.get(name[:3].upper(), "")) for name in names]
        self._meters = [Scpi(each, timeout_s, partial(self._set_up, i)) for i, each in enumerate(links)]

    def connect(self) -> Identity:
        try:
            identities = [meter.open() for meter in self._meters]
        except BaseException:
            self.close()
            raise
        return replace(identities[0], serial=" + ".join(identity.serial for identity in identities))

    def close(self) -> None:
        for meter in self._meters:
            meter.close()

    def settings(self) -> dict[str, object]:
        names = [meter.link.name for meter in self._meters]
        return super().settings() | {
            "resources": names,
            "range_w": self._range_w,
            "samples": self._samples[:],
        }

    def _set_up(self, index: int, identity: Identity) -> None:
        meter = self._meters[index]
        if self._dual:
            meter.require_model(identity, "PM5020", "a PM5020 (list PM100D meters under `resources`)")
        else:
            meter.require_model(identity, "PM10|PM400", "a PM100D (give a PM5020 as `resource`)")
        sample_s = 0.001 if re.search(_SAMPLES_EACH_MS, identity.model) else 0.003
        samples = max(1, round(self._averaging_s / sample_s))
        self._samples[index] = samples
        heads = [f"SENS{channel}" for channel in self._channels] if self._dual else ["SENS"]
        # In delta mode the meter subtracts a reference from each reading.
        meter.write_optional(*(f"{head}:POW:REF:STAT 0" for head in heads))
        for head in heads:
            meter.write(
                f"{head}:POW:UNIT W",
                f"{head}:CORR:WAV {round(self._wavelength_nm)}",
                f"{head}:{'AVER' if self._dual else 'AVER:COUN'} {samples}",
                f"{head}:POW:RANG:AUTO {int(self._range_w is None)}",
            )
            if self._range_w is not None:
                meter.write(f"{head}:POW:RANG {self._range_w:g}")
        meter.check_errors()

    def _acquire(self) -> list[float]:
        if self._dual:
            return [self._watts(self._meters[0], f"MEAS{channel}:POW?") for channel in self._channels]
        return [self._watts(self._meters[channel - 1], "MEAS:POW?") for channel in self._channels]
