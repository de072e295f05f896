"""Fit the optical model to a survey, during which the bench may have drifted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from labelm.arrays import Floats, Ints
from labelm.config import FILTERS
from labelm.optics import NODES, Model
from labelm.optics.fitting import BOUNDS, MODULATORS, Survey, rough_modulators
from labelm.procedures.calibration.uncertainty import standard_errors

_SMALL = {
    "input_filter.width_ghz": 1.0,
    "readout_filter.width_ghz": 1.0,
    "compression1": 0.5,
    "compression2": 0.5,
    "dispersion_rad": 0.005,
    "residual_am": 0.02,
    "photodiode_droop": 0.01,
    "harmonic2_cos": 0.02,
    "harmonic2_sin": 0.02,
}
"""How far each usually is from where the fit starts. What the readings do not show stays there."""
_NAMES = (*MODULATORS, *_SMALL)
_USUAL_LINE_LOSS_DB, _USUAL_LINE_PHASE_RAD = 0.15, 0.04
_USUAL_DRIFT = np.array([0.05, 0.05, 0.02, 0.05])  # in one survey, by cause
_USUAL_LIGHT_CHANGE = 0.002
# The model's own flaws, which count on top of the noise.
_FLAW_RELATIVE, _FLAW_FLOOR = 2e-3, 5e-5
_RULED_OUT_SIGMAS = 3
_OUTLIER_SIGMAS = 6
_NUDGE = 1e-5


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    """As the bench was halfway through the survey."""
    errors: dict[str, float]
    """Standard errors, by the key in the config's `model`."""
    fitted: Floats
    """The model's values for the survey's shares."""
    outliers: Ints
    """The settings that the model misses by far more than it does the others."""
    knows_phase: bool


class _Problem:
    """A guess holds `_NAMES`, then each line's phase and losses, then the drift and each batch's light."""

    def __init__(self, start: Model, survey: Survey, batch: Ints, noise: Floats) -> None:
        self._start, self._survey, self._noise = start, survey, noise
        self._read = survey.shares[survey.is_lit]
        rough = np.concatenate([rough_modulators(start, survey), np.zeros(len(_SMALL))])
        lines = np.repeat(
            [_USUAL_LINE_PHASE_RAD] + [_USUAL_LINE_LOSS_DB] * (1 + len(survey.ports)), len(NODES)
        )
        self._optical = len(_NAMES) + len(lines)
        self.rough = np.concatenate([rough, np.zeros(len(lines))])
        # Everything but the first few acts linearly, so its derivatives are taken once.
        steps, photodiode = np.nonzero(survey.is_lit)
        time = steps / steps.max() - 0.5
        drift = self.model(self.rough).slopes(self._predict)
        which = np.unique(batch[steps] * len(survey.ports) + photodiode, return_inverse=True)[1]
        light = (which == np.arange(which.max() + 1)[:, None]) * self._read
        self._passing = np.vstack([drift * time, drift * time**2, light]).T
        self._usual = np.concatenate(
            [list(_SMALL.values()), lines, *[_USUAL_DRIFT] * 2, [_USUAL_LIGHT_CHANGE] * len(light)]
        )
        self.rough = np.concatenate([self.rough, np.zeros(self._passing.shape[1])])
        self._by_line = self._derivatives(self.rough, range(len(_NAMES), self._optical))

    def solve(self, guess: Floats) -> OptimizeResult:
        bounds = np.hstack([BOUNDS, np.outer([-1, 1], 50 * self._usual)])
        return least_squares(
            self._miss, guess, self._jacobian, (bounds[0], bounds[1]), x_scale="jac", ftol=1e-3, max_nfev=20
        )

    def model(self, guess: Floats) -> Model:
        values: dict[str, object] = dict(zip(_NAMES, guess.tolist(), strict=False))
        phase_rad, *losses_db = guess[len(_NAMES) : self._optical].reshape(-1, len(NODES))
        for role, loss_db, more_ghz in zip(
            FILTERS, (losses_db[:1], losses_db[1:]), guess[len(MODULATORS) :], strict=False
        ):
            known = getattr(self._start.parameters, role)
            del values[f"{role}.width_ghz"]
            values[role] = known.model_copy(
                update={"width_ghz": abs(known.width_ghz + more_ghz), "line_loss_db": loss_db}
            )
        harmonic = complex(*guess[len(_NAMES) - 2 : len(_NAMES)])
        del values["harmonic2_cos"], values["harmonic2_sin"]
        return self._start.changed(
            **values, epsilon2=abs(harmonic), phi2_rad=float(np.angle(harmonic)), line_phase_rad=phase_rad
        )

    def fitted(self, guess: Floats) -> Floats:
        return np.asarray(self._predict(self.model(guess)) + self._passing @ guess[self._optical :])

    def _predict(self, model: Model) -> Floats:
        return model.read(self._survey.together)[self._survey.is_lit]

    def _derivatives(self, guess: Floats, which: range) -> Floats:
        here, nudges = self._predict(self.model(guess)), _NUDGE * np.eye(len(guess))[which]
        return np.transpose([self._predict(self.model(guess + nudge)) - here for nudge in nudges]) / _NUDGE

    def _miss(self, guess: Floats) -> Floats:
        off = (self.fitted(guess) - self._read) / self._noise
        return np.concatenate([_softened(off), guess[len(MODULATORS) :] / self._usual])

    def _jacobian(self, guess: Floats) -> Floats:
        off = (self.fitted(guess) - self._read) / self._noise
        slope = (_softened(off + _NUDGE) - _softened(off)) / _NUDGE / self._noise
        columns = np.hstack([self._derivatives(guess, range(len(_NAMES))), self._by_line, self._passing])
        return np.vstack(
            [columns * slope[:, None], np.eye(len(guess))[len(MODULATORS) :] / self._usual[:, None]]
        )


