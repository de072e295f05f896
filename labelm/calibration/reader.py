"""Taking the calibration's readings."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import TypeVar

from labelm.arrays import Floats
from labelm.errors import LabelmError
from labelm.measuring import Recording
from labelm.optics import OPEN, Filter
from labelm.session import Step

FILTERS = ("input_filter", "readout_filter")
Setting = tuple[Filter, Filter]
Result = TypeVar("Result")
_TRIES = 3


class SpoiltError(Exception):
    """These readings make no sense."""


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
        self._taken: list[int] = []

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
        raw = self.meter.measure_raw(steps)
        self._taken += self.meter.log.find(phase, row, len(steps)) or []
        return raw

    def only(self, role: str, wanted: Filter) -> Setting:
        """`wanted`, which names port 1, on one filter, with the other open. The first photodiode reads it."""
        if role == "input_filter":
            return wanted, self.opens[0][1]
        return OPEN, Filter(wanted.attenuation_db, wanted.port * self.ports[0], wanted.shift_ghz)

    def steadily(self, stage: Callable[[], Result]) -> Result:
        """A stage whose readings make no sense is measured again, in case the light failed for a moment."""
        log, asked, start = self.meter.log, dict(self._asked), len(self._taken)
        for failures in count(1):
            try:
                return stage()
            except SpoiltError as error:
                if failures == _TRIES:  # the bench needs mending, so no reading holds for a resumed session
                    log.doubt(0)
                    raise LabelmError(f"Calibration failed: {error}") from None
                for index in self._taken[start:]:
                    log.doubt(index, index + 1)
                self._asked, self._taken = dict(asked), self._taken[:start]
                self.meter.pause_after(f"In the calibration, {error} Measuring that again.", 2.0 * failures)
        raise AssertionError
