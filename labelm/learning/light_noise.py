"""What a bench's noise does to outputs that are read in light.

In light, the noise falls on the two sums, I₁ and I₂, and not on each node. Their difference is the output, so
weights that cancel cost far more than they do in the computer.
"""

import numpy as np

from labelm.arrays import Floats
from labelm.learning.ridge import fit_ridge
from labelm.optics.noise import Noise

_ROUNDS = 8  # each lowers the cost, and the first few take most of what there is to gain


def light_penalty(hidden: Floats, wanted: Floats, penalty: Floats, noise: float) -> Floats:
    """Returns what the noise in light adds to the `penalty` on weights that give `wanted`, nodes × nodes.

    `noise` is σ, the standard deviation of a reading of all the light, as a share of it.
    The sums' noise costs σ²·(Σ|w|·h)², which is not quadratic in the weights. So it is met by a quadratic
    that touches it at the last round's weights, as in iteratively reweighted least squares.
    """
    level = np.sqrt((hidden**2).mean(axis=0))
    share_of_the_sums = np.full(len(level), 1 / len(level))
    for _ in range(_ROUNDS):
        added = np.diag(len(hidden) * (noise * level) ** 2 / share_of_the_sums)
        weights = fit_ridge(hidden, wanted, 0.0, penalty + added).weights
        light = np.linalg.norm(weights, axis=1) * level + np.finfo(float).tiny
        share_of_the_sums = np.maximum(light / light.sum(), 1 / len(level) ** 2)
    return added


def output_noise(hidden: Floats, weights: Floats, noise: Noise) -> Floats:
    """Returns the r.m.s. noise of each output, when these rows are read through these weights."""
    variance = np.zeros(weights.shape[1])
    for half in (np.maximum(weights, 0), np.maximum(-weights, 0)):
        largest = half.max(axis=0) + np.finfo(float).tiny
        variance += ((largest * noise.sigma(hidden @ half / largest)) ** 2).mean(axis=0)
    return np.sqrt(variance)
