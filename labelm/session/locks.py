"""One labelm process to a session, and one to an instrument. The system drops a dead process's locks."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from labelm.errors import LabelmError
from labelm.session.file import lock_path


@contextmanager
def session_lock(path: Path) -> Iterator[None]:
    with _held(lock_path(path), f"{path} is in use by another labelm process. Let it finish, or stop it."):
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, filelock removes it
                lock_path(path).unlink()


@contextmanager
def instrument_lock(address: str) -> Iterator[None]:
    # Not Windows' temporary folder, which differs between two users of one PC.
    folder = Path(os.environ.get("PUBLIC", tempfile.gettempdir()) if os.name == "nt" else "/tmp")
    path = folder / f"labelm-{hashlib.sha256(address.encode()).hexdigest()[:20]}.lock"
    with _held(path, f"The bench is in use by another labelm process ({address}). Nothing was sent."):
        yield


def is_being_written(path: Path) -> bool:
    if not lock_path(path).exists():
        return False
    try:
        with session_lock(path):
            return False
    except (LabelmError, OSError):
        return True


@contextmanager
def _held(path: Path, refusal: str) -> Iterator[None]:
    lock = FileLock(path, timeout=0.2, mode=0o666)  # `is_being_written` holds it for a moment
    try:
        lock.acquire()
    except Timeout as error:
        raise LabelmError(refusal) from error
    try:
        yield
    finally:
        lock.release()
