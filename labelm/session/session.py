"""A session: everything about one run of a procedure, kept in one HDF5 file."""

import errno
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import BenchConfig, Config, override, parse_stored_yaml, to_yaml
from labelm.config.bench import Origin
from labelm.errors import InputError, LabelmError, Stop
from labelm.results import Summary
from labelm.safety.interrupts import shielded
from labelm.safety.locks import is_being_written, session_lock
from labelm.session import layout
from labelm.session.copies import newest, restore_newest
from labelm.session.file import SessionFile, free_path
from labelm.session.hdf5 import MISFITS, altered_keys, header, read_contents
from labelm.session.layout import Slot, Stored
from labelm.session.log import Log
from labelm.session.records import Contents, MissingError, flatten, keys_of, rebuild
from labelm.session.upgrade import kind_in, upgrade
from labelm.tasks import Task

State = Literal["running", "complete", "interrupted", "failed"]
Values = Mapping[Slot[Any], object]


class HoldsAScanError(InputError):
    """A file that was opened as a session holds a scan."""


class Session:
    """One run of a procedure, held whole in memory.

    Changes reach the disk only inside `writing` or `created_in`.
    """

    def __init__(self, contents: Contents, path: Path, config: Config | None = None) -> None:
        """Without a `config`, the contents come from a file, and are checked."""
        self.contents = contents
        self.path = path.absolute()
        self.warn: Callable[[str], None] = logging.getLogger("labelm").warning
        self._file: SessionFile | None = None
        self.kind = self.get(layout.KIND)
        if self.kind == "scan":
            raise HoldsAScanError(f"{path}: holds a scan, not a session. `labelm report` shows it.")
        altered = altered_keys(contents)
        self.has_checksums = config is not None or altered is not None
        self.damage = self._set_aside(altered or [])
        """What did not match its checksum, and is left out."""
        try:
            upgrade(contents)
            self.config = config or Config.model_validate(
                parse_stored_yaml(self.get(layout.CONFIG), f"{path}, /config")
            )
            self.log = Log(contents)
            self.get(layout.STATE)[0].decode()
        except MISFITS as error:
            raise self._damaged("its config or log cannot be read") from error
        steps = self.log.damaged_steps
        if steps:
            self.damage.append(f"{len(steps)} of the log's steps, from step {steps[0]}")
            if self.summary:
                self.put({layout.SUMMARY: self.summary.changed(results_predate_damage=True).as_stored()})
        self.simulated = bool(self.get(layout.SIMULATED))
        """No real light was measured: a dry run, a simulated bench, or an emulated one."""
        self.on_twins = bool(self.get(layout.ON_TWINS))

    @classmethod
    def new(cls, kind: str, config: Config, log: Contents, values: Values, *, dry_run: bool) -> "Session":
        """Returns a session in memory that has these values, and no step yet."""
        on_twins = dry_run or not (config.bench.is_real or config.recorded_elsewhere)
        start = header(kind, simulated=on_twins or config.bench.emulated) | log
        start[layout.ON_TWINS.path] = on_twins
        start[layout.STATE.path] = np.array(["running"], "S16")
        start[layout.STOPPED_BY.path] = np.array([""], "S16")
        session = cls(start, Path(), config)
        session.reconfigure(config)
        session.put(values)
        return session

    @classmethod
    def read(cls, path: Path) -> "Session":
        """Returns the session in this file, at its latest state. This is the one way to open a session.

        Nothing on the disk changes, and nothing that the file names is imported, opened or contacted.
        """
        if path.is_dir():
            raise InputError(f"{path}: is a folder. Give a .h5 file; `labelm list` shows those in a folder.")
        return cls(read_contents(newest(path)), path)

    @classmethod
    @contextmanager
    def reopened(cls, path: Path) -> Iterator["Session"]:
        """Reads the session under its lock, so that `writing` may be entered."""
        cls.read(path)  # so that no lock file is left beside something that is no session
        restore_newest(path)
        with session_lock(path.resolve()):
            yield cls.read(path)

    def copy(self) -> "Session":
        """Returns the same session in memory, which can be changed apart from this one."""
        return deepcopy(self)

    @contextmanager
    def created_in(self, folder: Path, name: str, chosen: Callable[[Path], object] = str) -> Iterator[None]:
        """Write this session to a new file, and go on writing to it. `chosen` is told its path beforehand."""
        if self.config.recorded_elsewhere:
            name += "-recorded-elsewhere"
        self.path = free_path(folder, name + ("-simulated" if self.simulated else "")).absolute()
        with session_lock(self.path):
            if self.path.exists():
                raise LabelmError(f"{self.path} has just been made by another process. Start again.")
            chosen(self.path)
            with self.writing():
                yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keeps the session's file up to date while the block runs. The caller holds its lock."""
        try:
            file = SessionFile(self.path.resolve(), self.contents, sync=not self.on_twins, moved=self._moved)
        except OSError as error:
            raise LabelmError(self.unwritable(error)) from error
        self._file = self.log.file = file
        try:
            yield
        finally:
            self._file = self.log.file = None
            with shielded():
                file.close()

    @contextmanager
    def suspected(self) -> Iterator[None]:
        """Around work on the contents. An error there is labelm's own, unless no checksums vouch for them."""
        try:
            with np.errstate(all="ignore"):
                yield
        except MISFITS as error:
            if self.has_checksums:
                raise
            raise InputError(
                f"{self.path}: damaged, or this is a fault in labelm ({type(error).__name__}: {error}). "
                "The file has no checksums that could tell which."
            ) from error

    def __contains__(self, slot: Slot[Any]) -> bool:
        return slot.path in self.contents or bool(keys_of(slot.kind, self.contents, slot.path))

    def get(self, slot: Slot[Stored]) -> Stored:
        """Returns the value in this slot. If there is none, the session counts as damaged."""
        try:
            return cast(Stored, rebuild(kind_in(self.contents, slot), self.contents, slot.path))
        except MissingError as error:
            raise self._damaged(f"/{error} is missing, or not of its type") from error

    def find(self, slot: Slot[Stored]) -> Stored | None:
        """Returns the value in this slot, or None if it is empty."""
        return self.get(slot) if slot in self else None

    def put(self, values: Values) -> None:
        """Stores all of these values or none, in place of what was in their slots. None empties a slot."""
        with shielded():
            for slot, value in values.items():
                for key in keys_of(slot.kind, self.contents, slot.path):
                    del self.contents[key]
                will_change = slot.path in layout.IN_PLACE and isinstance(value, np.ndarray)
                self.contents.update(flatten(slot.path, deepcopy(value) if will_change else value))
            if self._file:
                self._file.rewrite()

    @property
    def state(self) -> str:
        """As last set, or "killed" if it says "running" and no process is writing it, or "damaged"."""
        state = bytes(self.get(layout.STATE)[0]).decode()
        if state == "running":
            return state if is_being_written(self.path) else "killed"
        return "damaged" if self.damage else state

    @property
    def stopped_by(self) -> Stop | None:
        """Why the last sitting ended early. None if it did not, or if it was killed."""
        state = self.get(layout.STATE)[0]
        if state != b"failed":
            return Stop.INTERRUPTED if state == b"interrupted" else None
        stored = self.get(layout.STOPPED_BY)[0]
        return next((stop for stop in Stop if stop.encode() == stored), Stop.OTHER)

    @property
    def summary(self) -> Summary | None:
        """The stored results, as `--json` gave them."""
        if layout.SUMMARY not in self:
            return None
        with self.suspected():
            return Summary.model_validate(json.loads(self.get(layout.SUMMARY)) | {"session": self.path})

    @property
    def expected_steps(self) -> int:
        """How long the log will be in the end, as far as can be told."""
        return max(int(self.get(layout.EXPECTED_STEPS)[0]), self.log.settles)

    @property
    def task(self) -> Task:
        """The task's rows. A class is given by its number."""
        task = self.get(layout.TASK)
        if task.features.shape != (len(task.target), len(task.feature_names)):
            raise self._damaged("its features, names and targets differ in number")
        if task.target.shape[1:] != ((len(task.output_names),) if task.output_names else ()):
            raise self._damaged("its targets and their names differ in number")
        return replace(task, target=self.get(layout.CLASS_INDEX)) if task.classes else task

    @property
    def sittings(self) -> list[layout.Sitting]:
        """The record of the run, and of each resume."""
        return [self.get(layout.SITTING.of(number)) for number in range(len(self.get(layout.SITTINGS)))]

    @property
    def latest_config(self) -> Config:
        """With the bench of the last sitting, for which an address or a settle time may have been changed."""
        sittings = self.sittings
        if not sittings:
            return self.config
        return self.config.model_copy(update={"bench": self.bench_of(sittings[-1])})

    @property
    def code_versions(self) -> dict[str, layout.Code]:
        """The user's own files as each sitting and replay loaded them, oldest first, by when that was."""
        slots = {"the training": layout.CODE_OF_TRAINING, "this run": layout.CODE.of(0)}
        for number in range(1, len(self.get(layout.SITTINGS))):
            slots[f"resume {number}"] = layout.CODE.of(number)
        for number in range(len(self.get(layout.REPLAYS))):
            slots[f"replay {number + 1}"] = layout.CODE_OF_REPLAY.of(number)
        return {when: self.get(slot) for when, slot in slots.items()}

    @property
    def latest_code(self) -> layout.Code:
        """Each of the user's own files, as it last ran."""
        return {key: file for code in self.code_versions.values() for key, file in code.items()}

    def retrainings(self, label: str) -> list[layout.Retraining]:
        """Returns the weights that followed those of this label in light, in the order of their use."""
        count = sum(name.startswith(f"{label}.") for name in self.get(layout.RETRAININGS))
        return [self.get(layout.RETRAINING.of(f"{label}.{number}")) for number in range(1, count + 1)]

    def bench_of(self, sitting: layout.Sitting) -> BenchConfig:
        """Returns the bench as it was configured for this sitting."""
        with self.suspected():
            bench = BenchConfig.model_validate(parse_stored_yaml(sitting.bench, f"{self.path}, /sittings"))
        return bench.with_origin(Origin.stored(sitting.bench_file))

    def unwritable(self, error: OSError) -> str:
        """Returns the message for this failure to write the file."""
        mend = (
            "Make room on its disk." if error.errno in (errno.ENOSPC, errno.EFBIG) else "See to its folder."
        )
        return f"{self.path} cannot be written ({error.strerror}). {mend}"

    def reconfigure(self, config: Config) -> None:
        """Replaces the session's config, the stored text too."""
        self.config = config
        self.put({layout.CONFIG: to_yaml(config.model_dump(mode="json"))})

    def mark_emulated(self) -> None:
        """Labels the session as simulated by the emulator. Call it before the file is first written."""
        self.reconfigure(override(self.config, {"bench.emulated": True}))
        self.simulated = self.contents[layout.SIMULATED.path] = True

    def set_state(self, state: State, stopped_by: Stop | None = None) -> None:
        """Records how the run stands, without writing the file anew."""
        self.set_row(layout.STOPPED_BY, 0, (stopped_by or "").encode())
        self.set_row(layout.STATE, 0, state)

    def set_row(self, slot: Slot[Any], row: int, value: object) -> None:
        """Changes one row of an array that is among `layout.IN_PLACE`."""
        self.contents[slot.path][row] = value
        if self._file:
            with shielded():
                self._file.write(slot.path, row, row + 1)

    def _set_aside(self, altered: list[str]) -> list[str]:
        vital = [key for key in altered if not key.startswith(layout.DERIVED)]
        if vital:
            raise self._damaged(f"/{vital[0]} does not match its checksum")
        if altered:
            self.put({layout.RESULTS: None})
            if layout.HIDDEN in self:
                self.get(layout.HIDDEN)[:] = np.nan
        return [f"/{key}" for key in altered]

    def _moved(self, path: Path, why: str) -> None:
        self.path = path
        self.warn(why)

    def _damaged(self, what: str) -> InputError:
        return InputError(
            f"{self.path}: damaged, or not written by labelm: {what}. Copy it again from its source."
        )


def task_values(task: Task, lines: Ints | None, masks: int = 1) -> Values:
    """Returns a task's rows, and the room for their hidden layer on these lines, if there is a comb."""
    values: dict[Slot[Any], object] = {layout.TASK: task}
    if lines is not None:
        values |= hidden_layer_room(len(task.features), lines, masks)
    if task.classes:
        values[layout.CLASS_INDEX] = task.target
        with suppress(ValueError, IndexError):  # labels that are numbers are stored as the table has them
            labels: Floats = np.array([*task.classes, np.nan], dtype=float)
            values[layout.TARGET] = labels[np.nan_to_num(task.target, nan=-1).astype(np.int64)]
    return values


def hidden_layer_room(rows: int, lines: Ints, masks: int) -> dict[Slot[Any], Any]:
    """Returns an empty hidden layer, with the line and the mask of each column."""
    return {
        layout.HIDDEN_LINES: np.tile(lines, masks),
        layout.HIDDEN_MASKS: np.repeat(np.arange(masks), len(lines)),
        layout.HIDDEN: np.full((rows, masks * len(lines)), np.nan),
    }
