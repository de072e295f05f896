"""The entries of a folder and its subfolders. A file is read again only if it has changed, or is running."""

import hashlib
import json
import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from labelm.catalog.entry import Entry, new_entry
from labelm.code_version import code_version
from labelm.errors import InputError
from labelm.folders import cache_folder, replace_file

Stamp = list[int]
"""The size and the time of a file, and of its spare."""

_QUEUE = ".queue"
_COARSEST_CLOCK_S = 2.5  # on FAT, two writes this close may leave the same time on a file


class Index:
    """A folder's entries, kept between commands in labelm's cache. If `confined`, no link leads out of it."""

    def __init__(self, folder: Path, *, subfolders: bool = True, confined: bool = False) -> None:
        self.folder = folder
        self._subfolders = subfolders
        self._confined = confined
        self.unread = 0
        """How many files the last look had no time for."""
        whose = os.fsencode(f"{code_version()} {folder.absolute()} {folder} {subfolders}")
        self._cache = cache_folder() / "index" / f"{hashlib.sha256(whose).hexdigest()[:24]}.json"
        self._known: dict[str, tuple[Stamp | None, Entry]] = {}
        """Each file's entry, with its stamp, or with None if it has to be read again anyway."""
        self._is_saved = True
        with suppress(OSError, ValueError):
            self._known = json.loads(self._cache.read_bytes())

    def entries(self, within_s: float = math.inf) -> list[Entry]:
        """Returns the entries in their paths' order. The latest files are read first, for `within_s`."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such folder. Name the one that holds your .h5 files.")
        stamps = dict(self._files())
        queues = sorted({(self.folder / file).parent for file in stamps if file.endswith(_QUEUE)})
        stamps = {file: stamp for file, stamp in stamps.items() if not file.endswith(_QUEUE)}
        self._known = {file: known for file, known in self._known.items() if file in stamps}
        self._read_the_changed(stamps, within_s)
        entries = [self._known[file][1] for file in sorted(self._known)]
        if not queues:
            return entries
        from labelm.catalog.reading import with_waiting  # noqa: PLC0415 (too slow for `list`)

        return with_waiting(entries, queues, partial(self._may_follow, root=self.folder.resolve()))

    def _read_the_changed(self, stamps: dict[str, Stamp], within_s: float) -> None:
        """Reads the running sessions first. The time allowed starts after them."""
        stale = [file for file in stamps if file not in self._known or self._known[file][0] != stamps[file]]
        stale.sort(key=lambda file: (self._is_running(file), _changed_ns(stamps[file])))
        stop_s = math.inf
        while stale and time.monotonic() < stop_s:
            file = stale.pop()
            self._read(file, stamps[file])
            if not self._is_running(file):
                stop_s = min(stop_s, time.monotonic() + within_s)
        self.unread = len(stale)
        if not stale:
            self._save()

    def _is_running(self, file: str) -> bool:
        return file in self._known and self._known[file][1]["state"] == "running"

    def _files(self) -> Iterator[tuple[str, Stamp]]:
        root = self.folder.resolve()
        for place, folders, names in os.walk(root):
            inner = folders if self._subfolders else []
            folders[:] = [name for name in inner if name[0] != "." and _is_itself(Path(place, name))]
            prefix = "".join(f"{part}/" for part in Path(place).relative_to(root).parts)
            present = set(names)
            for name in names:
                if not name.lower().endswith((".h5", ".hdf5", _QUEUE)):
                    continue
                paths = [Path(place, each) for each in (name, f"{name}.new") if each in present]
                with suppress(OSError):
                    if all(path.is_file() and self._may_follow(path, root) for path in paths):
                        yield prefix + name, _stamp(paths[0])

    def _may_follow(self, path: Path, root: Path) -> bool:
        return not (self._confined and path.is_symlink()) or root in path.resolve().parents

    def _read(self, file: str, stamp: Stamp) -> None:
        path = self.folder / file
        entry, is_lasting = _attempt(path)
        if entry["state"] in ("killed", "unreadable") and _stamp(path) != stamp:
            entry, is_lasting = _attempt(path)  # it ended, or was replaced, while it was being read
        is_lasting &= abs(time.time() - _changed_ns(stamp) / 1e9) > _COARSEST_CLOCK_S
        self._known[file] = (stamp if is_lasting else None, entry | {"file": file})
        self._is_saved &= not is_lasting

    def _save(self) -> None:
        if self._is_saved:
            return
        self._is_saved = True
        with suppress(OSError):  # it is only a cache
            self._cache.parent.mkdir(parents=True, exist_ok=True)
            replace_file(self._cache, json.dumps(self._known).encode())


def entries_of(paths: Iterable[Path]) -> list[Entry]:
    """Returns the entries of these files and folders, each once. A file that is named must be readable."""
    from labelm.catalog.reading import read_entry  # noqa: PLC0415 (too slow for `list`)

    found: dict[object, Entry] = {}
    for path in paths:
        entries = Index(path).entries() if path.is_dir() else [read_entry(path) | {"file": path.name}]
        for entry in entries:
            session = Path(entry["session"]).resolve() if entry["session"] else None
            found.setdefault(session, entry)
    return list(found.values())


def _attempt(path: Path) -> tuple[Entry, bool]:
    """Returns the file's entry, and whether it would give the same again."""
    from labelm.catalog.reading import read_entry  # noqa: PLC0415 (too slow for `list`)

    try:
        entry = read_entry(path)
    except (InputError, OSError) as error:
        why = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.absolute()}: ")
        is_the_systems_fault = bool(getattr(error.__cause__ or error, "errno", None))
        return new_entry(path, state="unreadable", error=why), not is_the_systems_fault
    return entry, entry["state"] != "running"


def _stamp(path: Path) -> Stamp:
    stamp = []
    for file in (path, Path(f"{path}.new")):
        with suppress(OSError):
            found = file.stat()
            stamp += [found.st_size, found.st_mtime_ns]
    return stamp or [0, 0]


def _changed_ns(stamp: Stamp) -> int:
    """Returns when the file or its spare was last written."""
    return max(stamp[1::2])


def _is_itself(folder: Path) -> bool:
    """Not a link, nor one of Windows' junctions, which `os.walk` would enter."""
    return folder.resolve() == folder
