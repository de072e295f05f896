"""The log of steps, their filters, and events. It only grows: a doubted reading is marked, not erased."""

import math
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum, StrEnum
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Floats
from labelm.optics import LINES, Filter, Held, Setting
from labelm.optics.grid import Grid
from labelm.optics.traces import Trace
from labelm.safety.interrupts import shielded
from labelm.session import layout
from labelm.session.records import Contents
from labelm.session.sweeps import stored_trace, sweep_row, sweep_type

Table = NDArray[Any]
_KEYS = [slot.path for slot in layout.LOG_TABLES]
_STEPS, _FILTERS, _EVENTS = range(3)
# Space is added before it is needed, so that a full disk costs no reading and can itself be logged.
_SPARE_ROWS = 8
EVENT_BYTES = 600
CALL = "call"
"""The kind of the events that are no warnings, but calls to a further instrument."""
RESUME = "resume"
"""The kind of the event with which each later sitting begins."""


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


class Detector(IntEnum):
    """What gives a step's reading."""

    PHOTODIODES = 0
    ANALYSER = 1


class Step(NamedTuple):
    """One setting and its reading. A step is known by its first three fields."""

    phase: str
    row: int
    part: int
    setting: Setting
    detector: Detector = Detector.PHOTODIODES


class Reading(NamedTuple):
    """What a step read at each port: the mean of so many `readings`, and their standard deviation."""

    mean: Floats | float = math.nan
    spread: Floats | float = math.nan
    readings: int = 0
    settles: int = 1
    """One photodiode takes a settle for each port. Of the steps that share a sweep, the first has one."""
    sweep: int = -1
    """Where its first trace is in the table of sweeps."""

    @classmethod
    def of(cls, readings: Sequence[Floats]) -> "Reading":
        """Returns these readings, averaged."""
        if len(readings) == 1:
            return cls(readings[0], math.nan, 1)
        return cls(np.mean(readings, axis=0), np.std(readings, axis=0, ddof=1), len(readings))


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


class Doing(StrEnum):
    """The kinds of `Activity`, with what its text then holds."""

    MEASURING = "measuring"
    """The phase of the steps."""
    ANNOUNCED = "announced"
    """What the procedure is busy with, while it measures nothing."""
    WARMING_UP = "warming up"
    """A sentence that says for how long."""
    WAITING = "waiting for the light"
    """Why nothing can be measured."""


class Activity(NamedTuple):
    """What the latest sitting was last doing, and since which step."""

    doing: Doing
    text: str
    step: int


def no_activity() -> Table:
    """Returns the stored activity of a session that has not begun."""
    return np.zeros(1, [("doing", "S24"), ("text", f"S{EVENT_BYTES}"), ("step", "<i4")])


