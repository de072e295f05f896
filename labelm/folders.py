"""labelm's own folders on this PC, and whether and how a file can be written in one of the user's."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from labelm.errors import InputError


def cache_folder() -> Path:
    """Returns the folder for what labelm can compute or download again."""
    return Path(os.environ.get("LABELM_CACHE") or user_cache_path("labelm", appauthor=False))


def rescue_folder() -> Path:
    """Returns the folder for a session whose own folder can no longer be written."""
    return Path(os.environ.get("LABELM_RESCUE") or user_data_path("labelm", appauthor=False) / "rescued")


def disk_of(folder: Path) -> int | None:
    """Returns the number of the disk that a folder is on, or would be on. None if it is out of reach."""
    for place in (folder, *folder.parents):
        with suppress(OSError):
            return place.stat().st_dev
    return None


def refuse_another_disk(folder: Path, disk: int | None) -> None:
    """Raises OSError if the folder is no longer on this disk.

    Where a share was mounted, there is then an empty folder, which would hide what is put in it.
    """
    if disk_of(folder) != disk:
        raise OSError(0, "its disk or share is gone")


def refuse_unless_new(option: str, path: Path) -> None:
    """Refuses a path for this option that is taken, or whose folder cannot be written."""
    if os.path.lexists(path):
        raise InputError(f"{option}: {path} is already there, and is never replaced. Name a new file.")
    refuse_unwritable(option, path.parent)


def refuse_unwritable(option: str, folder: Path) -> None:
    """Makes the folder for this option, and refuses it if no file can be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not tempfile, which on Windows retries a refusal for hours.
        trial_file = folder / f".labelm-{os.getpid()}"
        trial_file.touch()
        trial_file.unlink()
    except OSError as error:
        raise InputError(
            f"{option}: cannot write in {folder} ({error.strerror}). Name another folder."
        ) from error


def replace_file(path: Path, data: bytes) -> None:
    """Writes the file in one step, so that a full disk, a kill or a power cut leaves the last one whole."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
