"""A user's own procedure: finding it by its name, and keeping what it returns."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from typing import Any

import numpy as np

from labelm.acquisition import Bench, NotRecordedError
from labelm.config.importing import failure_text, load_named
from labelm.errors import InputError, LabelmError

Function = Callable[[Bench], object]


@dataclass(frozen=True)
class OwnProcedure:
    """A user's procedure, with its file as it was when the function was found."""

    function: Function
    name: str
    """It has the function's file, if it can be found there again."""
    source: str | None
    """The whole file, or a notebook's cell."""

    @classmethod
    def of(cls, function: Function) -> "OwnProcedure":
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
    def named(cls, name: str) -> "OwnProcedure":
        """Runs the file of `file.py:function`, as an import would."""
        file, _, function = name.rpartition(":")
        if not file or not Path(file).is_file():
            raise InputError(
                f"procedure is {name}, but there is no such file. Name it as file.py:function, or pass the "
                "function itself from Python, as procedure=."
            )
        source = read_source(Path(file))
        return cls(load_named("procedure", name), f"{Path(file).resolve()}:{function}", source)

    def __call__(self, bench: Bench) -> dict[str, Any]:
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
    """Return a Python file's text, in the encoding that it declares."""
    data = file.read_bytes()
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeDecodeError):  # such as a compiled module
        return data.decode(errors="backslashreplace")


def _plain(value: object) -> object:
    if (array := np.asarray(value)).dtype.kind not in "biufU":
        raise TypeError
    return array.tolist()


def _file_of(function: object) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))
