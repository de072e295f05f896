"""Where the table begins: which row names the columns, and which is the first of the data."""

import re
from collections import Counter
from collections.abc import Sequence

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

    def __init__(self, grid: Grid) -> None:
        data = [row for row in grid.rows[:SAMPLE_ROWS] if any(map(is_number, row.cells))]
        data = [row for row in data if len(row.filled) > 1] or data
        if not data:
            raise InputError(
                f"{grid.source}: no rows of numbers were found. A table has one row for each sample, with "
                "plain numbers separated by commas, semicolons, tabs or spaces."
            )
        self.separator = grid.separator
        # Reversed, so that a tie goes to the rows furthest from any title.
        self.width = Counter(row.reach for row in reversed(data)).most_common(1)[0][0]
        self.counts = [Counter(row.at(i) for row in data) for i in range(self.width)]
        self.numeric = [
            i
            for i, counts in enumerate(self.counts)
            if sum(map(is_number, counts.elements())) >= max(1, sum(map(is_word, counts.elements())))
        ]

    def numbers(self, row: Row) -> int:
        return sum(is_number(row.at(i)) for i in self.numeric)

    def words(self, row: Row) -> list[str]:
        """The row's text where the data has numbers."""
        return [row.at(i) for i in self.numeric if is_word(row.at(i))]

    def is_wide(self, row: Row) -> bool:
        return 2 * len(row.filled) > sum(any(counts) for counts in self.counts)

    def is_data(self, row: Row) -> bool:
        if not self.is_wide(row) or is_comment(row) or row.cells[0].endswith(":"):
            return False
        numbers, words = self.numbers(row), len(self.words(row))
        return numbers >= max(1, words) or (self.has_a_label(row) and words <= 1)

    def has_a_label(self, row: Row) -> bool:
        """Whether the row holds text that recurs in its column, as a class does."""
        return any(is_word(row.at(i)) and counts[row.at(i)] > 2 for i, counts in enumerate(self.counts))

    def is_far_out(self, row: Row) -> bool:
        """Whether most of the row's numbers lie far beyond the rest of their columns."""
        far = 0
        for i in self.numeric:
            others = self.counts[i] - Counter([row.at(i)])
            values = [value for value in map(any_number, others) if value is not None]
            if len(values) > 5 and (value := any_number(row.at(i))) is not None:
                span = max(values) - min(values)
                far += not min(values) - span <= value <= max(values) + span
        return far > 1 and 2 * far >= len(self.numeric)

    def has_a_lone_label(self, row: Row) -> bool:
        """Whether the row holds the only label of its kind in a column of classes."""
        return any(
            is_word(row.at(i))
            and [label for label, count in counts.items() if count == 1] == [row.at(i)]
            and counts.total() > 4 * len(counts)
            for i, counts in enumerate(self.counts)
        )


def is_comment(row: Row) -> bool:
    return row.cells[0] == "#" or row.cells[0].startswith(("# ", "##", "% ", "//"))


def find_header(
    grid: Grid, shape: Shape, header: bool | None, names: Sequence[str]
) -> tuple[int | None, int]:
    """The indices in `grid.rows` of the header, if any, and of the first data row."""
    rows = grid.rows[:SAMPLE_ROWS]
    first = next(
        (i for i in range(_preamble(rows, shape), len(rows)) if shape.is_data(rows[i])), len(rows) - 1
    )
    found = _best_header(rows[: first + 1], shape, names)
    if header is False:
        if found is not None and found < first:
            raise InputError(
                f"{grid.source}, line {rows[found].line}: this looks like a header, but task.header is "
                "false. Remove the line or the key."
            )
        found = None
    elif found is None and (header or _has_numbers_for_names(grid, rows[first], shape)):
        found = first
    if found is None:
        while first and len(rows[first - 1].filled) > 1 and _is_gappy_data(rows[first - 1], shape):
            first -= 1
        return None, first
    start = found + 1
    while start < first and not shape.numbers(rows[start]) and not _is_gappy_data(rows[start], shape):
        start += 1
    if start > found + 1 and shape.is_far_out(rows[start]):
        raise InputError(
            f"{grid.source}, line {rows[start].line}: its numbers are far from those below, so it may be one "
            "more line of the header. Keep only the names above the data."
        )
    return found, start


def _preamble(rows: list[Row], shape: Shape) -> int:
    """How many rows of an instrument's `key, value` settings, which may pass for data, precede a header."""
    count = 0
    for index, row in enumerate(rows):
        if shape.is_data(row) and not (0 in shape.numeric and is_word(row.cells[0])):
            break
        if len(row.filled) >= shape.width > 1 and all(map(is_word, row.filled)):
            count = index
    return count


def _is_gappy_data(row: Row, shape: Shape) -> bool:
    return len(row.cells) >= shape.width and not shape.words(row) and not is_comment(row)


def _best_header(rows: list[Row], shape: Shape, names: Sequence[str]) -> int | None:
    """Of the rows down to the first data row, the one with the column names, not group names or units."""
    wanted = set(map(fold, names))
    for index, row in enumerate(rows):
        if wanted and shape.is_wide(row) and wanted <= set(map(fold, row.cells)):
            return index

    def is_units(index: int) -> bool:
        return all(map(_UNIT.fullmatch, shape.words(rows[index])))

    def merit(index: int) -> tuple[bool, int, bool, bool, int]:
        row = rows[index]
        fits = len(row.cells) >= shape.width - 1 and row.reach <= shape.width + is_comment(row)
        distinct = len({cell for cell in row.cells if not is_gap(cell)})
        over_units = index + 1 in candidates and is_units(index + 1)
        return (
            fits or index == len(rows) - 2,
            min(distinct, shape.width),
            not is_units(index),
            over_units,
            index,
        )

    candidates = [
        index
        for index, row in enumerate(rows[:-1])
        if shape.is_wide(row) and len(shape.words(row)) > shape.numbers(row)
        if not is_comment(row) or row.reach - (row.cells[0] == "#") in (shape.width, shape.width - 1)
    ]
    # Too few names right above the data are a header that does not fit, as with unquoted decimal commas.
    if not candidates and len(rows) > 1 and not is_comment(above := rows[-2]) and shape.separator != " ":
        is_names = len(above.filled) > 1 and all(is_word(cell) and ":" not in cell for cell in above.filled)
        return len(rows) - 2 if is_names else None
    return max(candidates, key=merit, default=None)


def _has_numbers_for_names(grid: Grid, row: Row, shape: Shape) -> bool:
    """Whether a first row of numbers is a header, as pandas' 0, 1, 2 is. Wavelengths need the user's word."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    counts_up = len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))]
    if counts_up and any("." in cell or "," in cell for counts in shape.counts for cell in counts):
        return True
    stands_out = shape.words(row) or shape.has_a_lone_label(row) or shape.is_far_out(row)
    if stands_out or (counts_up and len(grid.rows) > 1):
        odd = shape.words(row) or [", ".join(row.cells)]
        raise InputError(
            f"{grid.source}, line {row.line}: {quoted(odd[0])} does not match the rows below, so this may be "
            "a header or a mistyped row. Correct it, or set task.header to true or false."
        )
    return False
