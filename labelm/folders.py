"""labelm's own folders on this PC, and the disk that a folder is on."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path, user_data_path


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
