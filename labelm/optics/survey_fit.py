"""The one way to fit the model to a survey: for a calibration, a run's opening and the check of the model.

1. A rough model is found, unless the start is near already.
2. Of that and its mirror image, the one that reads more like the survey goes on.
3. A coarse fit brings the misses down to their true size. A fine fit would take them all for outliers.
4. A fine fit shows which rare effects stand out of their standard errors.
5. The others are left out, and the rest is fitted again. So an effect that a bench lacks costs it nothing.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.optics.fitting import OUTLIER_SIGMAS, Fit, Observed, Refinement, Unknowns
from labelm.optics.model import CAUSES, Model
from labelm.optics.noise import SIGMAS, Noise
from labelm.optics.parameters import PARAMETERS, is_uninformed, mirror_image, without
from labelm.optics.search import rough_model, rough_noise
from labelm.optics.survey import Survey

_COARSE_TOLERANCE = 0.1  # of the fit's cost: enough to bring the misses down to their true size
_FINE_TOLERANCE = 0.01  # a tenth of this moves m1 by a hundredth of its standard error
_MEDIAN_PER_SIGMA = 0.67  # the median size of a normal deviate

# What the model leaves out, such as the ripple of lines beyond the nodes. It counts on top of the noise.
_FLAW_RELATIVE = 2e-3
_FLAW_FLOOR = 5e-5

# How far an ordinary room moves the bench during one survey, by cause, and the light during one batch.
_USUAL_DRIFT = np.array([0.05, 0.05, 0.02, 0.05])
_USUAL_LIGHT_CHANGE = 0.002


@dataclass(frozen=True, eq=False)
class SurveyFit:
    """What a survey says of the bench."""

    model: Model
    """As the bench was halfway through the survey."""
    errors: dict[str, float]
    """Standard errors, by the key in the config's `model`."""
    seen: list[str]
    """The fitted effects that most benches lack, and that this one has. The others are left out."""
    fitted: Floats
    """The model's values for the survey's shares."""
    outliers: Ints
    """The settings that the model misses by far more than it does the others."""
    knows_phase: bool
    """Whether any setting had phase. If none had, the mirror image fits as well, and this has |Φ| ≤ π/2."""


def fit_model(
    start: Model, survey: Survey, batch: Ints, noise: Noise, priors: Mapping[str, float], *, search: bool
) -> SurveyFit:
    """Fits the parameters that `priors` names, each with its usual error. The others stay as in `start`.

    The survey's settings are in the order of reading. `batch` has a number for each setting, and the light
    may differ a little from one batch to another.

    With `search`, the modulators and the amplifier may be anything, and the survey must hold what
    `rough_model` needs. Without it, `start` or its mirror image must be near the bench.
    """
    rough = rough_model(start, survey, noise) if search else start
    rough = min(rough, mirror_image(rough), key=survey.distance_from)
    observed = _while_drifting(survey, batch, noise, rough)
    coarsely = replace(observed, noise=rough_noise(observed.values, noise))
    first = Refinement(rough, coarsely, Unknowns.parameters(rough, priors))

    def finely(earlier: Fit, left_out: Collection[str] = ()) -> Fit:
        """Readings count by how well the model can follow them, or else they would overrule the priors."""
        widened = replace(observed, noise=_widened(observed.noise, earlier))
        kept = {name: error for name, error in priors.items() if name not in left_out}
        refinement = Refinement(
            without(rough, left_out), widened, Unknowns.parameters(rough, kept), like=first
        )
        return refinement.solve(earlier.named_changes, tolerance=_FINE_TOLERANCE)

    full = finely(first.solve(tolerance=_COARSE_TOLERANCE))
    # Misses go together within a batch. Some effects show in only one, so each is left out by halves.
    setting = np.nonzero(survey.is_lit)[0]
    group = 2 * batch[setting] + setting % 2
    errors = full.errors(group)
    is_seen = effects_seen(start, full.model, errors)
    final = finely(full, left_out=[name for name in is_seen if not is_seen[name]])
    errors |= final.errors(group)
    drifted = _drifted(final)  # the bench did not stand still
    for name in errors:
        errors[name] = math.hypot(errors[name], *(_distance(name, final.model, other) for other in drifted))

    knows_phase = bool(survey.together.inputs.phase_rad.any())
    is_mirrored = not knows_phase and math.cos(final.model.parameters.phi_rad) < 0
    return SurveyFit(
        model=mirror_image(final.model) if is_mirrored else final.model,
        errors=errors,
        seen=[name for name in is_seen if is_seen[name]],
        fitted=survey.with_lit(final.fitted),
        outliers=np.unique(setting[_is_outlier(final)]),
        knows_phase=knows_phase,
    )


