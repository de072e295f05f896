"""The nodes of a hidden layer that was recorded elsewhere: the arrays or columns that `task.hidden` names."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm.config import TaskConfig
from labelm.tables.table import Column, Table, columns_of
from labelm.tables.wording import quoted

_KEY = "task.hidden"
_UP_TO = ".."


def with_listed_nodes(table: Table, config: TaskConfig) -> Table:
    """Returns the table with the columns that the config lists as its nodes, unless it has nodes already."""
    if table.nodes or not config.hidden:
        return table
    numbers: list[int] = []
    for item in config.node_columns:
        ends = [table.find(end, _KEY).number for end in range_ends(item)]
        numbers += range(min(ends), max(ends) + 1)
    with_nodes = replace(table, nodes=tuple(table.find_all(numbers, _KEY)))
    if not with_nodes.beside_nodes:
        raise table.refusal(f"{_KEY} takes every column, so none is left as the target.")
    return with_nodes


def range_ends(item: str | int) -> list[str | int]:
    """Returns the first and the last column of a range such as 2..99 or pd1..pd8, or else the one column."""
    if isinstance(item, int) or _UP_TO not in item:
        return [item]
    ends = [end.strip() for end in item.split(_UP_TO, 1)]
    return [int(end) if end.isdecimal() else end for end in ends]


def with_arrays_as_nodes(table: Table, arrays: dict[str, NDArray[Any]]) -> Table:
    """Returns the table with these arrays as its nodes. Unlike its columns, they may be any number."""
    headings: list[str] = []
    contents: list[NDArray[Any]] = []
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            problem = f"the nodes in {quoted(name)} are not real numbers."
            raise table.refusal(problem, "Of a complex field, save the power, or each part as an array.")
        if len(table) not in (*array.shape[:1], *array.shape[-1:]):
            shape = " × ".join(map(str, array.shape))
            problem = f"{quoted(name)} ({shape}) does not have the {len(table):,} rows of the target."
            raise table.refusal(problem, "Save it as rows × nodes.")
        by_row = array if len(array) == len(table) else np.moveaxis(array, -1, 0)
        by_node = np.ascontiguousarray(by_row.reshape(len(table), -1).T)
        headings += [f"{name} {number}" for number in range(1, len(by_node) + 1)]
        contents += list(by_node)
    return replace(table, nodes=columns_of(headings, contents))


def refuse_nodes_among(table: Table, columns: list[Column], role: str) -> None:
    """Refuses a node that is also the target or a feature, since the score would not be the machine's."""
    nodes = set(table.nodes)
    for column in columns:
        if column in nodes:
            raise table.refusal(f"{column} is {role}, so it cannot be a node. Correct {_KEY}.")
