"""Taking the calibration's readings."""

from collections.abc import Sequence
from typing import NoReturn

from labelm.arrays import Floats
from labelm.errors import LabelmError
from labelm.measuring import Recording
from labelm.optics import OPEN, Filter
from labelm.session import Step

FILTERS = ("input_filter", "readout_filter")
Setting = tuple[Filter, Filter]


class Reader:
    """Numbers the measurements of each phase as they are asked for, so that a replay asks for the same."""

    def __init__(self, meter: Recording) -> None:
        self.meter = meter
        self.bench = meter.session.config.bench
        self.ports = self.bench.readout_filter.ports
        self.opens: list[Setting] = [(OPEN, Filter.passing(port)) for port in self.ports]
        self.wait_s: float | None = None
        """Used in place of the bench file's settle times, while those are not known to be enough."""
        self._asked: dict[str, int] = {}

    def read(
        self, phase: str, settings: Sequence[Setting], *, rf_on: bool = False, waits_s: Sequence[float] = ()
    ) -> Floats:
        """Raw readings, settings × photodiodes."""
        row = self._asked[phase] = self._asked.get(phase, -1) + 1
        waits: Sequence[float | None] = waits_s or [self.wait_s] * len(settings)
        steps = [
            Step(phase, row, part, *pair, rf_on, wait)
            for part, (pair, wait) in enumerate(zip(settings, waits, strict=True))
        ]
        return self.meter.measure_raw(steps)

    def only(self, role: str, wanted: Filter) -> Setting:
        """`wanted`, which names port 1, on one filter, with the other open. The first photodiode reads it."""
        if role == "input_filter":
            return wanted, self.opens[0][1]
        return OPEN, Filter(wanted.attenuation_db, wanted.port * self.ports[0], wanted.shift_ghz)

    def fail(self, reason: str) -> NoReturn:
        """The bench needs mending, so no reading so far holds for a resumed session."""
        self.meter.log.doubt(0)
        raise LabelmError(f"Calibration failed: {reason}")
