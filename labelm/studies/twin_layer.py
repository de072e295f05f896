"""The hidden layer that the imperfect twins would give, for all rows at once instead of step by step."""

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import BenchConfig
from labelm.optics import NODES, Fields, Notches
from labelm.twins import true_optics

_NOISE_STREAM = 9


def twin_layer(bench: BenchConfig, seed: int, fields: Fields, nodes: Ints = NODES) -> Floats:
    """Returns the nodes with all the twins' flaws and noise, but neither drift nor saturation.

    The noise is the same at every call, so that it does not decide between two settings.
    """
    model = bench.as_simulated().model.effective()
    optics, _ = true_optics(bench, seed)
    if bench.spectrometer:
        optics = bench.as_read(optics)
    hidden = optics.nodes(fields, Notches(nodes, optics.ports))
    relative, floor = np.random.default_rng([seed, _NOISE_STREAM]).standard_normal((2, *hidden.shape))
    return np.asarray(hidden * (1 + model.noise_relative * relative) + model.noise_floor * floor)
