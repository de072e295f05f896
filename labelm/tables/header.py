"""Where the table begins: which row names the columns, and which is the first of the data."""

import re
from collections import Counter

from labelm.errors import InputError
from labelm.tables.cells import any_number, fold, is_gap, is_number, is_word
from labelm.tables.grid import SAMPLE_ROWS, Grid, Row
from labelm.tables.wording import quoted

_UNIT = re.compile(
    r"[(\[].*[)\]]|[kcmµμunpfGMT]?(m|g|s|l|L|V|A|W|J|K|Hz|Pa|rad)|dBm?|°.?|%|a\.u\.|units?|counts|deg"
    r"|\w{1,3}/\w{1,3}"
)


class Shape:
    """What the data rows have in common, and so what sets other rows apart from them."""

    def __init__(self, rows: list[Row]) -> None:
        data = [row for row in rows if any(map(is_number, row.cells))]
        self.has_numbers = len(data) >= min(3, len(rows) / 10)
        data = data if self.has_numbers else rows
        several = [row for row in data if len(row.filled) > 1]
        data = several if 2 * len(several) >= len(data) else data
        # Reversed, so that a tie goes to the rows furthest from any title.
        self.width = Counter(row.reach for row in reversed(data)).most_common(1)[0][0]
        self.counts = [Counter(row.at(i) for row in data) for i in range(self.width)]
        self.used = sum(2 * counts[""] < counts.total() for counts in self.counts)
        self.telling = [i for i, counts in enumerate(self.counts) if self._tells(counts)]

    def _tells(self, counts: Counter[str]) -> bool:
        """Names stand out from a column of numbers or, in a table without any, from one of categories."""
        if not self.has_numbers:
            return 2 * len(counts) < counts.total()
        return sum(map(is_number, counts.elements())) >= max(1, sum(map(is_word, counts.elements())))

    def _is_label(self, row: Row, i: int) -> bool:
        return is_word(row.at(i)) and self.counts[i][row.at(i)] > 1 + self.has_numbers

    def usual(self, row: Row) -> int:
        return sum(is_number(row.at(i)) or self._is_label(row, i) for i in self.telling)

    def odd(self, row: Row) -> list[str]:
        return [row.at(i) for i in self.telling if is_word(row.at(i)) and not self._is_label(row, i)]

    def has_a_label(self, row: Row) -> bool:
        return any(self._is_label(row, i) for i in range(self.width))

    def is_wide(self, row: Row) -> bool:
        return 2 * len(row.filled) > self.used

    def is_data(self, row: Row) -> bool:
        if not self.is_wide(row) or is_comment(row) or row.cells[0].endswith(":"):
            return False
        odd = len(self.odd(row))
        return self.usual(row) >= max(1, odd) or (self.has_a_label(row) and odd <= 1) or not self.telling

    def is_far_out(self, row: Row) -> bool:
        """Whether most of the row's numbers lie far beyond the rest of their columns."""
        far = 0
        for i in self.telling:
            values = [v for v in map(any_number, self.counts[i] - Counter([row.at(i)])) if v is not None]
            if len(values) > 5 and (value := any_number(row.at(i))) is not None:
                far += not 2 * min(values) - max(values) <= value <= 2 * max(values) - min(values)
        return far > 1 and 2 * far >= len(self.telling)


def is_comment(row: Row) -> bool:
    return row.cells[0] == "#" or row.cells[0].startswith(("# ", "##", "% ", "//"))


def find_header(grid: Grid, shape: Shape, header: bool | None, names: list[str]) -> tuple[int | None, int]:
    """The indices in `grid.rows` of the header, if any, and of the first data row."""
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
    below = (i for i in range(found + 1, first) if shape.usual(rows[i]) or _is_gappy_data(rows[i], shape))
    start = min(next(below, len(grid.rows)), next((i for i in data if i > found), found + 1))
    if found + 1 < start and shape.is_far_out(rows[start]):
        raise InputError(
            f"{grid.source}, line {rows[start].line}: its numbers are far from those below, so it may be one "
            "more line of the header. Keep only the names above the data."
        )
    return found, start


def _is_gappy_data(row: Row, shape: Shape) -> bool:
    return len(row.cells) >= shape.width and not shape.odd(row) and not is_comment(row)


def _best_header(rows: list[Row], shape: Shape, names: list[str], separator: str | None) -> int | None:
    """Of the rows down to the first data row, the one with the column names, not group names or units."""
    for index, row in enumerate(rows):
        if names and shape.is_wide(row) and set(map(fold, names)) <= set(map(fold, row.cells)):
            return index
    units = {
        index: all(map(_UNIT.fullmatch, shape.odd(row))) or any(map(is_number, row.cells[shape.width + 1 :]))
        for index, row in enumerate(rows[:-1])
        if shape.is_wide(row) and len(shape.odd(row)) > shape.usual(row) and not shape.is_data(row)
        if not is_comment(row) or row.reach - (row.cells[0] == "#") in (shape.width, shape.width - 1)
    }

    def merit(index: int) -> tuple[bool, int, bool, bool, int]:
        row = rows[index]
        most = max(shape.width + is_comment(row), rows[-2].reach)
        fits = len(row.cells) >= shape.width - 1 and row.reach <= most
        distinct = min(shape.width, len({cell for cell in row.cells if not is_gap(cell)}))
        return fits or index == len(rows) - 2, distinct, not units[index], units.get(index + 1, False), index

    # Too few names right above the data are a header that does not fit, as with unquoted decimal commas.
    if not units and len(rows) > 1 and not is_comment(above := rows[-2]) and separator != " ":
        is_names = len(above.filled) > 1 and all(is_word(cell) and ":" not in cell for cell in above.filled)
        return len(rows) - 2 if is_names and not shape.is_data(above) else None
    return max(units, key=merit, default=None)


def _has_numbers_for_names(grid: Grid, row: Row, shape: Shape) -> bool:
    """Whether a first row of numbers is a header, as pandas' 0, 1, 2 is. Wavelengths need the user's word."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    counts_up = len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))]
    if counts_up and any("." in cell or "," in cell for counts in shape.counts for cell in counts):
        return True
    if shape.odd(row) or shape.is_far_out(row) or (counts_up and len(grid.rows) > 1):
        raise InputError(
            f"{grid.source}, line {row.line}: {quoted(', '.join(shape.odd(row) or row.cells))} does not "
            "match the rows below. Correct it, or say whether it is a header: task.header: true or false."
        )
    return False
