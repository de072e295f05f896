"""A user's own procedure: finding it by its name, and keeping what it returns."""

import inspect
import json
import runpy
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labelm.acquisition import Bench, NotRecordedError
from labelm.errors import InputError, LabelmError

Function = Callable[[Bench], object]
_importing = ContextVar("importing", default="")


@dataclass(frozen=True)
class Own:
    function: Function

    @classmethod
    def named(cls, name: str) -> "Own":
        """Runs the file of `file.py:function`, as an import would."""
        file, _, function = name.rpartition(":")
        if not file or not Path(file).is_file():
            raise InputError(
                f"procedure is {name}, but there is no such file. Name it as file.py:function, or pass the "
                "function itself from Python, as procedure=."
            )
        token = _importing.set(file)
        sys.path.insert(0, folder := str(Path(file).parent))
        try:
            found = runpy.run_path(file, run_name=Path(file).stem).get(function)
        except LabelmError:
            raise
        except Exception as error:
            raise InputError(_failure(error, file)) from error
        finally:
            sys.path.remove(folder)
            _importing.reset(token)
        if not callable(found):
            raise InputError(f"procedure: {file} has no function {function!r}.")
        return cls(found)

    @property
    def name(self) -> str:
        """With its file, if it can be found there again."""
        name = getattr(self.function, "__qualname__", "procedure")
        return (
            f"{Path(self._file).resolve()}:{name}"
            if name.isidentifier() and Path(self._file).is_file()
            else name
        )

    @property
    def source(self) -> str | None:
        with suppress(OSError, TypeError):
            return inspect.getsource(self.function)
        return None

    def __call__(self, bench: Bench) -> dict[str, Any]:
        try:
            returned = self.function(bench)
        except (LabelmError, NotRecordedError):
            raise
        except Exception as error:
            raise (InputError if bench.planning else LabelmError)(_failure(error, self._file)) from error
        try:
            text = json.dumps(returned, default=_plain)
        except (TypeError, ValueError) as error:
            raise InputError(
                "A procedure can return real numbers, text, and lists or dicts of them."
            ) from error
        return {"returned": json.loads(text, parse_constant=lambda _: None)}

    @property
    def _file(self) -> str:
        return str(getattr(getattr(self.function, "__code__", None), "co_filename", ""))


def is_near(name: str) -> bool:
    """A session may be someone else's, so the file that it names is run only from the working folder."""
    return Path.cwd().resolve() in Path(name.rpartition(":")[0]).resolve().parents


def refuse_while_importing() -> None:
    """Or to find a script's procedure would start that script's own run."""
    if file := _importing.get():
        raise InputError(
            f'{file} uses the bench as it is imported. Put that under `if __name__ == "__main__":`.'
        )


def _plain(value: object) -> object:
    if (array := np.asarray(value)).dtype.kind not in "biufU":
        raise TypeError
    return array.tolist()


def _failure(error: Exception, file: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f"{file}, line {lines[-1]}" if lines else file or "The procedure"
    return f"{place}: {type(error).__name__}: {error}"
