"""From lines to a WaveShaper's 1 GHz grid, and back through its finite resolution."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from labelm.arrays import Bools, Floats, Ints
from labelm.optics.filters import Filter
from labelm.optics.lines import LINES, SPAN
from labelm_drivers.profile import BLOCKED_DB, FilterLimits, Profile

WIDTH_PER_SIGMA = 2 * math.sqrt(2 * math.log(2))


@dataclass(frozen=True)
class Grid:
    """Where the lines lie on one filter's own frequency scale."""

    laser_ghz: float
    spacing_ghz: float

    def frequency_ghz(self, lines: Ints) -> Floats:
        return self.laser_ghz + lines * self.spacing_ghz

    def profile(self, wanted: Filter, limits: FilterLimits) -> Profile:
        """The unit's whole range, since frequencies that an upload leaves out keep their old setting."""
        slot, outside_window = _slots(self, limits, wanted.shift_ghz, wanted.window_ghz)
        attenuation_db = wanted.attenuation_db[slot]
        # Gaps keep their port: a unit may refuse a band under 10 GHz wide, but takes any attenuation.
        attenuation_db[outside_window] = BLOCKED_DB
        return Profile(limits.start_ghz, attenuation_db, wanted.port[slot])

    def crosstalk(self, width_ghz: float) -> Floats:
        """A matrix over `LINES`: the lines' field transmission is the slots' `amplitude @ crosstalk`."""
        rows_ghz, weights = blur(self.frequency_ghz(LINES), width_ghz)
        slot = np.clip(np.rint((rows_ghz - self.laser_ghz) / self.spacing_ghz), -SPAN, SPAN).astype(np.int64)
        matrix = np.zeros((len(LINES), len(LINES)))
        np.add.at(matrix, (slot + SPAN, LINES[:, None] + SPAN), weights)
        return matrix


def blur(frequency_ghz: Floats, width_ghz: float) -> tuple[Ints, Floats]:
    """The profile rows whose fields add up at each frequency, and their weights: frequencies × rows.

    A WaveShaper convolves the wanted field transmission with a Gaussian of this full width at half height.
    """
    sigma_ghz = max(width_ghz / WIDTH_PER_SIGMA, 1e-9)
    reach = math.ceil(6 * sigma_ghz)
    rows_ghz = np.rint(frequency_ghz).astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
    distance_ghz = rows_ghz - frequency_ghz[:, None]
    return rows_ghz, ndtr((distance_ghz + 0.5) / sigma_ghz) - ndtr((distance_ghz - 0.5) / sigma_ghz)


@lru_cache(maxsize=16)
def _slots(grid: Grid, limits: FilterLimits, shift_ghz: float, window_ghz: float) -> tuple[Ints, Bools]:
    # Each row goes to its nearest line. A fixed slot of 17 rows would drift by 31 MHz a line.
    position = (np.arange(limits.start_ghz, limits.stop_ghz) - grid.laser_ghz - shift_ghz) / grid.spacing_ghz
    line = np.floor(position + 0.5).astype(np.int64)
    return np.clip(line, -SPAN, SPAN) + SPAN, np.abs(position - line) * grid.spacing_ghz > window_ghz / 2
