"""A spectrum that an analyser has saved: a table of wavelength or frequency against level."""

import re
from pathlib import Path

import numpy as np

from labelm.arrays import Floats
from labelm.config import TaskConfig
from labelm.tables.files import parse
from labelm.tables.grid import read_bytes
from labelm.tables.table import Column, Table
from labelm_drivers.interfaces import LIGHT_NM_THZ

_BAND_THZ = (125, 500)  # 2400 to 600 nm. Within it, no number can be in two of the units below
_NM_PER_UNIT = (1.0, 1e3, 1e9)  # nm, µm and m
_THZ_PER_UNIT = (1.0, 1e-3, 1e-6, 1e-12)  # THz, GHz, MHz and Hz
_FEWEST_POINTS = 20  # three lines and the floor between them
_COMB_DB = 10  # a comb spans more decibels than this
_MOST_DB = 200  # and no level in dB is higher
_LINEAR_HEADING = re.compile(r"(?<![a-z])([munpµμ]?w|watts?|v|lin(ear)?|counts)(?![a-z])", re.IGNORECASE)


def read_spectrum(path: Path) -> tuple[Floats, Floats]:
    """Returns rising frequencies in THz, and the power at each, which is linear and in any unit."""
    # Above this mark, Yokogawa's files list the analyser's settings. The lines keep their numbers.
    settings, _, rows = read_bytes(path).rpartition(b"[TRACE DATA]")
    if settings:
        rows = b"\n" * settings.count(b"\n") + rows.removeprefix(b'"')
    table = parse(path, rows, TaskConfig(file=str(path)), ())[0]
    numeric = [column for column in table.columns if column.is_numeric]
    axes = [thz for thz in map(_as_thz, numeric) if thz is not None]
    if not axes:
        raise table.refusal(
            "no column runs through wavelengths or frequencies of light, from 600 to 2400 nm."
        )
    levels = [column for column in numeric if not _is_in_order(column.numbers)]
    if len(levels) != 1:
        found = f"{' and '.join(map(str, levels))} may each be the level" if levels else "no level varies"
        raise table.refusal(f"{found}. Save one trace, as two columns.")
    level = table.checked(levels[0], "remove its row").astype(float)
    is_given = np.isfinite(axes[0] + level)
    frequency_thz, first = np.unique(axes[0][is_given], return_index=True)
    if len(first) < _FEWEST_POINTS:
        raise table.refusal(f"it has {len(first)} points, which hold no comb. Save the whole trace.")
    level = level[is_given][first]
    return frequency_thz, 10 ** ((level - level.max()) / 10) if _is_in_db(table, levels[0]) else level


def _is_in_order(values: Floats) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _as_thz(column: Column) -> Floats | None:
    """The column as frequencies, if in some unit it runs through those of light."""
    if column.numbers.min(initial=np.inf) <= 0 or not _is_in_order(column.numbers):
        return None
    values = column.values.astype(float)
    as_wavelengths = [LIGHT_NM_THZ / (values * nm) for nm in _NM_PER_UNIT]
    for thz in (*as_wavelengths, *(values * each for each in _THZ_PER_UNIT)):
        if _BAND_THZ[0] < np.nanmin(thz) < np.nanmax(thz) < _BAND_THZ[1]:
            return np.asarray(thz)
    return None


def _is_in_db(table: Table, level: Column) -> bool:
    if "db" in level.heading.lower():
        return True
    lowest = level.numbers.min()
    highest = level.numbers.max()
    if (lowest < -_COMB_DB and highest < min(-lowest, _MOST_DB)) or highest <= 0:  # no noise is so negative
        return True
    if _LINEAR_HEADING.search(level.heading) or highest - lowest < _COMB_DB or highest > _MOST_DB:
        return False
    raise table.refusal(
        f"{level} may be in dB, or linear. Give it a heading with its unit, such as dBm or mW."
    )
