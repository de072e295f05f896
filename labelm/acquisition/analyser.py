"""Reading the comb's lines with a spectrum analyser, whose frequency scale is a little off and drifts."""

from dataclasses import replace

import numpy as np

from labelm.arrays import Floats
from labelm.optics import LINES
from labelm.optics.grid import Grid
from labelm.optics.traces import Trace, find_lines, follow_lines, line_powers, lines_within, span_thz
from labelm_drivers import Spectrometer


class Analyser:
    """A spectrometer, and where the lines lay in its latest trace that had light."""

    def __init__(self, spectrometer: Spectrometer, stated: Grid) -> None:
        self.grid = stated
        self._spectrometer = spectrometer
        self._span_thz = span_thz(stated, LINES)
        self._has_found_the_lines = False

    def sweep(self) -> Trace:
        """Returns a new trace."""
        frequency_thz, watts = self._spectrometer.sweep(*self._span_thz)
        return Trace.of(frequency_thz, watts, self._span_thz, self._spectrometer.resolution_ghz)

    def powers(self, trace: Trace) -> Floats:
        """Returns the watts on each of `LINES`, after looking where they now are."""
        search = follow_lines if self._has_found_the_lines else find_lines
        found = search(trace, self.grid)
        if found:
            self.grid = found
            self._has_found_the_lines = True
        is_shown = np.isin(LINES, lines_within(trace, self.grid))
        watts = np.zeros(len(LINES))
        watts[is_shown] = line_powers(trace, self.grid, LINES[is_shown])
        return watts

    def renumber(self, line: int) -> None:
        """Takes what has been this line as line 0."""
        self.grid = replace(self.grid, laser_ghz=self.grid.laser_ghz + line * self.grid.spacing_ghz)
