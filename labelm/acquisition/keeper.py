"""Keeping a sitting's bench at its baseline: references, the trim of the RF, θ, and the laser."""

import numpy as np

from labelm.acquisition.drift import drift_text
from labelm.acquisition.recording import Recording
from labelm.acquisition.references import LIGHT_JUMP, Reference, open_settings
from labelm.acquisition.request import Request
from labelm.acquisition.runner import Runner
from labelm.acquisition.screen import Screen
from labelm.arrays import Floats
from labelm.errors import LabelmError
from labelm.optics import CAUSES, RF_OFF, Model
from labelm.session import Step

_DIM = 0.25  # below this share of the sitting's first open reading, the light has gone
_JUMP_IN_DRIFTS, _JUMP_IN_NOISES = 0.6, 6
_LASER_HOP_GHZ, _MOST_FOLLOWED_GHZ = 0.6, 50
_TRIM_STEP_DB, _TRIM_FROM_DB = 0.02, 0.013  # many generators round the level to that step
_TRIM_FROM_NOISES = 2.5
_TURN_FROM_RAD = 0.02
_STEPS_FOR_A_TREND = 64
_JUMPS = np.array([np.inf, np.inf, 0.08, _LASER_HOP_GHZ])  # by cause: these two act by their square
_MOVES = 6
_SAME_COMB = 0.03
_LOOK_AGAIN_S = 1.0


class DoubtError(Exception):
    """The rows since the last reference cannot be trusted."""


