"""The task's hidden layer, got as the config says: every row measured, or most training rows computed."""

from collections.abc import Sequence

import numpy as np

from labelm.acquisition import Bench, NotRecordedError
from labelm.arrays import Ints
from labelm.errors import InputError
from labelm.machine import Encoder
from labelm.machine.problem import FEWEST_TRAINING_ROWS
from labelm.parts.layer import HiddenLayer
from labelm.parts.model_check import check_of_the_nodes
from labelm.parts.modelled_rows import fill_in_from_the_model
from labelm.parts.nodes import NodeReader
from labelm.parts.probes import fill_in_from_probes
from labelm.parts.setup import setup_of
from labelm.session import layout


def measure_task(bench: Bench, encoders: Sequence[Encoder]) -> list[HiddenLayer]:
    """Returns the task's hidden layer for each repartition. Those that share an encoder share a layer.

    Test rows are measured only for the digital readout, and are never computed.
    """
    problem = setup_of(bench).problem
    if not all(isinstance(encoder, Encoder) for encoder in encoders) or not encoders:
        raise InputError("`measure_task` takes what `fit_encoders` returns. For fields, use `hidden_layer`.")
    bench.make_room_for_the_hidden_layer(bench.get(layout.DESIGN).nodes, encoders[0].mask_count)
    layer_of: dict[Encoder, HiddenLayer] = {}
    for number, encoder in enumerate(encoders):
        if encoder not in layer_of:
            layer_of[encoder] = _acquire(bench, encoder, number)
    layers = [layer_of[encoder] for encoder in encoders]

    bench.facts.update(computed_rows=len(layers[0].computed), split=problem.repartitions.split.kind)
    bench.facts.setdefault("results", {})
    bench.facts.setdefault("baselines", {})
    for layer, repartition in zip(layers, problem.repartitions, strict=False):
        if len(layer.known(repartition.training)) < FEWEST_TRAINING_ROWS:
            raise NotRecordedError("Too few rows were measured to train on.")
    return layers


def _acquire(bench: Bench, encoder: Encoder, number: int) -> HiddenLayer:
    """Returns the layer of repartition `number`. Rows are computed where they may be, or else measured."""
    setup = setup_of(bench)
    repartitions = setup.problem.repartitions
    reader = NodeReader.of_the_design(bench, encoder)
    layer = HiddenLayer(reader, encoder.inputs(setup.problem.task.features))
    name = f"hidden {number}" if number else "hidden"

    def measure(rows: Ints) -> None:
        if len(rows):
            layer.rows[rows] = reader.measure(name, layer.inputs[rows], rows, is_kept=number == 0)

    training = setup.in_order(repartitions.is_training[number])
    is_wanted = repartitions.is_training[number].copy()
    if "digital" in bench.config.readout.modes:
        is_wanted |= repartitions.is_test[number]

    check = check_of_the_nodes(bench)
    if check:
        need_no_readings = fill_in_from_the_model(layer, check, training, measure, tells_the_user=number == 0)
        is_wanted[need_no_readings] = False
    probes = bench.get(layout.DESIGN).probes
    if len(probes):
        # Probes are carried to a common state anyway, and the state to hold is the warm one.
        bench.hold_at(None)
        fill_in_from_probes(layer, probes, training, measure)
        if not layer.is_known[probes].all():  # a replay of a run that stopped among the probes
            return layer
        bench.hold_at(layer.rows[np.flatnonzero(layer.is_known)].last_drift)
    measure(setup.in_order(is_wanted & ~layer.is_known))
    return layer
