"""A table's rows, once the features and classes are settled: alike for training, testing and predicting."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Bools, Floats, Ints
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.clock import find_clocks, is_newest_first
from labelm.tables.features import Feature, categories_by_column
from labelm.tables.grid import check_size
from labelm.tables.groups import group_labels
from labelm.tables.identifiers import numbers_the_rows
from labelm.tables.labels import caseless, codes_of, labels_of
from labelm.tables.table import MOST_LISTED_COLUMNS, Column, Table
from labelm.tables.target import CLASS, class_column, output_columns, target_values
from labelm.tables.windows import series_of_rows, windows
from labelm.tables.wording import listed
from labelm.tasks import Task, is_known
from labelm.wording import counted

_UNNAMED = re.compile(r"column ([1-9]\d{0,8})")
_FEWEST_LEVELS = 7  # among fewer different values, none can be called far from the rest
_NINES = r"-?999[9.]*"  # these are suspect even once
_RECURRING_GAP_CODES = rf"{_NINES}|-\d+|99"


class TrainedColumns(NamedTuple):
    """What the training's table settled, and what test rows and new rows therefore have to follow."""

    features: Sequence[Feature]
    targets: tuple[str, ...]
    classes: tuple[str, ...]
    config: TaskConfig
    named_groups: str | None = None
    """The column that holds groups by its name, without `task.group`."""
    groups: Collection[str] = ()
    """For test rows: the training's groups."""


class Samples(NamedTuple):
    """A table's task, with features in the columns' own type. A sample's row is the last of its window."""

    task: Task
    rows: Ints
    groups: NDArray[np.str_]


def read_samples(table: Table, trained: TrainedColumns, *, is_new: bool) -> Samples:
    """Returns the rows that have all their features.

    New rows stay in the table's order, and may do without a target or a group. Others come oldest first.
    """
    config = trained.config
    notes = list(table.notes)
    columns = _by_name(table, trained, is_new)
    if columns is None:
        columns = _by_position(table, trained, notes)
    categories = categories_by_column(trained.features)
    values = {name: _values(table, columns[name], categories[name], config, notes) for name in categories}
    if table.lines and not is_new and config.missing is None:
        for column in (*columns.values(), *table.nodes):
            _refuse_gap_codes(table, column)
    try:
        targets = _target_values(table, trained, columns)
    except InputError as error:
        if not is_new:
            raise
        targets = {name: np.full(len(table), np.nan) for name in trained.targets}
        notes.append(f"The predictions are not scored: {error}")
    nodes = {column.name: table.checked(column, "change task.hidden") for column in table.nodes}
    needed = values if is_new else values | targets
    if nodes:
        needed = needed | {"task.hidden": np.sum([*nodes.values()], axis=0)}  # NaN where any node is
    is_complete = _without_gaps(table, needed, notes)

    group_column = _group_column(table, trained, columns, is_new)
    groups = group_labels(table, group_column, config, trained.groups)
    # A time that is listed as a feature is a quantity, but windows must still know which way it runs.
    quantities = [column for name, column in columns.items() if name in trained.targets or not config.window]
    clocks = find_clocks(table, config, groups, [*quantities, group_column])
    is_backwards = is_newest_first(table, clocks, config)
    series = series_of_rows(table, groups)
    length = config.steps_back or 1
    check_size(table.source, len(table) + 1 - length, max(len(trained.features), length))
    past, ahead = windows(series, is_complete, length, config.steps_ahead, is_backwards)
    if not len(past):
        what = f"run of {config.steps_back} rows (task.window)" if config.steps_back else "row"
        raise table.refusal(f"no {what} has all the features.", *notes)
    if config.steps_back and not group_column and series.any():
        notes.append(f"Blank lines or comments make {counted(series.max(), 'break')} that no window spans.")

    # The row −1, which lies past the end of a series, has no target.
    target = np.column_stack([np.append(each, np.nan) for each in targets.values()])
    target = target if len(targets) > 1 else target[:, 0]
    if not is_new:
        kept = np.flatnonzero(is_known(target[ahead]) & is_known(target[past[:, 0]]))
        if is_backwards:
            kept = kept[::-1]
            notes.append("The newest row comes first. The rows are taken oldest first.")
        past = past[kept]
        ahead = ahead[kept]
    rows = past[:, 0]
    features = []
    for name, category, lag in trained.features:
        found = values[name][past[:, lag or 0]]
        features.append(found == categories[name].index(category) if category else found)
    task = Task(
        source=table.source,
        kind="classification" if trained.classes else "regression",
        features=np.stack(features, axis=1) if features else np.empty((len(rows), 0)),
        feature_names=tuple(feature.name for feature in trained.features),
        target=target[ahead],
        target_name=", ".join(targets),
        classes=trained.classes,
        notes=tuple(notes),
        last_value=target[rows] if config.steps_ahead else None,
        overlap=config.overlap,
        output_names=trained.targets if len(targets) > 1 else None,
        clock=next(iter(clocks)).name if clocks else None,
        named_groups=trained.named_groups,
        nodes=np.array([*nodes.values()], float).T[rows] if nodes else None,
        node_names=tuple(nodes) or None,
    )
    return Samples(task, rows, groups[rows])


