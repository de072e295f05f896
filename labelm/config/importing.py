"""Loading the user's own code that a config names, and saying where it fails."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

from labelm.config.bench import BenchConfig
from labelm.config.code import file_of, module_of, named_drivers
from labelm.config.own_modules import current_loading, loading_afresh
from labelm.errors import InputError, LabelmError, Stop

_importing = ContextVar("importing", default="")


def load_named(key: str, name: str) -> Any:
    """Returns what `file.py:name` or `module:name` names. A loading runs each file once."""
    place, _, attribute = name.rpartition(":")
    file = file_of(name)
    with current_loading() as loading:
        if file is not None and place not in loading.sources and not file.is_file():
            raise InputError(
                f"{key} is {name}, but there is no such file. Paths start from the config's folder."
            )
        token = _importing.set(place)
        try:
            with blaming(name):
                if file is None:
                    loading.add_folder(Path.cwd(), place)
                names = vars(loading.run_file(place) if file else import_module(place))
        finally:
            _importing.reset(token)
    if not callable(names.get(attribute)) and not hasattr(names.get(attribute), "fit"):
        raise InputError(f"{key}: {place} has no function or class {attribute!r}.")
    return names[attribute]


@contextmanager
def loading_drivers(bench: BenchConfig) -> Iterator[None]:
    """Opens the loading in which a lab's own drivers are imported afresh. It imports nothing itself."""
    with loading_afresh() as loading:
        for name in named_drivers(bench).values():
            loading.add_folder((bench.driver_folder or Path()).absolute(), module_of(name) or "")
        yield


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turns an error of the code that has this name into an `InputError` that gives its line."""
    try:
        yield
    except LabelmError:
        raise
    except (Exception, SystemExit) as error:
        module = sys.modules.get(module_of(name) or "")
        file = getattr(module, "__file__", None) or name.rpartition(":")[0]
        raise InputError(failure_text(error, file), Stop.OWN_CODE) from error


def failure_text(error: BaseException, file: str) -> str:
    """Returns the error, with the last line of the user's file that it came through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f"{file}, line {lines[-1]}" if lines else (file or "The procedure")
    if isinstance(error, SystemExit):
        status = "" if error.code is None else repr(error.code)
        return f"{place}: sys.exit({status}) was called. To end a procedure early, use `return`."
    return f"{place}: {type(error).__name__}: {error}"


def refuse_while_importing() -> None:
    """Refuses to use the bench from a file that is only being searched for a name."""
    file = _importing.get()
    if file:
        raise InputError(
            f'{file} uses the bench as it is imported. Put that under `if __name__ == "__main__":`.'
        )
