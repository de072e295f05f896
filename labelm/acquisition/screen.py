"""Telling a reading that may have been spoilt from one that the model merely did not expect.

The model is believed only as far as it has matched the readings so far. A suspect measurement is taken
again. It is never replaced by what was expected, nor kept for being nearer to that.
"""

from dataclasses import dataclass

import numpy as np

from labelm.acquisition.references import Reference
from labelm.arrays import Floats

_FAINTEST = 1e-4
_NOISE_MARGIN = 20
# Misses are taken in field, where they are alike for bright and faint light.
_FIRST_MISS, _LEAST_MISS = 0.008, 0.002
_SUSPECT_MISSES, _SUSPECT_SUM_MISSES = 4, 6
_MEMORY = 16
_MISS_PER_RF_DB = 0.15  # the amplifiers may compress more than the model knows
_MOST_LEEWAY = 0.5
_SAME_AGAIN = 0.005


@dataclass
class _Habit:
    """How the model has lately missed measurements of one kind: for each reading, and beyond that at most."""

    bias: Floats
    miss: float = _FIRST_MISS
    sum_bias: float = 0.0
    sum_miss: float = _FIRST_MISS
    count: int = 0


class Screen:
    def __init__(self, noise_relative: float) -> None:
        self._noise_relative = noise_relative
        self._habits: dict[tuple[str, int], _Habit] = {}
        self._unlit: list[float] = []
        self._dark: Floats | None = None
        self._floor = _FAINTEST

    def learn_noise(self, reference: Reference) -> None:
        """While one photodiode has all the light, the others show the noise."""
        moved = 0.0 if self._dark is None else reference.dark - self._dark
        self._dark = reference.dark
        self._unlit = [*self._unlit[-100:], *((reference.unlit + moved) / reference.open).tolist()]
        self._floor = _FAINTEST + _NOISE_MARGIN * float(np.sqrt(np.mean(np.square(self._unlit))))

    def field(self, shares: Floats) -> Floats:
        return np.sqrt(np.maximum(shares, 0) + self._floor)

    def passes(
        self, name: str, shares: Floats, due: Floats, rf_db: float, *, is_confirmed: bool = False
    ) -> bool:
        """`due` is a `field`. What passes, or is confirmed, is learnt from."""
        key = name, len(shares)
        habit = self._habits.get(key) or self._habits.setdefault(key, _Habit(np.zeros(shares.shape)))
        field = self.field(shares)
        off = field - due - habit.bias
        largest = float(np.abs(off).max())
        # The RF moves light between the lines, but leaves its sum, which the model thus knows best.
        sum_off = float(np.linalg.norm(field) - np.linalg.norm(due)) - habit.sum_bias
        leeway = min(_MISS_PER_RF_DB * abs(rf_db), _MOST_LEEWAY) if rf_db > -np.inf else 0.0
        is_suspect = (
            largest > _SUSPECT_MISSES * habit.miss + _LEAST_MISS + leeway
            or abs(sum_off) > _SUSPECT_SUM_MISSES * habit.sum_miss + 2 * _LEAST_MISS + leeway / 16
            or ((shares.sum(axis=1) < self._floor / 4) & (due.max(axis=1) ** 2 > 2 * self._floor)).any()
        )
        if is_suspect and not is_confirmed:
            return False
        habit.count += 1
        habit.bias += off / min(habit.count, _MEMORY)
        habit.sum_bias += sum_off / min(habit.count, _MEMORY)
        habit.miss += (largest - habit.miss) / min(habit.count + 1, _MEMORY)
        habit.sum_miss += (abs(sum_off) - habit.sum_miss) / min(habit.count + 1, _MEMORY)
        return True

    def agree(self, first: Floats, again: Floats) -> bool:
        field = self.field(first)
        return bool(
            (np.abs(self.field(again) - field) < _SAME_AGAIN + 5 * self._noise_relative * field).all()
        )
