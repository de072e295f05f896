"""Fitting the model to the bench as a first sitting finds it, so that a run can lean on it uncalibrated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from labelm.acquisition.drift import MODEL_ERROR, comparable, fit_drift
from labelm.arrays import Floats
from labelm.optics import LINES, NODES, OPEN, Filter, Model, Notches, Setting, Settings
from labelm.optics.noise import SIGMAS, Noise
from labelm.optics.parameters import USUAL_ERRORS
from labelm.optics.search import SHAPE
from labelm.optics.survey import Survey, node_settings, uneven_input
from labelm.optics.survey_fit import fit_model

_NEAR = MODEL_ERROR / 5  # of the open reading: an opening step adds up many nodes, whose errors mostly cancel
# A model that has to move further, by cause, was never this bench's, and may match so few steps by chance.
_MOST_DRIFT = np.array([0.6, 0.6, 0.6, np.inf])
_PHASE_OBEYED = 2 * MODEL_ERROR / 3  # a filter that ignores a ramp of phase is off by several times this

_INPUTS = (OPEN, uneven_input(0), uneven_input(1), Filter.passing(LINES % 5 == 0))
"""The last passes little light, and its lines hardly interfere. So it shows m2, and an amplifier."""

_FITTED = (
    *SHAPE,
    "amplifier_saturation",
    "amplifier_reserve_db",
    "broadband",
    "weak_axis",
    "input_filter.rad_per_db",
    "readout_filter.width_ghz",
)
_LASER_ERROR_GHZ = 1.0  # a profile's rows are this far apart, so nobody aims better
_READ_AGAIN = 6  # of the survey's 64 steps: more than chance spoils, on a bench that is worth using


@dataclass(frozen=True, eq=False)
class Guide:
    """The model of the bench as it is now."""

    model: Model
    is_surveyed: bool
    is_usable: bool = True
    """Whether it is close enough to correct readings for drift."""


def find_guide(
    stated: Model,
    settings: list[Setting],
    shares: Floats,
    read: Callable[[Sequence[Setting]], Floats],
    noise: Noise,
) -> Guide:
    """Returns the bench file's model after some drift, if that explains the opening's `shares`.

    Otherwise it surveys the bench with `read`, which gives shares too. `noise` is that of these steps.
    """
    for model in _either_sign(stated):
        drift, missed = fit_drift(model, settings, shares)
        if missed < _NEAR + _noise_of_a_split(noise) and (np.abs(drift) < _MOST_DRIFT).all():
            return Guide(model.moved(drift), is_surveyed=False)

    more = node_settings(_INPUTS, Notches(NODES, stated.ports))
    survey = Survey(more, read(more), stated.ports)
    priors = {name: USUAL_ERRORS[name] for name in _FITTED}
    parts = [_as_survey(settings, shares, stated.ports), survey]
    edges = _moved_edges(settings)
    if edges:  # without them, an uneven detector would pass for a laser that is off
        priors["laser_offset_ghz"] = _LASER_ERROR_GHZ
        parts.append(Survey(edges, read(edges), stated.ports))
    model = _fitted(stated, parts, noise, priors)
    if not _is_usable(model, survey, noise):
        # One bad reading must not cost the run its corrections. The new readings stand, whatever they are.
        misses = np.abs(model.read(survey.together) - survey.shares).max(axis=1)
        worst = np.argsort(misses)[-_READ_AGAIN:]
        survey.shares[worst] = read([more[number] for number in worst])
        model = _fitted(stated, parts, noise, priors)
    return Guide(model, is_surveyed=True, is_usable=_is_usable(model, survey, noise))


def _as_survey(settings: list[Setting], shares: Floats, ports: tuple[int, ...]) -> Survey:
    """The opening's steps that light no photodiode but the first two, since `shares` has only those."""
    is_known = [not np.isin(each.readout_filter.port, ports[2:]).any() for each in settings]
    on_every_port = np.pad(shares, [(0, 0), (0, len(ports[2:]))])
    return Survey(list(compress(settings, is_known)), on_every_port[is_known], ports)


def _fitted(stated: Model, parts: list[Survey], noise: Noise, priors: dict[str, float]) -> Model:
    """The nodes show the comb. Only the opening's steps have phase, and so tell it from its mirror image."""
    settings = [setting for part in parts for setting in part.settings]
    whole = Survey(settings, np.vstack([part.shares for part in parts]), stated.ports)
    return fit_model(stated, whole, whole.together.input_number, noise, priors, search=True).model


def _is_usable(model: Model, survey: Survey, noise: Noise) -> bool:
    return survey.misfit(model.read(survey.together), noise) < MODEL_ERROR


def obeys_phase(model: Model, drift_steps: list[Setting], shares: Floats, noise: Noise) -> bool:
    """Returns False if the step with a ramp of phase misses the model, and reads more like no ramp at all."""
    (part,) = (part for part, each in enumerate(drift_steps) if each.input_filter.phase_rad.any())
    ramp = drift_steps[part]
    flat = ramp._replace(input_filter=OPEN)
    read = comparable(Settings.of([ramp]), shares[[part]])
    if_obeyed, if_ignored = comparable(Settings.of([ramp, ramp]), model.read(Settings.of([ramp, flat])))
    missed = np.abs(read - if_obeyed).max()
    return bool(missed < max(_PHASE_OBEYED + _noise_of_a_split(noise), np.abs(read - if_ignored).max()))


def _moved_edges(settings: list[Setting]) -> list[Setting]:
    """Returns the steps that have the readout filter's edges on the lines, with those moved to each side.

    Nothing else shows how steep the edges are, and that sets how far the laser seems to drift.
    """
    return [
        Setting(each.input_filter, replace(each.readout_filter, shift_ghz=shift_ghz))
        for each in settings
        if np.isfinite(each.readout_filter.window_ghz)
        for shift_ghz in (each.readout_filter.shift_ghz / 2, each.readout_filter.shift_ghz * 3 / 2)
    ]


def _noise_of_a_split(noise: Noise) -> float:
    """The most that noise adds to a step which splits the light in two, as a share of the open reading."""
    return float(SIGMAS * np.hypot(noise.sigma(0.5), noise.sigma(1.0) / 2))


def _either_sign(model: Model) -> list[Model]:
    """No manual gives the sign of a filter's phase."""
    first = model.parameters.input_filter
    reversed_first = first.model_copy(update={"reversed_phase": not first.reversed_phase})
    return [model, model.changed(input_filter=reversed_first)]
