"""Fit the modulators, the filters' widths and each line's loss to a survey."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from labelm.arrays import Floats, Ints
from labelm.calibration.survey import Survey
from labelm.calibration.uncertainty import standard_errors
from labelm.optics import LINES, NODES, OPEN, SPAN, Grid, Modulation
from labelm_drivers.profile import BLOCKED_FIELD

_USUAL_LINE_LOSS_DB = 0.15
# The model's own flaws, which count on top of the noise.
_FLAW_RELATIVE, _FLAW_FLOOR = 2e-3, 5e-5
_RULED_OUT_SIGMAS = 3
_OUTLIER_SIGMAS = 6
_BOUNDS = np.array([[0, 0, -0.5, -np.inf, -np.inf], [40, 20, 0.5, np.inf, np.inf]])


@dataclass(frozen=True)
class FilterFacts:
    """What is known of a filter before the fit."""

    grid: Grid
    width_ghz: float
    attenuation_error: float


@dataclass(frozen=True, eq=False)
class Fit:
    modulation: Modulation
    widths_ghz: Floats
    line_loss_db: Floats
    """The input filter, then each port of the readout filter, × `NODES`."""
    errors: Floats
    """Standard errors of the five parameters of `modulation`, then of the two widths."""
    fitted: Floats
    """The model's values for the survey's entries."""
    outliers: Ints
    """The entries that the model misses by far more than it does the others."""
    misfit: float
    """Relative norm."""


class _Optics:
    """Predicts a survey. Its last entries are the open readings, by which the others are divided."""

    def __init__(self, survey: Survey, ports: tuple[int, ...], filters: list[FilterFacts]) -> None:
        self.filters = filters
        self.photodiode = np.concatenate([survey.photodiode, np.arange(len(ports))])
        inputs = [each.transmission(1) for each in survey.inputs + [OPEN] * len(ports)]
        self.inputs, self.which_input = np.unique(inputs, axis=0, return_inverse=True)
        readouts = [
            each.transmission(ports[n]) for each, n in zip(survey.readouts, survey.photodiode, strict=True)
        ]
        self.readouts = np.array(readouts + [np.ones(len(LINES))] * len(ports))
        self.entries = len(survey.share)
        self.field = lru_cache(maxsize=4)(self._field)

    def predict(self, modulation: Modulation, widths_ghz: Floats, line_loss_db: Floats) -> Floats:
        loss = np.ones((len(line_loss_db), len(LINES)))
        loss[:, NODES + SPAN] = 10 ** (-line_loss_db / 10)
        hidden = modulation.hidden_power(self.field(0, widths_ghz[0]) * np.sqrt(loss[0]), LINES)
        power = (
            hidden[self.which_input] * self.field(1, widths_ghz[1]) ** 2 * loss[1:][self.photodiode]
        ).sum(axis=1)
        return np.asarray((power / power[self.entries :][self.photodiode])[: self.entries])

    def _field(self, which: int, width_ghz: float) -> Floats:
        facts, wanted = self.filters[which], (self.inputs, self.readouts)[which]
        field = np.maximum(wanted ** ((1 + facts.attenuation_error) / 2), BLOCKED_FIELD)
        return np.asarray(field @ facts.grid.crosstalk(width_ghz))


def fit_survey(
    survey: Survey,
    ports: tuple[int, ...],
    filters: list[FilterFacts],
    noise_relative: float,
    noise_floor: float,
) -> Fit:
    """Starts from the readings alone, not from the bench file's model."""
    optics = _Optics(survey, ports, filters)
    widths_ghz = np.array([facts.width_ghz for facts in filters])
    no_loss = np.zeros((1 + len(ports), len(NODES)))
    rough = _rough_modulation(optics, survey, widths_ghz, no_loss)
    noise = np.hypot(
        np.hypot(noise_relative, _FLAW_RELATIVE) * survey.share, np.hypot(noise_floor, _FLAW_FLOOR)
    )
    modulation = lru_cache(maxsize=2)(Modulation)

    def predict(guess: Floats) -> Floats:
        return optics.predict(modulation(*guess[:5]), np.abs(guess[5:7]), guess[7:].reshape(no_loss.shape))

    def miss(guess: Floats) -> Floats:
        # A width far below the line spacing leaves no trace here, and stays at what the edge gave.
        priors = [guess[5:7] - widths_ghz, guess[7:] / _USUAL_LINE_LOSS_DB]
        off = (predict(guess) - survey.share) / noise
        # Far off, a miss counts by its root, so that a spoilt reading stands out and does not bend the fit.
        return np.concatenate([off / (1 + (off / _OUTLIER_SIGMAS) ** 2) ** 0.375, *priors])

    # The comb hardly shows cos Φ, and near θ = 0 the line losses can stand in for it. So start on both sides.
    m1, m2, epsilon, phi_rad, theta_rad = rough
    sides = [
        [m1, m2, np.clip(epsilon * math.sin(phi_rad) / math.sin(phi), -0.5, 0.5), phi, theta_rad]
        for phi in (1.1, math.pi - 1.1)
    ]
    starts = [np.concatenate([start, widths_ghz, no_loss.ravel()]) for start in (rough, *sides)]
    bounds = np.hstack([_BOUNDS, np.tile([[-40], [40]], 2 + no_loss.size)])
    fits = [
        least_squares(miss, start, bounds=(bounds[0], bounds[1]), x_scale="jac", max_nfev=30)
        for start in starts
    ]
    found = min(fits, key=lambda fit: fit.cost)
    errors = standard_errors(found)[:7]
    errors[:5] = np.hypot(errors[:5], _spread_of_rivals(found, fits))
    fitted = predict(found.x)
    off = np.abs(fitted - survey.share) / np.hypot(noise, _FLAW_RELATIVE * fitted)
    return Fit(
        modulation=_canonical(*found.x[:5].tolist()),
        widths_ghz=np.abs(found.x[5:7]),
        line_loss_db=found.x[7:].reshape(no_loss.shape),
        errors=np.minimum(errors, [40, 20, 0.5, math.pi, math.pi, 40, 40]),
        fitted=fitted,
        outliers=np.flatnonzero(off > _OUTLIER_SIGMAS * max(np.median(off) / 0.67, 1.0)),
        misfit=float(np.linalg.norm(fitted - survey.share) / np.linalg.norm(survey.share)),
    )


