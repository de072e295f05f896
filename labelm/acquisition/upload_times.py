"""How long a filter takes over a profile, as last measured from this PC, for `plan` to count on."""

import hashlib
from contextlib import suppress
from pathlib import Path

from labelm.config import BenchConfig, addresses
from labelm.folders import cache_folder

_LONGEST_S = 600  # no upload is waited for so long, so such a file is damaged


def upload_s(bench: BenchConfig, role: str) -> float | None:
    """Returns the seconds that this filter took over a profile, or None if that is not known."""
    with suppress(OSError, ValueError):
        if bench.is_real:
            seconds = float(_path(bench, role).read_text("ascii"))
            if 0 <= seconds < _LONGEST_S:
                return seconds
    return None


def remember_upload_s(bench: BenchConfig, role: str, seconds: float) -> None:
    """Keeps the seconds that this filter takes, if the cache can be written."""
    with suppress(OSError):
        _path(bench, role).parent.mkdir(parents=True, exist_ok=True)
        _path(bench, role).write_text(f"{seconds:.4f}", "ascii")


def _path(bench: BenchConfig, role: str) -> Path:
    unit = hashlib.sha256(ascii(sorted(addresses(bench, role))).encode()).hexdigest()[:20]
    return cache_folder() / "upload-seconds" / unit
