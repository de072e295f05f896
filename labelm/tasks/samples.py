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
        """The feature's name, such as `power(t-2)` or `island == Dream`."""
        name = f"{self.column} == {self.category}" if self.category else self.column
        if self.lag is None:
            return name
        return f"{name}(t-{self.lag})" if self.lag else f"{name}(t)"

    @classmethod
    def named(cls, name: str, in_window: bool) -> "Feature":
        """Returns the feature that has this name."""
        lag = None
        when = re.search(r"\(t-?(\d*)\)$", name)
        if in_window and when:
            lag = int(when[1] or 0)
            name = name[: when.start()]
        column, _, category = name.partition(" == ")
        return cls(column, category, lag)


def categories_by_column(features: Sequence[Feature]) -> dict[str, list[str]]:
    """Returns each column that the features draw on, with its categories: none if it holds numbers."""
    found: dict[str, list[str]] = {feature.column: [] for feature in features}
    for column, category, _ in features:
        if category and category not in found[column]:
            found[column].append(category)
    return found


class Samples(NamedTuple):
    """The rows of a task, one for each window. `row` is its last row, and `last_value` the target there."""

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
        """Returns the windows' samples. `columns` holds numbers, or indices into `categories_by_column`."""
        categories = categories_by_column(features)
        found = []
        for column, category, lag in features:
            values = windows.behind(columns[column], lag or 0)
            found.append(values == categories[column].index(category) if category else values)
        return cls(
            features=np.stack(found, axis=1) if found else np.empty((len(windows), 0)),
            target=windows.ahead(target, horizon),
            last_value=windows.behind(target),
            group=windows.behind(groups),
            row=windows.behind(np.arange(len(target))),
        )

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        """Returns the samples of all parts, one part after another."""
        if len(parts) == 1:  # spares a copy of a large table
            return parts[0]
        return cls._make(np.concatenate(field) for field in zip(*parts, strict=True))

    def take(self, which: Bools | Ints) -> "Samples":
        """Returns only these samples."""
        return Samples._make(values[which] for values in self)
