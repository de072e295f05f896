"""What can be had without the optics: the best linear rule, an SVM, the commonest class, the last value."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning.rules import RuleName, least_loss, train
from labelm.learning.scoring import Goal
from labelm.learning.splits import Split, folds
from labelm.tasks import Task

# The work that a baseline may take over all repartitions, each some tens of seconds. Past it, it trains on
# fewer rows. An SVM's work grows with the square of its rows.
_LINEAR_CELLS = 100_000_000
_SVM_PAIRS = 35_000**2
_SVM_FEATURES = 50
_FEWEST_ROWS = 2000
_MANY_WEIGHTS = 200
_CHOOSING_ROWS = 5000


@dataclass(frozen=True, eq=False)
class _Rows:
    features: Floats
    target: Floats
    together: Ints | None

    def __getitem__(self, rows: Ints) -> "_Rows":
        return _Rows(
            self.features[rows], self.target[rows], None if self.together is None else self.together[rows]
        )


_Learner = Callable[[_Rows, Goal, Floats], Floats]
"""From training rows to predictions for other features."""


def baseline_names(task: Task) -> list[str]:
    return (
        ["linear", "svm"] + ["majority"] * bool(task.classes) + ["last_value"] * (task.last_value is not None)
    )


def most_rows(name: str, features: int, repartitions: int) -> float:
    """The most training rows that this baseline is given."""
    if name == "linear":
        return max(_LINEAR_CELLS // (features * repartitions), _FEWEST_ROWS)
    if name == "svm":
        return max(
            math.isqrt(int(_SVM_PAIRS / repartitions / max(features / _SVM_FEATURES, 1))), _FEWEST_ROWS
        )
    return math.inf


def baseline(
    name: str, task: Task, goal: Goal, split: Split, pairs: Sequence[tuple[Ints, Ints]]
) -> list[Floats]:
    """The predictions for the test rows of each (training rows, test rows)."""
    if name == "majority":
        commonest = (np.bincount(task.target[rows].astype(np.int64)).argmax() for rows, _ in pairs)
        return [np.full(len(tests), float(each)) for each, (_, tests) in zip(commonest, pairs, strict=True)]
    if name == "last_value":
        assert task.last_value is not None
        return [task.last_value[tests] for _, tests in pairs]
    most = most_rows(name, task.features.shape[1], len(pairs))

    def predict(pair: tuple[Ints, Ints]) -> Floats:
        rows, tests = pair[0][_some(len(pair[0]), most)], pair[1]
        if np.ptp(task.target[rows]) == 0:
            return np.full(len(tests), task.target[rows[0]])
        features = task.features[rows].astype(np.float64, copy=False)
        mean, width = features.mean(axis=0), np.ptp(features, axis=0)
        # A feature that is nearly always the same, such as a pixel at an image's edge, is not blown up.
        spread = np.where(width > 0, np.maximum(features.std(axis=0), width / 10), np.inf)
        features -= mean
        features /= spread
        training = _Rows(features, task.target[rows], split.together(rows))
        return (_svm if name == "svm" else _linear)(training, goal, (task.features[tests] - mean) / spread)

    if name == "linear":  # mostly in Python, where threads would wait for each other
        return list(map(predict, pairs))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(predict, pairs))


def _some(rows: int, most: float) -> Ints:
    """Drawn, since a fixed stride could keep step with a table's own order and miss a class."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, int(most), replace=False))


def _linear(rows: _Rows, goal: Goal, features: Floats) -> Floats:
    """The best of several rules, or the light would get the credit for what a better rule gains."""
    if not goal.classes:
        return _by_rule("ridge")(rows, goal, features)
    some = rows[_some(len(rows.target), _CHOOSING_ROWS)]
    splits, learners = folds(some.target, some.together), [_by_rule("lda"), _by_rule("ridge")]
    if features.shape[1] * goal.classes <= _MANY_WEIGHTS:
        learners += [_by_rule("logistic"), _by_rule("logistic", 1.0)]
    else:  # Newton's method and five folds would be too slow
        splits, learners = splits[:1], learners + list(map(_logistic, (1.0, 10.0, 100.0)))
    counts = goal.row_weights(some.target)

    def loss(learner: _Learner, is_training: Bools) -> float:
        predicted = learner(some[np.flatnonzero(is_training)], goal, some.features[~is_training])
        return float(counts[~is_training] @ (predicted != some.target[~is_training]))

    # One row decides nothing, and with this margin the slow rules mostly need not be tried to the end.
    return least_loss(learners, splits, loss, margin=1)(rows, goal, features)


def _by_rule(rule: RuleName, penalty: float | None = None) -> _Learner:
    def learner(rows: _Rows, goal: Goal, features: Floats) -> Floats:
        # This scale brings the λ that standardised features need within the grid that was made for nodes.
        scale = len(rows.target) ** -0.5
        ridge = penalty and penalty * scale**2
        readout = train(scale * rows.features, rows.target, goal, rule, ridge, together=rows.together)
        return goal.decide(readout.outputs(scale * features))

    return learner


def _logistic(penalty: float) -> _Learner:
    def learner(rows: _Rows, goal: Goal, features: Floats) -> Floats:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        if np.ptp(rows.target) == 0:
            return np.full(len(features), rows.target[0])
        # The rows' weights set the penalty, whose own keyword differs between versions of scikit-learn.
        model = LogisticRegression(tol=1e-3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(rows.features, rows.target, goal.row_weights(rows.target) / penalty)
        return np.asarray(model.predict(features))

    return learner


def _svm(rows: _Rows, goal: Goal, features: Floats) -> Floats:
    from sklearn.svm import SVC, SVR

    if goal.kind == "regression":
        mean, spread = rows.target.mean(), rows.target.std()
        return np.asarray(
            SVR().fit(rows.features, (rows.target - mean) / spread).predict(features) * spread + mean
        )
    return np.asarray(SVC().fit(rows.features, rows.target, goal.row_weights(rows.target)).predict(features))
