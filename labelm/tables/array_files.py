"""Files that say themselves what their columns are: NumPy's, MATLAB's, ARFF and LIBSVM."""

import io
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm import limits
from labelm.errors import InputError
from labelm.tables.cells import clean, fold
from labelm.tables.grid import check_size, refusing_damage
from labelm.tables.table import Content, Table, columns_of
from labelm.tables.wording import listed, quoted

_TARGETS = {"y", "label", "labels", "target", "targets"}
_MOST_LISTED = 20  # a saved workspace may hold hundreds of arrays
_SERIES_FORMS = {
    r"^@problemname\b": "a .ts file of time series",
    r"^@attribute\s.*\srelational\s*$": "an ARFF file with a relational attribute",
}
ARFF_DATA = re.compile(r"\n@data\b.*", re.IGNORECASE)
LIBSVM = re.compile(r"(?:[-+.\d ]*+(?:#.*)?\n)*+[-+.\deE]++(?:[ \t]+\w+:[-+.\deE]++)++[ \t]*(?:#.*)?\n")


def read_arff(source: str, text: str) -> Table:
    """Returns the table of an ARFF file. Its relatives that nest a series in a cell are refused."""
    from scipy.io.arff import loadarff

    for pattern, form in _SERIES_FORMS.items():
        if re.search(pattern, text, re.IGNORECASE | re.MULTILINE):
            mend = "Save it as CSV, with a row for each series: its values, and then its class."
            raise InputError(f"{source}: this is {form}. {mend}")
    with refusing_damage(source, "ARFF file"):
        return table_of(source, {"": loadarff(io.StringIO(text))[0]})


def read_libsvm(source: str, text: str, names: Sequence[str]) -> Table:
    """Returns a LIBSVM file's table. It leaves out zeros, so a feature in `names` that it lacks is all 0."""
    from sklearn.datasets import load_svmlight_file

    with refusing_damage(source, "LIBSVM file"):
        x, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    counts_from_zero = 0 in x.indices or "feature 0" in names
    first = 0 if counts_from_zero else 1
    asked_for = [name for name in names if re.fullmatch(r"feature \d{1,9}", name)]
    end = x.shape[1]
    for name in asked_for:
        end = max(end, int(name.removeprefix("feature ")) + 1)
    check_size(source, len(y), end + 1 - first)
    x.resize(len(y), end)
    arrays = {f"feature {index}": values for index, values in enumerate(x.toarray().T) if index >= first}
    return replace(table_of(source, {"label": y} | arrays), target=1)


def read_arrays(source: str, data: bytes, names: Sequence[str]) -> list[Table]:
    """Returns the table of a NumPy or MATLAB file, or two if it holds x and y for training and for test."""
    from scipy.io import loadmat, whosmat
    from scipy.sparse import issparse

    file: Any = io.BytesIO(data)
    with refusing_damage(source, "NumPy or MATLAB file"):
        if data.startswith(b"MATLAB"):
            shapes = {name: shape for name, shape, _ in whosmat(file)}
            check_size(source, 0, 0, cells=sum(map(math.prod, shapes.values())))
            found = loadmat(file, squeeze_me=True)
            arrays = {}
            for name in shapes:
                arrays[name] = found[name].toarray() if issparse(found[name]) else np.asarray(found[name])
        else:
            found = np.load(file, allow_pickle=False)
            arrays = {"": found} if isinstance(found, np.ndarray) else dict(found)
        known = {fold(name): array for name, array in arrays.items()}
        if known.keys() >= {"xtrain", "ytrain", "xtest", "ytest"}:
            tables = []
            for side in ("train", "test"):
                pair = {"x": known[f"x{side}"], "y": known[f"y{side}"]}
                tables.append(_side_by_side(f"{source}, x_{side}", pair, []))
            return tables
        return [_side_by_side(source, arrays, names)]


def _side_by_side(source: str, arrays: dict[str, NDArray[Any]], names: Sequence[str]) -> Table:
    """Returns the main array, and beside it those with as many rows. `names` are asked for by the config."""
    arrays = {
        _as_asked_for(name, names, arrays): array.ravel() if array.size == len(array) else array
        for name, array in arrays.items()
        if array.ndim and array.size
    }
    if not arrays:
        raise InputError(f"{source}: holds no array. Save the features and the target as plain arrays.")
    shapes = {name: " × ".join(map(str, array.shape)) for name, array in arrays.items()}
    contents = ", ".join(f"{quoted(name)} ({shapes[name]})" for name in [*arrays][:_MOST_LISTED])
    wanted = [name for name in arrays if fold(name) in map(fold, names)]
    targets = [name for name in arrays if _stem(name) in _TARGETS]
    main = _main_array(arrays, wanted)

    lengths = _possible_row_counts(arrays, main, wanted)
    rows = min(lengths)
    order = sorted(
        arrays,
        key=lambda name: (name != main, name in targets, arrays[name].ndim == 1, _is_text(arrays[name])),
    )
    turned = {name: _rows_first(arrays[name], rows) for name in order}
    fitting = [name for name in order if len(turned[name]) == rows]
    others = [name for name in order if name not in fitting]
    if len(lengths) > 1 or set(others) & set(wanted or targets):
        mend = "Name arrays with a row for each sample in task.target and task.features."
        raise InputError(f"{source}: the arrays {contents} differ in length. {mend}")

    is_matrix = turned[main].ndim > 1
    table = table_of(source, {"" if name == main and is_matrix else name: turned[name] for name in fitting})
    if others:
        note = f"Left out the arrays {listed(others)}, which do not have {rows:,} rows."
        table = replace(table, notes=(note,))
    if turned[main].ndim > 2:
        table = replace(table, pixels=math.prod(turned[main].shape[1:]))
    return _with_doubts(table, {name: turned[name] for name in fitting}, contents, bool(others))


