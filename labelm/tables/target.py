"""The target's columns: classes or numbers, and which."""

import re
from collections import Counter

import numpy as np

from labelm import limits
from labelm.arrays import Bools, Floats
from labelm.config import TaskConfig
from labelm.tables.cells import to_number
from labelm.tables.clock import is_named_as_clock
from labelm.tables.identifiers import numbers_the_rows, only_rises, words_of
from labelm.tables.labels import caseless, codes_of, labels_of, spellings
from labelm.tables.table import Column, Table
from labelm.tables.wording import listed, quoted

CLASS = "class"
"""The name of a target that is made from a column for each class."""
_CLASS_NAME = re.compile(r"(.* )?(class|label|category|species|type|group|digit)( id| code)?")
_TARGET_NAMES = ("class", "label", "target", "species")
_OTHER_COLUMN = "set task.target to another column"
_MOSTLY = 0.8  # of the rows; more than the pure samples among measured mixtures usually are
_MOST_WHOLE_LEVELS = 20  # a target with more different whole numbers is a quantity, unless they are codes
_MOST_FRACTIONAL_LEVELS = 10  # likewise for numbers that are not whole


def output_columns(table: Table, config: TaskConfig) -> list[Column]:
    """Returns the columns that `task.target` names, or else the one that is the target by default."""
    last = table.columns[-1].number
    return table.find_all(config.target_columns or table.targets or [last], "task.target")


def find_targets(table: Table, config: TaskConfig) -> list[Column]:
    """Returns a column for each thing to predict. Columns that each mark a class become one."""
    if not config.target and not table.targets:
        _ask_unless_the_last_is_the_target(table, config)
    columns = output_columns(table, config)
    if len(columns) > 1 and _mark_classes(columns, config):
        columns = [class_column(table, columns)]
    for column in columns:
        _check_target(table, column, config)
    return columns


def _ask_unless_the_last_is_the_target(table: Table, config: TaskConfig) -> None:
    """Its rivals are the columns that are named as a target. Also, the classes often come first."""
    *others, last = table.columns
    if is_named_as_class(last) or words_of(last.heading) in (*_TARGET_NAMES, "y"):
        return
    rivals = [column for column in others if words_of(column.heading) in _TARGET_NAMES]
    has_only_words = not any(column.is_numeric for column in table.columns)
    if not rivals and (has_only_words or not (table.has_header or _may_be_classes(last))):
        rivals = [column for column in others[:2] if _may_be_classes(column)][:1]  # an id may come before
    taken = table.find_all(config.feature_columns, "task.features")
    if config.group:
        taken.append(table.find(config.group, "task.group"))
    rivals = [column for column in rivals if column not in taken]
    if rivals:
        answers = {f"task.target={column.in_a_config}": f"predicts {column}" for column in (*rivals, last)}
        doubt = f"the target is the last column by default, but {rivals[0]} looks like one."
        raise table.question(f"{doubt} Which is the target?", answers)


def _may_be_classes(column: Column) -> bool:
    """Returns whether the column holds a few words, or a few whole numbers that lie close together."""
    labels = set(labels_of(column)) - {None}
    if not 2 <= len(labels) <= min(limits.CLASSES, column.filled / 3):
        return False
    if not column.is_numeric:
        return True
    has_fractions = (column.numbers % 1).any()
    return bool(not has_fractions and np.ptp(column.numbers) < 2 * len(labels))


def class_column(table: Table, columns: list[Column]) -> Column:
    """Returns each row's class, from columns of 0 and 1 that are named for the classes."""
    marks = np.column_stack([column.values for column in columns])
    is_odd = ~_has_one_mark(marks)
    if is_odd.any():
        problem = f"the columns in task.target do not hold one 1 among zeros in {table.places(is_odd)}."
        mend = "A row has one class. To predict each column as a number, set task.kind: regression."
        raise table.refusal(problem, mend)
    return Column(columns[0].number, CLASS, CLASS, [columns[i].name for i in marks.argmax(axis=1)])


def _mark_classes(columns: list[Column], config: TaskConfig) -> bool:
    """A mistyped cell among the marks must not turn classes into a regression."""
    if config.kind:
        return config.kind == "classification"
    marks = np.column_stack([column.values for column in columns])
    numbers = marks[~np.isnan(marks)]
    are_all_marks = len(numbers) > 0 and np.isin(numbers, (0, 1)).all()
    is_mostly_marked = _has_one_mark(marks).mean() >= _MOSTLY
    return bool(are_all_marks or is_mostly_marked)


def _has_one_mark(marks: Floats) -> Bools:
    return np.asarray(((marks == 1).sum(axis=1) == 1) & np.isin(marks, (0, 1)).all(axis=1))


