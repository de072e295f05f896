"""From the config's `task` block to a `Task`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.learning.dependence import as_a_sample_of
from labelm.tables.datasets import built_in
from labelm.tables.features import choose_features
from labelm.tables.files import range_ends, read_tables
from labelm.tables.groups import find_group_column, possible_group_column
from labelm.tables.identifiers import only_rises
from labelm.tables.rows import TrainedColumns, read_samples
from labelm.tables.table import Table
from labelm.tables.target import find_classes, find_targets
from labelm.tables.wording import listed, quoted
from labelm.tasks import SMALLEST_SPREAD, Task
from labelm.tasks.capacity import capacity_task
from labelm.wording import counted

DEFAULT_CAPACITY_INPUTS = 4
DEFAULT_CAPACITY_ROWS = 1024
FEWEST_ROWS = 10  # then a cross-validation has a training row for each fold, and three are tested
# With 70 % for training, a class of 5 is missing from the test rows in about one repartition of six.
SMALL_CLASS = 5
_GENERATING_STREAM = 1
_SAMPLING_STREAM = 2


def load_task(config: TaskConfig, seed: int) -> Task:
    """Returns the rows that the config asks for. Every failure is an `InputError`."""
    if config.dataset == "arrays":
        function = "analyse" if config.hidden else "run"
        raise InputError(
            "task.dataset is arrays, which stands for rows that were given in Python. "
            f"Use labelm.{function}(config, data=(x, y)), or name a task.file in its place."
        )
    rng = np.random.default_rng([seed, _GENERATING_STREAM])
    if config.is_capacity:
        return capacity_task(
            config.inputs or DEFAULT_CAPACITY_INPUTS, config.rows or DEFAULT_CAPACITY_ROWS, rng
        )
    if config.dataset or not config.file:
        table = built_in(config, rng)
        if config.dataset == "nlc" and not config.kind and find_targets(table, config) == [table.columns[-1]]:
            as_numbers = config.model_copy(update={"kind": "regression"})
            return replace(task_from([table], as_numbers, seed), kind="symbols")
        return task_from([table], config, seed)
    nodes = [end for item in config.node_columns for end in range_ends(item)]
    wanted = (*config.target_columns, *config.feature_columns, *nodes, config.group)
    names = [item for item in wanted if isinstance(item, str)]
    tables = read_tables(config.file, config, names)
    if config.test_file:
        headings = [column.heading for column in tables[0].columns if column.heading]
        tables += read_tables(config.test_file, config, headings)
    for table in tables:
        if table.doubt:
            raise table.doubt
    if len(tables) > 2:
        sources = " and ".join(table.source for table in tables)
        raise InputError(f"{sources}: x_test in an array file is a split already. Remove task.test_file.")
    training = tables[0]
    test = tables[-1]
    if [node.name for node in training.nodes] != [node.name for node in test.nodes]:
        raise test.refusal("task.hidden gives other nodes here than in the training's table.")
    if not training.has_header and len(training.columns) != len(test.columns):
        raise test.refusal("does not have as many columns as task.file. Save the two alike.")
    return task_from(tables, config, seed)


def task_from(tables: list[Table], config: TaskConfig, seed: int) -> Task:
    """Returns the tables' task. The first settles the columns and classes. A second holds the test rows."""
    table = tables[0]
    _check_row_count(table, len(table), FEWEST_ROWS, table.notes)
    targets = find_targets(table, config)
    target_names = tuple(column.name for column in targets)
    group = find_group_column(table, config)
    features, notes = choose_features(table, config, group)
    classes, class_notes = find_classes(table, targets[0], config) if len(targets) == 1 else ((), [])
    if not (config.target or table.has_header or classes or len(table.columns) == 1):
        notes.append(f"The target is the last one, {targets[0]}. Set task.target to predict another.")
    named_groups = group.name if group and not config.group else None
    trained = TrainedColumns(features, target_names, classes, config, named_groups)

    whole, rows, groups = read_samples(table, trained, is_new=False)
    _check_row_count(table, len(rows), FEWEST_ROWS, whole.notes)
    in_use = {*target_names, *(feature.column for feature in features)}
    possible = None if group else possible_group_column(table, in_use, rows, whole.target)
    whole = replace(
        whole,
        notes=(*whole.notes, *notes, *class_notes),
        possible_groups=possible.in_a_config if possible else None,
    )
    for test_table in tables[1:]:
        known = np.unique(groups).tolist()
        test, _, test_groups = read_samples(test_table, trained._replace(groups=known), is_new=False)
        _check_row_count(test_table, len(test.target), 1, test.notes)
        both = np.intersect1d(groups, test_groups).tolist()
        if both and config.group and not config.window:
            raise table.refusal(f"the test rows have the groups {listed(both)} too. Keep each on one side.")
        whole = _with_test_rows(whole, test)
        groups = np.concatenate([groups, test_groups])
    group_numbers = np.unique(groups, return_inverse=True)[1] if group else None
    whole = replace(whole, features=whole.features.astype(float, copy=False), groups=group_numbers)
    task = _sample(whole, config.rows, config, seed) if config.rows else whole
    _refuse_lack_of_spread(task)
    return _with_classes_in_use(_without_constant_features(task, table.pixels), config)


