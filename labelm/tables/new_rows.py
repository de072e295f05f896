"""New rows for a task that is already trained."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelm.arrays import Ints
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import is_number
from labelm.tables.features import Feature, categories_by_column
from labelm.tables.files import read_tables
from labelm.tables.header import header_question
from labelm.tables.rows import TrainedColumns, read_samples
from labelm.tables.table import Table
from labelm.tasks import Task

HINT_KEYS = ("header", "decimal", "text_encoding", "sheet", "newest_first", "match_punctuation")


def read_rows(path: Path, task: Task, config: TaskConfig, given: Collection[str] = ()) -> tuple[Task, Ints]:
    """Returns the rows of `path`, with NaN for an unknown target, and their numbers (a window's is its last).

    The config's hints describe the training's file, which this one may or may not be like. So it is read with
    and without them. Those named in `given` are the user's word on this file.
    """
    features = [Feature.named(name, config.steps_back > 0) for name in task.feature_names]
    trained = TrainedColumns(features, task.target_names, task.classes, config, task.named_groups)
    names = [*categories_by_column(features)]
    if config.header and any(map(is_number, names)):  # or that header would pass for a sample
        given = [*given, "header"]
    doubtful = [key for key in HINT_KEYS if key not in given and getattr(config, key) is not None]
    without_hints = config.model_copy(update=dict.fromkeys(doubtful))
    readings = []
    errors = []
    for hints in dict.fromkeys([without_hints, config]):  # once only, if the two are alike
        try:
            table = read_tables(path, hints, names)[-1]
            if "header" not in given and path.resolve() != config.file:
                _refuse_numbered_columns(table)
            readings.append(read_samples(table, trained._replace(config=hints), is_new=True))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    new, rows, _ = readings[0]
    if not np.array_equal(new.features, readings[-1].task.features):
        keys = " or ".join(f"task.{key}" for key in doubtful)
        raise InputError(f"{path}: reads otherwise if it was saved like the training's table. Set {keys}.")
    values = new.features.astype(float)
    source = str(path.resolve())
    plain = Task(source, task.kind, values, task.feature_names, new.target, task.target_name, task.classes)
    return replace(plain, notes=new.notes, output_names=task.output_names), rows + 1


def _refuse_numbered_columns(table: Table) -> None:
    """A first row that counts the columns from 0 may be pandas' header, and would shift every prediction."""
    if table.has_header or not table.lines:
        return
    first_row = [column.cells[0] for column in table.columns if column.cells[0]]
    if first_row and first_row == [str(number) for number in range(len(first_row))]:
        place = f"{table.source}, line {table.lines[0]}"
        raise header_question(f"{place}: {', '.join(first_row)} may be the header that pandas writes.")
