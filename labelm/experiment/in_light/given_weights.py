"""Weights that a procedure brings along, in place of those that the config's rule would train."""

from dataclasses import replace

import numpy as np

from labelm.acquisition import OtherSettingError
from labelm.errors import InputError
from labelm.experiment.design import Setup
from labelm.experiment.hidden_layer import HiddenLayer, Trainer, trainer_for
from labelm.learning import Readout, Repartition
from labelm.machine import KeptWeights
from labelm.session.layout import OpticalWeights

_SAME_WEIGHTS = 1e-3  # of an output's largest; a filter's step of 0.01 dB is twice that


def trainer_keeping(setup: Setup, layer: HiddenLayer, repartition: Repartition, weights: object) -> Trainer:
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


def refuse_other_weights(stored: OpticalWeights, trainers: list[Trainer]) -> None:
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
