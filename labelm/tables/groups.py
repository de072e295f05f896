"""The column that tells which rows come from one patient, specimen or recording."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Floats, Ints
from labelm.config import TaskConfig
from labelm.tables.identifiers import ID, words_of
from labelm.tables.labels import caseless, labels_of, repunctuated
from labelm.tables.table import Column, Table
from labelm.tables.target import is_named_as_class, output_columns
from labelm.tables.wording import listed

_GROUP_NAME = re.compile(
    r"(patient|subject|participant|person|individual|speaker|writer|user|donor|animal|mouse|specimen"
    r"|recording|session|batch)( ?(id|#|no|nr|num|number|name|code))?"
)
_FEWEST_GROUPS = 3  # a column `patient` with two values says yes or no
_ROWS_IN_A_GROUP = 3  # on average; a few pairs could agree in their target by chance


def find_group_column(table: Table, config: TaskConfig) -> Column | None:
    """Returns the column in `task.group`, or else the one whose name says that it holds groups.

    That is a column such as `subject` or `wafer_id`, in which a value recurs.
    """
    if config.group:
        column = table.find(config.group, "task.group")
        if len(set(column.cells)) == len(table):
            problem = f"{column} differs in every row, so each group of task.group would be one row."
            raise table.refusal(problem, "Add a column that the repeats on one sample share, and name that.")
        return column
    if config.dataset not in (None, "arrays"):
        return None
    in_use = {*output_columns(table, config), *table.find_all(config.feature_columns, "task.features")}
    found = [column for column in table.columns if column not in in_use and _names_groups(column, config)]
    if len(found) > 1:
        raise table.question(
            f"the columns {listed([column.name for column in found])} each name groups. "
            "Which has to stay on one side of the split?",
            {f"task.group={column.in_a_config}": f"the rows that share {column}" for column in found},
        )
    return found[0] if found else None


def _names_groups(column: Column, config: TaskConfig) -> bool:
    name = words_of(column.heading)
    # Along a series, an id may as well be that of a state, and must not cut the series into pieces.
    is_an_id = re.fullmatch(ID, name) and not is_named_as_class(column) and not config.window
    if not (is_an_id or _GROUP_NAME.fullmatch(name)):
        return False
    has_fractions = np.modf(column.numbers)[0].any()
    if has_fractions:
        return False
    labels = [label for label in labels_of(column) if label is not None]
    is_mostly_filled = len(labels) > len(column.cells) / 2
    return is_mostly_filled and _FEWEST_GROUPS <= len(set(labels)) < len(labels)


def group_labels(
    table: Table, column: Column | None, config: TaskConfig, known: Collection[str] = ()
) -> NDArray[np.str_]:
    """Returns each row's group as text, which is empty without a column. `known` are the training's."""
    if column is None:
        return np.full(len(table), "")
    labels = [label or cell for label, cell in zip(labels_of(column), column.cells, strict=True)]
    meant = repunctuated(table, column, dict.fromkeys(labels), config, known)
    return np.array([caseless(meant[label]) for label in labels])


def possible_group_column(table: Table, in_use: Collection[str], rows: Ints, target: Floats) -> Column | None:
    """Returns a column of text outside `in_use` whose values recur, each with one target: that of `rows`.

    A column that only repeats the classes is none.
    """
    for column in table.columns[table.pixels :]:
        if column.name in in_use or column.is_numeric or column.filled < len(table):
            continue
        _, firsts, group = np.unique(np.array(column.cells)[rows], return_index=True, return_inverse=True)
        recurs = len(firsts) <= len(rows) / _ROWS_IN_A_GROUP
        has_one_target_each = (target[firsts][group] == target).all()
        if recurs and has_one_target_each and len(firsts) > len(np.unique(target[firsts], axis=0)):
            return column
    return None
