"""Where the table begins: which row names the columns, and which is the first of the data."""

import re
from collections import Counter

from labelm.errors import InputError, question
from labelm.tables.cells import any_number, fold, is_gap, is_number, is_word
from labelm.tables.grid import SAMPLE_ROWS, Grid, Row
from labelm.tables.wording import quoted

_UNIT = re.compile(
    r"[(\[].*[)\]]|[kcmµμunpfGMT]?(m|g|s|l|L|V|A|W|J|K|Hz|Pa|rad)|dBm?|°.?|%|a\.u\.|units?|counts|deg"
    r"|\w{1,3}/\w{1,3}"
)
_FEWEST_FOR_A_RANGE = 6  # fewer values say too little of where a column's numbers lie


class Shape:
    """What the data rows have in common, and so what sets other rows apart from them."""

    def __init__(self, rows: list[Row]) -> None:
        with_numbers = [row for row in rows if any(map(is_number, row.cells))]
        self.has_numbers = len(with_numbers) >= min(3, len(rows) / 10)
        """Whether three rows hold a number, or a tenth of a short table's. If not, it holds categories."""
        data = with_numbers if self.has_numbers else rows
        with_several_cells = [row for row in data if len(row.filled) > 1]
        if len(with_several_cells) >= len(data) / 2:
            data = with_several_cells
        # Reversed, so that a tie goes to the rows furthest from any title.
        self.width = Counter(row.reach for row in reversed(data)).most_common(1)[0][0]
        """How far most data rows reach."""
        self.counts = [Counter(row.at(i) for row in data) for i in range(self.width)]
        """How often each text occurs in each column."""
        self.columns_in_use = sum(counts[""] < counts.total() / 2 for counts in self.counts)
        """How many columns are filled in most rows."""
        self.telling_columns = [i for i, counts in enumerate(self.counts) if self._tells(counts)]
        """The indices of the columns in which a name would stand out from the data."""

    def _tells(self, counts: Counter[str]) -> bool:
        """Names stand out from a column of numbers or, in a table without any, from one of categories."""
        if not self.has_numbers:
            return 2 * len(counts) < counts.total()
        numbers = sum(map(is_number, counts.elements()))
        words = sum(map(is_word, counts.elements()))
        return numbers >= max(1, words)

    def _is_label(self, row: Row, i: int) -> bool:
        """Returns whether the cell is a word that recurs in its column."""
        fewest = 3 if self.has_numbers else 2
        return is_word(row.at(i)) and self.counts[i][row.at(i)] >= fewest

    def usual_count(self, row: Row) -> int:
        """Returns how many of the row's telling cells look like data: numbers and labels."""
        return sum(is_number(row.at(i)) or self._is_label(row, i) for i in self.telling_columns)

    def odd_words(self, row: Row) -> list[str]:
        """Returns the row's telling cells that look like names: words that do not recur."""
        return [row.at(i) for i in self.telling_columns if is_word(row.at(i)) and not self._is_label(row, i)]

    def has_a_label(self, row: Row) -> bool:
        """Returns whether any of the row's cells is a word that recurs in its column."""
        return any(self._is_label(row, i) for i in range(self.width))

    def is_wide(self, row: Row) -> bool:
        """Returns whether the row fills more than half of the columns in use, as no title does."""
        return len(row.filled) > self.columns_in_use / 2

    def is_data(self, row: Row) -> bool:
        """Returns whether the row is a sample, and no title, header, comment or setting."""
        if not self.is_wide(row) or is_comment(row) or row.cells[0].endswith(":"):
            return False
        if not self.telling_columns:
            return True
        odd = len(self.odd_words(row))
        return self.usual_count(row) >= max(1, odd) or (self.has_a_label(row) and odd <= 1)

    def is_far_out(self, row: Row) -> bool:
        """Returns whether most of the row's numbers lie far beyond the rest of their columns."""
        far = sum(self._is_far_out(row.at(i), self.counts[i]) for i in self.telling_columns)
        return far > 1 and far >= len(self.telling_columns) / 2

    @staticmethod
    def _is_far_out(cell: str, counts: Counter[str]) -> bool:
        """Returns whether the cell lies further outside the others' range than that range is wide."""
        value = any_number(cell)
        other_cells = counts - Counter([cell])
        others = [number for number in map(any_number, other_cells) if number is not None]
        if value is None or len(others) < _FEWEST_FOR_A_RANGE:
            return False
        return not 2 * min(others) - max(others) <= value <= 2 * max(others) - min(others)


def is_comment(row: Row) -> bool:
    """Returns whether the row begins as a comment does in Python, MATLAB or C."""
    return row.cells[0] == "#" or row.cells[0].startswith(("# ", "##", "% ", "//"))


