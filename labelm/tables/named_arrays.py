"""From named arrays to a table: which are the features and the target, and along which axis the rows lie."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm import limits
from labelm.config import TaskConfig
from labelm.errors import InputError, question
from labelm.tables.cells import clean, fold
from labelm.tables.grid import check_size
from labelm.tables.table import Content, Table, closest, columns_of
from labelm.tables.wording import can_be_pasted, listed, quoted

Arrays = dict[str, NDArray[Any]]

_TARGETS = {"y", "label", "labels", "target", "targets"}
_INPUTS = {"x", "input", "inputs", "features"}
_MOST_LISTED = 20  # a saved workspace may hold hundreds of arrays


def side_by_side(source: str, found: Arrays, config: TaskConfig, names: Sequence[str]) -> Table:
    """Returns the features' arrays, then the target's, then any others that have as many rows.

    `names` are the columns that the table should have, beside those in the config. The arrays that
    `task.hidden` names become its nodes.
    """
    hidden = [closest(str(item), found) for item in config.node_columns]
    nodes = {name: found[name] for name in hidden if name}
    are_columns = len(found) == 1  # of a whole table
    if len(nodes) < len(hidden) and not are_columns:
        raise InputError(
            f"{source}: task.hidden names an array that is not there. It holds {_shapes(found)}."
        )
    others = {name: array for name, array in found.items() if name not in nodes}
    table = _table_of_found(source, others, config, names, has_nodes=bool(nodes))
    by_row = _with_rows(len(table), nodes)
    for name in nodes:
        if name not in by_row or nodes[name].dtype.kind not in "biuf":
            problem = f"{_shapes({name: nodes[name]})} is not {len(table):,} rows × nodes of real numbers."
            raise table.refusal(problem, "Of a complex field, save the power, or each part as an array.")
    return replace(table, nodes=table_of(source, by_row, are_nodes=True).columns)


def _table_of_found(
    source: str, found: Arrays, config: TaskConfig, names: Sequence[str], *, has_nodes: bool
) -> Table:
    names = [*names, *map(str, config.target_columns), *map(str, config.feature_columns)]
    arrays = {}
    for name, array in found.items():
        if array.ndim and array.size:
            is_vector = array.size == len(array)
            arrays[_as_asked_for(name, names, found)] = array.ravel() if is_vector else array
    if not arrays:
        raise InputError(f"{source}: holds no array. Save the features and the target as plain arrays.")
    listed_features = _named(config.feature_columns, arrays)
    targets = _named(config.target_columns, arrays) if config.target else _likely_targets(arrays)
    features = listed_features
    if has_nodes:  # any other array may hold further nodes, which would make nonsense of the baselines
        targets = targets or [name for name in arrays if not config.target and _stem(name) in _TARGETS]
        features = features or [name for name in arrays if _stem(name) in _INPUTS] or targets
    features = features or _likely_features(arrays, targets)

    main = arrays[features[0]]
    rows = len(main)
    if targets and rows not in arrays[targets[0]].shape:
        rows = main.shape[-1]  # MATLAB's users often give each sample a column
    fitting = _with_rows(rows, {name: arrays[name] for name in [*features, *targets, *arrays]})
    table = table_of(source, fitting, unnamed=features[0] if main.ndim > 1 else None)
    if main.ndim > 2:
        table = replace(table, pixels=main.size // rows)
    spare = [name for name in arrays if name not in (*features, *targets)]
    if spare and config.features is None:
        note = f"The arrays {listed(spare)} are not among the features, unless task.features lists them."
        table = replace(table, notes=(note,), inputs=sum(each.array not in spare for each in table.columns))

    target_is_open = len(arrays) > 1 and not config.target and len(targets) != 1
    if not fitting.keys() >= {*(arrays if target_is_open else features), *targets}:
        return replace(table, doubt=_what_to_save(source, arrays, config))
    if target_is_open:
        choices = targets or [name for name in arrays if name not in listed_features]
        return replace(table, doubt=_which(source, arrays, "Which is the target?", "task.target={}", choices))
    if len(features) > 1 and main.ndim > 1 and not config.features:
        doubt = _which(source, arrays, "Which holds the features?", "task.features=[{}]", features)
        return replace(table, doubt=doubt)
    return replace(table, targets=tuple(each.number for each in table.columns if each.array in targets))


def _with_rows(rows: int, arrays: Arrays) -> Arrays:
    """Returns the arrays that have so many rows along their first or their last axis, with that one first."""
    return {
        name: array if len(array) == rows else np.moveaxis(array, -1, 0)
        for name, array in arrays.items()
        if rows in (*array.shape[:1], *array.shape[-1:])
    }


def _named(items: Sequence[str | int], arrays: Arrays) -> list[str]:
    """Returns the arrays that the config's items name, whole or by one of their columns."""
    found = (closest(str(item), arrays) or closest(_array_of(str(item)), arrays) for item in items)
    return [name for name in dict.fromkeys(found) if name]


