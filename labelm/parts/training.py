"""Training on a hidden layer, for the state that the bench is in or will be in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelm.acquisition import Bench
from labelm.arrays import Floats, Ints
from labelm.errors import InputError
from labelm.learning import Goal, Readout, Repartition, robustness_penalty
from labelm.learning.selection import spread_rows
from labelm.machine import Predictor, Rule, TrainingSet
from labelm.machine.problem import FEWEST_TRAINING_ROWS
from labelm.optics.noise import Noise
from labelm.parts.layer import HiddenLayer
from labelm.parts.light_noise import light_penalty, output_noise
from labelm.parts.nodes import NodeReader, NodeRows
from labelm.parts.response import brightest_rows
from labelm.parts.setup import setup_of
from labelm.parts.weight_set import CONSTANTS, HARMLESS
from labelm.session import layout
from labelm.session.layout import OpticalWeights, TrainingRows

_FEWEST_ANCHORS = 10  # for three constants
_ROWS_PER_ANCHOR = 20  # keeps the anchors to about a tenth of the test rows


@dataclass(frozen=True, eq=False)
class Trainer:
    """A rule, with the bench and the encoder whose errors it must bear."""

    reader: NodeReader
    rule: Rule
    goal: Goal

    @classmethod
    def of_the_config(cls, reader: NodeReader) -> "Trainer":
        """Returns the trainer with the config's rule, or with the encoder's own."""
        setup = setup_of(reader.bench)
        return cls(reader, setup.machine.rule_for(reader.encoder), setup.problem.goal)

    def train(self, rows: TrainingRows, *, in_light: bool = False) -> Predictor:
        """Returns what is learnt from rows that were carried to one state of the bench."""
        penalty = self._error_penalty(rows, in_light=in_light) if self.rule.heeds_errors else None
        examples = TrainingSet(
            rows.hidden, rows.target, rows.together, rows.inputs, is_computed=True, error_penalty=penalty
        )
        return self.rule.train(examples, self.goal, in_light=in_light)

    def train_for_light(self, rows: TrainingRows) -> Readout:
        """Returns weights that are fit for a real filter. Refuses a rule that has none."""
        readout = self.train(rows, in_light=True)
        if not isinstance(readout, Readout):
            raise InputError(
                f"training.rule: {self.reader.bench.config.training.rule} is not linear, so it has no "
                "weights to put in light. Set readout.modes: digital, or take a linear estimator."
            )
        return readout

    def _error_penalty(self, rows: TrainingRows, *, in_light: bool) -> Floats:
        """Returns what the errors that these rows do not show would do to the outputs of any weights."""
        variance = np.zeros(rows.hidden.shape[1]) if rows.variance is None else rows.variance
        penalty = np.diag(len(rows.hidden) * variance)
        if in_light:
            wanted = self.goal.encode(rows.target)
            wanted = wanted / self.goal.output_sizes(wanted)
            others = penalty + robustness_penalty(rows.hidden)
            penalty += light_penalty(rows.hidden, wanted, others, self.reader.bench.noise_in_light)
        return penalty


def train(bench: Bench, layer: HiddenLayer, repartition: Repartition) -> Predictor:
    """Trains the config's rule on the repartition's training rows of this layer.

    The result's `outputs(nodes)` gives rows × outputs. That of a linear rule has `weights` and `intercept`.
    """
    bench.announce("training")
    problem = setup_of(bench).problem
    trainer = Trainer.of_the_config(layer.reader)
    rows = trainer.rule.enough_of(known_training_rows(layer, repartition))
    if len(layer.computed):  # they are for one state of the bench, and must move to that of the test rows
        tested = layer.known(repartition.test)
        drifts = layer.rows.drift[tested if len(tested) else rows]
        return trainer.train(training_rows(layer, rows, drifts.mean(axis=0)))
    # Rows that were all measured, in shuffled order, have the test rows' drift in them already.
    together = problem.repartitions.split.together(rows)
    examples = TrainingSet(layer.power[rows], problem.task.target[rows], together, layer.inputs[rows])
    return trainer.rule.train(examples, problem.goal)


def digital_outputs(bench: Bench, layer: HiddenLayer, repartition: Repartition, weights: Predictor) -> Floats:
    """Returns test rows × outputs, by what `train` has returned.

    Computed training rows hold one state of the bench. If it moved among the test rows, the weights follow.
    """
    read = layer.rows[repartition.test]
    if not len(layer.computed) or len(_by_state(bench, read)) < 2:
        return weights.outputs(read.power)
    trainer = Trainer.of_the_config(layer.reader)
    return outputs_by_state(trainer, latest_training_rows(layer, repartition, trainer.rule), read)


def outputs_by_state(trainer: Trainer, training: TrainingRows, read: NodeRows) -> Floats:
    """Returns rows × outputs, each by weights for the state in which it was read. NaN if it was not."""
    outputs = np.full((len(read.power), trainer.goal.encode(training.target).shape[1]), np.nan)
    for rows in _by_state(trainer.reader.bench, read):
        weights = trainer.train(moved(trainer.reader, training, read.drift[rows].mean(axis=0)))
        outputs[rows] = weights.outputs(read.power[rows])
    return outputs


def _by_state(bench: Bench, read: NodeRows) -> list[list[int]]:
    """Returns the rows that were read, cut into spells within which the bench did not move."""
    spells: list[list[int]] = []
    for row in np.argsort(read.step)[np.sort(read.step) >= 0].tolist():
        if not spells or bench.has_moved(read.drift[spells[-1][0]], read.drift[row]):
            spells.append([])
        spells[-1].append(row)
    return spells


def keep_weights(bench: Bench, layers: Sequence[HiddenLayer], trained: Sequence[Predictor]) -> None:
    """Keeps each repartition's weights with the results. With those, `predict` can take new rows."""
    readouts = [each for each in trained if isinstance(each, Readout)]
    if len(readouts) < len(trained):
        bench.store(layout.RULE_WITHOUT_WEIGHTS, bench.config.training.rule)
        return
    weights = layout.Trained(
        weights=np.array([each.weights for each in readouts]),
        intercept=np.array([each.intercept for each in readouts]),
        ridge=np.array([each.ridge for each in readouts]),
        rule=tuple(each.rule for each in readouts),
    )
    bench.store(layout.TRAINED, weights)
    trainer = Trainer.of_the_config(layers[0].reader)
    rows = latest_training_rows(layers[0], setup_of(bench).problem.repartitions[0], trainer.rule)
    bench.store(layout.FOR_LIGHT, weights_for_light([trainer], [rows]))