def _values(table: Table, column: Column, known: list[str], config: TaskConfig, notes: list[str]) -> Floats:
    """Returns the column's numbers, or else indices into the `known` categories. Adds a note on new ones."""
    if not known:
        return table.checked(column, "change task.features")
    codes = codes_of(table, column, known, config)
    new = sorted({column.cells[row] for row in np.flatnonzero(codes < 0)})
    if new:
        notes.append(f"The training did not have {listed(new)} in {column}. Each category is 0 there.")
    return codes


def _without_gaps(table: Table, needed: dict[str, Floats], notes: list[str]) -> Bools:
    """Returns whether each row has all these values. Adds a note on the others."""
    gaps = [name for name in needed if np.isnan(needed[name]).any()]
    if not gaps:
        return np.ones(len(table), bool)
    is_gap = np.any([np.isnan(needed[name]) for name in gaps], axis=0)
    lost = counted(is_gap.sum(), "row")
    notes.append(f"Left out {lost} with gaps in {listed(gaps)}: {table.places(is_gap)}.")
    return np.asarray(~is_gap)


def _target_values(table: Table, trained: TrainedColumns, columns: dict[str, Column]) -> dict[str, Floats]:
    config = trained.config
    if _has_a_column_for_each_class(table, trained):
        columns = {CLASS: class_column(table, output_columns(table, config))}
    missing = [name for name in trained.targets if name not in columns]
    if missing:
        raise table.refusal(f"there is no column {listed(missing)}.")
    return {name: target_values(table, columns[name], trained.classes, config) for name in trained.targets}


def _has_a_column_for_each_class(table: Table, trained: TrainedColumns) -> bool:
    return trained.targets == (CLASS,) and len(trained.config.target_columns or table.targets) > 1


def _group_column(
    table: Table, trained: TrainedColumns, used: dict[str, Column], is_new: bool
) -> Column | None:
    """New rows need groups only to keep series apart, and only if a further column may hold them."""
    config = trained.config
    if not config.group:
        return table.named(trained.named_groups) if trained.named_groups else None
    further = (column for column in table.columns if column not in used.values())
    recurs = (len(set(column.cells)) <= len(table) / 2 for column in further)
    if is_new and not (config.window and any(recurs)):
        return None
    column = table.find(config.group, "task.group")
    if "" in column.cells:
        raise table.bad_cell(column, column.cells.index(""), "names no group. Fill it, or remove the row.")
    return column


def _refuse_gap_codes(table: Table, column: Column) -> None:
    """Text files often mark a gap with a code such as −200 or 9999, far from the measurements."""
    levels, counts = np.unique(column.numbers, return_counts=True)
    if len(levels) < _FEWEST_LEVELS:
        return
    for end in (0, -1):
        rest = np.delete(levels, end)
        code = f"{levels[end]:.12g}"
        pattern = _RECURRING_GAP_CODES if counts[end] > 1 else _NINES
        if re.fullmatch(pattern, code) and np.abs(rest - levels[end]).min() > np.ptp(rest):
            found = f"{column} holds {code}, far from the rest: {table.places(column.values == levels[end])}."
            answers = {f"task.missing=[{code}]": "it marks a gap", "task.missing=[]": "it is a value"}
            raise table.question(found, answers)


