"""The learning machine as a value: an encoding, a rule, and their evaluation on arrays.

Nothing here touches an instrument or a session.
"""

from labelm.machine.encoding import Encoder, GivenFields
from labelm.machine.evaluation import Simulation, evaluate, scores_of
from labelm.machine.kept_weights import KeptWeights
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem
from labelm.machine.rules import Predictor, Rule

__all__ = [
    "Encoder",
    "GivenFields",
    "KeptWeights",
    "Machine",
    "Predictor",
    "Problem",
    "Rule",
    "Simulation",
    "evaluate",
    "scores_of",
]
