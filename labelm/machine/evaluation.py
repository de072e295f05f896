"""Training and testing a machine with no bench, as scans and tuning do.

Each repartition is trained as in a run: by `Rule.train`, on `Problem.training_set`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Readout
from labelm.learning.light_noise import output_noise
from labelm.learning.scoring import each_score
from labelm.machine.machine import Machine
from labelm.machine.probes import Form, fit_probes
from labelm.machine.problem import Problem
from labelm.machine.rules import Predictor, WholeLayer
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
    """It gives the training rows that a run would compute, by the model."""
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
    nodes = machine.choose_nodes(problem, bench.model)
    encoders = machine.encoders(problem, bench.model, nodes, effort)
    for encoder, pairs in groupby(zip(encoders, problem.repartitions, strict=True), itemgetter(0)):
        repartitions = [repartition for _, repartition in pairs]
        inputs = encoder.inputs(problem.task.features)
        measured = encoder.hidden_layer(inputs, lambda fields: bench.measured(fields, nodes))
        layer = WholeLayer(problem, measured, inputs)
        training = repartitions[0].training
        probes = machine.choose_probes(problem, encoder)
        if encoder.feature_lines and len(probes):
            # One fit serves all repartitions, to save time. It sees no target.
            fit = fit_probes(Form.of(encoder.feature_lines, inputs, bench.model), probes, measured[probes])
            hidden = fit.hidden.copy()
            hidden[probes] = measured[probes]
            layer = WholeLayer(problem, hidden, inputs, fit.variance_about(np.setdiff1d(training, probes)))
        elif machine.encoding.takes_rows_from_the_model:
            hidden = encoder.hidden_layer(inputs, lambda fields: bench.computed(fields, nodes))
            variance = (bench.noise.sigma(hidden[training]) ** 2).mean(axis=0)
            layer = WholeLayer(problem, hidden, inputs, variance)

        predictors = machine.rule_for(encoder).train_each(layer, repartitions, bench.light_noise)
        for repartition, predictor in zip(repartitions, predictors, strict=True):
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