def _likely_targets(arrays: Arrays) -> list[str]:
    """Returns the arrays that are named as a target, or hold labels, or else the only one beside a matrix."""
    if len(arrays) == 1:  # a whole table, whose last column is the target
        return []
    named = [name for name in arrays if _stem(name) in _TARGETS]
    labels = [name for name in arrays if _is_text(arrays[name])]
    rest = [name for name in arrays if name not in _likely_features(arrays, [])]
    return named or labels or rest


def _likely_features(arrays: Arrays, targets: list[str]) -> list[str]:
    """Returns the matrix `x`, or else the largest arrays beside the target. A lone series is its own past."""
    others = [name for name in arrays if name not in targets] or targets
    named = [name for name in others if _stem(name) == "x" and arrays[name].ndim > 1]
    largest = max(arrays[name].size for name in others)
    return named or [name for name in others if arrays[name].size == largest]


def _which(source: str, arrays: Arrays, asked: str, line: str, choices: list[str]) -> InputError:
    """Returns the question whose answers are `line` with each of the choices in it."""
    answers = {line.format(name): _shapes({name: arrays[name]}) for name in choices if can_be_pasted(name)}
    doubt = f"{source}: the names of its arrays do not tell their roles."
    if not answers:
        return InputError(f"{doubt} Save the features as x and the target as y.")
    return question(f"{doubt} {asked}", answers)


def _what_to_save(source: str, arrays: Arrays, config: TaskConfig) -> InputError:
    mend = "Save x and y with one row for each sample, and a sample's several values side by side in its row"
    if not (config.target and config.features):
        mend += ", or name such arrays in task.target and task.features"
    return InputError(f"{source}: the arrays {_shapes(arrays)} differ in length. {mend}.")


def _shapes(arrays: Arrays) -> str:
    described = [f"{quoted(name)} ({' × '.join(map(str, array.shape))})" for name, array in arrays.items()]
    return ", ".join(described[:_MOST_LISTED])


def _array_of(column: str) -> str:
    """Returns `rx` for `rx 2`, `rx real` and `rx imag 2`, as `table_of` names the columns of `rx`."""
    return re.sub(r"( real| imag)?( \d+)?$", "", column)


def _stem(name: str) -> str:
    """Returns `y` for `y`, `Y_train` and `ytest`."""
    return re.sub(r"^(train|test)(?=.)|(?<=.)(train|test)$", "", fold(name))


def _as_asked_for(name: str, names: Sequence[str], arrays: Arrays) -> str:
    """Returns the array's name. A test file's `ytest` stands in for the training's `y` or `ytrain`."""
    lacking = [each for each in map(_array_of, names) if not closest(each, arrays)]
    is_alone = [*map(_stem, arrays)].count(_stem(name)) == 1
    return next((each for each in lacking if is_alone and _stem(each) == _stem(name)), name)


def _is_text(array: NDArray[Any]) -> bool:
    """Returns whether the array is read as labels. So is a vector of a few complex symbols, as in QAM."""
    if array.dtype.kind == "c":
        return array.ndim == 1 and len(np.unique(array)) <= min(limits.CLASSES, len(array) / 2)
    return array.dtype.kind in "OSU"


def table_of(source: str, arrays: Arrays, unnamed: str | None = None, *, are_nodes: bool = False) -> Table:
    """Returns arrays of one length as columns. Those of `unnamed` get no heading. Nodes may be any number."""
    headings: list[str] = []
    contents: list[Content] = []
    origins: list[str] = []
    for key, whole in arrays.items():
        for name, array in _parts("" if key == unnamed else key, whole).items():
            width = math.prod(array.shape[1:])
            check_size(source, len(array), 1 if are_nodes else len(contents) + width)
            origins += [key] * width
            if name and width > 1:
                headings += [clean(f"{name} {number}") for number in range(1, width + 1)]
            else:
                headings += [clean(name)] * width
            for values in np.ascontiguousarray(array.reshape(len(array), width).T):
                is_real = values.dtype.kind in "biuf"
                contents.append(values if is_real else list(map(clean, values.astype(str).tolist())))
    pairs = zip(columns_of(headings, contents), origins, strict=True)
    return Table(source, tuple(replace(column, array=origin) for column, origin in pairs))


def _parts(name: str, array: NDArray[Any]) -> Arrays:
    """Returns the fields of a record array, the two parts of complex numbers, or else the array itself."""
    if array.dtype.names:
        return {field: array[field] for field in array.dtype.names}
    if array.dtype.kind != "c":
        return {name: array}
    if _is_text(array):
        # Adding 0 turns −0 into 0, so that one symbol has one spelling.
        return {name: np.array([f"{symbol + 0:.6g}" for symbol in array.tolist()])}
    return {f"{name} real": array.real, f"{name} imag": array.imag}
