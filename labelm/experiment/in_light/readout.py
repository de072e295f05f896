"""The optical readout: the output weights become the readout filter, and a test row takes one settle."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from labelm.acquisition import OtherSettingError, Station
from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.experiment.design import Setup
from labelm.experiment.hidden_layer import HiddenLayer, Trainer, trainer_for
from labelm.experiment.in_light.reading import LightJob, OpticalOutputs, read_jobs
from labelm.experiment.in_light.weights import trained_with, weights_for_light
from labelm.learning import Readout, Repartition
from labelm.machine import KeptWeights
from labelm.optics.weights import KnownResponses
from labelm.session import layout

_SAME_WEIGHTS = 1e-3  # of an output's largest; a filter's step of 0.01 dB is twice that


@dataclass(frozen=True, eq=False)
class InLight:
    """What the optical readout gave, for the repartitions that have readings."""

    outputs: list[Floats] = field(default_factory=list)
    """Test rows × outputs. A plan has the model's."""
    read: list[OpticalOutputs] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_in_light(
    station: Station,
    setup: Setup,
    layers: Sequence[HiddenLayer],
    weights: Sequence[object] | None,
    responses: KnownResponses,
) -> InLight:
    """Reads the test rows of as many repartitions as there are layers, which need only their training rows.

    `weights` has one entry for each layer. Without it, the config's rule trains them.
    `responses` are those that earlier calls have measured.
    """
    station.require_photodiodes()
    repartitions = list(setup.problem.repartitions)[: len(layers)]
    trainers = []
    jobs = []
    for layer, repartition in zip(layers, repartitions, strict=True):
        if weights is None:
            trainers.append(trainer_for(setup, layer, repartition))
        else:
            trainers.append(_trainer_keeping(setup, layer, repartition, weights[repartition.number]))
        rows = setup.in_order(setup.problem.repartitions.is_test[repartition.number])
        jobs.append(LightJob(layer.reader, setup.problem.goal, trainers[-1], layer.inputs, rows))

    # A procedure may read in light several times. All but the first time are numbered in the session.
    call = int(station.next_rows("read_in_light", 1)[0])
    slot = layout.OPTICAL_WEIGHTS_OF.of(f"_{call}" if call else "")
    trained = station.decide(slot, lambda: weights_for_light(trainers))
    if weights is not None:
        _refuse_other_weights(trained, trainers)
    elif trained.trained_with != trained_with(station.config):
        why = "the new weights would need optical readings that were never taken"
        left_out = f"The optical result is left out: {why}. The recorded ones are for {trained.trained_with}."
        return InLight(notes=[left_out])

    read = read_jobs(jobs[: len(trained.weights)], trained, responses, call)
    if station.planning:
        modelled = [
            layer.reader.modelled(station.model, layer.inputs[repartition.test])
            for layer, repartition in zip(layers, repartitions, strict=True)
        ]
        return InLight(
            [hidden @ trained.weights[n] + trained.intercept[n] for n, hidden in enumerate(modelled)]
        )
    if not read:
        return InLight(notes=["The optical result is left out: its readings were never taken."])
    outputs = [each.outputs[repartition.test] for each, repartition in zip(read, repartitions, strict=False)]
    too_few = f"Only {len(read)} of {len(layers)} optical repartitions have readings."
    return InLight(outputs, read, [too_few] if len(read) < len(layers) else [])


def _trainer_keeping(setup: Setup, layer: HiddenLayer, repartition: Repartition, weights: object) -> Trainer:
    """Returns a trainer that gives these weights now, and keeps their outputs when the bench moves."""
    rule = KeptWeights(_as_readout(weights, layer.reader.columns), lambda _: trainer.rows.hidden)
    trainer: Trainer = trainer_for(setup, layer, repartition, rule)
    return trainer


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
    factors = given.factors if isinstance(given, Readout) else None
    if factors and np.array_equal(Readout.of(factors, "").weights, matrix):  # unless they were changed since
        return replace(readout, factors=factors)
    return readout


def _refuse_other_weights(stored: layout.OpticalWeights, trainers: list[Trainer]) -> None:
    """Refuses trainers that keep other weights than the session has put in light."""
    for weights, trainer in zip(stored.weights, trainers, strict=False):
        assert isinstance(trainer.rule, KeptWeights)
        given = trainer.rule.readout.weights
        tolerance = _SAME_WEIGHTS * np.abs(weights).max(axis=0)
        if given.shape != weights.shape or (np.abs(given - weights) > tolerance).any():
            raise OtherSettingError(
                "Other weights were put in light than are now asked for. The procedure has changed since, or "
                "draws them anew: put them in `bench.decide`, or start a new run."
            )
