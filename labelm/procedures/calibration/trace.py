"""A calibration of the first modulator alone, from a spectrum that an analyser has saved."""

from pathlib import Path
from typing import Any

from labelm.acquisition.drift import MODEL_ERROR
from labelm.config import BenchConfig
from labelm.errors import InputError
from labelm.optics.trace_fit import CombFit, find_comb, fit_comb
from labelm.procedures.calibration.findings import by_line, good_for, parameter_findings
from labelm.tables import read_spectrum

_MOST_LINES = 200  # those of the deepest modulation that the model takes
_SAME_SPACING = 0.02  # an analyser's scale is stretched by far less


def fit_trace(path: Path) -> CombFit:
    """Returns the fit to the comb in this file."""
    comb = find_comb(*read_spectrum(path))
    if comb is None:
        raise InputError(
            f"{path}: this trace holds no comb, since it has no row of evenly spaced lines. Save one with "
            "the RF on, and with a resolution of half the lines' spacing or finer."
        )
    if len(comb.lines) > _MOST_LINES:
        raise InputError(
            f"{path}: its comb has {len(comb.lines):,} lines, and the model at most {_MOST_LINES}."
        )
    return fit_comb(comb)


def trace_summary(fit: CombFit, bench: BenchConfig) -> dict[str, Any]:
    """Returns what `--json` prints. A fit that has failed gives no parameter, nor the laser's frequency."""
    grid = fit.comb.grid
    findings = [
        f"comb: {len(fit.comb.lines)} lines, {grid.spacing_ghz:.3f} GHz apart on the analyser's scale"
    ]
    if abs(grid.spacing_ghz / bench.rf.frequency_ghz - 1) > _SAME_SPACING:
        findings.append(f"That is not the bench file's rf.frequency_ghz, {bench.rf.frequency_ghz:g}.")
    verdict = f"The model misses the lines by {fit.misfit:.2%}."
    fitted: dict[str, Any] = {"model": {}, "uncertainty": {}, "effects": []}
    if good_for(fit.misfit):
        laser_thz = round(grid.laser_ghz / 1000, 5)
        fitted = {"laser_thz": laser_thz, "model": fit.values, "uncertainty": fit.errors, "effects": fit.seen}
        findings.append(f"laser: {laser_thz:.5f} THz on that scale. The bench file has {bench.laser_thz:.5f}")
        findings += parameter_findings(fit.values, fit.errors, fit.seen)
        verdict += f" Up to {MODEL_ERROR:.0%} counts as a fit."
    else:
        verdict += " So the fit has FAILED, and all parameters of the model are unknown."
    return fitted | {
        "misfit": fit.misfit,
        "spacing_ghz": round(grid.spacing_ghz, 4),
        "line_power": by_line(fit.comb.lines, fit.comb.shares),
        "findings": [*findings, verdict],
    }
