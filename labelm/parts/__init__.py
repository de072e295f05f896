"""The parts from which a procedure builds a learning machine. labelm's own experiment uses no others.

docs/python.md describes them for users. Each takes the bench first, and returns plain values.
"""

from labelm.learning import Readout, Repartition
from labelm.parts.design import fit_encoders, repartitions, scaled_features
from labelm.parts.layer import HiddenLayer, hidden_layer
from labelm.parts.optical import read_in_light
from labelm.parts.scores import score
from labelm.parts.task_layer import measure_task
from labelm.parts.training import digital_outputs, keep_weights, train

__all__ = [
    "HiddenLayer",
    "Readout",
    "Repartition",
    "digital_outputs",
    "fit_encoders",
    "hidden_layer",
    "keep_weights",
    "measure_task",
    "read_in_light",
    "repartitions",
    "scaled_features",
    "score",
    "train",
]
