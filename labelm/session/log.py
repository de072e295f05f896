"""The log of steps, their filters, and events. It only grows: a doubted reading is marked, not erased."""

import json
import math
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import Any, Protocol

import numpy as np

from labelm.optics import Filter, Held, Setting
from labelm.optics.grid import Grid
from labelm.optics.traces import Trace
from labelm.safety.interrupts import shielded
from labelm.session import layout, log_tables
from labelm.session.entries import CALL, Activity, Call, Doing, Event, Reading, Status, Step, Taken
from labelm.session.log_tables import SPARE_ROWS, checksums
from labelm.session.records import Contents

Table = log_tables.Table
_KEYS = [slot.path for slot in layout.LOG_TABLES]
_STEPS, _FILTERS, _EVENTS = range(3)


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
        if (
            self.steps.dtype
            != log_tables.table_types(self.steps["reading"].shape[1], self.steps["phase"].itemsize)[0]
        ):
            raise ValueError("the steps' fields are not a log's")
        tables = self.steps, self._table(_FILTERS), self._table(_EVENTS)
        self.damaged_steps = log_tables.set_damage_aside(*tables, Status.DAMAGED)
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
        """A structured array; docs/outputs.md describes its fields."""
        return self._table(_STEPS)

    @property
    def events(self) -> list[Event]:
        """The faults and warnings."""
        return [event for event in self._all_events if event.kind != CALL]

    @property
    def calls(self) -> list[tuple[Event, Call]]:
        """Every call to a further instrument in the order in which it was made, with its event."""
        return [(event, Call(**json.loads(event.text))) for event in self._all_events if event.kind == CALL]

    @property
    def _all_events(self) -> list[Event]:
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
                self._grow(
                    _KEYS[_STEPS], log_tables.table_types(self.steps["reading"].shape[1], len(name))[_STEPS]
                )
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
            table = self._contents.get(key, np.zeros(0, log_tables.sweep_type(0)))
            bins = max(len(trace.levels), table["levels"].shape[1])
            if index >= len(table) or table.dtype != log_tables.sweep_type(bins):
                self._grow(key, log_tables.sweep_type(bins))
            self._put(key, index, log_tables.sweep_row(trace, lines, bins))
            self._sweep_count += 1
        return index

    def trace(self, sweep: int) -> Trace | None:
        """Returns the trace that steps name by this number, or None if it is damaged."""
        rows = self._contents[layout.SWEEPS.path][sweep : sweep + 1]
        return log_tables.stored_trace(rows[0]) if rows["checksum"].tolist() == checksums(rows) else None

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
            if len(rows) - self._count[each] < SPARE_ROWS:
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
        self._contents[key] = log_tables.grown(old, dtype)
        try:
            if self.file:
                self.file.rewrite()
        except OSError:
            self._contents[key] = old
            raise