def _rough_modulation(optics: _Optics, survey: Survey, widths_ghz: Floats, no_loss: Floats) -> Floats:
    """Bessel functions make many false minima, so search grids: the comb for PM1, then everything for PM2."""
    comb = np.maximum(survey.share[: len(NODES)], 0)
    comb = comb / max(comb.sum(), 1e-9)

    def comb_miss(guess: tuple[float, float, float]) -> float:
        m1, epsilon, phi_rad = guess
        return float(np.linalg.norm(Modulation(m1, 0, epsilon, phi_rad).comb_power(NODES) - comb))

    def miss(guess: Floats) -> Floats:
        return optics.predict(Modulation(*guess), widths_ghz, no_loss) - survey.share

    # The comb's mean square line number is m1²/2, with a little more from the second harmonic.
    m1s = np.sqrt(2 * comb @ NODES**2) * np.linspace(0.85, 1.15, 16) + 1e-3
    grid = itertools.product(m1s, (0.01, 0.04, 0.08, 0.14), np.linspace(-1.4, 1.4, 7))
    m1, epsilon, phi_rad = min(grid, key=comb_miss)
    starts = [
        np.array([m1, m2, epsilon, phi_rad, theta_rad])
        for m2, theta_rad in itertools.product(np.arange(0.25, 5.5, 0.5), np.arange(16) * math.pi / 8)
    ]
    best = sorted(starts, key=lambda start: float(np.linalg.norm(miss(start))))[:4]
    fits = [least_squares(miss, start, bounds=(_BOUNDS[0], _BOUNDS[1]), max_nfev=40) for start in best]
    return np.asarray(min(fits, key=lambda fit: fit.cost).x)


def _spread_of_rivals(found: OptimizeResult, fits: Sequence[OptimizeResult]) -> Floats:
    """How far off the five parameters are in other minima that the readings do not rule out."""
    variance = 2 * found.cost / (len(found.fun) - len(found.x))
    rivals = [fit for fit in fits if 2 * (fit.cost - found.cost) <= _RULED_OUT_SIGMAS**2 * variance]
    values = np.array([astuple(_canonical(*fit.x[:5].tolist())) for fit in (found, *rivals)])
    apart = values - values[0]
    apart[:, 3:] = (apart[:, 3:] + math.pi) % math.tau - math.pi
    return np.asarray(np.abs(apart).max(axis=0))


def _canonical(m1: float, m2: float, epsilon: float, phi_rad: float, theta_rad: float) -> Modulation:
    """(−ε, Φ) is (ε, Φ+π), and no reading can tell (Φ, θ) from (π−Φ, −θ). Take the one with |Φ| ≤ π/2."""
    phi_rad += math.pi * (epsilon < 0)
    if math.cos(phi_rad) < 0:
        phi_rad, theta_rad = math.pi - phi_rad, -theta_rad
    return Modulation(
        m1, m2, abs(epsilon), math.remainder(phi_rad, math.tau), math.remainder(theta_rad, math.tau)
    )
