"""The hidden layers of the light's digital rivals, which have as many units and the same inputs."""

import math
from collections.abc import Callable

import numpy as np

from labelm.arrays import Floats
from labelm.learning.descent import Backward, descend
from labelm.learning.masks import centred, centring
from labelm.learning.preparation import Scaling
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal

DigitalLayer = Callable[[Floats], Floats]
"""Takes scaled rows to rows × units."""

_NETWORK_STREAM = 22
_NODE_SIZE = 0.03  # the rules' penalties are made for units about as large as nodes


def trained_network(
    scaling: Scaling, scaled: Floats, target: Floats, goal: Goal, units: int, seed: int
) -> tuple[DigitalLayer, Readout]:
    """Returns a layer of rectifiers and its output weights, trained together on these rows."""
    rng = np.random.default_rng([seed, _NETWORK_STREAM])
    linear_map = centring(scaling, scaled)
    start = 0.5 * rng.standard_normal((len(linear_map), units))
    (first,), readout = descend([start], rectifiers, centred(linear_map, scaled), target, goal, rng)
    return lambda rows: np.maximum(centred(first, centred(linear_map, rows)), 0), readout


def random_network(scaling: Scaling, scaled: Floats, units: int, seed: int, gain: float) -> DigitalLayer:
    """Returns a layer of random Fourier features for these training rows, as in a digital ELM.

    `gain` is the spread of a unit's phase over the rows, in radians.
    """
    rng = np.random.default_rng([seed, _NETWORK_STREAM])
    linear_map = centring(scaling, scaled)
    weights = gain * rng.standard_normal((scaled.shape[1], units))
    first = np.vstack([weights, rng.uniform(0, math.tau, units)])
    return lambda rows: _NODE_SIZE * np.cos(centred(first, centred(linear_map, rows)))


def rectifiers(sums: Floats, settings: list[Floats], _: np.random.Generator) -> tuple[Floats, Backward]:
    """Returns the units for these sums, and the way back for a derivative. They have no settings."""
    return np.maximum(sums, 0), lambda by_unit: [by_unit * (sums > 0)]
