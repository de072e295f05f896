"""The page's reports and downloads. Each is made in a temporary folder, never in the one that is served."""

import io
import tempfile
import zipfile
from pathlib import Path

from labelm.catalog.entry import Entry, is_a_session
from labelm.catalog.table import UNREADABLE, public_entry, write_list, write_table
from labelm.reports import export_session, write_report
from labelm.session import Session


def report(entries: list[Entry]) -> bytes:
    """Returns the HTML page of one session, or the one that compares several."""
    with tempfile.TemporaryDirectory() as folder:
        return write_report(_paths(entries), Path(folder)).path.read_bytes()


def figures(entries: list[Entry], file_format: str, with_titles: bool = True) -> bytes:
    """Returns a zip file of the report and its figures in this format."""
    with tempfile.TemporaryDirectory() as folder:
        write_report(_paths(entries), Path(folder)).save_figures(file_format, with_titles=with_titles)
        return _zipped(Path(folder), entries)


def table(entries: list[Entry]) -> bytes:
    """Returns the list of these sessions as CSV."""
    with tempfile.TemporaryDirectory() as folder:
        return write_list(entries, Path(folder)).read_bytes()


def tables(entries: list[Entry]) -> bytes:
    """Returns a zip file of each session's export, and of the tables that compare them."""
    with tempfile.TemporaryDirectory() as folder:
        write_list(entries, Path(folder))
        write_table(_readable(entries), Path(folder))
        for entry in filter(is_a_session, entries):
            its_folder = Path(folder, f"{public_entry(entry)['file']}-export")
            export_session(Session.read(Path(entry["session"])), its_folder)
        return _zipped(Path(folder), entries)


def _readable(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if "error" not in entry]


def _paths(entries: list[Entry]) -> list[Path]:
    return [Path(entry["session"]) for entry in _readable(entries)]


def _zipped(folder: Path, entries: list[Entry]) -> bytes:
    left_out = "\n".join(f"Left out: {entry['file']}: {UNREADABLE}" for entry in entries if "error" in entry)
    if left_out:
        (folder / "LEFT-OUT.txt").write_text(left_out, encoding="utf-8", errors="backslashreplace")
    image = io.BytesIO()
    with zipfile.ZipFile(image, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in filter(Path.is_file, sorted(folder.rglob("*"))):
            archive.write(path, path.relative_to(folder).as_posix().encode(errors="replace").decode())
    return image.getvalue()
