"""How long a filter's upload and an analyser's sweep take, as last measured from this PC, for `plan`."""

import hashlib
from contextlib import suppress
from pathlib import Path

from labelm.config import BenchConfig, addresses, integration_s
from labelm.folders import cache_folder
from labelm.session import Detector

_LONGEST_S = 600  # no driver is waited for so long, so such a file is damaged


def change_s(bench: BenchConfig, role: str) -> float:
    """Returns the seconds from a new setting of this filter to steady light, with any known upload."""
    return bench.filters[role].settle_ms / 1000 + (upload_s(bench, role) or 0.0)


def reading_s(bench: BenchConfig, detector: Detector) -> float:
    """Returns the seconds of one reading. A sweep's are as measured, or else as the bench file states."""
    if detector is Detector.ANALYSER and bench.spectrometer:
        return upload_s(bench, "spectrometer") or bench.spectrometer.sweep_s
    return integration_s(bench)


def upload_s(bench: BenchConfig, role: str) -> float | None:
    """Returns the seconds of this filter's upload or this analyser's sweep, or None if they are not known."""
    with suppress(OSError, ValueError):
        if bench.is_real:
            seconds = float(_path(bench, role).read_text("ascii"))
            if 0 <= seconds < _LONGEST_S:
                return seconds
    return None


def remember_upload_s(bench: BenchConfig, role: str, seconds: float) -> None:
    """Keeps the seconds that this instrument takes, if the cache can be written."""
    with suppress(OSError):
        _path(bench, role).parent.mkdir(parents=True, exist_ok=True)
        _path(bench, role).write_text(f"{seconds:.4f}", "ascii")


def _path(bench: BenchConfig, role: str) -> Path:
    unit = hashlib.sha256(ascii(sorted(addresses(bench, role))).encode()).hexdigest()[:20]
    return cache_folder() / "upload-seconds" / unit
