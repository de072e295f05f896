"""Keysight 34970A, 34972A and DAQ970A scanning voltmeters."""

from collections.abc import Sequence

from labelm_drivers import options
from labelm_drivers.interfaces import Identity, Photodiodes
from labelm_drivers.links import FlowControl, Link, Parity, VisaLink
from labelm_drivers.scpi import Scpi, ScpiInstrument

_CHANNELS = {100 * slot + number for slot in (1, 2, 3) for number in range(1, 41)}
_INPUT_BUFFER = 80  # a 34970A holds about 100 characters
_OVERRANGE = 1.2  # they read to 120 % of a range
# These meters always write a reading in full, so one that lacks its head or tail was cut.
_READING = r"[+-]?\d\.\d+E[+-]\d\d"


class KeysightDaq(ScpiInstrument, Photodiodes):
    """`nplc` is the integration time of each channel, in cycles of the mains."""

    def __init__(
        self,
        *,
        resource: str,
        channels: Sequence[int],
        range_v: float = 10.0,
        nplc: float = 1.0,
        mains_hz: int = 50,
        timeout_s: float = 5.0,
        baud_rate: int = 9600,
        parity: Parity = "none",
        flow_control: FlowControl = "xon-xoff",
        link: Link | None = None,
    ) -> None:
        meaning = "slot × 100 + channel for each photodiode, such as [101, 102]"
        self._channels = options.channel_numbers(channels, _CHANNELS, meaning)
        self.channel_count = len(self._channels)
        options.one_of("range_v", range_v, (0.1, 1, 10, 100))
        options.one_of("nplc", nplc, (0.02, 0.2, 1, 2, 10, 20, 100, 200))
        options.one_of("mains_hz", mains_hz, (50, 60))
        self._range_v = float(range_v)
        self._nplc = float(nplc)
        self.full_scale = _OVERRANGE * self._range_v
        self.integration_s = len(self._channels) * self._nplc / mains_hz
        link = link or VisaLink(
            options.visa_resource("resource", resource),
            baud_rate,
            parity=parity,
            flow_control=flow_control,
            data_bits=8 if parity == "none" else 7,  # the only pairs that a 34970A offers
        )
        self._scpi = Scpi(link, timeout_s, self._set_up, _INPUT_BUFFER)

    def settings(self) -> dict[str, object]:
        return {
            "resource": self._scpi.link.name,
            "channels": list(self._channels),
            "range_v": self._range_v,
            "nplc": self._nplc,
        }

    def _set_up(self, identity: Identity) -> None:
        self._scpi.require_model(identity, "3497[02]A|DAQ97[03]A", "a 34970A, 34972A or DAQ970A")
        scan = f"(@{','.join(map(str, sorted(self._channels)))})"
        self._scpi.write(
            "*CLS",
            f"CONF:VOLT:DC {self._range_v:g},{scan}",
            f"VOLT:DC:NPLC {self._nplc:g},{scan}",
            f"ROUT:SCAN {scan}",
            *(f"FORM:READ:{field} OFF" for field in ("UNIT", "TIME", "CHAN", "ALAR")),
        )
        self._scpi.check_errors()

    def _acquire(self) -> list[float]:
        # Autozero doubles the time, and a scan runs in ascending order whatever order was asked for.
        volts = self._scpi.readings("READ?", self.channel_count, _READING, 2 * self.integration_s)
        by_channel = dict(zip(sorted(self._channels), volts, strict=True))
        return [by_channel[channel] for channel in self._channels]
