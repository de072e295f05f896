"""The hidden layer that the imperfect twins would give, for all rows at once instead of step by step."""

import math

import numpy as np

from labelm.arrays import Floats
from labelm.clock import VirtualClock
from labelm.config import BenchConfig
from labelm.experiment.hidden_layer import Notches
from labelm.optics import BLOCKED, LINES, NODES, SPAN, Filter, Grid, Modulation
from labelm.twins import Light
from labelm.twins.filter_optics import FilterOptics


class TwinLayer:
    """The twins' own filters are probed once, so their blur, ripple, offsets and leaks are all here.

    So are the attenuation's slope error and the photodiodes' noise. Drift and saturation are not.
    """

    def __init__(self, bench: BenchConfig, seed: int) -> None:
        light = Light(bench, VirtualClock(), seed)
        self._model = light.model
        self._seed = seed

        def into(wanted: Filter) -> Floats:
            return np.asarray(_field(light.input_filter, bench.grid(bench.input_filter), wanted)[0])

        def out(wanted: Filter) -> Floats:
            return _field(light.readout_filter, bench.grid(bench.readout_filter), wanted) ** 2

        self._leak = into(BLOCKED)
        self._slots = np.array([into(Filter.notches({line: 1})) - self._leak for line in LINES.tolist()])
        notches = Notches(NODES, bench.readout_filter.ports)
        self._notches = np.array(list(map(out, notches.filters)))[notches.step, notches.photodiode].T
        opened = np.array([out(Filter.passing(port))[n] for n, port in enumerate(notches.ports)])
        self._opened = opened[notches.photodiode].T

    def read(self, modulation: Modulation, transmission: Floats) -> Floats:
        """Rows × nodes for the input filter's power transmission, rows × `LINES`.

        The noise is the same at every call, so that it does not decide between two settings.
        """
        model = self._model

        def power(amplitude: Floats) -> Floats:
            return modulation.hidden_power(amplitude @ self._slots + self._leak, LINES)

        amplitude = transmission ** ((1 + model.input_filter.attenuation_error) / 2)
        hidden = power(amplitude) @ self._notches / (power(np.ones(len(LINES))) @ self._opened)
        relative, floor = np.random.default_rng([self._seed, 9]).standard_normal((2, *hidden.shape))
        return np.asarray(hidden * (1 + model.noise_relative * relative) + model.noise_floor * floor)


def _field(optics: FilterOptics, grid: Grid, wanted: Filter) -> Floats:
    """Ports × `LINES`, once the filter has settled."""
    optics.load(grid.profile(wanted, optics.limits), now_s=0.0)
    return optics.field(SPAN, grid.spacing_ghz, now_s=math.inf)
