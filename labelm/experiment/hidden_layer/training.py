"""Training on a hidden layer, for the state that the bench is in or will be in."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.acquisition import Station
from labelm.arrays import Floats, Ints
from labelm.errors import InputError
from labelm.experiment.design import Setup
from labelm.experiment.hidden_layer.layer import HiddenLayer
from labelm.experiment.hidden_layer.nodes import NodeReader, NodeRows
from labelm.learning import Goal, Readout, Repartition
from labelm.machine import Predictor, Problem, Rule, TrainingSet
from labelm.machine.problem import FEWEST_TRAINING_ROWS
from labelm.session.layout import TrainingRows


@dataclass(frozen=True, eq=False)
class Trainer:
    """A rule, with the bench and the encoder whose errors it must bear."""

    reader: NodeReader
    rule: Rule
    goal: Goal

    @classmethod
    def of_the_config(cls, setup: Setup, reader: NodeReader) -> "Trainer":
        """Returns the trainer with the config's rule, or with the encoder's own."""
        return cls(reader, setup.machine.rule_for(reader.encoder), setup.problem.goal)

    def train(self, rows: TrainingRows) -> Predictor:
        """Returns what is learnt from rows that were carried to one state of the bench."""
        return self.rule.train(_as_training_set(rows), self.goal)

    def train_for_light(self, rows: TrainingRows) -> Readout:
        """Returns weights that are fit for a real filter. Refuses a rule that has none."""
        station = self.reader.station
        readout = self.rule.train(_as_training_set(rows), self.goal, station.noise_in_light)
        if not isinstance(readout, Readout):
            raise InputError(
                f"training.rule: {station.config.training.rule} is not linear, so it has no "
                "weights to put in light. Set readout.modes: digital, or take a linear estimator."
            )
        return readout


def train(setup: Setup, layer: HiddenLayer, repartition: Repartition) -> Predictor:
    """Returns what the config's rule learns from the repartition's training rows of this layer."""
    problem = setup.problem
    rule = setup.machine.rule_for(layer.reader.encoder)
    rows = rule.enough_of(_known_training_rows(problem, layer, repartition))
    # Rows that were all measured, in shuffled order, have the test rows' drift in them already.
    hidden = layer.power[rows]
    variance = None
    if len(layer.computed):  # they are for one state of the bench, and must move to that of the test rows
        tested = layer.known(repartition.test)
        drifts = layer.rows.drift[tested if len(tested) else rows]
        hidden = layer.at(drifts.mean(axis=0), rows)
        variance = layer.variance
    return rule.train(TrainingSet.of(problem, rows, hidden, layer.inputs[rows], variance), problem.goal)


def digital_outputs(setup: Setup, layer: HiddenLayer, repartition: Repartition, weights: Predictor) -> Floats:
    """Returns test rows × outputs, by what `train` has returned.

    Computed training rows hold one state of the bench. If it moved among the test rows, the weights follow.
    """
    layer.claim_for(repartition.number)
    read = layer.rows[repartition.test]
    if not len(layer.computed) or len(_by_state(layer.reader.station, read)) < 2:
        return weights.outputs(read.power)
    trainer = Trainer.of_the_config(setup, layer.reader)
    return outputs_by_state(
        trainer, latest_training_rows(setup.problem, layer, repartition, trainer.rule), read
    )


def outputs_by_state(trainer: Trainer, training: TrainingRows, read: NodeRows) -> Floats:
    """Returns rows × outputs, each by weights for the state in which it was read. NaN if it was not."""
    outputs = np.full((len(read.power), trainer.goal.encode(training.target).shape[1]), np.nan)
    for rows in _by_state(trainer.reader.station, read):
        weights = trainer.train(moved(trainer.reader, training, read.drift[rows].mean(axis=0)))
        outputs[rows] = weights.outputs(read.power[rows])
    return outputs


def _by_state(station: Station, read: NodeRows) -> list[list[int]]:
    """Returns the rows that were read, cut into spells within which the bench did not move."""
    spells: list[list[int]] = []
    for row in np.argsort(read.step)[np.sort(read.step) >= 0].tolist():
        if not spells or station.has_moved(read.drift[spells[-1][0]], read.drift[row]):
            spells.append([])
        spells[-1].append(row)
    return spells


def latest_training_rows(
    problem: Problem, layer: HiddenLayer, repartition: Repartition, rule: Rule
) -> TrainingRows:
    """Returns the training rows at the state that the bench was in when the layer was done."""
    rows = rule.enough_of(_known_training_rows(problem, layer, repartition))
    drift = layer.rows.last_drift
    training = TrainingSet.of(problem, rows, layer.at(drift, rows))
    return TrainingRows(
        layer.inputs[rows], training.target, training.hidden, drift, training.together, layer.variance
    )


def moved(reader: NodeReader, rows: TrainingRows, drift: Floats) -> TrainingRows:
    """Returns the training rows at another state of the bench, by the model. It costs no settle."""
    if not reader.station.corrects:
        return rows
    hidden = reader.carried(NodeRows.unmeasured(rows.hidden, rows.drift), rows.inputs, drift)
    return replace(rows, hidden=hidden, drift=drift)


def _known_training_rows(problem: Problem, layer: HiddenLayer, repartition: Repartition) -> Ints:
    """Returns the repartition's training rows that the layer has. Refuses a layer that cannot serve it."""
    count = len(problem.task.target)
    if len(layer.inputs) != count:
        raise InputError(
            f"The layer has {len(layer.inputs)} rows, and the task {count}. To train on a layer, give "
            "`hidden_layer` a field for each row of the task, and choose among them with `rows`."
        )
    layer.claim_for(repartition.number)
    rows = layer.known(repartition.training)
    if len(rows) < FEWEST_TRAINING_ROWS:
        raise InputError(f"The layer has {len(rows)} training rows, and it takes {FEWEST_TRAINING_ROWS}.")
    return rows


def _as_training_set(rows: TrainingRows) -> TrainingSet:
    """Rows that were carried count as computed, even if they hold their own noise."""
    variance = np.zeros(rows.hidden.shape[1]) if rows.variance is None else rows.variance
    return TrainingSet(rows.hidden, rows.target, rows.together, rows.inputs, variance)
