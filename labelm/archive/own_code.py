"""The user's own code in an archive: the files that the sessions ran, and those that these import."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions
from itertools import count
from pathlib import Path, PureWindowsPath

from labelm.config import Config
from labelm.config.code import CODE_KEYS, file_of, module_of, named_code
from labelm.errors import InputError
from labelm.lifecycle.trust import is_near
from labelm.procedures import procedure_class
from labelm.procedures.own import read_source
from labelm.session import Session, layout

Files = dict[str, str]
"""Each file's text, by its path with forward slashes."""

_distributions = cache(packages_distributions)


class ArchivedCode:
    """Gathers the code of several sessions. Two versions of one file get folders of their own."""

    def __init__(self) -> None:
        self.files: Files = {}
        self.packages: set[str] = set()
        """The installed distributions that the code imports."""
        self.warnings: list[str] = []

    def add(self, config: Config, session: Session | None) -> dict[str, str]:
        """Takes in a config's code, and returns its names in the archive by key. Drivers keep their names."""
        stored: dict[str, str] = {}
        if session:
            config = session.latest_config
            for number in range(len(session.sittings)):
                stored |= {key: file.text for key, file in session.code_of(number).items()}
        named = named_code(config)
        is_own = session is not None and procedure_class(session.kind).is_users_code
        if is_own and "procedure" not in named:  # it was given as a function, as in a notebook
            named["procedure"] = f"procedure.py:{config.procedure}"
            self.warnings.append(
                f"{config.procedure} had no file, so its code may need more in order to run."
            )
        names = {}
        for key, name in named.items():
            module = module_of(name)
            if module and self._is_installed(module):
                continue
            folder, file = _place_of(name, config.bench.driver_folder if key not in CODE_KEYS else None)
            text = stored.get(key) or _near_source(folder / file)
            if text is None and key == "procedure" and session:
                text = session.find(layout.PROCEDURE_SOURCE)
                self.warnings.append(f"Of {file}, an older session holds only the function. Add its imports.")
            if text is None:
                self.warnings.append(f"{file} is left out: it is neither stored nor in the working folder.")
                continue
            place = self._put(self._with_imports({file: text}, folder), is_module=bool(module))
            if key in CODE_KEYS and not module:
                names[key] = f"{place}{file}:{name.rpartition(':')[2]}"
        return names

    def _with_imports(self, files: Files, folder: Path) -> Files:
        """A session does not store what its code imports, so those files are taken as they are now."""
        waiting = list(files)
        while waiting:
            importer = waiting.pop()
            for module, is_sure in _imports(files[importer], importer):
                found = _files_of_module(module, folder)
                waiting += found.keys() - files.keys()
                files = found | files
                if is_sure and not found and not self._is_installed(module):
                    self.warnings.append(f"{importer} imports {module}, which is not in the working folder.")
        return files

    def _is_installed(self, module: str) -> bool:
        package = module.partition(".")[0]
        self.packages.update(_distributions().get(package, ()))
        return package in {*_distributions(), *sys.stdlib_module_names, "labelm", "labelm_drivers"}

    def _put(self, files: Files, *, is_module: bool) -> str:
        """Returns the folder that the files got. A module is imported from the archive's own folder."""
        for folder in [""] if is_module else _code_folders():
            if all(self.files.get(folder + path, text) == text for path, text in files.items()):
                self.files |= {folder + path: text for path, text in files.items()}
                return folder
        raise InputError(f"These sessions ran different versions of {', '.join(files)}. Archive them apart.")


def _code_folders() -> Iterator[str]:
    """Yields code/, code-2/, code-3/ and so on."""
    yield "code/"
    for number in count(2):
        yield f"code-{number}/"


def _files_of_module(module: str, folder: Path) -> Files:
    """Returns the module's file or its package's __init__.py, if it lies in this folder."""
    found = {}
    for ending in (".py", "/__init__.py"):
        path = module.replace(".", "/") + ending
        text = _near_source(folder / path)
        if text is not None:
            found[path] = text
    return found


def _place_of(name: str, driver_folder: Path | None) -> tuple[Path, str]:
    """Returns the folder that the code's imports start from, and its file's path from there."""
    file = file_of(name)
    if file:
        return file.parent, PureWindowsPath(file).name
    return driver_folder or Path(), f"{str(module_of(name)).replace('.', '/')}.py"


def _near_source(file: Path) -> str | None:
    """A session may be anyone's, so no file is read that lies outside the working folder."""
    with suppress(OSError, ValueError):
        if is_near(file):
            return read_source(file)
    return None


def _imports(source: str, path: str) -> Iterator[tuple[str, bool]]:
    """Yields each module that the code may import, and whether it is surely one, and no name in another."""
    try:
        statements = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules = [alias.name.split(".") for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            package = path.split("/")[: -statement.level] if statement.level else []
            if statement.module:
                package += statement.module.split(".")
            modules = [package]
            for alias in statement.names:
                yield ".".join([*package, alias.name]), False
        else:
            continue
        for parts in modules:
            for end in range(1, len(parts) + 1):  # the packages above a module are imported too
                yield ".".join(parts[:end]), end == len(parts)
