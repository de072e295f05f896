"""The log of steps, their filters, and events. It only grows: a doubted reading is marked, not erased."""

import time
from collections import defaultdict
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Floats
from labelm.optics import LINES, Filter
from labelm.safety.interrupts import shielded
from labelm.session.file import SessionFile
from labelm.session.hdf5 import Contents

Table = NDArray[Any]
_TABLES = ("log/steps", "log/filters", "log/events")
# Space is added before it is needed, so that a full disk costs no reading and can itself be logged.
_SPARE_ROWS = 8
_FILTER = np.dtype(
    [
        ("attenuation_db", "<f8", len(LINES)),
        ("port", "i1", len(LINES)),
        ("shift_ghz", "<f8"),
        ("window_ghz", "<f8"),
    ]
)
_EVENT = np.dtype(
    [("time_s", "<f8"), ("unix_time_s", "<f8"), ("step", "<i4"), ("kind", "S16"), ("text", "S600")]
)


class Step(NamedTuple):
    """The settings wanted, one wait, one reading. A step is known by its first three fields."""

    phase: str
    row: int
    part: int
    input_filter: Filter
    readout_filter: Filter
    rf_on: bool = True
    wait_s: float | None = None
    """Replaces the filters' settle time. Only the measurement of that time uses it."""


class Status(IntEnum):
    GOOD = 0
    FAILED = 1
    """The wait was spent, but no reading came."""
    DOUBTED = 2


class Event(NamedTuple):
    time_s: float
    unix_time_s: float
    step: int
    kind: str
    text: str


def empty_log(photodiodes: int, steps: int, filters: int) -> Contents:
    """Room for a run of this size, and for some faults."""
    step = [
        ("phase", "S16"),
        ("row", "<i4"),
        ("part", "<i4"),
        ("input_filter", "<i4"),
        ("readout_filter", "<i4"),
    ]
    step += [("rf_on", "i1"), ("status", "i1"), ("reference", "<i4")]
    step += [("wait_s", "<f8"), ("time_s", "<f8"), ("unix_time_s", "<f8")]
    return {
        "log/count": np.zeros(len(_TABLES), "<i8"),
        "log/steps": _blank(np.dtype([*step, ("reading", "<f8", photodiodes)]), steps + steps // 20 + 64),
        "log/filters": _blank(_FILTER, filters + 2 * _SPARE_ROWS),
        "log/events": _blank(_EVENT, 32),
        "log/line": LINES,
        "log/planned_steps": steps,
    }


class Log:
    """Works on the arrays in `contents`. Without a `file`, changes stay in memory."""

    def __init__(self, contents: Contents) -> None:
        self.file: SessionFile | None = None
        self._contents = contents
        # First in the file, so that a reader never sees a count that is newer than the rows.
        rest = {key: contents.pop(key) for key in list(contents) if key != "log/count"}
        contents.update(rest)
        self._count = contents["log/count"]
        self._filter_numbers = {self.filter(number): number for number in range(self._count[1])}
        self._good: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)
        keys = self.steps[["phase", "row", "part", "status"]].tolist()
        for index, (phase, row, part, status) in enumerate(keys):
            if status == Status.GOOD:
                self._good[phase.decode(), row][part] = index

    def __len__(self) -> int:
        return int(self._count[0])

    @property
    def steps(self) -> Table:
        """A structured array; docs/session-format.md describes its fields."""
        steps: Table = self._contents["log/steps"][: len(self)]
        return steps

    @property
    def events(self) -> list[Event]:
        rows = self._contents["log/events"][: self._count[2]].tolist()
        return [
            Event._make([*numbers, kind.decode(), text.decode(errors="ignore")])
            for *numbers, kind, text in rows
        ]

    @property
    def time_s(self) -> float:
        """Bench time at the last reading, summed over the sittings."""
        return float(self.steps["time_s"][-1]) if len(self) else 0.0

    def filter(self, number: int) -> Filter:
        attenuation_db, port, shift_ghz, window_ghz = self._contents["log/filters"][number].item()
        return Filter(np.array(attenuation_db), port.astype(np.int64), shift_ghz, window_ghz)

    def find(self, phase: str, row: int, parts: int) -> list[int] | None:
        """The latest good step for each part, or None unless there is one for every part."""
        good = self._good.get((phase, row), {})
        return [good[part] for part in range(parts)] if all(part in good for part in range(parts)) else None

    def next_row(self, phase: str) -> int:
        """For phases that are numbered as they come, such as references."""
        return int(self.steps["row"][self.steps["phase"] == phase.encode()].max(initial=-1)) + 1

    def add_step(
        self, step: Step, reading: Floats, status: Status, reference: int, wait_s: float, time_s: float
    ) -> None:
        with shielded():
            filters = self._number(step.input_filter), self._number(step.readout_filter)
            row = (*step[:3], *filters, step.rf_on, status, reference, wait_s, time_s, time.time(), reading)
            if status == Status.GOOD:
                self._good[step.phase, step.row][step.part] = len(self)
            self._append(0, row)
            self._keep_room()

    def add_event(self, kind: str, text: str, time_s: float) -> None:
        with shielded():
            self._append(2, (time_s, time.time(), len(self), kind, text.encode(errors="backslashreplace")))
            self._keep_room()

    def doubt(self, first: int, stop: int | None = None) -> None:
        """Mark the steps from `first` up to `stop`, or to the end."""
        with shielded():
            doubted = range(first, len(self) if stop is None else stop)
            steps = self.steps[first : doubted.stop]
            for phase, row in set(steps[["phase", "row"]].tolist()):
                good = self._good[phase.decode(), row]
                self._good[phase.decode(), row] = {
                    part: index for part, index in good.items() if index not in doubted
                }
            steps["status"][steps["status"] == Status.GOOD] = Status.DOUBTED
            if self.file:
                self.file.write("log/steps", first, doubted.stop)

    def _number(self, wanted: Filter) -> int:
        if (number := self._filter_numbers.get(wanted)) is None:
            number = self._filter_numbers[wanted] = int(self._count[1])
            self._append(1, (wanted.attenuation_db, wanted.port, wanted.shift_ghz, wanted.window_ghz))
        return number

    def _append(self, table: int, row: tuple[object, ...]) -> None:
        """The row first, then the count that makes it part of the log."""
        index = int(self._count[table])
        self._contents[_TABLES[table]][index] = row
        if self.file:
            self.file.write(_TABLES[table], index, index + 1)
        self._count[table] += 1
        if self.file:
            self.file.write("log/count")

    def _keep_room(self) -> None:
        counts = zip(_TABLES, self._count.tolist(), strict=True)
        tight = {
            key: self._contents[key] for key, used in counts if len(self._contents[key]) - used < _SPARE_ROWS
        }
        if not tight:
            return
        for key, table in tight.items():
            self._contents[key] = np.concatenate([table, _blank(table.dtype, len(table) // 2 + 32)])
        try:
            if self.file:
                self.file.rewrite()
        except OSError:
            self._contents.update(tight)
            raise


def _blank(dtype: np.dtype[Any], rows: int) -> Table:
    table = np.zeros(rows, dtype)
    for name in dtype.names or ():
        if dtype[name].base.kind == "f":
            table[name] = np.nan
    return table
