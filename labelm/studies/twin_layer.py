"""The hidden layer that the imperfect twins would give, for all rows at once instead of step by step."""

from functools import partial

import numpy as np

from labelm.acquisition.averaging import stated_noise, with_averaging
from labelm.arrays import Floats, Ints
from labelm.config import BenchConfig, Config, integration_s
from labelm.machine import Simulation
from labelm.optics import NODES, Fields, Model, Notches
from labelm.optics.noise import Noise
from labelm.twins import true_optics

_NOISE_STREAM = 9


def twin_simulation(config: Config) -> Simulation:
    """Returns the config's twins as its run would find them, but with neither drift nor saturation."""
    bench = config.bench
    return Simulation(
        model=bench.expected,
        measured=partial(twin_layer, bench, config.seed),
        computed=partial(_nodes_as_read, bench, bench.expected),
        noise=_node_noise(bench),
        light_noise=_averaged_noise(bench, integration_s(bench)) if config.optical_repartitions else None,
    )


def twin_layer(bench: BenchConfig, seed: int, fields: Fields, nodes: Ints = NODES) -> Floats:
    """Returns the nodes with all the twins' flaws, and the noise that is left after a run's averaging.

    The noise is the same at every call, so that it does not decide between two settings.
    """
    optics, _ = true_optics(bench, seed)
    hidden = _nodes_as_read(bench, optics, fields, nodes)
    noise = _node_noise(bench)
    draws = np.random.default_rng([seed, _NOISE_STREAM]).standard_normal((2, *hidden.shape))
    relative, floor = draws / np.sqrt(noise.readings)
    return np.asarray(hidden * (1 + noise.relative * relative) + noise.floor * floor)


def _nodes_as_read(bench: BenchConfig, optics: Model, fields: Fields, nodes: Ints) -> Floats:
    if bench.spectrometer:
        optics = bench.as_read(optics)
    return optics.nodes(fields, Notches(nodes, optics.ports))


def _node_noise(bench: BenchConfig) -> Noise:
    return _averaged_noise(bench, bench.spectrometer.sweep_s if bench.spectrometer else integration_s(bench))


def _averaged_noise(bench: BenchConfig, reading_s: float) -> Noise:
    """Returns the noise that a run would measure on the twins, and not the one that the model states."""
    return with_averaging(stated_noise(bench.as_simulated()), bench, reading_s)
