"""The calibration from start to end."""

from functools import partial
from typing import Any

import numpy as np

from labelm.acquisition import Bench, NotRecordedError
from labelm.arrays import Ints
from labelm.config import FILTERS, BenchConfig, ModelConfig
from labelm.optics import NODES, PARAMETERS, Grid, Model, Notches, Parameters, Survey
from labelm.optics.parameters import nested, with_values
from labelm.procedures.calibration.edges import measure_edge
from labelm.procedures.calibration.findings import good_for, misfit_finding, model_findings, settle_finding
from labelm.procedures.calibration.fit import SurveyFit, fit_survey
from labelm.procedures.calibration.levels import Levels, measure_levels
from labelm.procedures.calibration.raw_steps import RawSteps
from labelm.procedures.calibration.settling import find_patience, measure_settling
from labelm.procedures.calibration.survey import Surveyor
from labelm.session import layout

_REREADINGS = 3  # rounds of reading outliers again; a passing fault is over after one
_LEAST_DEPTH = 0.3  # below it, a modulator moves less than 5 % of the light to other lines


def calibration(bench: Bench) -> dict[str, Any]:
    """Measures the bench, fits the model, and returns the figures for the summary and the new bench file."""
    config = bench.config.bench
    steps = RawSteps(bench)
    patient_s = find_patience(steps)
    steps.wait_s = patient_s
    levels = bench.repeating(partial(measure_levels, steps, patient_s))
    steps.readings = levels.noise.readings
    edges = {role: bench.repeating(partial(measure_edge, steps, role, levels)) for role in FILTERS}
    settling = {role: _settling(steps, role, levels, edges[role], patient_s) for role in FILTERS}
    too_soon = any(settling[role].needed_s > getattr(config, role).settle_ms / 1000 for role in FILTERS)
    steps.wait_s = max(each.proposed_s for each in settling.values()) if too_soon else None
    surveyor = Surveyor(steps, levels, edges)
    survey, batch = surveyor.survey()
    if bench.planning:
        return {}

    # The filters' own stages have measured these. The fit finds the rest.
    first, second = edges.values()
    measured: dict[str, float] = {}
    errors = {
        "laser_ghz": first.laser_error_ghz,
        "offset_ghz": float(np.hypot(first.laser_error_ghz, second.laser_error_ghz)),
    }
    for role in FILTERS:
        measured[f"{role}.width_ghz"] = edges[role].width_ghz
        measured[f"{role}.offset_ghz"] = edges[role].laser_ghz - first.laser_ghz
        measured[f"{role}.step_db"] = 0.0  # steps would hide small changes from the fit

    bench.announce("fitting")
    start = _starting_model(config, edges, measured)
    survey, fit = _fit_rereading_outliers(bench, surveyor, start, survey, batch, levels)
    misfit = survey.misfit(fit.fitted, levels.noise)
    facts: dict[str, Any] = {
        "laser_thz": round(first.laser_ghz / 1000, 5),
        "model": _model_block(config.rf.power_dbm, levels, fit, settling),
        "uncertainty": fit.errors | errors,
        "misfit": misfit,
        "good_for": good_for(misfit),
        "effects": fit.seen,
        "readings_a_settle": levels.noise.readings,
        "settle": {
            role: {"needed_ms": 1000 * each.needed_s, "proposed_ms": round(1000 * each.proposed_s)}
            for role, each in settling.items()
        },
        "settle_time_settles": steps.taken["settle time"] + steps.taken["settle trials"],
    }
    facts["findings"] = list(model_findings(facts))
    for role, each in settling.items():
        facts["findings"].append(settle_finding(role, getattr(config, role).settle_ms, each))
        bench.store(layout.SETTLING.of(role), each)
    facts["findings"].append(misfit_finding(misfit))
    bench.store(layout.FIT, _curves(survey, fit))
    refusal = _refusal(facts["model"], config.expected.parameters.m2)
    if refusal:
        bench.note(refusal)
    return facts | {"refusal": refusal}


