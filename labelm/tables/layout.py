"""From rows of text to named columns: titles, units, footers and comments are set aside."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from labelm.config import TaskConfig
from labelm.errors import InputError, question
from labelm.tables.cells import Mark, is_number, is_two_faced, is_word, to_number
from labelm.tables.grid import SAMPLE_ROWS, Grid, Row, check_size
from labelm.tables.header import Shape, find_header, is_comment
from labelm.tables.table import Table, columns_of
from labelm.tables.wording import numbered, quoted
from labelm.wording import counted

_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|mean|average|avg|mittelwert|moyenne"
    r"|median|st(d|andard)?\.? ?(dev|deviation|err|error)\.?|std|sd|sem|standardabweichung|variance"
    r"|min|max|minimum|maximum|[257][05]%|count|итого|合计|合計)( ?[:(].*)?",
    re.IGNORECASE,
)
_FOOTER_ROWS = 20  # a footer is looked for only so far from the end
_FEWEST_ROWS_WITH_A_TOTAL = 10  # among fewer, the last row may be the others' sum by chance
_KEPT_DIGITS = 1e-3  # the relative error of a total that was rounded
_ENOUGH_VOTES = 10_000  # for a decimal mark; more would only take time


def lay_out(grid: Grid, config: TaskConfig, names: Sequence[str]) -> Table:
    """Returns the grid's table, with notes on the rows left out. Its header should hold `names`."""
    if not grid.rows:
        raise InputError(f"{grid.source}: the file is empty. Save the table again.")
    shape = Shape(grid.rows[:SAMPLE_ROWS])
    found, start = find_header(grid, shape, config.header, [*names])
    head = None if found is None else grid.rows[found]
    repeated_header = head.cells if head and shape.odd_words(head) else None
    remarks = []
    body = []
    for row in grid.rows[start:]:
        if is_comment(row) or row.cells == repeated_header:
            remarks.append(row)
        else:
            body.append(row)
    if not body:
        raise InputError(f"{grid.source}: there are no rows below the header. Check that the file is whole.")
    end = _find_end(body, shape)
    if end < len(body) and {"max", "min"} & {cell.lower() for cell in body[end].cells}:
        place = f"{grid.source}, line {body[end].line}"
        raise InputError(f"{place}: may be a summary, or a sample of that name. Remove it, or rename it.")
    mark = config.decimal or _decimal_mark(grid, body[:end])
    if end >= _FEWEST_ROWS_WITH_A_TOTAL and _ends_in_a_total(body[:end], shape, mark):
        end -= 1
    footer = body[end:]
    body = body[:end]
    headings = _headings(grid, head, body, shape)
    check_size(grid.source, len(body), len(headings))
    left_out = {
        "above the data": [row for row in grid.rows[:start] if row is not head],
        "a comment or the header again": remarks,
        "a footer or totals": footer,
    }
    notes = tuple(_left_out_note(rows, what) for what, rows in left_out.items() if rows)
    contents = [[row.at(i) for row in body] for i in range(len(headings))]
    lines = [row.line for row in body]
    return Table(grid.source, columns_of(headings, contents, mark), lines, notes, bool(config.decimal))


def _left_out_note(rows: list[Row], what: str) -> str:
    lines = numbered("line", [row.line for row in rows])
    return f"Left out {lines}, {what}: {quoted(' '.join(rows[0].filled))}."


def _find_end(rows: list[Row], shape: Shape) -> int:
    """Returns the index at which the footer begins, or the number of rows if there is none."""
    end = len(rows)
    earliest = max(1, len(rows) - _FOOTER_ROWS)
    while end > earliest and _is_footer(rows[end - 1], rows, shape):
        end -= 1
    # Below a blank line and a known summary come more summaries, whatever their captions.
    for index in range(earliest, end):
        follows_a_blank = rows[index].line - rows[index - 1].line > 1
        is_apart = follows_a_blank and rows[index - 1].line - rows[index - 2].line == 1
        if is_apart and _SUMMARY.fullmatch(rows[index].filled[0]) and _is_footer(rows[index], rows, shape):
            return index
    return end


def _is_footer(row: Row, rows: list[Row], shape: Shape) -> bool:
    caption = next(filter(is_word, row.cells[: shape.width]), "")
    if _SUMMARY.fullmatch(caption):
        # "average" may also be a class, but then it occurs more than once.
        return not shape.has_a_label(row) and sum(caption in other.cells for other in rows) == 1
    is_prose = len(row.cells) != shape.width or (shape.has_numbers and not shape.usual_count(row))
    return is_prose and not shape.is_data(row) and is_word(row.filled[0]) and not row.filled[0][0].isdigit()


