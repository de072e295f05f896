"""Fitting every part of a roughly right model to a survey, during which the bench may have drifted."""

from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from labelm.arrays import Floats, Ints
from labelm.optics.fitting import Survey
from labelm.optics.lines import NODES
from labelm.optics.model import Model
from labelm.optics.shaper import on_lines

USUAL_ERRORS = {
    "m1": 0.5,
    "m2": 0.3,
    "epsilon": 0.05,
    "phi_rad": 2.0,
    "theta_rad": 0.5,
    "compression1": 0.5,
    "compression2": 0.5,
    "dispersion_rad": 0.005,
    "residual_am": 0.02,
    "photodiode_droop": 0.01,
    "input_filter.width_ghz": 1.0,
    "readout_filter.width_ghz": 1.0,
}
"""How far each usually is from where the fit starts. What the readings do not show stays there."""
OUTLIER_SIGMAS = 6
_USUAL_HARMONIC = 0.02
_USUAL_LINE_LOSS_DB, _USUAL_LINE_PHASE_RAD = 0.15, 0.04
_USUAL_DRIFT = np.array([0.05, 0.05, 0.02, 0.05])  # in one survey, by cause
_USUAL_LIGHT_CHANGE = 0.002
# The model's own flaws, which count on top of the noise.
_FLAW_RELATIVE, _FLAW_FLOOR = 2e-3, 5e-5
_NUDGE = 1e-5
_FEW = len(USUAL_ERRORS) + 2


class Refining:
    """A guess holds changes: of `USUAL_ERRORS`, PM2's harmonic, each line's phase and losses, the drift,
    and the light of each batch of settings. The model is that of halfway through.
    """

    def __init__(
        self, start: Model, survey: Survey, batch: Ints, noise_relative: float, noise_floor: float
    ) -> None:
        self._start, self._survey, self._read = start, survey, survey.shares[survey.is_lit]
        self._relative, self._floor = (
            np.hypot(noise_relative, _FLAW_RELATIVE),
            np.hypot(noise_floor, _FLAW_FLOOR),
        )
        self._noise = np.hypot(self._relative * self._read, self._floor)
        lines = np.repeat(
            [_USUAL_LINE_PHASE_RAD] + [_USUAL_LINE_LOSS_DB] * (1 + len(survey.ports)), len(NODES)
        )
        self._optical = _FEW + len(lines)
        # All but the first few act linearly, so their derivatives are taken once.
        steps, photodiode = np.nonzero(survey.is_lit)
        time, drift = steps / steps.max() - 0.5, start.slopes(self._predict)
        which = np.unique(batch[steps] * len(survey.ports) + photodiode, return_inverse=True)[1]
        light = (which == np.arange(which.max() + 1)[:, None]) * self._read
        self._passing = np.vstack([drift * time, drift * time**2, light]).T
        few = [*USUAL_ERRORS.values(), _USUAL_HARMONIC, _USUAL_HARMONIC]
        self._usual = np.concatenate(
            [few, lines, _USUAL_DRIFT, _USUAL_DRIFT, [_USUAL_LIGHT_CHANGE] * len(light)]
        )
        self._by_line = self._derivatives(np.zeros(len(self._usual)), range(_FEW, self._optical))

    def solve(self, **changes: float) -> OptimizeResult:
        """Starting with these changes."""
        guess = np.zeros(len(self._usual))
        guess[: len(USUAL_ERRORS)] = [changes.get(name, 0.0) for name in USUAL_ERRORS]
        bounds = -20 * self._usual, 20 * self._usual
        return least_squares(self._miss, guess, self._jacobian, bounds, x_scale="jac", ftol=1e-3, max_nfev=20)

    def model(self, guess: Floats) -> Model:
        known, change = self._start.parameters, dict(zip(USUAL_ERRORS, guess.tolist(), strict=False))
        values: dict[str, Any] = {
            name: (getattr(known, name) or 0) + change[name] for name in change if "." not in name
        }
        harmonic = (known.epsilon2 or 0) * np.exp(1j * known.phi2_rad) + complex(*guess[_FEW - 2 : _FEW])
        values |= {"epsilon2": float(abs(harmonic)), "phi2_rad": float(np.angle(harmonic))}
        by_line = guess[_FEW : self._optical].reshape(-1, len(NODES))
        values["line_phase_rad"] = on_lines(known.line_phase_rad, NODES[-1]) + by_line[0]
        for role, loss_db in (("input_filter", by_line[1:2]), ("readout_filter", by_line[2:])):
            its = getattr(known, role)
            if its.line_loss_db is not None:
                loss_db = loss_db + np.array(its.line_loss_db)[: len(loss_db)]
            width_ghz = abs(its.width_ghz + change[f"{role}.width_ghz"])
            values[role] = its.model_copy(update={"width_ghz": width_ghz, "line_loss_db": loss_db})
        return self._start.changed(**values)

    def fitted(self, guess: Floats) -> Floats:
        """Like the survey's shares."""
        shares = self._survey.shares.copy()
        shares[self._survey.is_lit] += self._off(guess) * self._noise
        return shares

    def outliers(self, guess: Floats) -> Ints:
        """The settings that the model misses by far more than it does the others."""
        miss = self._off(guess) * self._noise
        off = np.abs(miss) / np.hypot(self._noise, _FLAW_RELATIVE * (self._read + miss))
        return np.unique(
            np.nonzero(self._survey.is_lit)[0][off > OUTLIER_SIGMAS * max(np.median(off) / 0.67, 1.0)]
        )

    def _predict(self, model: Model) -> Floats:
        return model.read(self._survey.together)[self._survey.is_lit]

    def _off(self, guess: Floats) -> Floats:
        return np.asarray(
            (self._predict(self.model(guess)) + self._passing @ guess[self._optical :] - self._read)
            / self._noise
        )

    def _derivatives(self, guess: Floats, which: range) -> Floats:
        here, nudges = self._predict(self.model(guess)), _NUDGE * np.eye(len(guess))[which]
        return np.transpose([self._predict(self.model(guess + nudge)) - here for nudge in nudges]) / _NUDGE

    def _miss(self, guess: Floats) -> Floats:
        return np.concatenate([_softened(self._off(guess)), guess / self._usual])

    def _jacobian(self, guess: Floats) -> Floats:
        off = self._off(guess)
        slope = (_softened(off + _NUDGE) - _softened(off)) / _NUDGE / self._noise
        columns = np.hstack([self._derivatives(guess, range(_FEW)), self._by_line, self._passing])
        return np.vstack([columns * slope[:, None], np.diag(1 / self._usual)])


def _softened(off: Floats) -> Floats:
    """Far off, a miss counts by its root, so that a spoilt reading stands out and does not bend the fit."""
    return np.asarray(off / (1 + (off / OUTLIER_SIGMAS) ** 2) ** 0.375)
