"""Training on a repartition's rows of a hidden layer, for the state that the bench is in or will be in."""

from labelm.arrays import Floats, Ints
from labelm.errors import InputError
from labelm.experiment.design import Setup
from labelm.experiment.hidden_layer.layer import HiddenLayer
from labelm.experiment.hidden_layer.trainer import Trainer
from labelm.learning import Repartition
from labelm.machine import Predictor, Problem, Rule, TrainingSet
from labelm.machine.problem import FEWEST_TRAINING_ROWS
from labelm.session.layout import TrainingRows
from labelm.wording import counted


def trainer_for(
    setup: Setup, layer: HiddenLayer, repartition: Repartition, rule: Rule | None = None
) -> Trainer:
    """Returns a rule, by default the config's, with the training rows at the layer's last state."""
    problem = setup.problem
    rule = rule or setup.machine.rule_for(layer.reader.encoder)
    rows = rule.enough_of(_known_training_rows(problem, layer, repartition))
    drift = layer.rows.last_drift
    its = TrainingSet.of(problem, rows, layer.at(drift, rows))
    training = TrainingRows(layer.inputs[rows], its.target, its.hidden, drift, its.together, layer.variance)
    return Trainer(layer.reader, rule, problem.goal, training)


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
    training = TrainingSet.of(problem, rows, hidden, layer.inputs[rows], layer.variance)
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
