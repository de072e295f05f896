"""Which columns are the features."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labelm import limits
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import LABEL_GAPS
from labelm.tables.clock import Clocks, find_clocks, is_named_as_date
from labelm.tables.grid import check_size
from labelm.tables.groups import group_labels
from labelm.tables.identifiers import numbers_the_rows, only_rises
from labelm.tables.labels import labels_of, spellings
from labelm.tables.table import Column, Table
from labelm.tables.target import output_columns
from labelm.tables.wording import listed, quoted

_NOTES_IN_A_REFUSAL = 8  # more would bury the refusal itself
_OFFERED_WINDOW = 10  # as the generated series have; a short table is offered less


class Feature(NamedTuple):
    """A column's number, or 1 where it holds `category`. In a window, `lag` rows before the last.

    Its name says all of this, so that a session's names are enough to make the features of new rows.
    """

    column: str
    category: str = ""
    lag: int | None = None

    @property
    def name(self) -> str:
        """The feature's name, such as `power(t-2)` or `island == Dream`."""
        name = f"{self.column} == {self.category}" if self.category else self.column
        if self.lag is None:
            return name
        return f"{name}(t-{self.lag})" if self.lag else f"{name}(t)"

    @classmethod
    def named(cls, name: str, in_window: bool) -> "Feature":
        """Returns the feature that has this name."""
        lag = None
        when = re.search(r"\(t-?(\d*)\)$", name)
        if in_window and when:
            lag = int(when[1] or 0)
            name = name[: when.start()]
        column, _, category = name.partition(" == ")
        return cls(column, category, lag)


def categories_by_column(features: Sequence[Feature]) -> dict[str, list[str]]:
    """Returns each column that the features draw on, with its categories: none if it holds numbers."""
    found: dict[str, list[str]] = {feature.column: [] for feature in features}
    for column, category, _ in features:
        if category and category not in found[column]:
            found[column].append(category)
    return found


def choose_features(
    table: Table, config: TaskConfig, group: Column | None
) -> tuple[list[Feature], list[str]]:
    """Returns the features, and notes on the columns left out. A target that lies ahead has a past to use."""
    outputs = output_columns(table, config)
    barred = [] if config.steps_ahead else outputs
    columns = table.find_all(config.feature_columns, "task.features")
    for column in columns:
        if column in barred:
            problem = f"{column} is the target, so it cannot be a feature."
            raise table.refusal(problem, "Correct task.features or task.target.")
    notes: list[str] = []
    if not columns and config.features is None:
        clocks = find_clocks(table, config, group_labels(table, group, config), [*outputs, group])
        columns, notes = _default_columns(table, config, outputs, clocks, set_apart=[*barred, group])
        if not columns and not table.nodes:
            raise _no_feature(table, config, outputs, clocks, notes)
        if len(barred) == 1:
            _refuse_further_outputs(table, outputs[0], columns)
        if columns and table.nodes and not config.dataset:
            _refuse_numbered_alike(table, table.nodes[0], columns, "nodes", most=len(columns))
            names = listed([column.name for column in columns])
            notes.append(
                f"The baselines take {names} for the machine's inputs. If they are not, set task.features."
            )
    parts = [(column.name, category) for column in columns for category in _categories(table, column, config)]
    check_size(table.source, 0, len(parts) * config.steps_back)
    lags = range(config.steps_back)[::-1] if config.steps_back else [None]
    return [Feature(name, category, lag) for name, category in parts for lag in lags], notes


def _default_columns(
    table: Table, config: TaskConfig, outputs: list[Column], clocks: Clocks, set_apart: list[Column | None]
) -> tuple[list[Column], list[str]]:
    """Returns the columns of measurements, or else those of categories, and notes on the others."""
    reasons = {}
    for column in table.columns[: table.inputs]:
        if column not in set_apart and (column.heading or column.filled):
            may_count_time = bool(config.window) and column not in outputs
            is_a_clock = column in clocks or (may_count_time and only_rises(column.numbers))
            reasons[column] = _reason_to_leave_out(table, column, is_a_clock)
    chosen = [column for column in reasons if not reasons[column]]
    if not chosen:
        chosen = [column for column in reasons if _holds_categories(column) and column not in clocks]
    left_out: dict[str | None, list[Column]] = {}
    for column, reason in reasons.items():
        if column not in chosen:
            left_out.setdefault(reason, []).append(column)
    notes = []
    for reason, columns in left_out.items():
        notes.append(f"Left out {listed(columns)}{', each because' if columns[1:] else ':'} {reason}.")
    return chosen, notes


