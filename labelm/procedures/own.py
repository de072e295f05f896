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
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from typing import Any

import numpy as np

from labelm.acquisition import Bench, NotRecordedError
from labelm.errors import InputError, LabelmError

Function = Callable[[Bench], object]
_importing = ContextVar("importing", default="")


@dataclass(frozen=True)
class Own:
    """A user's procedure, with its file as it was when the function was found."""

    function: Function
    name: str
    """It has the function's file, if it can be found there again."""
    source: str | None
    """The whole file, or a notebook's cell."""

    @classmethod
    def of(cls, function: Function) -> "Own":
        """Take a function that the caller has in hand."""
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
            source = read_source(Path(file))
            found = runpy.run_path(file, run_name=Path(file).stem).get(function)
        except LabelmError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(_failure(error, file)) from error
        finally:
            sys.path.remove(folder)
            _importing.reset(token)
        if not callable(found):
            raise InputError(f"procedure: {file} has no function {function!r}.")
        return cls(found, f"{Path(file).resolve()}:{function}", source)

    def __call__(self, bench: Bench) -> dict[str, Any]:
        try:
            returned = self.function(bench)
        except (LabelmError, NotRecordedError):
            raise
        except (Exception, SystemExit) as error:
            failure = _failure(error, _file_of(inspect.unwrap(self.function)))
            raise (InputError if bench.planning else LabelmError)(failure) from error
        try:
            text = json.dumps(returned, default=_plain)
        except (TypeError, ValueError) as error:
            raise InputError(
                "A procedure can return real numbers, text, and lists or dicts of them."
            ) from error
        return {"returned": json.loads(text, parse_constant=lambda _: None)}


def read_source(file: Path) -> str:
    """Return a Python file's text, in the encoding that it declares."""
    data = file.read_bytes()
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeDecodeError):  # such as a compiled module
        return data.decode(errors="backslashreplace")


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


def _file_of(function: object) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


def _failure(error: BaseException, file: str) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f"{file}, line {lines[-1]}" if lines else file or "The procedure"
    if isinstance(error, SystemExit):
        status = "" if error.code is None else repr(error.code)
        return f"{place}: sys.exit({status}) was called. To end a procedure early, use `return`."
    return f"{place}: {type(error).__name__}: {error}"