def _by_name(table: Table, trained: TrainedColumns, is_new: bool) -> dict[str, Column] | None:
    """Returns the features' columns and perhaps the target's, or None if either table lacks a header."""
    names = [*categories_by_column(trained.features)]
    found = {}
    for name in (*names, *trained.targets):
        column = table.named(name)
        if column:
            found[name] = column
    missing = [name for name in names if name not in found]
    is_own = not is_new or Path(table.source).resolve() == trained.config.file
    if not missing and (is_own or table.targets or any(found[name].heading for name in names)):
        return found
    if table.has_header and not all(map(_UNNAMED.fullmatch, names)):
        here = listed([column.name for column in table.columns], MOST_LISTED_COLUMNS)
        raise table.refusal(f"the training used {listed(missing)}, but here are {here}. Add or rename.")
    return None


def _by_position(table: Table, trained: TrainedColumns, notes: list[str]) -> dict[str, Column]:
    """Returns the columns by the training's names, if their places leave no doubt. Adds a note on it."""
    categories = categories_by_column(trained.features)
    wanted = list(dict.fromkeys([*categories, *trained.targets]))
    ways = [_at_the_trainings_places(table, trained, [*categories])]
    for columns in _in_order(table, trained):
        if len(columns) in (len(categories), len(wanted)) and all(map(_fits, columns, categories.values())):
            ways.append(columns)
    layouts: dict[tuple[int, ...], dict[str, Column]] = {}
    for columns in filter(None, ways):
        layout = dict(zip(wanted, columns, strict=False))
        target = layout.get(trained.targets[0])
        # Numbers that are no class codes show that the columns lie otherwise.
        if target is None or target.text or _fits(target, trained.classes):
            layouts.setdefault(tuple(layout[name].number for name in categories), layout)
    names = listed([*categories], MOST_LISTED_COLUMNS)
    if len(layouts) != 1:
        problem = f"it is unclear which of the {counted(len(table.columns), 'column')} are the features."
        raise table.refusal(problem, f"Add a header that names them: {names}.")
    numbers, layout = layouts.popitem()
    notes.append(f"Columns were taken by position: {listed(numbers, MOST_LISTED_COLUMNS)} as {names}.")
    return layout


def _at_the_trainings_places(table: Table, trained: TrainedColumns, names: list[str]) -> list[Column]:
    """Returns the features' columns and any targets', where the training's file had them, if known."""
    places = [int(match[1]) for match in map(_UNNAMED.fullmatch, names) if match]
    places = places or [item for item in trained.config.feature_columns if isinstance(item, int)]
    width = len(table.columns)
    if len(places) != len(names) or max(places) > width:
        return []
    targets = [item for item in trained.config.target_columns if isinstance(item, int)]
    if len(targets) != len(trained.targets):
        targets = list(range(1, width + 1))[-len(trained.targets) :]
    targets = [place for place in targets if place not in places and place <= width]
    has_each_target = len(targets) == len(set(trained.targets) - set(names))
    if has_each_target and not _has_a_column_for_each_class(table, trained):
        places += targets
    return [table.columns[place - 1] for place in places]


def _in_order(table: Table, trained: TrainedColumns) -> Iterator[list[Column]]:
    """Yields the columns that are not empty, and again without the first if that may be an id."""
    columns = [column for column in table.columns if column.filled or any(column.cells)] or [*table.columns]
    yield columns
    first = columns[0]
    # With no classes to know the target by, even a few rising whole numbers leave the layout in doubt.
    rises = all(map(str.isdecimal, first.cells)) and np.all(np.diff(first.numbers) > 0)
    if not first.is_numeric or numbers_the_rows(table, first) or (rises and not trained.classes):
        yield columns[1:]


def _fits(column: Column, labels: Sequence[str]) -> bool:
    """Returns whether at least half of the column is among these labels. Without any, it must be numbers."""
    if labels:
        known = {caseless(label) for label in labels}
        is_unknown = [label is not None and caseless(label) not in known for label in labels_of(column)]
        return bool(np.mean(is_unknown) <= 0.5)
    return column.is_numeric or not column.text
