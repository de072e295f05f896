"""Short names for the array types, and the way to hand out an array that must not change."""

from dataclasses import fields, is_dataclass, replace
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Value = TypeVar("Value")


def read_only(value: Value) -> Value:
    """Returns a view of an array that cannot be written to, or a dataclass whose arrays are such views."""
    if isinstance(value, np.ndarray):
        view = value.view()
        view.flags.writeable = False
        return cast(Value, view)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: read_only(getattr(value, field.name)) for field in fields(value)}
        return cast(Value, replace(value, **parts))
    return value
