"""From rows of text to named columns: titles, units, footers and comments are set aside."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables.cells import Mark, is_number, is_two_faced, is_word, to_number
from labelm.tables.grid import SAMPLE_ROWS, Grid, Row, check_size
from labelm.tables.header import Shape, find_header, is_comment
from labelm.tables.table import Table, columns_of
from labelm.tables.wording import counted, numbered, quoted

_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|mean|average|avg|mittelwert|moyenne"
    r"|median|st(d|andard)?\.? ?(dev|deviation|err|error)\.?|std|sd|sem|standardabweichung|variance"
    r"|min|max|minimum|maximum|[257][05]%|count|итого|合计|合計)( ?[:(].*)?",
    re.IGNORECASE,
)
_EXTREMES: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max}
_FOOTER_ROWS = 20


def lay_out(grid: Grid, config: TaskConfig, names: Sequence[str]) -> Table:
    if not grid.rows:
        raise InputError(f"{grid.source}: the file is empty. Save the table again.")
    shape = Shape(grid.rows[:SAMPLE_ROWS])
    found, start = find_header(grid, shape, config.header, [*names])
    head = None if found is None else grid.rows[found]
    again = head.cells if head and shape.odd(head) else None
    remarks = [row for row in grid.rows[start:] if is_comment(row) or row.cells == again]
    body = [row for row in grid.rows[start:] if not (is_comment(row) or row.cells == again)]
    if not body:
        raise InputError(f"{grid.source}: there are no rows below the header. Check that the file is whole.")
    end = _find_end(body, shape)
    mark = config.decimal or _decimal_mark(grid, body[:end])
    end += _is_named_max(body, end, shape, mark)
    end -= end >= 10 and _sums_up(body[:end], shape, mark, sum)
    body, footer = body[:end], body[end:]
    headings = _headings(grid, head, body, shape)
    check_size(grid.source, len(body), len(headings))
    notes = tuple(
        f"Left out {numbered('line', [r.line for r in rows])}, {what}: {quoted(' '.join(rows[0].filled))}."
        for what, rows in (
            ("above the data", [row for row in grid.rows[:start] if row is not head]),
            ("a comment or the header again", remarks),
            ("a footer or totals", footer),
        )
        if rows
    )
    columns = columns_of(headings, [[row.at(i) for row in body] for i in range(len(headings))], mark)
    return Table(grid.source, columns, [row.line for row in body], notes, bool(config.decimal))


def _find_end(rows: list[Row], shape: Shape) -> int:
    end, earliest = len(rows), max(1, len(rows) - _FOOTER_ROWS)
    while end > earliest and _is_footer(rows[end - 1], rows, shape):
        end -= 1
    # Below a blank line and a known summary come more summaries, whatever their captions.
    for index in range(earliest, end):
        is_apart = rows[index].line - rows[index - 1].line > 1 == rows[index - 1].line - rows[index - 2].line
        if is_apart and _SUMMARY.fullmatch(rows[index].filled[0]) and _is_footer(rows[index], rows, shape):
            return index
    return end


def _is_footer(row: Row, rows: list[Row], shape: Shape) -> bool:
    if _SUMMARY.fullmatch(caption := next(filter(is_word, row.cells[: shape.width]), "")):
        # "average" may also be a class, but then it occurs more than once.
        return not shape.has_a_label(row) and sum(caption in other.cells for other in rows) == 1
    is_prose = len(row.cells) != shape.width or (shape.has_numbers and not shape.usual(row))
    return is_prose and not shape.is_data(row) and is_word(row.filled[0]) and not row.filled[0][0].isdigit()


def _is_named_max(rows: list[Row], index: int, shape: Shape, mark: Mark) -> bool:
    """Whether what seemed to begin the footer is a sample called Max or Min. Its numbers decide."""
    if index == len(rows) or shape.odd(row := rows[index]) or row.reach != shape.width:
        return False
    extreme = _EXTREMES.get(next(filter(is_word, row.cells), "").lower())
    return extreme is not None and not _sums_up(rows[: index + 1], shape, mark, extreme)


def _sums_up(rows: list[Row], shape: Shape, mark: Mark, statistic: Callable[[list[float]], float]) -> bool:
    """Whether the last row's numbers are this statistic of the rows above, to the digits that people keep."""
    last = {i: value for i in shape.telling if (value := to_number(rows[-1].at(i), mark)) is not None}
    above = ([v for row in rows[:-1] if (v := to_number(row.at(i), mark)) is not None] or [0] for i in last)
    matches = map(partial(math.isclose, rel_tol=1e-3), last.values(), map(statistic, above))
    return all(matches) and (len([value for value in last.values() if value]) > 1 or statistic is not sum)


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
    # Semicolons are the sign of a locale that groups thousands with points, and so is 974 above 1.026.
    may_group = grid.separator == ";" or (grid.separator != "," and bool(pointed & whole))
    if not votes and (place := doubtful.get(",") or (may_group and doubtful.get("."))):
        raise InputError(
            f"{grid.source}, {place} may hold a decimal mark or a thousands separator. "
            "Set task.decimal to '.' or ',', or save the numbers with another count of decimals."
        )
    return votes.most_common(1)[0][0] if votes else "."


def _headings(grid: Grid, head: Row | None, body: list[Row], shape: Shape) -> list[str]:
    """One for each column. In text, a cell too many or too few would shift its neighbours, and is refused."""
    reach, cells = max(row.reach for row in body), head.cells[: head.reach] if head else []
    if cells[:1] in (["#"], ["%"]) and len(cells) > shape.width:  # NumPy and MATLAB write it as a comment
        del cells[0]
    cells[:1] = [cell.removeprefix("# ") for cell in cells[:1]]
    if grid.separator is None:
        return cells + [""] * (reach - len(cells))
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    room, row_names = len(head.cells) if head else max(shape.width, usual), {row.cells[0] for row in body}
    if room + 1 == shape.width and sum(name.isdigit() or is_word(name) for name in row_names) == len(body):
        cells, room = ["", *cells], room + 1  # R gives its column of row names no heading
    # Names past the data are LabVIEW's empty comment, or an oscilloscope's settings with their values below.
    between = [row.reach for row in grid.rows[:SAMPLE_ROWS] if head and head.line < row.line < body[0].line]
    if cells[reach:] == ["Comment"] or len(cells) in between:
        del cells[reach:]
    if head and (room < shape.width or len(cells) > max(len(row.cells) for row in body)):
        raise _misfit(grid, head, shape.width)
    cells += [""] * (min(reach, room) - len(cells))
    # Columns at the right that are mostly empty, such as remarks, may lack their separators.
    fewest = len(cells) if grid.separator == " " else min(len(cells), shape.width)
    if misfit := next((row for row in body if row.reach > len(cells) or len(row.cells) < fewest), None):
        raise _misfit(grid, misfit, len(cells))
    return cells


def _misfit(grid: Grid, row: Row, width: int) -> InputError:
    mend = "write NA in empty cells" if grid.separator == " " else "add or remove a separator"
    return InputError(
        f"{grid.source}, line {row.line}: {counted(row.reach, 'cell')} where the table has {width}: "
        f"{quoted((grid.separator or '').join(row.cells))}. Put quotes around text that is split, or {mend}."
    )
