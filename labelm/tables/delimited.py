"""Text files: from bytes to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from bs4 import UnicodeDammit

from labelm.errors import InputError
from labelm.tables.cells import is_number
from labelm.tables.grid import SAMPLE_ROWS, SPARE_ROWS, Grid, Row, check_size, gather

_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\n])"?[,;\t ]*\n', re.IGNORECASE)
# Binary data, or UTF-16 without a byte-order mark.
_CONTROL_CODES = re.compile(r"[\x01-\x08]|(?:[^\0]\0){4}")
_SAMPLE_CHARACTERS = 500_000


def read_text(source: str, data: bytes, encoding: str | None) -> Grid:
    text, notes = _decode(source, data, encoding)
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if _CONTROL_CODES.search(text[:_SAMPLE_CHARACTERS]):
        raise InputError(
            f"{source}: not text in a known encoding. Save it as UTF-8 CSV, or set task.text_encoding."
        )
    check_size(source, text.count("\n") - SPARE_ROWS, 1)
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _find_separator(source, text[:_SAMPLE_CHARACTERS])
    rows = gather(source, _split(source, text, separator))
    if separator == "\t" and _is_aligned_with_tabs(rows):
        separator, rows = " ", [Row(row.line, row.filled) for row in rows]
    return Grid(source, rows, separator, notes)


def _decode(source: str, data: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    if encoding:
        try:
            return data.decode(encoding), ()
        except (LookupError, ValueError) as error:
            raise InputError(
                f"{source}: cannot be read as {encoding!r} ({error}). Correct or remove task.text_encoding."
            ) from None
    # A fixed order, since a table holds too few letters for statistical detectors, which garble even UTF-8.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    used = decoded.original_encoding or "utf-8"
    note = f"The text was read as {used}. If names look wrong, set task.text_encoding."
    return decoded.unicode_markup or "", () if used.startswith("utf") else (note,)


def _split(source: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines: Iterable[str] = io.StringIO(text)
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _swallows_rows(cells, separator):
                raise csv.Error("a quoted cell runs on over the rows below")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}. Close or remove the quotation mark.") from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """A cell may hold line breaks, but after a stray quotation mark it holds whole rows."""
    inner = (line.split(separator) for cell in cells for line in cell.split("\n")[1:])
    return any(len(parts) >= max(len(cells), 2) and any(map(is_number, parts)) for parts in inner)


def _find_separator(source: str, text: str) -> str:
    """The separator that sets most numbers free. `csv.Sniffer` trips on titles and decimal commas."""
    cells = {separator: _sample(source, text, separator) for separator in "\t;|, "}
    numbers = {separator: sum(map(is_number, cells[separator])) for separator in cells}
    best = max("\t;|,", key=numbers.__getitem__)
    # Blanks also occur inside cells, so they win only where the best of the others explains little.
    commas = [is_number(cell) for cell in cells[" "] if "," in cell]
    decimal_commas = best == "," and 2 * sum(commas) > len(commas)
    loose = 4 * numbers[best] < numbers[" "] and 8 * cells[" "].count(best) < numbers[" "]
    return " " if decimal_commas or loose else best


def _sample(source: str, text: str, separator: str) -> list[str]:
    """The cells of the first lines that this separator splits."""
    found: list[str] = []
    with suppress(InputError):
        for _, cells in islice(_split(source, text, separator), SAMPLE_ROWS):
            if len(cells) > 1:
                found += map(str.strip, cells)
    return found


def _is_aligned_with_tabs(rows: list[Row]) -> bool:
    """Whether doubled tabs are padding rather than gaps: the rows agree better without them."""
    as_gaps = Counter(row.reach for row in rows)
    as_padding = Counter(len(row.filled) for row in rows)
    uneven = len({len(row.cells) for row in rows}) > 1
    return uneven and max(as_padding.values()) > max(as_gaps.values())
