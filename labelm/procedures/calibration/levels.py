"""The photodiodes' dark levels, gains and noise, and the filters' attenuation errors."""

from dataclasses import dataclass

import numpy as np

from labelm.acquisition.checks import wiring_findings
from labelm.arrays import Floats
from labelm.optics import BLOCKED, Filter
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt

_REPEATS = 5  # readings of each level, whose scatter gives the noise
_UNSTEADY = 0.06  # of the light: repeats that span more than this show a fault, and not noise
_LEVELS_DB = np.array([0.0, 10.0, 20.0, 0.0])  # the second 0 shows whether the light has changed meanwhile
# A filter that works is closer than these to what it is told, and to a straight line.
_WORST_ATTENUATION_ERROR = 0.3
_WORST_BEND_DB = 0.15 + 0.05 * _LEVELS_DB


@dataclass(frozen=True, eq=False)
class Levels:
    """What each photodiode reads with no light and with all of it, and how much a reading scatters."""

    dark: Floats
    open: Floats
    """Less the dark level."""
    noise_relative: float
    noise_floor: float
    """As a share of the open reading."""


def measure_levels(steps: RawSteps) -> Levels:
    """Returns the levels, from repeated readings. Wrong wiring or unsteady light spoils the stage."""
    settings = [setting for setting in [(BLOCKED, BLOCKED), *steps.opens] for _ in range(_REPEATS)]
    raw = steps.read("levels", settings).reshape(-1, _REPEATS, len(steps.ports))
    dark = raw[0].mean(axis=0)
    light = raw[1:].mean(axis=1) - dark
    for finding in wiring_findings(steps.config, light, raw[0].std(axis=0, ddof=1)):
        if not finding.passed:
            raise spoilt(finding.text)
    if (np.ptp(raw, axis=1) > _UNSTEADY * np.abs(np.diagonal(light))).any():
        raise spoilt("the light is unsteady. Check the laser, the fibres and the photodiodes.")
    variance = raw.var(axis=1, ddof=1) / np.diagonal(light) ** 2
    is_lit = np.eye(len(raw), len(steps.ports), k=-1, dtype=bool)
    noise_relative = float(np.sqrt(variance[is_lit].mean()))
    noise_floor = float(np.sqrt(variance[~is_lit].mean()))
    return Levels(dark, np.diagonal(light), noise_relative, noise_floor)


def measure_attenuation_error(steps: RawSteps, role: str, levels: Levels) -> tuple[float, float]:
    """Returns the share by which the filter attenuates too much, and its standard error."""
    settings = [steps.only(role, Filter.passing(1, 10 ** (-db / 10))) for db in _LEVELS_DB]
    share = (steps.read("attenuation", settings)[:, 0] - levels.dark[0]) / levels.open[0]
    got_db = -10 * np.log10(np.maximum(share, 1e-9))
    (slope, offset), covariance = np.polyfit(_LEVELS_DB, got_db, 1, cov=True)
    bend_db = np.abs(slope * _LEVELS_DB + offset - got_db)
    if abs(slope - 1) > _WORST_ATTENUATION_ERROR or (bend_db > _WORST_BEND_DB).any():
        raise spoilt(
            f"asked for 10 dB, {role} gives {10 * slope:.1f} dB. The photodiode is saturated, the light is "
            "unsteady, or the filter is faulty."
        )
    return float(slope - 1), float(np.sqrt(covariance[0, 0]))
