"""Watching the bench in a sitting: taking references, doubting what a jump spoilt, and holding it still."""

import numpy as np

from labelm.acquisition.controller import Controller, steps_to_next_reference
from labelm.acquisition.drift import SAME_COMB, drift_text
from labelm.acquisition.recording import Recording
from labelm.acquisition.references import Reference, open_settings
from labelm.acquisition.request import Request
from labelm.acquisition.runner import Runner
from labelm.acquisition.state import BenchState
from labelm.arrays import Floats
from labelm.errors import LabelmError
from labelm.optics import RF_OFF, Model
from labelm.optics.noise import SIGMAS
from labelm.session import Step

TRIES = 6
"""How often a remedy is tried before it is given up."""

_DIM = 0.25  # below this share of its usual open reading, the light has gone
_LOOK_AGAIN_S = 1.0  # while waiting for the light


class DoubtError(Exception):
    """The rows since the last reference cannot be trusted."""


class Watch:
    """The references of one sitting, and what is done about them."""

    def __init__(self, recording: Recording, runner: Runner, dark_step: int) -> None:
        self.accepts_any_comb = False
        self._recording = recording
        self._runner = runner
        self._dark_step = dark_step
        self._config = runner.config
        self._pace = recording.pace
        self._next_number = recording.log.next_row("reference")
        self._has_told_of_the_limit = False

    @property
    def state(self) -> BenchState:
        """The bench at the latest reference."""
        return self._recording.latest_state

    def begin(self, reference: Reference) -> None:
        """Takes the sitting's first reference as good."""
        self._usual_open = reference.open
        self._last_sentinel = reference
        self._recording.add_reference(reference)
        self._pace.taken = 0

    def read_reference(self, rf_db: float = 0.0, *, with_sentinel: bool = True) -> Reference:
        """Takes the steps of a reference, and returns it. It is not yet taken as good."""
        number = self._next_number
        self._next_number += 1
        settings = open_settings(self._recording.ports, rf_db)
        if with_sentinel:
            settings += self._recording.sentinel
        self._runner.take_all(Request("reference", [number], [settings]).steps(0))
        log = self._recording.log
        return Reference.logged(log, log.find("reference", number, len(settings)) or [], self._dark_step)

    def take(self, steps: list[Step]) -> Floats:
        """Takes these steps, and returns them as shares of the open reading."""
        self._pace.taken += len(steps)
        return self.state.shares(self._runner.take_all(steps, self.state.reference.number))

    def model_now(self) -> Model:
        """Returns the model of the bench as it is now."""
        return self._recording.model.moved(self._recording.drift_now)

    def verify(self, rf_db: float, *, is_suspicious: bool = False) -> None:
        """Takes a reference, and raises `DoubtError` unless all has gone smoothly since the last one."""
        with_sentinel = self._feels_drift(rf_db) and (is_suspicious or self._pace.wants_sentinel)
        reference = self.read_reference(rf_db, with_sentinel=with_sentinel)
        state = self._recording.state_after(reference)
        trouble = self._trouble(state, rf_db)
        if trouble:
            raise DoubtError(trouble)
        if state.jump and (state.light.has_jumped or not self.accepts_any_comb):
            raise DoubtError(state.jump)
        before = self.state
        self._adopt(state)
        if self._recording.lets_depths_drift and self._recording.corrects:
            on_purpose = self._recording.drift_under(before, reference.held)
            self._recording.target[:2] += (state.drift - on_purpose)[:2]

    def recover(self, rf_db: float, *, at_any_brightness: bool = False) -> None:
        """Takes the bench as it is now, once it has light and a comb, and holds it. The RF stays as it is."""
        if at_any_brightness:
            noise = self._recording.noise
            self._usual_open = self.state.first.open * SIGMAS * noise.sigma(0.0) / _DIM**2
        self._adopt(self._wait_for_the_light(rf_db))
        if at_any_brightness:
            self._usual_open = self.state.open
        self.hold()

    def hold(self) -> None:
        """Corrects for drift. It follows only a good reference, so that no light is chased that has gone."""
        recording = self._recording
        if not recording.corrects or self.accepts_any_comb:
            return
        meter = recording.meter
        can_turn = any(each.input_filter.phase_rad.any() for each in recording.sentinel)
        controller = Controller(meter, self._config.rf, self._runner.instruments.rf.adjustable, can_turn)
        for _ in range(TRIES):
            state = self.state
            if not state.drift_reading or not state.drift_reading.is_explained:
                return
            # While the depths may drift, their trend is not to be met halfway.
            steps = 0 if recording.lets_depths_drift else self._pace.length
            held = controller.correction(state, recording.target, steps)
            self._tell_of_the_limit(controller, state, held.trim_db)
            if held == self._runner.held:
                return
            self._runner.adjust(held)
            move = meter.effect_of(held) - meter.effect_of(state.reference.held)
            if held.follow_ghz == state.reference.held.follow_ghz and meter.size_db(move) < self._drift_db:
                return  # the model tells well enough where so small a move leads
            self._adopt(self._wait_for_the_light())

    @property
    def _drift_db(self) -> float:
        return self._config.faults.drift_db

    def _feels_drift(self, rf_db: float) -> bool:
        """The sentinel is known only at the bench's own RF level."""
        return rf_db == 0 and self._recording.is_holding

    def _adopt(self, state: BenchState) -> None:
        self._recording.add_state(state)
        if state.reference.has_sentinel:
            self._last_sentinel = state.reference
            self._pace.taken = 0
            meter = self._recording.meter
            self._pace.length = steps_to_next_reference(state, meter, self._drift_db, self._pace.longest)

    def _tell_of_the_limit(self, controller: Controller, state: BenchState, trim_db: float) -> None:
        wanted_db = controller.wanted_trim_db(state.reference.held, state.drift - self._recording.target)
        is_short = controller.can_trim and abs(wanted_db - trim_db) > 2 * self._drift_db
        if is_short and self._config.rf.trim_db and not self._has_told_of_the_limit:
            self._has_told_of_the_limit = True
            text = f"The trim of the RF is at its limit, and the bench is at {drift_text(state.drift)}."
            self._runner.event("drift", text)

    def _trouble(self, state: BenchState, rf_db: float) -> str | None:
        """Returns why nothing can be measured at this reference, if so."""
        is_dark = state.reference.open / self._usual_open < _DIM
        if is_dark.any():
            ports = " and ".join(str(port) for port in np.compress(is_dark, self._recording.ports))
            return f"The light has gone from port {ports} (laser off, a fibre out, or the meter stuck?)"
        if state.drift_reading and not state.drift_reading.is_explained and not self._is_as_before(state):
            return "The comb has changed at a stroke (RF off, or at another level?)"
        if not self._feels_drift(rf_db) and rf_db != RF_OFF and self._runner.has_tripped():
            return "The RF output has gone off (tripped?)"
        return None

    def _is_as_before(self, state: BenchState) -> bool:
        """A bench may wander to where the model cannot follow, and still be the same bench."""
        before = self._last_sentinel.sentinel
        noise = 2 * self._recording.noise.sigma(before)  # two references, each over its open reading
        return bool((np.abs(state.reference.sentinel - before) < SAME_COMB + SIGMAS * noise).all())

    def _wait_for_the_light(self, rf_db: float = 0.0) -> BenchState:
        """A generator that has tripped is left off: whatever tripped it may still be there."""
        wait_s = self._config.faults.light_wait_s
        log = self._recording.log
        start_s = self._runner.time_s
        is_waiting = False
        while True:
            start = len(log)
            reference = self.read_reference(rf_db, with_sentinel=self._feels_drift(rf_db))
            state = self._recording.state_after(reference)
            trouble = self._trouble(state, rf_db)
            if not trouble:
                break
            self._recording.doubt(range(start, len(log)))
            if self._runner.time_s >= start_s + wait_s:
                raise LabelmError(f"{trouble}. Waited {wait_s:g} s for it.")
            if not is_waiting:
                is_waiting = True
                self._runner.event("waiting", f"Waiting for the light, for up to {wait_s:g} s.")
            self._runner.pause(_LOOK_AGAIN_S)
        if is_waiting:
            self._runner.event(
                "recovered", f"The light is back, after {self._runner.time_s - start_s:.0f} s."
            )
        return state
