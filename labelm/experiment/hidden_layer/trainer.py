"""Training on a layer's rows. They follow the bench: by the model for drift, or else by new readings."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.errors import InputError
from labelm.experiment.design import Setup, last_check
from labelm.experiment.hidden_layer.layer import HiddenLayer
from labelm.experiment.hidden_layer.nodes import NodeReader, NodeRows
from labelm.learning import Goal, Readout, Repartition, fit_ridge, robustness_penalty
from labelm.learning.selection import quadratic_terms, spanning_rows, spread_rows
from labelm.machine import Predictor, Problem, Rule
from labelm.machine.probes import PROBE_CHECKS
from labelm.machine.problem import FEWEST_TRAINING_ROWS
from labelm.optics.noise import SIGMAS, Noise
from labelm.session.layout import TrainingRows
from labelm.wording import counted

_SPOT_CHECK_ROWS = 3  # a dim, a middling and a bright one
_ROWS_TO_CORRECT = 40  # one for each of the 31 nodes, and some over for the choice of λ


@dataclass(frozen=True, eq=False)
class Trainer:
    """A rule, with its training rows as the bench gives them in one state."""

    reader: NodeReader
    rule: Rule
    goal: Goal
    rows: TrainingRows

    def train(self, light_noise: Noise | None = None) -> Predictor:
        """Returns what the rule learns. The rows count as computed, even if they hold their own noise."""
        rows = self.rows
        variance = np.zeros(rows.hidden.shape[1]) if rows.variance is None else rows.variance
        return self.rule.train(replace(rows, variance=variance), self.goal, light_noise)

    def train_for_light(self) -> Readout:
        """Returns weights that are fit for a real filter. Refuses a rule that has none."""
        station = self.reader.station
        readout = self.train(station.noise_in_light)
        if not isinstance(readout, Readout):
            raise InputError(
                f"training.rule: {station.config.training.rule} is not linear, so it has no "
                "weights to put in light. Set readout.modes: digital, or take a linear estimator."
            )
        return readout

    def moved(self, drift: Floats) -> "Trainer":
        """Returns the trainer for another state of the bench, by the model. It costs no settle."""
        rows = self.rows
        hidden = self.reader.carried(NodeRows.unmeasured(rows.hidden, rows.drift), rows.inputs, drift)
        return replace(self, rows=replace(rows, hidden=hidden, drift=drift))

    def outputs_by_state(self, read: NodeRows) -> Floats:
        """Returns rows × outputs, each by weights for the state in which it was read. NaN if it was not."""
        outputs = np.full((len(read.power), self.goal.outputs), np.nan)
        for rows in self.reader.spells(read):
            weights = self.moved(read.drift[rows].mean(axis=0)).train()
            outputs[rows] = weights.outputs(read.power[rows])
        return outputs

    def spot_check_rows(self) -> Ints:
        """Returns a dim, a middling and a bright training row."""
        return spread_rows(self.rows.hidden.sum(axis=1), _SPOT_CHECK_ROWS)

    def spot_check(self, name: str, which: Ints) -> float:
        """Returns how far these training rows now read from what they did, beyond what drift explains."""
        inputs = self.rows.inputs[which]
        then = self.rows.hidden[which]
        now = self.reader.carried(self.reader.measure(name, inputs, which), inputs, self.rows.drift)
        return float(np.linalg.norm(now - then) / np.linalg.norm(then))

    def spot_check_tolerance(self, which: Ints) -> float:
        """Returns the largest `spot_check` that is no sign of a change.

        It allows for the noise of then and of now, and for the errors that all weights are trained to bear.
        """
        hidden = self.rows.hidden[which]
        now = self.reader.station.latest_noise().sigma(hidden) ** 2
        then = now if self.rows.variance is None else self.rows.variance
        variance = (now + then).sum() + np.trace(robustness_penalty(hidden))
        tolerance = float(SIGMAS * np.sqrt(variance) / np.linalg.norm(hidden))
        # Rows that the model gave were never more exact than its check asked.
        check = last_check(self.reader.station.session)
        return max(tolerance, check.tolerance) if check and check.accepted else tolerance

    def rows_to_measure_again(self) -> Ints:
        """Returns the training rows that tell the most about a change of all."""
        return spanning_rows(self._terms(), min(_ROWS_TO_CORRECT, len(self.rows.inputs)))

    def measured_again(self, name: str, which: Ints) -> "Trainer":
        """Returns the trainer with all rows corrected by what these now read, unless a replay lacks them."""
        inputs = self.rows.inputs[which]
        read = self.reader.measure(name, inputs, which)
        if not np.isfinite(read.power).all():
            return self
        terms = self._terms()
        rows = self.moved(read.last_drift).rows
        change = self.reader.carried(read, inputs, rows.drift) - rows.hidden[which]
        corrected = rows.hidden + fit_ridge(terms[which], change, None).outputs(terms)
        return replace(self, rows=replace(rows, hidden=corrected))

    def _terms(self) -> Floats:
        """Returns what a change of the nodes is linear in: exactly for few features, or else roughly."""
        lines = self.reader.encoder.feature_lines
        features = self.rows.inputs.shape[1]
        if lines is None or (features + 1) * (features + 2) // 2 > _ROWS_TO_CORRECT - PROBE_CHECKS:
            return self.rows.hidden
        return quadratic_terms(np.sqrt(lines.transmission(self.rows.inputs.real)))


def trainer_for(
    setup: Setup, layer: HiddenLayer, repartition: Repartition, rule: Rule | None = None
) -> Trainer:
    """Returns a rule, by default the config's, with the training rows at the layer's last state."""
    problem = setup.problem
    rule = rule or setup.machine.rule_for(layer.reader.encoder)
    rows = rule.enough_of(_known_training_rows(problem, layer, repartition))
    drift = layer.rows.last_drift
    training = problem.training_set(rows, layer.at(drift, rows), layer.inputs[rows], layer.variance)
    return Trainer(layer.reader, rule, problem.goal, TrainingRows(**vars(training), drift=drift))


def train(setup: Setup, layer: HiddenLayer, repartition: Repartition) -> Predictor:
    """Returns what the config's rule learns from the repartition's training rows of this layer."""
    problem = setup.problem
    rule = setup.machine.rule_for(layer.reader.encoder)
    rows = rule.enough_of(_known_training_rows(problem, layer, repartition))
    # Rows that were all measured, in shuffled order, have the test rows' drift in them already.
    hidden = layer.power[rows]
    if len(layer.computed):  # they are for one state of the bench, and must move to that of the test rows
        tested = layer.known(repartition.test)
        hidden = layer.at(layer.rows.drift[tested if len(tested) else rows].mean(axis=0), rows)
    training = problem.training_set(rows, hidden, layer.inputs[rows], layer.variance)
    return rule.train(training, problem.goal)


def digital_outputs(setup: Setup, layer: HiddenLayer, repartition: Repartition, weights: Predictor) -> Floats:
    """Returns test rows × outputs, by what `train` has returned.

    Computed training rows hold one state of the bench. If it moved among the test rows, the weights follow.
    """
    layer.claim_for(repartition.number)
    read = layer.rows[repartition.test]
    if not len(layer.computed) or len(layer.reader.spells(read)) < 2:
        return weights.outputs(read.power)
    return trainer_for(setup, layer, repartition).outputs_by_state(read)


def _known_training_rows(problem: Problem, layer: HiddenLayer, repartition: Repartition) -> Ints:
    """Returns the repartition's training rows that the layer has. Refuses a layer that cannot serve it."""
    count = len(problem.task.target)
    if len(layer.inputs) != count:
        raise InputError(
            f"The layer has {counted(len(layer.inputs), 'row')}, and the task {count}. To train on a layer, "
            "give `hidden_layer` a field for each row of the task, and choose among them with `rows`."
        )
    layer.claim_for(repartition.number)
    rows = layer.known(repartition.training)
    if len(rows) < FEWEST_TRAINING_ROWS:
        raise InputError(
            f"The layer has {counted(len(rows), 'training row')}, and it takes {FEWEST_TRAINING_ROWS}."
        )
    return rows
