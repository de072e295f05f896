"""Reading the comb's lines with a spectrum analyser, whose frequency scale is a little off and drifts."""

from dataclasses import replace

import numpy as np

from labelm.arrays import Floats
from labelm.optics import LINES, NODES, SPAN
from labelm.optics.grid import Grid
from labelm.optics.traces import (
    Trace,
    find_lines,
    follow_lines,
    line_powers,
    lines_within,
    lit_lines,
    span_thz,
)
from labelm_drivers import Spectrometer

LEAST_REACH = int(NODES[-1]) + 3
"""Every sweep covers so many lines on each side of the laser: the nodes, on a scale that may be off."""

_LIT_SHARE = 1e-4  # of a trace's light: the lines beyond the last such one hold less than that together
_SPARE_LINES = 4  # swept beyond the lit ones, since another input moves the comb's edge by a line or two


class Analyser:
    """A spectrometer, and where the lines lay in its latest trace that had light.

    It sweeps all of `LINES` until it has seen light, and then only the nodes and the lines that were lit.
    """

    def __init__(self, spectrometer: Spectrometer, stated: Grid) -> None:
        self.grid = stated
        self._stated = stated
        self._spectrometer = spectrometer
        self._reach: int | None = None
        """How many spacings a sweep covers on each side of the stated laser. None until there was light."""

    def sweep(self) -> tuple[Trace, Floats]:
        """Returns a new trace, and the watts on each of `LINES`. Those outside the trace have none."""
        reach = self._reach or SPAN
        trace, outermost = self._sweep_to(reach)
        if reach < SPAN and outermost >= reach - 1:  # the comb may go on beyond the trace
            trace, _ = self._sweep_to(SPAN)
        is_shown = np.isin(LINES, lines_within(trace, self.grid))
        watts = np.zeros(len(LINES))
        watts[is_shown] = line_powers(trace, self.grid, LINES[is_shown])
        return trace, watts

    def renumber(self, line: int) -> None:
        """Takes what has been this line as line 0."""
        self.grid = replace(self.grid, laser_ghz=self.grid.laser_ghz + line * self.grid.spacing_ghz)

    def _sweep_to(self, reach: int) -> tuple[Trace, int]:
        """Returns a trace, and how many spacings out it is lit. The grid and the reach follow it."""
        span = span_thz(self._stated, np.array([-reach, reach]))
        trace = Trace.of(*self._spectrometer.sweep(*span), span, self._spectrometer.resolution_ghz)
        search = follow_lines if self._reach else find_lines
        found = search(trace, self.grid)
        if not found:
            return trace, 0
        self.grid = found
        lines, _, heights = lit_lines(trace, found)
        lit_ghz = found.frequency_ghz(lines[heights > _LIT_SHARE * heights.sum()])
        outermost = round(np.abs(lit_ghz - self._stated.laser_ghz).max(initial=0) / found.spacing_ghz)
        self._reach = min(max(self._reach or LEAST_REACH, outermost + _SPARE_LINES), SPAN)
        return trace, outermost
