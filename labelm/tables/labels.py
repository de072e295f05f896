"""Columns of labels: classes, categories and groups."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from labelm.arrays import Floats
from labelm.tables.cells import LABEL_GAPS, is_gap, to_number
from labelm.tables.table import Column, Table
from labelm.tables.wording import quoted


def labels_of(column: Column) -> list[str | None]:
    """Returns each row's label, or None for a gap. 1 and 1.0 are one label."""

    def label(cell: str) -> str | None:
        if cell in LABEL_GAPS or (is_gap(cell) and column.is_numeric and not column.text):
            return None
        number = to_number(cell, column.decimal)
        return cell if number is None else repr(number + 0.0).removesuffix(".0")

    labels = {cell: label(cell) for cell in set(column.cells)}
    return [labels[cell] for cell in column.cells]


def caseless(label: str) -> str:
    """Returns the form in which labels are compared. Case tells short symbols apart: Aa and aa, B and b."""
    return label.casefold() if len(label) > 2 or label.casefold() in ("no", "ok") else label


def spellings(table: Table, column: Column, match_case: bool | None) -> dict[str, str]:
    """Returns what each label means. Another letter case is a slip if it is rare, and a label if common."""
    counts = Counter(label for label in labels_of(column) if label is not None)
    commonest: dict[str, str] = {}
    meant = {}
    for label, count in counts.most_common():
        usual = commonest.setdefault(caseless(label), label)
        is_common = count >= max(3, counts[usual] / 2)
        is_rare = count < max(3, counts[usual] / 10)
        if match_case is None and not is_common and not is_rare:
            found = f"{column} holds {quoted(usual)} {counts[usual]} times and {quoted(label)} {count} times."
            raise table.refusal(found, "Set task.match_case to true if they differ, or else to false.")
        stands_alone = is_common if match_case is None else match_case
        meant[label] = label if stands_alone else usual
    return meant


def codes_of(column: Column, known: Sequence[str]) -> Floats:
    """Returns each row's index into `known`: NaN for a gap, and −1 for a label that is not among them."""
    index = {label: i for i, label in enumerate(known)}
    uses = Counter(map(caseless, known))
    index |= {caseless(label): i for label, i in index.items() if uses[caseless(label)] == 1}
    labels = labels_of(column)
    codes: dict[str | None, float] = {None: np.nan}
    for label in set(labels):
        if label is not None:
            codes[label] = index.get(label, index.get(caseless(label), -1))
    return np.array([codes[label] for label in labels], dtype=float)
