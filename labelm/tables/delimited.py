"""Text files: from bytes to a table."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from bs4 import UnicodeDammit

from labelm import limits
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import clean, is_number
from labelm.tables.grid import SAMPLE_ROWS, Grid, Row, check_size, gather
from labelm.tables.layout import decimal_question, lay_out
from labelm.tables.table import Table

_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\n])"?[,;\t ]*\n', re.IGNORECASE)
_ONE_NUMBER = re.compile(r"^[-+−]?(?:\d+(,)\d+|[\d.]+)(?:[eE][-+]?\d+)? *$", re.MULTILINE)
_SAMPLE_LETTERS = 500_000  # so that a few endless lines do not slow the search for the separator


def decode(source: str, data: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """Returns the file's text, and a note if its encoding had to be guessed."""
    # A fixed order, since a table holds too few letters for statistical detectors, which garble even UTF-8.
    decoded = UnicodeDammit(data or b" ", user_encodings=[encoding] if encoding else ["utf-8", "cp1252"])
    used = decoded.original_encoding or "utf-8"
    if decoded.contains_replacement_characters or (encoding and len(decoded.tried_encodings) > 1):
        mend = "Save the table as UTF-8 CSV, or correct task.text_encoding."
        raise InputError(f"{source}: cannot be read as {encoding or 'text'}. {mend}")
    text = re.sub(r"\r\n?", "\n", decoded.unicode_markup or "")
    if encoding or "utf" in used:
        return text, ()
    return text, (f"The text was read as {used}. If names look wrong, set task.text_encoding.",)


def read_text(source: str, text: str, config: TaskConfig, names: Sequence[str]) -> Table:
    """Returns the table of a text whose cells are parted by commas, tabs, blanks or the like."""
    top = "".join(islice(io.StringIO(text[:_SAMPLE_LETTERS]), SAMPLE_ROWS))
    declared = _SEPARATOR_LINE.match(text)
    if declared:
        separator = declared[1]
        text = text[declared.end() - 1 :]  # the line break stays, so that the lines keep their numbers
    elif config.window and _is_a_single_series(top):
        separator = _separator_of_a_series(source, top, config)
    else:
        separator = _find_separator(source, top)
    lines = text.rstrip().count("\n") + 1
    if lines > limits.TABLE_ROWS:  # the top tells how many of them are no data, without reading all
        rows = gather(source, islice(_split(source, text, separator), SAMPLE_ROWS))
        first_line = lay_out(Grid(source, rows, separator), config, names).lines[0]
        check_size(source, lines - first_line + 1, 1)
    rows = gather(source, _split(source, text, separator))
    if separator == "\t" and _is_aligned_with_tabs(rows):
        separator = " "
        rows = [Row(row.line, row.filled) for row in rows]
    return lay_out(Grid(source, rows, separator), config, names)


def _is_a_single_series(top: str) -> bool:
    """Returns whether over a third of the lines may be one number each."""
    return len(_ONE_NUMBER.findall(top)) > top.count("\n") / 3


def _separator_of_a_series(source: str, top: str, config: TaskConfig) -> str:
    """Returns a comma if lines such as 1,5 hold two numbers. Otherwise a tab leaves each line whole."""
    has_commas = any(_ONE_NUMBER.findall(top))
    if not has_commas or config.decimal == ",":
        return "\t"
    has_a_comma_after_a_name = re.search(r"[^\W\d],", top)  # as in the header u,y
    if config.decimal == "." or has_a_comma_after_a_name:
        return ","
    raise decimal_question(f"{source}: its commas may be decimal marks.")


def _split(source: str, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row's line number and cells."""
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
    for cell in cells:
        for line in cell.split("\n")[1:]:
            parts = line.split(separator)
            if len(parts) >= max(len(cells), 2) and any(map(is_number, parts)):
                return True
    return False


def _find_separator(source: str, text: str) -> str:
    """Returns the separator that frees most numbers. `csv.Sniffer` trips on titles and decimal commas."""
    cells = {separator: _sample(source, text, separator) for separator in "\t;|, "}
    numbers = {separator: sum(map(is_number, cells[separator])) for separator in cells}
    if 2 * max(numbers.values()) < text.count("\n"):  # a table of categories
        numbers = {separator: len(cells[separator]) for separator in cells}
    best = max("\t;|,", key=numbers.__getitem__)
    # Blanks also occur inside cells, so they win only where the best of the others explains little.
    is_decimal = [is_number(cell) for cell in cells[" "] if "," in cell]
    has_decimal_commas = best == "," and sum(is_decimal) > len(is_decimal) / 2
    explains_little = numbers[best] < numbers[" "] / 4
    is_rare = sum(best in cell for cell in cells[" "]) < numbers[" "] / 8
    return " " if has_decimal_commas or (explains_little and is_rare) else best


def _sample(source: str, text: str, separator: str) -> list[str]:
    """The cells of the first lines that this separator splits."""
    found: list[str] = []
    with suppress(InputError):
        for _, cells in islice(_split(source, text, separator), SAMPLE_ROWS):
            if len(cells) > 1:
                found += map(clean, cells)
    return found


def _is_aligned_with_tabs(rows: list[Row]) -> bool:
    """Whether doubled tabs are padding rather than gaps: the rows agree better without them."""
    as_gaps = Counter(row.reach for row in rows)
    as_padding = Counter(len(row.filled) for row in rows)
    uneven = len({len(row.cells) for row in rows}) > 1
    return uneven and max(as_padding.values()) > max(as_gaps.values())
