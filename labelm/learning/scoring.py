"""From targets to the outputs to train on, from outputs back to predictions, and from those to a score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.dependence import INDEPENDENT, Dependence
from labelm.learning.intervals import error_ratio_interval, mean_share_interval, share_interval
from labelm.results import OutputResult, Result
from labelm.tasks import METRICS, SYMBOLS, Kind, Task


@dataclass(frozen=True)
class Goal:
    """What is to be predicted. Targets and predictions have a last axis only if there are several targets."""

    kind: Kind
    classes: int = 0
    spread: float | Floats = 1.0
    """The target's standard deviation. Several targets have one each."""
    balanced: bool = False
    """Whether every class weighs the same in training, however few its rows."""
    test_spread: float | Floats | None = None
    """The test rows' own standard deviation. Where it is given, NRMSE divides by it and not by `spread`."""

    @classmethod
    def of(cls, task: Task, balanced: bool = False) -> "Goal":
        """Returns the task's goal."""
        spread = task.target.std(axis=0) if task.target.ndim > 1 else float(task.target.std())
        return cls(task.kind, len(task.classes), spread, balanced)

    def tested_on(self, target: Floats) -> "Goal":
        """Returns the goal for these test rows alone, as a time or fixed split has them.

        A quiet stretch is easy to predict, so it is judged by its own spread, if it has any.
        """
        if self.kind != "regression" or not np.ptp(target, axis=0).all():
            return self
        return replace(self, test_spread=target.std(axis=0) if target.ndim > 1 else float(target.std()))

    @property
    def metric(self) -> str:
        """The name of the score."""
        return METRICS[self.kind]

    @property
    def higher_is_better(self) -> bool:
        """Whether the score is an accuracy, and not an error."""
        return self.kind == "classification"

    @property
    def targets(self) -> int:
        """How many things are predicted for a row. Only a regression can have more than one."""
        return int(np.size(self.spread))

    @property
    def outputs(self) -> int:
        """How many numbers the readout gives for a row. Two classes need only one."""
        return self.classes if self.classes > 2 else self.targets

    def encode(self, target: Floats) -> Floats:
        """Returns rows × outputs: one-hot for many classes, ±1 for two, otherwise the numbers themselves."""
        if self.classes > 2:
            return np.eye(self.classes)[target.astype(np.int64)]
        if self.classes:
            return (2 * target - 1)[..., None]
        return target if self.targets > 1 else target[..., None]

    def output_sizes(self, wanted: Floats) -> Floats:
        """Returns 1 × outputs: what to divide these training rows' outputs by, so that all count alike.

        Several targets may have different units. The outputs for classes are alike already.
        """
        if self.targets == 1:
            return np.ones((1, wanted.shape[1]))
        varies = np.ptp(wanted, axis=0, keepdims=True) > 0
        return np.where(varies, wanted.std(axis=0, keepdims=True), 1.0)

    def row_weights(self, target: Floats) -> Floats:
        """Returns what each of these training rows counts for. The mean is 1."""
        if not self.balanced:
            return np.ones(len(target))
        _, codes, counts = np.unique(target, return_inverse=True, return_counts=True)
        return np.asarray(len(target) / len(counts) / counts[codes])

    def decide(self, outputs: Floats) -> Floats:
        """Returns the predictions, in the target's own terms, for … × outputs."""
        if self.classes > 2:
            return np.asarray(outputs.argmax(axis=-1), dtype=np.float64)
        if self.classes:
            return (outputs[..., 0] > 0).astype(np.float64)
        if self.kind == "symbols":
            nearest_odd = 2 * np.floor(outputs[..., 0] / 2) + 1
            return np.asarray(np.clip(nearest_odd, SYMBOLS[0], SYMBOLS[-1]))
        return outputs if self.targets > 1 else outputs[..., 0]

    def loss_by_target(self, predicted: Floats, target: Floats) -> Floats:
        """Returns … × rows × targets: 1 for a wrong one, or the squared error over the target's variance."""
        if self.kind == "regression":
            spread = self.spread if self.test_spread is None else self.test_spread
            loss = ((predicted - target) / spread) ** 2
        else:
            loss = np.asarray(predicted != target, dtype=np.float64)
        return loss if self.targets > 1 else loss[..., None]

    def loss(self, predicted: Floats, target: Floats) -> Floats:
        """Returns each row's loss, as the mean over its targets. Training uses it, so no test row sets it."""
        untested = replace(self, test_spread=None)
        return np.asarray(untested.loss_by_target(predicted, target).mean(axis=-1))

    def score(self, mean_loss: Floats) -> Floats:
        """Returns the metric's value for a mean of one target's loss."""
        if self.kind == "regression":
            return np.sqrt(mean_loss)
        return 1 - mean_loss if self.kind == "classification" else mean_loss


