"""Fitting the model to the bench as a first sitting finds it, so that a run can lean on it uncalibrated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labelm.acquisition.drift import fit_drift
from labelm.arrays import Floats
from labelm.optics import NODES, OPEN, Model, Notches, Setting
from labelm.optics.fitting import Survey, comb_settings, rough_modulators, uneven_input, with_modulators

_NEAR_SHARE = 0.015
_USABLE_MISFIT = 0.12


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
    drift, missed = fit_drift(stated, settings, shares[:, :2])
    if missed < _NEAR_SHARE:
        return Guide(stated.moved(drift), is_surveyed=False)
    notches = Notches(NODES, stated.ports).filters
    more = comb_settings(stated.ports[0]) + [
        Setting(first, each) for first in (OPEN, uneven_input(0)) for each in notches
    ]
    survey = Survey(more, read(more), stated.ports)
    model = with_modulators(stated, rough_modulators(stated, survey))
    return Guide(
        model, is_surveyed=True, is_usable=survey.misfit(model.read(survey.together)) < _USABLE_MISFIT
    )
