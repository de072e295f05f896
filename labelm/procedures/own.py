"""A user's own procedure: finding it by its name, and keeping what it returns."""

import inspect
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self, cast

import numpy as np

from labelm.acquisition import Analysis, Bench, NotRecordedError, Station
from labelm.config import Config
from labelm.config.importing import failure_text, load_named
from labelm.config.own_modules import Source, current_loading
from labelm.errors import InputError, LabelmError, Stop
from labelm.machine import Machine
from labelm.optics import NODES
from labelm.procedures import reanalysis
from labelm.procedures.base import Function, Procedure, Start
from labelm.results import Findings
from labelm.session import Session, task_values
from labelm.tasks import Task

__all__ = ["Function", "OwnProcedure"]


@dataclass(frozen=True)
class OwnProcedure(Procedure):
    """A user's procedure. Unless the caller has it in hand, each loading gives it anew from its file."""

    kind = "procedure"
    is_users_code = True
    trains = True

    name: str
    """As file.py:function, or the bare name of a function that no file holds."""
    given: Function | None = None
    """The function that the caller has in hand."""
    source: Source | None = None
    """That function's whole file, or its notebook's cell."""

    @classmethod
    def of(cls, function: Function) -> Self:
        """Returns the procedure for a function that the caller has in hand."""
        inner = inspect.unwrap(function.func if isinstance(function, partial) else function)
        name = getattr(function, "__qualname__", "procedure")
        file = Path(_file_of(inner))
        path = file.name if file.is_file() else ""
        if name.isidentifier() and path:
            name = f"{file.resolve()}:{name}"
        source = None
        with suppress(OSError, TypeError):
            lines, _ = inspect.findsource(inner if inspect.isroutine(inner) else type(inner))
            source = Source(file.absolute(), path, "".join(lines), is_exact=False)
        return cls(name, function, source)

    @classmethod
    def named(cls, name: str) -> Self:
        """Returns the procedure `file.py:function`. Its file is not yet run."""
        file, _, function = name.rpartition(":")
        if not file or not Path(file).is_file():
            raise InputError(
                f"procedure is {name}, but there is no such file. Name it as file.py:function, or pass the "
                "function itself from Python, as procedure=."
            )
        return cls(f"{Path(file).resolve()}:{function}")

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
    def named_code(self) -> dict[str, str]:
        """Its name, by its key."""
        return {"procedure": self.name}

    def load(self, config: Config) -> Function:
        """Returns the user's function, whose file the current loading then holds.

        Refuses one that cannot be called with the bench and the config's `parameters`.
        """
        if self.source:
            with current_loading() as loading:
                loading.keep_callers_files(self.name.rpartition(":")[0] or self.name, self.source)
        function = self.given or cast(Function, load_named("procedure", self.name))
        signature = inspect.signature(function, follow_wrapped=False)  # a decorator may fill in arguments
        try:
            signature.bind_partial("bench", **config.parameters)  # it names a mistyped one first
            signature.bind("bench", **config.parameters)
        except TypeError as error:
            raise InputError(
                f"{self.name} takes ({', '.join(signature.parameters)}), and cannot be called with the bench "
                f"and the config's `parameters`: {error}."
            ) from error
        return function

    def prepare(self, config: Config, task: Task | None) -> Start:
        """Returns the config that names this procedure, with any task's rows."""
        config = config.model_copy(update={"procedure": config.procedure or self.name})
        if task is None:
            return Start(config, {})
        return Start(Machine.of(config).config_with_defaults, task_values(task, NODES))

    def run(self, station: Station, analysis: Analysis) -> None:
        """Calls the function, and keeps what it gave, as plain values under `returned`."""
        function = self.given or self.load(station.config)
        parameters = station.config.model_dump(mode="json")["parameters"]  # a copy, as a replay will have it
        try:
            returned = function(Bench(station, analysis), **parameters)
        except (LabelmError, NotRecordedError):
            raise
        except (Exception, SystemExit) as error:
            failure = failure_text(error, _file_of(inspect.unwrap(function)))
            raise (InputError if station.planning else LabelmError)(failure, Stop.OWN_CODE) from error
        try:
            text = json.dumps(returned, default=_plain)
        except (TypeError, ValueError) as error:
            raise InputError(
                "A procedure can return real numbers, text, and lists or dicts of them.", Stop.OWN_CODE
            ) from error
        analysis.found |= Findings(returned=json.loads(text, parse_constant=lambda _: None))


def _plain(value: object) -> object:
    array = np.asarray(value)
    if array.dtype.kind not in "biufU":
        raise TypeError
    return array.tolist()


def _file_of(function: object) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))
