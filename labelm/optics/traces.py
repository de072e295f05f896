"""A spectrum analyser's trace: its compact form, where the comb's lines lie in it, and their powers."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Floats, Ints
from labelm.optics.grid import Grid

_BINS_PER_RESOLUTION = 2  # a line is then four bins wide at its foot, and finer bins would hold only noise
_LINEAR_BELOW_W = 1e-12  # below any analyser's noise
_LEVELS_PER_E = 1024  # steps of 0.1 %, with which 16 bits reach 39 W
_WINDOW_RESOLUTIONS = 2.0  # to each side: it holds a line that is a whole resolution from its place
_WIDEST_WINDOW = 0.35  # of the spacing, to each side, so that the floor has room
_FLOOR_WINDOW = 0.1  # of the spacing, to each side of the midpoint between two lines
_LIT_SIGMAS = 8.0  # noise alone does not get there, even where a log scale has cut off its negative half
_SPACING_DOUBT = 0.02  # far more than an analyser's scale is stretched
_FEWEST_FOR_A_SPACING = 5  # lit lines; from fewer, the given spacing is the better guess


@dataclass(frozen=True, eq=False)
class Trace:
    """A sweep in even bins of frequency, at 16 bits a bin. Its four fields are all that needs storing."""

    start_ghz: float
    """The lower edge of the first bin, on the analyser's own scale."""
    step_ghz: float
    resolution_ghz: float
    levels: NDArray[np.int16]
    """Logarithmic in the power, but linear about zero, so that noise may be negative."""

    @classmethod
    def of(
        cls, frequency_thz: Floats, watts: Floats, span_thz: tuple[float, float], resolution_ghz: float
    ) -> Self:
        """Returns the compact form of a sweep, with the area under each line kept.

        The bins follow from the span that was asked for and the resolution, so a run's traces are alike.
        """
        start_ghz, stop_ghz = (1000 * end for end in span_thz)
        step_ghz = resolution_ghz / _BINS_PER_RESOLUTION
        edges_ghz = start_ghz + step_ghz * np.arange(math.floor((stop_ghz - start_ghz) / step_ghz) + 1)
        samples_ghz = 1000 * frequency_thz
        # Each sample stands for the frequencies that are nearest to it, and the outermost for all beyond.
        bounds_ghz = np.concatenate(
            [
                [min(start_ghz, samples_ghz[0])],
                (samples_ghz[:-1] + samples_ghz[1:]) / 2,
                [max(stop_ghz, samples_ghz[-1])],
            ]
        )
        area = np.interp(edges_ghz, bounds_ghz, _running_sum(watts * np.diff(bounds_ghz)))
        levels = np.rint(_LEVELS_PER_E * np.arcsinh(np.diff(area) / step_ghz / _LINEAR_BELOW_W))
        most = np.iinfo(np.int16).max
        return cls(start_ghz, step_ghz, resolution_ghz, np.clip(levels, -most, most).astype(np.int16))

    @cached_property
    def watts(self) -> Floats:
        """The power within the resolution, at each bin."""
        return np.asarray(_LINEAR_BELOW_W * np.sinh(self.levels / _LEVELS_PER_E))

    @cached_property
    def edges_ghz(self) -> Floats:
        """The bins' edges, one more than there are bins."""
        return self.start_ghz + self.step_ghz * np.arange(len(self.levels) + 1, dtype=np.float64)

    @cached_property
    def frequency_ghz(self) -> Floats:
        """The bins' centres."""
        return self.edges_ghz[:-1] + self.step_ghz / 2


def span_thz(grid: Grid, lines: Ints) -> tuple[float, float]:
    """Returns the sweep that holds these lines and the floor beside them, on a scale half a spacing off."""
    margin_ghz = (1 + _FLOOR_WINDOW) * grid.spacing_ghz
    frequency_ghz = grid.frequency_ghz(lines)
    return float(frequency_ghz.min() - margin_ghz) / 1000, float(frequency_ghz.max() + margin_ghz) / 1000


def line_powers(trace: Trace, grid: Grid, lines: Ints) -> Floats:
    """Returns the watts on each line: its area above the floor, over the resolution.

    They are linear in the trace, so noise can make a dark line negative. All share one factor near 1, which
    depends on the analyser's line shape.
    """
    if not np.isin(lines, lines_within(trace, grid)).all():
        raise ValueError("A line, or the floor beside it, lies outside the trace.")
    centres_ghz = grid.frequency_ghz(lines)
    reach_ghz = _window_ghz(trace, grid)
    above_floor_w = _mean(trace, trace.watts, centres_ghz, reach_ghz) - _floor_w(trace, grid, centres_ghz)
    return above_floor_w * 2 * reach_ghz / trace.resolution_ghz


def lines_within(trace: Trace, grid: Grid) -> Ints:
    """Returns the lines that lie in the trace, up to the midpoints on both of their sides."""
    first, last = (trace.edges_ghz[[0, -1]] - grid.laser_ghz) / grid.spacing_ghz
    return np.arange(math.ceil(first + 0.5), math.floor(last - 0.5) + 1)


