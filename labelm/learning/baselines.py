"""What can be had without the optics: the best linear rule, an SVM, a constant, the last value."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.rules import RuleName, train
from labelm.learning.scoring import Goal
from labelm.learning.splits import Split, folds
from labelm.learning.training_set import TrainingSet, best_of
from labelm.tasks import Task

# The work that a baseline may take over all repartitions, each some tens of seconds. Past it, it trains on
# fewer rows. An SVM's work grows with the square of its rows.
_LINEAR_CELLS = 100_000_000
_SVM_PAIRS = 35_000**2
_SVM_FEATURES = 50  # with more, the time for a pair of rows grows with their number
_FEWEST_ROWS = 2000  # a baseline that is starved of rows would flatter the light
_MANY_WEIGHTS = 200  # Newton's method is too slow for more
_CHOOSING_ROWS = 5000  # enough to tell the linear rules apart
_LOGISTIC_PENALTIES = (1.0, 10.0, 100.0)  # from scikit-learn's default up, since wide tables overfit
_SAMPLING_STREAM = 0  # the same rows for every seed, so that a baseline depends on the split alone


_Learner = Callable[[TrainingSet, Goal, Floats], Floats]
"""Takes training rows, whose nodes are the standardised features, to the predictions for other features."""


def baseline_names(task: Task) -> list[str]:
    """Returns the baselines that suit this task."""
    names = ["linear", "svm"]
    if task.classes:
        names.append("majority")
    if task.kind == "regression":
        names.append("mean")
    if task.last_value is not None:
        names.append("last_value")
    return names


def most_rows(name: str, features: int, repartitions: int, targets: int = 1) -> float:
    """Returns the most training rows that this baseline is given."""
    if name == "linear":
        return max(_LINEAR_CELLS // (features * repartitions), _FEWEST_ROWS)
    if name == "svm":
        fits = repartitions * targets
        pairs = _SVM_PAIRS / fits / max(features / _SVM_FEATURES, 1)
        return max(math.isqrt(int(pairs)), _FEWEST_ROWS)
    return math.inf


def baseline(
    name: str, task: Task, goal: Goal, split: Split, pairs: Sequence[tuple[Ints, Ints]]
) -> list[Floats]:
    """Returns the predictions for the test rows of each (training rows, test rows)."""
    if name == "majority":
        return [np.full(len(tests), _commonest(task.target[rows])) for rows, tests in pairs]
    if name == "mean":
        means = [task.target[rows].mean(axis=0, keepdims=True) for rows, _ in pairs]
        return [mean.repeat(len(tests), axis=0) for mean, (_, tests) in zip(means, pairs, strict=True)]
    if name == "last_value":
        assert task.last_value is not None
        return [task.last_value[tests] for _, tests in pairs]
    most = most_rows(name, task.features.shape[1], len(pairs), goal.targets)
    learner = _svm if name == "svm" else _linear

    def predict(pair: tuple[Ints, Ints]) -> Floats:
        rows, tests = pair
        rows = rows[_sample(len(rows), most)]
        target = task.target[rows]
        if (target == target[0]).all():
            return np.repeat(target[:1], len(tests), axis=0)
        features = task.features[rows].astype(np.float64, copy=False)
        mean = features.mean(axis=0)
        width = np.ptp(features, axis=0)
        # A feature that is nearly always the same, such as a pixel at an image's edge, is not blown up.
        spread = np.where(width > 0, np.maximum(features.std(axis=0), width / 10), np.inf)
        features -= mean
        features /= spread
        training = TrainingSet(features, target, split.together(rows))
        return learner(training, goal, (task.features[tests] - mean) / spread)

    if name == "linear":  # mostly in Python, where threads would wait for each other
        return list(map(predict, pairs))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(predict, pairs))


def _commonest(classes: Floats) -> float:
    return float(np.bincount(classes.astype(np.int64)).argmax())


def _sample(rows: int, most: float) -> Ints:
    """The rows are drawn, since a fixed stride could keep step with a table's own order and miss a class."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(_SAMPLING_STREAM).choice(rows, int(most), replace=False))


def _linear(rows: TrainingSet, goal: Goal, features: Floats) -> Floats:
    """The best of several rules predicts, or the light would get the credit for what a better rule gains."""
    if not goal.classes:
        return _by_rule("ridge", None, rows, goal, features)
    some = rows[_sample(len(rows.target), _CHOOSING_ROWS)]
    splits = folds(some.target, some.together)
    learners: list[_Learner] = [partial(_by_rule, "lda", None), partial(_by_rule, "ridge", None)]
    if features.shape[1] * goal.classes <= _MANY_WEIGHTS:
        learners += [partial(_by_rule, "logistic", None), partial(_by_rule, "logistic", 1.0)]
    else:  # Newton's method and five folds would be too slow
        splits = splits[:1]
        learners += [partial(_logistic, penalty) for penalty in _LOGISTIC_PENALTIES]

    def predict(learner: _Learner, training: TrainingSet, others: Floats) -> Floats:
        return learner(training, goal, others)

    # One row decides nothing, and with this margin the slow rules mostly need not be tried to the end.
    best = best_of(learners, predict, some, goal, splits, margin=1)
    return best(rows, goal, features)


def _by_rule(
    rule: RuleName, penalty: float | None, rows: TrainingSet, goal: Goal, features: Floats
) -> Floats:
    # This scale brings the λ that standardised features need within the grid that was made for nodes.
    scale = len(rows.target) ** -0.5
    ridge = None if penalty is None else penalty * scale**2
    readout = train(replace(rows, hidden=scale * rows.hidden), goal, rule, ridge)
    return goal.decide(readout.outputs(scale * features))


def _logistic(penalty: float, rows: TrainingSet, goal: Goal, features: Floats) -> Floats:
    from sklearn.exceptions import ConvergenceWarning  # noqa: PLC0415 (too slow for `plan`)
    from sklearn.linear_model import LogisticRegression  # noqa: PLC0415 (too slow for `plan`)

    if np.ptp(rows.target) == 0:
        return np.full(len(features), rows.target[0])
    # The rows' weights set the penalty, whose own keyword differs between versions of scikit-learn.
    model = LogisticRegression(tol=1e-3)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(rows.hidden, rows.target, goal.row_weights(rows.target) / penalty)
    return np.asarray(model.predict(features))


def _svm(rows: TrainingSet, goal: Goal, features: Floats) -> Floats:
    """scikit-learn's Gaussian SVM, with its default settings. A number is standardised for the fit."""
    from sklearn.svm import SVC, SVR  # noqa: PLC0415 (too slow for `plan`)

    if goal.kind != "regression":
        classifier = SVC().fit(rows.hidden, rows.target, goal.row_weights(rows.target))
        return np.asarray(classifier.predict(features))
    outputs = []
    for wanted in goal.encode(rows.target).T:
        spread = wanted.std() or 1.0
        regressor = SVR().fit(rows.hidden, (wanted - wanted.mean()) / spread)
        outputs.append(regressor.predict(features) * spread + wanted.mean())
    return goal.decide(np.column_stack(outputs))
