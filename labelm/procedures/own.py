"""A user's own procedure: finding it by its name, and keeping what it returns."""

import inspect
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Self

import numpy as np

from labelm.acquisition import Bench, NotRecordedError
from labelm.config import Config
from labelm.config.importing import failure_text, load_named
from labelm.errors import InputError, LabelmError
from labelm.machine import Machine
from labelm.optics import NODES
from labelm.procedures import reanalysis
from labelm.procedures.base import Function, Procedure, Start
from labelm.session import Session, layout, task_values
from labelm.tasks import Task

__all__ = ["Function", "OwnProcedure", "read_source"]


@dataclass(frozen=True)
class OwnProcedure(Procedure):
    """A user's procedure, with its file as it was when the function was found."""

    kind = "procedure"
    is_users_code = True
    trains = True

    function: Function
    name: str
    """As file.py:function, or the bare name of a function that no file holds."""
    source: str | None
    """The whole file, or a notebook's cell."""

    @classmethod
    def of(cls, function: Function) -> Self:
        """Returns the procedure for a function that the caller has in hand."""
        inner = inspect.unwrap(function.func if isinstance(function, partial) else function)
        name = getattr(function, "__qualname__", "procedure")
        file = Path(_file_of(inner))
        if name.isidentifier() and file.is_file():
            name = f"{file.resolve()}:{name}"
        source = None
        with suppress(OSError, TypeError):
            lines, _ = inspect.findsource(inner if inspect.isroutine(inner) else type(inner))
            source = "".join(lines)
        return cls(function, name, source)

    @classmethod
    def named(cls, name: str) -> Self:
        """Returns the procedure `file.py:function`. Its file is run, as by an import."""
        file, _, function = name.rpartition(":")
        if not file or not Path(file).is_file():
            raise InputError(
                f"procedure is {name}, but there is no such file. Name it as file.py:function, or pass the "
                "function itself from Python, as procedure=."
            )
        source = read_source(Path(file))
        return cls(load_named("procedure", name), f"{Path(file).resolve()}:{function}", source)

    @classmethod
    def of_session(cls, session: Session, name: str | None = None, function: Function | None = None) -> Self:
        """Returns the procedure that the user names or gives, or else the one that the session names."""
        if function and not name:
            return cls.of(function)
        return cls.named(name or str(session.config.procedure))

    @classmethod
    def replay_may_change(cls, session: Session) -> frozenset[str]:
        """Returns the keys of the analysis, for a procedure that is built from labelm's parts."""
        return reanalysis.changeable_keys(session)

    @property
    def source_file(self) -> layout.SourceFile | None:
        """The function's file, if it could be read."""
        return None if self.source is None else layout.SourceFile(self.name, self.source)

    def prepare(self, config: Config, task: Task | None) -> Start:
        """Returns the config that names this procedure, with its source and any task's rows."""
        config = config.model_copy(update={"procedure": config.procedure or self.name})
        if task is None:
            return Start(config, {layout.PROCEDURE_SOURCE: self.source})
        inputs = {**task_values(task, NODES), layout.PROCEDURE_SOURCE: self.source}
        return Start(Machine.of(config).config_with_defaults, inputs)

    def run(self, bench: Bench) -> dict[str, Any]:
        """Calls the function, and returns what it gave, as plain values under `returned`."""
        try:
            returned = self.function(bench)
        except (LabelmError, NotRecordedError):
            raise
        except (Exception, SystemExit) as error:
            failure = failure_text(error, _file_of(inspect.unwrap(self.function)))
            raise (InputError if bench.planning else LabelmError)(failure) from error
        try:
            text = json.dumps(returned, default=_plain)
        except (TypeError, ValueError) as error:
            raise InputError(
                "A procedure can return real numbers, text, and lists or dicts of them."
            ) from error
        return {"returned": json.loads(text, parse_constant=lambda _: None)}


def read_source(file: Path) -> str:
    """Returns a Python file's text, in the encoding that it declares."""
    data = file.read_bytes()
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeDecodeError):  # such as a compiled module
        return data.decode(errors="backslashreplace")


def _plain(value: object) -> object:
    array = np.asarray(value)
    if array.dtype.kind not in "biufU":
        raise TypeError
    return array.tolist()


def _file_of(function: object) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))
