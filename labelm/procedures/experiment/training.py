"""Training for the state that the bench is in, or will be in."""

from dataclasses import replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import Config
from labelm.learning import Readout, fit_ridge, train
from labelm.learning.selection import quadratic_terms, spanning_rows, spread_rows
from labelm.procedures.experiment.machine import Layer, Machine
from labelm.procedures.experiment.response import brightest_rows
from labelm.session.layout import OpticalWeights, TrainingRows

ANCHORS = 10
_ROWS_PER_ANCHOR, _MOST_ANCHORS = 100, 24  # a large task on a bench that moves can afford more
_LEAST_SPREAD = np.array([0.005, 0.005, 0.005, 0.02])  # by cause, once the bench is known to move at all
_LIGHT_SPREAD = 0.003
_ROWS_FOR_SLOPES = 500
_ROWS_MEASURED_AGAIN = 40
_PROOF_ROWS = 3
PROOF_TOLERANCE = 0.015
"""Of the nodes, as a relative norm."""


def spread_of(drifts: Floats) -> Floats:
    """How far the bench is to be expected from a state, going by these."""
    return np.maximum(drifts.std(axis=0), _LEAST_SPREAD) if drifts.any() else np.zeros(len(_LEAST_SPREAD))


def train_on(machine: Machine, rows: TrainingRows, *, robust: bool) -> Readout:
    """On a bench that moves, weights are also penalised for what its moves would do to their outputs."""
    if machine.masking and machine.is_trained:
        return machine.masking.refitted(rows.scaled, rows.hidden)
    penalty, settings = None, machine.bench.config.training
    if rows.spread.any() and machine.bench.corrects:
        some = slice(None, None, -(-len(rows.scaled) // _ROWS_FOR_SLOPES))
        slopes = machine.bench.model.moved(rows.drift).slopes(
            lambda model: machine.modelled(model, rows.scaled[some])
        )
        moves = np.concatenate([*(slopes * rows.spread[:, None, None]), _LIGHT_SPREAD * rows.hidden[some]])
        penalty = moves.T @ moves * (len(rows.scaled) / slopes.shape[1])
    return train(
        rows.hidden,
        rows.target,
        machine.goal,
        settings.rule,
        settings.fixed_ridge,
        robust=robust,
        drift=penalty,
        together=rows.together,
    )


def training_settings(config: Config) -> str:
    """The settings that the weights depend on, among those that a replay can change."""
    training = config.training
    splits = f"train_fraction {training.train_fraction}, seed {config.seed}"
    weights = ", balanced class weights" if training.class_weights == "balanced" else ""
    return f"rule {training.rule}, ridge {training.ridge}{weights}, {splits}"


def train_for_light(machine: Machine, repartitions: list[TrainingRows]) -> OpticalWeights:
    readouts = [train_on(machine.following(n), rows, robust=True) for n, rows in enumerate(repartitions)]
    anchors, anchor_outputs, first = [], [], repartitions[0]
    for rows, readout in zip(repartitions, readouts, strict=True):
        outputs = readout.outputs(rows.hidden).T
        count = min(
            max(len(rows.target) // _ROWS_PER_ANCHOR * bool(rows.spread.any()), ANCHORS), _MOST_ANCHORS
        )
        chosen = np.array([spread_rows(output, count) for output in outputs])
        anchors.append(rows.scaled[chosen])
        anchor_outputs.append(np.take_along_axis(outputs, chosen, axis=1))
    return OpticalWeights(
        weights=np.array([readout.weights for readout in readouts]),
        intercept=np.array([readout.intercept for readout in readouts]),
        anchors=np.array(anchors),
        anchor_outputs=np.array(anchor_outputs),
        bright=first.scaled[brightest_rows(machine.notches, first.hidden[:, : len(machine.notches.nodes)])],
        trained_with=training_settings(machine.bench.config),
        drift=first.drift,
    )


def moved(machine: Machine, rows: TrainingRows, drift: Floats) -> TrainingRows:
    """The training rows at another state of the bench, by the model. It costs no settle."""
    if not machine.bench.corrects:
        return rows
    layer = Layer(rows.hidden, np.tile(rows.drift, (len(rows.hidden), 1)), np.empty(0, np.int64))
    hidden = machine.carried(layer, rows.scaled, drift).power
    return replace(
        rows, hidden=hidden, drift=drift, spread=np.maximum(rows.spread, spread_of(np.array([drift])))
    )


def proof_rows(rows: TrainingRows) -> Ints:
    return spread_rows(rows.hidden.sum(axis=1), _PROOF_ROWS)


def proof_miss(machine: Machine, rows: TrainingRows, name: str, which: Ints) -> float:
    """How far these training rows now read from what they did, beyond what drift explains."""
    proof, light = machine.measure(name, rows.scaled, which)
    then = machine.carried(replace(proof, power=proof.power / light[:, None]), rows.scaled[which], rows.drift)
    return float(np.linalg.norm(then.power - rows.hidden[which]) / np.linalg.norm(rows.hidden[which]))


def rows_to_measure_again(machine: Machine, rows: TrainingRows) -> Ints:
    return spanning_rows(_terms(machine, rows), min(_ROWS_MEASURED_AGAIN, len(rows.scaled)))


def measured_again(machine: Machine, rows: TrainingRows, name: str, which: Ints) -> TrainingRows | None:
    """All the training rows, corrected by what some of them now read. None if a replay lacks those."""
    layer, light = machine.measure(name, rows.scaled, which)
    if not np.isfinite(layer.power).all():
        return None
    rows, terms = moved(machine, rows, layer.last_drift), _terms(machine, rows)
    now = machine.carried(
        replace(layer, power=layer.power / light[:, None]), rows.scaled[which], rows.drift
    ).power
    return replace(
        rows, hidden=rows.hidden + fit_ridge(terms[which], now - rows.hidden[which], None).outputs(terms)
    )


def _terms(machine: Machine, rows: TrainingRows) -> Floats:
    """What a change of the nodes is linear in: exactly, if there are few features, or else roughly."""
    features = rows.scaled.shape[1]
    if machine.masking or (features + 1) * (features + 2) > _ROWS_MEASURED_AGAIN * 2 * 0.75:
        return rows.hidden
    return quadratic_terms(np.sqrt(machine.encoding.transmission(rows.scaled)))
