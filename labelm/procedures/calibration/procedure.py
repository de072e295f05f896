"""The calibration from start to end."""

from functools import partial
from typing import Any

import numpy as np

from labelm.acquisition import Analysis, Finding, NotRecordedError, Station
from labelm.acquisition.checks import LEAST_M1, NO_COMB, mixing_finding
from labelm.acquisition.detectors import is_seen_in_a_sweep, parameters_in_the_nodes
from labelm.acquisition.mending import mend_lines, to_mend
from labelm.arrays import Ints
from labelm.config import FILTERS, BenchConfig, ModelConfig
from labelm.optics import NODES, PARAMETERS, Grid, Model, Notches, Parameters, Settings, Survey
from labelm.optics.parameters import PERFECT, USUAL_ERRORS, nested, supported_values, with_values
from labelm.optics.survey_fit import SurveyFit, fit_model
from labelm.procedures.calibration.edges import measure_edge
from labelm.procedures.calibration.findings import (
    analyser_finding,
    by_line,
    good_for,
    misfit_finding,
    model_findings,
    settle_finding,
)
from labelm.procedures.calibration.levels import Levels, measure_levels
from labelm.procedures.calibration.raw_steps import RawSteps
from labelm.procedures.calibration.settling import find_patience, measure_settling
from labelm.procedures.calibration.survey import Surveyor
from labelm.results import Calibrated, Findings, Settle
from labelm.session import layout

_REREADINGS = 3  # rounds of reading outliers again; a passing fault is over after one


def calibration(station: Station, analysis: Analysis) -> Findings:
    """Measures the bench, fits the model, and returns the figures for the summary and the new bench file.

    Photodiodes measure the filters, since they read sooner and see what the readout filter does. An analyser
    reads the survey, and on a bench without photodiodes the input filter too.
    """
    config = station.config.bench
    roles = FILTERS if config.has_photodiodes else FILTERS[:1]
    steps = RawSteps(station, by_sweep=not config.has_photodiodes)
    patient_s = find_patience(steps)
    steps.wait_s = patient_s
    steps.take_up_again()
    levels = _levels(steps, patient_s)
    edges = {role: station.repeating(partial(measure_edge, steps, role, levels)) for role in roles}
    settling = {role: _settling(steps, role, levels, edges[role], patient_s) for role in roles}
    too_soon = any(settling[role].needed_s > getattr(config, role).settle_ms / 1000 for role in roles)

    node_steps = steps
    node_levels = levels
    if config.spectrometer and config.has_photodiodes:
        node_steps = RawSteps(station, by_sweep=True)
        node_levels = _levels(node_steps, patient_s)
    node_steps.wait_s = max(each.proposed_s for each in settling.values()) if too_soon else None
    surveyor = Surveyor(node_steps, node_levels, edges)
    survey, batch = surveyor.survey()
    on_lines, in_gaps = surveyor.with_gaps()
    if station.planning:
        return Findings()

    station.announce("fitting")
    of_the_filters, errors = _from_the_edges(edges)
    start = _starting_model(config, edges, of_the_filters, survey.ports)
    survey, fit = _fit_rereading_outliers(station, surveyor, start, survey, batch, node_levels)
    misfit = survey.misfit(fit.fitted, node_levels.noise)
    uses = good_for(misfit)
    # A fit that is good for nothing has failed, and its figures and their errors mean nothing.
    fitted = _fitted_values(config, fit, of_the_filters) if uses else {}
    curves = _curves(survey, fit)
    calibrated = Calibrated(
        laser_thz=round(edges["input_filter"].laser_ghz / 1000, 5),
        model=_model_block(config, levels, fitted, of_the_filters, settling, knows_phase=fit.knows_phase),
        uncertainty={name: error for name, error in fit.errors.items() if name in fitted} | errors,
        misfit=misfit,
        good_for=uses,
        effects=[name for name in fit.seen if name in fitted],
        line_power=by_line(NODES, curves.comb_measured),
        readings_a_settle=levels.noise.readings,
        settle={
            role: Settle(needed_ms=1000 * each.needed_s, proposed_ms=round(1000 * each.proposed_s))
            for role, each in settling.items()
        },
        settle_time_settles=steps.taken["settle time"] + steps.taken["settle trials"],
    )
    findings = list(model_findings(calibrated))
    if config.spectrometer and fitted:
        findings.append(analyser_finding(config, fit.model))
    for role, each in settling.items():
        findings.append(settle_finding(role, getattr(config, role).settle_ms, each))
        analysis.stored[layout.SETTLING.of(role)] = each
    analysis.stored[layout.FIT] = curves
    if np.isnan(in_gaps):  # a replay whose log lacks these steps
        on_lines, in_gaps = fit.model.read(Settings.of(surveyor.gap_settings))[:, 0]
    mixing = mixing_finding(on_lines, in_gaps, config.expected, node_levels.noise)
    refusal = _refusal(fitted, config.expected, mixing)
    if refusal:
        analysis.notes.append(refusal)
    else:
        findings += [misfit_finding(misfit), *mend_lines(to_mend(fitted, config))]
    return Findings(calibrated=calibrated, findings=findings, refusal=refusal)


def _levels(steps: RawSteps, patient_s: float) -> Levels:
    """From here on, `steps` averages as many readings as the noise asks for."""
    levels = steps.station.repeating(partial(measure_levels, steps, patient_s))
    steps.readings = levels.noise.readings
    return levels


