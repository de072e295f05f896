"""Checking what a procedure hands to the bench, and turning it into plain values."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from labelm.arrays import Floats, as_numbers
from labelm.errors import InputError
from labelm.optics import LINES, NODES, SPAN, Filter
from labelm.wording import counted

ByLine = Mapping[int, float] | Sequence[float] | Floats | float
"""A value for each line that is named, for each of `Bench.lines`, or for all."""

_LONGEST_NAME = 200
_MOST_READINGS = 1000  # as for the config's `averaging`


def checked_filter(port: Mapping[int, int] | int, attenuation_db: ByLine, phase_rad: ByLine) -> Filter:
    """Returns the filter that has these ports, attenuations and phases."""
    attenuations_db = _over_lines("attenuation_db", attenuation_db)
    ports = _over_lines("port", port)
    if attenuations_db.min() < 0:
        raise InputError(
            f"attenuation_db is {attenuations_db.min():g}. It is a loss, and cannot be negative."
        )
    if (ports % 1).any():
        raise InputError("port must be a whole number.")
    return Filter.passing(ports, 10 ** (-attenuations_db / 10), _over_lines("phase_rad", phase_rad))


def _over_lines(name: str, values: ByLine) -> Floats:
    """Returns a value for each of `LINES`. Those that are not named get 0."""
    if isinstance(values, Sequence | np.ndarray) and not isinstance(values, str) and np.ndim(values):
        if len(values) != len(NODES):
            raise InputError(
                f"{name} has {counted(len(values), 'value')}. Give one for each of the 31 bench.lines."
            )
        values = dict(zip(NODES.tolist(), values, strict=True))
    if not isinstance(values, Mapping):
        return np.full(len(LINES), checked_number(name, values))
    result = np.zeros(len(LINES))
    for line, value in values.items():
        if not isinstance(line, Integral) or abs(line) >= SPAN:
            raise InputError(
                f"{name} names line {line!r}. Lines are whole numbers from {1 - SPAN} to {SPAN - 1}."
            )
        result[line + SPAN] = checked_number(name, value)
    return result


def checked_number(name: str, value: object) -> float:
    """Returns the value as a float, if it is a finite number. `name` is for the error."""
    if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
        raise InputError(f"{name} is {value!r}. Give a finite number.")
    return float(value)


def checked_readings(readings: object) -> int:
    """Returns how many readings a step is to take, if it can take so many."""
    if not isinstance(readings, Integral) or not 1 <= int(readings) <= _MOST_READINGS:
        raise InputError(f"readings is {readings!r}. Give a whole number from 1 to {_MOST_READINGS}.")
    return int(readings)


def checked_name(name: str) -> str:
    """Returns the name, if a session can keep something under it."""
    is_plain = (
        isinstance(name, str) and name.isprintable() and name.strip(". ") and not {"/", "@"} & set(name)
    )
    if not is_plain or len(name.encode()) > _LONGEST_NAME:
        raise InputError(f"{name!r} is no name. Give up to {_LONGEST_NAME} bytes of text, without / or @.")
    return name


def checked_array(name: object, values: object) -> Any:
    """Returns the values as a number or an array of numbers, if a session can keep them."""
    array = as_numbers(values)
    if array is None:
        raise InputError(f"{name}: only a number, or an array of numbers, can be kept. `note` keeps text.")
    return array if array.ndim else array.item()
