"""The photodiodes' dark levels, gains and noise."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.acquisition.averaging import measured_noise, stated_noise, with_averaging
from labelm.acquisition.checks import wiring_findings
from labelm.arrays import Floats
from labelm.config import integration_s
from labelm.optics import BLOCKED
from labelm.optics.noise import SIGMAS, Noise
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt

_REPEATS = 5  # steps at each level, so that one that is spoilt stands out
_FLICKER = 0.015  # of the light: what a sound bench may change by from step to step, beyond its noise


@dataclass(frozen=True, eq=False)
class Levels:
    """What each photodiode reads with no light and with all of it, and how much a reading scatters."""

    dark: Floats
    open: Floats
    """Less the dark level."""
    noise: Noise
    """With the readings that later steps average."""

    def shares(self, raw: Floats) -> Floats:
        """Returns these readings as shares of the open reading."""
        return np.asarray((raw - self.dark) / self.open)


def measure_levels(steps: RawSteps, wait_s: float) -> Levels:
    """Returns the levels, from repeated steps. Wrong wiring or unsteady light spoils the stage."""
    config = steps.config
    readings = steps.readings_for_a_spread
    pairs = [pair for pair in [(BLOCKED, BLOCKED), *steps.opens] for _ in range(_REPEATS)]
    shape = (-1, _REPEATS, len(steps.ports))
    raw, spreads = (each.reshape(shape) for each in steps.read_with_spread("levels", pairs, wait_s))
    spread = np.median(spreads, axis=1)  # a spoilt reading must not pass for noise
    dark = raw[0].mean(axis=0)
    light = raw[1:].mean(axis=1) - dark
    for finding in wiring_findings(config, light, spread[0] / np.sqrt(readings)):
        if not finding.passed:
            raise spoilt(finding.text)

    opened = np.diagonal(light)
    shares = (raw - dark) / opened
    usual = np.median(shares, axis=1, keepdims=True)
    sigma = np.hypot(spread[:, None] / opened / np.sqrt(readings), _FLICKER)
    if (np.abs(shares - usual) > SIGMAS * sigma).any():
        raise spoilt("the light is unsteady. Check the laser, the fibres and the photodiodes.")
    if steps.bench.planning:
        noise = stated_noise(config)
    else:
        noise = measured_noise(usual[:, 0], spread / np.abs(opened), readings, list(shares))
        noise = replace(noise, resolution=0.0)  # two levels do not show a converter's steps
    return Levels(dark, opened, with_averaging(noise, config, integration_s(config)))
