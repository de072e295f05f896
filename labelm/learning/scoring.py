"""From targets to the outputs to train on, from outputs back to predictions, and from those to a score."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.dependence import INDEPENDENT, Dependence
from labelm.learning.intervals import error_ratio_interval, mean_share_interval, share_interval
from labelm.tasks import METRICS, SYMBOLS, Kind, Task


@dataclass(frozen=True)
class Goal:
    """What is to be predicted. `spread` is the target's standard deviation, the yardstick of a regression."""

    kind: Kind
    classes: int = 0
    spread: float = 1.0
    balanced: bool = False
    """Whether every class weighs the same in training, however few its rows."""

    @classmethod
    def of(cls, task: Task, balanced: bool = False) -> "Goal":
        return cls(task.kind, len(task.classes), float(task.target.std()), balanced)

    @property
    def metric(self) -> str:
        return METRICS[self.kind]

    @property
    def higher_is_better(self) -> bool:
        return self.kind == "classification"

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    def encode(self, target: Floats) -> Floats:
        """Rows × outputs: one-hot for many classes, ±1 for two, otherwise the number itself."""
        if self.classes > 2:
            return np.eye(self.classes)[target.astype(np.int64)]
        return (2 * target - 1 if self.classes else target)[..., None]

    def row_weights(self, target: Floats) -> Floats:
        """What each of these training rows counts for. The mean is 1."""
        if not self.balanced:
            return np.ones(len(target))
        _, codes, counts = np.unique(target, return_inverse=True, return_counts=True)
        return np.asarray(len(target) / len(counts) / counts[codes])

    def decide(self, outputs: Floats) -> Floats:
        """Predictions, in the target's own terms, for … × outputs."""
        if self.classes > 2:
            return np.asarray(outputs.argmax(axis=-1), dtype=np.float64)
        if self.classes:
            return (outputs[..., 0] > 0).astype(np.float64)
        if self.kind == "symbols":
            return np.asarray(np.clip(2 * np.floor(outputs[..., 0] / 2) + 1, SYMBOLS[0], SYMBOLS[-1]))
        return outputs[..., 0]

    def loss(self, predicted: Floats, target: Floats) -> Floats:
        """For each row: 1 if it is wrong, or its squared error over the target's variance."""
        if self.kind == "regression":
            return ((predicted - target) / self.spread) ** 2
        return np.asarray(predicted != target, dtype=np.float64)

    def score(self, mean_loss: Floats) -> Floats:
        """The metric's value for a mean of `loss`."""
        if self.kind == "regression":
            return np.sqrt(mean_loss)
        return 1 - mean_loss if self.kind == "classification" else mean_loss


@dataclass(frozen=True)
class Score:
    """A score over one or more repartitions.

    `test_rows` counts each row once, however often it was tested. `independent_rows` is what those are worth,
    and `interval` rests on it: neither repartitions nor copies narrow it as new rows would.
    `errors` counts the wrong ones among all `predictions`; a regression has none.
    """

    metric: str
    mean: float
    std: float
    repartitions: int
    test_rows: int
    independent_rows: int
    interval: tuple[float, float]
    predictions: int
    errors: int | None
    balanced_accuracy: float | None = None
    """For classes: the mean, over those that were tested, of the share of their rows that were right."""
    balanced_interval: tuple[float, float] | None = None
    chance: float | None = None
    """The balanced accuracy of any rule that ignores the features."""


def each_score(goal: Goal, target: Floats, test_rows: list[Ints], predicted: list[Floats]) -> Floats:
    """Both lists hold one array for each repartition, and so does the result a score."""
    losses = [goal.loss(guess, target[rows]).mean() for rows, guess in zip(test_rows, predicted, strict=True)]
    return goal.score(np.array(losses))


def score(
    goal: Goal,
    target: Floats,
    test_rows: list[Ints],
    predicted: list[Floats],
    dependence: Dependence = INDEPENDENT,
) -> Score:
    each, tested = each_score(goal, target, test_rows, predicted), np.concatenate(test_rows)
    pooled = goal.loss(np.concatenate(predicted), target[tested])
    rows, place, times = np.unique(tested, return_inverse=True, return_counts=True)
    loss = np.bincount(place, pooled) / times
    independent = dependence.independent_rows(rows, loss, target[rows] if goal.classes else None)
    if goal.kind == "regression":
        deviations = (target - target.mean()) ** 2
        all_rows = dependence.independent_rows(np.arange(len(target)), deviations)
        bounds = each.mean() * np.sqrt(error_ratio_interval(loss, independent, deviations, all_rows))
    else:
        mean_loss = 1 - each.mean() if goal.higher_is_better else each.mean()
        bounds = np.sort(goal.score(share_interval(float(mean_loss), independent)))
    found = Score(
        metric=goal.metric,
        mean=float(each.mean()),
        std=float(each.std(ddof=1)) if len(each) > 1 else 0.0,
        repartitions=len(each),
        test_rows=len(rows),
        independent_rows=round(independent),
        interval=(float(bounds[0]), float(bounds[1])),
        predictions=len(pooled),
        errors=None if goal.kind == "regression" else int(pooled.sum()),
    )
    if not goal.classes:
        return found
    _, codes, counts = np.unique(target[rows], return_inverse=True, return_counts=True)
    right = 1 - np.bincount(codes[place], pooled) / np.bincount(codes[place])
    low, high = mean_share_interval(right, counts * independent / len(rows)).tolist()
    return replace(
        found, balanced_accuracy=float(right.mean()), balanced_interval=(low, high), chance=1 / len(right)
    )
