"""What a procedure asks of the bench, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.optics import CAUSES, Setting
from labelm.session import Detector, Step

Measurement = Sequence[Setting]
"""Steps that count only together, such as the notches of one row."""

OnRow = Callable[[int, Floats | None], None]
"""Told a row as soon as it is read, with its shares, or with None when it has come into doubt."""


class NotRecordedError(Exception):
    """The log ends before this measurement. Its text, if it has one, is for the user."""


@dataclass(frozen=True, eq=False)
class Request:
    """In the log, a step's phase is `name`, its row is one of `rows`, and its part is its place in that."""

    name: str
    rows: list[int]
    measurements: Sequence[Measurement]
    detector: Detector = Detector.PHOTODIODES
    readings: int | None = None
    """For raw readings: how many each step averages, in place of the sitting's number."""
    may_wait: bool = False
    """Whether, if they are few, they may be returned before the next reference is due."""
    for_drift: Floats | None = None
    """The state of the bench that they are meant for. Measuring stops at a fault, or too far from it."""

    @property
    def settings(self) -> list[Setting]:
        """The settings of all the measurements, one after the other."""
        return list(chain.from_iterable(self.measurements))

    @property
    def is_asked(self) -> Bools:
        """Which steps exist, as measurements × the most parts that any has."""
        parts = np.array(list(map(len, self.measurements)), np.int64)
        return np.arange(parts.max(initial=1)) < parts[:, None]

    def steps(self, number: int) -> list[Step]:
        """Returns the steps of the measurement at this place in `measurements`."""
        row = self.rows[number]
        settings = enumerate(self.measurements[number])
        return [Step(self.name, row, part, setting, self.detector) for part, setting in settings]

    def only(self, numbers: Sequence[int]) -> "Request":
        """Returns the request for these of its measurements."""
        rows = [self.rows[number] for number in numbers]
        return replace(self, rows=rows, measurements=[self.measurements[number] for number in numbers])


@dataclass(frozen=True, eq=False)
class Readings:
    """The answer to a `Request`. The first axis of each array is the measurement."""

    shares: Floats
    """× parts × photodiodes: less the dark level, over the latest open reading. NaN where not taken."""
    steps: Ints
    """× parts: the place in the log, or −1."""
    drift: Floats
    """× `CAUSES`: where the references before and after put the bench, from its origin."""
    light: Floats
    """By those references, the light over that of the latest open reading."""
    sitting: Ints
    is_vouched: Bools
    """Whether the sitting went on to a reference that showed no jump."""

    @classmethod
    def still(cls, shares: Floats, steps: Ints) -> "Readings":
        """Returns these readings as of a bench that has not drifted."""
        count = len(shares)
        drift = np.zeros((count, len(CAUSES)))
        return cls(shares, steps, drift, np.ones(count), np.zeros(count, np.int64), np.zeros(count, bool))

    @property
    def taken(self) -> Bools:
        """Which measurements have their readings."""
        return np.asarray(np.isfinite(self.shares[:, 0, 0]))
