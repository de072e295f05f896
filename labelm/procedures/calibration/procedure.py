"""The calibration from start to end."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from labelm.acquisition import Bench
from labelm.config import FILTERS, ModelConfig
from labelm.optics import NODES, FilterParameters, Grid, Model, Notches, Parameters
from labelm.optics.fitting import MODULATORS, Survey
from labelm.procedures.calibration.edges import measure_edge
from labelm.procedures.calibration.findings import model_findings, settle_finding
from labelm.procedures.calibration.fit import Fit, fit_survey
from labelm.procedures.calibration.levels import Levels, measure_attenuation_error, measure_levels
from labelm.procedures.calibration.raw_steps import RawSteps
from labelm.procedures.calibration.settling import find_patience, measure_settling
from labelm.procedures.calibration.survey import Surveyor
from labelm.session import layout

Result = TypeVar("Result")
_REREADINGS = 3
_LEAST_DEPTH = 0.3
_WORST_MISFIT = 0.03
_WORST_LINE_LOSS_DB = 0.7
_RANGES: dict[str, tuple[float, float]] = {
    "compression1": (0, 0.9),
    "compression2": (0, 0.9),
    "photodiode_droop": (0, 0.5),
}
_RANGES |= {"residual_am": (-0.2, 0.2), "epsilon2": (0, 0.5), "dispersion_rad": (-1, 1), "phi2_rad": (-7, 7)}


def calibration(bench: Bench) -> dict[str, Any]:
    steps, config = RawSteps(bench), bench.config.bench
    patient_s = steps.wait_s = find_patience(steps)
    levels = bench.repeating(partial(measure_levels, steps))
    settling = _for_each_filter(steps, partial(measure_settling, levels=levels, patient_s=patient_s))
    too_soon = any(settling[role].needed_s > getattr(config, role).settle_ms / 1000 for role in FILTERS)
    steps.wait_s = max(each.proposed_s for each in settling.values()) if too_soon else None
    slopes = _for_each_filter(steps, partial(measure_attenuation_error, levels=levels))
    first, second = (edges := _for_each_filter(steps, partial(measure_edge, levels=levels))).values()
    survey, batch = (surveyor := Surveyor(steps, levels, edges)).survey()
    if bench.planning:
        return {}

    bench.announce("fitting")
    offset_ghz = second.laser_ghz - first.laser_ghz
    filters = {
        role: FilterParameters.model_construct(
            width_ghz=edges[role].width_ghz,
            offset_ghz=its_offset_ghz,
            attenuation_error=slopes[role][0],
            step_db=0.0,
        )
        for role, its_offset_ghz in zip(FILTERS, (0.0, offset_ghz), strict=True)
    }
    first_grid, second_grid = (Grid(edge.laser_ghz, config.rf.frequency_ghz) for edge in edges.values())
    start = Model(
        Parameters().model_copy(update=filters), first.laser_ghz, first_grid, second_grid, bench.ports
    )
    fit_to = partial(
        fit_survey, start, batch=batch, noise_relative=levels.noise_relative, noise_floor=levels.noise_floor
    )
    fit = fit_to(survey)
    for number in range(_REREADINGS):
        if not len(outliers := bench.decide(f"outliers {number}", partial(np.array, fit.outliers))):
            break
        again = surveyor.read_again(survey, outliers)
        if np.allclose(
            again.shares, survey.shares, rtol=0.01, atol=1e-4
        ):  # the model is at fault, not the light
            break
        survey, fit = again, fit_to(again)

    errors = fit.errors | {f"{role}.attenuation_error": slopes[role][1] for role in FILTERS}
    errors |= {
        "laser_ghz": first.laser_error_ghz,
        "offset_ghz": np.hypot(first.laser_error_ghz, second.laser_error_ghz),
    }
    facts: dict[str, Any] = {
        "laser_thz": round(first.laser_ghz / 1000, 5),
        "model": _model_block(config.rf.power_dbm, levels, fit, settling),
        "uncertainty": errors,
        "misfit": survey.misfit(fit.fitted),
        "settle": {
            role: {"needed_ms": 1000 * each.needed_s, "proposed_ms": round(1000 * each.proposed_s)}
            for role, each in settling.items()
        },
        "settle_time_settles": steps.taken["settle time"] + steps.taken["settle time again"],
    }
    facts["findings"] = list(model_findings(facts))
    for role, each in settling.items():
        facts["findings"].append(settle_finding(role, getattr(config, role).settle_ms, each))
        bench.store(layout.SETTLING.of(role), each)
    bench.store(layout.FIT, _curves(survey, fit))
    if refusal := _refusal(facts["model"], facts["misfit"], config.expected.parameters.m2):
        bench.note(refusal)
    return facts | {"refusal": refusal}


def _for_each_filter(steps: RawSteps, measure: Callable[[RawSteps, str], Result]) -> dict[str, Result]:
    return {role: steps.bench.repeating(partial(measure, steps, role)) for role in FILTERS}


def _curves(survey: Survey, fit: Fit) -> layout.FitCurves:
    notches = Notches(NODES, survey.ports)
    comb, hidden = (slice(len(NODES)), 0), (len(NODES) + notches.step, notches.photodiode)
    return layout.FitCurves(
        NODES, survey.shares[comb], fit.fitted[comb], survey.shares[hidden], fit.fitted[hidden]
    )


def _model_block(
    power_dbm: float, levels: Levels, fit: Fit, settling: dict[str, layout.Settling]
) -> dict[str, Any]:
    """Of the new bench file."""
    known = fit.model.parameters
    model: dict[str, Any] = {name: round(getattr(known, name), 4) for name in MODULATORS}
    model |= {
        name: round(float(np.clip(getattr(known, name), *its)), 5) + 0.0 for name, its in _RANGES.items()
    }
    model |= {"at_power_dbm": power_dbm, "calibrated": True, "knows_phase": fit.knows_phase}
    model["line_phase_rad"] = (np.round(np.array(known.line_phase_rad), 3) + 0.0).tolist()
    for role in FILTERS:
        its = getattr(known, role)
        model[role] = {
            "width_ghz": min(round(float(its.width_ghz), 2), 40),
            "offset_ghz": round(its.offset_ghz, 2),
            "attenuation_error": round(its.attenuation_error, 4),
            "settle_ms": round(1000 * settling[role].needed_s, 1),
            "line_loss_db": (np.round(its.line_loss_db, 3) + 0.0).tolist(),
        }
    # Only the product of the losses and a photodiode's gain shows in a reading.
    loss_db = sum(getattr(ModelConfig(), role).insertion_loss_db for role in FILTERS)
    return model | {
        "gains": [float(f"{gain:.4g}") for gain in levels.open * 10 ** (loss_db / 10)],
        "dark": [float(f"{dark:.4g}") for dark in levels.dark],
        "saturation": None,
        "noise_relative": float(f"{levels.noise_relative:.2g}"),
        "noise_floor": float(f"{levels.noise_floor:.2g}"),
    }


def _refusal(model: dict[str, Any], misfit: float, stated_m2: float) -> str | None:
    loss_db = float(np.sqrt(np.mean(np.vstack([model[role]["line_loss_db"] for role in FILTERS]) ** 2)))
    if model["m1"] < _LEAST_DEPTH:
        return "There is no comb. Check that the RF is on and reaches the first modulator."
    if model["m2"] < _LEAST_DEPTH <= stated_m2:
        return (
            f"The second modulator hardly mixes (m2 is {model['m2']:.2f}). "
            "Check that the RF reaches it. For a control experiment without it, add --set model.m2=0."
        )
    if misfit > _WORST_MISFIT or loss_db > _WORST_LINE_LOSS_DB:
        return (
            f"The fit is poor: it misses the readings by {misfit:.1%} (at most {_WORST_MISFIT:.0%}), "
            f"with line losses of {loss_db:.2f} dB (at most {_WORST_LINE_LOSS_DB}). Check rf.frequency_ghz, "
            "the polarisation, and that the laser and the RF are steady and warm."
        )
    return None
