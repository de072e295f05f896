"""The user's own modules: each plan, sitting and replay compiles them afresh, and keeps their text.

While a `Loading` is open, Python's imports from the user's folders go through it. What the caller has
imported from there is set aside meanwhile, and put back at the end.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_NEVER_THE_USERS = {*sys.stdlib_module_names, "__main__", "labelm", "labelm_drivers"}
_SITES = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Source:
    """One file of the user's."""

    file: Path
    path: str
    """From the folder that imports start in, with forward slashes. It is empty for a notebook's cell."""
    text: str
    is_exact: bool = True
    """It was compiled from this text. If not, the caller had imported it, and may have edited it since."""


Sources = dict[str, Source]
"""The key is a module's name, or the path by which a config names a file."""

innermost: ContextVar["Loading | None"] = ContextVar("innermost", default=None)
"""A sitting's loading lies inside that of its drivers, which lasts as long as the connection."""
_further_folders: set[Path] = set()  # the user's code put them on sys.path, where they stay
_one_at_a_time = threading.RLock()  # sys.modules is shared by all threads


class Loading:
    """One fresh load of the user's code. It is a finder, in the sense of `sys.meta_path`."""

    def __init__(self, earlier: Mapping[str, Source]) -> None:
        self.sources = dict(earlier)
        self.on_load: Callable[[], None] = lambda: None
        """Is called when a further file has been compiled, before that runs."""
        self._folders: list[Path] = []
        self._cleared: set[Path] = set()
        self._path_before = set(sys.path)
        self._named_files: dict[str, ModuleType] = {}
        self._imported: set[str] = set()
        self._set_aside: dict[str, ModuleType] = {}

    def add_folder(self, folder: Path, module: str = "") -> None:
        """Makes imports start in this folder. A `module` that is not installed is the user's anywhere."""
        self._search_first(folder)
        if folder not in self._cleared:
            self._cleared.add(folder)
            self._set_callers_modules_aside(folder)
        package = module.partition(".")[0]
        root = _root_of(PathFinder.find_spec(package, self._search_path)) if package else None
        if root and package not in _NEVER_THE_USERS and not _holds_installed_packages(root):
            self.add_folder(root)

    def run_file(self, place: str) -> ModuleType:
        """Returns the module of a file that a config names. It is run once, as an import would run it."""
        if place not in self._named_files:
            file = Path(place)
            self.add_folder(file.absolute().parent)
            module = ModuleType(file.stem)
            module.__file__ = place
            code = self.compiled(place, file, file.name)
            with _standing_in_sys_modules(module):
                exec(code, vars(module))
            self._named_files[place] = module
        return self._named_files[place]

    def keep_callers_files(self, place: str, source: Source) -> None:
        """Keeps the file of a function that the caller has in hand, and the modules imported from beside it.

        They stay as the caller has set them up, so their text can only be read from the disk.
        """
        self.sources.setdefault(place, source)
        folder = source.file.parent if source.path else Path.cwd()
        beside = _modules_of(lambda package, root: root == folder and not _holds_installed_packages(root))
        for name, module in beside.items():
            file = Path(getattr(module, "__file__", None) or "")
            if file.is_file() and file != source.file and name not in self.sources:
                with suppress(OSError, ValueError, SyntaxError):  # it has been spoilt since its import
                    self.sources[name] = Source(file, _path_of(name, file), read_source(file), is_exact=False)
        self._search_first(folder)

    def compiled(self, key: str, file: Path, path: str) -> CodeType:
        """Returns a file's code, never from a .pyc. A file is read once, so that it has one text."""
        known = self.sources.get(key)
        text = known.text if known and known.file == file else read_source(file)
        code = compile(text, str(file), "exec", dont_inherit=True)
        self.sources[key] = Source(file, path, text)
        if self.sources[key] != known:
            self.on_load()
        return code

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Returns how to load a module of the user's, or None for any other."""
        package = name.partition(".")[0]
        if package in _NEVER_THE_USERS or (path and package not in self._imported):
            return None
        spec = PathFinder.find_spec(name, path or self._search_path)
        root = _root_of(spec)
        if spec is None or root is None:
            return None
        if not path and not self._is_users(root):
            return spec if root in self._folders else None
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(spec.loader, self)
        if _is_source(spec):  # a compiled extension cannot be loaded twice
            self._imported.add(name)
        return spec

    def close(self) -> None:
        """Forgets the modules that it loaded, and gives the caller's own back."""
        if not self._folders:
            return
        with _one_at_a_time:
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        for name in self._imported:
            sys.modules.pop(name, None)
        sys.modules.update(self._set_aside)
        _further_folders.update(self._added_to_the_path)

    @property
    def _search_path(self) -> list[str]:
        return [*map(str, self._folders), *sys.path]

    @property
    def _added_to_the_path(self) -> set[Path]:
        """Some installed packages add a folder of their own, which is left out."""
        added = {Path(entry).absolute() for entry in set(sys.path) - self._path_before}
        return {folder for folder in added if _SITES.isdisjoint(folder.parts)}

    def _search_first(self, folder: Path) -> None:
        if not self._folders:
            invalidate_caches()
            with _one_at_a_time:  # a new list, since another thread may be going through the old one
                sys.meta_path = [self, *sys.meta_path]
        self._folders = list(dict.fromkeys([folder, *self._folders]))

    def _is_users(self, root: Path) -> bool:
        folders = (*self._folders, *self._added_to_the_path, *_further_folders)
        return any(_lies_in(root, folder) for folder in folders)

    def _set_callers_modules_aside(self, folder: Path) -> None:
        """A namesake from another folder goes too, such as the helper.py of another project."""
        is_users = cache(self._is_users)
        names_here = {file.stem for file in folder.glob("*")}

        def is_in_the_way(package: str, root: Path) -> bool:
            is_namesake = package in names_here and not _holds_installed_packages(root)
            return package not in self._imported and (is_namesake or is_users(root))

        for name in _modules_of(is_in_the_way):
            self._set_aside[name] = sys.modules.pop(name)


