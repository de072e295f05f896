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
from typing import TYPE_CHECKING

from labelm.catalog.entry import Entry, new_entry
from labelm.code_version import code_version
from labelm.errors import InputError
from labelm.folders import cache_folder

if TYPE_CHECKING:
    from labelm.session import Session

Stamp = list[int]
"""The size and the time of a file, and of its spare."""

_FORMAT = 3
_QUEUE = ".queue"
_COARSEST_CLOCK_S = 2.5  # on FAT, two writes this close may leave the same time on a file


class Index:
    """Kept between commands in labelm's cache, never in the folder. `confined` follows no link out of it."""

    def __init__(self, folder: Path, *, subfolders: bool = True, confined: bool = False) -> None:
        self.folder, self._subfolders, self._confined = folder, subfolders, confined
        self.unread = 0
        """How many files the last look had no time for."""
        self.running: dict[str, Session] = {}
        """By `file`, as the last look read them."""
        whose = os.fsencode(f"{_FORMAT} {code_version()} {folder.absolute()} {folder} {subfolders}")
        self._cache = cache_folder() / "index" / f"{hashlib.sha256(whose).hexdigest()[:24]}.json"
        self._known: dict[str, tuple[Stamp | None, Entry]] = {}
        self._is_saved = True
        with suppress(OSError, ValueError):
            self._known = json.loads(self._cache.read_bytes())

    def entries(self, within_s: float = math.inf) -> list[Entry]:
        """In the order of the paths, whose names begin with the date. The latest are read first."""
        if not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such folder. Name the one that holds your .h5 files.")
        stamps = dict(self._files())
        queues = sorted({(self.folder / file).parent for file in stamps if file.endswith(_QUEUE)})
        stamps = {file: stamp for file, stamp in stamps.items() if not file.endswith(_QUEUE)}
        known = self._known = {file: its for file, its in self._known.items() if file in stamps}
        stale = [file for file in stamps if file not in known or known[file][0] != stamps[file]]
        stale.sort(key=lambda file: (file in self.running, max(stamps[file][1::2])))
        self.running, stop_s = {}, math.inf
        while stale and time.monotonic() < stop_s:
            self._read(file := stale.pop(), stamps[file])
            if file not in self.running:
                stop_s = min(stop_s, time.monotonic() + within_s)
        self.unread = len(stale)
        if not stale:
            self._save()
        entries = [known[file][1] for file in sorted(known)]
        if not queues:
            return entries
        from labelm.catalog.waiting import with_waiting

        return with_waiting(entries, queues, partial(self._may_follow, root=self.folder.resolve()))

    def _files(self) -> Iterator[tuple[str, Stamp]]:
        root = self.folder.resolve()
        for place, folders, names in os.walk(root):
            inner = folders if self._subfolders else []
            folders[:] = [name for name in inner if name[0] != "." and _is_itself(Path(place, name))]
            prefix, present = "".join(f"{part}/" for part in Path(place).relative_to(root).parts), set(names)
            for name in (name for name in names if name.lower().endswith((".h5", ".hdf5", _QUEUE))):
                paths = [Path(place, each) for each in (name, f"{name}.new") if each in present]
                with suppress(OSError):
                    if all(path.is_file() and self._may_follow(path, root) for path in paths):
                        yield prefix + name, _stamp(paths[0])

    def _may_follow(self, path: Path, root: Path) -> bool:
        return not (self._confined and path.is_symlink()) or root in path.resolve().parents

    def _read(self, file: str, stamp: Stamp) -> None:
        path = self.folder / file
        entry, session, is_lasting = _attempt(path)
        if entry["state"] in ("killed", "unreadable") and _stamp(path) != stamp:
            entry, session, _ = _attempt(path)  # it ended, or was replaced, while it was being read
        if session and entry["state"] == "running":
            self.running[file], is_lasting = session, False
        is_lasting &= abs(time.time() - max(stamp[1::2]) / 1e9) > _COARSEST_CLOCK_S
        self._known[file] = stamp if is_lasting else None, entry | {"file": file}
        self._is_saved &= not is_lasting

    def _save(self) -> None:
        if self._is_saved:
            return
        self._is_saved, draft = True, self._cache.with_suffix(f".{os.getpid()}.tmp")
        with suppress(OSError):  # it is only a cache
            draft.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_text(json.dumps(self._known), encoding="ascii")
                draft.replace(self._cache)
            finally:
                draft.unlink(missing_ok=True)


def entries_of(paths: Iterable[Path]) -> list[Entry]:
    """Of these files, and of all in these folders, each once. A file that is named must be readable."""
    from labelm.catalog.reading import read_entry

    found: dict[object, Entry] = {}
    for path in paths:
        for entry in Index(path).entries() if path.is_dir() else [read_entry(path)[0] | {"file": str(path)}]:
            found.setdefault(entry["session"] and Path(entry["session"]).resolve(), entry)
    return list(found.values())


def _attempt(path: Path) -> "tuple[Entry, Session | None, bool]":
    """The last is whether the same file would give the same again."""
    from labelm.catalog.reading import read_entry

    try:
        return *read_entry(path), True
    except (InputError, OSError) as error:
        why = str(error).removeprefix(f"{path}: ").removeprefix(f"{path.absolute()}: ")
        entry = new_entry(path, state="unreadable", error=why)
        return entry, None, not getattr(error.__cause__ or error, "errno", None)


def _stamp(path: Path) -> Stamp:
    stamp = []
    for name in (str(path), f"{path}.new"):
        with suppress(OSError):
            found = os.stat(name)  # noqa: PTH116
            stamp += [found.st_size, found.st_mtime_ns]
    return stamp or [0, 0]


def _is_itself(folder: Path) -> bool:
    """Not a link, nor one of Windows' junctions, which `os.walk` would enter."""
    return folder.resolve() == folder