def _possible_row_counts(arrays: dict[str, NDArray[Any]], main: str, wanted: list[str]) -> set[int]:
    """Returns how many rows there may be. The other arrays tell along which of the main's axes they lie."""
    first_axis = arrays[main].shape[0]
    last_axis = arrays[main].shape[-1]
    shared = {}
    for name, array in arrays.items():
        if name == main:
            continue
        if first_axis in array.shape:
            shared[name] = first_axis
        elif last_axis in array.shape:
            shared[name] = last_axis
    of_the_wanted = {shared[name] for name in wanted if name in shared}
    return of_the_wanted or set(shared.values()) or {first_axis}


def _rows_first(array: NDArray[Any], rows: int) -> NDArray[Any]:
    return array if len(array) == rows else np.moveaxis(array, -1, 0)


def _with_doubts(table: Table, arrays: dict[str, NDArray[Any]], contents: str, has_others: bool) -> Table:
    """Returns the table with any doubt of its last column as the target. The main array comes first."""
    main, *candidates = arrays
    if arrays[main].ndim == 1 and _stem(main) != "x":
        candidates.insert(0, main)
    named = [name for name in candidates if _stem(name) in _TARGETS]
    labels = [name for name in candidates if _is_text(arrays[name])]
    if len(named or labels or candidates) > 1:
        doubt = f"holds the arrays {contents}, and their names do not tell their roles."
        vectors = tuple(clean(name) for name in candidates if table.named(name))
        if vectors and not has_others:
            return replace(table, target_doubt=doubt, possible_targets=vectors)
        columns = listed([column.name for column in table.columns])
        mend = "Name arrays of one length" if has_others else f"Name some of the columns {columns}"
        return replace(table, target_doubt=f"{doubt} {mend} in task.target and task.features.")
    last = [*arrays.values()][-1]
    if last.dtype.kind == "c" and not _is_text(last):
        parts = listed([column.name for column in table.columns[-2:]])
        doubt = f"the last array is complex. List its parts, such as {parts}, in task.target."
        return replace(table, target_doubt=doubt)
    return table


def _main_array(arrays: dict[str, NDArray[Any]], wanted: list[str]) -> str:
    """Returns the name of `x`, or else of the largest array. It must fit a named target and its features."""

    def fits(name: str) -> bool:
        return len(wanted) < 2 or all({*arrays[name].shape} & {*arrays[other].shape} for other in wanted)

    def merit(name: str) -> tuple[bool, bool, int, bool]:
        may_be_the_target = _stem(name) in _TARGETS or _is_text(arrays[name])
        return _stem(name) == "x", fits(name), arrays[name].size, not may_be_the_target

    return max(arrays, key=merit)


def _stem(name: str) -> str:
    """Returns `y` for `y`, `Y_train` and `ytest`."""
    return re.sub(r"^(train|test)(?=.)|(?<=.)(train|test)$", "", fold(name))


def _as_asked_for(name: str, names: Sequence[str], arrays: Collection[str]) -> str:
    """Returns the array's name. A test file's `ytest` stands in for the training's `y` or `ytrain`."""
    lacking = [each for each in names if fold(each) not in map(fold, arrays)]
    is_alone = [*map(_stem, arrays)].count(_stem(name)) == 1
    return next((each for each in lacking if is_alone and _stem(each) == _stem(name)), name)


def _is_text(array: NDArray[Any]) -> bool:
    """Returns whether the array is read as labels. So is a vector of a few complex symbols, as in QAM."""
    if array.dtype.kind == "c":
        return array.ndim == 1 and len(np.unique(array)) <= min(limits.CLASSES, len(array) / 2)
    return array.dtype.kind in "OSU"


def table_of(source: str, arrays: dict[str, NDArray[Any]]) -> Table:
    """Returns arrays of one length as columns. An image gives one for each pixel."""
    headings: list[str] = []
    contents: list[Content] = []
    for key, whole in arrays.items():
        for name, array in _parts(key, whole).items():
            width = math.prod(array.shape[1:])
            check_size(source, len(array), len(contents) + width)
            if name and width > 1:
                headings += [clean(f"{name} {number}") for number in range(1, width + 1)]
            else:
                headings += [clean(name)] * width
            for values in np.ascontiguousarray(array.reshape(len(array), width).T):
                is_real = values.dtype.kind in "biuf"
                contents.append(values if is_real else list(map(clean, values.astype(str).tolist())))
    return Table(source, columns_of(headings, contents))


def _parts(name: str, array: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Returns the fields of a record array, the two parts of complex numbers, or else the array itself."""
    if array.dtype.names:
        return {field: array[field] for field in array.dtype.names}
    if array.dtype.kind != "c":
        return {name: array}
    if _is_text(array):
        # Adding 0 turns −0 into 0, so that one symbol has one spelling.
        return {name: np.array([f"{symbol + 0:.6g}" for symbol in array.tolist()])}
    return {f"{name} real": array.real, f"{name} imag": array.imag}
