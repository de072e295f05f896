"""The noise of a bench's readings, and the one rate of false alarms that every test of them shares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, ndtri

from labelm.arrays import Floats

FALSE_ALARMS = 1e-4
"""How often noise alone fails a test. A run makes some thousand tests, and an alarm costs a few rows."""

SIGMAS = float(-ndtri(FALSE_ALARMS / 2))
"""How many standard deviations one value may be off at that rate."""

_LEAST_NOISE = 1e-5  # no bench is quieter, and a simulated one must not make a tolerance zero


@dataclass(frozen=True)
class Noise:
    """Standard deviations, for readings that are shares of the open reading."""

    relative: float
    """Of one reading, as a share of itself."""
    floor: float
    """Of one reading in the dark."""
    upload: float = 0.0
    """From one upload of a setting to the next, as a share of the reading. Averaging leaves it as it is."""
    resolution: float = 0.0
    """The step of a converter that is too quiet to be averaged below it."""
    readings: int = 1
    """How many readings a step averages."""

    def sigma(self, shares: ArrayLike, readings: int | None = None) -> Floats:
        """Returns the noise of steps that read these shares, by default with the usual averaging."""
        squares = np.square(shares)
        averaged = (self.relative**2 * squares + self.floor**2) / (readings or self.readings)
        lasting = self.upload**2 * squares + self.resolution**2 / 12 + _LEAST_NOISE**2
        return np.asarray(np.sqrt(averaged + lasting))


def is_significant(difference: Floats, covariance: Floats) -> bool:
    """Returns whether noise of this covariance is unlikely to have made the difference, by a χ² test."""
    chi_squared = difference @ np.linalg.solve(covariance, difference)
    return bool(chi_squared > chdtri(len(difference), FALSE_ALARMS))
