"""A session: everything about one experiment, calibration or prediction, kept in one HDF5 file."""

import errno
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ValidationError

from labelm.arrays import Floats
from labelm.config import BenchConfig, Config, override, parse_yaml, to_yaml
from labelm.errors import InputError, LabelmError
from labelm.safety.interrupts import shielded
from labelm.safety.locks import is_being_written, session_lock
from labelm.session.file import SessionFile, free_path, newest, take_over_spare
from labelm.session.hdf5 import Contents, header, read_contents, refusing_damage
from labelm.session.log import Log
from labelm.session.records import Record, flatten, rebuild

Kind = Literal["experiment", "calibration", "prediction"]
State = Literal["running", "complete", "interrupted", "failed"]


class Session:
    """Held whole in memory. Changes reach the disk only inside `writing`, `created_in` or `reopened`."""

    def __init__(self, contents: Contents, path: Path) -> None:
        self.contents = contents
        self.path = path.absolute()
        self.warn: Callable[[str], None] = logging.getLogger("labelm").warning
        self._file: SessionFile | None = None
        self.kind: Kind = self["@kind"]
        if self.kind not in ("experiment", "calibration", "prediction"):
            raise InputError(f"{path}: holds a {self.kind}, not a session. `labelm report` shows it.")
        self.simulated: bool = self["@simulated"]
        """No real light was measured: a dry run, a simulated bench, or an emulated one."""
        self.on_twins: bool = self["@on_twins"]
        try:
            self.config = Config.model_validate(parse_yaml(self["config"], f"{path}, /config"))
            self.log = Log(contents)
        except (ValidationError, KeyError, IndexError, ValueError, TypeError, AttributeError) as error:
            raise self._damaged("its config or log cannot be read") from error

    @classmethod
    def new(cls, kind: Kind, config: Config, contents: Contents, *, dry_run: bool) -> "Session":
        """`contents` must hold an `empty_log`."""
        on_twins = dry_run or not config.bench.is_real
        start = header(kind, simulated=on_twins or config.bench.emulated) | {
            "@on_twins": on_twins,
            "state": np.array(["running"], "S16"),
            "config": to_yaml(config.model_dump(mode="json")),
        }
        return cls(start | contents, Path())

    @classmethod
    def read(cls, path: Path) -> "Session":
        """The file is left untouched, and nothing that it names is imported, opened or contacted."""
        take_over_spare(path)
        return cls(read_contents(newest(path)), path)

    @classmethod
    @contextmanager
    def reopened(cls, path: Path) -> Iterator["Session"]:
        """Locked and read, but not changed until `writing` is entered."""
        cls.read(path)  # so that no lock file is left beside something that is no session
        with session_lock(path.resolve()):
            yield cls(read_contents(newest(path)), path)

    @contextmanager
    def created_in(self, folder: Path, name: str) -> Iterator[None]:
        """Write this session to a new file, and go on writing to it."""
        self.path = free_path(folder, name).absolute()
        with session_lock(self.path):
            if self.path.exists():
                raise LabelmError(f"{self.path} has just been made by another process. Start again.")
            with self.writing():
                yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self._file = self.log.file = SessionFile(
                self.path.resolve(), self.contents, sync=not self.on_twins, moved=self._moved
            )
        except OSError as error:
            raise LabelmError(self.unwritable(error)) from error
        try:
            yield
        finally:
            file, self._file, self.log.file = self._file, None, None
            with shielded():
                file.close()

    def __getitem__(self, key: str) -> Any:
        if key not in self.contents:
            raise self._damaged(f"/{key} is missing")
        return self.contents[key]

    def __contains__(self, path: str) -> bool:
        return path in self.contents or any(key.startswith(f"{path}/") for key in self.contents)

    @property
    def state(self) -> str:
        """As last set, or "killed" if it says "running" and no process is writing it."""
        state = bytes(self["state"][0]).decode()
        return "killed" if state == "running" and not is_being_written(self.path) else state

    @property
    def summary(self) -> dict[str, Any] | None:
        """The stored results, as `--json` gave them."""
        with refusing_damage(self.path):
            return dict(json.loads(self["results/summary"])) if "results/summary" in self.contents else None

    @property
    def sittings(self) -> int:
        return sum(key.startswith("sittings/") and key.endswith("/bench") for key in self.contents)

    @property
    def latest_config(self) -> Config:
        """With the bench of the last sitting, for which an address or a settle time may have been changed."""
        if not self.sittings:
            return self.config
        key = f"sittings/{self.sittings - 1}/bench"
        try:
            bench = BenchConfig.model_validate(parse_yaml(self[key], f"{self.path}, /{key}"))
        except ValidationError as error:
            raise self._damaged(f"/{key} cannot be read") from error
        return self.config.model_copy(update={"bench": bench})

    def unwritable(self, error: OSError) -> str:
        is_full = error.errno in (errno.ENOSPC, errno.EFBIG)
        mend = "Make room on its disk." if is_full else "See to its folder."
        return f"{self.path} cannot be written ({error.strerror}). {mend}"

    def mark_emulated(self) -> None:
        """Before it is first written."""
        self.config = override(self.config, {"bench.emulated": True})
        self.simulated = self.contents["@simulated"] = True
        self.contents["config"] = to_yaml(self.config.model_dump(mode="json"))

    def set_state(self, state: State) -> None:
        self["state"][0] = state
        self._write("state", 0)

    def set_hidden(self, row: int, power: Floats | float) -> None:
        self["hidden/power"][row] = power
        self._write("hidden/power", row)

    def get(self, path: str, kind: type[Record]) -> Record:
        try:
            return rebuild(kind, self.contents, path)
        except KeyError as error:
            raise self._damaged(f"/{error.args[0]} is missing") from error

    def put(self, values: dict[str, object]) -> None:
        """Store arrays, text, dicts or dataclasses, all or none, in place of what was at those paths."""
        with shielded():
            self.drop(*values)
            for path, value in values.items():
                self.contents.update(flatten(path, value))
            if self._file:
                self._file.rewrite()

    def drop(self, *paths: str) -> None:
        groups = tuple(f"{path}/" for path in paths)
        for key in [key for key in self.contents if key in paths or key.startswith(groups)]:
            del self.contents[key]

    def decide(self, name: str, kind: type[Record], make: Callable[[], Record]) -> Record:
        """A choice that steers later steps is made once, so that rounding elsewhere cannot change it."""
        if f"decisions/{name}" not in self:
            self.put({f"decisions/{name}": make()})
        return self.get(f"decisions/{name}", kind)

    def _moved(self, path: Path, why: str) -> None:
        self.path = path
        self.warn(why)

    def _write(self, key: str, row: int) -> None:
        if self._file:
            with shielded():
                self._file.write(key, row, row + 1)

    def _damaged(self, what: str) -> InputError:
        return InputError(f"{self.path}: damaged, or not written by labelm: {what}.")
