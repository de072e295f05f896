"""Checking the fields that a user's code wants written onto the comb."""

import numpy as np

from labelm import limits
from labelm.arrays import as_numbers
from labelm.errors import InputError
from labelm.optics import SPAN, Fields

_ROUNDING = 1e-6  # single precision may give a phase factor this much more than 1


def checked_fields(
    source: str, given: object, *, rows: int | None = None, lines: int | None = None
) -> Fields:
    """Returns a copy as rows × masks × lines, or refuses it, naming its `source`."""
    wanted = f"{rows or 'rows'} × {lines or 'lines'}"
    fields = as_numbers(given)
    if fields is None:
        raise InputError(f"{source} gives no array of numbers. Give the field transmission, as {wanted}.")
    shape = " × ".join(map(str, fields.shape)) or "one number"
    if fields.ndim == 2:
        fields = fields[:, None]
    if fields.ndim != 3 or rows not in (None, fields.shape[0]) or lines not in (None, fields.shape[2]):
        raise InputError(
            f"{source} gives {shape}. Give rows × lines, here {wanted}, or rows × masks × lines."
        )
    if fields.shape[2] % 2 == 0 or fields.shape[2] >= 2 * SPAN:
        raise InputError(
            f"{source} gives {fields.shape[2]} lines. Give an odd number up to {2 * SPAN - 1}, centred on "
            "the laser, such as the 31 of bench.lines."
        )
    if not len(fields) or not 1 <= fields.shape[1] <= limits.MASKS:
        raise InputError(f"{source} gives {shape}. Give at least one row, with 1 to {limits.MASKS} masks.")
    if not np.isfinite(fields).all():
        row = np.flatnonzero(~np.isfinite(fields).all(axis=(1, 2)))[0]
        raise InputError(f"{source} gives a field that is not a finite number, in row {row}.")
    largest = float(np.abs(fields).max())
    if largest > 1 + _ROUNDING:
        raise InputError(
            f"{source} gives a field of size {largest:.3g}. A filter cannot amplify: keep it at most 1."
        )
    return fields.astype(np.complex128) if fields.dtype.kind == "c" else fields.astype(np.float64)
