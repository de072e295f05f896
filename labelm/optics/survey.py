"""The readings that a model is fitted to, and settings that show the modulators well."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelm.arrays import Bools, Floats
from labelm.optics.lines import LINES, NODES
from labelm.optics.model import Model
from labelm.optics.noise import Noise
from labelm.optics.notches import Notches
from labelm.optics.setting import OPEN, Filter, Setting, Settings

_UNEVEN_LEVELS = 11  # a prime, so that the pattern has no shorter period over the lines


@dataclass(frozen=True, eq=False)
class Survey:
    """Some settings, and what the bench read at each."""

    settings: list[Setting]
    shares: Floats
    """Settings × photodiodes, as shares of the open reading."""
    ports: tuple[int, ...]

    @cached_property
    def together(self) -> Settings:
        """The settings, in the form that `Model.read` takes."""
        return Settings.of(self.settings)

    @cached_property
    def is_lit(self) -> Bools:
        """Whether each setting sent light to each photodiode."""
        return np.array([np.isin(self.ports, setting.readout_filter.port) for setting in self.settings])

    def predict(self, model: Model) -> Floats:
        """Returns what the model reads on the lit photodiodes, in the order of `shares[is_lit]`."""
        return model.read(self.together)[self.is_lit]

    def with_lit(self, values: Floats) -> Floats:
        """Returns a copy of `shares` that has these values on the lit photodiodes."""
        shares = self.shares.copy()
        shares[self.is_lit] = values
        return shares

    def spectra(self) -> tuple[list[Filter], Floats]:
        """Returns the input filters under which every node was read at the usual RF, and those nodes."""
        notches = Notches(NODES, self.ports)
        place = {setting[:3]: number for number, setting in enumerate(self.settings)}
        spectra = {}
        for first in dict.fromkeys(setting.input_filter for setting in self.settings):
            steps = [place.get((first, second, 0.0)) for second in notches.filters]
            if None not in steps:
                spectra[first] = self.shares[np.array(steps)[notches.step], notches.photodiode]
        return list(spectra), np.array(list(spectra.values()))

    def distance_from(self, model: Model) -> float:
        """Returns the sum of the model's misses. They are not squared, so that no spoilt reading decides."""
        return float(np.abs(self.predict(model) - self.shares[self.is_lit]).sum())

    def misfit(self, fitted: Floats, noise: Noise) -> float:
        """Returns how far `fitted` is from `shares`, beyond what their noise explains, as a relative norm.

        Only readings of a few lines count. Those of all the light would outweigh them, and say little.
        """
        of_few_lines = [
            min((each.port > 0).sum() for each in setting[:2]) < len(LINES) for setting in self.settings
        ]
        counts = self.is_lit & np.array(of_few_lines)[:, None]
        shares = self.shares[counts]
        excess = np.sum((fitted[counts] - shares) ** 2 - noise.sigma(shares) ** 2)
        return float(np.sqrt(max(excess, 0.0) / max(shares @ shares, 1e-12)))


def node_settings(inputs: Sequence[Filter], notches: Notches) -> list[Setting]:
    """Returns the settings that read the nodes under each of these input filters."""
    return [Setting(first, second) for first in inputs for second in notches.filters]


def comb_settings(port: int) -> list[Setting]:
    """Returns settings that read the comb's lines, by notches on the input filter: PM2 conserves power."""
    all_to_port = Filter.passing(port * OPEN.port)
    return [Setting(Filter.passing(line == LINES), all_to_port) for line in NODES]


def uneven_input(number: int) -> Filter:
    """Returns an input filter as uneven as a task's row makes it. Each number gives another."""
    level = (LINES**2 * (number + 2) + LINES * (2 * number + 3)) % _UNEVEN_LEVELS
    return Filter.passing(1, (1 + level) / _UNEVEN_LEVELS)
