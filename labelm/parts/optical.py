"""The optical readout: the output weights become the readout filter, and a test row takes one settle."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from labelm.acquisition import Bench, OtherSettingError
from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.learning import Readout, Repartition
from labelm.machine import KeptWeights
from labelm.parts.layer import HiddenLayer
from labelm.parts.light_readout import LightJob, logged_outputs, measure_in_light
from labelm.parts.response import measure_response
from labelm.parts.setup import setup_of
from labelm.parts.training import Trainer, latest_training_rows, training_settings, weights_for_light
from labelm.parts.weight_set import WeightSet, filters_for
from labelm.session import layout
from labelm.session.layout import OpticalWeights

_SAME_WEIGHTS = 1e-3  # of an output's largest; a filter's step of 0.01 dB is twice that


def read_in_light(
    bench: Bench, layers: Sequence[HiddenLayer], weights: Sequence[object] | None = None
) -> list[Floats]:
    """Returns the test rows' outputs, read in light, for as many repartitions as there are layers.

    Each is test rows × outputs. A layer needs only its training rows. Without `weights`, the config's rule
    trains them. Otherwise give one for each layer: what `train` returns, a `Readout`, or nodes × outputs.
    """
    setup = setup_of(bench)
    repartitions = list(setup.problem.repartitions)
    if not isinstance(layers, Sequence) or len(layers) > len(repartitions):
        raise InputError(
            f"`read_in_light` takes a list with a layer for each repartition, up to {len(repartitions)}."
        )
    if not layers:
        return []
    bench.require_photodiodes()
    repartitions = repartitions[: len(layers)]
    trainers = _trainers(layers, repartitions, weights)
    training = [
        partial(latest_training_rows, layer, repartition, trainer.rule)
        for layer, repartition, trainer in zip(layers, repartitions, trainers, strict=True)
    ]
    # A procedure may read in light several times. All but the first time are numbered in the session.
    call = int(bench.next_rows("read_in_light", 1)[0])
    suffix = f"_{call}" if call else ""
    trained = bench.decide(
        layout.OPTICAL_WEIGHTS_OF.of(suffix),
        lambda: weights_for_light(trainers, [rows() for rows in training]),
    )
    if weights is not None:
        _refuse_other_weights(trained, trainers)
    elif trained.trained_with != training_settings(bench):
        bench.note(
            "The optical result is left out: the new weights would need optical readings that were never "
            f"taken. The recorded ones are for {trained.trained_with}."
        )
        return []

    first_reader = trainers[0].reader
    response = setup.problem.remembered(
        ("response", first_reader.notches.nodes.tobytes()),
        lambda: measure_response(first_reader, trained.bright, f"response {call}" if call else "response"),
    )
    found = []
    if response is not None:
        filters = bench.decide(
            layout.WEIGHT_FILTERS_OF.of(suffix), lambda: filters_for(first_reader, trained, response)
        )
        for number, trainer in enumerate(trainers[: len(trained.weights)]):
            label = f"{call}-{number}" if call else str(number)
            first = WeightSet.of(trainer.reader, label, trained, filters, number, trained.drift)
            rows = setup.in_order(setup.problem.repartitions.is_test[number])
            job = LightJob(first, trainer, training[number], response, layers[number].inputs, rows)
            measure_in_light(job)
            read = None if bench.planning else logged_outputs(job)
            if read is not None:
                found.append(read)
    if bench.planning:
        return _modelled_outputs(layers, repartitions, trained)

    if not found:
        bench.note("The optical result is left out: its readings were never taken.")
        return []
    if len(found) < len(layers):
        bench.note(f"Only {len(found)} of {len(layers)} optical repartitions have readings.")
    if not call:
        bench.store(layout.CONSTANTS, np.array([each.constants for each in found]))
    bench.facts["retrainings"] = bench.facts.get("retrainings", 0) + sum(each.retrainings for each in found)
    return [each.outputs[repartition.test] for each, repartition in zip(found, repartitions, strict=False)]


def _trainers(
    layers: Sequence[HiddenLayer], repartitions: list[Repartition], weights: Sequence[object] | None
) -> list[Trainer]:
    if not all(isinstance(layer, HiddenLayer) for layer in layers):
        raise InputError("`read_in_light` takes layers from `hidden_layer` or `measure_task`.")
    if weights is None:
        return [Trainer.of_the_config(layer.reader) for layer in layers]
    if not isinstance(weights, list | tuple) or len(weights) != len(layers):
        raise InputError(f"`read_in_light` has {len(layers)} layers. Give `weights` as a list of as many.")
    return list(map(_keeping, layers, repartitions, weights))


def _keeping(layer: HiddenLayer, repartition: Repartition, weights: object) -> Trainer:
    """Returns a trainer that gives these weights now, and keeps their outputs when the bench moves."""
    readout = _as_readout(weights, layer.reader.columns)

    def former_outputs(inputs: object) -> Floats:
        return readout.outputs(latest_training_rows(layer, repartition, rule).hidden)

    rule = KeptWeights(readout, former_outputs)
    return Trainer(layer.reader, rule, setup_of(layer.reader.bench).problem.goal)


def _as_readout(given: object, nodes: int) -> Readout:
    weights, intercept = (given.weights, given.intercept) if isinstance(given, Readout) else (given, 0.0)
    try:
        matrix = np.array(weights, np.float64)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        readout = Readout(matrix, np.zeros(matrix.shape[1]) + np.array(intercept, np.float64))
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            "Only weights can go into light: give nodes × outputs, a Readout, or what `train` returns for a "
            "linear rule."
        ) from error
    if matrix.ndim != 2 or len(matrix) != nodes or not np.isfinite(matrix).all() or not matrix.any():
        raise InputError(
            f"The weights are {' × '.join(map(str, matrix.shape))}. Give {nodes} × outputs finite numbers, "
            "not all zero."
        )
    return readout


def _refuse_other_weights(stored: OpticalWeights, trainers: list[Trainer]) -> None:
    for weights, trainer in zip(stored.weights, trainers, strict=False):
        assert isinstance(trainer.rule, KeptWeights)
        given = trainer.rule.readout.weights
        tolerance = _SAME_WEIGHTS * np.abs(weights).max(axis=0)
        if given.shape != weights.shape or (np.abs(given - weights) > tolerance).any():
            raise OtherSettingError(
                "Other weights were put in light than are now asked for. The procedure has changed since, or "
                "draws them anew: put them in `bench.decide`, or start a new run."
            )


def _modelled_outputs(
    layers: Sequence[HiddenLayer], repartitions: list[Repartition], trained: OpticalWeights
) -> list[Floats]:
    """Returns what a plan has in place of readings."""
    outputs = []
    for number, (layer, repartition) in enumerate(zip(layers, repartitions, strict=True)):
        hidden = layer.reader.modelled(layer.reader.bench.model, layer.inputs[repartition.test])
        outputs.append(hidden @ trained.weights[number] + trained.intercept[number])
    return outputs
