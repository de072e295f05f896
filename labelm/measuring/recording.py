"""Answer measurements from a session's log. A replay needs nothing else."""

from collections.abc import Callable, Sequence

import numpy as np

from labelm.arrays import Floats
from labelm.measuring.observer import Observer, Progress
from labelm.measuring.references import LASER_JUMP, Measurement, Reference, References, Sentinel
from labelm.session import Session, Status

OnReading = Callable[[int, Floats | None], None]
"""Told a measurement's row, with its readings when it is done, or with None when it has come into doubt."""


class NotRecordedError(Exception):
    """The log ends before this measurement."""


class Recording:
    """What procedures measure with. `Watch` is the same, but takes on the bench what the log lacks."""

    def __init__(self, session: Session, observer: Observer | None = None) -> None:
        self.session = session
        self.observer = observer or Observer()
        self.progress = Progress(session)
        self.log = session.log
        self.references = References(session.config.bench, session.get("decisions/sentinel", Sentinel))
        self._references: dict[int, Reference] = {}
        self._add_logged_references()

    def measure(
        self, measurements: Sequence[Measurement], told: OnReading | None = None
    ) -> list[Floats | None]:
        """Steps × photodiodes for each, as fractions of the open reading; None for one never finished."""
        readings = [self._normalised(measurement) for measurement in measurements]
        for measurement, reading in zip(measurements, readings, strict=True):
            if told:
                told(measurement[0].row, reading)
        return readings

    def measure_raw(self, measurement: Measurement) -> Floats:
        """Steps × photodiodes as they were read, for a procedure that takes its own references."""
        found = self._find(measurement)
        if found is None:
            raise NotRecordedError
        return np.array(self.log.steps["reading"][found])

    def pause_after(self, trouble: str, seconds: float) -> None:
        """Log trouble with the light, and give it time to pass."""

    @property
    def good_references(self) -> list[Reference]:
        return [
            reference
            for number, reference in self._references.items()
            if self._find(self.references.steps(number))
        ]

    @property
    def trained_comb(self) -> Floats | None:
        """The weights' comb: the first one used, here or in the session they came from."""
        if "decisions/trained_comb" in self.session.contents:
            return np.asarray(self.session["decisions/trained_comb"])
        steps = self.log.steps
        used = steps["reference"][(steps["reference"] >= 0) & (steps["status"] == Status.GOOD)]
        return self._references[used[0]].comb if len(used) else None

    def drift_db(self) -> Floats:
        """How far the comb was from the trained one, at each of `good_references`."""
        trained = self.trained_comb
        return np.array(
            [
                self.references.drift_db(ref.comb, trained)
                for ref in self.good_references
                if trained is not None
            ]
        )

    def _unconfirmed(self) -> range:
        """The steps that a sitting took last, if it ended before a reference vouched for them."""
        steps = self.log.steps
        used = np.flatnonzero((steps["reference"] >= 0) & (steps["status"] == Status.GOOD))
        if not len(used):
            return range(0)
        number, stop = int(steps["reference"][used[-1]]), int(used[-1]) + 1
        closing = self._find(self.references.steps(number + 1))
        if (
            closing
            and b"dark" not in steps["phase"][stop : closing[0]]
            and self._references[number + 1].jump_from(self._references[number]) <= LASER_JUMP
        ):
            return range(0)
        return range(int(used[steps["reference"][used] == number][0]), stop)

    def _find(self, measurement: Measurement) -> list[int] | None:
        return self.log.find(measurement[0].phase, measurement[0].row, len(measurement))

    def _normalised(self, measurement: Measurement) -> Floats | None:
        found = self._find(measurement)
        if found is None:
            return None
        steps = self.log.steps[found]
        numbers = steps["reference"].tolist()
        if len(set(numbers)) == 1:
            return self._references[numbers[0]].normalised(steps["reading"])
        return np.array(
            [self._references[n].normalised(raw) for n, raw in zip(numbers, steps["reading"], strict=True)]
        )

    def _add_logged_references(self) -> None:
        steps = self.log.steps
        darks = np.flatnonzero((steps["phase"] == b"dark") & (steps["status"] != Status.FAILED))
        firsts: dict[int, Reference] = {}
        for number in range(self.log.next_row("reference")):
            if found := self._find(self.references.steps(number)):
                sitting, raw = darks[darks < found[0]][-1], steps["reading"][found]
                dark, time_s = steps["reading"][sitting], float(steps["time_s"][found[-1]])
                first = firsts.setdefault(sitting, Reference(number, time_s, dark, raw - dark))
                self._references[number] = first.followed_by(number, time_s, raw)
