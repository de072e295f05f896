"""The arrays, lists or DataFrames of `data=(x, y)` as a table, so that they meet the checks of any file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import clean, fold, from_number
from labelm.tables.files import as_configured
from labelm.tables.grid import check_size
from labelm.tables.load import task_from
from labelm.tables.table import Content, Table, columns_of
from labelm.tables.wording import listed, quoted
from labelm.tasks import Task
from labelm.wording import counted

_SOURCE = "data=(x, y)"


def task_of_arrays(data: Any, config: TaskConfig, seed: int, hidden: Any = None) -> tuple[Task, TaskConfig]:
    """Returns the task of a pair (x, y), and the config with y's columns as its target.

    `hidden` is rows × nodes, for a layer that was recorded elsewhere. Then x may be None.
    """
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise InputError(f"data is a {type(data).__name__}, and not a pair. Give data=(x, y).")
    y = _frame("y", data[1])
    x = y.iloc[:, :0] if data[0] is None and hidden is not None else _paired("x", data[0], y, data[1])
    check_size(_SOURCE, len(x), x.shape[1] + y.shape[1])

    headings = _headings(x)
    contents = _contents("x", x)
    target_names = _target_names(y, headings)
    for name, content in zip(target_names, _contents("y", y), strict=True):
        if name not in headings:
            headings.append(name)
            contents.append(content)
        elif not pd.Series(content).equals(pd.Series(contents[headings.index(name)])):
            raise InputError(f"{_SOURCE}: two different columns are named {quoted(name)}. Rename one.")
    columns = columns_of(headings, contents, config.decimal or ".")
    is_image = getattr(data[0], "ndim", 0) > 2
    table = Table(_SOURCE, columns, pixels=x.shape[1] if is_image else 0, inputs=x.shape[1])
    if hidden is not None:
        nodes = _paired("hidden", hidden, y, data[1])
        check_size(_SOURCE, len(nodes), 0, cells=nodes.size)
        names = [heading or f"node {number}" for number, heading in enumerate(_headings(nodes), 1)]
        table = replace(table, nodes=columns_of(names, _contents("hidden", nodes), config.decimal or "."))
    table = as_configured(table, config)

    for wanted in config.target_columns:
        if table.find(wanted, "task.target").heading not in target_names:
            problem = f"task.target asks for column {wanted!r}, but y holds {listed(target_names)}."
            raise table.refusal(problem, "Remove task.target.")
    if not config.target:
        target = tuple(target_names) if len(target_names) > 1 else target_names[0]
        config = config.model_copy(update={"target": target})
    return task_from([table], config, seed), config


def _frame(name: str, given: Any) -> pd.DataFrame:
    """Returns rows × columns. An image is flattened into a row."""
    mend = "Give an array, a list, a DataFrame or a Series, with one row for each sample."
    try:
        frame = _as_frame(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{_SOURCE}: {name} is no table ({error}). {mend}") from error
    if frame.empty:
        raise InputError(f"{_SOURCE}: {name} is empty. {mend}")
    return frame


def _as_frame(given: Any) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame | pd.Series | Mapping):
        return pd.DataFrame(given)
    if issparse(given):
        sparse: Any = given
        check_size(_SOURCE, sparse.shape[0], sparse.shape[-1])
        given = sparse.toarray()
    # As objects, the numbers and the gaps in a list stay what they are, even beside text.
    array = np.array(given, object) if isinstance(given, list | tuple) else np.asanyarray(given)
    if array.ndim == 0:
        raise TypeError(f"it is a {type(given).__name__}")
    if array.dtype.names or not array.size:
        return pd.DataFrame(array.ravel())
    return pd.DataFrame(array.reshape(len(array), -1)).infer_objects()


def _paired(name: str, given: Any, y: pd.DataFrame, y_as_given: Any) -> pd.DataFrame:
    """Returns rows × columns, or refuses rows that do not go with those of y."""
    x = _frame(name, given)
    if len(x) != len(y):
        raise InputError(
            f"{_SOURCE}: {name} has {counted(len(x), 'row')} and y has {len(y):,}. "
            "Give each one row for each sample."
        )
    both_have_an_index = all(isinstance(each, pd.DataFrame | pd.Series) for each in (given, y_as_given))
    if both_have_an_index and not x.index.equals(y.index) and set(x.index) == set(y.index):
        raise InputError(
            f"{_SOURCE}: {name} and y have the same index in different orders. "
            f"Give y.loc[{name}.index], or y.to_numpy() to pair the rows by position."
        )
    return x


def _headings(frame: pd.DataFrame) -> list[str]:
    """Returns the columns' names. The numbers from 0 that pandas gives by default are none."""
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        return [""] * frame.shape[1]
    return [clean(str(name)) for name in frame.columns]


def _target_names(y: pd.DataFrame, x_headings: list[str]) -> list[str]:
    """Returns the names of y's columns. Those that have none get one that x does not use."""
    is_taken = any(fold(heading).rstrip("0123456789") == "y" for heading in x_headings)
    stem = "target" if is_taken else "y"
    headings = _headings(y)
    if len(headings) == 1:
        return [headings[0] or stem]
    return [heading or f"{stem} {number}" for number, heading in enumerate(headings, 1)]


def _contents(name: str, frame: pd.DataFrame) -> list[Content]:
    contents: list[Content] = []
    for _, column in frame.items():
        if column.dtype.kind == "c":
            raise InputError(f"{_SOURCE}: {name} holds complex numbers. Give each part a column of its own.")
        if column.dtype.kind not in "biuf":
            contents.append([_cell(name, value) for value in column])
        elif column.hasnans:
            contents.append(column.to_numpy(float, na_value=np.nan))
        else:
            contents.append(column.to_numpy())
    return contents


def _cell(name: str, value: Any) -> str:
    """Returns the text that a file would hold for this value."""
    if pd.api.types.is_list_like(value):
        raise InputError(
            f"{_SOURCE}: the rows of {name} differ in length, or a cell holds several values. "
            "Give every row one value for each column."
        )
    if pd.isna(value):
        return ""
    return from_number(float(value)) if isinstance(value, float | np.floating) else clean(str(value))
