"""The copies that a session can have on disk, and which of them is its latest state.

A name or a date proves nothing, since backups bring old copies back. Only the readings in them decide.
"""

import glob
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labelm.errors import InputError, LabelmError
from labelm.folders import replace_file, rescue_folder
from labelm.safety.locks import session_lock
from labelm.session import layout
from labelm.session.hdf5 import MISFITS, altered_keys, read_contents
from labelm.session.log import Log
from labelm.session.records import Contents, keys_under
from labelm.session.upgrade import upgrade


@dataclass(frozen=True)
class _Copy:
    created: str
    readings: set[tuple[float, bytes]]
    progress: tuple[int, ...]
    """Orders the states of one session, also where their readings are the same."""


def spare_of(path: Path) -> Path:
    """Return the file in which a run goes on while a viewer holds its own."""
    return path.with_name(path.name + ".new")


def newest(path: Path) -> Path:
    """Return the session's own file, unless its spare or a rescued copy holds all of that and goes on."""
    latest = path
    for other in (spare_of(path), *_rescued(path)):
        if other.exists() and _takes_over(_read(other), _read(latest), is_spare=other == spare_of(path)):
            latest = other
    return latest


def restore_newest(path: Path) -> None:
    """Put the latest state in the session's own file, if that can be written now and loses nothing by it."""
    if newest(path) == path:
        return
    with suppress(LabelmError, OSError), session_lock(path):
        latest = newest(path)
        if latest == path or (path.exists() and _read(path) is None):
            return
        if latest == spare_of(path):
            latest.replace(path)
        else:  # the rescued file stays where the user was told to find it
            replace_file(path, latest.read_bytes())


def may_hold_more(path: Path, contents: Contents) -> bool:
    """Return whether this file has readings that the contents lack, or is too damaged to tell."""
    try:
        return not _readings(_checked(read_contents(path))) <= _readings(contents)
    except (InputError, *MISFITS) as error:
        is_out_of_reach = getattr(error.__cause__, "errno", None) is not None
        return not is_out_of_reach


def _takes_over(copy: _Copy | None, before: _Copy | None, *, is_spare: bool) -> bool:
    if copy is None or before is None:  # nothing then shows that a rescued file is the same session
        return copy is not None and is_spare
    goes_on = copy.readings >= before.readings and copy.progress >= before.progress
    return copy.created == before.created and goes_on and (is_spare or copy != before)


def _rescued(path: Path) -> Iterator[Path]:
    folder = rescue_folder().absolute()
    if path.absolute().parent != folder:
        yield folder / path.name
        yield from sorted(folder.glob(f"{glob.escape(path.stem)}-[0-9]{glob.escape(path.suffix)}"))


def _read(path: Path) -> _Copy | None:
    """Return None for a file that would not open as a session."""
    try:
        contents = read_contents(path)
        if any(not key.startswith(layout.DERIVED) for key in altered_keys(contents) or ()):
            return None
        readings = _readings(_checked(contents))
        progress = (
            len(readings),
            len(keys_under(contents, layout.SITTINGS.path)),
            int(contents[layout.LOG_COUNT.path].sum()),
            int(contents[layout.STATE.path][0] != b"running"),
            len(contents),
        )
        return _Copy(contents[layout.CREATED.path], readings, progress)
    except (InputError, *MISFITS):
        return None


def _checked(contents: Contents) -> Contents:
    """Return the contents in today's format, with the log's damaged rows blanked."""
    upgrade(contents)
    if layout.LOG_COUNT.path in contents:
        Log(contents)
    return contents


def _readings(contents: Contents) -> set[tuple[float, bytes]]:
    if layout.LOG_COUNT.path not in contents:  # a scan
        return set()
    steps = contents[layout.LOG_TABLES[0].path][: contents[layout.LOG_COUNT.path][0]]
    steps = steps[np.isfinite(steps["unix_time_s"])]
    return set(zip(steps["unix_time_s"].tolist(), map(np.ndarray.tobytes, steps["reading"]), strict=True))
