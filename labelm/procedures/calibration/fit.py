"""Fit the optical model to a calibration's survey, and say how well each figure is known."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.optics import CAUSES, PARAMETERS, Model, Survey
from labelm.optics.fitting import Fit, Observed, Refinement, Unknowns
from labelm.optics.noise import Noise
from labelm.optics.parameters import mirror_image, with_values, without
from labelm.optics.search import rough_model, rough_noise

_FIRST_TOLERANCE = 0.02  # the first fit only has to bring the misses down to their true size


@dataclass(frozen=True, eq=False)
class SurveyFit:
    """What a calibration's survey says of the bench."""

    model: Model
    """As the bench was halfway through the survey."""
    errors: dict[str, float]
    """Standard errors, by the key in the config's `model`."""
    seen: list[str]
    """The effects that most benches lack, and that stand out on this one. The others are left out."""
    fitted: Floats
    """The model's values for the survey's shares."""
    outliers: Ints
    """The settings that the model misses by far more than it does the others."""
    knows_phase: bool


def fit_survey(
    start: Model, survey: Survey, batch: Ints, noise: Noise, priors: dict[str, float]
) -> SurveyFit:
    """Returns the fit of the parameters in `priors`. `start` holds what is known of the filters."""
    rough = rough_model(start, survey, noise)
    observed = Observed.while_drifting(survey, noise, batch, rough)
    # Misses go together within a batch. Some effects show in only one, so each is left out by halves.
    setting = np.nonzero(survey.is_lit)[0]
    half_batch = 2 * batch[setting] + setting % 2

    coarsely = replace(observed, noise=rough_noise(observed.values, noise))
    first = Refinement(rough, coarsely, Unknowns.parameters(rough, priors))

    def refined(earlier: Fit, left_out: Collection[str] = ()) -> Fit:
        """Readings count by how well the model can follow them, or else they would overrule the priors."""
        widened = replace(observed, noise=observed.noise * earlier.scatter(observed.noise))
        unknowns = Unknowns.parameters(rough, [name for name in priors if name not in left_out])
        guess = {name: change for name, change in earlier.named_changes.items() if name not in left_out}
        return Refinement(without(rough, left_out), widened, unknowns, like=first).solve(guess)

    full = refined(first.solve(tolerance=_FIRST_TOLERANCE))
    by_batch = full.errors_by_group(half_batch)
    errors = {name: max(error, by_batch[name]) for name, error in full.errors.items() if name in PARAMETERS}

    unseen = full.unseen(errors)
    seen = [name for name in errors if PARAMETERS[name].traits.only_if_seen and name not in unseen]
    final = refined(full, left_out=unseen)

    # An effect that is left out may be there all the same, and the bench did not stand still.
    drifted = [final.model.moved(drift) for drift in np.eye(len(CAUSES)) * final.drift_meanwhile]
    for name in errors:
        others = (_distance(name, final.model, other) for other in (full.model, *drifted))
        errors[name] = math.hypot(errors[name], *others)

    knows_phase = bool(survey.together.inputs.phase_rad.any())
    outliers = survey.settings_of(final.is_outlier)
    model = _canonical(final.model, knows_phase)
    return SurveyFit(model, errors, seen, survey.with_lit(final.fitted), outliers, knows_phase)


def _distance(name: str, one: Model, other: Model) -> float:
    parameter = PARAMETERS[name]
    apart: float = parameter.value_in(one.parameters) - parameter.value_in(other.parameters)
    return abs(math.remainder(apart, math.tau) if parameter.traits.is_angle else apart)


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