def _settling(
    steps: RawSteps, role: str, levels: Levels, edge: layout.Edge, patient_s: float
) -> layout.Settling:
    """A replay whose log lacks these trials keeps the result that its session holds."""
    try:
        return steps.bench.repeating(partial(measure_settling, steps, role, levels, edge, patient_s))
    except NotRecordedError:
        stored = steps.bench.find(layout.SETTLING.of(role))
        if stored is None:
            raise
        return stored


def _starting_model(config: BenchConfig, edges: dict[str, layout.Edge], measured: dict[str, float]) -> Model:
    """It takes nothing from the bench file's `model`, which may be far off."""
    input_grid = Grid(edges["input_filter"].laser_ghz, config.rf.frequency_ghz)
    readout_grid = Grid(edges["readout_filter"].laser_ghz, config.rf.frequency_ghz)
    parameters = with_values(Parameters(), measured)
    return Model(parameters, input_grid.laser_ghz, input_grid, readout_grid, config.read_ports)


def _fit_rereading_outliers(
    bench: Bench, surveyor: Surveyor, start: Model, survey: Survey, batch: Ints, levels: Levels
) -> tuple[Survey, SurveyFit]:
    fit = fit_survey(start, survey, batch, levels.noise)
    for number in range(_REREADINGS):
        outliers = bench.decide(f"outlying settings {number}", partial(np.array, fit.outliers))
        if not len(outliers):
            break
        again = surveyor.read_again(survey, outliers)
        moved = np.linalg.norm(again.shares[outliers] - survey.shares[outliers], axis=1)
        if (moved <= np.linalg.norm(again.shares[outliers] - fit.fitted[outliers], axis=1)).all():
            break  # they read nearer to before than to the fit, so the model is at fault and not the light
        survey = again
        fit = fit_survey(start, survey, batch, levels.noise)
    return survey, fit


def _curves(survey: Survey, fit: SurveyFit) -> layout.FitCurves:
    notches = Notches(NODES, survey.ports)
    comb = (slice(len(NODES)), 0)
    hidden = (len(NODES) + notches.step, notches.photodiode)
    return layout.FitCurves(
        NODES, survey.shares[comb], fit.fitted[comb], survey.shares[hidden], fit.fitted[hidden]
    )


def _model_block(
    power_dbm: float, levels: Levels, fit: SurveyFit, settling: dict[str, layout.Settling]
) -> dict[str, Any]:
    """The measured keys of the new bench file's `model`."""
    written = {
        name: parameter.as_written(parameter.value_in(fit.model.parameters))
        for name, parameter in PARAMETERS.items()
        if parameter.digits is not None
    }
    model = nested(written)
    model |= {"at_power_dbm": power_dbm, "calibrated": True, "knows_phase": fit.knows_phase}
    for role in FILTERS:
        model[role]["settle_ms"] = round(1000 * settling[role].needed_s, 1)
    # Only the product of the losses and a photodiode's gain shows in a reading.
    loss_db = sum(getattr(ModelConfig(), role).insertion_loss_db for role in FILTERS)
    return model | {
        "gains": [float(f"{gain:.4g}") for gain in levels.open * 10 ** (loss_db / 10)],
        "dark": [float(f"{dark:.4g}") for dark in levels.dark],
        "saturation": None,
        "noise_relative": float(f"{levels.noise.relative:.2g}"),
        "noise_floor": float(f"{levels.noise.floor:.2g}"),
    }


def _refusal(model: dict[str, Any], stated_m2: float) -> str | None:
    """Only a bench that is broken gets no bench file."""
    if model["m1"] < _LEAST_DEPTH:
        return "There is no comb. Check that the RF is on and reaches the first modulator."
    if model["m2"] < _LEAST_DEPTH <= stated_m2:
        return (
            f"The second modulator hardly mixes (m2 is {model['m2']:.2f}). "
            "Check that the RF reaches it. For a control experiment without it, add --set model.m2=0."
        )
    return None
