"""What to do about the bench's state: the correction that holds it, and when to look at it again.

These are pure functions. `watch.py` carries out what they say.
"""

import math
from dataclasses import dataclass

import numpy as np

from labelm.acquisition.drift import DriftMeter
from labelm.acquisition.references import SHORTEST_STRETCH
from labelm.acquisition.state import BenchState
from labelm.arrays import Floats
from labelm.config.instruments import RFConfig
from labelm.optics import Held

TRIM_STEP_DB = 0.02
"""Many generators round their level to this."""

_PAST_HALF_A_STEP = 0.6  # a correction moves only beyond this share of its step, so that it does not dither
_MOST_FOLLOWED_GHZ = 50  # three lines: a laser that has gone further has been retuned
_BUDGET_IN_DRIFTS = 0.2  # of faults.drift_db: what a stretch may add to the uncertainty of the state


@dataclass(frozen=True)
class Controller:
    """The means that this bench has of holding itself."""

    meter: DriftMeter
    rf: RFConfig
    can_trim: bool
    can_turn: bool
    """Whether the input filter was seen to obey a ramp of phase, which acts as a change of θ."""

    def correction(self, state: BenchState, target: Floats) -> Held:
        """Returns the correction that brings the bench nearest to the target."""
        held = state.reference.held
        if state.causes is None or not (state.causes.has_moved or target.any()):
            return held
        error = state.causes.tracker.value - target
        _, _, theta_rad, laser_ghz = error.tolist()
        pm1_doubt, _, theta_doubt, laser_doubt = np.sqrt(np.diagonal(state.causes.tracker.covariance))

        if self.can_trim and abs(self.meter.excess_db(error)) > _dead_band(TRIM_STEP_DB, pm1_doubt):
            held = held._replace(trim_db=self._within_limits(self.wanted_trim_db(held, error)))
        if self.can_turn and abs(theta_rad) > _dead_band(TRIM_STEP_DB, theta_doubt):
            held = held._replace(turn_rad=round(held.turn_rad - self.meter.phase_sign * theta_rad, 3))
        if abs(laser_ghz) > _dead_band(1.0, laser_doubt):  # by whole GHz, as a profile's rows are
            follow_ghz = np.clip(held.follow_ghz + round(laser_ghz), -_MOST_FOLLOWED_GHZ, _MOST_FOLLOWED_GHZ)
            held = held._replace(follow_ghz=float(follow_ghz))
        return held

    def wanted_trim_db(self, held: Held, error: Floats) -> float:
        """Returns the trim that would take back this error, if the level had no limits."""
        return held.trim_db - self.meter.excess_db(error)

    def _within_limits(self, trim_db: float) -> float:
        highest_db = self.rf.trim_db
        if self.rf.max_power_dbm is not None:
            # Half a step stays free below the limit, for the generator's rounding.
            highest_db = min(highest_db, self.rf.max_power_dbm - self.rf.power_dbm - TRIM_STEP_DB / 2)
        lowest = -_whole_steps(self.rf.trim_db)
        highest = _whole_steps(highest_db)
        steps = min(max(round(trim_db / TRIM_STEP_DB), lowest), highest)
        return round(steps * TRIM_STEP_DB, 2)


def steps_to_next_reference(state: BenchState, meter: DriftMeter, drift_db: float, longest: int) -> int:
    """Returns the longest stretch over which the state stays known to within the budget.

    Nor may its trend carry the bench further than `drift_db`. Where a reference is itself noisier than the
    budget, more of them would not help.
    """
    if state.causes is None or not state.causes.has_moved:
        return longest
    if state.causes.has_jumped:
        return SHORTEST_STRETCH
    tracker = state.causes.tracker
    now = meter.variance_db(tracker.covariance)
    allowed = now + (_BUDGET_IN_DRIFTS * drift_db) ** 2 + meter.variance_db(state.causes.origin_noise)
    for steps in range(longest, SHORTEST_STRETCH, -SHORTEST_STRETCH // 4):
        later = tracker.later(steps)
        is_known = meter.variance_db(later.covariance) <= allowed
        if is_known and meter.size_db(later.value - tracker.value) <= drift_db:
            return steps
    return SHORTEST_STRETCH


def _dead_band(step: float, doubt: float) -> float:
    return math.hypot(_PAST_HALF_A_STEP * step, doubt)


def _whole_steps(reach_db: float) -> int:
    return int(round(max(reach_db, 0) / TRIM_STEP_DB, 6))
