"""From rows of text to named columns: titles, units, footers and comments are set aside."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from labelm.errors import InputError
from labelm.tables.cells import Mark, is_number, is_two_faced, is_word, to_number
from labelm.tables.grid import Grid, Row, check_size
from labelm.tables.header import Shape, find_header, is_comment
from labelm.tables.table import Column, Table
from labelm.tables.wording import counted, on_lines, quoted

_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|mean|average|avg|mittelwert|moyenne"
    r"|median|st(d|andard)?\.? ?(dev|deviation|err|error)\.?|std|sd|sem|standardabweichung|variance"
    r"|min|max|minimum|maximum|[257][05]%|count|итого|合计|合計)( ?[:(].*)?",
    re.IGNORECASE,
)
_FOOTER_ROWS = 20


def lay_out(grid: Grid, header: bool | None, decimal: Mark | None, names: Sequence[str]) -> Table:
    shape = Shape(grid)
    found, start = find_header(grid, shape, header, names)
    head = None if found is None else grid.rows[found]
    end = _find_end(grid.rows, start, shape)
    body = grid.rows[start:end]
    remarks = [
        row for row in body if is_comment(row) or (head and row.cells == head.cells and shape.words(row))
    ]
    skipped = {row.line for row in remarks}
    body = [row for row in body if row.line not in skipped]
    if not body:
        raise InputError(f"{grid.source}: there are no rows below the header. Check that the file is whole.")
    mark = decimal or _decimal_mark(grid, body)
    footer = grid.rows[end:]
    if _is_sum(body, shape, mark):
        footer.insert(0, body.pop())

    headings = _headings(grid, head, body, shape) if head else []
    width = len(headings) or _width_without_header(grid, body, shape)
    _check_rows(grid, body, width, shape)
    check_size(grid.source, len(body), width)
    headings = headings or [""] * width
    uses = Counter(headings)
    columns = tuple(
        Column(i + 1, heading, uses[heading] > 1, [row.at(i) for row in body])
        for i, heading in enumerate(headings)
    )
    notes = tuple(
        f"Left out {on_lines([row.line for row in rows])}, {what}: {quoted(' '.join(rows[0].filled))}."
        for what, rows in (
            ("above the data", [row for row in grid.rows[:start] if row is not head]),
            ("a comment or the header again", remarks),
            ("a footer or totals", footer),
        )
        if rows
    )
    lines = [row.line for row in body]
    return Table(grid.source, columns, lines, head is not None, mark, bool(decimal), grid.notes + notes)


def _find_end(rows: list[Row], start: int, shape: Shape) -> int:
    end, earliest = len(rows), max(start + 1, len(rows) - _FOOTER_ROWS)
    while end > earliest and _is_footer(rows, end - 1, shape):
        end -= 1
    # Below a blank line and a known summary come more summaries, whatever their captions.
    for index in range(earliest, end):
        is_apart = (
            rows[index].line > rows[index - 1].line + 1 and rows[index - 1].line == rows[index - 2].line + 1
        )
        if is_apart and _SUMMARY.fullmatch(rows[index].filled[0]) and _is_footer(rows, index, shape):
            return index
    return end


def _is_footer(rows: list[Row], index: int, shape: Shape) -> bool:
    row = rows[index]
    for i, cell in enumerate(row.cells):
        # "average" may also be a class, but then it occurs more than once.
        if _SUMMARY.fullmatch(cell) and sum(other.at(i) == cell for other in rows) == 1:
            return cell == next(filter(is_word, row.cells)) and i < shape.width and not shape.has_a_label(row)
    is_prose = not shape.is_data(row) and (not shape.numbers(row) or len(row.cells) != shape.width)
    return is_prose and is_word(row.filled[0]) and not row.filled[0][0].isdigit()


def _is_sum(body: list[Row], shape: Shape, mark: Mark) -> bool:
    """Whether the last row is a totals row without a caption."""
    totals = {i: total for i in shape.numeric if (total := to_number(body[-1].at(i), mark))}
    if len(body) < 10 or len(totals) < 2:
        return False
    return all(
        math.isclose(total, sum(to_number(row.at(i), mark) or 0 for row in body[:-1]), rel_tol=1e-4)
        for i, total in totals.items()
    )


def _decimal_mark(grid: Grid, body: list[Row]) -> Mark:
    """The mark that most numbers demand. 1,234 demands neither."""
    votes: Counter[Mark] = Counter()
    doubtful: dict[str, str] = {}
    pointed, whole = set(), set()
    for row in body:
        for number, cell in enumerate(row.cells, 1):
            if is_two_faced(cell):
                doubtful.setdefault(cell[-4], f"line {row.line}, column {number}: {quoted(cell)}")
                pointed.add(number)
            elif cell.isdigit() and 1 < len(cell) < 4:
                whole.add(number)
            elif ("." in cell or "," in cell) and is_number(cell):
                votes["," if to_number(cell, ".") is None else "."] += 1
        if votes.total() > 10_000:
            break
    if votes:
        return votes.most_common(1)[0][0]
    # Semicolons are the sign of a locale that groups thousands with points, and so is 974 above 1.026.
    may_group = grid.separator == ";" or (grid.separator != "," and bool(pointed & whole))
    if place := doubtful.get(",") or (may_group and doubtful.get(".")):
        raise InputError(
            f"{grid.source}, {place} may hold a decimal mark or a thousands separator. "
            "Set task.decimal to '.' or ',', or save the numbers with another count of decimals."
        )
    return "."


def _headings(grid: Grid, head: Row, body: list[Row], shape: Shape) -> list[str]:
    cells = head.cells[: head.reach]
    if cells[0] in ("#", "%") and len(cells) > shape.width:  # NumPy and MATLAB write the header as a comment
        del cells[0]
    cells[0] = cells[0].removeprefix("# ")
    if grid.separator is not None and len(head.cells) < shape.width:
        # R gives its column of row names no heading.
        names = {row.cells[0] for row in body}
        has_row_names = len(names) == len(body) and all(name.isdigit() or is_word(name) for name in names)
        if len(cells) + 1 != shape.width or not has_row_names:
            raise _misfit(grid, head, shape.width)
        cells.insert(0, "")
    longest = max(len(row.cells) for row in body)
    if cells[longest:] == ["Comment"]:  # LabVIEW's, which its rows leave out while it is empty
        del cells[-1]
    if grid.separator is not None and len(cells) > longest:
        raise _misfit(grid, head, longest)
    reach = max(row.reach for row in body)
    return cells + [""] * ((reach if grid.separator is None else min(reach, len(head.cells))) - len(cells))


def _width_without_header(grid: Grid, body: list[Row], shape: Shape) -> int:
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    reach = max(row.reach for row in body)
    return reach if grid.separator is None else min(reach, max(usual, shape.width))


def _check_rows(grid: Grid, body: list[Row], width: int, shape: Shape) -> None:
    """A cell too many or too few shifts its neighbours into the wrong columns."""
    if grid.separator is None:
        return
    # Columns at the right that are mostly empty, such as remarks, may lack their separators.
    fewest = width if grid.separator == " " else min(width, shape.width)
    for row in body:
        if row.reach > width or len(row.cells) < fewest:
            raise _misfit(grid, row, width)


def _misfit(grid: Grid, row: Row, width: int) -> InputError:
    mend = {
        " ": "Put quotes around text with spaces, and write NA in empty cells.",
        ",": "Add or remove a separator, and put quotes around cells with commas.",
    }.get(grid.separator or "", "Add or remove a separator.")
    return InputError(
        f"{grid.source}, line {row.line}: {counted(row.reach, 'cell')} where the table has {width}: "
        f"{quoted((grid.separator or '').join(row.cells))}. {mend}"
    )
