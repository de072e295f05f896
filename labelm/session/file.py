"""A session on disk, whole at every moment.

Readings go straight into space that the file already has, which changes none of HDF5's own structures.
Anything else, such as more space or the results, is a new file that takes the old one's place in one step.
"""

import io
import os
import re
import sys
import time
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from labelm.session.hdf5 import Contents, render

_TRY_THE_PATH_EVERY = 50
_LONGEST_NAME = 40


def free_path(folder: Path, name: str, suffix: str = ".h5") -> Path:
    """A dated file name that nothing in the folder has, made of the harmless characters of `name`."""
    words = re.sub(r"[^\w.=+-]+", "-", name).strip("-.")
    if len(words) > _LONGEST_NAME:
        words = f"{words[: _LONGEST_NAME // 2]}~{words[-_LONGEST_NAME // 2 :]}"
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{words or 'run'}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not path.exists() and not lock_path(path).exists())


def lock_path(path: Path) -> Path:
    return path.with_name(path.name + ".lock")


def newest(path: Path) -> Path:
    """The session's latest state: its own file, unless a viewer kept that from being written."""
    return spare if (spare := _spare(path)).exists() else path


class SessionFile:
    """The caller holds the session's lock. With `sync`, what is written survives a power cut too."""

    def __init__(self, path: Path, contents: Contents, *, sync: bool) -> None:
        self.path = path
        self._contents = contents
        self._sync = sync
        self._file: io.FileIO | None = None
        self._writes_to_spare = 0
        self.rewrite()

    def rewrite(self) -> None:
        """Bring the whole file up to date. If this fails, the file is as it was."""
        image, offsets = render(self._contents)
        draft = self.path.with_name(self.path.name + ".tmp")
        try:
            with draft.open("wb") as file:
                file.write(image)
                file.flush()
                if self._sync:
                    os.fsync(file.fileno())
            self._release()
            _rename_patiently(draft, _spare(self.path))
            self._offsets = offsets
        finally:
            draft.unlink(missing_ok=True)
        self._take_the_path()

    def write(self, key: str, first: int = 0, stop: int | None = None) -> None:
        """Bring these rows of one array up to date."""
        array = self._contents[key]
        try:
            if self._file is None:
                self._file = io.FileIO(newest(self.path), "r+")
            self._file.seek(self._offsets[key] + first * array.strides[0])
            data = array[first:stop].tobytes()
            while data:
                data = data[self._file.write(data) :]
            if self._sync:
                os.fsync(self._file.fileno())
        except PermissionError:
            self.rewrite()  # on Windows a viewer can lock the file; the run goes on in the spare
        if self._writes_to_spare:
            self._writes_to_spare += 1
            if self._writes_to_spare > _TRY_THE_PATH_EVERY:
                self._take_the_path()

    def close(self) -> None:
        for pause_s in (0, 0.2, 0.8):  # a virus scanner lets go, a viewer may not
            if self._writes_to_spare:
                time.sleep(pause_s)
                self._take_the_path()
        self._release()

    def _take_the_path(self) -> None:
        self._release()
        try:
            _spare(self.path).replace(self.path)
        except PermissionError:
            self._writes_to_spare = 1  # Windows replaces no file that is open in another program
            return
        self._writes_to_spare = 0
        if self._sync and sys.platform != "win32":
            folder = os.open(self.path.parent, os.O_RDONLY)
            with suppress(OSError):  # some network file systems cannot sync a folder
                os.fsync(folder)
            os.close(folder)

    def _release(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None


def _spare(path: Path) -> Path:
    return path.with_name(path.name + ".new")


def _rename_patiently(source: Path, target: Path) -> None:
    """A virus scanner holds a new file for a moment."""
    for _ in range(50):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.1)
    source.replace(target)
