"""Before the model stands in for any training row, hold it against the bench, with phase."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from labelm.acquisition import Bench, Readings
from labelm.acquisition.drift import model_from, model_text
from labelm.arrays import Floats, Ints
from labelm.optics import CAUSES, NODES, Filter, Masks, Model, Notches, Setting
from labelm.optics.fitting import Survey
from labelm.optics.masks import written_lines
from labelm.optics.refining import Refining
from labelm.session import Session, layout

_CHECKS, _FITTED = 2, 12
_ROUGH, _CLOSE = 0.07, 0.02
"""Relative norms. Masks are trained to take the first when they only decide. All else needs the second."""
_USUAL_MISS, _USUAL_DRIFT = 1e-3, np.array([0.2, 0.2, 0.3, 0.3])
_COARSE_NOISE = (0.03, 1e-3)  # relative, and the floor
_STREAM = 23


def check_model(bench: Bench, nodes: Ints, *, closely: bool) -> layout.ModelCheck:
    """Read a few random patterns. If the model misses them, fit it to more, and try it on the first again.

    The patterns come from the seed, and from no row of the table.
    """
    notches, tolerance = Notches(np.union1d(nodes, NODES), bench.ports), _CLOSE if closely else _ROUGH
    patterns = bench.decide(layout.PATTERNS, lambda: _patterns(bench)).fields(np.zeros((1, 0)))[0]
    measurements = [[Setting(first, each) for each in notches.filters] for first in Filter.writing(patterns)]

    def read(numbers: range) -> tuple[Survey, Readings]:
        some = [measurements[number] for number in numbers]
        readings = bench.measure("model check", some, numbers)
        shares = (readings.shares / readings.light[:, None, None]).reshape(-1, len(bench.ports))
        return Survey([setting for each in some for setting in each], shares, bench.ports), readings

    def judge(model: Model, *, is_fitted: bool) -> layout.ModelCheck:
        survey = _at_baseline(model, *checks)
        error = survey.misfit(model.read(survey.together))
        return layout.ModelCheck(error, tolerance, model_text(model), is_fitted)

    checks = read(range(_CHECKS))
    first = bench.decide(layout.MODEL_CHECK.of(0), lambda: judge(_placed(bench, *checks), is_fitted=False))
    if first.accepted and not closely:
        return first
    more = read(range(_CHECKS, _CHECKS + _FITTED))
    if bench.planning:
        return first
    bench.announce("fitting the model")
    return bench.decide(
        layout.MODEL_CHECK.of(1),
        lambda: judge(_fitted(bench, checked_model(bench, first), *more), is_fitted=True),
    )


def checked_model(bench: Bench, check: layout.ModelCheck) -> Model:
    """At the baseline."""
    return model_from(bench.config.bench, layout.Baseline(np.empty(0), check.parameters))


def last_check(source: Bench | Session) -> layout.ModelCheck | None:
    return source.find(layout.MODEL_CHECK.of(1)) or source.find(layout.MODEL_CHECK.of(0))


def _patterns(bench: Bench) -> Masks:
    """Masks with no input, as uneven as trained ones."""
    rng, lines = (
        np.random.default_rng([bench.config.seed, _STREAM]),
        written_lines(bench.config.bench.expected),
    )
    shape = 1, _CHECKS + _FITTED, len(lines)
    return Masks(lines, rng.uniform(-1.5, 1.5, shape).cumsum(axis=2), rng.normal(1.5, 1.5, shape))


def _at_baseline(model: Model, survey: Survey, readings: Readings) -> Survey:
    if not readings.drift.any():
        return survey
    drift: Floats = np.repeat(readings.drift, readings.shares.shape[1], axis=0)
    slopes = model.slopes(lambda moved: moved.read(survey.together))
    return replace(survey, shares=survey.shares - np.einsum("sc,csp->sp", drift, slopes))


def _placed(bench: Bench, survey: Survey, readings: Readings) -> Model:
    """After the drift that fits best. The opening's steps have no phase, and so tell θ poorly."""
    if bench.planning:
        return bench.model
    still, fits = _at_baseline(bench.model, survey, readings), []

    def miss(drift: Floats, start: Model) -> Floats:
        off = (start.moved(drift).read(still.together) - still.shares)[still.is_lit]
        return np.concatenate([off / _USUAL_MISS, drift / _USUAL_DRIFT])

    for start in (bench.config.bench.expected, bench.model):
        fit = least_squares(miss, np.zeros(len(CAUSES)), args=(start,), ftol=1e-3, max_nfev=20)
        fits.append((fit.cost, start.moved(fit.x)))
    return min(fits, key=lambda fit: fit[0])[1]


def _fitted(bench: Bench, model: Model, survey: Survey, readings: Readings) -> Model:
    """Coarsely at first, from the model and its mirror image: a fine fit takes large misses for outliers."""
    known, noise = model.parameters, bench.config.bench.model.effective()
    batch = np.arange(len(survey.settings)) // readings.shares.shape[1]

    def refined(start: Model, its_noise: tuple[float, float] = _COARSE_NOISE) -> tuple[float, Model]:
        refining = Refining(start, _at_baseline(start, survey, readings), batch, *its_noise)
        fit = refining.solve()
        return fit.cost, refining.model(fit.x)

    # This fit leaves the laser alone, and the references place that better than a model that misses.
    model = model.changed(laser_offset_ghz=bench.model.parameters.laser_offset_ghz)
    mirrored = model.changed(phi_rad=math.pi - known.phi_rad, theta_rad=-known.theta_rad)
    coarse = min(map(refined, (model, mirrored)), key=lambda fit: fit[0])[1]
    return refined(coarse, (noise.noise_relative, noise.noise_floor))[1]