def effects_seen(start: Model, fitted: Model, errors: Mapping[str, float]) -> dict[str, bool]:
    """Returns, for each rare effect among `errors`, whether it stands out of its standard error.

    An effect that `start` has was seen before, perhaps by better readings than these.
    """
    is_seen = {}
    for name, error in errors.items():
        effect = PARAMETERS[name]
        if effect.traits.only_if_seen:
            value = np.clip(effect.value_in(fitted.parameters), effect.lowest, effect.highest)
            was_seen = effect.value_in(start.parameters) != effect.default
            stands_out = abs(value - effect.default) > SIGMAS * error and not is_uninformed(name, error)
            is_seen[name] = bool(was_seen or stands_out)
    return is_seen


def _while_drifting(survey: Survey, batch: Ints, noise: Noise, model: Model) -> Observed:
    """The survey's readings, for a fit of the bench as it was halfway through.

    Each cause may drift along a parabola, the light may differ in each batch, and each dark level may be off
    by its noise.
    """
    values = survey.shares[survey.is_lit]
    sigma = np.hypot(noise.sigma(values), np.hypot(_FLAW_RELATIVE * values, _FLAW_FLOOR))
    setting, photodiode = np.nonzero(survey.is_lit)
    time = setting / setting.max() - 0.5
    drift = model.slopes(survey.predict) * _USUAL_DRIFT[:, None]
    group = batch[setting] * len(survey.ports) + photodiode
    light_change = math.hypot(_USUAL_LIGHT_CHANGE, float(noise.sigma(1.0)))  # of the open reading too
    light = (group == np.unique(group)[:, None]) * values * light_change
    dark = (photodiode == np.unique(photodiode)[:, None]) * noise.sigma(0.0)
    return Observed(values, sigma, survey.predict, np.vstack([drift * time, drift * time**2, light, dark]).T)


def _drifted(fit: Fit) -> list[Model]:
    """For each cause, the model after that cause's r.m.s. drift during the survey."""
    slope, bend = fit.disturbances[: 2 * len(CAUSES)].reshape(2, -1)
    time = np.linspace(-0.5, 0.5, 11)[:, None]
    drift = np.sqrt(np.mean((slope * time + bend * time**2) ** 2, axis=0)) * _USUAL_DRIFT
    return [fit.model.moved(each) for each in np.diag(drift)]


def _widened(noise: Floats, fit: Fit) -> Floats:
    """This noise, times the factor by which the fit's usual miss is larger."""
    scatter = float(np.median(np.abs(fit.misses) / noise)) / _MEDIAN_PER_SIGMA
    return noise * max(scatter, 1.0)


def _is_outlier(fit: Fit) -> Bools:
    noise = np.hypot(fit.observed.noise, _FLAW_RELATIVE * fit.fitted)
    return np.asarray(np.abs(fit.misses) > OUTLIER_SIGMAS * _widened(noise, fit))


def _distance(name: str, one: Model, other: Model) -> float:
    parameter = PARAMETERS[name]
    apart: float = (parameter.value_in(one.parameters) or 0) - (parameter.value_in(other.parameters) or 0)
    return abs(math.remainder(apart, math.tau) if parameter.traits.is_angle else apart)
