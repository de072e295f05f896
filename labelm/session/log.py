"""The log of steps, their filters, and events. It only grows: a doubted reading is marked, not erased."""

import math
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Floats
from labelm.optics import LINES, Filter, Held, Setting
from labelm.safety.interrupts import shielded
from labelm.session import layout
from labelm.session.records import Contents

if TYPE_CHECKING:
    from labelm.session.file import SessionFile

Table = NDArray[Any]
_KEYS = [slot.path for slot in layout.LOG_TABLES]
_STEPS, _FILTERS, _EVENTS = range(3)
# Space is added before it is needed, so that a full disk costs no reading and can itself be logged.
_SPARE_ROWS = 8
EVENT_BYTES = 600
CALL = "call"
"""The kind of the events that are no warnings, but calls to a further instrument."""


def table_types(photodiodes: int, phase_bytes: int = 16) -> list[np.dtype[Any]]:
    """Of the steps, the filters and the events. Each row ends with the CRC-32 of its other bytes."""
    step = [("phase", f"S{phase_bytes}"), ("row", "<i4"), ("part", "<i4")]
    step += [("input_filter", "<i4"), ("readout_filter", "<i4"), ("rf_db", "<f8"), ("rf_on", "i1")]
    step += [("rf_dbm", "<f8"), ("trim_db", "<f8"), ("follow_ghz", "<f8"), ("turn_rad", "<f8")]
    step += [("reference", "<i4"), ("wait_s", "<f8"), ("time_s", "<f8"), ("unix_time_s", "<f8")]
    reading = [("reading", "<f8", photodiodes), ("spread", "<f8", photodiodes), ("readings", "<i4")]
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


class Step(NamedTuple):
    """One setting, one wait, one reading. A step is known by its first three fields."""

    phase: str
    row: int
    part: int
    setting: Setting


class Taken(NamedTuple):
    """How a step was taken, in the order of the log's fields."""

    rf_dbm: float
    trim_db: float
    follow_ghz: float
    turn_rad: float
    reference: int
    wait_s: float
    time_s: float


class Status(IntEnum):
    """Whether a logged step's reading counts."""

    GOOD = 0
    FAILED = 1
    """The wait was spent, but no reading came."""
    DOUBTED = 2
    DAMAGED = 3
    """The row in the file did not match its checksum."""


class Event(NamedTuple):
    """Something that happened between steps, such as a retry or a stop."""

    time_s: float
    unix_time_s: float
    step: int
    kind: str
    text: str