def find_header(grid: Grid, shape: Shape, header: bool | None, names: list[str]) -> tuple[int | None, int]:
    """Returns the indices in `grid.rows` of the header, if there is one, and of the first data row."""
    rows = grid.rows[:SAMPLE_ROWS]
    data = [i for i, row in enumerate(rows) if shape.is_data(row)] or [len(rows) - 1]
    # An instrument's settings pass for data, but for the word that begins each.
    is_keyed = 2 * sum(map(is_word, shape.counts[0].elements())) < shape.counts[0].total()
    first = next((i for i in data if not (is_keyed and is_word(rows[i].cells[0]))), data[0])
    found = None if header is False else _best_header(rows[: first + 1], shape, names, grid.separator)
    if found is None:
        first = data[0]
        if header or (header is None and _has_numbers_for_names(grid, rows[first], shape)):
            return first, first + 1
        while first and len(rows[first - 1].filled) > 1 and _is_gappy_data(rows[first - 1], shape):
            first -= 1
        return None, first
    # Units may follow, but a row with gaps or typing errors must be reported as such, not skipped.
    below = (
        i for i in range(found + 1, first) if shape.usual_count(rows[i]) or _is_gappy_data(rows[i], shape)
    )
    first_below = next(below, len(grid.rows))
    first_data = next((i for i in data if i > found), found + 1)
    start = min(first_below, first_data)
    if found + 1 < start and shape.is_far_out(rows[start]):
        raise InputError(
            f"{grid.source}, line {rows[start].line}: its numbers are far from those below, so it may be one "
            "more line of the header. Keep only the names above the data."
        )
    return found, start


def _is_gappy_data(row: Row, shape: Shape) -> bool:
    return len(row.cells) >= shape.width and not shape.odd_words(row) and not is_comment(row)


def _best_header(rows: list[Row], shape: Shape, names: list[str], separator: str | None) -> int | None:
    """Returns which row, down to the first data row, has the column names, not groups or units."""
    for index, row in enumerate(rows):
        if names and shape.is_wide(row) and set(map(fold, names)) <= set(map(fold, row.cells)):
            return index
    candidates = [index for index, row in enumerate(rows[:-1]) if _may_be_a_header(row, shape)]
    just_above = len(rows) - 2
    if not candidates:
        # Too few names right above the data are a header that does not fit, as with unquoted decimal commas.
        is_misfit = just_above >= 0 and separator != " " and _holds_only_names(rows[just_above], shape)
        return just_above if is_misfit else None
    of_units = {index for index in candidates if _holds_units(rows[index], shape)}

    def merit(index: int) -> tuple[bool, int, bool, bool, int]:
        row = rows[index]
        width = shape.width + 1 if is_comment(row) else shape.width  # a comment's mark takes a cell
        fits = len(row.cells) >= shape.width - 1 and row.reach <= max(width, rows[just_above].reach)
        distinct = min(shape.width, len({cell for cell in row.cells if not is_gap(cell)}))
        has_units_below = index + 1 in of_units
        return fits or index == just_above, distinct, index not in of_units, has_units_below, index

    return max(candidates, key=merit)


def _may_be_a_header(row: Row, shape: Shape) -> bool:
    """Returns whether the row is mostly names. A comment must have about one for each column."""
    if not shape.is_wide(row) or len(shape.odd_words(row)) <= shape.usual_count(row) or shape.is_data(row):
        return False
    names = row.reach - 1 if row.cells[0] == "#" else row.reach
    return not is_comment(row) or names in (shape.width, shape.width - 1)


def _holds_units(row: Row, shape: Shape) -> bool:
    """Returns whether the row holds units, or has an instrument's settings beside the table."""
    has_settings = any(map(is_number, row.cells[shape.width + 1 :]))
    return has_settings or all(map(_UNIT.fullmatch, shape.odd_words(row)))


def _holds_only_names(row: Row, shape: Shape) -> bool:
    if is_comment(row) or shape.is_data(row) or len(row.filled) < 2:
        return False
    return all(is_word(cell) and ":" not in cell for cell in row.filled)


def _has_numbers_for_names(grid: Grid, row: Row, shape: Shape) -> bool:
    """Whether a first row of numbers is a header, as pandas' 0, 1, 2 is. Wavelengths need the user's word."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    counts_up = len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))]
    if counts_up and any("." in cell or "," in cell for counts in shape.counts for cell in counts):
        return True
    if shape.odd_words(row) or shape.is_far_out(row) or (counts_up and len(grid.rows) > 1):
        shown = quoted(", ".join(shape.odd_words(row) or row.cells))
        raise header_question(f"{grid.source}, line {row.line}: {shown} does not match the rows below.")
    return False


def header_question(doubt: str) -> InputError:
    """Returns the question whether the first row is a header."""
    return question(doubt, {"task.header=true": "it holds names", "task.header=false": "it is a sample"})
