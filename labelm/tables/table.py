"""A table of named columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Bools, Floats
from labelm.errors import InputError
from labelm.tables.cells import TRUTHS, Mark, fold, from_number, is_gap, is_number, is_two_faced, to_number
from labelm.tables.wording import listed, numbered, quoted

_YAML_WORDS = ("true", "false", "yes", "no", "on", "off", "null")

Content = list[str] | NDArray[Any]
"""Text, or numbers in the file's own type, since as floats images would take eight times the room."""


@dataclass(frozen=True, eq=False)
class Column:
    number: int
    heading: str
    name: str
    """The heading, made unique within the table."""
    content: Content
    decimal: Mark = "."

    @cached_property
    def cells(self) -> list[str]:
        return self.content if isinstance(self.content, list) else list(map(from_number, self.content))

    @cached_property
    def values(self) -> NDArray[Any]:
        """NaN for whatever is not a number."""
        if not isinstance(self.content, list):
            return self.content
        found = {cell: TRUTHS.get(cell.lower(), to_number(cell, self.decimal)) for cell in set(self.content)}
        return np.array([found[cell] for cell in self.content], dtype=float)

    @property
    def numbers(self) -> Floats:
        return np.asarray(self.values[~np.isnan(self.values)], float)

    @cached_property
    def text(self) -> list[str]:
        """The cells that are neither numbers nor gaps."""
        others = np.flatnonzero(np.isnan(self.values)).tolist()
        return [self.cells[row] for row in others if not is_gap(self.cells[row])]

    @cached_property
    def filled(self) -> int:
        return len(self.numbers) + len(self.text)

    @cached_property
    def is_numeric(self) -> bool:
        """Whatever is mistyped in it. Among a few codes, a word that recurs is no slip, but one more code."""
        words = Counter(cell for cell in self.text if not is_number(cell))
        recur = min(words.values(), default=0) > 2
        are_codes = recur and len(set(self.cells)) <= min(20, len(self.cells) / 3)
        return 2 * words.total() <= self.filled > 0 and not are_codes

    @property
    def in_a_config(self) -> str:
        """The column as `--set` takes it: by its name, unless YAML or a shell would read that otherwise."""
        is_plain = re.fullmatch(r"[A-Za-z]\w*( \w+)*", self.name) and self.name.lower() not in _YAML_WORDS
        return self.name if self.heading and is_plain else str(self.number)

    def __str__(self) -> str:
        return f"column {self.number}" + (f" ({quoted(self.heading)})" if self.heading else "")


def columns_of(headings: Sequence[str], contents: Sequence[Content], mark: Mark = ".") -> tuple[Column, ...]:
    uses, columns = Counter(headings), []
    for number, (heading, content) in enumerate(zip(headings, contents, strict=True), 1):
        name = heading if uses[heading] == 1 else f"{heading} (column {number})"
        columns.append(Column(number, heading, name if heading else f"column {number}", content, mark))
    return tuple(columns)


@dataclass(frozen=True, eq=False)
class Table:
    """`lines` gives each row's line in a text, and `notes` what was set aside on the way here."""

    source: str
    columns: tuple[Column, ...]
    lines: Sequence[int] = ()
    notes: tuple[str, ...] = ()
    decimal_is_given: bool = True
    pixels: int = 0
    """So many columns, from the first, are an image, of which none is left out."""
    target: int | None = None
    """The target's number, where the format marks it."""
    inputs: int | None = None
    """So many columns, from the first, may be features by default, where the source says so."""
    target_doubt: str = ""
    """Why no column is the target by default, if none is."""
    possible_targets: tuple[str, ...] = ()
    """The names of the columns that could be the target then."""

    def __len__(self) -> int:
        return len(self.columns[0].content)

    @property
    def has_header(self) -> bool:
        return any(column.heading for column in self.columns)

    @cached_property
    def _index(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for column in self.columns:
            for key in {fold(column.name), fold(column.heading)} - {""}:
                index.setdefault(key, []).append(column)
        return index

    def named(self, name: str) -> Column | None:
        """The column of that name, whatever its letter case and spaces."""
        similar = self._index.get(fold(name), [])
        found = [column for column in similar if column.name == name] or similar
        if len(found) > 1:
            numbers = listed([column.number for column in found])
            raise self.refusal(f"columns {numbers} are all named {quoted(name)}. Choose one by its number.")
        return found[0] if found else None

    def find(self, wanted: str | int, key: str) -> Column:
        """The column that the config's `key` means by a name or a number."""
        if isinstance(wanted, int) and 1 <= wanted <= len(self.columns):
            return self.columns[wanted - 1]
        if column := self.named(str(wanted)):
            return column
        names = [column.name for column in self.columns]
        near = listed(get_close_matches(str(wanted), names) or names, 20)
        mend = f"or a name: {near}." if self.has_header else "since the file has no header."
        problem = f"{key} asks for column {wanted!r}, which is not there."
        raise self.refusal(problem, f"Give a number from 1 to {len(names)}, {mend}")

    def checked(self, column: Column, other_mend: str) -> NDArray[Any]:
        """The column's values, with NaN for gaps. Anything else is refused by its place."""
        mend, size = f"Correct it or empty it, or {other_mend}.", np.abs(column.values.astype(float))
        if odd := column.text or self._slipped_marks(column):
            misfit = f"does not fit the table's decimal mark, {column.decimal!r} (task.decimal)"
            problem = misfit if is_number(odd[0]) else "is not a number"
            raise self.bad_cell(column, column.cells.index(odd[0]), f"{problem}. {mend}")
        if (size > 1e150).any():  # near 1e154 squares overflow, and with them every mean and deviation
            raise self.bad_cell(column, int(np.nanargmax(size)), f"is infinite or too large. {mend}")
        if len(rows := np.flatnonzero((size > 9.899e37) & (size < 9.911e37))):
            raise self.bad_cell(column, int(rows[0]), f"is how a meter says overrange. {mend}")
        return column.values

    def _slipped_marks(self, column: Column) -> list[str]:
        """A lone 3,512 among 3.498 and 3.527 is a slip of the finger, not three thousand."""
        group, cells = "," if column.decimal == "." else ".", [] if self.decimal_is_given else column.cells
        fractions = [cell for cell in cells if column.decimal in cell and not is_gap(cell)]
        is_sure = not fractions or any(group in cell for cell in fractions)
        return [] if is_sure else [cell for cell in cells if group in cell and is_two_faced(cell)]

    def places(self, is_meant: Bools) -> str:
        numbers = np.array(self.lines or range(1, len(self) + 1))[is_meant].tolist()
        return numbered("line" if self.lines else "row", numbers)

    def bad_cell(self, column: Column, row: int, problem: str) -> InputError:
        place = self.places(np.arange(len(self)) == row)
        return InputError(f"{self.source}, {place}, {column}: {quoted(column.cells[row])} {problem}")

    def refusal(self, *sentences: str) -> InputError:
        return InputError(" ".join([f"{self.source}:", *sentences]))