def _softened(off: Floats) -> Floats:
    """Far off, a miss counts by its root, so that a spoilt reading stands out and does not bend the fit."""
    return np.asarray(off / (1 + (off / _OUTLIER_SIGMAS) ** 2) ** 0.375)


def fit_survey(start: Model, survey: Survey, batch: Ints, noise_relative: float, noise_floor: float) -> Fit:
    """`start` holds what is known of the filters. The modulators are found from the readings alone."""
    read, knows_phase = survey.shares[survey.is_lit], bool(survey.together.inputs.phase_rad.any())
    noise = np.hypot(np.hypot(noise_relative, _FLAW_RELATIVE) * read, np.hypot(noise_floor, _FLAW_FLOOR))
    problem = _Problem(start, survey, batch, noise)
    # The comb hardly shows cos Φ, and near θ = 0 the line losses can stand in for it. So start on both sides.
    starts = np.tile(problem.rough, (3, 1))
    starts[1:, 3] = 1.1, math.pi - 1.1
    starts[1:, 2] = np.clip(starts[0, 2] * math.sin(starts[0, 3]) / math.sin(1.1), -0.49, 0.49)
    fits = sorted(map(problem.solve, starts), key=lambda fit: fit.cost)
    models = [_canonical(problem.model(fit.x), knows_phase) for fit in fits]
    errors = standard_errors(fits[0])
    errors[:5] = np.minimum(
        np.hypot(errors[:5], _spread_of_rivals(fits, models)), [40, 20, 0.5, math.pi, math.pi]
    )
    fitted = survey.shares.copy()
    fitted[survey.is_lit] = problem.fitted(fits[0].x)
    off = np.abs(fitted[survey.is_lit] - read) / np.hypot(noise, _FLAW_RELATIVE * fitted[survey.is_lit])
    outliers = np.nonzero(survey.is_lit)[0][off > _OUTLIER_SIGMAS * max(np.median(off) / 0.67, 1.0)]
    return Fit(
        models[0],
        dict(zip(_NAMES[:-2], errors.tolist(), strict=False)),
        fitted,
        np.unique(outliers),
        knows_phase,
    )


def _spread_of_rivals(fits: Sequence[OptimizeResult], models: Sequence[Model]) -> Floats:
    """How far off the modulators are in other minima that the readings do not rule out."""
    variance = 2 * fits[0].cost / (len(fits[0].fun) - len(fits[0].x))
    is_rival = [2 * (fit.cost - fits[0].cost) <= _RULED_OUT_SIGMAS**2 * variance for fit in fits]
    values = np.array([[getattr(model.parameters, name) for name in MODULATORS] for model in models])
    apart = values[is_rival] - values[0]
    apart[:, 3:] = (apart[:, 3:] + math.pi) % math.tau - math.pi
    return np.asarray(np.abs(apart).max(axis=0))


def _canonical(model: Model, knows_phase: bool) -> Model:
    """(−ε, Φ) is (ε, Φ+π). Without phase, no reading tells a bench from its mirror image: take |Φ| ≤ π/2."""
    known = model.parameters
    phi_rad, theta_rad = known.phi_rad + math.pi * (known.epsilon < 0), known.theta_rad
    if math.cos(phi_rad) < 0 and not knows_phase:
        phi_rad, theta_rad = math.pi - phi_rad, -theta_rad
        odd = {name: -getattr(known, name) for name in ("dispersion_rad", "line_phase_rad", "residual_am")}
        model = model.changed(**odd, phi2_rad=math.pi - known.phi2_rad)
    angles = {"phi_rad": math.remainder(phi_rad, math.tau), "theta_rad": math.remainder(theta_rad, math.tau)}
    return model.changed(epsilon=abs(known.epsilon), **angles)