def _check_target(table: Table, column: Column, config: TaskConfig) -> None:
    if config.group and table.find(config.group, "task.group") is column:
        raise table.refusal(f"{column} is both the group and the target. Correct task.group or task.target.")
    for node in table.nodes:
        if column.is_numeric and np.array_equal(node.values, column.values, equal_nan=True):
            problem = f"the node {quoted(node.name)} has the very values of the target, {column}."
            raise table.refusal(problem, "Leave it out of the hidden layer.")
    is_sure = config.target or table.targets or is_named_as_class(column)
    is_a_clock = is_named_as_clock(column) and only_rises(column.numbers)
    if not column.filled or (not is_sure and (is_a_clock or numbers_the_rows(table, column))):
        problem = "only numbers the rows" if column.filled else "is empty"
        raise table.refusal(f"the target, {column}, {problem}. Name the target in task.target.")


def target_values(table: Table, column: Column, classes: tuple[str, ...], config: TaskConfig) -> Floats:
    """Returns each row's number, or its index into `classes`. A gap is NaN."""
    if not classes:
        return table.checked(column, "check task.target and task.kind").astype(float)
    codes = codes_of(table, column, classes, config)
    unknown = sorted({column.cells[row] for row in np.flatnonzero(codes < 0)})
    if unknown:
        raise table.refusal(f"{column} holds classes that the training did not have: {listed(unknown)}.")
    return codes


def find_classes(table: Table, column: Column, config: TaskConfig) -> tuple[tuple[str, ...], list[str]]:
    """Returns the target's classes, none if it is a quantity, and notes on their spelling."""
    if config.kind == "regression" or column.is_numeric:
        target_values(table, column, (), config)  # refuses a cell that is no number
        if config.kind == "regression" or (not config.kind and _is_a_quantity(table, column)):
            return (), []
    labels = labels_of(column)
    meant = spellings(table, column, labels, config)
    classes = sorted(set(meant.values()), key=_numbers_then_words)
    problem = _problem_with(column, labels, classes)
    if problem:
        raise table.refusal(f"the target, {column}, {problem}, or {_OTHER_COLUMN}.")
    counts = Counter(meant[label] for label in labels if label is not None)
    lone = [label for label, count in counts.items() if count == 1]
    if lone:
        problem = (
            f"is the only row of its class, so it cannot be learnt and tested (classes: {listed(classes)})."
        )
        mend = f"Correct it, remove the row, set task.header if it is one, or {_OTHER_COLUMN}."
        raise table.bad_cell(column, labels.index(lone[0]), f"{problem} {mend}")
    notes = [
        f"The class {quoted(written)} was read as {quoted(read)}."
        for written, read in meant.items()
        if written != read
    ]
    if len(set(map(caseless, classes))) < len(classes):
        notes.append("Some classes differ only in letter case. `task.match_case: false` would join them.")
    return tuple(classes), notes


def is_named_as_class(column: Column) -> bool:
    """Returns whether the column's name says that it holds classes."""
    return bool(_CLASS_NAME.fullmatch(words_of(column.heading)))


def _is_a_quantity(table: Table, column: Column) -> bool:
    """Returns whether a target of numbers is a quantity, and no classes. In doubt it is refused."""
    levels = np.unique(column.numbers)
    is_whole = bool(np.all(levels == np.round(levels)))
    if len(levels) <= 2 or (is_whole and (len(levels) == 3 or is_named_as_class(column) or table.pixels)):
        return False
    may_be_codes = is_whole and levels[0] in (0, 1) and np.ptp(levels) < len(levels) <= limits.CLASSES
    most_levels = _MOST_WHOLE_LEVELS if is_whole else _MOST_FRACTIONAL_LEVELS
    if len(levels) > column.filled / 2 or (len(levels) > most_levels and not may_be_codes):
        return True
    raise table.question(
        f"the target, {column}, has {len(levels)} values from {levels[0]:g} to {levels[-1]:g}.",
        {"task.kind=classification": "they are classes", "task.kind=regression": "they are a quantity"},
    )


def _problem_with(column: Column, labels: list[str | None], classes: list[str]) -> str | None:
    first: dict[str, str] = {}
    for cell, label in dict(zip(column.cells, labels, strict=True)).items():
        spelling = re.sub(r"^\+|[.,]0*$", "", cell)  # 1 and 1.0 are one class, but 01 and 1 may be two
        if label is not None and first.setdefault(label, spelling) != spelling:
            return f"holds {listed([first[label], cell])}: one number, but may be two classes. Respell them"
    filled = len(labels) - labels.count(None)
    hardly_recur = len(classes) > filled / 2
    if hardly_recur and filled < len(labels) / 2:
        return "is empty in most rows. Give each row its class, in a cell that is not merged with others"
    if hardly_recur and not column.is_numeric:
        return f"holds text that differs in most rows, such as {listed(classes, 1)}. Write plain numbers"
    if len(classes) > limits.CLASSES:
        return f"has {len(classes):,} classes, over the limit of {limits.CLASSES}. Set task.kind: regression"
    return None


def _numbers_then_words(label: str) -> tuple[float, str, str]:
    number = to_number(label, ".")
    return np.inf if number is None else number, label.casefold(), label
