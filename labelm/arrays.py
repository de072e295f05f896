"""Short names for the array types, and the ways to take an array in and to hand one out."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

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


def as_numbers(given: object) -> NDArray[Any] | None:
    """Returns a copy as an array of numbers. None if it holds anything else, or its rows differ in length."""
    try:
        array = np.array(given)
    except ValueError:
        return None
    return array if array.dtype.kind in "biufc" else None
