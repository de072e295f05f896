"""Which columns are the features."""

import re

import numpy as np

from labelm import limits
from labelm.config import TaskConfig
from labelm.tables.grid import check_size
from labelm.tables.identifiers import is_named_as_date, numbers_the_rows, only_rises
from labelm.tables.labels import spellings
from labelm.tables.table import Column, Table
from labelm.tables.target import output_columns
from labelm.tables.wording import listed, quoted
from labelm.tasks import Feature

_NOTES_FOR_A_REASON = 3  # further columns that are left out alike would bury the other notes


def choose_features(
    table: Table, config: TaskConfig, group: Column | None
) -> tuple[list[Feature], list[str]]:
    """Returns the features, and notes on the columns left out. A target that lies ahead has a past to use."""
    outputs = output_columns(table, config)
    barred = [] if config.steps_ahead else outputs
    columns = [table.find(item, "task.features") for item in config.feature_columns]
    for column in columns:
        if column in barred or columns.count(column) > 1:
            problem = "is the target, so it cannot be a feature" if column in barred else "is listed twice"
            raise table.refusal(f"{column} {problem}. Correct task.features or task.target.")
    notes = []
    if not columns:
        inputs = table.columns[: table.inputs]
        others = [c for c in inputs if c not in barred and c is not group and (c.heading or c.filled)]
        why = {c: _reason_to_leave_out(table, c, bool(config.window) and c not in outputs) for c in others}
        columns = [c for c in others if not why[c]] or list(filter(_holds_categories, others))
        notes = _notes({column: why[column] for column in others if column not in columns})
        if len(barred) == 1:
            _refuse_further_outputs(table, outputs[0], columns)
    if not columns:
        mend = "Check task.target and task.features. To foretell a series from its past, set task.window."
        raise table.refusal("no column is left to serve as a feature.", *table.notes, *notes[:8], mend)
    parts = [(column.name, category) for column in columns for category in _categories(table, column, config)]
    check_size(table.source, 0, len(parts) * config.steps_back)
    return [Feature(*part, lag) for part in parts for lag in range(config.steps_back)[::-1] or [None]], notes


def _notes(reasons: dict[Column, str | None]) -> list[str]:
    """Returns a note for each column that is left out, or one for many that share their reason."""
    notes = []
    for reason in dict.fromkeys(reasons.values()):
        columns = [column for column in reasons if reasons[column] == reason]
        if len(columns) > _NOTES_FOR_A_REASON:
            numbers = listed([column.number for column in columns])
            notes.append(f"Left out columns {numbers}, each because {reason}.")
        else:
            notes += [f"Left out {column}: {reason}." for column in columns]
    return notes


def _holds_categories(column: Column) -> bool:
    return not column.is_numeric and 0 < len(set(column.text)) <= min(limits.CLASSES, column.filled / 2)


def _categories(table: Table, column: Column, config: TaskConfig) -> list[str]:
    if not _holds_categories(column):
        return [""]
    return sorted(set(spellings(table, column, config.match_case).values()))


def _reason_to_leave_out(table: Table, column: Column, may_be_a_clock: bool) -> str | None:
    overrule = " (list it in task.features to use it)"
    if column.number <= table.pixels:
        return None
    if not column.is_numeric:
        reason = f"it holds text or dates, such as {quoted(column.text[0])}" if column.text else "it is empty"
        return reason + overrule if _holds_categories(column) else reason
    if is_named_as_date(column):
        return "it holds dates" + overrule
    if numbers_the_rows(table, column) or (may_be_a_clock and only_rises(column.numbers)):
        return "it only numbers the rows" + overrule
    if 2 * column.filled < len(table):
        return "it is empty in most rows" + overrule
    return None if column.text or len(np.unique(column.numbers)) > 1 else "it has the same value in every row"


def _refuse_further_outputs(table: Table, target: Column, columns: list[Column]) -> None:
    """Columns that make a set with the target give it away: Y2 with Y1 beside X1, or the rest of a 0 0 1."""
    is_one = target.values == 1
    stem = re.fullmatch(r"(.*\D)\d+", target.heading)
    alike = [c for c in columns if stem and re.fullmatch(re.escape(stem[1]) + r"\d+", c.heading)]
    code = [c for c in columns if c.numbers.max(initial=0) == 1 and not np.any(c.values[is_one] > 0)]
    code.sort(key=lambda c: abs(c.number - target.number))  # a pixel too may never be 1 with the target
    sums = np.cumsum([c.values for c in (target, *code)], axis=0, dtype=float)
    if target.is_numeric and (code := code[: np.all((sums == 1) | np.isnan(sums), axis=1).argmax()]):
        numbers = sorted(c.number for c in (*code, target))
        mend = f"Set task.target to {numbers} if each marks a class, or list the inputs in task.features."
        raise table.refusal(f"the target is 1 just where {listed([c.name for c in code])} are not.", mend)
    if 0 < len(alike) < len(columns):
        raise table.refusal(
            f"{listed([c.name for c in alike])} may be output, like {target}.",
            "List the inputs in task.features.",
        )
