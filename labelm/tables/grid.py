"""A file as rows of text, before anything is known about its header, and the limits that all readers keep."""

import gzip
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from labelm import limits
from labelm.errors import InputError
from labelm.tables.cells import clean
from labelm.tables.wording import quoted

# Separator and header are judged on this many rows from the top.
SAMPLE_ROWS = 300
# Titles, header and footer do not count towards the limit on rows.
SPARE_ROWS = 1000


class Row(NamedTuple):
    """One row's cells as text, and the line of the file on which it begins."""

    line: int
    cells: list[str]

    def at(self, index: int) -> str:
        """Returns the cell at this index. Past the row's end it is empty."""
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """The number of cells up to the last filled one."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)


class Grid(NamedTuple):
    """A file's rows that are not blank. `separator` is None for a workbook, and a space for any blanks."""

    source: str
    rows: list[Row]
    separator: str | None


def read_bytes(path: Path) -> bytes:
    """Returns the file's content, unpacked if it is gzipped."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: {'not a' if path.exists() else 'no such'} file. Give a table's path.")
        if path.stat().st_size > limits.TABLE_BYTES:
            raise too_large(str(path), limits.TABLE_BYTES, "bytes")
        data = path.read_bytes()
    except OSError as error:
        mend = "Check its permissions, or close it elsewhere."
        raise InputError(f"{path}: cannot be read ({error.strerror}). {mend}") from None
    if not data.startswith(b"\x1f\x8b"):
        return data
    with refusing_damage(str(path), "gzip archive"), gzip.open(io.BytesIO(data)) as packed:
        data = packed.read(limits.TABLE_BYTES + 1)
    if len(data) > limits.TABLE_BYTES:
        raise too_large(str(path), limits.TABLE_BYTES, "bytes once unpacked")
    return data


def gather(source: str, records: Iterable[tuple[int, list[str]]]) -> list[Row]:
    """Returns the rows that are not blank, cleaned. Reading stops as soon as a limit is passed."""
    rows: list[Row] = []
    widest = 0
    for line, cells in records:
        reach = Row(line, cells).reach
        if not reach:
            continue
        widest = max(widest, reach)
        check_size(source, len(rows) - SPARE_ROWS, widest)
        cleaned = [clean(cell) for cell in cells[:reach]]
        if any(cleaned):
            empty_at_the_end = min(len(cells) - reach, limits.TABLE_COLUMNS)
            rows.append(Row(line, cleaned + [""] * empty_at_the_end))
    return rows


def check_size(source: str, rows: int, columns: int, cells: int = 0) -> None:
    """Refuses a table that is over a limit. `cells` takes the place of rows × columns, if it is given."""
    for count, limit, unit in (
        (rows, limits.TABLE_ROWS, "rows"),
        (columns, limits.TABLE_COLUMNS, "columns"),
        (cells or rows * columns, limits.TABLE_BYTES, "cells"),
    ):
        if count > limit:
            raise too_large(source, limit, unit)


def too_large(source: str, limit: int, unit: str) -> InputError:
    """Returns the refusal of a file that is over this limit."""
    return InputError(f"{source}: over the limit of {limit:,} {unit}. Save a part of the table and use that.")


def unpacked_names(source: str, data: bytes) -> list[str]:
    """Returns the names in a zip file, which is refused if it would be too large once unpacked."""
    with ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.TABLE_BYTES:
            raise too_large(source, limits.TABLE_BYTES, "bytes once unpacked")
        return archive.namelist()


@contextmanager
def refusing_damage(source: str, kind: str) -> Iterator[None]:
    """Turns any error of a library's reader into a refusal. Its warnings, which are of styles, are hidden."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = quoted(str(error) or type(error).__name__, 100)
        raise InputError(f"{source}: not a readable {kind} ({cause}). Save it again, or as CSV.") from None
