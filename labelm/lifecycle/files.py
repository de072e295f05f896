"""Refusing a place to write, before anything is measured."""

import os
from contextlib import suppress
from pathlib import Path

from labelm.errors import InputError


def disk_of(folder: Path) -> int | None:
    """Return the number of the disk that a folder is on, or would be made on. None if it is out of reach."""
    for place in (folder, *folder.parents):
        with suppress(OSError):
            return place.stat().st_dev
    return None


def refuse_unless_new(option: str, path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{option}: {path} is already there, and is never replaced. Name a new file.")
    refuse_unwritable(option, path.parent)


def refuse_unwritable(option: str, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not tempfile, which on Windows retries a refusal for hours.
        (probe := folder / f".labelm-{os.getpid()}").touch()
        probe.unlink()
    except OSError as error:
        raise InputError(
            f"{option}: cannot write in {folder} ({error.strerror}). Name another folder."
        ) from error
