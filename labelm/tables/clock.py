"""The columns that tell when each row was taken."""

import re
import warnings
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Floats, Ints
from labelm.config import TaskConfig
from labelm.tables.identifiers import numbers_the_rows, only_rises, words_of
from labelm.tables.table import Column, Table

Clocks = dict[Column, int]
"""For each clock, 1 if its oldest row comes first, −1 if its newest does, and 0 if it does not tell."""

_DATE_NAME = re.compile(r"(.* )?(date|datum|datetime|timestamp)|(date|timestamp) .*")
# Oscilloscopes and LabVIEW call the time x.
_TIME_NAME = re.compile(r"(# |elapsed |unix )?(time|zeit)( \w{1,3})?|t m?s|seconds?|x (value|axis)")
_CALENDAR = ("year", "month", "day")
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d:\d\d(\.\d+)?")
_WRITTEN_TIME = re.compile(
    r"\d:\d\d|\d[-/.]\d\d?[-/.]\d|\b(19|20)\d\d(\b|q)|\b(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\b"
)
_JITTER = 0.25  # of a step; few steps between sorted measurements agree so well, and most of a logger's do
_MOSTLY_EVEN = 0.8  # of the steps; a recording may have paused


def find_clocks(
    table: Table, config: TaskConfig, groups: NDArray[np.str_], others: Collection[Column | None]
) -> Clocks:
    """Returns the columns of times that run one way in each group. With a window, all that may be times.

    `others` are columns that are no clocks, such as the target.
    """
    order = np.argsort(groups, kind="stable")
    clocks = {}
    for column in table.columns[table.pixels :]:
        if column in others:
            continue
        if _looks_like_time(table, column, bool(config.window)):
            directions = [_direction(times, order, groups, config) for times in _readings(column)]
            direction = next(filter(None, directions), 0)
            if direction or (config.window and len(set(column.cells)) > 1):
                clocks[column] = direction
        elif config.window and only_rises(-column.numbers):  # a time that falls, or a battery that drains
            clocks[column] = 0
    return clocks


def is_newest_first(table: Table, clocks: Clocks, config: TaskConfig) -> bool:
    """Returns whether the rows run backwards in time. Windows ask if the clocks leave that open."""
    directions = set(clocks.values()) - {0}
    if len(directions) == 1:
        return directions == {-1}
    if clocks and config.window and config.newest_first is None:
        raise table.question(
            f"{next(iter(clocks))} looks like a time, but cannot be read as one that runs one way. "
            "If the rows are not in time order, sort them first.",
            {
                "task.newest_first=false": "the first row is the oldest",
                "task.newest_first=true": "the first row is the newest",
            },
        )
    return bool(config.newest_first)


def is_named_as_date(column: Column) -> bool:
    """Returns whether the column's name says that it holds dates."""
    return bool(_DATE_NAME.fullmatch(words_of(column.heading)))


def is_named_as_clock(column: Column) -> bool:
    """Returns whether the column's name says that it holds dates or times."""
    return is_named_as_date(column) or bool(_TIME_NAME.fullmatch(words_of(column.heading)))


def _looks_like_time(table: Table, column: Column, is_a_series: bool) -> bool:
    if is_named_as_clock(column) or (is_a_series and words_of(column.heading) in _CALENDAR):
        return True
    if not column.is_numeric:
        return bool(column.text and _WRITTEN_TIME.search(column.text[0].lower()))
    # A waveform is saved with its time first: under no name, or under any if one signal follows.
    may_be_a_waveform = len(table.columns) + len(table.nodes) == 2 or not (column.heading or column.array)
    if column.number > 1 or not may_be_a_waveform or table.inputs or numbers_the_rows(table, column):
        return False
    steps = np.diff(column.numbers[np.isfinite(column.numbers)])
    if len(steps) < 2:
        return False
    is_even = np.abs(steps - np.median(steps)) < _JITTER * abs(np.median(steps))
    return bool(is_even.mean() > _MOSTLY_EVEN)


def _direction(times: Floats, order: Ints, groups: NDArray[np.str_], config: TaskConfig) -> int:
    """Returns 1 if the times rise in each group, −1 if they fall, and else 0. `order` sorts the groups."""
    known = order[np.isfinite(times[order])]
    if len(known) <= len(times) / 2:
        return 0
    is_within_a_group = groups[known][1:] == groups[known][:-1]
    elapsed = np.cumsum([0, *np.diff(times[known])[is_within_a_group]])
    direction = int(np.sign(elapsed[-1]))
    if config.window:
        return direction if np.all(direction * np.diff(elapsed) >= 0) else 0
    # A few levels in order may as well be a setting, such as an exposure.
    return direction if only_rises(direction * elapsed) else 0


def _readings(column: Column) -> list[Floats]:
    """Returns each way to read the column as times. 01/02/2024 has two, of which one will be in order."""
    if column.is_numeric or not column.text:
        return [column.values.astype(float)]
    import pandas as pd  # noqa: PLC0415 (too slow for `plan`)
    from pandas.tseries.api import guess_datetime_format  # noqa: PLC0415 (too slow for `plan`)

    first = column.text[0]
    cells = pd.Series(column.cells)
    if _TIME_OF_DAY.fullmatch(first):
        return [np.asarray(pd.to_timedelta(cells, errors="coerce").dt.total_seconds(), np.float64)]
    with warnings.catch_warnings(action="ignore"):  # pandas warns when only the other order fits
        forms = {guess_datetime_format(first, dayfirst=day_first) for day_first in (False, True)}
    readings = []
    for form in sorted(filter(None, forms)):
        times = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
        readings.append(np.asarray((times - times.min()).dt.total_seconds(), np.float64))
    return sorted(readings, key=lambda times: np.isnan(times).sum())