def empty_log(photodiodes: int, steps: int = 0, filters: int = 0) -> Contents:
    """Room for a run of this size, and for some faults."""
    sizes = steps + steps // 20 + 64, filters + 2 * _SPARE_ROWS, 32
    return {
        layout.LOG_COUNT.path: np.zeros(len(_KEYS), "<i8"),
        **dict(zip(_KEYS, map(blank, table_types(photodiodes), sizes), strict=True)),
        layout.LOG_LINES.path: LINES,
        layout.EXPECTED_STEPS.path: np.array([steps], "<i8"),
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
        new[name][: len(table)] = table[name]
    return new


def checksums(table: Table) -> list[int]:
    """Returns each row's CRC-32, over all but its last four bytes, which hold that."""
    data = table.tobytes()
    size = table.itemsize
    return [zlib.crc32(data[start : start + size - 4]) for start in range(0, len(data), size)]


class Log:
    """A session's steps, filters and events, kept in `contents`. Without a `file`, changes stay in memory."""

    def __init__(self, contents: Contents) -> None:
        self.file: SessionFile | None = None
        self._contents = contents
        # First in the file, so that a reader never sees a count that is newer than the rows.
        rest = {key: contents.pop(key) for key in list(contents) if key != layout.LOG_COUNT.path}
        contents.update(rest)
        self._count = contents[layout.LOG_COUNT.path]
        if self.steps.dtype != table_types(self.steps["reading"].shape[1], self.steps["phase"].itemsize)[0]:
            raise ValueError("the steps' fields are not a log's")
        self.damaged_steps = self._set_damage_aside()
        self._filters = [
            Filter(np.array(db), port.astype(np.int64), np.array(rad), shift_ghz, window_ghz)
            for db, port, rad, shift_ghz, window_ghz, _ in self._table(_FILTERS).tolist()
        ]
        self._filter_numbers = {each: number for number, each in enumerate(self._filters)}
        self._good: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)
        self.done: Counter[str] = Counter()
        """How many different steps of each phase have a good reading."""
        for index, (phase, row, part, status) in enumerate(
            self.steps[["phase", "row", "part", "status"]].tolist()
        ):
            if status == Status.GOOD:
                self._admit(phase.decode(), row, part, index)

    def __len__(self) -> int:
        return int(self._count[_STEPS])

    @property
    def steps(self) -> Table:
        """A structured array; docs/session-format.md describes its fields."""
        return self._table(_STEPS)

    @property
    def events(self) -> list[Event]:
        """The faults and warnings."""
        return [event for event in self.every_event if event.kind != CALL]

    @property
    def every_event(self) -> list[Event]:
        """The whole table, with the calls to further instruments."""
        """The events, oldest first."""
        return [
            Event._make([*numbers, kind.decode(), text.decode(errors="ignore")])
            for *numbers, kind, text, _ in self._table(_EVENTS).tolist()
        ]

    @property
    def time_s(self) -> float:
        """Bench time at the last reading, summed over the sittings."""
        return float(self.steps["time_s"][-1]) if len(self) else 0.0

    def filter(self, number: int) -> Filter:
        """Returns the filter that steps name by this number."""
        return self._filters[number]

    def setting(self, index: int) -> Setting:
        """Returns the setting that was asked for in this step."""
        first, second, rf_db = self.steps[["input_filter", "readout_filter", "rf_db"]][index].tolist()
        return Setting(self._filters[first], self._filters[second], rf_db)

    def held(self, index: int) -> Held:
        """Returns what was added to this step's setting to hold the bench against drift."""
        return Held(*self.steps[list(Held._fields)][index].tolist())

    def find(self, phase: str, row: int, parts: int) -> list[int] | None:
        """The latest good step for each part, or None unless there is one for every part."""
        good = self._good.get((phase, row), {})
        return [good[part] for part in range(parts)] if all(part in good for part in range(parts)) else None

    def next_row(self, phase: str) -> int:
        """For phases that are numbered as they come, such as references."""
        return int(self.steps["row"][self.steps["phase"] == phase.encode()].max(initial=-1)) + 1

    def add_step(self, step: Step, taken: Taken, readings: Sequence[Floats], status: Status) -> None:
        """Logs a step with the mean of its readings, their standard deviation, and their number."""
        mean: Floats | float = readings[0] if readings else math.nan
        spread: Floats | float = math.nan
        if len(readings) > 1:
            mean = np.mean(readings, axis=0)
            spread = np.std(readings, axis=0, ddof=1)
        phase, row, part, (first, second, rf_db, _) = step
        with shielded():
            name = phase.encode()
            if len(name) > self._contents[_KEYS[_STEPS]].dtype["phase"].itemsize:
                self._grow(_STEPS, table_types(self.steps["reading"].shape[1], len(name))[_STEPS])
            wanted = self._number(first), self._number(second), rf_db, rf_db > -math.inf
            if status == Status.GOOD:
                self._admit(phase, row, part, len(self))
            self._append(
                _STEPS,
                (name, row, part, *wanted, *taken, time.time(), mean, spread, len(readings), status, 0),
            )

    def add_event(self, kind: str, text: str, time_s: float) -> None:
        """Logs an event, which comes before the next step."""
        with shielded():
            self._append(
                _EVENTS, (time_s, time.time(), len(self), kind, text.encode(errors="backslashreplace"), 0)
            )

    def doubt(self, indices: Iterable[int]) -> None:
        """Marks these steps as doubted, so that they are measured again. Their readings stay in the log."""
        steps = self.steps
        doubted = set(indices)
        if not doubted:
            return
        with shielded():
            for index in doubted:
                phase, row, part, status = steps[["phase", "row", "part", "status"]][index].tolist()
                if status == Status.GOOD:
                    steps["status"][index] = Status.DOUBTED
                    if self._good[phase.decode(), row].get(part) == index:
                        del self._good[phase.decode(), row][part]
                        self.done[phase.decode()] -= 1
            first = min(doubted)
            stop = max(doubted) + 1
            steps["checksum"][first:stop] = checksums(steps[first:stop])
            if self.file:
                self.file.write(_KEYS[_STEPS], first, stop)

    def _table(self, table: int) -> Table:
        rows: Table = self._contents[_KEYS[table]][: self._count[table]]
        return rows

    def _admit(self, phase: str, row: int, part: int, index: int) -> None:
        good = self._good[phase, row]
        self.done[phase] += part not in good
        good[part] = index

    def _set_damage_aside(self) -> list[int]:
        """A damaged row is blanked, and so is a step that used a damaged filter."""
        tables = [self._table(table) for table in range(len(_KEYS))]
        steps, filters, events = bad = [each["checksum"] != checksums(each) for each in tables]
        for role in ("input_filter", "readout_filter"):
            steps |= ~np.isin(self.steps[role], np.flatnonzero(~filters))
        for table, is_bad in zip(tables, bad, strict=True):
            table[is_bad] = blank(table.dtype, 1)
        tables[_EVENTS][["time_s", "kind"]][events] = 0.0, "damaged"
        self.steps[["phase", "reference", "wait_s", "status"]][steps] = "damaged", -1, 0.0, Status.DAMAGED
        self.steps["time_s"][steps] = np.fmax.accumulate(np.nan_to_num(self.steps["time_s"]))[steps]
        for table, is_bad in zip(tables, bad, strict=True):
            table["checksum"][is_bad] = checksums(table[is_bad])
        return list(np.flatnonzero(steps).tolist())

    def _number(self, wanted: Filter) -> int:
        number = self._filter_numbers.get(wanted)
        if number is None:
            number = len(self._filters)
            self._filter_numbers[wanted] = number
            self._filters.append(wanted)
            arrays = wanted.attenuation_db, wanted.port, wanted.phase_rad
            self._append(_FILTERS, (*arrays, wanted.shift_ghz, wanted.window_ghz, 0))
        return number

    def _append(self, table: int, row: tuple[object, ...]) -> None:
        """The row first, then the count that makes it part of the log."""
        rows = self._contents[_KEYS[table]]
        index = int(self._count[table])
        rows[index] = row
        rows["checksum"][index] = zlib.crc32(rows[index].tobytes()[:-4])
        if self.file:
            self.file.write(_KEYS[table], index, index + 1)
        self._count[table] = index + 1
        if self.file:
            self.file.write(layout.LOG_COUNT.path)
        if len(rows) - index <= _SPARE_ROWS and table != _FILTERS:  # a filter's step must get in first
            self._grow(table, rows.dtype)
        elif table == _STEPS:
            filters = self._contents[_KEYS[_FILTERS]]
            if len(filters) - len(self._filters) < _SPARE_ROWS:
                self._grow(_FILTERS, filters.dtype)

    def _grow(self, table: int, dtype: np.dtype[Any]) -> None:
        old = self._contents[_KEYS[table]]
        self._contents[_KEYS[table]] = converted(old, dtype, len(old) * 3 // 2 + 32)
        self._table(table)["checksum"] = checksums(self._table(table))
        try:
            if self.file:
                self.file.rewrite()
        except OSError:
            self._contents[_KEYS[table]] = old
            raise