def _from_the_edges(edges: dict[str, layout.Edge]) -> tuple[dict[str, float], dict[str, float]]:
    """Returns the parameters that the filters' own stages have measured, and their standard errors."""
    first = edges["input_filter"]
    measured: dict[str, float] = {}
    for role, edge in edges.items():
        measured[f"{role}.width_ghz"] = edge.width_ghz
        measured[f"{role}.offset_ghz"] = edge.laser_ghz - first.laser_ghz
        measured[f"{role}.step_db"] = 0.0  # steps would hide small changes from the fit
    errors = {"laser_ghz": first.laser_error_ghz}
    if "readout_filter" in edges:
        errors["offset_ghz"] = float(np.hypot(first.laser_error_ghz, edges["readout_filter"].laser_error_ghz))
    return measured, errors


def _settling(
    steps: RawSteps, role: str, levels: Levels, edge: layout.Edge, patient_s: float
) -> layout.Settling:
    """A replay whose log lacks these trials keeps the result that its session holds."""
    try:
        return steps.station.repeating(partial(measure_settling, steps, role, levels, edge, patient_s))
    except NotRecordedError:
        stored = steps.station.find(layout.SETTLING.of(role))
        if stored is None:
            raise
        return stored


def _starting_model(
    config: BenchConfig,
    edges: dict[str, layout.Edge],
    of_the_filters: dict[str, float],
    ports: tuple[int, ...],
) -> Model:
    """It takes nothing from the bench file's `model`, which may be far off."""
    input_grid = Grid(edges["input_filter"].laser_ghz, config.rf.frequency_ghz)
    parameters = with_values(Parameters(), of_the_filters)
    if config.spectrometer:  # the survey's readout filters were calculated
        readout_grid = input_grid
        parameters = parameters.model_copy(update={"readout_filter": PERFECT.readout_filter})
    else:
        readout_grid = Grid(edges["readout_filter"].laser_ghz, config.rf.frequency_ghz)
    return Model(parameters, input_grid.laser_ghz, input_grid, readout_grid, ports)


def _fit_rereading_outliers(
    station: Station, surveyor: Surveyor, start: Model, survey: Survey, batch: Ints, levels: Levels
) -> tuple[Survey, SurveyFit]:
    priors = parameters_in_the_nodes(station.config.bench)
    fit = fit_model(start, survey, batch, levels.noise, priors, search=True)
    for number in range(_REREADINGS):
        outliers = station.decide(
            layout.DECISION.of(f"outlying settings {number}"), partial(np.array, fit.outliers)
        )
        if not len(outliers):
            break
        again = surveyor.read_again(survey, outliers)
        moved = np.linalg.norm(again.shares[outliers] - survey.shares[outliers], axis=1)
        if (moved <= np.linalg.norm(again.shares[outliers] - fit.fitted[outliers], axis=1)).all():
            break  # they read nearer to before than to the fit, so the model is at fault and not the light
        survey = again
        fit = fit_model(start, survey, batch, levels.noise, priors, search=True)
    return survey, fit


def _curves(survey: Survey, fit: SurveyFit) -> layout.FitCurves:
    notches = Notches(NODES, survey.ports)
    comb = (slice(len(NODES)), 0)
    hidden = (len(NODES) + notches.step, notches.photodiode)
    return layout.FitCurves(
        NODES, survey.shares[comb], fit.fitted[comb], survey.shares[hidden], fit.fitted[hidden]
    )


def _fitted_values(config: BenchConfig, fit: SurveyFit, of_the_filters: dict[str, float]) -> dict[str, Any]:
    """By their dotted names. A sweep says nothing of the readout filter, whose edge has given its width."""
    names = [name for name in USUAL_ERRORS if is_seen_in_a_sweep(name) or not config.spectrometer]
    return _written(of_the_filters, "width_ghz") | supported_values(fit.model, names, fit.errors)


def _written(values: dict[str, float], key: str) -> dict[str, Any]:
    return {name: PARAMETERS[name].as_written(values[name]) for name in values if name.endswith(key)}


def _model_block(
    config: BenchConfig,
    levels: Levels,
    fitted: dict[str, Any],
    of_the_filters: dict[str, float],
    settling: dict[str, layout.Settling],
    *,
    knows_phase: bool,
) -> dict[str, Any]:
    """The measured keys of the new bench file's `model`."""
    model = nested(fitted | _written(of_the_filters, "offset_ghz"))
    model |= {"calibrated": bool(fitted), "knows_phase": bool(fitted) and knows_phase}
    if fitted:
        model["at_power_dbm"] = config.rf.power_dbm
    for role, each in settling.items():
        model[role]["settle_ms"] = round(1000 * each.needed_s, 1)
    if config.has_photodiodes:
        # Only the product of the losses and a photodiode's gain shows in a reading.
        loss_db = sum(getattr(ModelConfig(), role).insertion_loss_db for role in FILTERS)
        model["gains"] = [float(f"{gain:.4g}") for gain in levels.open * 10 ** (loss_db / 10)]
        model["dark"] = [float(f"{dark:.4g}") for dark in levels.dark]
        model["saturation"] = None
    return model | {
        "noise_relative": float(f"{levels.noise.relative:.2g}"),
        "noise_floor": float(f"{levels.noise.floor:.2g}"),
    }


def _refusal(fitted: dict[str, Any], stated: Model, mixing: Finding) -> str | None:
    """Only a bench that `check` refuses too gets no bench file."""
    if fitted.get("m1", LEAST_M1) < LEAST_M1 <= stated.parameters.m1:
        return NO_COMB
    return None if mixing.passed else f"The bench failed its mixing check: {mixing.text}"
