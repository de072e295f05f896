"""Recognise columns that only number the rows. In a table sorted by class they give the answer away."""

import re

import numpy as np

from labelm.arrays import Floats
from labelm.tables.cells import to_number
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
# These tell the order of measuring, if their values never fall.
_ORDER_NAME = re.compile(
    r"(elapsed |unix )?(time|zeit)( \w{1,3})?|t m?s|x value|(shot|frame|scan|step)( \w{1,6})?"
)
_DATE_NAME = re.compile(r"(.* )?(date|datum|datetime|timestamp)|(date|timestamp) .*")


def words_of(heading: str) -> str:
    """'sampleID' and 'Sample_id.' both give 'sample id'."""
    return " ".join(
        re.findall(r"[#№]|(?:[^\W_]|°)+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", heading).lower())
    )


def is_named_as_date(column: Column) -> bool:
    return bool(_DATE_NAME.fullmatch(words_of(column.heading)))


def numbers_the_rows(table: Table, column: Column) -> bool:
    name = words_of(column.heading)
    if any(pattern.fullmatch(name) for pattern in (_ID_NAME, _VAGUE_NAME, _ORDER_NAME)):
        numbers = [to_number(cell, table.decimal) for cell in column.filled]
        if only_rises(np.array([number for number in numbers if number is not None])):
            return True
    values = _whole_numbers(table, column)
    if values is None:
        return False
    if _ID_NAME.fullmatch(name):
        return True
    distinct = len(np.unique(values)) / len(values)
    is_first = not any(other.filled for other in table.columns[: column.number - 1])
    if distinct > 0.85 and (_VAGUE_NAME.fullmatch(name) or (table.has_header and is_first and not name)):
        return True
    if len(values) < 6:
        return False
    if _counts_up(values) or _is_too_crowded_to_differ(values):
        return True
    if table.has_header or not is_first:
        return False
    return bool(np.all(np.diff(values) > 0)) or (distinct > 0.85 and _is_a_long_code(table, column, values))


def only_rises(values: Floats) -> bool:
    """Whether the values never fall, and rise in at least a fifth of the rows."""
    return bool(
        np.all(values[1:] >= values[:-1]) and np.sum(values[1:] > values[:-1]) >= max(5, len(values) / 5)
    )


def _whole_numbers(table: Table, column: Column) -> Floats | None:
    """The column's numbers, if there are some and all are whole and not negative."""
    values = []
    for cell in column.filled:
        if (value := to_number(cell, table.decimal)) is not None:
            if not 0 <= value < 1e30 or not value.is_integer():
                return None
            values.append(value)
    return np.array(values) if values else None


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


def _is_a_long_code(table: Table, column: Column, values: Floats) -> bool:
    """Five digits or more, and far above the other columns, which raw counts would not be."""
    others = (
        to_number(cell, table.decimal) for c in table.columns if c is not column for cell in c.filled[:20]
    )
    largest = max((abs(value) for value in others if value), default=0)
    return bool(values.min() >= 10_000 and np.median(values) > 100 * largest)
