"""Measuring the nodes of rows, or computing those of training rows, and training on them."""

from labelm.experiment.hidden_layer.layer import HiddenLayer, measure_fields
from labelm.experiment.hidden_layer.nodes import NodeReader, modelled_at
from labelm.experiment.hidden_layer.probes import final_verdict
from labelm.experiment.hidden_layer.task_layer import measure_task
from labelm.experiment.hidden_layer.trainer import Trainer, digital_outputs, train, trainer_for

__all__ = [
    "HiddenLayer",
    "NodeReader",
    "Trainer",
    "digital_outputs",
    "final_verdict",
    "measure_fields",
    "measure_task",
    "modelled_at",
    "train",
    "trainer_for",
]
