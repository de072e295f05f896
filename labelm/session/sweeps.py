"""The table of an analyser's traces. A replay does not need it, since the steps hold the lines' powers."""

from typing import Any

import numpy as np

from labelm.optics.grid import Grid
from labelm.optics.traces import Trace

_FREQUENCIES = ("start_ghz", "step_ghz", "resolution_ghz", "line_0_ghz", "spacing_ghz")


def sweep_type(bins: int) -> np.dtype[Any]:
    """Returns the type of a table for traces of up to so many bins."""
    frequencies = [(name, "<f8") for name in _FREQUENCIES]
    return np.dtype([*frequencies, ("bins", "<i4"), ("levels", "<i2", (bins,)), ("checksum", "<u4")])


def sweep_row(trace: Trace, lines: Grid, bins: int) -> tuple[object, ...]:
    """Returns the row for a trace and the lines that were found in it, in a table of so many bins."""
    levels = np.pad(trace.levels, (0, bins - len(trace.levels)))
    frequencies = (trace.start_ghz, trace.step_ghz, trace.resolution_ghz, lines.laser_ghz, lines.spacing_ghz)
    return (*frequencies, len(trace.levels), levels, 0)


def stored_trace(row: np.void) -> Trace:
    """Returns the trace that a row holds."""
    start_ghz, step_ghz, resolution_ghz = (float(row[name]) for name in _FREQUENCIES[:3])
    return Trace(start_ghz, step_ghz, resolution_ghz, row["levels"][: row["bins"]].copy())