def _no_feature(
    table: Table, config: TaskConfig, outputs: list[Column], clocks: Clocks, notes: list[str]
) -> InputError:
    """Returns the question whether the table is a series, or else the refusal."""
    shown = [*table.notes, *notes[:_NOTES_IN_A_REFUSAL]]
    problem = " ".join(["no column is left to serve as a feature.", *shown])
    if config.steps_back or not outputs[0].is_numeric:
        return table.refusal(problem, "Check task.target and task.features.")
    window = min(_OFFERED_WINDOW, len(table) // 6)
    answers = {f"task.window={window}": "foretells the series from so many of its past values"}
    for column in clocks:
        if column.is_numeric:
            answers[f"task.features=[{column.in_a_config}]"] = f"the target is a function of {column}"
    return table.question(problem, answers)


def _holds_categories(column: Column) -> bool:
    return not column.is_numeric and 0 < len(set(column.text)) <= min(limits.CLASSES, column.filled / 2)


def _categories(table: Table, column: Column, config: TaskConfig) -> list[str]:
    if not _holds_categories(column):
        return [""]
    labels = labels_of(column, not_gaps=LABEL_GAPS - {""} if config.missing == () else ())
    return sorted(set(spellings(table, column, labels, config).values()))


def _reason_to_leave_out(table: Table, column: Column, is_a_clock: bool) -> str | None:
    overrule = " (list it in task.features to use it)"
    if column.number <= table.pixels:
        return None
    if not column.is_numeric:
        reason = f"it holds text or dates, such as {quoted(column.text[0])}" if column.text else "it is empty"
        return reason + overrule if _holds_categories(column) else reason
    if is_named_as_date(column):
        return "it holds dates" + overrule
    if is_a_clock:
        return "it looks like a clock" + overrule
    if numbers_the_rows(table, column):
        return "it only numbers the rows" + overrule
    if 2 * column.filled < len(table):
        return "it is empty in most rows" + overrule
    return None if column.text or len(np.unique(column.numbers)) > 1 else "it has the same value in every row"


def _refuse_further_outputs(table: Table, target: Column, columns: list[Column]) -> None:
    """Columns that make a set with the target give it away: Y2 with Y1 beside X1, or the rest of a 0 0 1."""
    marks = _rest_of_the_class_marks(target, columns)
    if marks:
        numbers = sorted(column.number for column in (*marks, target))
        names = listed([column.name for column in marks])
        raise table.question(
            f"the target is 1 just where {names} are not. If they are inputs, list those in task.features.",
            {f"task.target={numbers}": "each of these columns marks a class"},
        )
    # If all are numbered alike, as channels are, their names set none apart.
    _refuse_numbered_alike(table, target, columns, "outputs", most=len(columns) - 1)


def _rest_of_the_class_marks(target: Column, columns: list[Column]) -> list[Column]:
    """Returns the columns that add up to 1 with the target in every row, if there are any."""
    if not target.is_numeric:
        return []
    is_one = target.values == 1
    marks = [
        column
        for column in columns
        if column.numbers.max(initial=0) == 1 and not np.any(column.values[is_one] > 0)
    ]
    # The nearest come first, since a pixel too may never be 1 with the target.
    marks.sort(key=lambda column: abs(column.number - target.number))
    sums = np.cumsum([column.values for column in (target, *marks)], axis=0, dtype=float)
    adds_up_to_one = np.all((sums == 1) | np.isnan(sums), axis=1)
    return marks[: adds_up_to_one.argmax()]


def _refuse_numbered_alike(table: Table, other: Column, columns: list[Column], role: str, most: int) -> None:
    """Refuses up to `most` columns whose names differ from `other` only in their number, as Y1 from Y2."""
    stem = other.heading.rstrip("0123456789")
    alike = [column.name for column in columns if re.fullmatch(re.escape(stem) + r"\d+", column.heading)]
    if stem not in ("", other.heading) and 0 < len(alike) <= most:
        mend = "List the inputs in task.features" + (", or give [] for none." if table.nodes else ".")
        raise table.refusal(f"{listed(alike)} may be {role}, like {other}.", mend)