def empty_log(photodiodes: int, steps: int = 0, filters: int = 0, settles: int = 0) -> Contents:
    """Room for a run of this size, and for some faults."""
    sizes = steps + steps // 20 + 64, filters + 2 * _SPARE_ROWS, 32
    return {
        layout.LOG_COUNT.path: np.zeros(len(_KEYS), "<i8"),
        **dict(zip(_KEYS, map(blank, table_types(photodiodes), sizes), strict=True)),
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


class Store(Protocol):
    """Where a log keeps its changes: the session's file."""

    def write(self, key: str, first: int = 0, stop: int | None = None) -> None:
        """Brings these rows of one array up to date."""

    def rewrite(self) -> None:
        """Brings everything up to date."""


class Log:
    """A session's steps, filters and events, kept in `contents`. Without a `file`, changes stay in memory."""

    def __init__(self, contents: Contents) -> None:
        self.file: Store | None = None
        self._contents = contents
        # First in the file, so that a reader never sees a count that is newer than the rows.
        rest = {key: contents.pop(key) for key in list(contents) if key != layout.LOG_COUNT.path}
        contents.update(rest)
        self._count = contents[layout.LOG_COUNT.path]
        if self.steps.dtype != table_types(self.steps["reading"].shape[1], self.steps["phase"].itemsize)[0]:
            raise ValueError("the steps' fields are not a log's")
        self.damaged_steps = self._set_damage_aside()
        self._settles = self.steps["settles"].tolist()
        self._settles_before = [0, *accumulate(self._settles)]
        swept = self.steps[self.steps["sweep"] >= 0]
        self._sweep_count = int((swept["sweep"] + swept["readings"]).max(initial=0))
        self._unwritten: dict[str, range] = {}
        self._is_gathering = False

    def __len__(self) -> int:
        return int(self._count[_STEPS])

    @property
    def settles(self) -> int:
        """How many the steps have taken."""
        return self._settles_before[-1]

    @cached_property
    def done(self) -> Counter[str]:
        """The settles of each phase that gave a good reading of a different step."""
        done: Counter[str] = Counter()
        for (phase, _), parts in self._good.items():
            done[phase] += sum(self._settles[index] for index in parts.values())
        return done

    def settles_before(self, index: int) -> int:
        """Returns how many settles the steps before this one took."""
        return self._settles_before[index]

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
        return [
            Event._make([*numbers, kind.decode(), text.decode(errors="ignore")])
            for *numbers, kind, text, _ in self._table(_EVENTS).tolist()
        ]

    @property
    def time_s(self) -> float:
        """Bench time at the last reading, summed over the sittings."""
        return float(self.steps["time_s"][-1]) if len(self) else 0.0

    @property
    def activity(self) -> Activity:
        """What the run is doing now. It holds only while the session's state is "running"."""
        ((stored, text, step),) = self._contents[layout.ACTIVITY.path].tolist()
        doing = next((each for each in Doing if each.encode() == stored), Doing.ANNOUNCED)
        return Activity(doing, text.decode(errors="ignore") or "starting", step)

    def set_activity(self, doing: Doing, text: str) -> None:
        """Replaces `activity`, unless the run goes on with the same."""
        if (doing, text) != self.activity[:2]:
            with shielded():
                row = doing.encode(), text.encode(errors="backslashreplace"), len(self)
                self._contents[layout.ACTIVITY.path][0] = row
                if self.file:
                    self.file.write(layout.ACTIVITY.path)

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

    def add_step(self, step: Step, taken: Taken, reading: Reading, status: Status) -> None:
        """Logs a step."""
        setting = step.setting
        with shielded():
            name = step.phase.encode()
            if len(name) > self._contents[_KEYS[_STEPS]].dtype["phase"].itemsize:
                self._grow(_KEYS[_STEPS], table_types(self.steps["reading"].shape[1], len(name))[_STEPS])
            filters = self._number(setting.input_filter), self._number(setting.readout_filter)
            asked = (name, step.row, step.part, *filters, setting.rf_db, setting.rf_db > -math.inf)
            mean, spread, readings, settles, sweep = reading
            read = (mean, spread, readings, settles, step.detector, sweep)
            self._settles.append(settles)
            self._settles_before.append(self.settles + settles)
            if status == Status.GOOD:
                self._admit(step.phase, step.row, step.part, len(self))
            self._append(_STEPS, (*asked, *taken, time.time(), *read, status, 0))
            if status != Status.GOOD:
                self._expect_more(settles)

    def add_sweep(self, trace: Trace, lines: Grid) -> int:
        """Logs a trace with the lines that were found in it. Returns its place, for its steps to name."""
        key = layout.SWEEPS.path
        index = self._sweep_count
        with shielded():
            table = self._contents.get(key, np.zeros(0, sweep_type(0)))
            bins = max(len(trace.levels), table["levels"].shape[1])
            if index >= len(table) or table.dtype != sweep_type(bins):
                self._grow(key, sweep_type(bins))
            self._put(key, index, sweep_row(trace, lines, bins))
            self._sweep_count += 1
        return index

    def trace(self, sweep: int) -> Trace | None:
        """Returns the trace that steps name by this number, or None if it is damaged."""
        rows = self._contents[layout.SWEEPS.path][sweep : sweep + 1]
        return stored_trace(rows[0]) if rows["checksum"].tolist() == checksums(rows) else None

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """What is logged within goes to the disk together, since each write waits for the disk."""
        with shielded():
            self._is_gathering = True
            try:
                yield
            finally:
                self._is_gathering = False
                self._write()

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
        good = self._good
        done = self.done
        lost = 0
        with shielded():
            for index in doubted:
                phase, row, part, status = steps[["phase", "row", "part", "status"]][index].tolist()
                if status == Status.GOOD:
                    steps["status"][index] = Status.DOUBTED
                    lost += self._settles[index]
                    if good[phase.decode(), row].get(part) == index:
                        del good[phase.decode(), row][part]
                        done[phase.decode()] -= self._settles[index]
            first = min(doubted)
            stop = max(doubted) + 1
            steps["checksum"][first:stop] = checksums(steps[first:stop])
            if self.file:
                self.file.write(_KEYS[_STEPS], first, stop)
            self._expect_more(lost)

    @cached_property
    def _good(self) -> dict[tuple[str, int], dict[int, int]]:
        """The latest good step for each part of each phase and row. A list of sessions never needs it."""
        good: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)
        steps = self.steps[["phase", "row", "part", "status"]].tolist()
        for index, (phase, row, part, status) in enumerate(steps):
            if status == Status.GOOD:
                good[phase.decode(), row][part] = index
        return good

    @cached_property
    def _filters(self) -> list[Filter]:
        return [
            Filter(np.array(db), port.astype(np.int64), np.array(rad), shift_ghz, window_ghz)
            for db, port, rad, shift_ghz, window_ghz, _ in self._table(_FILTERS).tolist()
        ]

    @cached_property
    def _filter_numbers(self) -> dict[Filter, int]:
        return {each: number for number, each in enumerate(self._filters)}

    def _expect_more(self, settles: int) -> None:
        """A settle that is lost must be taken again, and so brings the end no nearer."""
        self._contents[layout.EXPECTED_STEPS.path][0] += settles
        if self.file:
            self.file.write(layout.EXPECTED_STEPS.path)

    def _table(self, table: int) -> Table:
        rows: Table = self._contents[_KEYS[table]][: self._count[table]]
        return rows

    def _admit(self, phase: str, row: int, part: int, index: int) -> None:
        good = self._good[phase, row]
        if part not in good:
            self.done[phase] += self._settles[index]
        good[part] = index

    def _set_damage_aside(self) -> list[int]:
        """A damaged row is blanked, and so is a step that used a damaged filter."""
        tables = [self._table(table) for table in range(len(_KEYS))]
        steps, filters, events = bad = [each["checksum"] != checksums(each) for each in tables]
        for role in ("input_filter", "readout_filter"):
            steps |= ~np.isin(self.steps[role], np.flatnonzero(~filters))
        if not any(map(np.any, bad)):
            return []
        for table, is_bad in zip(tables, bad, strict=True):
            table[is_bad] = blank(table.dtype, 1)
        tables[_EVENTS][["time_s", "kind"]][events] = 0.0, "damaged"
        self.steps[["phase", "reference", "wait_s", "status"]][steps] = "damaged", -1, 0.0, Status.DAMAGED
        self.steps[["settles", "sweep"]][steps] = 1, -1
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
        key = _KEYS[table]
        index = int(self._count[table])
        self._put(key, index, row)
        self._count[table] = index + 1
        if table == _FILTERS:  # it is written with its step, which must get in first
            return
        if not self._is_gathering:
            self._write()
        for each in (table, _FILTERS):
            rows = self._contents[_KEYS[each]]
            if len(rows) - self._count[each] < _SPARE_ROWS:
                self._grow(_KEYS[each], rows.dtype)

    def _put(self, key: str, index: int, row: tuple[object, ...]) -> None:
        rows = self._contents[key]
        rows[index] = row
        rows["checksum"][index] = zlib.crc32(rows[index].tobytes()[:-4])
        first = self._unwritten[key].start if key in self._unwritten else index
        self._unwritten[key] = range(first, index + 1)

    def _write(self) -> None:
        """The rows first, then the count that makes them part of the log."""
        if self.file:
            for key, rows in self._unwritten.items():
                self.file.write(key, rows.start, rows.stop)
            self.file.write(layout.LOG_COUNT.path)
        self._unwritten.clear()

    def _grow(self, key: str, dtype: np.dtype[Any]) -> None:
        old = self._contents.get(key, np.zeros(0, dtype))
        new = converted(old, dtype, len(old) * 3 // 2 + 32)
        if dtype != old.dtype:
            new["checksum"][: len(old)] = resealed(new[: len(old)], old)
        self._contents[key] = new
        try:
            if self.file:
                self.file.rewrite()
        except OSError:
            self._contents[key] = old
            raise
