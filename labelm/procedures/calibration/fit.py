"""Fit the optical model to a calibration's survey, and say how well each figure is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult

from labelm.arrays import Floats, Ints
from labelm.optics import Model
from labelm.optics.fitting import MODULATORS, Survey, rough_modulators, with_modulators
from labelm.optics.refining import USUAL_ERRORS, Refining
from labelm.procedures.calibration.uncertainty import standard_errors

_RULED_OUT_SIGMAS = 3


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


def fit_survey(start: Model, survey: Survey, batch: Ints, noise_relative: float, noise_floor: float) -> Fit:
    """`start` holds what is known of the filters. The modulators are found from the readings alone."""
    _, _, epsilon, phi_rad, _ = rough = rough_modulators(start, survey)
    refining = Refining(with_modulators(start, rough), survey, batch, noise_relative, noise_floor)
    # The comb hardly shows cos Φ, and near θ = 0 the line losses can stand in for it. So start on both sides.
    more = float(np.clip(epsilon * (math.sin(phi_rad) / math.sin(1.1) - 1), -0.5, 0.5))
    sides = [
        refining.solve(epsilon=more, phi_rad=math.remainder(side - phi_rad, math.tau))
        for side in (1.1, math.pi - 1.1)
    ]
    fits = sorted([refining.solve(), *sides], key=lambda fit: fit.cost)
    knows_phase = bool(survey.together.inputs.phase_rad.any())
    models = [_canonical(refining.model(fit.x), knows_phase) for fit in fits]
    errors = standard_errors(fits[0])
    errors[: len(MODULATORS)] = np.hypot(errors[: len(MODULATORS)], _spread_of_rivals(fits, models))
    named = dict(zip(USUAL_ERRORS, errors.tolist(), strict=False))
    return Fit(models[0], named, refining.fitted(fits[0].x), refining.outliers(fits[0].x), knows_phase)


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
    return model.changed(m1=abs(known.m1), m2=abs(known.m2), epsilon=min(abs(known.epsilon), 0.5), **angles)