def known_training_rows(layer: HiddenLayer, repartition: Repartition) -> Ints:
    """Returns the repartition's training rows that the layer has. Refuses a layer that is not the task's."""
    if not isinstance(layer, HiddenLayer) or not isinstance(repartition, Repartition):
        raise InputError("Give a layer from `hidden_layer` or `measure_task`, and one of `repartitions`.")
    count = len(setup_of(layer.reader.bench).problem.task.target)
    if len(layer.inputs) != count:
        raise InputError(
            f"The layer has {len(layer.inputs)} rows, and the task {count}. To train on a layer, give "
            "`hidden_layer` a field for each row of the task, and choose among them with `rows`."
        )
    rows = layer.known(repartition.training)
    if len(rows) < FEWEST_TRAINING_ROWS:
        raise InputError(f"The layer has {len(rows)} training rows, and it takes {FEWEST_TRAINING_ROWS}.")
    return rows


def training_rows(layer: HiddenLayer, rows: Ints, drift: Floats) -> TrainingRows:
    """Returns these rows of the layer, carried to one state of the bench."""
    problem = setup_of(layer.reader.bench).problem
    together = problem.repartitions.split.together(rows)
    hidden = layer.at(drift, rows)
    target = problem.task.target[rows]
    return TrainingRows(layer.inputs[rows], target, hidden, drift, together, layer.variance)


def latest_training_rows(layer: HiddenLayer, repartition: Repartition, rule: Rule) -> TrainingRows:
    """Returns the training rows at the state that the bench was in when the layer was done."""
    rows = rule.enough_of(known_training_rows(layer, repartition))
    return training_rows(layer, rows, layer.rows.last_drift)


def moved(reader: NodeReader, rows: TrainingRows, drift: Floats) -> TrainingRows:
    """Returns the training rows at another state of the bench, by the model. It costs no settle."""
    if not reader.bench.corrects:
        return rows
    hidden = reader.carried(NodeRows.unmeasured(rows.hidden, rows.drift), rows.inputs, drift)
    return replace(rows, hidden=hidden, drift=drift)


def weights_for_light(trainers: Sequence[Trainer], repartitions: Sequence[TrainingRows]) -> OpticalWeights:
    """Returns each repartition's optical weights, with the training rows that putting them in light takes."""
    readouts = [trainer.train_for_light(rows) for trainer, rows in zip(trainers, repartitions, strict=True)]
    anchors = []
    anchor_outputs = []
    first = repartitions[0]
    reader = trainers[0].reader
    count = min(map(partial(_anchor_count, reader.bench.noise_in_light), readouts, repartitions))
    for readout, rows in zip(readouts, repartitions, strict=True):
        outputs = readout.outputs(rows.hidden).T
        # By rank, so that the constants suit the usual rows, and not only the extreme ones.
        chosen = np.array([spread_rows(output.argsort().argsort() * 1.0, count) for output in outputs])
        anchors.append(rows.inputs[chosen])
        anchor_outputs.append(np.take_along_axis(outputs, chosen, axis=1))
    first_masks_nodes = first.hidden[:, : len(reader.notches.nodes)]
    return OpticalWeights(
        weights=np.array([readout.weights for readout in readouts]),
        intercept=np.array([readout.intercept for readout in readouts]),
        anchors=np.array(anchors),
        anchor_outputs=np.array(anchor_outputs),
        bright=first.inputs[brightest_rows(reader.notches, first_masks_nodes)],
        trained_with=training_settings(reader.bench),
        drift=first.drift,
        ridge=np.array([readout.ridge for readout in readouts]),
    )


def training_settings(bench: Bench) -> str:
    """Returns the settings that the weights depend on, among those that a replay can change."""
    training = bench.config.training
    rule = training.rule.replace("\\", "/").rpartition("/")[2]  # a user's file may be moved
    weights = ", balanced class weights" if training.class_weights == "balanced" else ""
    splits = f"train_fraction {training.train_fraction}, seed {bench.config.seed}"
    return f"rule {rule}, ridge {training.ridge}{weights}, {splits}"


def _anchor_count(noise: Noise, readout: Readout, rows: TrainingRows) -> int:
    """Returns how many training rows are read in light for each output, to fit its three constants.

    It takes enough to make the constants' error harmless, but few beside the training rows.
    """
    spread = readout.outputs(rows.hidden).std(axis=0) + np.finfo(float).eps
    error = output_noise(rows.hidden, readout.weights, noise)
    if rows.variance is not None:
        error = np.hypot(error, np.sqrt(rows.variance @ readout.weights**2))
    needed = math.ceil(CONSTANTS * ((error / spread).max() / HARMLESS) ** 2)
    affordable = len(rows.target) // _ROWS_PER_ANCHOR
    return min(max(min(needed, affordable), _FEWEST_ANCHORS), len(rows.target))
