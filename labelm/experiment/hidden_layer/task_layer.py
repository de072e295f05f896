"""The task's hidden layer, got as the config says: every row measured, or most training rows computed."""

from collections.abc import Sequence

import numpy as np

from labelm.acquisition import NotRecordedError, Station
from labelm.arrays import Ints
from labelm.experiment.design import Setup, check_of_the_nodes
from labelm.experiment.hidden_layer.layer import HiddenLayer
from labelm.experiment.hidden_layer.modelled_rows import fill_in_from_the_model
from labelm.experiment.hidden_layer.nodes import NodeReader
from labelm.experiment.hidden_layer.probes import fill_in_from_probes
from labelm.machine import Encoder
from labelm.machine.problem import FEWEST_TRAINING_ROWS
from labelm.session import layout


def measure_task(station: Station, setup: Setup, encoders: Sequence[Encoder]) -> list[HiddenLayer]:
    """Returns the task's hidden layer for each repartition. Those that share an encoder share a layer.

    Test rows are measured only for the digital readout, and are never computed.
    """
    station.make_room_for_the_hidden_layer(station.get(layout.DESIGN).nodes, encoders[0].mask_count)
    layer_of: dict[Encoder, HiddenLayer] = {}
    for number, encoder in enumerate(encoders):
        if encoder not in layer_of:
            layer_of[encoder] = _acquire(station, setup, encoder, number)
    layers = [layer_of[encoder] for encoder in encoders]
    for layer, repartition in zip(layers, setup.problem.repartitions, strict=False):
        layer.claim_for(repartition.number)
        if len(layer.known(repartition.training)) < FEWEST_TRAINING_ROWS:
            raise NotRecordedError("Too few rows were measured to train on.")
    return layers


def _acquire(station: Station, setup: Setup, encoder: Encoder, number: int) -> HiddenLayer:
    """Returns the layer of repartition `number`. Rows are computed where they may be, or else measured."""
    repartitions = setup.problem.repartitions
    reader = NodeReader.of_the_design(station, encoder)
    layer = HiddenLayer(reader, encoder.inputs(setup.problem.task.features))
    name = f"hidden {number}" if number else "hidden"

    def measure(rows: Ints) -> None:
        if len(rows):
            layer.rows[rows] = reader.measure(name, layer.inputs[rows], rows, is_kept=number == 0)

    def measure_all(rows: Ints) -> None:
        """A run that stopped among these has read no test row, so its replay has nothing to score."""
        measure(rows)
        if not layer.is_known[rows].all():
            raise NotRecordedError

    training = setup.in_order(repartitions.is_training[number])
    is_wanted = repartitions.is_training[number].copy()
    if "digital" in station.config.readout.modes:
        is_wanted |= repartitions.is_test[number]

    check = check_of_the_nodes(station.session)
    if check:
        need_no_readings = fill_in_from_the_model(
            layer, setup.problem, check, training, measure_all, tells_the_user=number == 0
        )
        is_wanted[need_no_readings] = False
    probes = station.get(layout.DESIGN).probes
    if len(probes):
        # Probes are carried to a common state anyway, and the state to hold is the warm one.
        station.hold_at(None)
        fill_in_from_probes(layer, setup.problem, probes, training, measure_all)
        station.hold_at(layer.rows[np.flatnonzero(layer.is_known)].last_drift)
    measure(setup.in_order(is_wanted & ~layer.is_known))
    return layer
