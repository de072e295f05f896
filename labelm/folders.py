"""labelm's own folders on this PC."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path


def cache_folder() -> Path:
    """Returns the folder for what labelm can compute or download again."""
    return Path(os.environ.get("LABELM_CACHE") or user_cache_path("labelm", appauthor=False))


def rescue_folder() -> Path:
    """Returns the folder for a session whose own folder can no longer be written."""
    return Path(os.environ.get("LABELM_RESCUE") or user_data_path("labelm", appauthor=False) / "rescued")
