"""Refusing a place to write, before anything is measured."""

import os
from pathlib import Path

from labelm.errors import InputError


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
