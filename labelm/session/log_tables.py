"""The log's tables as they are stored: the fields of their rows, and each row's checksum."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm.optics import LINES
from labelm.optics.grid import Grid
from labelm.optics.traces import Trace
from labelm.session import layout
from labelm.session.records import Contents

Table = NDArray[Any]
SPARE_ROWS = 8  # space is added before it is needed, so that a full disk costs no reading and can be logged
EVENT_BYTES = 600
_FREQUENCIES = ("start_ghz", "step_ghz", "resolution_ghz", "line_0_ghz", "spacing_ghz")


def table_types(photodiodes: int, phase_bytes: int = 16) -> list[np.dtype[Any]]:
    """Of the steps, the filters and the events. Each row ends with the CRC-32 of its other bytes."""
    step = [("phase", f"S{phase_bytes}"), ("row", "<i4"), ("part", "<i4")]
    step += [("input_filter", "<i4"), ("readout_filter", "<i4"), ("rf_db", "<f8"), ("rf_on", "i1")]
    step += [("rf_dbm", "<f8"), ("trim_db", "<f8"), ("follow_ghz", "<f8"), ("turn_rad", "<f8")]
    step += [("reference", "<i4"), ("wait_s", "<f8"), ("time_s", "<f8"), ("unix_time_s", "<f8")]
    reading = [("reading", "<f8", photodiodes), ("spread", "<f8", photodiodes), ("readings", "<i4")]
    reading += [("settles", "i1"), ("detector", "i1"), ("sweep", "<i4")]
    by_line = [("attenuation_db", "<f8"), ("port", "i1"), ("phase_rad", "<f8")]
    tables: list[list[Any]] = [
        [*step, *reading, ("status", "i1")],
        [*((*each, len(LINES)) for each in by_line), ("shift_ghz", "<f8"), ("window_ghz", "<f8")],
        [
            ("time_s", "<f8"),
            ("unix_time_s", "<f8"),
            ("step", "<i4"),
            ("kind", "S16"),
            ("text", f"S{EVENT_BYTES}"),
        ],
    ]
    return [np.dtype([*fields, ("checksum", "<u4")]) for fields in tables]


def no_activity() -> Table:
    """Returns the stored activity of a session that has not begun."""
    return np.zeros(1, [("doing", "S24"), ("text", f"S{EVENT_BYTES}"), ("step", "<i4")])


def sweep_type(bins: int) -> np.dtype[Any]:
    """Returns the type of a table for traces of up to so many bins. A replay does not need it."""
    frequencies = [(name, "<f8") for name in _FREQUENCIES]
    return np.dtype([*frequencies, ("bins", "<i4"), ("levels", "<i2", (bins,)), ("checksum", "<u4")])


def sweep_row(trace: Trace, lines: Grid, bins: int) -> tuple[object, ...]:
    """Returns the row for a trace and the lines that were found in it, in a table of so many bins."""
    levels = np.pad(trace.levels, (0, bins - len(trace.levels)))
    frequencies = (trace.start_ghz, trace.step_ghz, trace.resolution_ghz, lines.laser_ghz, lines.spacing_ghz)
    return (*frequencies, len(trace.levels), levels, 0)


def stored_trace(row: np.void) -> Trace:
    """Returns the trace that a row holds."""
    start_ghz, step_ghz, resolution_ghz = (float(row[name]) for name in _FREQUENCIES[:3])
    return Trace(start_ghz, step_ghz, resolution_ghz, row["levels"][: row["bins"]].copy())


def empty_log(photodiodes: int, steps: int = 0, filters: int = 0, settles: int = 0) -> Contents:
    """Room for a run of this size, and for some faults."""
    sizes = steps + steps // 20 + 64, filters + 2 * SPARE_ROWS, 32
    tables = map(blank, table_types(photodiodes), sizes)
    return {
        layout.LOG_COUNT.path: np.zeros(len(layout.LOG_TABLES), "<i8"),
        **{slot.path: table for slot, table in zip(layout.LOG_TABLES, tables, strict=True)},
        layout.LOG_LINES.path: LINES,
        layout.ACTIVITY.path: no_activity(),
        layout.EXPECTED_STEPS.path: np.array([settles], "<i8"),
    }


def blank(dtype: np.dtype[Any], rows: int) -> Table:
    """Returns a table of empty rows: NaN in its float fields, and zero in the others."""
    table = np.zeros(rows, dtype)
    for name in dtype.names or ():
        if dtype[name].base.kind == "f":
            table[name] = np.nan
    return table


def converted(table: Table, dtype: np.dtype[Any], rows: int) -> Table:
    """The same rows in a table of another type or length, to be sealed again."""
    new = blank(dtype, rows)
    for name in table.dtype.names or ():
        new[name][tuple(map(slice, table[name].shape))] = table[name]
    return new


def checksums(table: Table) -> list[int]:
    """Returns each row's CRC-32, over all but its last four bytes, which hold that."""
    data = table.tobytes()
    size = table.itemsize
    return [zlib.crc32(data[start : start + size - 4]) for start in range(0, len(data), size)]


def resealed(new: Table, old: Table) -> Table:
    """Returns the checksums of converted rows. One that did not match its checksum before still does not."""
    return np.asarray(np.array(checksums(new), np.uint32) ^ (old["checksum"] != checksums(old)))


def grown(old: Table, dtype: np.dtype[Any]) -> Table:
    """Returns the same rows, of this type, with room for half as many again."""
    new = converted(old, dtype, len(old) * 3 // 2 + 32)
    if dtype != old.dtype:
        new["checksum"][: len(old)] = resealed(new[: len(old)], old)
    return new


def set_damage_aside(steps: Table, filters: Table, events: Table, status: int) -> list[int]:
    """Blanks each damaged row, and each step that used a damaged filter.

    Returns the numbers of the steps that are lost, which get this `status`.
    """
    tables = steps, filters, events
    bad = [table["checksum"] != checksums(table) for table in tables]
    is_lost, is_bad_filter, is_bad_event = bad
    for role in ("input_filter", "readout_filter"):
        is_lost |= ~np.isin(steps[role], np.flatnonzero(~is_bad_filter))
    if not any(map(np.any, bad)):
        return []
    for table, is_bad in zip(tables, bad, strict=True):
        table[is_bad] = blank(table.dtype, 1)
    events[["time_s", "kind"]][is_bad_event] = 0.0, "damaged"
    steps[["phase", "reference", "wait_s", "status"]][is_lost] = "damaged", -1, 0.0, status
    steps[["settles", "sweep"]][is_lost] = 1, -1
    steps["time_s"][is_lost] = np.fmax.accumulate(np.nan_to_num(steps["time_s"]))[is_lost]
    for table, is_bad in zip(tables, bad, strict=True):
        table["checksum"][is_bad] = checksums(table[is_bad])
    return list(np.flatnonzero(is_lost).tolist())
