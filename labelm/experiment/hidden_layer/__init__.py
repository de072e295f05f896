"""Measuring the nodes of rows, or computing those of training rows, and training on them."""

from labelm.experiment.hidden_layer.layer import HiddenLayer, measure_fields
from labelm.experiment.hidden_layer.nodes import NodeReader, modelled_at
from labelm.experiment.hidden_layer.probes import final_verdict
from labelm.experiment.hidden_layer.remeasuring import (
    measured_again,
    rows_to_measure_again,
    spot_check,
    spot_check_rows,
    spot_check_tolerance,
)
from labelm.experiment.hidden_layer.task_layer import measure_task
from labelm.experiment.hidden_layer.training import (
    Trainer,
    digital_outputs,
    latest_training_rows,
    moved,
    outputs_by_state,
    train,
)

__all__ = [
    "HiddenLayer",
    "NodeReader",
    "Trainer",
    "digital_outputs",
    "final_verdict",
    "latest_training_rows",
    "measure_fields",
    "measure_task",
    "measured_again",
    "modelled_at",
    "moved",
    "outputs_by_state",
    "rows_to_measure_again",
    "spot_check",
    "spot_check_rows",
    "spot_check_tolerance",
    "train",
]
