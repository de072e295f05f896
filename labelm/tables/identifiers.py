"""Recognise columns that only number the rows. In a table sorted by class they give the answer away."""

import re

import numpy as np

from labelm.arrays import Floats
from labelm.tables.table import Column, Table

_THING = (
    "(row|line|sample|specimen|record|serial|case|subject|patient|participant|obs|observation|run|trial|item)"
)
_NUMBER = "(#|no|nr|num|number|n°|nº|№|index|idx|code|key)"
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|identifier)|id .*|unnamed \d+|{_THING}( ?{_NUMBER})+|{_THING}id|#|№|n°|nº"
)
# These may also name a measurement, such as NO or a count, whose values then repeat.
_VAGUE_NAME = re.compile(f"{_THING}|{_NUMBER}|name")
_DATE_NAME = re.compile(r"(.* )?(date|datum|datetime|timestamp)|(date|timestamp) .*")
# These tell the order of measuring, if their values never fall. Oscilloscopes and LabVIEW call the time x.
_TIME_NAME = re.compile(r"(elapsed |unix )?(time|zeit)( \w{1,3})?|t m?s|seconds?|x (value|axis)")
_COUNTER_NAME = re.compile(r"(shot|frame|scan|step)( \w{1,6})?")


def words_of(heading: str) -> str:
    """'sampleID' and 'Sample_id.' both give 'sample id'."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading).lower()
    return " ".join(re.findall(r"[#№]|(?:[^\W_]|°)+", spaced))


def is_named_as_date(column: Column) -> bool:
    """Returns whether the column's name says that it holds dates."""
    return bool(_DATE_NAME.fullmatch(words_of(column.heading)))


def is_named_as_clock(column: Column) -> bool:
    """Returns whether the column's name says that it holds dates or times."""
    return is_named_as_date(column) or bool(_TIME_NAME.fullmatch(words_of(column.heading)))


def numbers_the_rows(table: Table, column: Column) -> bool:
    """Returns whether the column is an id, a counter or a clock."""
    name = words_of(column.heading)
    values = column.numbers
    if _TIME_NAME.fullmatch(name) and (only_rises(values) or only_rises(-values)):
        return True
    if any(known.fullmatch(name) for known in (_ID_NAME, _VAGUE_NAME, _COUNTER_NAME)) and only_rises(values):
        return True
    if not len(values) or not np.all((values >= 0) & (values < 1e30) & (values == np.round(values))):
        return False
    differs = len(np.unique(values)) > 0.85 * len(values)
    is_index = differs and not name and not any(other.filled for other in table.columns[: column.number - 1])
    is_named = _ID_NAME.fullmatch(name) or (differs and _VAGUE_NAME.fullmatch(name))
    if is_named or (is_index and table.lines and table.has_header):  # as pandas and R leave theirs unnamed
        return True
    if len(values) < 6:
        return False
    if is_index and len(table.columns) > 1:
        # A code has five digits or more and lies far above the other columns, which raw counts would not.
        others = max(np.abs(c.numbers[:20]).max(initial=0) for c in table.columns if c is not column)
        if np.all(np.diff(values) > 0) or np.median(values) > max(10_000, 100 * others):
            return True
    return _counts_up(values) or _is_too_crowded_to_differ(values)


def only_rises(values: Floats) -> bool:
    """Whether the values never fall, and rise in at least a fifth of the rows."""
    rises, falls = values[1:] > values[:-1], values[1:] < values[:-1]
    return bool(not falls.any() and rises.sum() >= max(5, len(values) / 5))


def _counts_up(values: Floats) -> bool:
    """1, 2, 3, perhaps starting afresh for each of a few classes."""
    steps = np.diff(values)
    return bool(np.mean(steps == 1) >= 0.8 and np.sum(steps < 0) < 10)


def _is_too_crowded_to_differ(values: Floats) -> bool:
    """Whether all values differ, although measurements in so narrow a range would almost surely repeat.

    n draws from s values all differ with a probability below exp(−n²/2s).
    Even steps above 1 are a swept setting.
    """
    steps = np.diff(np.sort(values))
    if steps.min() == 0 or steps.min() == steps.max() > 1:
        return False
    return bool(steps.max() == 1 or len(values) ** 2 / (2 * np.ptp(values)) > 7)
