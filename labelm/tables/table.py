"""A table of named columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Bools, Floats
from labelm.errors import InputError, question
from labelm.tables.cells import TRUTHS, Mark, fold, from_number, is_gap, is_number, is_two_faced, to_number
from labelm.tables.wording import can_be_pasted, listed, numbered, quoted

MOST_LISTED_COLUMNS = 30  # their names fill a few lines of a terminal
_MOST_CODES = 20  # a column with more different cells holds measurements
_LARGEST_VALUE = 1e150  # near 1e154 squares overflow, and with them every mean and deviation
_OVERRANGE = (9.899e37, 9.911e37)  # SCPI meters write 9.9e37 for infinity, and 9.91e37 for no number

Content = list[str] | NDArray[Any]
"""Text, or numbers in the file's own type, since as floats images would take eight times the room."""


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table. Its `number` counts from 1, and its `heading` is empty without a header."""

    number: int
    heading: str
    name: str
    """The heading, made unique within the table."""
    content: Content
    decimal: Mark = "."
    array: str = ""
    """In a file of several arrays, the name of the one that it is part of."""

    @cached_property
    def cells(self) -> list[str]:
        """Each row's cell as text."""
        if isinstance(self.content, list):
            return self.content
        levels, level = np.unique(self.content, return_inverse=True)
        return list(np.array([from_number(each) for each in levels], object)[level])

    @cached_property
    def values(self) -> NDArray[Any]:
        """Each row's value, with NaN for whatever is not a number."""
        if not isinstance(self.content, list):
            return self.content
        found = {cell: TRUTHS.get(cell.lower(), to_number(cell, self.decimal)) for cell in set(self.content)}
        return np.array([found[cell] for cell in self.content], dtype=float)

    @property
    def numbers(self) -> Floats:
        """The values that are numbers."""
        return np.asarray(self.values[~np.isnan(self.values)], float)

    @cached_property
    def text(self) -> list[str]:
        """The cells that are neither numbers nor gaps."""
        others = np.flatnonzero(np.isnan(self.values)).tolist()
        return [self.cells[row] for row in others if not is_gap(self.cells[row])]

    @cached_property
    def filled(self) -> int:
        """How many cells are not gaps."""
        return len(self.numbers) + len(self.text)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, even if some are mistyped. Among a few codes, a recurring word is one."""
        words = Counter(cell for cell in self.text if not is_number(cell))
        words_recur = min(words.values(), default=0) > 2
        are_codes = words_recur and len(set(self.cells)) <= min(_MOST_CODES, len(self.cells) / 3)
        return self.filled > 0 and words.total() <= self.filled / 2 and not are_codes

    @property
    def in_a_config(self) -> str:
        """The column as `--set` takes it: by its name, unless YAML or a shell would read that otherwise."""
        return self.name if self.heading and can_be_pasted(self.name) else str(self.number)

    def __str__(self) -> str:
        return f"column {self.number}" + (f" ({quoted(self.heading)})" if self.heading else "")


def closest(name: str, names: Collection[str]) -> str | None:
    """Returns `name` if it is among `names`, or else the one that differs only in letter case and spaces."""
    if name in names:
        return name
    return next((each for each in sorted(names) if fold(each) == fold(name)), None)


def columns_of(headings: Sequence[str], contents: Sequence[Content], mark: Mark = ".") -> tuple[Column, ...]:
    """Returns the columns, each with a name of its own even if its heading is empty or repeated."""
    uses = Counter(headings)
    columns = []
    for number, (heading, content) in enumerate(zip(headings, contents, strict=True), 1):
        name = heading if uses[heading] == 1 else f"{heading} (column {number})"
        columns.append(Column(number, heading, name if heading else f"column {number}", content, mark))
    return tuple(columns)


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length. `lines` gives each row's line in a text, and `notes` what was set aside."""

    source: str
    columns: tuple[Column, ...]
    lines: Sequence[int] = ()
    notes: tuple[str, ...] = ()
    decimal_is_given: bool = True
    pixels: int = 0
    """So many columns, from the first, are an image, of which none is left out."""
    targets: tuple[int, ...] = ()
    """The numbers of the target's columns, where the format marks them."""
    inputs: int | None = None
    """So many columns, from the first, may be features by default, where the source says so."""
    doubt: InputError | None = None
    """Why it cannot be trained on as it is, if so. It may still serve as new rows."""
    nodes: tuple[Column, ...] = ()
    """Those that `task.hidden` names. They are not among `columns`, and so can have no other role."""

    def __len__(self) -> int:
        return len(self.columns[0].content)

    @property
    def has_header(self) -> bool:
        """Whether any column has a heading."""
        return any(column.heading for column in self.columns)

    @cached_property
    def _index(self) -> dict[str | int, list[Column]]:
        index: dict[str | int, list[Column]] = {}
        for column in self.columns:
            keys: set[str | int] = {column.number, fold(column.name), fold(column.heading)}
            for key in keys - {""}:
                index.setdefault(key, []).append(column)
        return index

    def named(self, name: str) -> Column | None:
        """Returns the column of that name, whatever its letter case and spaces."""
        similar = self._index.get(fold(name), [])
        found = [column for column in similar if column.name == name] or similar
        if len(found) > 1:
            numbers = listed([column.number for column in found])
            raise self.refusal(f"columns {numbers} are all named {quoted(name)}. Choose one by its number.")
        return found[0] if found else None

    def find(self, wanted: str | int, key: str) -> Column:
        """Returns the column that the config's `key` means by a name or a number."""
        if isinstance(wanted, int) and wanted in self._index:
            return self._index[wanted][0]
        named = self.named(str(wanted))
        if named:
            return named
        names = [column.name for column in self.columns]
        near = listed(get_close_matches(str(wanted), names) or names, MOST_LISTED_COLUMNS)
        mend = f"or a name: {near}." if self.has_header else "since the file has no header."
        why = "is a node of task.hidden, or is not there" if self.nodes else "is not there"
        problem = f"{key} asks for column {wanted!r}, which {why}."
        raise self.refusal(problem, f"Give a number from 1 to {self.columns[-1].number}, {mend}")

    def find_all(self, items: Sequence[str | int], key: str) -> list[Column]:
        """Returns the columns that the config's `key` lists. An array's name stands for all of its own."""
        arrays = {column.array for column in self.columns} - {""}
        found = []
        for item in items:
            array = closest(str(item), arrays)
            of_the_array = [column for column in self.columns if column.array == array] if array else []
            found += of_the_array or [self.find(item, key)]
        for column, count in Counter(found).items():
            if count > 1:
                raise self.refusal(f"{column} is listed twice. Correct {key}.")
        return found

    def checked(self, column: Column, other_mend: str) -> NDArray[Any]:
        """Returns the column's values, with NaN for gaps. Anything else is refused by its place."""
        mend = f"Correct it or empty it, or {other_mend}."
        odd = column.text or self._slipped_marks(column)
        if odd:
            misfit = f"does not fit the table's decimal mark, {column.decimal!r} (task.decimal)"
            problem = misfit if is_number(odd[0]) else "is not a number"
            raise self.bad_cell(column, column.cells.index(odd[0]), f"{problem}. {mend}")
        size = np.abs(column.values.astype(float))
        if (size > _LARGEST_VALUE).any():
            raise self.bad_cell(column, int(np.nanargmax(size)), f"is infinite or too large. {mend}")
        is_overrange = (size > _OVERRANGE[0]) & (size < _OVERRANGE[1])
        if is_overrange.any():
            raise self.bad_cell(column, int(is_overrange.argmax()), f"is how a meter says overrange. {mend}")
        return column.values

    def _slipped_marks(self, column: Column) -> list[str]:
        """A lone 3,512 among 3.498 and 3.527 is a slip of the finger, not three thousand."""
        if self.decimal_is_given:
            return []
        other_mark = "," if column.decimal == "." else "."
        fractions = [cell for cell in column.cells if column.decimal in cell and not is_gap(cell)]
        if not fractions or any(other_mark in cell for cell in fractions):  # it does group thousands
            return []
        return [cell for cell in column.cells if other_mark in cell and is_two_faced(cell)]

    def places(self, is_meant: Bools) -> str:
        """Returns where these rows are, in words: by their lines in a text, or else by their numbers."""
        numbers = np.array(self.lines or range(1, len(self) + 1))[is_meant].tolist()
        return numbered("line" if self.lines else "row", numbers)

    def bad_cell(self, column: Column, row: int, problem: str) -> InputError:
        """Returns the refusal of one cell, which names its place and quotes it."""
        place = self.places(np.arange(len(self)) == row)
        return InputError(f"{self.source}, {place}, {column}: {quoted(column.cells[row])} {problem}")

    def refusal(self, *sentences: str) -> InputError:
        """Returns an error of these sentences, after the table's source."""
        return InputError(" ".join([f"{self.source}:", *sentences]))

    def question(self, doubt: str, answers: dict[str, str]) -> InputError:
        """Returns a refusal that asks, after the table's source. `answers` is as for `errors.question`."""
        return question(f"{self.source}: {doubt}", answers)
