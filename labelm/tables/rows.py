"""A table's rows, once the features and classes are settled: alike for training, testing and predicting."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labelm.arrays import Floats
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.clock import find_clocks, is_newest_first
from labelm.tables.grid import check_size
from labelm.tables.groups import group_labels
from labelm.tables.identifiers import numbers_the_rows
from labelm.tables.labels import caseless, codes_of, labels_of
from labelm.tables.table import MOST_LISTED_COLUMNS, Column, Table
from labelm.tables.target import CLASS, class_column, output_columns, target_values
from labelm.tables.wording import counted, listed
from labelm.tasks import Feature, Samples, Windows, categories_by_column

_UNNAMED = re.compile(r"column ([1-9]\d{0,8})")
_FEWEST_LEVELS = 7  # among fewer different values, none can be called far from the rest
_NINES = r"-?999[9.]*"
_RECURRING_GAP_CODES = rf"{_NINES}|-\d+|99"
_MOST_LISTED_FEATURES = 30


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


class SamplesRead(NamedTuple):
    """A table's samples in its own order, with notes on what was left out."""

    samples: Samples
    notes: list[str]
    clock: str | None
    is_newest_first: bool
    nodes: Floats
    """The table's rows × its nodes, if it has any. A sample has those of its `row`."""


def read_samples(table: Table, trained: TrainedColumns, *, is_new: bool) -> SamplesRead:
    """Returns the rows that have all their features. Only new rows may do without a target or a group."""
    config = trained.config
    values = {}
    notes = list(table.notes)
    columns = _by_name(table, trained, is_new)
    if columns is None:
        columns = _by_position(table, trained, notes)
    for name, known in categories_by_column(trained.features).items():
        column = columns[name]
        if not known:
            values[name] = table.checked(column, "change task.features")
            continue
        values[name] = codes_of(table, column, known, config)
        new = sorted({column.cells[row] for row in np.flatnonzero(values[name] < 0)})
        if new:
            notes.append(f"The training did not have {listed(new)} in {column}. Each category is 0 there.")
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
    target = np.column_stack([*targets.values()]) if len(targets) > 1 else targets[trained.targets[0]]
    needed = values if is_new else values | targets
    nodes = np.array([table.checked(column, "change task.hidden") for column in table.nodes], float)
    if table.nodes:
        needed = needed | {"task.hidden": nodes.sum(axis=0)}  # NaN where any node is
    is_gap = np.zeros(len(table), bool)
    gaps = [name for name in needed if np.isnan(needed[name]).any()]
    if gaps:
        is_gap = np.any([np.isnan(needed[name]) for name in gaps], axis=0)
        rows = counted(is_gap.sum(), "row")
        notes.append(f"Left out {rows} with gaps in {listed(gaps)}: {table.places(is_gap)}.")
    group_column = _group_column(table, trained, columns, is_new)
    groups = group_labels(table, group_column, config, trained.groups)
    # A time that is listed as a feature is a quantity, but windows must still know which way it runs.
    quantities = [column for name, column in columns.items() if name in trained.targets or not config.window]
    clocks = find_clocks(table, config, groups, [*quantities, group_column])
    is_backwards = is_newest_first(table, clocks, config)
    windows = Windows.over(~is_gap, config.steps_back or 1, groups, table.lines, is_backwards)
    if not len(windows):
        what = f"run of {config.steps_back} rows (task.window)" if config.steps_back else "row"
        raise table.refusal(f"no {what} has all the features.", *notes)
    breaks = windows.series.max()
    if config.steps_back and not group_column and breaks:
        notes.append(f"Blank lines or comments make {counted(breaks, 'break')} that no window spans.")
    check_size(table.source, len(windows), len(trained.features))
    samples = Samples.of(windows, config.steps_ahead, trained.features, values, target, groups)
    return SamplesRead(samples, notes, next(iter(clocks)).name if clocks else None, is_backwards, nodes.T)


def _target_values(table: Table, trained: TrainedColumns, columns: dict[str, Column]) -> dict[str, Floats]:
    if _has_a_column_for_each_class(table, trained):
        columns = {CLASS: class_column(table, output_columns(table, trained.config))}
    missing = [name for name in trained.targets if name not in columns]
    if missing:
        raise table.refusal(f"there is no column {listed(missing)}.")
    config = trained.config
    return {name: target_values(table, columns[name], trained.classes, config) for name in trained.targets}


