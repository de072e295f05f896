"""The time that each filter really needs, found by reading ever sooner after it opens and closes."""

import math

import numpy as np

from labelm.config import FILTERS
from labelm.optics import BLOCKED, OPEN
from labelm.procedures.calibration.levels import Levels
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt
from labelm.session.layout import Settling

_LONGEST_S = 4.0  # eight times what a WaveShaper usually takes
_SHORTEST_S = 0.01  # a wait of 0 could not be doubled
_STILL = 0.02  # of the light: two readings that are closer than this show no more settling
_LEAST_TOLERANCE = 0.005  # of the light: a smaller error is no worse than the filter's ripple
_TOLERANCE_SIGMAS = 7  # five standard deviations of a difference of two readings
_HALVINGS = 6  # finds the time to 2 % of the stated one
_CONFIRMATIONS = 3  # trials in a row that a proposed wait must pass, since one may pass by luck
_MARGIN = 1.2  # for uploads that take longer than those that were tried
_MAYBE_DARK = 0.2  # a trial that is this far off is made again, since the light may have failed


def find_patience(steps: RawSteps) -> float:
    """Returns a wait after which waiting as long again changes nothing."""
    wait_s = max(*(2 * getattr(steps.config, role).settle_ms / 1000 for role in FILTERS), _SHORTEST_S)
    while wait_s < _LONGEST_S:
        dark, soon, late = steps.read(
            "settle time", [(BLOCKED, BLOCKED), *steps.opens[:1] * 2], waits_s=[wait_s] * 3
        )
        if np.abs(soon - late).max() < _STILL * np.abs(late - dark).max():
            return 1.5 * wait_s
        wait_s *= 2
    return wait_s


def measure_settling(steps: RawSteps, role: str, levels: Levels, patient_s: float) -> Settling:
    """Returns the wait that this filter needs, found by halving between too short and long enough."""
    tolerance = max(_LEAST_TOLERANCE, _TOLERANCE_SIGMAS * levels.noise_relative)
    trials: list[tuple[float, float]] = []
    opened = steps.only(role, OPEN)
    closed = steps.only(role, BLOCKED)

    def error_at(wait_s: float, *, is_again: bool = False) -> float:
        waits_s = [patient_s, wait_s, patient_s, wait_s]
        name = "settle time again" if is_again else "settle time"
        raw = steps.read(name, [opened, closed, closed, opened], waits_s=waits_s, is_optional=is_again)[:, 0]
        # A field that is 1 % off shows as 2 % in the open reading, but hardly at all in the closed one.
        return float(max(abs(raw[3] - raw[0]), abs(raw[1] - raw[2])) / abs(levels.open[0]))

    def is_enough(wait_s: float) -> bool:
        error = error_at(wait_s)
        if error > _MAYBE_DARK:
            error = float(np.fmin(error, error_at(wait_s, is_again=True)))
        trials.append((wait_s, error))
        return error <= tolerance

    stated_s = getattr(steps.config, role).settle_ms / 1000
    if is_enough(stated_s):
        short_s = 0.0
        needed_s = stated_s
    else:
        short_s = stated_s
        needed_s = patient_s
    for _ in range(_HALVINGS):
        middle_s = (short_s + needed_s) / 2
        if is_enough(middle_s):
            needed_s = middle_s
        else:
            short_s = middle_s
    proposed_s = math.ceil(needed_s * _MARGIN * 1000) / 1000
    while not all(is_enough(proposed_s) for _ in range(_CONFIRMATIONS)):
        if proposed_s > patient_s:
            raise spoilt(f"{role} has not settled after {proposed_s:g} s, or the light is unsteady.")
        proposed_s = math.ceil(proposed_s * 1500 + 1) / 1000  # half as long again, in whole milliseconds
        needed_s = proposed_s
    wait_s, error = np.array(trials).T
    return Settling(needed_s, proposed_s, tolerance, wait_s, error)
