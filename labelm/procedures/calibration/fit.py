"""Fit the optical model to a calibration's survey, in the form that a bench file holds."""

import math
from dataclasses import replace

from labelm.arrays import Ints
from labelm.optics import PARAMETERS, Model, Survey
from labelm.optics.noise import Noise
from labelm.optics.parameters import mirror_image, with_values
from labelm.optics.survey_fit import SurveyFit, fit_model

__all__ = ["SurveyFit", "fit_survey"]


def fit_survey(
    start: Model, survey: Survey, batch: Ints, noise: Noise, priors: dict[str, float]
) -> SurveyFit:
    """Returns the fit of the parameters in `priors`. `start` holds what is known of the filters."""
    fit = fit_model(start, survey, batch, noise, priors, search=True)
    return replace(fit, model=_canonical(fit.model, fit.knows_phase))


def _canonical(model: Model, knows_phase: bool) -> Model:
    """Without phase, no reading tells a bench from its mirror image: take |Φ| ≤ π/2."""
    known = model.parameters
    model = model.changed(m1=abs(known.m1), m2=abs(known.m2))
    if math.cos(known.phi_rad) < 0 and not knows_phase:
        model = mirror_image(model)
    angles = {
        name: math.remainder(parameter.value_in(model.parameters), math.tau)
        for name, parameter in PARAMETERS.items()
        if parameter.traits.is_angle
    }
    return model.with_parameters(with_values(model.parameters, angles))
