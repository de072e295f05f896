"""A session on disk, whole at every moment, and kept whatever becomes of its folder.

Readings go straight into space that the file already has, which changes none of HDF5's own structures.
Anything else, such as more space or the results, is a new file that takes the old one's place in one step.
"""

import io
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from labelm.folders import disk_of, refuse_another_disk, rescue_folder
from labelm.safety.locks import lock_path
from labelm.session.copies import may_hold_more, spare_of
from labelm.session.hdf5 import render
from labelm.session.records import Contents

_LOOK_EVERY_S = 0.2
_PAUSE_PER_LOOK = 50  # times as long as a look took, so that a large file costs 2 % of the run
_LONGEST_NAME = 40


def free_path(folder: Path, name: str, suffix: str = ".h5") -> Path:
    """A dated file name that nothing in the folder has, made of the harmless characters of `name`."""
    words = re.sub(r"[^\w.=+-]+", "-", name).strip("-.")
    if len(words) > _LONGEST_NAME:
        words = f"{words[: _LONGEST_NAME // 2]}~{words[-_LONGEST_NAME // 2 :]}"
    folder.mkdir(parents=True, exist_ok=True)
    return _unused(folder / f"{datetime.now():%Y%m%d-%H%M%S}-{words or 'run'}{suffix}", suffix)


class SessionFile:
    """The file of a session that is being written. The caller holds the session's lock.

    With `sync`, what is written survives a power cut too.
    `moved` is told the path, and why, whenever the file had to be written anew or elsewhere.
    """

    def __init__(
        self, path: Path, contents: Contents, *, sync: bool, moved: Callable[[Path, str], None] | None = None
    ) -> None:
        self.path = path.absolute()
        self._home = self.path  # `path` differs from this while the session is in the rescue folder
        self._contents = contents
        self._sync = sync
        self._moved = moved or (lambda path, why: None)
        self._file: io.FileIO | None = None
        self._is_spare = False
        self._next_look_s = 0.0
        self._keep_other_readings(self.path)
        self._write_whole(self.path)
        self._disk = disk_of(self.path.parent)

    def rewrite(self) -> None:
        """Bring the whole file up to date, if need be in another place. If this fails, it is as it was."""
        try:
            self._write_in_place_of(self.path)
        except OSError as error:
            if self.path != self._home:
                raise
            try:
                rescue_folder().mkdir(parents=True, exist_ok=True)
                self._write_whole(_unused(rescue_folder().absolute() / self.path.name, self.path.suffix))
            except OSError:
                raise error from None
            why = f"{self._home} cannot be written ({error.strerror})"
            self._moved(self.path, f"{why}. The whole session goes on in {self.path}.")

    def write(self, key: str, first: int = 0, stop: int | None = None) -> None:
        """Bring these rows of one array up to date."""
        array = self._contents[key]
        try:
            self._look()
            file = self._file = self._file or io.FileIO(self._written, "r+")
            place = file.seek(self._offsets[key] + first * array.strides[0])
            data = array[first:stop].tobytes()
            while data:
                count = file.write(data)
                self._image[place : place + count] = data[:count]
                place += count
                data = data[count:]
            if self._sync:
                os.fsync(file.fileno())
        except OSError:
            self.rewrite()  # on Windows a viewer can lock the file, and the run goes on in the spare

    def close(self) -> None:
        """Leaves the whole session under its own name, if that can be written, and lets go of the file."""
        try:
            if self._is_lost():
                self.rewrite()
            if self.path != self._home:
                rescued = self.path
                with suppress(OSError):
                    self._write_in_place_of(self._home)
                    self._moved(self.path, f"{self.path} can be written again, and holds the whole session.")
                    rescued.unlink()
            for pause_s in (0, 0.2, 0.8):  # a virus scanner lets go, a viewer may not
                if self._is_spare:
                    time.sleep(pause_s)
                    self._take_the_path()
        finally:
            self._release()

    def _look(self) -> None:
        """Writes to a file that was deleted, emptied or overwritten go on without an error."""
        start_s = time.monotonic()
        if start_s > self._next_look_s:
            if self._is_lost():
                raise FileNotFoundError
            now_s = time.monotonic()
            self._next_look_s = now_s + max(_LOOK_EVERY_S, _PAUSE_PER_LOOK * (now_s - start_s))
            if self._is_spare:
                self._take_the_path()
        elif self._sync and not self._is_in_place():
            raise FileNotFoundError

    def _is_lost(self) -> bool:
        """Returns whether the path no longer leads to exactly what was written there."""
        if not self._is_in_place():
            return True
        try:
            return self._image != self._written.read_bytes()
        except OSError:  # such as a viewer's lock on Windows, which changes nothing in the file
            return False

    def _is_in_place(self) -> bool:
        """The quick half of `_is_lost`: it is the same file, and has the same size."""
        try:
            found = self._written.stat()
        except OSError:
            return False
        return os.path.samestat(found, self._identity) and found.st_size == len(self._image)

    def _write_in_place_of(self, path: Path) -> None:
        was_lost = path == self.path and self._is_lost()
        if path == self._home:
            refuse_another_disk(path.parent, self._disk)
        path.parent.mkdir(parents=True, exist_ok=True)
        if was_lost or path != self.path:
            self._release()  # Windows renames no file that is open
            self._keep_other_readings(path)
        self._write_whole(path)
        if was_lost:
            why = "The session's file or folder was deleted, renamed or overwritten"
            self._moved(path, f"{why}. It is whole again in {path}.")

    def _keep_other_readings(self, path: Path) -> None:
        """Rename what is about to be written over, if it holds readings that would be lost."""
        for other in (path, spare_of(path)):
            if other.is_file() and other.stat().st_size and may_hold_more(other, self._contents):
                kept = _unused(path.with_stem(f"{path.stem}-other"), path.suffix)
                other.rename(kept)
                self._moved(self.path, f"{other} was no earlier state of this session. It is kept as {kept}.")

    def _write_whole(self, path: Path) -> None:
        image, offsets = render(self._contents)
        draft = path.with_name(path.name + ".tmp")
        try:
            with draft.open("wb") as file:
                file.write(image)
                file.flush()
                if self._sync:
                    os.fsync(file.fileno())
            self._release()
            _rename_patiently(draft, spare_of(path))
        finally:
            with suppress(OSError):
                draft.unlink()
        self.path = path
        self._image = bytearray(image)
        self._offsets = offsets
        self._take_the_path()

    def _take_the_path(self) -> None:
        self._release()
        with suppress(PermissionError):  # Windows replaces no file that is open in another program
            spare_of(self.path).replace(self.path)
        self._is_spare = spare_of(self.path).exists()
        self._written = spare_of(self.path) if self._is_spare else self.path
        self._identity = self._written.stat()
        if self._sync and sys.platform != "win32":
            folder = os.open(self.path.parent, os.O_RDONLY)
            with suppress(OSError):  # some network file systems cannot sync a folder
                os.fsync(folder)
            os.close(folder)

    def _release(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        self._file = None


def _unused(path: Path, suffix: str) -> Path:
    stem = path.name.removesuffix(suffix)
    paths = (path.with_name(f"{stem}{f'-{n}' if n > 1 else ''}{suffix}") for n in count(1))
    return next(path for path in paths if not path.exists() and not lock_path(path).exists())


def _rename_patiently(source: Path, target: Path) -> None:
    """A virus scanner holds a new file for a moment."""
    for _ in range(50):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.1)
    source.replace(target)
