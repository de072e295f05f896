"""Between a file's contents, a flat dict, and the bytes of an HDF5 file.

Files are laid out in memory, so that HDF5 itself never writes to the disk and cannot leave half a change.
"""

import io
import json
import math
import platform
import zlib
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np

from labelm import limits
from labelm.errors import InputError
from labelm.session import layout
from labelm.session.layout import FORMAT_VERSION
from labelm.session.records import Contents, flatten

_UNITS = {"_db": "dB", "_dbm": "dBm", "_ghz": "GHz", "_thz": "THz", "_rad": "rad", "_s": "s", "_ms": "ms"}
_PACKAGES = ("labelm", "numpy", "scipy", "h5py", "scikit-learn", "pandas", "pyvisa", "pyvisa-py")
_version = cache(version)
MISFITS = (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""What work on a file's contents raises when they are not as labelm writes them."""
_UNDATED = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
_UNDATED.set_obj_track_times(False)
_WITH_ITS_GROUPS = h5py.h5p.create(h5py.h5p.LINK_CREATE)
_WITH_ITS_GROUPS.set_create_intermediate_group(True)


def header(kind: str, *, simulated: bool) -> Contents:
    """What every file of labelm's starts with."""
    software = {"python": platform.python_version(), "platform": platform.platform()}
    return {
        layout.VERSION.path: FORMAT_VERSION,
        layout.KIND.path: kind,
        layout.SIMULATED.path: simulated,
        layout.CREATED.path: datetime.now(UTC).isoformat(timespec="seconds"),
        **flatten(layout.SOFTWARE.path, software | {package: _version(package) for package in _PACKAGES}),
    }


def render(contents: Contents) -> tuple[memoryview, dict[str, int]]:
    """The file's bytes, and where each dataset's values begin in them. Datasets lie in the dict's order."""
    image = io.BytesIO()
    offsets = {}
    # The hidden layer stands still once there are results.
    changing = layout.IN_PLACE - ({layout.HIDDEN.path} if layout.SUMMARY.path in contents else set())
    stored = {key: _storable(value) for key, value in contents.items() if key != layout.CHECKSUMS.path}
    sums = {key: _checksum(value) for key, value in stored.items() if key not in changing}
    stored[layout.CHECKSUMS.path] = json.dumps(sums)
    attributes = {key: stored.pop(key) for key in list(stored) if "@" in key}
    with h5py.File(image, "w", libver="earliest") as file:
        for path, value in stored.items():
            dataset = _new_dataset(file, path, value)
            offsets[path] = dataset.get_offset()
            unit = layout.UNITS.get(path) or _UNITS.get("_" + path.rpartition("_")[2])
            if unit:
                h5py.HLObject(dataset).attrs["unit"] = unit
        for key, value in attributes.items():
            path, _, name = key.partition("@")
            owner = file.get(path or "/")
            (file.create_group(path) if owner is None else owner).attrs[name] = value
    return image.getbuffer(), offsets


def _new_dataset(file: h5py.File, path: str, value: object) -> h5py.h5d.DatasetID:
    """Does what `create_dataset` does, in a quarter of its time. A run renders its file at each decision."""
    values = np.asarray(value, h5py.string_dtype() if isinstance(value, str) else None, order="C")
    stored_type = h5py.h5t.py_create(values.dtype, logical=True)
    space = h5py.h5s.create_simple(values.shape)
    dataset = h5py.h5d.create(file.id, path.encode(), stored_type, space, _UNDATED, _WITH_ITS_GROUPS)
    dataset.write(space, space, values)
    return dataset


def read_contents(path: Path) -> Contents:
    """Read a whole file of labelm's, which may be someone else's, or still being written."""
    try:
        if path.stat().st_size > limits.SESSION_BYTES:
            raise InputError(f"{path}: larger than the {limits.SESSION_BYTES:,} bytes that labelm opens.")
        image = io.BytesIO(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    try:
        with h5py.File(image, "r") as file:
            _check_version(file, path)
            return _read_all(file, path)
    except (OSError, KeyError, ValueError, RuntimeError, TypeError, OverflowError) as error:
        if "signature not found" in str(error) or not image.getbuffer():
            raise InputError(f"{path}: not an HDF5 file. Give a .h5 file that labelm wrote.") from error
        raise InputError(f"{path}: truncated or damaged ({error}). Copy it again from its source.") from error


def altered_keys(contents: Contents) -> list[str] | None:
    """Returns the keys that are not as they were written, or None if the file has no checksums."""
    if layout.CHECKSUMS.path not in contents:
        return None
    try:
        sums = dict(json.loads(contents[layout.CHECKSUMS.path]))
    except (ValueError, TypeError, RecursionError):
        return [layout.CHECKSUMS.path]
    return [key for key in sums if key not in contents or _checksum(_storable(contents[key])) != sums[key]]


def _checksum(stored: object) -> int:
    values = np.asarray(_plain(stored))
    data = (
        ascii(values.tolist()).encode() if values.dtype.kind in "OU" or not values.size else values.tobytes()
    )
    return zlib.crc32(data)


def _check_version(file: h5py.File, path: Path) -> None:
    found = file.attrs.get("format_version")
    if isinstance(found, np.integer) and found > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {found}, newer than this labelm's {FORMAT_VERSION}. Upgrade labelm."
        )
    if not isinstance(found, np.integer) or "kind" not in file.attrs:
        raise InputError(
            f"{path}: an HDF5 file, but not one that labelm wrote: it has no format_version and kind."
        )


def _read_all(file: h5py.File, path: Path) -> Contents:
    """h5py's low-level calls take a third of the time of its objects, which counts in a list of sessions."""
    links: dict[bytes, int] = {}
    file.id.links.visit(lambda name, link: links.__setitem__(name, link.type), info=True)
    contents: Contents = {f"@{name}": _plain(value) for name, value in file.attrs.items()}
    size = 0
    for encoded, link_type in links.items():
        name = encoded.decode()
        item = h5py.h5o.open(file.id, encoded) if link_type == h5py.h5l.TYPE_HARD else None
        is_dataset = isinstance(item, h5py.h5d.DatasetID)
        if item is None or (is_dataset and _lies_elsewhere(item)):
            raise InputError(f"{path}: /{name} links to other data. labelm writes no links and follows none.")
        if h5py.h5a.get_num_attrs(item):
            attributes = h5py.HLObject(item).attrs
            contents |= {f"{name}@{key}": _plain(attributes[key]) for key in attributes}
        if is_dataset:
            shape = item.shape
            dtype = item.dtype
            size += math.prod(shape) * dtype.itemsize
            if size > limits.SESSION_BYTES:
                raise InputError(
                    f"{path}: holds more than the {limits.SESSION_BYTES:,} bytes that labelm opens."
                )
            values = np.zeros(shape, dtype)
            item.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
            if dtype.kind == "O":
                values.flat[:] = list(map(bytes.decode, values.flat))
            contents[name] = _plain(values[()])
    return contents


def _lies_elsewhere(dataset: h5py.h5d.DatasetID) -> bool:
    if dataset.get_offset() is not None:  # it is one block of this file, which is the quicker to tell
        return False
    storage = dataset.get_create_plist()
    return bool(storage.get_layout() == h5py.h5d.VIRTUAL or storage.get_external_count())


def _storable(value: object) -> object:
    if isinstance(value, str):
        return value.replace("\0", " ").encode(errors="backslashreplace").decode()
    if isinstance(value, tuple) and all(isinstance(item, str) for item in value):
        return np.array([_storable(item) for item in value], dtype=h5py.string_dtype())
    return value


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        return tuple(value.tolist())
    return value.item() if isinstance(value, np.generic) else value
