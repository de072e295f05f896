"""A task: the rows to learn from, and what is to be predicted."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from labelm.arrays import Bools, Floats, Ints

Kind = Literal["classification", "regression", "symbols"]

METRICS: dict[Kind, str] = {
    "classification": "accuracy",
    "regression": "nrmse",
    "symbols": "symbol_error_rate",
}


@dataclass(frozen=True, eq=False)
class Task:
    """`features` is rows × features, unscaled and finite, in the table's order.

    `target` has one value a row: the index into `classes` for a classification, otherwise the number
    or the symbol itself. `notes` tells the user which columns and rows were left out, and why.
    """

    source: str
    kind: Kind
    features: Floats
    feature_names: tuple[str, ...]
    target: Floats
    target_name: str
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    groups: Ints | None = None
    """A number for each row. Rows that share it belong on one side of a split."""
    is_test: Bools | None = None
    """The split, where the data fixes it."""
    last_value: Floats | None = None
    """For windows: the target's last known value in each row, encoded as `target` is."""
    overlap: int = 0
    """For windows: the rows that must lie between training and test rows. Above 0, rows are in time order."""

    @property
    def metric(self) -> str:
        return METRICS[self.kind]

    def take(self, rows: Ints) -> "Task":
        """The task with only these rows."""
        by_row = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **dict[str, Any]({name: value[rows] for name, value in by_row.items()}))
