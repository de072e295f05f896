"""The extreme learning machine: its experiment, and predictions with what that has trained."""

from labelm.procedures.experiment.design import (
    encoded_names,
    fingerprint,
    make_design,
    make_encoding,
    make_goal,
    make_repartitions,
    make_split,
)
from labelm.procedures.experiment.notes import design_notes, feature_power
from labelm.procedures.experiment.prediction import prediction, prediction_inputs
from labelm.procedures.experiment.procedure import experiment, experiment_inputs

__all__ = [
    "design_notes",
    "encoded_names",
    "experiment",
    "experiment_inputs",
    "feature_power",
    "fingerprint",
    "make_design",
    "make_encoding",
    "make_goal",
    "make_repartitions",
    "make_split",
    "prediction",
    "prediction_inputs",
]
