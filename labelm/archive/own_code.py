"""The user's own code in an archive: the files that the sessions hold, as they last ran."""

import re
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions
from itertools import chain, count
from pathlib import PureWindowsPath

from labelm.config import Config
from labelm.config.code import CODE_KEYS, file_of, module_of, named_code
from labelm.config.own_modules import read_source
from labelm.errors import InputError
from labelm.lifecycle.own_code import is_imported
from labelm.lifecycle.trust import is_near
from labelm.session import Session, layout

Files = dict[str, str]
"""Each file's text, by its path with forward slashes."""

_IMPORTED_PACKAGE = re.compile(r"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.MULTILINE)
_PATH_INSIDE = re.compile(r"(?:\w+/)*[^/\\:\x00-\x1f]*\w")
_distributions = cache(packages_distributions)


class ArchivedCode:
    """Gathers the code of several sessions. Two versions of one file get folders of their own."""

    def __init__(self) -> None:
        self.files: Files = {}
        self.packages: set[str] = set()
        """The installed distributions that the code imports."""
        self.warnings: list[str] = []

    def add(self, config: Config, session: Session | None) -> dict[str, str]:
        """Takes in the code of a session, or of a scan's config. Returns its names in the archive by key.

        Modules, and so drivers, keep their names.
        """
        code = session.latest_code if session else _code_on_the_disk(config)
        for key, name in named_code(config).items():
            installed = _distributions().get((module_of(name) or "").partition(".")[0], ())
            self.packages.update(installed)
            if key not in code and not installed:
                self.warnings.append(f"The code of {key} is left out, since it was not stored.")
        names = {}
        for key, file in code.items():
            if is_imported(key):
                continue
            prefix = layout.IMPORT if key in CODE_KEYS else layout.DRIVERS_IMPORT
            files = {each.path: each.text for its_key, each in code.items() if its_key.startswith(prefix)}
            path = file.path or "procedure.py"
            is_module = bool(module_of(file.name))
            folder = self._put(files | {path: file.text}, is_module=is_module)
            if not is_module:
                names[key] = f"{folder}{path}:{file.name.rpartition(':')[2]}"
            if not file.is_exact:
                self.warnings.append(
                    f"{path} comes from a scan, an older session or a function that was passed from Python. "
                    "It may need more files in order to run."
                )
        return names

    def _put(self, files: Files, *, is_module: bool) -> str:
        """Returns the folder that the files got. A module is imported from the archive's own folder."""
        for path, text in files.items():
            if not _PATH_INSIDE.fullmatch(path):  # a session may be anyone's
                raise InputError(f"A session holds code under {path!r}, which is no path inside an archive.")
            for word in re.findall(r"\w+", " ".join(map(" ".join, _IMPORTED_PACKAGE.findall(text)))):
                self.packages.update(_distributions().get(word, ()))
        numbered = (f"code-{number}/" for number in count(2))
        for folder in [""] if is_module else chain(["code/"], numbered):
            if all(self.files.get(folder + path, text) == text for path, text in files.items()):
                self.files |= {folder + path: text for path, text in files.items()}
                return folder
        raise InputError(f"These sessions ran different versions of {', '.join(files)}. Archive them apart.")


def _code_on_the_disk(config: Config) -> layout.Code:
    """A scan stores no code. It may be anyone's, so no file is read that lies outside the working folder."""
    code = {}
    for key, name in named_code(config).items():
        file = file_of(name)
        with suppress(OSError, ValueError, SyntaxError):
            if file and is_near(file):
                code[key] = layout.SourceFile(name, read_source(file), PureWindowsPath(file).name)
    return code
