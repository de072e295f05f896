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


class OutlierTest:
    """Tests measurements against the model, and against their repetition."""

    def __init__(self, noise: Noise) -> None:
        self._noise = noise
        self._floor = _FAINTEST + 2 * SIGMAS * float(noise.sigma(0.0))
        self._usual: dict[tuple[str, int], _UsualMiss] = {}
        self._leniency = 1.0

    def suspects(
        self, name: str, shares: Floats, expected: Floats, *, knows_the_comb: bool, is_confirmed: bool = False
    ) -> Bools:
        """Returns, for each step of a measurement, whether it is not as the model has led to expect.

        Where the model does not know the comb, only the sum of the light is tested. A measurement with no
        suspect, or one that `is_confirmed` by a repetition, is kept as a sample of how the model misses.
        """
        if (name, len(shares)) not in self._usual:
            self._usual[name, len(shares)] = _UsualMiss(np.zeros(shares.shape), np.zeros(len(shares), bool))
        usual = self._usual[name, len(shares)]
        field = self._field(shares)
        expected_field = self._field(expected)
        sigma = self._sigma(shares, field)
        miss = field - expected_field - usual.bias
        squares = np.square(miss / sigma).max(axis=1)
        is_dark = (shares.sum(axis=1) < self._floor / 4) & (expected.max(axis=1) > self._floor)
        # The RF moves light between the lines, but leaves its sum, which the model thus knows best.
        total_miss = float(np.linalg.norm(field) - np.linalg.norm(expected_field)) - usual.total_bias
        total_square = (total_miss / float(sigma.max())) ** 2

        is_suspect = squares > SIGMAS**2 * (_LEAST_SQUARE + usual.largest_square)
        is_suspect |= is_dark & ~usual.may_be_dark
        if not knows_the_comb or not is_suspect.any():
            is_suspect[:] = total_square > SIGMAS**2 * (1 + usual.total_square)
        if is_confirmed or not is_suspect.any():
            usual.count += 1
            usual.bias += miss / min(usual.count, _MEMORY)
            usual.total_bias += total_miss / min(usual.count, _MEMORY)
            usual.largest_square += (squares.max() - usual.largest_square) / min(usual.count + 1, _MEMORY)
            usual.total_square += (total_square - usual.total_square) / min(usual.count + 1, _MEMORY)
            usual.may_be_dark |= is_dark
        return np.asarray(is_suspect)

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

    def _field(self, shares: Floats) -> Floats:
        return np.sqrt(np.maximum(shares, 0) + self._floor)

    def _sigma(self, shares: Floats, field: Floats) -> Floats:
        return np.asarray(np.hypot(self._noise.sigma(shares) / (2 * field), _LEAST_MISS))
