"""The readings that a model is fitted to, and settings that show the modulators well."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.optics.lines import LINES, NODES
from labelm.optics.model import Model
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

    def settings_of(self, is_chosen: Bools) -> Ints:
        """Returns the numbers of the settings at which the chosen of the lit readings were taken."""
        setting_number = np.nonzero(self.is_lit)[0]
        return np.unique(setting_number[is_chosen])

    def misfit(self, fitted: Floats) -> float:
        """Returns how far `fitted`, which is shaped like `shares`, is from them, as a relative norm."""
        miss = (fitted - self.shares)[self.is_lit]
        return float(np.linalg.norm(miss) / np.linalg.norm(self.shares[self.is_lit]))


def comb_settings(port: int) -> list[Setting]:
    """Returns settings that read the comb's lines, by notches on the input filter: PM2 conserves power."""
    all_to_port = Filter.passing(port * OPEN.port)
    return [Setting(Filter.passing(line == LINES), all_to_port) for line in NODES]


def uneven_input(number: int) -> Filter:
    """Returns an input filter as uneven as a task's row makes it. Each number gives another."""
    level = (LINES**2 * (number + 2) + LINES * (2 * number + 3)) % _UNEVEN_LEVELS
    return Filter.passing(1, (1 + level) / _UNEVEN_LEVELS)
