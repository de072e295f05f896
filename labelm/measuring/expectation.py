"""What the bench's model expects a step to read. Only ever a guide: no result is taken from it."""

from functools import lru_cache

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import BenchConfig
from labelm.optics import LINES, Filter
from labelm.session import Step


class Expectation:
    def __init__(self, config: BenchConfig) -> None:
        self._modulation = config.modulation
        self._ports = config.readout_filter.ports
        self._crosstalk = config.grid(config.input_filter).crosstalk(
            config.model.effective().input_filter.width_ghz
        )
        self._hidden = lru_cache(maxsize=2)(self._hidden_uncached)
        self._readout = lru_cache(maxsize=64)(self._readout_uncached)

    def hidden_power(self, transmission: Floats, nodes: Ints) -> Floats:
        """For the input filter's power transmission, … × `LINES`, with that filter's crosstalk."""
        return self._modulation.hidden_power(np.sqrt(transmission) @ self._crosstalk, nodes)

    def reading(self, step: Step) -> Floats:
        """For each photodiode, as a fraction of its open reading."""
        return self._readout(step.readout_filter) @ self._hidden(step.input_filter)

    def _hidden_uncached(self, input_filter: Filter) -> Floats:
        return self.hidden_power(input_filter.transmission(1), LINES)

    def _readout_uncached(self, readout_filter: Filter) -> Floats:
        return np.array([readout_filter.transmission(port) for port in self._ports])