def _has_a_column_for_each_class(table: Table, trained: TrainedColumns) -> bool:
    return trained.targets == (CLASS,) and max(len(trained.config.target_columns), len(table.targets)) > 1


def _target_places(table: Table, trained: TrainedColumns) -> list[int]:
    """Returns the targets' numbers in a file that is laid out like the training's. By default, the last."""
    if _has_a_column_for_each_class(table, trained):
        return []
    given = [item for item in trained.config.target_columns if isinstance(item, int)]
    if len(given) == len(trained.targets):
        return given
    return list(range(1, len(table.columns) + 1))[-len(trained.targets) :]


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
    names = list(categories_by_column(trained.features))
    layouts = [*_layouts_like_the_training(table, trained), *_layouts_in_order(table, trained)]
    layouts = [layout for layout in layouts if _target_fits(layout, trained)]
    choices = {tuple(layout[name] for name in names) for layout in layouts}
    listed_names = listed(names, _MOST_LISTED_FEATURES)
    if len(choices) != 1:
        problem = f"it is unclear which of the {counted(len(table.columns), 'column')} are the features."
        raise table.refusal(problem, f"Add a header that names them: {listed_names}.")
    taken = listed([layouts[0][name].number for name in names], _MOST_LISTED_FEATURES)
    notes.append(f"Columns were taken by position: {taken} as {listed_names}.")
    return layouts[0]


def _layouts_like_the_training(table: Table, trained: TrainedColumns) -> Iterator[dict[str, Column]]:
    """Yields the columns at the places that they had in the training's file, if those are known."""
    names = categories_by_column(trained.features)
    wanted = list(dict.fromkeys([*names, *trained.targets]))
    width = len(table.columns)
    places = [int(match[1]) for match in map(_UNNAMED.fullmatch, names) if match]
    if not places:
        places = [item for item in trained.config.feature_columns if isinstance(item, int)]
    if len(places) != len(names) or max(places) > width:
        return
    target_places = [place for place in _target_places(table, trained) if place not in places]
    if len(places) + len(target_places) == len(wanted):
        places += target_places
    pairs = zip(wanted, places, strict=False)
    yield {name: table.columns[place - 1] for name, place in pairs if place <= width}


def _layouts_in_order(table: Table, trained: TrainedColumns) -> Iterator[dict[str, Column]]:
    """Yields each way to read the table as the features in order, perhaps after an id or before targets."""
    categories = categories_by_column(trained.features)
    wanted = list(dict.fromkeys([*categories, *trained.targets]))
    columns = [column for column in table.columns if column.filled or any(column.cells)]
    columns = columns or list(table.columns)
    choices = [columns]
    if _may_be_an_id(table, columns[0], trained):
        choices.append(columns[1:])
    for chosen in choices:
        if len(chosen) in (len(categories), len(wanted)) and all(map(_fits, chosen, categories.values())):
            yield dict(zip(wanted, chosen, strict=False))


def _target_fits(layout: dict[str, Column], trained: TrainedColumns) -> bool:
    """Numbers that are no class codes show that the columns lie otherwise."""
    target = layout.get(trained.targets[0])
    return target is None or bool(target.text) or _fits(target, trained.classes)


def _fits(column: Column, labels: Sequence[str]) -> bool:
    """Returns whether at least half of the column is among these labels. Without any, it must be numbers."""
    if labels:
        known = {caseless(label) for label in labels}
        is_unknown = [label is not None and caseless(label) not in known for label in labels_of(column)]
        return bool(np.mean(is_unknown) <= 0.5)
    return column.is_numeric or not column.text


def _may_be_an_id(table: Table, column: Column, trained: TrainedColumns) -> bool:
    """With no classes to know the target by, even a few rising whole numbers leave the layout in doubt."""
    rises = all(map(str.isdecimal, column.cells)) and np.all(np.diff(column.numbers) > 0)
    return not column.is_numeric or numbers_the_rows(table, column) or bool(rises and not trained.classes)
