"""Rows made from series: each looks back over a window of values, and ahead to a target."""

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Bools, Ints
from labelm.tables.table import Table


def series_of_rows(table: Table, groups: NDArray[np.str_]) -> Ints:
    """Returns a number for each row's series. Each group is one, and their rows may alternate.

    Without groups, a blank line or a comment is a break in time, unless most rows lie so far apart.
    """
    series = np.unique(groups, return_inverse=True)[1]
    if len(table.lines) > 2 and not series.any():
        steps = np.diff(table.lines)
        series[1:] = np.cumsum(steps > np.median(steps))
    return series


def windows(
    series: Ints, is_complete: Bools, length: int, horizon: int, is_newest_first: bool
) -> tuple[Ints, Ints]:
    """Returns every run of `length` complete rows of one series, in the table's order.

    The first array is windows × lags: each window's rows, from its last one back. The second has the row
    that lies `horizon` after each window, or −1 past the end of its series. Plain rows are windows of one.
    """
    order = np.argsort(series, kind="stable")
    if is_newest_first:
        order = order[::-1]
    ends = np.arange(length - 1, len(order))
    ends = ends[np.argsort(order[ends])]
    past = order[ends[:, None] - np.arange(length)]
    ahead = np.pad(order, (0, horizon), constant_values=-1)[ends + horizon]
    ahead[series[ahead] != series[past[:, 0]]] = -1
    is_whole = (series[past[:, 0]] == series[past[:, -1]]) & is_complete[past].all(axis=1)
    return past[is_whole], ahead[is_whole]
