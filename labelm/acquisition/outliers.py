"""Telling a reading that a short fault may have spoilt from one that the model merely did not expect.

The model is believed only as far as it has matched the readings so far. A suspect measurement is taken
again. It is never replaced by what was expected, nor kept for being nearer to that.

Misses are taken in field, the root of a reading, where the model's are alike for bright and faint light.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from labelm.arrays import Bools, Floats
from labelm.optics.noise import FALSE_ALARMS, SIGMAS, Noise

_WIDENING = 1.5  # of the tolerance, after each repetition that disagrees
_MEMORY = 16  # measurements: enough to know the usual miss to a fifth, and few enough to follow the drift
_LEAST_MISS = 0.001  # in field: what an ordinary room does between two references
_LEAST_SQUARE = 0.25  # the usual miss holds the noise already, so this only allows for its being unsure
_FAINTEST = 1e-4  # of the open reading: a filter leaks this much, so the model cannot tell less from nothing


@dataclass
class _UsualMiss:
    """How the model has lately missed measurements of one kind. Sizes are in standard deviations."""

    bias: Floats
    """Of each reading."""
    may_be_dark: Bools
    """For each step, whether it has really been dark where the model had light."""
    largest_square: float = SIGMAS**2
    """The mean square of a measurement's largest miss. It starts out lenient."""
    total_bias: float = 0.0
    total_square: float = SIGMAS**2
    count: int = 0


@dataclass(frozen=True, eq=False)
class _Miss:
    """How the model misses one measurement, beyond its usual bias."""

    field: Floats
    """Of each reading."""
    squares: Floats
    """The square of each step's largest miss, in standard deviations."""
    total: float
    """Of all the measurement's light together."""
    total_square: float
    is_dark: Bools
    """For each step, whether it is dark where the model has light."""


class OutlierTest:
    """Tests measurements against the model, and against their repetition."""

    def __init__(self, noise: Noise) -> None:
        self._noise = noise
        self._floor = _FAINTEST + 2 * SIGMAS * float(noise.sigma(0.0))
        self._usual: dict[tuple[str, int], _UsualMiss] = {}
        self._leniency = 1.0

    def suspects(self, name: str, shares: Floats, expected: Floats, *, knows_the_comb: bool) -> Bools:
        """Returns, for each step of a measurement, whether it is not as the model has led to expect.

        Where the model does not know the comb, only the sum of the light is tested.
        """
        usual = self._usual_miss(name, shares)
        miss = self._miss(usual, shares, expected)
        is_suspect = miss.squares > SIGMAS**2 * (_LEAST_SQUARE + usual.largest_square)
        is_suspect |= miss.is_dark & ~usual.may_be_dark
        if knows_the_comb and is_suspect.any():
            return is_suspect
        return np.full(len(shares), miss.total_square > SIGMAS**2 * (1 + usual.total_square))

    def learn(self, name: str, shares: Floats, expected: Floats) -> None:
        """Takes this measurement as sound, and so as a sample of how the model misses."""
        usual = self._usual_miss(name, shares)
        miss = self._miss(usual, shares, expected)
        usual.count += 1
        usual.bias += miss.field / min(usual.count, _MEMORY)
        usual.total_bias += miss.total / min(usual.count, _MEMORY)
        usual.largest_square += (miss.squares.max() - usual.largest_square) / min(usual.count + 1, _MEMORY)
        usual.total_square += (miss.total_square - usual.total_square) / min(usual.count + 1, _MEMORY)
        usual.may_be_dark |= miss.is_dark

    def agree(self, first: Floats, again: Floats) -> bool:
        """Returns whether two readings of one measurement differ by no more than noise.

        Each that do not widen the tolerance by half, in case the bench is noisier than its opening showed.
        """
        field = self._field(first)
        # Single lines scatter about twice as much as the sums of them that gave the noise.
        sigma = self._leniency * np.sqrt(2) * self._sigma(2 * first, field)
        limit = -ndtri(FALSE_ALARMS / 2 / first.size)
        if (np.abs(self._field(again) - field) < limit * sigma).all():
            return True
        self._leniency *= _WIDENING
        return False

    def _usual_miss(self, name: str, shares: Floats) -> _UsualMiss:
        key = (name, len(shares))
        if key not in self._usual:
            self._usual[key] = _UsualMiss(np.zeros(shares.shape), np.zeros(len(shares), bool))
        return self._usual[key]

    def _miss(self, usual: _UsualMiss, shares: Floats, expected: Floats) -> _Miss:
        field = self._field(shares)
        expected_field = self._field(expected)
        sigma = self._sigma(shares, field)
        miss = field - expected_field - usual.bias
        # The RF moves light between the lines, but leaves its sum, which the model thus knows best.
        total = float(np.linalg.norm(field) - np.linalg.norm(expected_field)) - usual.total_bias
        return _Miss(
            field=miss,
            squares=np.square(miss / sigma).max(axis=1),
            total=total,
            total_square=(total / float(sigma.max())) ** 2,
            is_dark=(shares.sum(axis=1) < self._floor / 4) & (expected.max(axis=1) > self._floor),
        )

    def _field(self, shares: Floats) -> Floats:
        return np.sqrt(np.maximum(shares, 0) + self._floor)

    def _sigma(self, shares: Floats, field: Floats) -> Floats:
        return np.asarray(np.hypot(self._noise.sigma(shares) / (2 * field), _LEAST_MISS))
