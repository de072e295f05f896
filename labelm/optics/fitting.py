"""Finding the modulators from readings alone, with no guess to start from."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import least_squares

from labelm.arrays import Bools, Floats
from labelm.optics.lines import LINES, NODES
from labelm.optics.model import Model
from labelm.optics.setting import OPEN, Filter, Setting, Settings

MODULATORS = ("m1", "m2", "epsilon", "phi_rad", "theta_rad")
BOUNDS = np.array([[0, 0, -0.5, -np.inf, -np.inf], [40, 20, 0.5, np.inf, np.inf]])


@dataclass(frozen=True, eq=False)
class Survey:
    """Settings, the first 31 of which are `comb_settings`, and what they read: settings × photodiodes."""

    settings: list[Setting]
    shares: Floats
    ports: tuple[int, ...]

    @cached_property
    def together(self) -> Settings:
        return Settings.of(self.settings)

    @cached_property
    def is_lit(self) -> Bools:
        """The photodiodes that each step sent light to."""
        return np.array([np.isin(self.ports, setting.readout_filter.port) for setting in self.settings])

    def misfit(self, fitted: Floats) -> float:
        """As a relative norm."""
        return float(
            np.linalg.norm((fitted - self.shares)[self.is_lit]) / np.linalg.norm(self.shares[self.is_lit])
        )


def comb_settings(port: int) -> list[Setting]:
    """PM2 conserves power, so a notch on the input filter reads a line of the comb."""
    return [Setting(Filter.passing(line == LINES), Filter.passing(port * OPEN.port)) for line in NODES]


def uneven_input(number: int) -> Filter:
    """Such as a task makes."""
    return Filter.passing(1, (1 + (LINES**2 * (number + 2) + LINES * (2 * number + 3)) % 11) / 11)


def with_modulators(model: Model, values: Floats | tuple[float, ...]) -> Model:
    return model.changed(**dict(zip(MODULATORS, map(float, values), strict=True)))


def rough_modulators(model: Model, survey: Survey) -> Floats:
    """Bessel functions make many false minima, so search grids: the comb for PM1, then everything for PM2."""
    comb = np.maximum(survey.shares[: len(NODES), 0], 0)
    comb = comb / max(comb.sum(), 1e-9)

    def comb_miss(guess: tuple[float, float, float]) -> float:
        m1, epsilon, phi_rad = guess
        return float(
            np.linalg.norm(with_modulators(model, (m1, 0, epsilon, phi_rad, 0)).comb_power(NODES) - comb)
        )

    def miss(guess: Floats) -> Floats:
        return (with_modulators(model, guess).read(survey.together) - survey.shares)[survey.is_lit]

    # The comb's mean square line number is m1²/2, with a little more from the second harmonic.
    m1s = np.sqrt(2 * comb @ NODES**2) * np.linspace(0.85, 1.15, 16) + 1e-3
    grid = itertools.product(m1s, (0.01, 0.04, 0.08, 0.14), np.linspace(-1.4, 1.4, 7))
    m1, epsilon, phi_rad = min(grid, key=comb_miss)
    starts = [
        np.array([m1, m2, epsilon, phi_rad, theta_rad])
        for m2, theta_rad in itertools.product(np.arange(0.25, 5.5, 0.5), np.arange(16) * math.pi / 8)
    ]
    best = sorted(starts, key=lambda start: float(np.linalg.norm(miss(start))))[:4]
    fits = [
        least_squares(miss, start, bounds=(BOUNDS[0], BOUNDS[1]), max_nfev=20, ftol=1e-3) for start in best
    ]
    return np.asarray(min(fits, key=lambda fit: fit.cost).x)
