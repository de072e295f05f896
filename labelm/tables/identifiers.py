"""Recognise columns that only number the rows. In a table sorted by class they give the answer away."""

import re

import numpy as np

from labelm.arrays import Floats
from labelm.tables.table import Column, Table

_THING = (
    "(row|line|sample|specimen|record|serial|case|subject|patient|participant|obs|observation|run|trial|item)"
)
_NUMBER = "(#|no|nr|num|number|n°|nº|№|index|idx|code|key)"
ID = "(.* )?(id|uid|uuid|identifier)|id .*"
_ID_NAME = re.compile(rf"{ID}|unnamed \d+|{_THING}( ?{_NUMBER})+|{_THING}id|#|№|n°|nº")
# These may also name a measurement, such as NO or a count, whose values then repeat.
_VAGUE_NAME = re.compile(f"{_THING}|{_NUMBER}|name")
_COUNTER_NAME = re.compile(r"(shot|frame|scan|step)( \w{1,6})?")

_LARGEST_ID = 1e30  # larger floats are all whole, and are a meter's overrange sooner than an id
_MOSTLY_DISTINCT = 0.85  # of the rows; an id may occur twice by mistake
_FEWEST_FOR_A_PATTERN = 6  # fewer values may rise or count up by chance
_SMALLEST_CODE = 10_000  # shorter numbers may as well be counts or masses
_MOSTLY_BY_ONE = 0.8  # of a counter's steps; some rows may have been deleted
_MOST_RESTARTS = 9  # of a counter, as one for each class
_IMPROBABLE = 7  # exp(−7) is about one in a thousand


def words_of(heading: str) -> str:
    """Returns a heading as lower-case words: 'sampleID' and 'Sample_id.' both give 'sample id'."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading).lower()
    return " ".join(re.findall(r"[#№]|(?:[^\W_]|°)+", spaced))


def numbers_the_rows(table: Table, column: Column) -> bool:
    """Returns whether the column is an id or a counter."""
    name = words_of(column.heading)
    values = column.numbers
    if any(known.fullmatch(name) for known in (_ID_NAME, _VAGUE_NAME, _COUNTER_NAME)) and only_rises(values):
        return True
    are_whole = np.all((values >= 0) & (values < _LARGEST_ID) & (values == np.round(values)))
    if not len(values) or not are_whole:
        return False
    differs = len(np.unique(values)) > _MOSTLY_DISTINCT * len(values)
    is_index = differs and not name and not any(other.filled for other in table.columns[: column.number - 1])
    is_named = _ID_NAME.fullmatch(name) or (differs and _VAGUE_NAME.fullmatch(name))
    if is_named or (is_index and table.lines and table.has_header):  # as pandas and R leave theirs unnamed
        return True
    if len(values) < _FEWEST_FOR_A_PATTERN:
        return False
    may_be_an_index = is_index and len(table.columns) > 1
    if may_be_an_index and (np.all(np.diff(values) > 0) or _holds_codes(table, column)):
        return True
    return _counts_up(values) or _is_too_crowded_to_differ(values)


def _holds_codes(table: Table, column: Column) -> bool:
    """A code has five digits or more and lies far above the other columns, which raw counts would not."""
    tops = [other.numbers[:20] for other in table.columns if other is not column]  # enough to tell their size
    largest_other = max(np.abs(top).max(initial=0) for top in tops)
    return bool(np.median(column.numbers) > max(_SMALLEST_CODE, 100 * largest_other))


def only_rises(values: Floats) -> bool:
    """Returns whether the values never fall, and rise at least five times and in a fifth of the rows."""
    rises = values[1:] > values[:-1]
    falls = values[1:] < values[:-1]
    return bool(not falls.any() and rises.sum() >= max(5, len(values) / 5))


def _counts_up(values: Floats) -> bool:
    """1, 2, 3, perhaps starting afresh for each of a few classes."""
    steps = np.diff(values)
    return bool(np.mean(steps == 1) >= _MOSTLY_BY_ONE and np.sum(steps < 0) <= _MOST_RESTARTS)


def _is_too_crowded_to_differ(values: Floats) -> bool:
    """Whether all values differ, although measurements in so narrow a range would almost surely repeat.

    n draws from s values all differ with a probability below exp(−n²/2s).
    Even steps above 1 are a swept setting.
    """
    steps = np.diff(np.sort(values))
    if steps.min() == 0 or steps.min() == steps.max() > 1:
        return False
    return bool(steps.max() == 1 or len(values) ** 2 / (2 * np.ptp(values)) > _IMPROBABLE)