class _Loader(SourceFileLoader):
    """Python's loader, with the code that a `Loading` has compiled."""

    def __init__(self, found: SourceFileLoader, loading: Loading) -> None:
        super().__init__(found.name, found.path)
        self._loading = loading

    def get_code(self, fullname: str) -> CodeType:
        file = Path(self.path)
        return self._loading.compiled(fullname, file, _path_of(fullname, file))


@contextmanager
def loading_afresh(earlier: Mapping[str, Source] | None = None) -> Iterator[Loading]:
    """Opens a loading. A file among the `earlier` sources is compiled from its text there."""
    loading = Loading(earlier or {})
    token = innermost.set(loading)
    try:
        yield loading
    finally:
        innermost.reset(token)
        loading.close()


@contextmanager
def current_loading() -> Iterator[Loading]:
    """Yields the innermost loading. Where none is open, one is opened for this block."""
    loading = innermost.get()
    if loading:
        yield loading
    else:
        with _one_at_a_time, loading_afresh() as loading:
            yield loading


def read_source(file: Path) -> str:
    """Returns a Python file's text, in the encoding that it declares."""
    return decode_source(file.read_bytes())


def _modules_of(is_wanted: Callable[[str, Path], bool]) -> dict[str, ModuleType]:
    """Returns the imported source modules of each package that is wanted, by its name and its root."""
    # An attribute of a lazy module would make it load, so each one's own dict is asked.
    specs: dict[str, Any] = {
        name: object.__getattribute__(module, "__dict__").get("__spec__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    roots = {name: _root_of(spec) for name, spec in specs.items() if "." not in name}
    packages = {name for name, root in roots.items() if root and is_wanted(name, root)} - _NEVER_THE_USERS
    return {
        name: sys.modules[name]
        for name, spec in specs.items()
        if name.partition(".")[0] in packages and spec and _is_source(spec)
    }


def _root_of(spec: ModuleSpec | None) -> Path | None:
    """Returns the folder in which a module or a package lies."""
    if spec is None:
        return None
    places = [spec.origin] if spec.has_location else []
    places = [*(spec.submodule_search_locations or ()), *places]
    return Path(places[0]).absolute().parent if places and places[0] else None


def _is_source(spec: ModuleSpec) -> bool:
    """A package without an __init__.py has no origin."""
    return spec.origin is None or spec.origin.endswith(".py")


def _lies_in(root: Path, folder: Path) -> bool:
    """A virtual environment or an editor's own files may lie there too, and are not the user's code."""
    if not root.is_relative_to(folder):
        return False
    is_hidden = any(part.startswith(".") and part != os.pardir for part in root.relative_to(folder).parts)
    return not is_hidden and not _holds_installed_packages(root)


@cache
def _holds_installed_packages(root: Path) -> bool:
    is_pythons_own = root == Path(os.__file__).parent
    return is_pythons_own or root.name in _SITES or any(root.glob("*.dist-info"))


def _path_of(module: str, file: Path) -> str:
    return module.replace(".", "/") + ("/__init__.py" if file.name == "__init__.py" else ".py")


@contextmanager
def _standing_in_sys_modules(module: ModuleType) -> Iterator[None]:
    """A dataclass looks for its module there as it is defined. A namesake keeps its place."""
    is_free = module.__name__ not in {*sys.modules, *_NEVER_THE_USERS}
    if is_free:
        sys.modules[module.__name__] = module
    try:
        yield
    finally:
        if is_free:
            sys.modules.pop(module.__name__, None)
