"""The procedures of the experiment. They make steps and interpret readings, and never touch an instrument."""

from labelm.experiment.description import describe
from labelm.experiment.design import (
    Design,
    encoded_names,
    fingerprint,
    make_design,
    make_encoding,
    make_splits,
)
from labelm.experiment.notes import design_notes, faint_features
from labelm.experiment.plan import Plan, make_plan
from labelm.experiment.prediction import PredictionPlan, plan_prediction, run_prediction
from labelm.experiment.procedure import run_experiment
from labelm.experiment.results import Outcome

__all__ = [
    "Design",
    "Outcome",
    "Plan",
    "PredictionPlan",
    "describe",
    "design_notes",
    "encoded_names",
    "faint_features",
    "fingerprint",
    "make_design",
    "make_encoding",
    "make_plan",
    "make_splits",
    "plan_prediction",
    "run_experiment",
    "run_prediction",
]
