"""How far one score lies from another on the same rows, with the interval that their pairing allows."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.dependence import Dependence
from labelm.learning.intervals import paired_interval
from labelm.learning.scoring import Goal, each_score
from labelm.results import Versus


@dataclass(frozen=True)
class Difference:
    """One score less another, in the score's own unit."""

    mean: float
    interval: tuple[float, float]
    is_better: bool
    """Whether the whole interval lies on the good side of 0."""
    is_worse: bool

    def as_result(self) -> Versus:
        """Returns the fields that a summary has of it."""
        return Versus(difference=self.mean, interval=self.interval)


def paired_difference(
    goal: Goal,
    target: Floats,
    test_rows: list[Ints],
    predicted: list[Floats],
    other: list[Floats],
    dependence: Dependence,
) -> Difference:
    """Returns the score of `predicted` less that of `other`. The lists hold an array for each repartition."""
    scores = each_score(goal, target, test_rows, predicted)
    mean = float((scores - each_score(goal, target, test_rows, other)).mean())
    tested = np.concatenate(test_rows)
    losses = _row_shares(goal, np.concatenate(predicted), target[tested])
    other_losses = _row_shares(goal, np.concatenate(other), target[tested])

    # A row that was tested in several repartitions counts once, with its mean.
    rows, place, times = np.unique(tested, return_inverse=True, return_counts=True)
    by_row = np.bincount(place, losses - other_losses) / times
    if goal.higher_is_better:
        by_row = -by_row
    independent = dependence.independent_rows(rows, by_row, target[rows] if goal.classes else None)
    by_row += mean - by_row.mean()
    reach = float(np.abs(by_row).max()) if goal.kind == "regression" else 1.0
    low, high = paired_interval(by_row, independent, reach).tolist()
    if goal.higher_is_better:
        return Difference(mean, (low, high), is_better=low > 0, is_worse=high < 0)
    return Difference(mean, (low, high), is_better=high < 0, is_worse=low > 0)


def _row_shares(goal: Goal, predicted: Floats, target: Floats) -> Floats:
    """Returns what each row adds to the error. A square counts by the slope of the root that is taken."""
    losses = goal.loss_by_target(predicted, target)
    if goal.kind == "regression":
        root = np.sqrt(losses.mean(axis=0))
        losses = losses / (2 * np.where(root > 0, root, 1.0))
    return np.asarray(losses.mean(axis=1))
