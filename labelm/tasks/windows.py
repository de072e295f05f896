"""Rows made from series: each looks back over a window of values, and ahead to a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows over a table's rows, in the table's order. Plain rows are windows of one value."""

    order: Ints
    """The table's rows, one series after another, and each from its oldest row."""
    series: Ints
    """The series of each row of `order`."""
    ends: Ints
    """Where in `order` each window has its last row."""

    @classmethod
    def over(
        cls,
        is_complete: Bools,
        length: int,
        groups: NDArray[np.str_],
        lines: Sequence[int] | None,
        is_newest_first: bool = False,
    ) -> "Windows":
        """Returns every run of `length` complete rows of one series.

        Each group is a series, and their rows may alternate. Without groups, the rows' `lines` in their file
        tell: a blank line or a comment is a break in time, unless most rows lie so far apart.
        """
        series = np.unique(groups, return_inverse=True)[1]
        if lines and len(lines) > 2 and not series.any():
            steps = np.diff(lines)
            series[1:] = np.cumsum(steps > np.median(steps))
        order = np.argsort(series, kind="stable")
        if is_newest_first:
            order = order[::-1]
        series = series[order]
        gaps_before = np.concatenate([[0], np.cumsum(~is_complete[order])])
        ends = np.arange(length - 1, len(order))
        starts = ends - (length - 1)
        is_in_one_series = series[starts] == series[ends]
        has_no_gap = gaps_before[starts] == gaps_before[ends + 1]
        ends = ends[is_in_one_series & has_no_gap]
        return cls(order, series, ends[np.argsort(order[ends])])

    def __len__(self) -> int:
        return len(self.ends)

    def behind(self, column: NDArray[Any], lag: int = 0) -> NDArray[Any]:
        """Returns the column `lag` rows before each window's last, which must be inside the window."""
        return column[self.order[self.ends - lag]]

    def ahead(self, column: Floats, horizon: int) -> Floats:
        """Returns the column `horizon` rows after each window's last; NaN past the end of its series."""
        places = np.minimum(self.ends + horizon, len(self.order) - 1)
        is_there = (places == self.ends + horizon) & (self.series[places] == self.series[self.ends])
        values = column[self.order[places]].astype(float)
        values[~is_there] = np.nan
        return values
