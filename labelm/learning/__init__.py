"""Training and scoring, as pure functions of arrays."""

from labelm.learning.baselines import baseline, baseline_names
from labelm.learning.preparation import Scaling
from labelm.learning.repartitions import Repartition, Repartitions
from labelm.learning.ridge import Readout, fit_ridge, robustness_penalty
from labelm.learning.rules import RuleName, train
from labelm.learning.scoring import Goal, score
from labelm.learning.splits import Split, SplitChoice, choose_split, repartition
from labelm.learning.training_set import TrainingSet

__all__ = [
    "Goal",
    "Readout",
    "Repartition",
    "Repartitions",
    "RuleName",
    "Scaling",
    "Split",
    "SplitChoice",
    "TrainingSet",
    "baseline",
    "baseline_names",
    "choose_split",
    "fit_ridge",
    "repartition",
    "robustness_penalty",
    "score",
    "train",
]
