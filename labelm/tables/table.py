"""A table of named columns, whose cells are still text."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.tables.cells import Mark, fold, is_gap, is_number, is_two_faced, to_number
from labelm.tables.wording import counted, listed, on_lines, quoted

_SCPI_OVERRANGE = (9.9e37, 9.91e37)


@dataclass(frozen=True, eq=False)
class Column:
    number: int
    heading: str
    heading_is_shared: bool
    cells: list[str]

    @property
    def name(self) -> str:
        """The heading, made unique within the table."""
        if not self.heading:
            return f"column {self.number}"
        return f"{self.heading} (column {self.number})" if self.heading_is_shared else self.heading

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not is_gap(cell)]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant to hold numbers, whatever is mistyped in it."""
        sample = self.filled[:: len(self.filled) // 1000 + 1]
        return 2 * sum(map(is_number, sample)) >= max(1, len(sample))

    def __str__(self) -> str:
        return f"column {self.number}" + (f" ({quoted(self.heading)})" if self.heading else "")


@dataclass(frozen=True, eq=False)
class Table:
    """`lines` gives each row's line in the file, and `notes` what was set aside on the way here."""

    source: str
    columns: tuple[Column, ...]
    lines: Sequence[int]
    has_header: bool = True
    decimal: Mark = "."
    decimal_is_given: bool = True
    notes: tuple[str, ...] = ()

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
            raise InputError(
                f"{self.source}: columns {listed([column.number for column in found])} are all named "
                f"{quoted(name)}. Rename one, or choose it by its number."
            )
        return found[0] if found else None

    def find(self, wanted: str | int, key: str) -> Column:
        """The column that the config's `key` means by a name or a number."""
        if isinstance(wanted, int) and 1 <= wanted <= len(self.columns):
            return self.columns[wanted - 1]
        if column := self.named(str(wanted)):
            return column
        mend = f"a number from 1 to {len(self.columns)}"
        if self.has_header:
            names = [column.name for column in self.columns]
            mend += f", or a name: {listed(get_close_matches(str(wanted), names) or names, 20)}"
        else:
            mend += ", since the file has no header"
        raise InputError(f"{self.source}: {key} asks for column {wanted!r}, which is not there. Give {mend}.")

    def numbers(self, column: Column, other_mend: str = "") -> Floats:
        """The column's values, with NaN for gaps. Anything else is refused by its place."""
        grouping_is_sure = self._grouping_is_sure(column)
        values = np.full(len(column.cells), np.nan)
        for row, cell in enumerate(column.cells):
            value = to_number(cell, self.decimal)
            if value is None and is_gap(cell):
                continue
            if value is None or (not grouping_is_sure and self.decimal not in cell and is_two_faced(cell)):
                problem = "is not a number"
                if is_number(cell):
                    problem = f"does not fit the table's decimal mark, {self.decimal!r} (task.decimal)"
                raise self.bad_cell(column, row, f"{problem}. Correct it or empty it{other_mend}.")
            # Near 1e154 squares overflow, and with them every mean and deviation downstream.
            if abs(value) > 1e150:
                raise self.bad_cell(
                    column, row, f"is infinite or too large. Correct it or empty it{other_mend}."
                )
            if abs(value) in _SCPI_OVERRANGE:
                raise self.bad_cell(column, row, f"is how a meter says overrange. Empty it{other_mend}.")
            values[row] = value
        return values

    def _grouping_is_sure(self, column: Column) -> bool:
        """A lone 3,512 among 3.498 and 3.527 is a slip of the finger, not three thousand."""
        fractions = [cell for cell in column.filled if self.decimal in cell]
        group = "," if self.decimal == "." else "."
        return self.decimal_is_given or not fractions or any(group in cell for cell in fractions)

    def bad_cell(self, column: Column, row: int, problem: str) -> InputError:
        return InputError(
            f"{self.source}, line {self.lines[row]}, {column}: {quoted(column.cells[row])} {problem}"
        )

    def complete_rows(self, values: dict[Column, Floats]) -> tuple[list[int], list[str]]:
        """The rows with no gap in these columns, and a note on the others."""
        gaps = np.isnan(np.column_stack(list(values.values())))
        dropped = [self.lines[row] for row in np.flatnonzero(gaps.any(axis=1)).tolist()]
        names = [column.name for column in values if np.isnan(values[column]).any()]
        note = f"Left out {counted(len(dropped), 'row')} with gaps in {listed(names)}: {on_lines(dropped)}."
        return np.flatnonzero(~gaps.any(axis=1)).tolist(), [note] if dropped else []
