"""Columns of labels: classes, categories and groups."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from labelm.arrays import Floats
from labelm.tables.cells import LABEL_GAPS, is_gap, to_number
from labelm.tables.table import Column, Table
from labelm.tables.wording import quoted


def labels_of(column: Column) -> list[str | None]:
    """Each row's label, None for a gap. 1 and 1.0 are one label."""

    def label(cell: str) -> str | None:
        if cell in LABEL_GAPS or (is_gap(cell) and column.is_numeric and not column.text):
            return None
        number = to_number(cell, column.decimal)
        return cell if number is None else repr(number + 0.0).removesuffix(".0")

    labels = {cell: label(cell) for cell in set(column.cells)}
    return [labels[cell] for cell in column.cells]


def caseless(label: str) -> str:
    """Letter case always tells short symbols apart: Aa and aa, or B and b."""
    return label.casefold() if len(label) > 2 or label.casefold() in ("no", "ok") else label


def spellings(table: Table, column: Column, match_case: bool | None) -> dict[str, str]:
    """What each label means. Another letter case is a slip if it is rare, and a label if it is common."""
    counts = Counter(label for label in labels_of(column) if label is not None)
    commonest: dict[str, str] = {}
    meant = {}
    for label, count in counts.most_common():
        usual = commonest.setdefault(caseless(label), label)
        is_common, is_rare = count >= max(3, counts[usual] / 2), count < max(3, counts[usual] / 10)
        if match_case is None and not is_common and not is_rare:
            found = f"{column} holds {quoted(usual)} {counts[usual]} times and {quoted(label)} {count} times."
            raise table.refusal(found, "Set task.match_case to true if they differ, or else to false.")
        meant[label] = label if (is_common if match_case is None else match_case) else usual
    return meant


def codes_of(column: Column, known: Sequence[str]) -> Floats:
    """Each row's index into `known`: NaN for a gap, and −1 for a label that is not among them."""
    index = {label: i for i, label in enumerate(known)}
    uses, labels = Counter(map(caseless, known)), labels_of(column)
    index |= {caseless(label): i for label, i in index.items() if uses[caseless(label)] == 1}
    index = {x: index.get(x, index.get(caseless(x), -1)) for x in set(labels) if x is not None}
    return np.array([np.nan if label is None else index[label] for label in labels], dtype=float)
