"""From the config's `task` block to a `Task`."""

from dataclasses import replace

import numpy as np

from labelm.arrays import Floats
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables import datasets
from labelm.tables.features import CONSTANT, left_out, read_features
from labelm.tables.files import Hints, read_table
from labelm.tables.identifiers import only_rises
from labelm.tables.table import Column, Table
from labelm.tables.target import Target, find_target, read_target
from labelm.tables.wording import counted, listed, quoted
from labelm.tasks import Kind, Task, channel_equalization

DEFAULT_SYMBOLS = 5000
FEWEST_ROWS = 10
# With 70 % for training, a class of 5 is missing from the test rows in about one repartition of six.
SMALL_CLASS = 5


def load_task(config: TaskConfig, seed: int) -> Task:
    """The rows that the config asks for. Every failure is an `InputError`."""
    if config.dataset == "nlc":
        return _channel_task(config, seed)
    return _task_from(_table(config), config, config.kind, seed)


def _table(config: TaskConfig) -> Table:
    if config.dataset == "iris" or config.dataset == "wine":
        return datasets.bundled(config.dataset)
    names = [name for name in (config.target, *(config.features or ())) if isinstance(name, str)]
    hints = Hints.of(config, names)
    if config.dataset == "banknote":
        return datasets.banknote(config.file, hints)
    if config.file is None:
        raise InputError("The task names no data. Set task.dataset or task.file.")
    return read_table(config.file, hints)


def _channel_task(config: TaskConfig, seed: int) -> Task:
    symbols = config.rows or DEFAULT_SYMBOLS
    task = channel_equalization(symbols, config.snr_db, np.random.default_rng([seed, 1]))
    if config.target is None and config.features is None and config.kind is None:
        return task
    table = datasets.as_table(task)
    keeps_symbols = find_target(table, config.target) is table.columns[-1]
    return _task_from(table, config, config.kind or ("symbols" if keeps_symbols else None), seed)


def _task_from(table: Table, config: TaskConfig, kind: Kind | None, seed: int) -> Task:
    _check_row_count(table.source, len(table.lines), config, list(table.notes))
    column = find_target(table, config.target)
    features, column_notes = read_features(table, column, config.features)
    target = read_target(table, column, kind)
    rows, gap_notes = table.complete_rows({**features, column: target.values})
    _check_row_count(table.source, len(rows), config, gap_notes)
    if config.rows is not None:
        rows = sorted(np.random.default_rng([seed, 2]).choice(rows, config.rows, replace=False).tolist())

    varying = {c: values[rows] for c, values in features.items() if np.ptp(values[rows]) > 0}
    column_notes += [left_out(c, CONSTANT + " in use") for c in features if c not in varying]
    if not varying:
        problem = f"{table.source}: no column is left to serve as a feature."
        raise InputError(" ".join([problem, *column_notes[:8], "Check task.target and task.features."]))
    target = _in_rows(table, column, target, rows)
    if config.features is None and np.count_nonzero(np.diff(target.values)) < len(target.classes):
        column_notes += [
            f"The rows are sorted by class, and {c} only rises, so it gives the class away. If it tells the "
            "order of measuring, list the other columns in task.features."
            for c, values in varying.items()
            if only_rises(values)
        ]
    if config.target is None and not table.has_header and target.kind == "regression":
        column_notes.append(f"The target is the last one, {column}. Set task.target to predict another.")
    return Task(
        source=table.source,
        kind=target.kind,
        features=np.column_stack(list(varying.values())),
        feature_names=tuple(c.name for c in varying),
        target=target.values,
        target_name=column.name,
        classes=target.classes,
        notes=(*table.notes, *column_notes, *gap_notes, *target.notes),
    )


def _check_row_count(source: str, count: int, config: TaskConfig, notes: list[str]) -> None:
    usable = counted(count, "usable row")
    if count < FEWEST_ROWS:
        problem = f"{usable}, but training and testing need at least {FEWEST_ROWS}."
        mend = "Add rows, or keep columns with gaps out of task.features."
    elif config.rows is not None and config.rows > count:
        problem, mend = f"task.rows is {config.rows}, but there are only {usable}.", "Lower it or remove it."
    else:
        return
    raise InputError(" ".join([f"{source}: {problem}", *notes, mend]))


def _in_rows(table: Table, column: Column, target: Target, rows: list[int]) -> Target:
    """The target in the rows used, with only the classes that occur there."""
    values: Floats = target.values[rows]
    present, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(present) == 1:
        raise InputError(
            f"{table.source}: the target, {column}, is {quoted(column.cells[rows[0]])} in every row in use. "
            "A single class or value leaves nothing to learn. Use more rows, or change task.target."
        )
    if target.kind != "classification":
        return replace(target, values=values)
    classes = tuple(target.classes[int(i)] for i in present)
    notes = list(target.notes)
    if lost := [label for label in target.classes if label not in classes]:
        notes.append(f"Classes with no row in use: {listed(lost)}.")
    if small := [label for label, count in zip(classes, counts, strict=True) if count < SMALL_CLASS]:
        notes.append(
            f"Classes with fewer than {SMALL_CLASS} rows, which some repartitions will not train or "
            f"not test: {listed(small)}."
        )
    return Target(target.kind, codes.astype(float), classes, tuple(notes))