def each_score(goal: Goal, target: Floats, test_rows: list[Ints], predicted: list[Floats]) -> Floats:
    """Returns each repartition's score. Both lists hold one array for each repartition."""
    return np.asarray(_scores_by_target(goal, target, test_rows, predicted).mean(axis=1))


def score(
    goal: Goal,
    target: Floats,
    test_rows: list[Ints],
    predicted: list[Floats],
    dependence: Dependence = INDEPENDENT,
    names: Sequence[str] = (),
) -> Result:
    """Returns the score, with its confidence interval. Both lists hold one array for each repartition.

    With several targets it is the mean of their scores, which `outputs` has under their `names`.
    """
    by_target = _scores_by_target(goal, target, test_rows, predicted)
    each = by_target.mean(axis=1)
    tested = np.concatenate(test_rows)
    losses = goal.loss_by_target(np.concatenate(predicted), target[tested])

    # A row that was tested in several repartitions counts once, with its mean loss.
    rows, place, times = np.unique(tested, return_inverse=True, return_counts=True)
    row_losses = np.array([np.bincount(place, loss) / times for loss in losses.T])
    classes = target[rows] if goal.classes else None
    independent = np.array([dependence.independent_rows(rows, loss, classes) for loss in row_losses])

    if goal.kind == "regression":
        spread_rows = np.arange(len(target)) if goal.test_spread is None else rows
        factors = _nrmse_interval_factors(target, spread_rows, row_losses, independent, dependence)
        bounds = by_target.mean(axis=0)[:, None] * factors
    else:
        mean_loss = 1 - each.mean() if goal.higher_is_better else each.mean()
        bounds = np.sort(goal.score(share_interval(float(mean_loss), float(independent[0]))))[None]
    # The targets' errors may rise and fall together, so averaging them is not taken to narrow the interval.
    overall = _summed_up(each, bounds.mean(axis=0))
    found = Result(
        metric=goal.metric,
        mean=overall.mean,
        std=overall.std,
        repartitions=len(each),
        test_rows=len(rows),
        independent_rows=round(float(independent.min())),
        interval=overall.interval,
        predictions=len(tested),
        errors=None if goal.kind == "regression" else int(losses.sum()),
    )
    if goal.targets > 1:
        found = found.changed(outputs=dict(zip(names, map(_summed_up, by_target.T, bounds), strict=False)))
    if not goal.classes:
        return found.changed(balanced_accuracy=None, balanced_interval=None, chance=None)

    _, codes, counts = np.unique(target[rows], return_inverse=True, return_counts=True)
    share_right = 1 - np.bincount(codes[place], losses[:, 0]) / np.bincount(codes[place])
    low, high = mean_share_interval(share_right, counts * independent[0] / len(rows)).tolist()
    return found.changed(
        balanced_accuracy=float(share_right.mean()), balanced_interval=(low, high), chance=1 / len(counts)
    )


def _scores_by_target(goal: Goal, target: Floats, test_rows: list[Ints], predicted: list[Floats]) -> Floats:
    """Returns repartitions × targets."""
    losses = goal.loss_by_target(np.concatenate(predicted), target[np.concatenate(test_rows)])
    counts = np.array([len(rows) for rows in test_rows])
    return goal.score(np.add.reduceat(losses, counts.cumsum() - counts) / counts[:, None])


def _nrmse_interval_factors(
    target: Floats, spread_rows: Ints, row_losses: Floats, independent: Floats, dependence: Dependence
) -> Floats:
    """Returns targets × 2: the interval's bounds over the score. The target's spread is uncertain too."""
    columns = target[spread_rows].reshape(len(spread_rows), -1).T
    factors = []
    for values, loss, rows in zip(columns, row_losses, independent, strict=True):
        deviations = (values - values.mean()) ** 2
        all_rows = dependence.independent_rows(spread_rows, deviations)
        factors.append(error_ratio_interval(loss, rows, deviations, all_rows))
    return np.asarray(np.sqrt(factors))


def _summed_up(by_repartition: Floats, bounds: Floats) -> OutputResult:
    std = float(by_repartition.std(ddof=1)) if len(by_repartition) > 1 else 0.0
    return OutputResult(mean=by_repartition.mean(), std=std, interval=bounds.tolist())
