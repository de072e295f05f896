"""IDX, the form in which MNIST is published: images in one file, and their labels in another beside it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labelm.errors import InputError
from labelm.tables.grid import read_bytes, refusing_damage
from labelm.tables.named_arrays import table_of
from labelm.tables.table import Table

IMAGES = b"\0\0\x08\x03"
LABELS = b"\0\0\x08\x01"
"""A file begins with two zeros, the code for bytes, and its number of axes."""


def read_idx(path: Path, data: bytes) -> Table:
    """Returns the images' pixels, and their labels if that file is there."""
    if data.startswith(LABELS):
        raise InputError(f"{path}: holds only labels. Name the file of the images, which lies beside it.")
    images = _array(path, data)
    pixels = images.shape[1] * images.shape[2]
    labels_path = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    if labels_path == path or not labels_path.exists():
        doubt = "holds only images. Put their labels beside them, with `labels` and `idx1` in the name."
        return replace(table_of(str(path), {"": images}), pixels=pixels, doubt=InputError(f"{path}: {doubt}"))
    labels = _array(labels_path, read_bytes(labels_path))
    if labels.shape != (len(images),):
        raise InputError(f"{labels_path}: does not hold one label for each of the {len(images):,} images.")
    return replace(table_of(str(path), {"": images, "label": labels}), pixels=pixels)


def _array(path: Path, data: bytes) -> NDArray[np.uint8]:
    with refusing_damage(str(path), "IDX file"):
        axes = data[3]
        shape = np.frombuffer(data, ">u4", axes, offset=4)
        return np.frombuffer(data, np.uint8, offset=4 + 4 * axes).reshape(shape.tolist())
