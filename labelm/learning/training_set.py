"""The rows that a rule learns from, and choosing among ways to learn them by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning.scoring import Goal
from labelm.optics import Fields

Choice = TypeVar("Choice")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that a rule learns from."""

    hidden: Floats
    """Rows × nodes."""
    target: Floats
    """For each row, its class's number or its values."""
    together: Ints | None = None
    """Rows that share a number stay in one fold of any cross-validation."""
    inputs: Fields | None = None
    """The rows as their encoder takes them. Only weights that are to be kept need these."""
    variance: Floats | None = None
    """For each node, that of a reading about computed rows. None if they were measured."""

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        together = None if self.together is None else self.together[rows]
        inputs = None if self.inputs is None else self.inputs[rows]
        return replace(
            self, hidden=self.hidden[rows], target=self.target[rows], together=together, inputs=inputs
        )


def best_of(
    candidates: Sequence[Choice],
    predict: Callable[[Choice, TrainingSet, Floats], Floats],
    rows: TrainingSet,
    goal: Goal,
    folds: Bools,
    margin: float = 0.0,
) -> Choice:
    """Returns the candidate with the least loss over the `folds`. A later one must win by over `margin`.

    `predict` takes a candidate, the rows to train on and other rows' nodes to its predictions for those.
    """
    row_weights = goal.row_weights(rows.target)
    best = candidates[0]
    to_beat = np.inf
    for candidate in candidates:
        loss = 0.0
        for is_training in folds:
            if loss < to_beat:  # or else it has lost already
                predicted = predict(candidate, rows[is_training], rows.hidden[~is_training])
                loss += row_weights[~is_training] @ goal.loss(predicted, rows.target[~is_training])
        if loss < to_beat:
            best = candidate
            to_beat = loss - margin
    return best
