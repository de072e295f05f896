"""From targets to the outputs to train on, from outputs back to predictions, and from those to a score."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from labelm.arrays import Floats, Ints
from labelm.tasks import METRICS, SYMBOLS, Kind, Task

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Goal:
    """What is to be predicted. `spread` is the target's standard deviation, the yardstick of a regression."""

    kind: Kind
    classes: int = 0
    spread: float = 1.0

    @classmethod
    def of(cls, task: Task) -> "Goal":
        return cls(task.kind, len(task.classes), float(task.target.std()))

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

    `test_rows` counts each row once, however often it was tested, and `interval` rests on that count:
    repartitions reuse the same rows, and so do not narrow it as new rows would.
    `errors` counts the wrong ones among all `predictions`; a regression has none.
    """

    metric: str
    mean: float
    std: float
    repartitions: int
    test_rows: int
    interval: tuple[float, float]
    predictions: int
    errors: int | None


def score(goal: Goal, target: Floats, test_rows: list[Ints], predicted: list[Floats]) -> Score:
    """Both lists hold one array for each repartition."""
    losses = [goal.loss(guess, target[rows]) for rows, guess in zip(test_rows, predicted, strict=True)]
    each = goal.score(np.array([loss.mean() for loss in losses]))
    pooled = np.concatenate(losses)
    distinct = len(np.unique(np.concatenate(test_rows)))
    bounds = (
        _mean_interval(pooled, distinct) if goal.kind == "regression" else _clopper_pearson(pooled, distinct)
    )
    low, high = np.sort(goal.score(bounds))
    return Score(
        metric=goal.metric,
        mean=float(each.mean()),
        std=float(each.std(ddof=1)) if len(each) > 1 else 0.0,
        repartitions=len(each),
        test_rows=distinct,
        interval=(float(low), float(high)),
        predictions=len(pooled),
        errors=None if goal.kind == "regression" else int(pooled.sum()),
    )


def _clopper_pearson(wrong: Floats, rows: int) -> Floats:
    errors, tail = wrong.mean() * rows, (1 - CONFIDENCE) / 2
    low = betaincinv(errors, rows - errors + 1, tail) if errors > 0 else 0.0
    high = betaincinv(errors + 1, rows - errors, 1 - tail) if errors < rows else 1.0
    return np.array([low, high])


def _mean_interval(losses: Floats, rows: int) -> Floats:
    margin = ndtri((1 + CONFIDENCE) / 2) * losses.std() / np.sqrt(rows)
    return np.array([max(losses.mean() - margin, 0.0), losses.mean() + margin])
