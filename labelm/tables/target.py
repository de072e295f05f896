"""The target column: classes or numbers, and which."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from labelm import limits
from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.tables.cells import LABEL_GAPS, Mark, is_gap, is_word, to_number
from labelm.tables.identifiers import numbers_the_rows, words_of
from labelm.tables.table import Column, Table
from labelm.tables.wording import listed, quoted
from labelm.tasks import Kind

_CLASS_NAME = re.compile(r"(.* )?(class|label|category|species|type|group|digit)( id| code)?")
_OTHER_COLUMN = "set task.target to another column"


@dataclass(frozen=True, eq=False)
class Target:
    """`values` has one entry a row, NaN for a gap: the number, or the index into `classes`."""

    kind: Kind
    values: Floats
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def find_target(table: Table, wanted: str | int | None) -> Column:
    column = table.columns[-1] if wanted is None else table.find(wanted, "task.target")
    problem = None
    if not column.filled:
        problem = "is empty"
    elif wanted is None and numbers_the_rows(table, column) and not _is_named_as_class(column):
        problem = "only numbers the rows"
    if problem:
        raise InputError(f"{table.source}: the target, {column}, {problem}. Name the target in task.target.")
    return column


def read_target(table: Table, column: Column, kind: Kind | None) -> Target:
    words = Counter(filter(is_word, column.filled))
    # Among codes, a word that recurs is one more class, and a word on its own is a typing error.
    is_text = not column.is_numeric or (
        bool(words) and min(words.values()) > 2 and len(set(column.filled)) <= 20
    )
    if kind != "regression" and is_text:
        return _classes(table, column, labels_of(column, table.decimal))
    values = table.numbers(column, ", or check task.target and task.kind")
    kind = kind or _kind_of(table, column, values[~np.isnan(values)])
    if kind == "classification":
        return _classes(table, column, labels_of(column, table.decimal))
    return Target(kind, values)


def labels_of(column: Column, decimal: Mark) -> list[str | None]:
    """Each row's class, None for a gap. 1 and 1.0 are one class."""
    are_codes = not any(map(is_word, set(column.filled))) and column.is_numeric

    def label(cell: str) -> str | None:
        if cell in LABEL_GAPS or (are_codes and is_gap(cell)):
            return None
        number = to_number(cell, decimal)
        return cell if number is None else repr(number + 0.0).removesuffix(".0")

    labels = {cell: label(cell) for cell in set(column.cells)}
    return [labels[cell] for cell in column.cells]


def class_key(label: str) -> str:
    """Letter case is forgiven in words, but tells short symbols apart: Aa and aa, or B and b."""
    key = label.casefold()
    return key if len(label) > 2 or key in ("no", "ok") else label


def _is_named_as_class(column: Column) -> bool:
    return bool(_CLASS_NAME.fullmatch(words_of(column.heading)))


def _kind_of(table: Table, column: Column, values: Floats) -> Kind:
    levels = np.unique(values)
    is_whole = bool(np.all(levels == np.round(levels)))
    if len(levels) <= 2 or (is_whole and (len(levels) == 3 or _is_named_as_class(column))):
        return "classification"
    may_be_codes = (
        is_whole and len(levels) <= limits.CLASSES and levels[0] in (0, 1) and np.ptp(levels) < len(levels)
    )
    if 2 * len(levels) > len(values) or (len(levels) > (20 if is_whole else 10) and not may_be_codes):
        return "regression"
    raise InputError(
        f"{table.source}: the target, {column}, has {len(levels)} values from {levels[0]:g} to "
        f"{levels[-1]:g}, which may be classes or a quantity. Set task.kind to classification or regression."
    )


def _classes(table: Table, column: Column, labels: list[str | None]) -> Target:
    _refuse_codes_that_would_merge(table, column, labels)
    spellings = Counter(label for label in labels if label is not None)
    usual: dict[str, str] = {}
    for label, _ in spellings.most_common():
        usual.setdefault(class_key(label), label)
    if 2 * len(usual) > spellings.total() and 2 * spellings.total() < len(labels):
        raise InputError(
            f"{table.source}: the target, {column}, is empty in most rows. Give each row its class, in a "
            f"cell that is not merged with others, or {_OTHER_COLUMN}."
        )
    if not column.is_numeric and 2 * len(usual) > spellings.total():
        raise InputError(
            f"{table.source}: the target, {column}, holds text that differs in most rows, such as "
            f"{quoted(column.filled[0])}. Write a quantity as plain numbers, or {_OTHER_COLUMN}."
        )
    if len(usual) > limits.CLASSES:
        raise InputError(
            f"{table.source}: the target, {column}, has {len(usual):,} classes, over the limit of "
            f"{limits.CLASSES}. Set task.kind to regression if it is a quantity, or {_OTHER_COLUMN}."
        )
    classes = sorted(usual.values(), key=_numbers_then_words)
    index = {class_key(label): i for i, label in enumerate(classes)}
    values = np.array([np.nan if label is None else index[class_key(label)] for label in labels], dtype=float)
    for i, label in enumerate(classes):
        if len(rows := np.flatnonzero(values == i)) == 1:
            others = listed([other for other in classes if other != label])
            raise table.bad_cell(
                column,
                int(rows[0]),
                f"is the only row of its class, so it cannot be both learnt and tested (other classes: "
                f"{others or 'none'}). Correct it, remove the row, or {_OTHER_COLUMN}.",
            )
    notes = tuple(
        f"The class {quoted(label)} was read as {quoted(usual[class_key(label)])}."
        for label in spellings
        if label != usual[class_key(label)]
    )
    return Target("classification", values, tuple(classes), notes)


def _refuse_codes_that_would_merge(table: Table, column: Column, labels: list[str | None]) -> None:
    """1 and 1.0 are one class, but 01 and 1, or 1.1 and 1.10, may be two."""
    first: dict[str, str] = {}
    for cell, label in dict(zip(column.cells, labels, strict=True)).items():
        spelling = re.sub(r"^\+|[.,]0*$", "", cell)
        if label is not None and first.setdefault(label, spelling) != spelling:
            raise InputError(
                f"{table.source}: the target, {column}, holds {quoted(first[label])} and {quoted(cell)}, "
                "which are one number but may be two classes. Spell them alike, or put a letter before each."
            )


def _numbers_then_words(label: str) -> tuple[float, str, str]:
    number = to_number(label, ".")
    return np.inf if number is None else number, label.casefold(), label
