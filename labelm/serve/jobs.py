"""What the workers do. Files are made in a temporary folder, never in the one that is served."""

import io
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from labelm.arrays import Floats
from labelm.catalog import Entry, is_a_session
from labelm.catalog.table import UNREADABLE, public_entry, write_list, write_table
from labelm.reports import export_session, write_report
from labelm.reports.opening import summarise
from labelm.reports.readings import read_drift
from labelm.reports.style import evenly
from labelm.session import Session
from labelm.session.headway import headway

_MOST_POINTS = 1000  # of a curve, about one for each pixel


def drift(path: Path) -> dict[str, Any]:
    """Returns the curves of the session's drift, with a text on them, or nothing if none was measured."""
    session = Session.read(path)
    with session.suspected():
        found = read_drift(session)
    if found is None:
        return {}
    is_measured = np.isfinite(found.comb_db)
    if not is_measured.any():
        return {}
    shown = np.flatnonzero(is_measured)[evenly(int(is_measured.sum()), _MOST_POINTS)]
    off_db = found.comb_db[is_measured]
    light = np.abs(found.open[is_measured]).sum(axis=1)
    return {
        "minutes": numbers(found.time_s[shown] / 60),
        "drift_db": numbers(found.comb_db[shown]),
        "trim_db": numbers(found.trim_db[shown]),
        "text": f"The drift was last measured as {off_db[-1]:.3f} dB of RF level, "
        f"and was at most {off_db.max():.3f} dB. "
        f"The light is at {100 * light[-1] / light[0]:.0f} % of its first power. "
        f"The corrections are {found.trim_db[-1]:+.2f} dB of RF, {found.turn_rad[-1]:+.2f} rad of θ and "
        f"{found.follow_ghz[-1]:+.0f} GHz on both filters.",
    }


def score(path: Path) -> dict[str, Any]:
    """Returns the results of the rows so far, and how many settles they rest on."""
    session = Session.read(path)
    with session.suspected():
        summary = summarise(session)
    return {"found": summary, "settles": headway(session).done}


def report(entries: list[Entry]) -> bytes:
    """Returns the HTML page of one session, or the one that compares several."""
    with tempfile.TemporaryDirectory() as folder:
        return write_report(_paths(entries), Path(folder)).path.read_bytes()


def figures(entries: list[Entry], file_format: str) -> bytes:
    """Returns a zip file of the report and its figures in this format."""
    with tempfile.TemporaryDirectory() as folder:
        write_report(_paths(entries), Path(folder)).save_figures(file_format)
        return _zipped(Path(folder), entries)


def table(entries: list[Entry]) -> bytes:
    """Returns the list of these sessions as CSV."""
    with tempfile.TemporaryDirectory() as folder:
        return write_list(entries, Path(folder)).read_bytes()


def tables(entries: list[Entry]) -> bytes:
    """Returns a zip file of each session's export, and of the tables that compare them."""
    with tempfile.TemporaryDirectory() as folder:
        write_list(entries, Path(folder))
        write_table(readable(entries), Path(folder))
        for entry in filter(is_a_session, entries):
            its_folder = Path(folder, f"{public_entry(entry)['file']}-export")
            export_session(Session.read(Path(entry["session"])), its_folder)
        return _zipped(Path(folder), entries)


def readable(entries: list[Entry]) -> list[Entry]:
    """Returns the entries whose files can be opened."""
    return [entry for entry in entries if "error" not in entry]


def left_out_text(entries: list[Entry]) -> str:
    """Returns a line for each file that cannot be read."""
    return "\n".join(f"Left out: {entry['file']}: {entry['error']}" for entry in entries if "error" in entry)


def numbers(values: Floats) -> list[float | None]:
    """Returns the values for JSON, with None in place of NaN."""
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values]


def _paths(entries: list[Entry]) -> list[Path]:
    return [Path(entry["session"]) for entry in readable(entries)]


def _zipped(folder: Path, entries: list[Entry]) -> bytes:
    left_out = "\n".join(f"Left out: {entry['file']}: {UNREADABLE}" for entry in entries if "error" in entry)
    if left_out:
        (folder / "LEFT-OUT.txt").write_text(left_out, encoding="utf-8", errors="backslashreplace")
    image = io.BytesIO()
    with zipfile.ZipFile(image, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in filter(Path.is_file, sorted(folder.rglob("*"))):
            archive.write(path, path.relative_to(folder).as_posix().encode(errors="replace").decode())
    return image.getvalue()
