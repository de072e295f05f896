"""A file as rows of text, before anything is known about its header or its columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from labelm import limits
from labelm.errors import InputError
from labelm.tables.cells import clean

# Separator and header are judged on this many rows from the top.
SAMPLE_ROWS = 300
# Titles, header and footer do not count towards the limit on rows.
SPARE_ROWS = 1000


class Row(NamedTuple):
    line: int
    cells: list[str]

    def at(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """The number of cells up to the last filled one."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)


@dataclass(frozen=True)
class Grid:
    """`separator` is None for a workbook, and a space for any run of blanks."""

    source: str
    rows: list[Row]
    separator: str | None
    notes: tuple[str, ...] = ()


def gather(source: str, records: Iterable[tuple[int, list[str]]]) -> list[Row]:
    """The rows that are not blank, cleaned. Reading stops as soon as a limit is passed."""
    rows: list[Row] = []
    widest = 0
    for line, cells in records:
        if reach := Row(line, cells).reach:
            widest = max(widest, reach)
            check_size(source, len(rows) - SPARE_ROWS, widest)
            if any(cleaned := [clean(cell) for cell in cells[:reach]]):
                rows.append(Row(line, cleaned + [""] * min(len(cells) - reach, limits.TABLE_COLUMNS)))
    return rows


def check_size(source: str, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, limits.TABLE_ROWS, "rows"),
        (columns, limits.TABLE_COLUMNS, "columns"),
        (rows * columns, limits.TABLE_BYTES, "cells"),
    ):
        if count > limit:
            raise too_large(source, limit, unit)


def too_large(source: str, limit: int, unit: str) -> InputError:
    return InputError(f"{source}: over the limit of {limit:,} {unit}. Save a part of the table and use that.")
