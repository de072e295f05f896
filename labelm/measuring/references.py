"""References: the dark level, each photodiode's open-filter reading, and readings that feel the RF.

Modulators conserve power, so the open reading is blind to the RF. Two sentinel steps are not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelm.arrays import Bools, Floats
from labelm.config import BenchConfig
from labelm.optics import LINES, OPEN, Filter, Modulation
from labelm.session import Step

Measurement = Sequence[Step]
"""Steps that count only together, such as the notches of one row. They share a phase and a row."""

LASER_JUMP = 0.1
"""Between two references, a change of the open reading beyond this puts the rows between them in doubt."""

_STEPS_PER_REFERENCE_STEP = 56  # keeps references under 2 % of a run
_LEAST_SENSITIVITY = 0.3
_DARK_NOISE = 5e-5  # of the open reading: to follow a smaller change would add more noise than it removes


@dataclass(frozen=True, eq=False)
class Sentinel:
    """The lines, over `LINES`, that the model expects to gain power when the RF level rises.

    One step passes those of the comb, and feels PM1 alone. The other splits the hidden layer into
    gaining and losing lines. `per_db` is how far the four readings move together for 1 dB of RF.
    """

    gaining_in_comb: Bools
    gaining_in_hidden: Bools
    per_db: float

    @classmethod
    def of(cls, modulation: Modulation) -> "Sentinel":
        step_db, ones = 0.01, np.ones(len(LINES))
        louder = modulation.louder(step_db)
        comb = (louder.comb_power(LINES) - modulation.comb_power(LINES)) / step_db
        hidden = (louder.hidden_power(ones, LINES) - modulation.hidden_power(ones, LINES)) / step_db
        in_comb, in_hidden = comb > 1e-9, hidden > 1e-9
        per_db = np.sqrt(comb[in_comb].sum() ** 2 / 2 + 2 * hidden[in_hidden].sum() ** 2)
        return cls(in_comb, in_hidden, max(float(per_db), _LEAST_SENSITIVITY))


@dataclass(frozen=True, eq=False)
class Reference:
    number: int
    time_s: float
    dark: Floats
    light: Floats
    """Raw readings less the dark level: steps × photodiodes."""

    @property
    def unlit(self) -> Floats:
        """What each photodiode reads while all the light goes to the one before it."""
        return np.diagonal(np.roll(self.light[: len(self.dark)], 1, axis=0)).copy()

    @cached_property
    def open(self) -> Floats:
        return np.diagonal(self.light).copy()

    @property
    def comb(self) -> Floats:
        """The sentinel's four readings, as fractions of the open readings."""
        return (self.light[-2:, :2] / self.open[:2]).ravel()

    def normalised(self, reading: Floats) -> Floats:
        return (reading - self.dark) / self.open

    def followed_by(self, number: int, time_s: float, raw: Floats) -> "Reference":
        """A later reference of the sitting that this one opened. The unlit photodiodes show how far their
        dark levels have moved, at no cost in settles.
        """
        moved = Reference(number, time_s, self.dark, raw - self.dark).unlit - self.unlit
        dark = self.dark + np.where(np.abs(moved) > _DARK_NOISE * np.abs(self.open), moved, 0.0)
        return Reference(number, time_s, dark, raw - dark)

    def jump_from(self, earlier: "Reference") -> float:
        return float(np.abs(self.open / earlier.open - 1).max())


class References:
    """The steps of a reference, and when one is due."""

    def __init__(self, config: BenchConfig, sentinel: Sentinel) -> None:
        self.sentinel = sentinel
        ports = config.readout_filter.ports
        self._settings = [(OPEN, Filter.passing(port)) for port in ports] + [
            (Filter.passing(sentinel.gaining_in_comb), Filter.passing(np.where(LINES < 0, *ports[:2]))),
            (OPEN, Filter.passing(np.where(sentinel.gaining_in_hidden, *ports[:2]))),
        ]

    def steps(self, number: int) -> Measurement:
        return [Step("reference", number, part, *filters) for part, filters in enumerate(self._settings)]

    def between(self, measurements: Sequence[Measurement]) -> list[list[Measurement]]:
        """Cut into stretches, each of which is followed by a reference."""
        stretches: list[list[Measurement]] = []
        room = 0
        for measurement in measurements:
            if room <= 0:
                stretches.append([])
                room = _STEPS_PER_REFERENCE_STEP * len(self._settings)
            stretches[-1].append(measurement)
            room -= len(measurement)
        return stretches

    def drift_db(self, comb: Floats, other: Floats) -> float:
        """The change of RF level that would move the sentinel as far. It saturates at about 0.5 dB."""
        return float(np.linalg.norm(comb - other) / self.sentinel.per_db)
