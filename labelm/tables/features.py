"""Which columns are the features."""

from collections.abc import Sequence

from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.tables.cells import is_date
from labelm.tables.identifiers import is_named_as_date, numbers_the_rows
from labelm.tables.table import Column, Table
from labelm.tables.wording import quoted

CONSTANT = "it has the same value in every row"


def read_features(
    table: Table, target: Column, wanted: Sequence[str | int] | None
) -> tuple[dict[Column, Floats], list[str]]:
    """The features' values, with NaN for gaps, and a note for each column left out."""
    if wanted is not None:
        columns = _listed(table, target, wanted)
        return {c: table.numbers(c, ", or take the column out of task.features") for c in columns}, []
    features, notes = {}, []
    for column in table.columns:
        if column is target or not (column.heading or any(column.cells)):
            continue
        if reason := _reason_to_leave_out(table, column):
            notes.append(left_out(column, reason))
        else:
            features[column] = table.numbers(column, ", or list the other columns in task.features")
    return features, notes


def left_out(column: Column, reason: str) -> str:
    return f"Left out {column}: {reason}."


def _listed(table: Table, target: Column, wanted: Sequence[str | int]) -> list[Column]:
    columns: list[Column] = []
    for item in wanted:
        column = table.find(item, "task.features")
        if column is target:
            raise InputError(
                f"{table.source}: {column} is the target, so it cannot be a feature. "
                "Take it out of task.features, or set task.target to another column."
            )
        if column in columns:
            raise InputError(f"{table.source}: task.features lists {column} twice. Remove one.")
        columns.append(column)
    return columns


def _reason_to_leave_out(table: Table, column: Column) -> str | None:
    overrule = " (list it in task.features to use it)"
    if not column.filled:
        return "it is empty"
    if not column.is_numeric:
        example = column.filled[0]
        return f"it holds {'dates or times' if is_date(example) else 'text'}, such as {quoted(example)}"
    if is_named_as_date(column):
        return "it holds dates" + overrule
    if numbers_the_rows(table, column):
        return "it only numbers the rows" + overrule
    if 2 * len(column.filled) < len(column.cells):
        return "it is empty in most rows" + overrule
    return CONSTANT if len(set(column.filled)) == 1 else None
