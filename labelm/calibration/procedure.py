"""The calibration from start to end, through the same steps and runner as an experiment."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from labelm.arrays import Ints
from labelm.calibration.edges import measure_edge
from labelm.calibration.findings import model_findings, settle_finding
from labelm.calibration.fit import FilterFacts, Fit, fit_survey
from labelm.calibration.levels import Levels, measure_attenuation_error, measure_levels
from labelm.calibration.reader import FILTERS, Reader, Result
from labelm.calibration.settling import Settling, find_patience, measure_settling
from labelm.calibration.survey import read_again, take_survey
from labelm.config import Config, ModelConfig
from labelm.experiment import Outcome
from labelm.measuring import NotRecordedError, Recording, Sentinel
from labelm.optics import NODES, Grid
from labelm.session import Session, empty_log, flatten

_USUAL_STEPS = 330
_REREADINGS = 3
_LEAST_DEPTH = 0.3
_WORST_MISFIT = 0.03
_WORST_LINE_LOSS_DB = 0.7


@dataclass(frozen=True)
class _Outliers:
    entries: Ints


@dataclass(frozen=True)
class CalibrationPlan:
    config: Config
    bench_file: str
    """Where the new bench file is to go."""

    def new_session(self, *, dry_run: bool) -> Session:
        bench = self.config.bench
        contents = empty_log(len(bench.readout_filter.ports), _USUAL_STEPS, _USUAL_STEPS)
        contents |= flatten("decisions/sentinel", Sentinel.of(bench.modulation))
        return Session.new(
            "calibration", self.config, contents | {"@bench_file": self.bench_file}, dry_run=dry_run
        )


def run_calibration(meter: Recording) -> Outcome:
    try:
        return _calibrate(Reader(meter))
    except NotRecordedError:
        return Outcome({}, {}, ["The calibration is not finished, so there is nothing to fit."])


def _calibrate(reader: Reader) -> Outcome:
    bench, session = reader.bench, reader.meter.session
    patient_s = reader.wait_s = find_patience(reader)
    levels = reader.steadily(partial(measure_levels, reader))
    settling = _for_each_filter(reader, partial(measure_settling, levels=levels, patient_s=patient_s))
    too_soon = [role for role in FILTERS if settling[role].needed_s > getattr(bench, role).settle_ms / 1000]
    reader.wait_s = max(each.proposed_s for each in settling.values()) if too_soon else None
    slopes = _for_each_filter(reader, partial(measure_attenuation_error, levels=levels))
    edges = _for_each_filter(reader, partial(measure_edge, levels=levels))
    survey = take_survey(reader, levels, edges)

    reader.meter.progress.phase = "fitting"
    filters = [
        FilterFacts(Grid(edge.laser_ghz, bench.rf.frequency_ghz), edge.width_ghz, slopes[role][0])
        for role, edge in edges.items()
    ]
    fit = fit_survey(survey, reader.ports, filters, levels.noise_relative, levels.noise_floor)
    for number in range(_REREADINGS):
        if not len(
            entries := session.decide(
                f"outliers/{number}", _Outliers, partial(_Outliers, fit.outliers)
            ).entries
        ):
            break
        before, survey = survey, read_again(reader, levels, edges, survey, entries)
        if np.allclose(
            survey.share, before.share, rtol=0.01, atol=1e-4
        ):  # the model is at fault, not the light
            survey = before
            break
        fit = fit_survey(survey, reader.ports, filters, levels.noise_relative, levels.noise_floor)
    first, second = edges.values()
    offset_ghz = round(second.laser_ghz - first.laser_ghz, 2)
    model = _model(bench.rf.power_dbm, levels, fit, offset_ghz, slopes, settling)
    uncertainty = dict(
        zip(("m1", "m2", "epsilon", "phi_rad", "theta_rad"), fit.errors.tolist(), strict=False)
    )
    uncertainty |= {
        "laser_ghz": first.laser_error_ghz,
        "offset_ghz": np.hypot(first.laser_error_ghz, second.laser_error_ghz),
    }
    for role, width_error_ghz in zip(FILTERS, fit.errors[5:].tolist(), strict=True):
        uncertainty |= {f"{role}.width_ghz": width_error_ghz, f"{role}.attenuation_error": slopes[role][1]}
    facts: dict[str, Any] = {
        "laser_thz": round(first.laser_ghz / 1000, 5),
        "model": model,
        "uncertainty": uncertainty,
        "misfit": fit.misfit,
        "refusal": _refusal(fit, session.config.bench.modulation.m2),
        "settle": {
            role: {"needed_ms": 1000 * each.needed_s, "proposed_ms": round(1000 * each.proposed_s)}
            for role, each in settling.items()
        },
        "settle_time_settles": int((session.log.steps["phase"] == b"settle time").sum()),
    }
    facts["findings"] = list(model_findings(facts)) + [
        settle_finding(role, getattr(bench, role).settle_ms, each) for role, each in settling.items()
    ]
    comb, hidden = slice(len(NODES)), slice(len(NODES), 2 * len(NODES))
    curves = {"line": NODES, "comb_measured": survey.share[comb], "comb_fitted": fit.fitted[comb]}
    curves |= {"hidden_measured": survey.share[hidden], "hidden_fitted": fit.fitted[hidden]}
    return Outcome(facts, {"fit": curves, "settle": settling}, [facts["refusal"]] if facts["refusal"] else [])


def _for_each_filter(reader: Reader, measure: Callable[[Reader, str], Result]) -> dict[str, Result]:
    return {role: reader.steadily(partial(measure, reader, role)) for role in FILTERS}


def _model(
    power_dbm: float,
    levels: Levels,
    fit: Fit,
    offset_ghz: float,
    slopes: dict[str, tuple[float, float]],
    settling: dict[str, Settling],
) -> dict[str, Any]:
    """The `model` block of the new bench file."""
    model: dict[str, Any] = {name: round(value, 4) for name, value in asdict(fit.modulation).items()}
    model |= {"at_power_dbm": power_dbm, "calibrated": True}
    for role, width_ghz, losses_db in zip(
        FILTERS, fit.widths_ghz, np.split(fit.line_loss_db, [1]), strict=True
    ):
        model[role] = {
            "width_ghz": round(float(width_ghz), 2),
            "offset_ghz": offset_ghz if role == "readout_filter" else 0.0,
            "attenuation_error": round(slopes[role][0], 4),
            "settle_ms": round(1000 * settling[role].needed_s, 1),
            "line_loss_db": (np.round(losses_db, 3) + 0.0).tolist(),
        }
    # Only the product of the losses and a photodiode's gain shows in a reading.
    usual = ModelConfig()
    gains = levels.open * 10 ** (
        (usual.input_filter.insertion_loss_db + usual.readout_filter.insertion_loss_db) / 10
    )
    return model | {
        "gains": [float(f"{gain:.4g}") for gain in gains],
        "dark": [float(f"{dark:.4g}") for dark in levels.dark],
        "saturation": None,
        "noise_relative": float(f"{levels.noise_relative:.2g}"),
        "noise_floor": float(f"{levels.noise_floor:.2g}"),
    }


def _refusal(fit: Fit, stated_m2: float) -> str | None:
    loss_db = float(np.sqrt(np.mean(fit.line_loss_db**2)))
    if fit.modulation.m1 < _LEAST_DEPTH:
        return "There is no comb. Check that the RF is on and reaches the first modulator."
    if fit.modulation.m2 < _LEAST_DEPTH <= stated_m2:
        return (
            f"The second modulator hardly mixes (m2 is {fit.modulation.m2:.2f}). "
            "Check that the RF reaches it. For a control experiment without it, add --set model.m2=0."
        )
    if fit.misfit > _WORST_MISFIT or loss_db > _WORST_LINE_LOSS_DB:
        return (
            f"The fit is poor: it misses the readings by {fit.misfit:.1%} (at most {_WORST_MISFIT:.0%}), "
            f"with line losses of {loss_db:.2f} dB (at most {_WORST_LINE_LOSS_DB}). Check rf.frequency_ghz, "
            "the polarisation, and that the laser and the RF are steady and warm."
        )
    return None
