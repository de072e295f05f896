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
SMALLEST_SPREAD = 1e-100
"""Of a feature or a target. Near 1e-154 squares vanish, and with them every deviation."""


@dataclass(frozen=True, eq=False)
class Task:
    """The rows to learn from. `features` is rows × features, unscaled and finite, in the table's order.

    `target` has one value a row: the index into `classes` for a classification, otherwise the number
    or the symbol itself. For a regression with several outputs it is rows × outputs.
    `notes` tells the user which columns and rows were left out, and why.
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
    output_names: tuple[str, ...] | None = None
    """For several outputs: the name of each column of `target`. `target_name` then lists them all."""
    clock: str | None = None
    """The name of a column of times, if the table has one. The rows are then in time order."""
    named_groups: str | None = None
    """The column that `groups` come from, if it was known by its name and not from `task.group`."""
    possible_groups: str | None = None
    """A column that may hold groups, as `task.group` would name it."""
    nodes: Floats | None = None
    """Rows × nodes, finite and in any unit, if they were recorded elsewhere. It may then have no feature."""
    node_names: tuple[str, ...] | None = None

    @property
    def metric(self) -> str:
        """The name of the score."""
        return METRICS[self.kind]

    @property
    def target_names(self) -> tuple[str, ...]:
        """The name of each of `target_columns`."""
        return self.output_names or (self.target_name,)

    @property
    def target_columns(self) -> Floats:
        """The target as rows × targets, even if there is only one."""
        return self.target.reshape(len(self.target), len(self.target_names))

    @property
    def is_sorted_by_class(self) -> bool:
        """Whether the task has classes, and the rows of each lie together."""
        return bool(np.count_nonzero(np.diff(self.target, axis=0)) < len(self.classes))

    def with_inputs(self) -> "Task":
        """Returns the task by which rows are judged to be alike. Its nodes stand in, if it has no feature."""
        if self.feature_names or self.nodes is None:
            return self
        return replace(self, features=self.nodes, feature_names=self.node_names or ())

    def take(self, rows: Ints) -> "Task":
        """Returns the task with only these rows."""
        taken: dict[str, Any] = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                taken[name] = value[rows]
        return replace(self, **taken)


def is_known(target: Floats) -> Bools:
    """Returns whether each row has its target: all of them, if there are several."""
    return np.asarray(np.isfinite(target).all(axis=tuple(range(1, target.ndim))))
