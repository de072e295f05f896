"""From lines to a WaveShaper's 1 GHz grid, and back through its finite resolution."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from labelm.arrays import Bools, Floats, Ints
from labelm.optics.lines import LINES, SPAN
from labelm.optics.setting import Filter
from labelm_drivers.profile import BLOCKED_DB, FilterLimits, Profile

WIDTH_PER_SIGMA = 2 * math.sqrt(2 * math.log(2))
C_BAND_GHZ = (191_250, 196_275)
_HALF_BAND_GHZ = 2500  # a unit for another band is taken to be as wide as one for the C band
_REACH_SIGMAS = 6  # a Gaussian holds a billionth of its weight beyond this, far below a filter's leak


def band_around(laser_ghz: float) -> tuple[int, int]:
    """Returns the range of a filter for this laser. An amplifier's broadband light fills that too."""
    if C_BAND_GHZ[0] < laser_ghz < C_BAND_GHZ[1]:
        return C_BAND_GHZ
    return round(laser_ghz) - _HALF_BAND_GHZ, round(laser_ghz) + _HALF_BAND_GHZ


@dataclass(frozen=True)
class Grid:
    """Where labelm takes the lines to lie, on one filter's own frequency scale."""

    laser_ghz: float
    spacing_ghz: float

    def frequency_ghz(self, lines: Ints) -> Floats:
        """Returns the frequency of each of these lines."""
        return self.laser_ghz + lines * self.spacing_ghz

    def profile(self, wanted: Filter, limits: FilterLimits) -> Profile:
        """Returns a profile of the unit's whole range: what an upload leaves out keeps its old setting."""
        slot, is_outside = _range_slots(self, limits, wanted.shift_ghz, wanted.window_ghz)
        attenuation_db = wanted.attenuation_db[slot]
        # Gaps keep their port: a unit may refuse a band under 10 GHz wide, but takes any attenuation.
        attenuation_db[is_outside] = BLOCKED_DB
        return Profile(limits.start_ghz, attenuation_db, wanted.port[slot], wanted.phase_rad[slot])

    def slots(self, rows_ghz: Ints, shift_ghz: float, window_ghz: float) -> tuple[Ints, Bools]:
        """Returns each row's place in `LINES`, and whether it lies outside the window."""
        # Each row goes to its nearest line. A fixed slot of 17 rows would drift by 31 MHz a line.
        position = (rows_ghz - self.laser_ghz - shift_ghz) / self.spacing_ghz
        line = np.floor(position + 0.5).astype(np.int64)
        return np.clip(line, -SPAN, SPAN) + SPAN, np.abs(position - line) * self.spacing_ghz > window_ghz / 2

    def shares_of_the_band(self) -> Floats:
        """Returns the share of the band that each slot covers. The outermost two reach to its ends."""
        start_ghz, stop_ghz = band_around(self.laser_ghz)
        borders_ghz = np.clip(self.frequency_ghz(LINES[1:]) - self.spacing_ghz / 2, start_ghz, stop_ghz)
        return np.diff(borders_ghz, prepend=start_ghz, append=stop_ghz) / (stop_ghz - start_ghz)

    def crosstalk(
        self,
        width_ghz: float,
        span: int = SPAN,
        laser_off_ghz: float = 0.0,
        shift_ghz: float = 0.0,
        window_ghz: float = math.inf,
    ) -> Floats:
        """Returns slots × lines −span…span: the lines' transmission is the slots' `field @ crosstalk`."""
        rows_ghz, weights = self.blur(width_ghz, span, laser_off_ghz)
        slot, is_outside = self.slots(rows_ghz, shift_ghz, window_ghz)
        place = slot * len(slot) + np.arange(len(slot))[:, None]
        sums = np.bincount(place.ravel(), (weights * ~is_outside).ravel(), len(LINES) * len(slot))
        return np.asarray(sums, np.float64).reshape(len(LINES), -1)

    def blur(self, width_ghz: float, span: int, laser_off_ghz: float) -> tuple[Ints, Floats]:
        """Returns the profile rows whose fields add up on each line, and their weights: lines × rows.

        A WaveShaper convolves the wanted field with a Gaussian of this full width at half height.
        """
        sigma_ghz = max(width_ghz / WIDTH_PER_SIGMA, 1e-9)
        reach = math.ceil(_REACH_SIGMAS * sigma_ghz)
        lines_ghz = self.frequency_ghz(np.arange(-span, span + 1))[:, None] + laser_off_ghz
        rows_ghz = np.rint(lines_ghz).astype(np.int64) + np.arange(-reach, reach + 2)
        return rows_ghz[:, :-1], np.diff(ndtr((rows_ghz - 0.5 - lines_ghz) / sigma_ghz))


@lru_cache(maxsize=16)
def _range_slots(grid: Grid, limits: FilterLimits, shift_ghz: float, window_ghz: float) -> tuple[Ints, Bools]:
    return grid.slots(np.arange(limits.start_ghz, limits.stop_ghz), shift_ghz, window_ghz)
