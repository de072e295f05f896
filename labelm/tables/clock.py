"""The column that tells when each row was taken."""

import re
import warnings
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Floats
from labelm.tables.identifiers import is_named_as_clock, only_rises
from labelm.tables.table import Column, Table

if TYPE_CHECKING:
    import pandas as pd

_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d:\d\d(\.\d+)?")


class Clock(NamedTuple):
    """A column of times that runs one way through each group's rows."""

    column: Column
    is_newest_first: bool


def find_clock(table: Table, in_use: Collection[Column], groups: NDArray[np.str_]) -> Clock | None:
    """Returns the table's clock. A time that serves as a feature or a target is a quantity, and no clock."""
    order = np.argsort(groups, kind="stable")
    for column in table.columns[table.pixels :]:
        if column in in_use:
            continue
        for times in _readings(column):
            is_known = ~np.isnan(times[order])
            known_groups = groups[order][is_known]
            is_within_a_group = known_groups[1:] == known_groups[:-1]
            steps = np.diff(times[order][is_known])[is_within_a_group]
            elapsed = np.cumsum([0, *steps])
            is_mostly_known = is_known.sum() > len(table) / 2
            if is_mostly_known and (only_rises(elapsed) or only_rises(-elapsed)):
                return Clock(column, is_newest_first=bool(elapsed[-1] < 0))
    return None


def _readings(column: Column) -> list[Floats]:
    """Returns each way to read the column as times. 01/02/2024 has two, of which one will be in order."""
    if column.is_numeric:
        return [column.values.astype(float)] if is_named_as_clock(column) else []
    if not column.text or not any(map(str.isdigit, column.text[0])):
        return []
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    first = column.text[0]
    cells = pd.Series(column.cells)
    if _TIME_OF_DAY.fullmatch(first):
        return [_seconds(pd.to_timedelta(cells, errors="coerce"))]
    with warnings.catch_warnings(action="ignore"):  # pandas warns when only the other order fits
        forms = {guess_datetime_format(first, dayfirst=day_first) for day_first in (False, True)}
    readings = []
    for form in sorted(filter(None, forms)):
        times = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
        readings.append(_seconds(times - times.min()))
    return sorted(readings, key=lambda times: np.isnan(times).sum())


def _seconds(durations: "pd.Series[pd.Timedelta]") -> Floats:
    return np.asarray(durations.dt.total_seconds(), np.float64)
