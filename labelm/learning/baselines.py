"""What can be had without the optics: a linear readout of the features, and an SVM."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.rules import Rule, train
from labelm.learning.scoring import Goal

SVM_ROWS = 2000
"""An SVM's time grows with the square of its training rows, so it is trained on at most this many."""


def linear_baseline(
    features: Floats, target: Floats, goal: Goal, splits: list[tuple[Ints, Ints]], rule: Rule
) -> list[Floats]:
    """The predictions for the test rows of each (training rows, test rows).

    `rule` is the machine's own, or the light would get the credit for what a better rule gains.
    """
    standard = _standardised(features)
    return [
        goal.decide(train(standard[rows], target[rows], goal, rule, None).outputs(standard[tests]))
        for rows, tests in splits
    ]


def svm_baseline(
    features: Floats, target: Floats, goal: Goal, splits: list[tuple[Ints, Ints]]
) -> list[Floats]:
    """As `linear_baseline`, for an SVM with a Gaussian kernel."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(partial(_svm, _standardised(features), target, goal), splits))


def _standardised(features: Floats) -> Floats:
    spread = features.std(axis=0)
    return np.asarray((features - features.mean(axis=0)) / np.where(spread > 0, spread, 1.0))


def _svm(features: Floats, target: Floats, goal: Goal, split: tuple[Ints, Ints]) -> Floats:
    from sklearn.svm import SVC, SVR

    rows, test = split
    if len(rows) > SVM_ROWS:
        rows = rows[np.linspace(0, len(rows) - 1, SVM_ROWS).astype(np.int64)]
    wanted = target[rows]
    if np.ptp(wanted) == 0:
        return np.full(len(test), wanted[0])
    if goal.kind == "regression":
        model = SVR().fit(features[rows], (wanted - wanted.mean()) / wanted.std())
        return np.asarray(model.predict(features[test]) * wanted.std() + wanted.mean())
    return np.asarray(SVC().fit(features[rows], wanted).predict(features[test]))