class Keeper:
    def __init__(
        self, recording: Recording, runner: Runner, screen: Screen, dark: Floats, sitting: int
    ) -> None:
        self.accepts_any_comb = False
        self._recording, self._runner, self._screen = recording, runner, screen
        self._dark, self._sitting = dark, sitting
        self._config, self._pace = runner.config, recording.pace
        self._next_number = recording.log.next_row("reference")
        self._trend = np.zeros(len(CAUSES))  # of the drift, for each step
        self._is_smooth = self._has_told_of_limit = False

    def begin(self) -> Reference:
        """The sitting's first reference."""
        self._first = self._read(0.0, with_sentinel=True)
        self._adopt(self._first)
        return self._first

    def take(self, steps: list[Step]) -> Floats:
        self._pace.taken += len(steps)
        return self.latest.shares(self._runner.take_all(steps, self.latest.number))

    def model_now(self) -> Model:
        return self._recording.model.moved(self._drift)

    def vouch(self, rf_db: float, *, is_suspicious: bool = False) -> None:
        """A reference, which raises `DoubtError` unless all has gone smoothly since the last one."""
        with_sentinel = rf_db == 0 and (is_suspicious or self._pace.wants_sentinel)
        fresh = self._read(rf_db, with_sentinel=with_sentinel).after(self._first)
        if trouble := self._trouble(fresh, rf_db):
            raise DoubtError(trouble)
        if (light_change := fresh.jump_from(self.latest)) > LIGHT_JUMP:
            raise DoubtError(f"The light's power jumped by {light_change:.0%}")
        if with_sentinel:
            self._follow(fresh, light_change, is_suspicious)
        self._adopt(fresh)

    def recover(self, rf_db: float) -> None:
        """Take the bench as it is now, once it has light and a comb, and hold it. The RF stays at `rf_db`."""
        self._adopt(self._wait_for_the_light(rf_db))
        self.hold()

    def hold(self) -> None:
        """Only after a good reference, so that no light is chased that has gone."""
        for _ in range(_MOVES if self.latest.sentinel.size and not self.accepts_any_comb else 0):
            held, (*_, theta_rad, laser_ghz) = self._runner.held, self._off_target.tolist()
            wanted = held._replace(trim_db=self._next_trim_db())
            if abs(laser_ghz) > _LASER_HOP_GHZ:  # by whole GHz, as a profile's rows are
                follow_ghz = np.clip(
                    held.follow_ghz + round(laser_ghz), -_MOST_FOLLOWED_GHZ, _MOST_FOLLOWED_GHZ
                )
                wanted = wanted._replace(follow_ghz=float(follow_ghz))
            if self._can_turn and abs(theta_rad) - 2 * self._recording.gauge.noise[2] > (
                _TURN_FROM_RAD if wanted == held else _TURN_FROM_RAD / 4
            ):
                sign = -1 if self._recording.model.parameters.input_filter.reversed_phase else 1
                wanted = wanted._replace(turn_rad=round(held.turn_rad - sign * theta_rad, 3))
            if wanted == held:
                return
            self._runner.adjust(wanted)
            self._adopt(self._wait_for_the_light())

    @property
    def _can_turn(self) -> bool:
        """A ramp of phase over the lines is a change of θ, if the filter has been seen to obey one."""
        recording = self._recording
        return recording.corrects and any(each.input_filter.phase_rad.any() for each in recording.sentinel)

    def _follow(self, fresh: Reference, light_change: float, is_suspicious: bool) -> None:
        """Set the pace by how far the bench has moved, and doubt a move that its trend does not foresee."""
        gauge, change = self._recording.gauge, self._recording.state(fresh).drift - self._drift
        moved_db = float(gauge.size_db(change))
        unforeseen_db = min(moved_db, float(gauge.size_db(change - self._trend * self._pace.taken)))
        limit_db = max(_JUMP_IN_DRIFTS * self._config.faults.drift_db, _JUMP_IN_NOISES * gauge.noise_db)
        is_jump = (unforeseen_db > limit_db and self._recording.corrects) or moved_db > 5 * limit_db
        is_jump |= bool((np.abs(change) > np.maximum(_JUMPS, _JUMP_IN_NOISES * gauge.noise)).any())
        self._trend = change / max(self._pace.taken, _STEPS_FOR_A_TREND) * (not is_suspicious)
        self._is_smooth = not is_jump and not is_suspicious
        is_quiet = all(self._recording.state(each).is_quiet for each in (fresh, self._sentinel))
        self._pace.restart(0.0 if is_quiet else moved_db - 2 * gauge.noise_db, light_change)
        if is_jump and not self.accepts_any_comb:
            raise DoubtError(f"The bench has jumped: {drift_text(change)}")
        if self._recording.lets_depths_drift and self._recording.corrects:
            self._recording.target[:2] += change[:2]

    @property
    def _off_target(self) -> Floats:
        """As it will be halfway to the next reference, if the depths keep their trend."""
        ahead = self._trend * (
            self._pace.length / 2 * self._is_smooth * (not self._recording.lets_depths_drift)
        )
        is_quiet = self._recording.state(self._sentinel).is_quiet and not self._recording.target.any()
        return (self._drift - self._recording.target + ahead * [1, 1, 1, 0]) * (not is_quiet)

    @property
    def _drift(self) -> Floats:
        state = self._recording.state(self._sentinel)
        return state.drift if state.is_explained else np.zeros(len(CAUSES))

    def _next_trim_db(self) -> float:
        rf, trim_db = self._config.rf, self._runner.held.trim_db
        excess_db = self._recording.gauge.excess_db(self._off_target)
        least_db = max(_TRIM_FROM_DB, _TRIM_FROM_NOISES * self._recording.gauge.noise_db)
        if abs(excess_db) < least_db or not self._runner.instruments.rf.adjustable:
            return trim_db
        # Half a step stays free below the limit, for the generator's rounding.
        headroom_db = (
            np.inf if rf.max_power_dbm is None else rf.max_power_dbm - rf.power_dbm - _TRIM_STEP_DB / 2
        )
        lowest, highest = (
            int(max(reach_db, 0) / _TRIM_STEP_DB + 1e-6)
            for reach_db in (rf.trim_db, min(rf.trim_db, headroom_db))
        )
        wanted = round((trim_db - excess_db) / _TRIM_STEP_DB)
        if (
            rf.trim_db
            and not -lowest <= wanted <= highest
            and abs(excess_db) > self._config.faults.drift_db
            and not self._has_told_of_limit
        ):
            self._has_told_of_limit = True
            self._runner.event(
                "drift", f"The trim of the RF is at its limit, and the bench is at {drift_text(self._drift)}."
            )
        return round(min(max(wanted, -lowest), highest) * _TRIM_STEP_DB, 2)

    def _read(self, rf_db: float, *, with_sentinel: bool) -> Reference:
        number, self._next_number = self._next_number, self._next_number + 1
        settings = open_settings(self._recording.ports, rf_db) + (
            self._recording.sentinel if with_sentinel else []
        )
        raw = self._runner.take_all(Request("reference", [number], [settings]).steps(0))
        log = self._recording.log
        step = (log.find("reference", number, 1) or [0])[0]
        return Reference(number, step, log.time_s, self._sitting, self._dark, raw - self._dark)

    def _adopt(self, reference: Reference) -> None:
        self.latest = self._recording.references[reference.number] = reference
        if reference.open.all():  # or else the checks are about to fail
            self._screen.learn_noise(reference)
        if reference.sentinel.size:
            self._sentinel, self._pace.taken = reference, 0

    def _trouble(self, fresh: Reference, rf_db: float) -> str | None:
        levels = zip(self._recording.ports, fresh.open / self._first.open, strict=True)
        if dark := [str(port) for port, level in levels if level < _DIM]:
            ports = " and ".join(dark)
            return f"The light has gone from port {ports} (laser off, a fibre out, or the meter stuck?)"
        if fresh.sentinel.size and not self._is_the_same_comb(fresh):
            return "The comb has changed at a stroke (RF off, or at another level?)"
        if rf_db not in (0, RF_OFF) and self._runner.has_tripped():  # no sentinel is known at this level
            return "The RF output has gone off (tripped?)"
        return None

    def _is_the_same_comb(self, fresh: Reference) -> bool:
        is_near_the_last = np.abs(fresh.sentinel - self._sentinel.sentinel).max() < _SAME_COMB
        return self._recording.state(fresh).is_explained or bool(is_near_the_last)

    def _wait_for_the_light(self, rf_db: float = 0.0) -> Reference:
        """A generator that has tripped is left off: whatever tripped it may still be there."""
        wait_s, log = self._config.faults.light_wait_s, self._recording.log
        give_up_s = self._runner.time_s + wait_s
        while True:
            start = len(log)
            fresh = self._read(rf_db, with_sentinel=rf_db == 0).after(self._first)
            if not (trouble := self._trouble(fresh, rf_db)):
                return fresh
            self._recording.doubt(range(start, len(log)))
            if self._runner.time_s >= give_up_s:
                raise LabelmError(f"{trouble}. Waited {wait_s:g} s for it.")
            self._runner.pause(_LOOK_AGAIN_S)
