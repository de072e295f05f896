"""Training and testing a machine with no bench, as scans and tuning do.

Each repartition is trained as in a run: by `Rule.train`, on `TrainingSet.of` its training rows.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Readout
from labelm.learning.light_noise import output_noise
from labelm.learning.scoring import each_score
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem
from labelm.machine.rules import Predictor, TrainingSet
from labelm.optics import Fields, Model
from labelm.optics.noise import Noise

_LIGHT_NOISE_STREAM = 12

NodeSource = Callable[[Fields, Ints], Floats]
"""Takes fields, … × `LINES`, and the lines to read, to the power on those."""


@dataclass(frozen=True, eq=False)
class Simulation:
    """What stands in for the bench."""

    model: Model
    """What the machine believes of the optics."""
    measured: NodeSource
    computed: NodeSource
    """It gives the training rows that a run would compute, from probes or by the model."""
    noise: Noise
    """That of the measured nodes, which the computed ones lack."""
    light_noise: Noise | None = None
    """That of the photodiodes, if the weights are for the optical readout."""

    @classmethod
    def of_the_model(cls, model: Model) -> "Simulation":
        """Returns a bench that is exactly this model, with no noise, and is read out digitally."""
        return cls(model, model.hidden_power, model.hidden_power, Noise(relative=0.0, floor=0.0))


@dataclass(frozen=True, eq=False)
class Tested:
    """What one repartition gave."""

    predictor: Predictor
    rows: Ints
    """The test rows."""
    predicted: Floats


def evaluate(machine: Machine, problem: Problem, bench: Simulation, effort: float = 1.0) -> Iterator[Tested]:
    """Trains and tests on each repartition in turn. `effort` is as in `Encoding.fit`."""
    computes_rows = machine.encoding.takes_rows_from_the_model or machine.uses_probes(problem)
    nodes = machine.choose_nodes(problem, bench.model)
    encoders = machine.encoders(problem, bench.model, nodes, effort)
    for repartition, encoder in zip(problem.repartitions, encoders, strict=True):
        if repartition.number == 0 or machine.encoding.learns:
            rule = machine.rule_for(encoder)
            inputs = encoder.inputs(problem.task.features)
            measured = encoder.hidden_layer(inputs, lambda fields: bench.measured(fields, nodes))
            to_train_on = measured
            if computes_rows:
                to_train_on = encoder.hidden_layer(inputs, lambda fields: bench.computed(fields, nodes))
            is_plain = not (machine.encoding.learns or computes_rows or bench.light_noise)
            together = rule.train_together(problem, measured) if is_plain else None

        if together:
            predictor = next(together)
        else:
            rows = rule.enough_of(repartition.training)
            hidden = to_train_on[rows]
            variance = (bench.noise.sigma(hidden) ** 2).mean(axis=0) if computes_rows else None
            training = TrainingSet.of(problem, rows, hidden, inputs[rows], variance)
            predictor = rule.train(training, problem.goal, bench.light_noise)
        tested = measured[repartition.test]
        if bench.light_noise and isinstance(predictor, Readout):
            outputs = _in_light(predictor, tested, bench.light_noise)
        else:
            outputs = predictor.outputs(tested)
        yield Tested(predictor, repartition.test, problem.goal.decide(outputs))


def _in_light(readout: Readout, hidden: Floats, noise: Noise) -> Floats:
    """Returns rows × outputs with the noise that falls on the sums. It is the same at every call."""
    factors = readout.in_light
    sums = factors.sums(hidden)
    draws = np.random.default_rng(_LIGHT_NOISE_STREAM).standard_normal(sums.shape)
    return factors.outputs(sums + draws * output_noise(hidden, factors.sum_weights, noise))


def scores_of(problem: Problem, tested: Iterable[Tested]) -> Floats:
    """Returns each repartition's score."""
    results = list(tested)
    rows = [each.rows for each in results]
    return each_score(problem.goal, problem.task.target, rows, [each.predicted for each in results])
