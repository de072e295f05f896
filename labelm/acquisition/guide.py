"""Fitting the model to the bench as a first sitting finds it, so that a run can lean on it uncalibrated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from labelm.acquisition.drift import comparable, fit_drift
from labelm.arrays import Floats
from labelm.optics import NODES, OPEN, Model, Notches, Setting, Settings
from labelm.optics.fitting import find_modulators
from labelm.optics.survey import Survey, comb_settings, uneven_input

_NEAR_SHARE = 0.025
_USABLE_MISFIT = 0.12
_PHASE_SHARE = 0.08


@dataclass(frozen=True, eq=False)
class Guide:
    """The model of the bench as it is now."""

    model: Model
    is_surveyed: bool
    is_usable: bool = True


def find_guide(
    stated: Model, settings: list[Setting], shares: Floats, read: Callable[[Sequence[Setting]], Floats]
) -> Guide:
    """From the opening's readings, if drift explains how they miss the bench file's model. Else from more."""
    model, missed = _nearest(stated, settings, shares)
    if missed < _NEAR_SHARE:
        return Guide(model, is_surveyed=False)
    notches = Notches(NODES, stated.ports).filters
    more = comb_settings(stated.ports[0])
    more += [Setting(first, each) for first in (OPEN, uneven_input(0)) for each in notches]
    survey = Survey(more, read(more), stated.ports)
    model = find_modulators(stated, survey)
    model = min(_either_sign(model), key=lambda each: _miss(each, settings, shares))
    return Guide(
        model, is_surveyed=True, is_usable=survey.misfit(model.read(survey.together)) < _USABLE_MISFIT
    )


def obeys_phase(model: Model, sentinel: list[Setting], shares: Floats) -> bool:
    return _miss(model, sentinel, shares) < _PHASE_SHARE


def _nearest(stated: Model, settings: list[Setting], shares: Floats) -> tuple[Model, float]:
    """No manual gives the sign of a filter's phase, so the other one is tried too."""
    for model in _either_sign(stated):
        drift, missed = fit_drift(model, settings, shares)
        if missed < _NEAR_SHARE:
            break
    return model.moved(drift), missed


def _either_sign(model: Model) -> list[Model]:
    first = model.parameters.input_filter
    return [
        model,
        model.changed(input_filter=first.model_copy(update={"reversed_phase": not first.reversed_phase})),
    ]


def _miss(model: Model, settings: list[Setting], shares: Floats) -> float:
    together = Settings.of(settings)
    return float(np.abs(comparable(together, model.read(together)) - comparable(together, shares)).max())
