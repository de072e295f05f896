"""Files that say themselves what their columns are: NumPy's, MATLAB's, ARFF and LIBSVM."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm.errors import InputError
from labelm.tables.cells import clean, fold
from labelm.tables.grid import check_size, refusing_damage
from labelm.tables.table import Content, Table, columns_of
from labelm.tables.wording import listed

_TARGETS = {"y", "label", "labels", "target", "targets"}
ARFF_DATA = re.compile(r"\n@data\b.*", re.IGNORECASE)
LIBSVM = re.compile(r"(?:[-+.\d ]*+(?:#.*)?\n)*+[-+.\deE]++(?:[ \t]+\w+:[-+.\deE]++)++[ \t]*(?:#.*)?\n")


def read_arff(source: str, text: str) -> Table:
    from scipy.io.arff import loadarff

    with refusing_damage(source, "ARFF file"):
        return table_of(source, {"": loadarff(io.StringIO(text))[0]})


def read_libsvm(source: str, text: str, names: Sequence[str]) -> Table:
    """The format leaves out zeros, so a feature among `names` that the file never mentions is all zeros."""
    from sklearn.datasets import load_svmlight_file

    with refusing_damage(source, "LIBSVM file"):
        x, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    first = int(0 not in x.indices and "feature 0" not in names)
    end = max([x.shape[1], *(int(name[8:]) + 1 for name in names if re.fullmatch(r"feature \d{1,9}", name))])
    check_size(source, len(y), end + 1 - first)
    x.resize(len(y), end)
    arrays = {f"feature {index}": values for index, values in enumerate(x.toarray().T) if index >= first}
    return replace(table_of(source, {"label": y} | arrays), target=1)


def read_arrays(source: str, data: bytes, names: Sequence[str]) -> list[Table]:
    from scipy.io import loadmat, whosmat
    from scipy.sparse import issparse

    file: Any = io.BytesIO(data)
    with refusing_damage(source, "NumPy or MATLAB file"):
        if data.startswith(b"MATLAB"):
            shapes = {name: shape for name, shape, _ in whosmat(file)}
            check_size(source, 0, 0, cells=sum(map(math.prod, shapes.values())))
            found = loadmat(file, squeeze_me=True)
            arrays = {n: found[n].toarray() if issparse(found[n]) else np.asarray(found[n]) for n in shapes}
        else:
            found = np.load(file, allow_pickle=False)
            arrays = {"": found} if isinstance(found, np.ndarray) else dict(found)
        known = {fold(name): array for name, array in arrays.items()}
        if known.keys() >= {"xtrain", "ytrain", "xtest", "ytest"}:
            sides = {side: {n: known[n + side] for n in "xy"} for side in ("train", "test")}
            return [_side_by_side(f"{source}, x_{side}", pair, []) for side, pair in sides.items()]
        return [_side_by_side(source, arrays, names)]


def _side_by_side(source: str, arrays: dict[str, NDArray[Any]], names: Sequence[str]) -> Table:
    """The main array, and beside it those with as many rows. They tell along which of its axes rows lie."""
    arrays = {n: a.ravel() if a.size == len(a) else a for n, a in arrays.items() if a.ndim and a.size}
    if not arrays:
        raise InputError(f"{source}: holds no array. Save the features and the target as plain arrays.")
    main, wanted = max(arrays, key=lambda name: (fold(name) == "x", arrays[name].size)), {*map(fold, names)}
    axes = arrays[main].shape[-1], arrays[main].shape[0]
    shared = {name: n for name, a in arrays.items() for n in axes if name != main and n in a.shape}
    lengths = {shared[name] for name in shared if fold(name) in wanted} or {*shared.values()} or {axes[1]}
    rows = min(lengths)
    order = sorted(arrays, key=lambda name: (name != main, fold(name) in _TARGETS, arrays[name].ndim == 1))
    turned = {n: arrays[n] if len(arrays[n]) == rows else np.moveaxis(arrays[n], -1, 0) for n in order}
    fitting = {"" if n == main and a.ndim > 1 else n: a for n, a in turned.items() if len(a) == rows}
    others = [name for name, array in turned.items() if len(array) != rows]
    if len(lengths) > 1 or {*map(fold, others)} & (wanted | _TARGETS):
        mend = "Give the target a value for each row, and name it in task.target."
        raise InputError(f"{source}: the arrays {listed(order)} differ in length. {mend}")
    note = f"Left out the arrays {listed(others)}, which do not have {rows:,} rows."
    pixels = math.prod(turned[main].shape[1:]) if turned[main].ndim > 2 else 0
    return replace(table_of(source, fitting), notes=(note,) if others else (), pixels=pixels)


def table_of(source: str, arrays: dict[str, NDArray[Any]]) -> Table:
    """Arrays of one length as columns. Records give one for each field, and images one for each pixel."""
    headings: list[str] = []
    contents: list[Content] = []
    for key, whole in arrays.items():
        for name, array in [(field, whole[field]) for field in whole.dtype.names or ()] or [(key, whole)]:
            width = math.prod(array.shape[1:])
            check_size(source, len(array), len(contents) + width)
            headings += [clean(name and (f"{name} {n + 1}" if width > 1 else name)) for n in range(width)]
            for values in np.ascontiguousarray(array.reshape(len(array), width).T):
                is_real = values.dtype.kind in "biuf"
                contents.append(values if is_real else list(map(clean, values.astype(str).tolist())))
    return Table(source, columns_of(headings, contents))
