"""The time that each filter really needs, found by reading ever sooner after it opens and closes."""

import math
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats
from labelm.calibration.levels import Levels
from labelm.calibration.reader import FILTERS, Reader, SpoiltError
from labelm.optics import BLOCKED, OPEN

_LONGEST_S = 4.0
_HALVINGS = 6
_CONFIRMATIONS = 3
_MARGIN = 1.2
_MAYBE_DARK = 0.2  # a trial that is this far off is made again, since the light may have failed


@dataclass(frozen=True, eq=False)
class Settling:
    needed_s: float
    """The shortest wait that was tried and gave the settled reading."""
    proposed_s: float
    """That with a margin, confirmed several times. The evidence is `error` against `wait_s`."""
    tolerance: float
    wait_s: Floats
    error: Floats


def find_patience(reader: Reader) -> float:
    """A wait after which waiting as long again changes nothing."""
    wait_s = max(*(2 * getattr(reader.bench, role).settle_ms / 1000 for role in FILTERS), 0.01)
    while wait_s < _LONGEST_S:
        dark, soon, late = reader.read(
            "settle time", [(BLOCKED, BLOCKED), *reader.opens[:1] * 2], waits_s=[wait_s] * 3
        )
        if np.abs(soon - late).max() < 0.02 * np.abs(late - dark).max():
            return 1.5 * wait_s
        wait_s *= 2
    return wait_s


def measure_settling(reader: Reader, role: str, levels: Levels, patient_s: float) -> Settling:
    tolerance = max(0.005, 7 * levels.noise_relative)
    trials: list[tuple[float, float]] = []
    opened, closed = reader.only(role, OPEN), reader.only(role, BLOCKED)

    def error_at(wait_s: float) -> float:
        waits_s = [patient_s, wait_s, patient_s, wait_s]
        raw = reader.read("settle time", [opened, closed, closed, opened], waits_s=waits_s)[:, 0]
        # A field that is 1 % off shows as 2 % in the open reading, but hardly at all in the closed one.
        return float(max(abs(raw[3] - raw[0]), abs(raw[1] - raw[2])) / abs(levels.open[0]))

    def is_enough(wait_s: float) -> bool:
        error = error_at(wait_s)
        if error > _MAYBE_DARK:
            error = min(error, error_at(wait_s))
        trials.append((wait_s, error))
        return error <= tolerance

    stated_s = getattr(reader.bench, role).settle_ms / 1000
    short_s, needed_s = (0.0, stated_s) if is_enough(stated_s) else (stated_s, patient_s)
    for _ in range(_HALVINGS):
        middle_s = (short_s + needed_s) / 2
        short_s, needed_s = (short_s, middle_s) if is_enough(middle_s) else (middle_s, needed_s)
    proposed_s = math.ceil(needed_s * _MARGIN * 1000) / 1000
    while not all(is_enough(proposed_s) for _ in range(_CONFIRMATIONS)):
        if proposed_s > patient_s:
            raise SpoiltError(f"{role} has not settled after {proposed_s:g} s, or the light is unsteady.")
        needed_s = proposed_s = math.ceil(proposed_s * 1500 + 1) / 1000
    wait_s, error = np.array(trials).T
    return Settling(needed_s, proposed_s, tolerance, wait_s, error)
