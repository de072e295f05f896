"""Columns of labels: classes, categories and groups."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from labelm.arrays import Floats
from labelm.config import TaskConfig
from labelm.tables.cells import LABEL_GAPS, is_gap, to_number
from labelm.tables.table import Column, Table
from labelm.tables.wording import quoted
from labelm.wording import counted

# A dash at either end is a sign, as in -x and A-.
_PUNCTUATION = re.compile(r"""(?:[ _.,;:!'’"/()]|(?<=.)[-–](?=.))+""")


def labels_of(column: Column, not_gaps: Collection[str] = ()) -> list[str | None]:
    """Returns each row's label, or None for a gap. 1 and 1.0 are one label."""

    def label(cell: str) -> str | None:
        marks_a_gap = cell in LABEL_GAPS or (is_gap(cell) and column.is_numeric and not column.text)
        if marks_a_gap and cell not in not_gaps:
            return None
        number = to_number(cell, column.decimal)
        return cell if number is None else repr(number + 0.0).removesuffix(".0")

    labels = {cell: label(cell) for cell in set(column.cells)}
    return [labels[cell] for cell in column.cells]


def caseless(label: str) -> str:
    """Returns the form in which labels are compared. Case tells short symbols apart: Aa and aa, B and b."""
    return label.casefold() if len(label) > 2 or label.casefold() in ("no", "ok") else label


def spellings(table: Table, column: Column, labels: list[str | None], config: TaskConfig) -> dict[str, str]:
    """Returns what each label means. Another letter case is a slip if it is rare, and a label if common."""
    counts = Counter(label for label in labels if label is not None)
    commonest: dict[str, str] = {}
    meant = {}
    for label, count in counts.most_common():
        usual = commonest.setdefault(caseless(label), label)
        is_common = count >= max(3, counts[usual] / 2)
        is_rare = count < max(3, counts[usual] / 10)
        if config.match_case is None and not is_common and not is_rare:
            times = counted(count, "time")
            found = f"{column} holds {quoted(usual)} {counts[usual]} times and {quoted(label)} {times}."
            raise table.question(found, _differ_or_not("task.match_case"))
        stands_alone = is_common if config.match_case is None else config.match_case
        meant[label] = label if stands_alone else usual
    joined = repunctuated(table, column, meant.values(), config)
    return {label: joined[usual] for label, usual in meant.items()}


def repunctuated(
    table: Table, column: Column, labels: Iterable[str], config: TaskConfig, known: Iterable[str] = ()
) -> dict[str, str]:
    """Returns what each label means. Of those that differ only in punctuation, the user may join the later.

    `known` are the training's labels, which come first.
    """
    first = {_bare(label): label for label in known}
    meant = {}
    for label in labels:
        usual = first.setdefault(_bare(label), label)
        differs = usual.casefold() != label.casefold()
        if differs and config.match_punctuation is None:
            found = f"{quoted(usual)} and {quoted(label)} in {column} differ only in punctuation."
            raise table.question(found, _differ_or_not("task.match_punctuation"))
        meant[label] = usual if differs and not config.match_punctuation else label
    return meant


def _bare(label: str) -> str:
    """Returns the label without case and punctuation. Its numbers stay apart: 1-12 is not 11-2."""
    words = _PUNCTUATION.sub(" ", label.casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", words) or label


def _differ_or_not(key: str) -> dict[str, str]:
    return {f"{key}=false": "they are the same", f"{key}=true": "they differ"}


def codes_of(table: Table, column: Column, known: Sequence[str], config: TaskConfig) -> Floats:
    """Returns each row's index into `known`: NaN for a gap, and −1 for a label that is not among them."""
    index = {label: i for i, label in enumerate(known)}
    uses = Counter(map(caseless, known))
    index |= {caseless(label): i for label, i in index.items() if uses[caseless(label)] == 1}
    labels = labels_of(column, not_gaps=known)
    codes: dict[str | None, float] = {None: np.nan}
    for label in dict.fromkeys(labels):
        if label is not None:
            codes[label] = index.get(label, index.get(caseless(label), -1))
    unknown = [label for label, code in codes.items() if label and code < 0]
    for label, meant in repunctuated(table, column, unknown, config, known).items():
        codes[label] = index.get(meant, -1)
    return np.array([codes[label] for label in labels], dtype=float)
