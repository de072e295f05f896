"""Files that say themselves what their columns are: NumPy's, MATLAB's, ARFF, LIBSVM and MNIST's IDX."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.io.arff import loadarff
from scipy.sparse import issparse

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import fold
from labelm.tables.grid import check_size, read_bytes, refusing_damage
from labelm.tables.named_arrays import side_by_side, table_of
from labelm.tables.table import Table

_NESTED_SERIES = re.compile(r"^@problemname\b|^@attribute\s.*\srelational\s*$", re.IGNORECASE | re.MULTILINE)
ARFF_DATA = re.compile(r"\n@data\b.*", re.IGNORECASE)
# Atomic groups, since Python 3.11.2 gets a group's possessive repeat wrong.
LIBSVM = re.compile(r"(?>(?:[-+.\d ]*+(?:#.*)?\n)*)[-+.\deE]++(?>(?:[ \t]+\w+:[-+.\deE]++)+)[ \t]*(?:#.*)?\n")
IDX_IMAGES = b"\0\0\x08\x03"
IDX_LABELS = b"\0\0\x08\x01"
"""An IDX file begins with two zeros, the code for bytes, and its number of axes."""


def read_arff(source: str, text: str) -> Table:
    """Returns the table of an ARFF file. Its relatives that nest a series in a cell are refused."""
    if _NESTED_SERIES.search(text):
        mend = "Save it as CSV, with a row for each series: its values, and then its class."
        raise InputError(f"{source}: this is a .ts file, or ARFF with a relational attribute. {mend}")
    with refusing_damage(source, "ARFF file"):
        return table_of(source, {"": loadarff(io.StringIO(text))[0]})


def read_libsvm(source: str, text: str, names: Sequence[str]) -> Table:
    """Returns a LIBSVM file's table. It leaves out zeros, so a feature in `names` that it lacks is all 0."""
    from sklearn.datasets import load_svmlight_file  # noqa: PLC0415 (too slow for `plan`)

    with refusing_damage(source, "LIBSVM file"):
        x, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    counts_from_zero = 0 in x.indices or "feature 0" in names
    first = 0 if counts_from_zero else 1
    asked_for = [int(name.split()[1]) for name in names if re.fullmatch(r"feature \d{1,9}", name)]
    end = max(x.shape[1], max(asked_for, default=-1) + 1)
    check_size(source, len(y), end + 1 - first)
    x.resize(len(y), end)
    arrays = {f"feature {index}": values for index, values in enumerate(x.toarray().T) if index >= first}
    return replace(table_of(source, {"label": y} | arrays), targets=(1,))


def read_arrays(source: str, data: bytes, config: TaskConfig, names: Sequence[str]) -> list[Table]:
    """Returns the table of a NumPy or MATLAB file, or two if it holds x and y for training and for test."""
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
        stems = {fold(stem): stem for stem in (*map(str, config.node_columns), "x", "y")}.values()
        split = [stem for stem in stems if known.keys() >= {fold(f"{stem}train"), fold(f"{stem}test")}]
        if "y" in split and len(split) > 1:
            tables = []
            for side in ("train", "test"):
                its_arrays = {stem: known[fold(stem + side)] for stem in split}
                tables.append(side_by_side(f"{source}, {split[0]}_{side}", its_arrays, config, []))
            return tables
        return [side_by_side(source, arrays, config, names)]


def read_idx(path: Path, data: bytes) -> Table:
    """Returns the images' pixels, and their labels if that file is there."""
    if data.startswith(IDX_LABELS):
        raise InputError(f"{path}: holds only labels. Name the file of the images, which lies beside it.")
    images = _idx_array(path, data)
    pixels = images.shape[1] * images.shape[2]
    labels_path = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    if labels_path == path or not labels_path.exists():
        doubt = "holds only images. Put their labels beside them, with `labels` and `idx1` in the name."
        return replace(table_of(str(path), {"": images}), pixels=pixels, doubt=InputError(f"{path}: {doubt}"))
    labels = _idx_array(labels_path, read_bytes(labels_path))
    if labels.shape != (len(images),):
        raise InputError(f"{labels_path}: does not hold one label for each of the {len(images):,} images.")
    return replace(table_of(str(path), {"": images, "label": labels}), pixels=pixels)


def _idx_array(path: Path, data: bytes) -> NDArray[np.uint8]:
    with refusing_damage(str(path), "IDX file"):
        axes = data[3]
        shape = np.frombuffer(data, ">u4", axes, offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * axes).reshape(shape.tolist())
