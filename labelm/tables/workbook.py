"""Excel workbooks: from bytes to rows of cells."""

import io
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from labelm import limits
from labelm.errors import question
from labelm.tables.cells import fold, from_number, is_number
from labelm.tables.grid import SAMPLE_ROWS, Grid, gather, too_large
from labelm.tables.wording import quoted

_EXCEL_ROWS = 2**20  # no sheet has more
_FEWEST_NUMBERS = 3  # a sheet of notes may hold a date or a version


def read_workbook(source: str, data: bytes, sheet: str | int | None) -> Grid:
    """Returns the rows of the sheet that `task.sheet` names, or else of the only one that holds a table."""
    from openpyxl import load_workbook  # noqa: PLC0415 (too slow for `plan`)

    with closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)) as book:
        chosen = _choose(source, book.worksheets, sheet)
        if len(book.worksheets) > 1:
            source = f"{source}, sheet {quoted(chosen.title)}"
        return Grid(source, gather(source, _records(source, chosen)), separator=None)


def _choose(source: str, sheets: list[Any], wanted: str | int | None) -> Any:
    if wanted is None:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        found = [sheet for sheet in visible if _holds_a_table(source, sheet)] or sheets[:1]
        problem = "several sheets hold a table"
    else:
        by_number = [sheet for number, sheet in enumerate(sheets, 1) if number == wanted]
        by_title = [sheet for sheet in sheets if fold(sheet.title) == fold(str(wanted))]
        found = by_number or by_title
        problem = f"there is no sheet {wanted!r}"
    if len(found) != 1:
        answers = {f"task.sheet={sheets.index(each) + 1}": quoted(each.title) for each in found or sheets}
        raise question(f"{source}: {problem}.", answers)
    return found[0]


def _holds_a_table(source: str, sheet: Any) -> bool:
    rows = gather(source, islice(_records(source, sheet), SAMPLE_ROWS))
    return sum(is_number(cell) for row in rows for cell in row.cells) >= _FEWEST_NUMBERS


def _records(source: str, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs store a wrong size, and openpyxl would cut the table to it
    cells = 0
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        # Empty cells take no room in the file, so its size does not bound their number.
        cells += len(values)
        if line > _EXCEL_ROWS or cells > limits.TABLE_BYTES:
            raise too_large(source, limits.TABLE_BYTES, f"cells or {_EXCEL_ROWS:,} rows, empty ones included")
        yield line, [_cell(value) for value in values]


def _cell(value: object) -> str:
    if value is None:
        return ""
    return from_number(value) if isinstance(value, float) else str(value)
