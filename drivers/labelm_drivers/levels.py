"""From the unit in which an instrument answers to one that is linear in optical power."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labelm_drivers import options

LevelUnit = Literal["V", "A", "W", "mW", "dBm"]
_OVERLOAD_DBM = 100.0  # no meter reads 10 MW, so this is its way to say overrange


def linear_unit(option: str, unit: LevelUnit) -> str:
    """Returns the unit of what `linear` gives."""
    options.one_of(option, unit, get_args(LevelUnit))
    return "W" if unit in ("mW", "dBm") else unit


def linear(levels: ArrayLike, unit: LevelUnit) -> NDArray[np.float64]:
    """Returns dBm and mW as watts, and the other units as they are."""
    values = np.array(levels, dtype=np.float64)
    if unit == "dBm":
        return np.where(values > _OVERLOAD_DBM, np.inf, 1e-3 * 10 ** (np.minimum(values, _OVERLOAD_DBM) / 10))
    return 1e-3 * values if unit == "mW" else values
