"""The matched controls: the machine with its optics taken out, or with digital units in their place.

Both get the inputs that go onto the comb, and the machine's own way of training.
"""

from collections.abc import Sequence

from labelm.arrays import Floats
from labelm.learning import Repartition
from labelm.learning.networks import random_network, trained_network
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem
from labelm.machine.rules import BuiltInRule, Rule, TrainingSet

CONTROLS = ("same_rule", "network")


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
                layer = random_network(scaling, layer[training], units, seed)(layer)
        if name == "network" and encoding.trains_on_the_model:
            rectifiers, readout = trained_network(scaling, layer[training], target, goal, units, seed)
            outputs = readout.outputs(rectifiers(layer[repartition.test]))
        else:
            rows = TrainingSet(layer[training], target, problem.repartitions.split.together(training))
            outputs = rule.train(rows, goal).outputs(layer[repartition.test])
        predictions.append(goal.decide(outputs))
    return predictions


def _rule_without_optics(machine: Machine, problem: Problem) -> Rule:
    """Masks that are trained with their weights lower the log loss for classes, or else the squared error."""
    if machine.encoding.trains_on_the_model:
        return BuiltInRule("logistic" if problem.goal.classes else "ridge", None)
    return machine.rule.for_other_units()
