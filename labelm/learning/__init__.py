"""Training and scoring, as pure functions of arrays."""

from labelm.learning.baselines import linear_baseline, svm_baseline
from labelm.learning.preparation import Scaling, repartition
from labelm.learning.ridge import Readout, fit_ridge, robustness_penalty
from labelm.learning.rules import Rule, train
from labelm.learning.scoring import Goal, Score, score

__all__ = [
    "Goal",
    "Readout",
    "Rule",
    "Scaling",
    "Score",
    "fit_ridge",
    "linear_baseline",
    "repartition",
    "robustness_penalty",
    "score",
    "svm_baseline",
    "train",
]
