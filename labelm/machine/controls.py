"""The matched controls: the machine with no optics, with digital units in their place, or with no mixing.

Each gets what goes onto the comb, and the machine's own way of training.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Repartition, Scaling, TrainingSet
from labelm.learning.networks import DigitalLayer, random_network, trained_network
from labelm.learning.splits import folds
from labelm.learning.training_set import best_of
from labelm.machine.encoding import Encoder
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem
from labelm.machine.rules import BuiltInRule, Rule
from labelm.optics import TYPICAL_NODE

CONTROLS = ("same_rule", "no_mixing", "network")
# From the usual one to nearly linear units, and then a rougher one. At one gain alone, the network can be
# far worse than a linear rule, which would flatter the light.
_GAINS_RAD = (1.0, 0.3, 0.1, 0.03, 2.0)
_CHOOSING_ROWS = 2000  # enough to tell those apart
_ROUNDING = 1e-6  # single precision moves the power of a pure phase by less than this


def control(
    name: str, machine: Machine, problem: Problem, repartitions: Sequence[Repartition], units: int
) -> list[Floats]:
    """Returns `same_rule`'s or `network`'s predictions for each repartition. The latter has `units`."""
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
            outputs = _test_outputs(rule, problem, repartition, layer)
        predictions.append(goal.decide(outputs))
    return predictions


def no_mixing(
    machine: Machine, problem: Problem, repartitions: Sequence[Repartition], encoders: Iterable[Encoder]
) -> list[Floats]:
    """Returns the predictions of the machine's rule from the lines' powers, for each repartition's test rows.

    `encoders` has one for each repartition. The input filter's crosstalk is left out, since it is mixing too:
    neighbouring lines interfere. So this control holds only what the computer has put into the powers.
    """
    unmixed_lines = lru_cache(maxsize=1)(partial(_unmixed_lines, problem))
    predictions = []
    for repartition, encoder in zip(repartitions, encoders, strict=False):
        lines = unmixed_lines(encoder)
        rule = _rule_without_optics(machine, problem)
        if not lines.size:  # any rule could only guess a constant, and a user's might fail instead
            lines = np.zeros((len(lines), 1))
            rule = BuiltInRule("ridge", 1.0)
        predictions.append(problem.goal.decide(_test_outputs(rule, problem, repartition, lines)))
    return predictions


def no_mixing_is_new(machine: Machine, problem: Problem, encoder: Encoder) -> bool:
    """Returns whether the first repartition's encoder gives any line a power that is more than one input.

    If each is constant or linear in one input, `no_mixing` only repeats a constant guess or `same_rule`.
    """
    scaled = machine.encoding.scaling(problem, 0).apply(problem.task.features)
    correlation = _normalised(scaled).T @ _normalised(_unmixed_lines(problem, encoder))
    return bool((np.abs(correlation).max(axis=0) < 1 - _ROUNDING).any())


def _unmixed_lines(problem: Problem, encoder: Encoder) -> Floats:
    """Returns rows × the lines whose power depends on the row. Each counts as bright as a node."""
    power = encoder.line_powers(encoder.inputs(problem.task.features))
    return TYPICAL_NODE * power[:, np.ptp(power, axis=0) > _ROUNDING]


def _normalised(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    return np.asarray(centred / np.where(lengths > 0, lengths, 1.0))


def _test_outputs(rule: Rule, problem: Problem, repartition: Repartition, layer: Floats) -> Floats:
    rows = problem.training_set(repartition.training, layer[repartition.training])
    return rule.train(rows, problem.goal).outputs(layer[repartition.test])


def _random_units(
    problem: Problem, rule: Rule, scaling: Scaling, scaled: Floats, training: Ints, units: int, seed: int
) -> Floats:
    """Returns rows × units, at the gain that does best in cross-validation on these training rows."""
    goal = problem.goal
    some = np.sort(np.random.default_rng(seed).permutation(training)[:_CHOOSING_ROWS])
    rows = problem.training_set(some, scaled[some])
    layers = [random_network(scaling, scaled[training], units, seed, gain) for gain in _GAINS_RAD]

    def predict(layer: DigitalLayer, seen: TrainingSet, others: Floats) -> Floats:
        fitted = rule.train(replace(seen, hidden=layer(seen.hidden)), goal)
        return goal.decide(fitted.outputs(layer(others)))

    return best_of(layers, predict, rows, goal, folds(rows.target, rows.together))(scaled)


def _rule_without_optics(machine: Machine, problem: Problem) -> Rule:
    """Masks that are trained with their weights lower the log loss for classes, or else the squared error."""
    if machine.encoding.trains_on_the_model:
        return BuiltInRule("logistic" if problem.goal.classes else "ridge", None)
    return machine.rule.for_other_units()
