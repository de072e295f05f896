"""New rows for a task that is already trained."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import is_number
from labelm.tables.files import HINT_KEYS, Hints, read_table
from labelm.tables.identifiers import numbers_the_rows
from labelm.tables.table import Column, Table
from labelm.tables.target import class_key, labels_of
from labelm.tables.wording import counted, listed


@dataclass(frozen=True, eq=False)
class NewRows:
    """`features` is rows × features, in the training's order. `row_numbers` counts data rows from 1.

    `target` is encoded as in `Task`, or None if the file does not give a usable one; `notes` says why.
    """

    features: Floats
    row_numbers: Ints
    target: Floats | None
    notes: tuple[str, ...] = ()


class _Trained(NamedTuple):
    features: Sequence[str]
    target: str
    classes: Sequence[str]
    config: TaskConfig


class _Layout(NamedTuple):
    features: tuple[Column, ...]
    target: Column | None


def read_rows(
    path: Path,
    feature_names: Sequence[str],
    target_name: str,
    classes: Sequence[str],
    config: TaskConfig,
    given: Collection[str] = (),
) -> NewRows:
    """The rows of `path` for a task trained with these names, classes and config.

    The config's hints describe the training's file, which this one may or may not be like. So it is read with
    and without them. Those named in `given` are the user's word on this file.
    """
    trained = _Trained(feature_names, target_name, classes, config)
    if config.header and any(map(is_number, feature_names)):  # or that header would pass for a sample
        given = [*given, "header"]
    hinted = Hints.of(config, feature_names)
    plain = Hints(names=feature_names, **{key: getattr(hinted, key) for key in given})
    readings, errors = [], []
    for hints in [plain] + [hinted] * (hinted != plain):
        try:
            readings.append(_new_rows(read_table(path, hints), trained))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    if not np.array_equal(readings[0].features, readings[-1].features):
        keys = [f"--set task.{key}" for key in HINT_KEYS if getattr(plain, key) != getattr(hinted, key)]
        raise InputError(
            f"{path}: holds other numbers if it was saved as the training's table was. "
            f"Say how it was, with {' or '.join(keys)}."
        )
    return readings[0]


def _new_rows(table: Table, trained: _Trained) -> NewRows:
    notes = list(table.notes)
    layout = _by_name(table, trained)
    if layout is None:
        layout = _by_position(table, trained)
        numbers = listed([column.number for column in layout.features], 30)
        notes.append(f"Columns were taken by position: {numbers} as {listed(trained.features, 30)}.")
    values = {column: table.numbers(column) for column in layout.features}
    rows, gap_notes = table.complete_rows(values)
    if not rows:
        raise InputError(f"{table.source}: no row has all the features. {gap_notes[0]} Fill the gaps.")
    target, problem = _target(table, layout.target, trained, rows)
    notes += gap_notes + ([f"The predictions are not scored: {problem}"] if problem else [])
    features = np.column_stack(list(values.values()))[rows]
    return NewRows(features, np.array(rows, dtype=np.int64) + 1, target, tuple(notes))


def _by_name(table: Table, trained: _Trained) -> _Layout | None:
    """None where either file lacks a header."""
    if not table.has_header:
        return None
    found = {name: table.named(name) for name in trained.features}
    if all(map(_position, trained.features)) and not all(c and c.heading for c in found.values()):
        return None
    columns = tuple(dict.fromkeys(column for column in found.values() if column))
    if len(columns) < len(found):
        missing = [name for name, column in found.items() if column is None] or trained.features
        raise InputError(
            f"{table.source}: the training used {listed(missing)}, but the columns here are "
            f"{listed([column.name for column in table.columns], 20)}. Add or rename columns to match."
        )
    return _Layout(columns, table.named(trained.target))


def _by_position(table: Table, trained: _Trained) -> _Layout:
    own = _training_layout(table, trained)
    if own and Path(table.source) == trained.config.file:
        return own
    count = len(trained.features)
    columns = [column for column in table.columns if any(column.cells)]
    layouts = [own] if own else []
    for rest in [columns] + [columns[1:]] * _may_be_an_id(table, columns[0], trained):
        if len(rest) in (count, count + 1) and all(column.is_numeric for column in rest[:count]):
            layouts.append(_Layout(tuple(rest[:count]), rest[count] if len(rest) > count else None))
    layouts = [layout for layout in layouts if _may_be_the_target(table, layout.target, trained.classes)]
    if len({layout.features for layout in layouts}) != 1:
        raise InputError(
            f"{table.source}: it is unclear which of the {counted(len(table.columns), 'column')} are the "
            f"{counted(count, 'feature')}. Add a header that names them: "
            f"{listed(trained.features, 30)}."
        )
    return layouts[0]


def _may_be_an_id(table: Table, column: Column, trained: _Trained) -> bool:
    """With no classes to know the target by, even a few rising whole numbers leave the layout in doubt."""
    if not column.is_numeric or numbers_the_rows(table, column):
        return True
    ids = [int(cell) for cell in column.filled if cell.isdecimal() and len(cell) < 30]
    return not trained.classes and len(ids) == len(column.filled) and ids == sorted(set(ids))


def _position(name: str) -> int | None:
    match = re.fullmatch(r"column ([1-9]\d{0,8})", name)
    return int(match[1]) if match else None


def _training_layout(table: Table, trained: _Trained) -> _Layout | None:
    """The columns that the training file used, where the names or the config give their numbers."""
    config, width = trained.config, len(table.columns)
    given = [_position(name) for name in trained.features]
    if not all(given) and config.features and len(config.features) == len(given):
        given = [item if isinstance(item, int) else None for item in config.features]
    numbers = [number for number in given if number and number <= width]
    if len(numbers) < len(given):
        return None
    target = _position(trained.target) or config.target or width
    has_target = isinstance(target, int) and target <= width and target not in numbers
    features = tuple(table.columns[number - 1] for number in numbers)
    return _Layout(features, table.columns[int(target) - 1] if has_target else None)


def _may_be_the_target(table: Table, column: Column | None, classes: Sequence[str]) -> bool:
    """Numbers that are no class codes show that the columns lie otherwise."""
    if column is None or not classes or not column.is_numeric:
        return True
    known = set(map(class_key, classes))
    labels = [label for label in labels_of(column, table.decimal) if label is not None]
    return 2 * sum(class_key(label) in known for label in labels) >= len(labels)


def _target(
    table: Table, column: Column | None, trained: _Trained, rows: list[int]
) -> tuple[Floats | None, str]:
    """The target in these rows, or None and the reason."""
    if column is None:
        return None, f"there is no column {listed([trained.target])}."
    if trained.classes:
        index = {class_key(label): i for i, label in enumerate(trained.classes)}
        every = labels_of(column, table.decimal)
        labels = [every[row] for row in rows]
        if unknown := sorted({label for label in labels if label and class_key(label) not in index}):
            return None, f"{column} holds classes that the training did not have: {listed(unknown)}."
        values = np.array([index[class_key(label)] if label else np.nan for label in labels], dtype=float)
    else:
        try:
            values = table.numbers(column)[rows]
        except InputError as error:
            return None, str(error)
    if np.isnan(values).any():
        return None, f"{column} has gaps."
    return values, ""
