"""One labelm process to a session, and one to an instrument. The system drops a dead process's locks."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from labelm.errors import LabelmError
from labelm_drivers.forks import kept_from_forks

_MOMENT_S = 0.2  # `is_being_written` holds a lock for a moment


@contextmanager
def instrument_lock(address: str, wait_s: float = _MOMENT_S) -> Iterator[None]:
    """Holds the instrument at this address against other labelm processes on this PC."""
    path = _on_this_pc(address)
    with ExitStack() as stack:
        try:
            stack.enter_context(_lock(path, wait_s))
            stack.enter_context(kept_from_forks(path))
        except Timeout as error:
            raise LabelmError(
                f"The bench is in use by another labelm process ({address}). Nothing was sent."
            ) from error
        except OSError as error:
            raise LabelmError(
                f"The bench cannot be locked in {path.parent} ({error.strerror}). That folder must be "
                "writable, and on this PC's own disk. Nothing was sent."
            ) from error
        yield


@contextmanager
def session_lock(path: Path) -> Iterator[None]:
    """Holds a session against other labelm processes.

    Other PCs see a lock beside the file. A share may lack locks, or go away, so this PC keeps one too.
    """
    with ExitStack() as stack:
        for place in _places(path):
            try:
                with suppress(NotImplementedError):  # filelock's word for a file system without locks
                    stack.enter_context(_removed_after(place))
            except Timeout as error:
                raise LabelmError(
                    f"{path} is in use by another labelm process. Let it finish, or stop it."
                ) from error
            except OSError:
                _remove(place)
        yield


def is_being_written(path: Path) -> bool:
    """Returns whether a process holds this session's lock."""
    for place in filter(Path.exists, _places(path)):
        try:
            with _lock(place, 0):
                pass
        except Timeout:
            return True
        except (OSError, NotImplementedError):
            continue
    return False


def lock_path(path: Path) -> Path:
    """Returns the path of the lock that lies beside a session."""
    return path.with_name(path.name + ".lock")


def _lock(path: Path, wait_s: float) -> BaseFileLock:
    """Any user may take it, and any thread may release it."""
    return FileLock(path, timeout=wait_s, mode=0o666, thread_local=False)


@contextmanager
def _removed_after(path: Path) -> Iterator[None]:
    lock = _lock(path, _MOMENT_S)
    lock.acquire()
    try:
        with kept_from_forks(path):
            yield
    finally:
        _remove(path)
        with suppress(OSError):
            lock.release()


def _remove(path: Path) -> None:
    with suppress(OSError):  # on Windows, filelock does it
        path.unlink()


def _places(session: Path) -> list[Path]:
    return [lock_path(session), _on_this_pc(str(session.resolve()))]


def _on_this_pc(name: str) -> Path:
    # Not Windows' temporary folder, which differs between two users of one PC.
    folder = Path(os.environ.get("PUBLIC", tempfile.gettempdir()) if os.name == "nt" else "/tmp")
    return folder / f"labelm-{hashlib.sha256(os.fsencode(name)).hexdigest()[:20]}.lock"