def _ends_in_a_total(rows: list[Row], shape: Shape, mark: Mark) -> bool:
    """Whether the last row's numbers are the sums of the rows above, to the digits that people keep."""
    not_zero = 0
    for i in shape.telling_columns:
        last = to_number(rows[-1].at(i), mark)
        if last is None:
            continue
        total = sum(to_number(row.at(i), mark) or 0 for row in rows[:-1])
        if not math.isclose(last, total, rel_tol=_KEPT_DIGITS):
            return False
        not_zero += last != 0
    return not_zero > 1  # no caption confirms it, so one column that agrees is not enough


def _decimal_mark(grid: Grid, body: list[Row]) -> Mark:
    """Returns the mark that most numbers demand. 1,234 demands neither."""
    votes: Counter[Mark] = Counter()
    doubtful: dict[str, str] = {}  # the place of the first cell like 1,234, by its mark
    with_doubtful_cells = set()
    with_short_integers = set()
    for row in body:
        for number, cell in enumerate(row.cells, 1):
            if is_two_faced(cell):
                mark = cell[-4]  # three digits follow it
                doubtful.setdefault(mark, f"line {row.line}, column {number}: {quoted(cell)}")
                with_doubtful_cells.add(number)
            elif cell.isdigit() and len(cell) in (2, 3):
                with_short_integers.add(number)
            elif ("." in cell or "," in cell) and is_number(cell):
                votes["," if to_number(cell, ".") is None else "."] += 1
        if votes.total() > _ENOUGH_VOTES:
            break
    if votes:
        return votes.most_common(1)[0][0]
    # Semicolons are the sign of a locale that groups thousands with points, and so is 974 above 1.026.
    has_both = bool(with_doubtful_cells & with_short_integers)
    points_may_group = grid.separator == ";" or (grid.separator != "," and has_both)
    place = doubtful.get(",")
    if not place and points_may_group:
        place = doubtful.get(".")
    if place:
        raise decimal_question(f"{grid.source}, {place} may hold a decimal mark or a thousands separator.")
    return "."


def decimal_question(doubt: str) -> InputError:
    """Returns the question for the decimal mark."""
    comma = 'a half is 0,5. In a config, write "," with its quotes'
    return question(doubt, {"task.decimal=.": "a half is 0.5", "task.decimal=,": comma})


def _headings(grid: Grid, head: Row | None, body: list[Row], shape: Shape) -> list[str]:
    """Returns one for each column. In text, a cell too many or few would shift the others, and is refused."""
    reach = max(row.reach for row in body)
    cells = head.cells[: head.reach] if head else []
    if cells[:1] in (["#"], ["%"]) and len(cells) > shape.width:  # NumPy and MATLAB write it as a comment
        del cells[0]
    if cells:
        cells[0] = cells[0].removeprefix("# ")
    if grid.separator is None:
        return cells + [""] * (reach - len(cells))
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    room = len(head.cells) if head else max(shape.width, usual)
    if room + 1 == shape.width and _begin_with_row_names(body):  # R gives that column no heading
        cells.insert(0, "")
        room += 1
    # Names past the data are LabVIEW's empty comment, or an oscilloscope's settings with their values below.
    between = [row.reach for row in grid.rows[:SAMPLE_ROWS] if head and head.line < row.line < body[0].line]
    if cells[reach:] == ["Comment"] or len(cells) in between:
        del cells[reach:]
    if head and (room < shape.width or len(cells) > max(len(row.cells) for row in body)):
        raise _misfit(grid, head, shape.width)
    cells += [""] * (min(reach, room) - len(cells))
    # Columns at the right that are mostly empty, such as remarks, may lack their separators.
    fewest = len(cells) if grid.separator == " " else min(len(cells), shape.width)
    for row in body:
        if row.reach > len(cells) or len(row.cells) < fewest:
            raise _misfit(grid, row, len(cells))
    return cells


def _begin_with_row_names(body: list[Row]) -> bool:
    """Returns whether each row begins with a word or a whole number that no other row has."""
    names = {row.cells[0] for row in body}
    return len(names) == len(body) and all(name.isdigit() or is_word(name) for name in names)


def _misfit(grid: Grid, row: Row, width: int) -> InputError:
    mend = "write NA in empty cells" if grid.separator == " " else "add or remove a separator"
    return InputError(
        f"{grid.source}, line {row.line}: {counted(row.reach, 'cell')} where the table has {width}: "
        f"{quoted((grid.separator or '').join(row.cells))}. Put quotes around text that is split, or {mend}."
    )
