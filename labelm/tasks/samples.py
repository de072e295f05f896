"""From columns of values to rows of features: plain, one-hot or lagged."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import Bools, Floats, Ints
from labelm.tasks.windows import Windows


class Feature(NamedTuple):
    """A column's number, or 1 where it holds `category`. In a window, `lag` rows before the last.

    Its name says all of this, so that a session's names are enough to make the features of new rows.
    """

    column: str
    category: str = ""
    lag: int | None = None

    @property
    def name(self) -> str:
        which = f" == {self.category}" if self.category else ""
        when = "" if self.lag is None else f"(t-{self.lag})" if self.lag else "(t)"
        return self.column + which + when

    @classmethod
    def named(cls, name: str, in_window: bool) -> "Feature":
        when = re.search(r"\(t-?(\d*)\)$", name) if in_window else None
        column, _, category = name[: when.start() if when else None].partition(" == ")
        return cls(column, category, int(when[1] or 0) if when else None)


def categories_by_column(features: Sequence[Feature]) -> dict[str, list[str]]:
    """Each column that the features draw on, with its categories: none if it holds numbers."""
    found: dict[str, list[str]] = {feature.column: [] for feature in features}
    for column, category in dict.fromkeys(feature[:2] for feature in features if feature.category):
        found[column].append(category)
    return found


class Samples(NamedTuple):
    """An entry for each window. `row` is its last row, from 0, and `last_value` the target there."""

    features: NDArray[Any]
    """In the columns' own type."""
    target: Floats
    last_value: Floats
    group: NDArray[np.str_]
    row: Ints

    @classmethod
    def of(
        cls,
        windows: Windows,
        horizon: int,
        features: Sequence[Feature],
        columns: Mapping[str, NDArray[Any]],
        target: Floats,
        groups: NDArray[np.str_],
    ) -> "Samples":
        """`columns` holds numbers, or indices into `categories_by_column`."""
        categories, found = categories_by_column(features), []
        for column, category, lag in features:
            values = windows.behind(columns[column], lag or 0)
            found.append(values == categories[column].index(category) if category else values)
        at_the_end = (windows.behind(values) for values in (target, groups, np.arange(len(target))))
        return cls(np.stack(found, axis=1), windows.ahead(target, horizon), *at_the_end)

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: Bools | Ints) -> "Samples":
        return Samples._make(values[which] for values in self)
