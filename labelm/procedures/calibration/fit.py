"""Fit the optical model to a calibration's survey, and say how well each figure is known."""

import math
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.optics import MODULATORS, PARAMETERS, Model, Survey
from labelm.optics.fitting import Fit, Observed, Refinement, Unknowns, find_modulators, reading_noise
from labelm.optics.parameters import USUAL_ERRORS, mirror_image, with_values

_RULED_OUT_SIGMAS = 3  # another minimum that fits worse than this is no rival
_SIDE_RAD = 1.1  # a Φ that is clearly on one side of π/2, and still has a large sine


@dataclass(frozen=True, eq=False)
class SurveyFit:
    """What a calibration's survey says of the bench."""

    model: Model
    """As the bench was halfway through the survey."""
    errors: dict[str, float]
    """Standard errors, by the key in the config's `model`."""
    fitted: Floats
    """The model's values for the survey's shares."""
    outliers: Ints
    """The settings that the model misses by far more than it does the others."""
    knows_phase: bool


def fit_survey(
    start: Model, survey: Survey, batch: Ints, noise_relative: float, noise_floor: float
) -> SurveyFit:
    """Returns the fit of every parameter that has a prior. `start` holds what is known of the filters."""
    rough = find_modulators(start, survey)
    noise = reading_noise(survey.shares, noise_relative, noise_floor)
    observed = Observed.while_drifting(survey, noise, batch, rough)
    refinement = Refinement(rough, observed, Unknowns.parameters(rough, USUAL_ERRORS))
    fits = [refinement.solve(first_guess) for first_guess in _first_guesses(rough)]
    fits.sort(key=lambda fit: fit.cost)
    best = fits[0]

    knows_phase = bool(survey.together.inputs.phase_rad.any())
    model = _canonical(best.model, knows_phase)
    rivals = [_canonical(fit.model, knows_phase) for fit in fits if _is_rival(fit, best)]
    errors = {name: error for name, error in best.errors.items() if name in PARAMETERS}
    for name in MODULATORS:
        spread = max(_distance(name, model, rival) for rival in rivals)
        errors[name] = math.hypot(errors[name], spread)
    outliers = survey.settings_of(best.is_outlier)
    return SurveyFit(model, errors, survey.with_lit(best.fitted), outliers, knows_phase)


def _first_guesses(rough: Model) -> list[dict[str, float]]:
    """The comb hardly shows cos Φ, and near θ = 0 the line losses can stand in for it. So try both sides."""
    epsilon = rough.parameters.epsilon
    phi_rad = rough.parameters.phi_rad
    most = PARAMETERS["epsilon"].highest
    # Each guess keeps ε·sin Φ, which the comb does show.
    more_epsilon = float(np.clip(epsilon * (math.sin(phi_rad) / math.sin(_SIDE_RAD) - 1), -most, most))
    sides = [
        {"epsilon": more_epsilon, "phi_rad": math.remainder(side_rad - phi_rad, math.tau)}
        for side_rad in (_SIDE_RAD, math.pi - _SIDE_RAD)
    ]
    return [{}, *sides]


def _is_rival(fit: Fit, best: Fit) -> bool:
    return 2 * (fit.cost - best.cost) <= _RULED_OUT_SIGMAS**2 * best.variance


def _distance(name: str, one: Model, other: Model) -> float:
    parameter = PARAMETERS[name]
    apart: float = parameter.value_in(one.parameters) - parameter.value_in(other.parameters)
    return abs(math.remainder(apart, math.tau) if parameter.traits.is_angle else apart)


def _canonical(model: Model, knows_phase: bool) -> Model:
    """(−ε, Φ) is (ε, Φ+π). Without phase, no reading tells a bench from its mirror image: take |Φ| ≤ π/2."""
    known = model.parameters
    phi_rad = known.phi_rad + math.pi if known.epsilon < 0 else known.phi_rad
    model = model.changed(m1=abs(known.m1), m2=abs(known.m2), epsilon=abs(known.epsilon), phi_rad=phi_rad)
    if math.cos(phi_rad) < 0 and not knows_phase:
        model = mirror_image(model)
    angles = {
        name: math.remainder(parameter.value_in(model.parameters), math.tau)
        for name, parameter in PARAMETERS.items()
        if parameter.traits.is_angle
    }
    return model.with_parameters(with_values(model.parameters, angles))
