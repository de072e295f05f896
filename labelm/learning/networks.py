"""The hidden layers of the light's digital rivals, which have as many units and the same inputs."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from labelm.arrays import Floats
from labelm.learning.descent import Backward, descend
from labelm.learning.masks import centring
from labelm.learning.preparation import Scaling
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal
from labelm.optics import TYPICAL_NODE
from labelm.optics.masks import mapped

DigitalLayer = Callable[[Floats], Floats]
"""Takes scaled rows to rows × units."""

_NETWORK_STREAM = 22
_STARTING_SLOPE = 0.5  # the inputs have a norm of about 1, so that the sums start with a spread near 1


def trained_network(
    scaling: Scaling, scaled: Floats, target: Floats, goal: Goal, units: int, seed: int
) -> tuple[DigitalLayer, Readout]:
    """Returns a layer of rectifiers and its output weights, trained together on these rows."""
    rng = np.random.default_rng([seed, _NETWORK_STREAM])
    linear_map = centring(scaling, scaled)
    start = _STARTING_SLOPE * rng.standard_normal((len(linear_map), units))
    inputs = mapped(scaled, linear_map)
    (first,), readout = descend([start], rectifiers, inputs, target, goal, rng, noise=_normal_noise)
    return lambda rows: np.maximum(mapped(mapped(rows, linear_map), first), 0), readout


def random_network(scaling: Scaling, scaled: Floats, units: int, seed: int, gain: float) -> DigitalLayer:
    """Returns a layer of random Fourier features for these training rows, as in a digital ELM.

    `gain` is the spread of a unit's phase over the rows, in radians. The units are as large as nodes,
    for which the rules' penalties are made.
    """
    rng = np.random.default_rng([seed, _NETWORK_STREAM])
    linear_map = centring(scaling, scaled)
    weights = gain * rng.standard_normal((scaled.shape[1], units))
    first = np.vstack([weights, rng.uniform(0, math.tau, units)])
    return lambda rows: TYPICAL_NODE * np.cos(mapped(mapped(rows, linear_map), first))


def rectifiers(sums: Floats, settings: list[Floats], _: np.random.Generator) -> tuple[Floats, Backward]:
    """Returns the units for these sums, and the way back for a derivative. They have no settings."""
    return np.maximum(sums, 0), lambda by_unit: [by_unit * (sums > 0)]


def _normal_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Floats:
    """With the masks' quicker, uniform noise the rival scores less on MNIST. That would flatter them."""
    return cast(Floats, sigma * rng.standard_normal(shape, np.float32))
