"""What can be had without the optics: a linear readout of the features, and an SVM."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.ridge import fit_ridge
from labelm.learning.scoring import Goal

SVM_ROWS = 2000
"""An SVM's time grows with the square of its training rows, so it is trained on at most this many."""


def linear_baseline(
    features: Floats, target: Floats, goal: Goal, splits: list[tuple[Ints, Ints]]
) -> list[Floats]:
    """The predictions for the test rows of each (training rows, test rows)."""
    standard = _standardised(features)
    return [
        goal.decide(fit_ridge(standard[train], goal.encode(target[train]), None).outputs(standard[test]))
        for train, test in splits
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

    train, test = split
    if len(train) > SVM_ROWS:
        train = train[np.linspace(0, len(train) - 1, SVM_ROWS).astype(np.int64)]
    wanted = target[train]
    if np.ptp(wanted) == 0:
        return np.full(len(test), wanted[0])
    if goal.kind == "regression":
        model = SVR().fit(features[train], (wanted - wanted.mean()) / wanted.std())
        return np.asarray(model.predict(features[test]) * wanted.std() + wanted.mean())
    return np.asarray(SVC().fit(features[train], wanted).predict(features[test]))
