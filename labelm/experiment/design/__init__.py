"""What is settled before any row is read: the repartitions, the nodes, the probes and the encoders."""

from labelm.experiment.design.encoders import described, fit_encoders, make_design, set_up, stored_encoder
from labelm.experiment.design.model_check import (
    CLOSE_MISFIT,
    ROUGH_MISFIT,
    check_of_the_nodes,
    checked_model,
    last_check,
)
from labelm.experiment.design.notes import feature_power
from labelm.machine.machine import Setup

__all__ = [
    "CLOSE_MISFIT",
    "ROUGH_MISFIT",
    "Setup",
    "check_of_the_nodes",
    "checked_model",
    "described",
    "feature_power",
    "fit_encoders",
    "last_check",
    "make_design",
    "set_up",
    "stored_encoder",
]
