"""The dark levels, gains and noise of the photodiodes, or of the analyser."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.acquisition.averaging import measured_noise, stated_noise, with_averaging
from labelm.acquisition.checks import wiring_findings
from labelm.arrays import Floats
from labelm.optics import BLOCKED, LINES, OPEN, Notches
from labelm.optics.noise import SIGMAS, Noise
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt

_REPEATS = 5  # steps at each level, so that one that is spoilt stands out
_FLICKER = 0.015  # of the light: what a sound bench may change by from step to step, beyond its noise
_ONE_LINE = 10  # with the RF off, the laser's line is at least so many times as bright as any other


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
    return _of_the_analyser(steps, wait_s) if steps.by_sweep else _of_the_photodiodes(steps, wait_s)


def _of_the_photodiodes(steps: RawSteps, wait_s: float) -> Levels:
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
    return Levels(dark, opened, _noise(steps, usual[:, 0], spread / np.abs(opened), list(shares)))


def _of_the_analyser(steps: RawSteps, wait_s: float) -> Levels:
    """Also tells `steps` which line is the laser's. There is no dark level: a line counts from the floor."""
    notches = Notches(LINES, steps.ports)
    pairs = [(OPEN, notch) for _ in range(_REPEATS) for notch in notches.filters]
    steps.laser_line = None
    watts, spreads = (
        each.reshape(_REPEATS, -1, len(steps.ports))[:, notches.step, notches.photodiode]
        for each in steps.read_with_spread("analyser levels", pairs, wait_s)
    )
    usual = np.median(watts, axis=0)
    laser = int(usual.argmax())
    opened = usual[laser]
    if opened <= _ONE_LINE * np.abs(np.delete(usual, laser)).max():
        raise spoilt(
            "the analyser sees no single line. Check laser_thz, spectrometer.port, the fibres, that the "
            "laser is on, and that the RF is really off."
        )
    shares = watts / opened
    spread = np.median(spreads, axis=0) / opened
    sigma = np.hypot(spread[laser] / np.sqrt(steps.readings_for_a_spread), _FLICKER)
    if (np.abs(shares[:, laser] - 1) > SIGMAS * sigma).any():
        raise spoilt("the light is unsteady. Check the laser, the fibres and the analyser.")
    steps.laser_line = int(LINES[laser])
    noise = _noise(steps, shares, spreads / opened, [shares])
    return Levels(np.zeros(len(steps.ports)), np.full(len(steps.ports), opened), noise)


def _noise(steps: RawSteps, shares: Floats, spreads: Floats, repeats: list[Floats]) -> Noise:
    if steps.station.planning:
        noise = stated_noise(steps.config)
    else:
        noise = measured_noise(shares, spreads, steps.readings_for_a_spread, repeats)
        noise = replace(noise, resolution=0.0)  # two levels do not show a converter's steps
    return with_averaging(noise, steps.config, steps.reading_s)