def _with_test_rows(training: Task, test: Task) -> Task:
    joined: dict[str, Any] = {
        "source": f"{training.source} and {test.source}",
        "notes": (*training.notes, *(f"Test rows: {note}" for note in test.notes)),
        "is_test": np.repeat([False, True], [len(training.target), len(test.target)]),
    }
    for name, value in vars(training).items():
        if isinstance(value, np.ndarray):
            joined[name] = np.concatenate([value, getattr(test, name)])
    return replace(training, **joined)


def _check_row_count(table: Table, count: int, fewest: int, notes: Sequence[str]) -> None:
    if count < fewest:
        mend = "Add rows, shorten any window, or keep columns with gaps out of task.features."
        raise table.refusal(f"{counted(count, 'usable row')}, but it takes at least {fewest}.", *notes, mend)


def _sample(whole: Task, count: int, config: TaskConfig, seed: int) -> Task:
    """Returns so many rows, shared by a fixed split's sides in proportion: a sample, or the first windows."""
    usable = len(whole.target)
    if count > usable:
        raise InputError(f"{whole.source}: task.rows is {count}, but there are only {usable}. Lower it.")
    training = usable if whole.is_test is None else np.count_nonzero(~whole.is_test)
    sides = np.split(np.arange(usable), [training])
    from_the_first = max(1, count * training // usable)
    rng = np.random.default_rng([seed, _SAMPLING_STREAM])
    rows = []
    for side, size in zip(sides, [from_the_first, count - from_the_first], strict=True):
        rows.append(side[:size] if config.steps_back else np.sort(rng.choice(side, size, replace=False)))
    sample = whole.take(np.concatenate(rows))
    is_split_by_us = whole.is_test is None and config.dataset in (None, "arrays")
    return as_a_sample_of(whole.with_inputs(), sample) if is_split_by_us else sample


def _refuse_lack_of_spread(task: Task) -> None:
    """A target must vary, and whatever varies must do so by enough to be squared."""
    names = (*task.feature_names, *task.target_names)
    spreads = [*np.ptp(task.features, axis=0), *np.ptp(task.target_columns, axis=0)]
    if task.nodes is not None:
        names += task.node_names or ()
        spreads += list(np.ptp(task.nodes, axis=0))
        if not np.ptp(task.nodes, axis=0).any():
            raise InputError(f"{task.source}: no node varies among the rows in use. Correct task.hidden.")
    for name, spread in zip(names, spreads, strict=True):
        if 0 < spread < SMALLEST_SPREAD:
            problem = f"{quoted(name)} varies by only {spread:.2g}, which is too little to compute with."
            raise InputError(f"{task.source}: {problem} Save it in a smaller unit.")
    for name, values in zip(task.target_names, task.target_columns.T, strict=True):
        if np.ptp(values) == 0:
            problem = f"the target {quoted(name)} has the same value, or a single class, in every row in use."
            raise InputError(f"{task.source}: {problem} Use more rows, or change task.target.")


def _without_constant_features(task: Task, pixels: int) -> Task:
    """Returns the task with only the features that vary in the training's table. An image stays whole."""
    is_training = True if task.is_test is None else ~task.is_test[:, None]
    is_kept = (task.features != task.features[0]).any(axis=0, where=is_training)
    if task.feature_names and not is_kept.any():
        raise InputError(f"{task.source}: no feature varies among the rows in use. Use more rows.")
    is_kept[:pixels] = True
    if is_kept.all():
        return task
    names = np.array(task.feature_names, object)
    note = f"Left out {listed([*names[~is_kept]])}: the same value in every row in use."
    features = task.features.compress(is_kept, axis=1)
    return replace(task, features=features, feature_names=tuple(names[is_kept]), notes=(*task.notes, note))


def _with_classes_in_use(task: Task, config: TaskConfig) -> Task:
    """Returns the task with only the classes that have a row, numbered anew, and with notes on them."""
    if not task.classes:
        return task
    present, codes, counts = np.unique(task.target, return_inverse=True, return_counts=True)
    classes = tuple(task.classes[int(i)] for i in present)
    notes = list(task.notes)
    lost = [label for label in task.classes if label not in classes]
    if lost:
        notes.append(f"Classes with no row in use: {listed(lost)}.")
    small = [label for label, count in zip(classes, counts, strict=True) if count < SMALL_CLASS]
    if small:
        notes.append(f"Classes with fewer than {SMALL_CLASS} rows, which a split may miss: {listed(small)}.")
    task = replace(task, target=codes.astype(float), classes=classes)
    if task.nodes is not None and task.is_sorted_by_class:
        notes.append(
            "The rows are sorted by class. If they were recorded in this order, drift may have given the "
            "class away, and no split can rule that out. Record them in a shuffled order."
        )
    if config.features is None and task.is_sorted_by_class:
        notes += [
            f"The rows are sorted by class, and {name!r} only rises, so it gives the class away. If it tells "
            "the order of measuring, list the other columns in task.features."
            for name, values in zip(task.feature_names, task.features.T, strict=True)
            if only_rises(values)
        ]
    last = task.last_value
    if last is not None:  # −1 stands for a class that no row in use has as its target
        last = np.where(np.isin(last, present), np.searchsorted(present, last), -1.0)
    return replace(task, notes=tuple(notes), last_value=last)
