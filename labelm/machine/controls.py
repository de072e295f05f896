"""The matched controls: the machine with its optics taken out, or with digital units in their place.

Both get the inputs that go onto the comb, and the machine's own way of training.
"""

from collections.abc import Sequence

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning import Repartition, Scaling
from labelm.learning.networks import DigitalLayer, random_network, trained_network
from labelm.learning.rules import least_loss
from labelm.learning.splits import folds
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem
from labelm.machine.rules import BuiltInRule, Rule, TrainingSet

CONTROLS = ("same_rule", "network")
# From the usual one to nearly linear units, and then a rougher one. At one gain alone, the network can be
# far worse than a linear rule, which would flatter the light.
_GAINS_RAD = (1.0, 0.3, 0.1, 0.03, 2.0)
_CHOOSING_ROWS = 2000  # enough to tell those apart


def control(
    name: str, machine: Machine, problem: Problem, repartitions: Sequence[Repartition], units: int
) -> list[Floats]:
    """Returns a control's predictions for each repartition's test rows. `units` is the network's width."""
    encoding = machine.encoding
    task = problem.task
    goal = problem.goal
    seed = machine.config.seed
    rule = _rule_without_optics(machine, problem)
    layer = None
    predictions = []
    for repartition in repartitions:
        training = repartition.training
        target = task.target[training]
        # As for the light, one layer serves all repartitions unless the encoding learns.
        if layer is None or encoding.learns:
            scaling = encoding.scaling(problem, repartition.number)
            layer = scaling.apply(task.features)
            if name == "network" and not encoding.trains_on_the_model:
                layer = _random_units(problem, rule, scaling, layer, training, units, seed)
        if name == "network" and encoding.trains_on_the_model:
            rectifiers, readout = trained_network(scaling, layer[training], target, goal, units, seed)
            outputs = readout.outputs(rectifiers(layer[repartition.test]))
        else:
            rows = TrainingSet(layer[training], target, problem.repartitions.split.together(training))
            outputs = rule.train(rows, goal).outputs(layer[repartition.test])
        predictions.append(goal.decide(outputs))
    return predictions


def _random_units(
    problem: Problem, rule: Rule, scaling: Scaling, scaled: Floats, training: Ints, units: int, seed: int
) -> Floats:
    """Returns rows × units, at the gain that does best in cross-validation on these training rows."""
    goal = problem.goal
    some = np.sort(np.random.default_rng(seed).permutation(training)[:_CHOOSING_ROWS])
    target = problem.task.target[some]
    together = problem.repartitions.split.together(some)
    layers = [random_network(scaling, scaled[training], units, seed, gain) for gain in _GAINS_RAD]

    def loss(layer: DigitalLayer, is_training: Bools) -> float:
        hidden = layer(scaled[some])
        within = None if together is None else together[is_training]
        fitted = rule.train(TrainingSet(hidden[is_training], target[is_training], within), goal)
        losses = goal.loss(goal.decide(fitted.outputs(hidden[~is_training])), target[~is_training])
        return float(goal.row_weights(target)[~is_training] @ losses)

    return least_loss(layers, folds(target, together), loss)(scaled)


def _rule_without_optics(machine: Machine, problem: Problem) -> Rule:
    """Masks that are trained with their weights lower the log loss for classes, or else the squared error."""
    if machine.encoding.trains_on_the_model:
        return BuiltInRule("logistic" if problem.goal.classes else "ridge", None)
    return machine.rule.for_other_units()