def find_lines(trace: Trace, guess: Grid) -> Grid | None:
    """Returns where the lines lie on the analyser's scale, or None if the trace shows none.

    The guess may be off by 2 % in its spacing, and by under half a spacing in its centre. Nothing tells one
    line from the next, so line 0 is the one that is nearest to the guess's.
    """
    # Between two trials, the trace's far end moves by an eighth of a spacing.
    trials = math.ceil(8 * _SPACING_DOUBT * len(lines_within(trace, guess)))
    spacings_ghz = guess.spacing_ghz * (1 + np.linspace(-_SPACING_DOUBT, _SPACING_DOUBT, 2 * trials + 1))
    beats = [abs(_beat(trace, Grid(guess.laser_ghz, spacing_ghz))) for spacing_ghz in spacings_ghz]
    grid = _in_phase(trace, Grid(guess.laser_ghz, float(spacings_ghz[np.argmax(beats)])))
    for _ in range(2):  # the second round has its windows centred on the lines
        lines, off_ghz, weights = lit_lines(trace, grid)
        if len(lines) < _FEWEST_FOR_A_SPACING:
            return follow_lines(trace, guess)
        slope_ghz, shift_ghz = np.polyfit(lines, off_ghz, 1, w=np.sqrt(weights))
        grid = Grid(grid.laser_ghz + float(shift_ghz), grid.spacing_ghz + float(slope_ghz))
    return grid


def follow_lines(trace: Trace, last: Grid) -> Grid | None:
    """Returns the lines at their last spacing, moved to where they are now. None if the trace shows none.

    One lit line is enough. They must have moved by under half a spacing.
    """
    grid = _in_phase(trace, last)
    lines, off_ghz, weights = lit_lines(trace, grid)
    if not len(lines):
        return None
    return Grid(grid.laser_ghz + float(np.average(off_ghz, weights=weights)), grid.spacing_ghz)


def _beat(trace: Trace, grid: Grid) -> complex:
    """Returns the trace's Fourier component at the spacing. Its angle says how far the lines are off."""
    turns = (trace.frequency_ghz - grid.laser_ghz) / grid.spacing_ghz
    return complex((trace.watts - np.median(trace.watts)) @ np.exp(1j * math.tau * turns))


def _in_phase(trace: Trace, grid: Grid) -> Grid:
    shift_ghz = float(np.angle(_beat(trace, grid))) / math.tau * grid.spacing_ghz
    return Grid(grid.laser_ghz + shift_ghz, grid.spacing_ghz)


def lit_lines(trace: Trace, grid: Grid) -> tuple[Ints, Floats, Floats]:
    """Returns the lines that stand out of the noise, their centroids' distance from the grid, and weights."""
    lines = lines_within(trace, grid)
    centres_ghz = grid.frequency_ghz(lines)
    reach_ghz = _window_ghz(trace, grid)
    turns = (trace.frequency_ghz - grid.laser_ghz) / grid.spacing_ghz
    from_line_ghz = (turns - np.rint(turns)) * grid.spacing_ghz
    height_w = _mean(trace, trace.watts, centres_ghz, reach_ghz) - _floor_w(trace, grid, centres_ghz)
    moment = _mean(trace, trace.watts * from_line_ghz, centres_ghz, reach_ghz)
    is_between = np.abs(from_line_ghz) > (0.5 - _FLOOR_WINDOW) * grid.spacing_ghz
    noise_w = np.abs(np.diff(trace.watts[is_between])).mean()
    is_lit = height_w > _LIT_SIGMAS * noise_w * math.sqrt(trace.step_ghz / reach_ghz) + _LINEAR_BELOW_W
    return lines[is_lit], moment[is_lit] / height_w[is_lit], height_w[is_lit]


def _window_ghz(trace: Trace, grid: Grid) -> float:
    return min(_WINDOW_RESOLUTIONS * trace.resolution_ghz, _WIDEST_WINDOW * grid.spacing_ghz)


def _floor_w(trace: Trace, grid: Grid, centres_ghz: Floats) -> Floats:
    midpoints_ghz = centres_ghz + np.array([[-0.5], [0.5]]) * grid.spacing_ghz
    return np.asarray(_mean(trace, trace.watts, midpoints_ghz, _FLOOR_WINDOW * grid.spacing_ghz).mean(axis=0))


def _mean(trace: Trace, values: Floats, centres_ghz: Floats, reach_ghz: float) -> Floats:
    """Returns the mean of the bins' values about each centre, as far as the trace goes."""
    edges_ghz = trace.edges_ghz
    area = _running_sum(values * trace.step_ghz)
    low_ghz = np.maximum(centres_ghz - reach_ghz, edges_ghz[0])
    high_ghz = np.minimum(centres_ghz + reach_ghz, edges_ghz[-1])
    within = np.interp(high_ghz, edges_ghz, area) - np.interp(low_ghz, edges_ghz, area)
    return np.asarray(within / (high_ghz - low_ghz))


def _running_sum(values: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(values)])
