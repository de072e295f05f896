"""The masks' digital rival: a network with as many hidden units, on the same inputs, trained the same way."""

import math

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.descent import Backward, Schedule, descend
from labelm.learning.masking import centred, centring
from labelm.learning.preparation import Scaling
from labelm.learning.rules import Rule, train
from labelm.learning.scoring import Goal

_STREAM = 22


def trained_network(
    scaling: Scaling, scaled: Floats, target: Floats, goal: Goal, units: int, seed: int, tests: Floats
) -> Floats:
    """Predictions for the scaled rows `tests`, by a layer of rectifiers, trained with its weights."""
    rng, linear_map = np.random.default_rng([seed, _STREAM]), centring(scaling, scaled)
    start, schedule = 0.5 * rng.standard_normal((len(linear_map), units)), Schedule.of(goal, len(target))
    first, readout = descend(start, rectifiers, centred(linear_map, scaled), target, goal, schedule, rng)
    return goal.decide(readout.outputs(np.maximum(centred(first, centred(linear_map, tests)), 0)))


def random_network(
    scaling: Scaling,
    scaled: Floats,
    target: Floats,
    goal: Goal,
    units: int,
    seed: int,
    tests: Floats,
    rule: Rule,
    together: Ints | None,
) -> Floats:
    """As `trained_network`, by random Fourier features and the machine's own rule: a digital ELM."""
    rng, linear_map = np.random.default_rng([seed, _STREAM]), centring(scaling, scaled)
    first = np.vstack([rng.standard_normal((scaled.shape[1], units)), rng.uniform(0, math.tau, units)])

    def hidden(rows: Floats) -> Floats:
        # About as large as nodes, for which the rules' penalties are made.
        return np.asarray(0.03 * np.cos(centred(first, centred(linear_map, rows))))

    return goal.decide(
        train(hidden(scaled), target, goal, rule, None, together=together).outputs(hidden(tests))
    )


def rectifiers(sums: Floats, _: np.random.Generator) -> tuple[Floats, Backward]:
    return np.maximum(sums, 0), lambda by_unit: by_unit * (sums > 0)
