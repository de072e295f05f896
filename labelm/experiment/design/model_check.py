"""Before the model stands in for any training row, hold it against the bench, with phase."""

from dataclasses import replace

import numpy as np

from labelm.acquisition import Readings, Station
from labelm.acquisition.detectors import parameters_in_the_nodes
from labelm.acquisition.drift import model_from, model_text
from labelm.arrays import Floats, Ints
from labelm.optics import NODES, Filter, Masks, Model, Notches, Setting, Survey
from labelm.optics.fitting import Observed, Refinement, Unknowns
from labelm.optics.masks import amplitude_at, written_lines
from labelm.optics.survey_fit import fit_model
from labelm.session import Session, layout

_CHECKS = 2  # patterns that judge the model; each costs a whole row's settles
_FITTED = 12  # patterns for a fit: about three readings for each of its unknowns
# Misfits, as relative norms. Masks are trained to take the rough one when they only decide.
ROUGH_MISFIT = 0.07
CLOSE_MISFIT = 0.02
_USUAL_MISS = 1e-3  # of a reading, by a model that is right but for the drift
_USUAL_DRIFT = np.array([0.2, 0.2, 0.3, 0.3])  # from one day to the next, by cause
_PATTERN_STREAM = 23


def check_model(station: Station, nodes: Ints, *, closely: bool) -> layout.ModelCheck:
    """Read a few random patterns. If the model misses them, fit it to more, and try it on the first again.

    The patterns come from the seed, and from no row of the table. With an analyser the model is always
    fitted: that takes a few sweeps, and no bench file holds the analyser's response to each line.
    """
    has_analyser = station.config.bench.spectrometer is not None
    notches = Notches(np.union1d(nodes, NODES), station.ports[:1] if has_analyser else station.ports)
    tolerance = CLOSE_MISFIT if closely else ROUGH_MISFIT
    patterns = station.decide(layout.PATTERNS, lambda: _patterns(station)).fields(np.zeros((1, 0)))[0]
    measurements = [[Setting(first, each) for each in notches.filters] for first in Filter.writing(patterns)]

    def read(numbers: range) -> tuple[Survey, Readings]:
        some = [measurements[number] for number in numbers]
        readings = station.measure("model check", some, numbers, by_sweep=True)
        shares = (readings.shares / readings.light[:, None, None]).reshape(-1, len(station.ports))
        return Survey([setting for each in some for setting in each], shares, station.ports), readings

    def judge(model: Model, *, is_fitted: bool) -> layout.ModelCheck:
        survey = _at_baseline(model, *checks)
        error = survey.misfit(model.read(survey.together), station.noise)
        return layout.ModelCheck(error, tolerance, model_text(model), is_fitted)

    checks = read(range(_CHECKS))
    first = station.decide(
        layout.MODEL_CHECK.of(0), lambda: judge(_placed(station, *checks), is_fitted=False)
    )
    if first.accepted and not closely and not has_analyser:
        return first
    more = read(range(_CHECKS, _CHECKS + _FITTED))
    if station.planning:
        return first
    station.announce("fitting the model")
    return station.decide(
        layout.MODEL_CHECK.of(1),
        lambda: judge(_fitted(station, checked_model(station, first), *more), is_fitted=True),
    )


def checked_model(station: Station, check: layout.ModelCheck) -> Model:
    """Returns the model that this check judged, as the bench was at the baseline."""
    return model_from(station.config.bench, layout.Baseline(np.empty(0), check.parameters))


def check_of_the_nodes(session: Session) -> layout.ModelCheck | None:
    """Returns the check after the fit if there was one, or else the first."""
    return session.find(layout.MODEL_CHECK.of(1)) or session.find(layout.MODEL_CHECK.of(0))


def last_check(session: Session) -> layout.ModelCheck | None:
    """Returns the final verdict. A model that misses the nodes may still have passed by its outputs."""
    return session.find(layout.MODEL_CHECK.of(2)) or check_of_the_nodes(session)


def _patterns(station: Station) -> Masks:
    """Masks with no input, as uneven as trained ones."""
    rng = np.random.default_rng([station.config.seed, _PATTERN_STREAM])
    lines = written_lines(station.config.bench.expected)
    shape = 1, _CHECKS + _FITTED, len(lines)
    phase_rad = rng.uniform(-1.5, 1.5, shape).cumsum(axis=2)
    return Masks(lines, phase_rad, amplitude_at(rng.normal(1.5, 1.5, shape[1:])))


def _at_baseline(model: Model, survey: Survey, readings: Readings) -> Survey:
    if not readings.drift.any():
        return survey
    drift: Floats = np.repeat(readings.drift, readings.shares.shape[1], axis=0)
    slopes = model.slopes(lambda moved: moved.read(survey.together))
    return replace(survey, shares=survey.shares - np.einsum("sc,csp->sp", drift, slopes))


def _placed(station: Station, survey: Survey, readings: Readings) -> Model:
    """After the drift that fits best. The opening's steps have no phase, and so tell θ poorly."""
    if station.planning:
        return station.model
    survey = _at_baseline(station.model, survey, readings)
    shares = survey.shares[survey.is_lit]
    observed = Observed(shares, np.full_like(shares, _USUAL_MISS), survey.predict)
    unknowns = Unknowns.drift(_USUAL_DRIFT)
    starts = (station.config.bench.expected, station.model)
    fits = [Refinement(start, observed, unknowns, robust=False).solve() for start in starts]
    return min(fits, key=lambda fit: fit.cost).model


def _fitted(station: Station, model: Model, survey: Survey, readings: Readings) -> Model:
    """No search is needed: the opening has found the comb."""
    # This fit leaves the laser alone, and the references place that better than a model that misses.
    model = model.changed(laser_offset_ghz=station.model.parameters.laser_offset_ghz)
    survey = _at_baseline(model, survey, readings)
    pattern = survey.together.input_number
    priors = parameters_in_the_nodes(station.config.bench)
    fitted = fit_model(model, survey, pattern, station.noise, priors, search=False).model
    return _alike_on_every_port(fitted) if station.config.bench.spectrometer else fitted


def _alike_on_every_port(model: Model) -> Model:
    """An analyser's ports are only calculated, so the first one's line losses hold for all."""
    readout = model.parameters.readout_filter
    loss_db = np.asarray(readout.line_loss_db)[[0] * len(model.ports)]
    return model.changed(readout_filter=readout.model_copy(update={"line_loss_db": loss_db}))
