"""The time that each filter really needs, found by reading ever sooner after each kind of change."""

import math

import numpy as np

from labelm.acquisition.analyser import LEAST_REACH
from labelm.arrays import Floats
from labelm.optics import BLOCKED, LINES, NODES, OPEN, Filter
from labelm.optics.noise import SIGMAS
from labelm.procedures.calibration.levels import Levels
from labelm.procedures.calibration.raw_steps import Pair, RawSteps, spoilt
from labelm.session.layout import Edge, Settling

_LONGEST_S = 4.0  # eight times what a WaveShaper usually takes
_SHORTEST_S = 0.01  # no clock of a PC keeps a wait more closely
_STILL = 0.02  # of the light: after half as long again, no more is left of this than of a settled filter
_FIELD_ERROR = 0.0025  # of the open field: a smaller error is no worse than the filter's ripple
_CLOSE_ENOUGH = 0.07  # of the wait: well inside the margin
_MARGIN = 1.2  # for changes that take longer than those that were tried
_DIM = 0.01  # a field that is not yet down to a tenth shows ten times as clearly
_PHASE_STEP_RAD = 2.5  # right on the laser, this leaves a tenth of the light


def find_patience(steps: RawSteps) -> float:
    """Returns a wait after which waiting as long again changes nothing."""
    wait_s = max(*(2 * each.settle_ms / 1000 for each in steps.config.filters.values()), _SHORTEST_S)
    while wait_s < _LONGEST_S:
        pairs = [(BLOCKED, BLOCKED), steps.opens[0], steps.opens[0]]
        (dark, soon, late), spreads = steps.read_with_spread("settle time", pairs, wait_s)
        noise = spreads[-1] * math.sqrt(2 / steps.readings_for_a_spread)
        if (np.abs(soon - late) <= _STILL * np.abs(late - dark).max() + SIGMAS * noise).all():
            return 1.5 * wait_s
        wait_s *= 2
    return wait_s


def measure_settling(steps: RawSteps, role: str, levels: Levels, edge: Edge, patient_s: float) -> Settling:
    """Returns the wait that this filter's slowest kind of change needs, and the wait for the bench file."""
    trials = _Trials(steps, role, levels, patient_s)
    stated_s = getattr(steps.config, role).settle_ms / 1000
    first, *others = _changes(steps, role, edge)
    needed_s = trials.shortest_wait(first, too_short_s=0.0, guess_s=max(stated_s, _SHORTEST_S))
    for change in others:
        if not trials.is_enough(change, needed_s):
            needed_s = trials.shortest_wait(change, needed_s, guess_s=_with_margin(needed_s, stated_s))

    # One trial may pass by luck, so every kind must pass again.
    proposed_s = _with_margin(needed_s, stated_s)
    while not all(trials.is_enough(change, proposed_s) for change in (first, *others)):
        needed_s = trials.longer(proposed_s, _MARGIN)
        proposed_s = _with_margin(needed_s, stated_s)
    if steps.by_sweep:
        proposed_s = _for_the_first_node(proposed_s, stated_s, steps.timed_reading_s("settle trials"))
    wait_s, error = np.array(trials.made).T
    return Settling(needed_s, proposed_s, float(trials.tolerance(np.ones(1))[0]), wait_s, error)


def _changes(steps: RawSteps, role: str, edge: Edge) -> list[Pair]:
    """Where each kind of change goes from the open filter: attenuation, dark, phase, and another port."""
    phase_step = Filter.passing(1, 1.0, _PHASE_STEP_RAD * (LINES >= 0))
    filters = [Filter.passing(1, _DIM), BLOCKED, steps.with_border_at(role, phase_step, edge.laser_ghz)]
    other_port = steps.opens[1:2] if role == "readout_filter" else []
    return [steps.only(role, each) for each in filters] + other_port


def _with_margin(needed_s: float, stated_s: float) -> float:
    """In whole milliseconds. A stated wait that is enough is not made longer."""
    wait_s = math.ceil((needed_s * _MARGIN + _SHORTEST_S) * 1000) / 1000
    return min(wait_s, stated_s) if needed_s <= stated_s else wait_s


def _for_the_first_node(wait_s: float, stated_s: float, sweep_s: float) -> float:
    """The trials read the laser's line, in the middle of a sweep. That reaches the first node sooner."""
    longer_s = round(wait_s + sweep_s * int(NODES[-1]) / (2 * LEAST_REACH), 3)
    return min(longer_s, stated_s) if wait_s <= stated_s else longer_s


class _Trials:
    """Trials of one filter. Each reads soon after an upload, and again when that upload has long settled."""

    def __init__(self, steps: RawSteps, role: str, levels: Levels, patient_s: float) -> None:
        self.made: list[tuple[float, float]] = []
        """The wait of each trial, and its error as a share of the open reading."""
        self._steps = steps
        self._role = role
        self._levels = levels
        self._patient_s = patient_s
        self._opened = steps.only(role, OPEN)
        self._read([self._opened], [patient_s])

    def shortest_wait(self, change: Pair, too_short_s: float, guess_s: float) -> float:
        """Returns the wait that this change needs, by halving between too short and long enough."""
        enough_s = guess_s
        while not self.is_enough(change, enough_s):
            too_short_s = enough_s
            enough_s = self.longer(enough_s, 2)
        while enough_s - too_short_s > max(_CLOSE_ENOUGH * enough_s, _SHORTEST_S):
            middle_s = (too_short_s + enough_s) / 2
            if self.is_enough(change, middle_s):
                enough_s = middle_s
            else:
                too_short_s = middle_s
        return enough_s

    def longer(self, wait_s: float, factor: float) -> float:
        """Returns the next wait to try, after this one has failed."""
        if wait_s > _LONGEST_S + self._patient_s:
            raise spoilt(f"{self._role} has not settled after {wait_s:g} s, or the light is unsteady.")
        return max(factor * wait_s, _SHORTEST_S)

    def is_enough(self, change: Pair, wait_s: float) -> bool:
        """Returns whether this wait gives the settled reading, both after the change and on the way back."""
        pairs = [change, change, self._opened, self._opened]
        shares = self._read(pairs, [wait_s, max(self._patient_s, wait_s)] * 2)
        error = np.abs(shares[::2] - shares[1::2])
        self.made.append((wait_s, float(error.max())))
        return bool((error <= self.tolerance(shares[1::2])).all())

    def tolerance(self, shares: Floats) -> Floats:
        """Returns how far a single reading may be from these settled ones."""
        of_the_field = (np.sqrt(np.abs(shares)) + _FIELD_ERROR) ** 2 - np.abs(shares)
        return np.asarray(of_the_field + SIGMAS * math.sqrt(2) * self._levels.noise.sigma(shares, readings=1))

    def _read(self, pairs: list[Pair], waits_s: list[float]) -> Floats:
        """An average would hide an early reading among later ones, so each step takes one."""
        return self._levels.shares(self._steps.read("settle trials", pairs, waits_s=waits_s, readings=1))
