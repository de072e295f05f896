"""Watching the bench in a sitting: taking references, doubting what a jump spoilt, and holding it still."""

import numpy as np

from labelm.acquisition.controller import Controller, steps_to_next_reference
from labelm.acquisition.drift import SAME_COMB, drift_text
from labelm.acquisition.history import History
from labelm.acquisition.references import Pace, Reference, open_settings
from labelm.acquisition.request import Request
from labelm.acquisition.runner import Runner
from labelm.acquisition.state import BenchState
from labelm.arrays import Bools, Floats
from labelm.errors import LabelmError, Stop
from labelm.optics import CAUSES, RF_OFF
from labelm.optics.noise import SIGMAS
from labelm.session import Detector, Log, Step
from labelm.session.entries import Doing
from labelm.wording import signed_text

TRIES = 6
"""How often a remedy is tried before it is given up."""

_DIM = 0.25  # below this share of its usual open reading, the light has gone
_LOOK_AGAIN_S = 1.0  # while waiting for the light
_GONE_MEANWHILE = "The light has gone during a reference (laser off, or retuned?)"


class DoubtError(Exception):
    """The rows since the last reference cannot be trusted."""


class Watch:
    """The references of one sitting, and what is done about them. Nothing else steers the bench's state."""

    def __init__(self, history: History, runner: Runner, log: Log, pace: Pace) -> None:
        self._target = np.zeros(len(CAUSES))
        """The drift at which the bench is held."""
        self._lets_depths_drift = False
        self._accepts_any_comb = False
        self._dark_steps: dict[Detector, int] = {}
        """Where in the log each detector that has been checked read the dark."""
        self._history = history
        self._runner = runner
        self._log = log
        self._pace = pace
        self._config = runner.config
        self._drift_db = runner.config.faults.drift_db
        self._drift_detector = history.drift_detector
        self._detector = self._drift_detector
        """That of the measurements."""
        self._usual_open: dict[Detector, Floats] = {}
        self._next_number = log.next_row("reference")
        self._has_told_of_the_limit = False

    @property
    def state(self) -> BenchState:
        """The bench at the latest reference of the detector that is in use."""
        return self._state_of(self._detector)

    @property
    def drift_now(self) -> Floats:
        """The drift that the next step will meet."""
        return self._history.drift_under(self._history.latest_state, self._runner.held)

    def hold_at(self, drift: Floats | None) -> None:
        """Holds the bench at this drift. With None, the modulators' depths may drift, as in warming up."""
        self._lets_depths_drift = drift is None
        if drift is not None:
            self._target = drift.copy()

    def note_the_dark(self, detector: Detector) -> None:
        """Takes the log's last step as this detector's dark level."""
        self._dark_steps[detector] = len(self._log) - 1

    def begin(self, references: list[Reference]) -> None:
        """Takes a detector's first references as good."""
        for reference in references:
            self._history.add_reference(reference)
        self._detector = reference.detector
        self._usual_open[reference.detector] = reference.open
        if reference.measures_drift:
            self._last_with_drift = self.state
            self._pace.taken = 0

    def bring_back(self, *, accept_drift: bool) -> bool:
        """Holds the bench as a later sitting finds it. Returns False if it has another comb than before."""
        found = self.state.drift_reading
        self.hold()
        corrected = self.state.drift_reading  # another comb can pass for drift, until that is corrected
        assert found is not None and corrected is not None
        if corrected.is_explained:
            if self._history.meter.size_db(found.drift - self._target) > self._drift_db:
                trim = signed_text(self._runner.held.trim_db, 2)
                now = f"{drift_text(self.state.drift)}, with a trim of {trim} dB"
                text = f"The bench had moved: {drift_text(found.drift)}. It is now at {now}."
                self._runner.event("drift", text)
        elif accept_drift:
            self._accepts_any_comb = True
            self._runner.event("accepted", "This is not the comb that was trained on. Going on, as asked.")
        return corrected.is_explained or accept_drift

    def turn_to(self, detector: Detector, rf_db: float) -> None:
        """Makes this the detector of the measurements. It may have lain idle, so its light is read."""
        if detector is not self._detector:
            self._detector = detector
            self._adopt(self._wait_for_the_light(detector, rf_db, with_drift=False))

    def read_reference(self, detector: Detector, rf_db: float = 0.0, *, with_drift: bool = True) -> Reference:
        """Takes the steps of a reference, and returns it. It is not yet taken as good."""
        number = self._next_number
        self._next_number += 1
        settings = open_settings(self._config.read_ports, rf_db)
        is_opening = detector not in self._usual_open
        if with_drift and detector is self._drift_detector and (is_opening or self._pace.feels_drift(rf_db)):
            settings += self._history.drift_steps
        self._runner.take_all(Request("reference", [number], [settings], detector).steps(0))
        log = self._log
        indices = log.find("reference", number, len(settings)) or []
        return Reference.logged(log, indices, self._dark_steps[detector])

    def take(self, steps: list[Step]) -> Floats:
        """Takes these steps, and returns them as shares of the open reading."""
        state = self.state
        settles_before = self._log.settles
        raw = self._runner.take_all(steps, state.reference.number)
        self._pace.taken += self._log.settles - settles_before
        return state.shares(raw)

    def verify(self, rf_db: float, for_drift: Floats | None) -> None:
        """Takes a reference, and raises `DoubtError` unless all has gone smoothly since the last one.

        With `for_drift`, the bench must also be near that state.
        """
        if self._detector is not self._drift_detector and self._pace.feels_drift(rf_db):
            self._verify_by(self._drift_detector, rf_db, is_strict=for_drift is not None)
        self._verify_by(self._detector, rf_db, is_strict=for_drift is not None)
        if not self.is_near(for_drift):
            raise DoubtError("The bench has moved away from the state that the weights are for")

    def is_near(self, drift: Floats | None) -> bool:
        """Returns whether the bench is near enough to this state. None stands for any state.

        It goes by what the latest drift steps have read, and not by the estimate, which may expect anything.
        """
        seen = self._last_with_drift.drift_reading
        if drift is None or seen is None or not seen.is_explained or not self._pace.feels_drift(0.0):
            return True
        move = seen.drift + self._latest_correction - drift
        return not self._history.meter.is_too_far(move, seen.covariance, self._drift_db)

    def recover(self, rf_db: float, *, at_any_brightness: bool = False) -> None:
        """Takes the bench as it is now, once it has light and a comb, and holds it. The RF stays as it is."""
        for detector in self._usual_open:
            if at_any_brightness:
                faintest = SIGMAS * self._history.noise_of(detector).sigma(0.0) / _DIM**2
                self._usual_open[detector] = faintest * self._state_of(detector).first.open
            self._adopt(self._wait_for_the_light(detector, rf_db))
            if at_any_brightness:
                self._usual_open[detector] = self._state_of(detector).open
        self.hold()

    def hold(self) -> None:
        """Corrects for drift. It follows only a good reference, so that no light is chased that has gone."""
        history = self._history
        if not history.corrects or self._accepts_any_comb:
            return
        meter = history.meter
        can_turn = any(each.input_filter.phase_rad.any() for each in history.drift_steps)
        controller = Controller(meter, self._config.rf, self._runner.instruments.rf.adjustable, can_turn)
        for _ in range(TRIES):
            state = self._state_of(self._drift_detector)
            if not state.drift_reading or not state.drift_reading.is_explained:
                return
            held = controller.correction(state, self._target)
            self._tell_of_the_limit(controller, state, held.trim_db)
            if held == self._runner.held:
                return
            self._runner.adjust(held)
            move = meter.effect_of(state.reference.held, held)
            if held.follow_ghz == state.reference.held.follow_ghz and meter.size_db(move) < self._drift_db:
                return  # the model tells well enough where so small a move leads
            self._adopt(self._wait_for_the_light(self._drift_detector))

    @property
    def _latest_correction(self) -> Floats:
        """The drift that was made on purpose since the drift steps were last read."""
        return self._history.meter.effect_of(self._last_with_drift.reference.held, self._runner.held)

    def _state_of(self, detector: Detector) -> BenchState:
        state = self._history.latest_state_of(detector)
        assert state is not None
        return state

    def _verify_by(self, detector: Detector, rf_db: float, *, is_strict: bool) -> None:
        """A reference that shows a fault is read again. One bad step of its own says nothing of the rows.

        A fault that ends within the reference looks the same, so `is_strict` makes no such allowance.
        """
        history = self._history
        start = len(self._log)
        reference = self.read_reference(detector, rf_db)
        state = history.state_after(reference)
        fault = self._fault(state, rf_db)
        if fault and is_strict:
            raise DoubtError(fault)
        if fault:
            history.doubt(range(start, len(self._log)))
            again = self.read_reference(detector, rf_db)
            state = history.state_after(again)
            lasting_fault = self._fault(state, rf_db)  # it names the cause best, having had a whole reference
            if lasting_fault or reference.differing_steps(again, history.noise_of(detector)) > 1:
                raise DoubtError(lasting_fault or fault)
        before = history.latest_state
        self._adopt(state)
        if self._lets_depths_drift and history.corrects:
            on_purpose = history.drift_under(before, reference.held)
            self._target[:2] += (state.drift - on_purpose)[:2]

    def _fault(self, state: BenchState, rf_db: float) -> str | None:
        """Returns why the rows before this reference cannot be trusted, if so."""
        trouble = self._trouble(state, rf_db)
        if trouble:
            return str(trouble)
        if self._accepts_any_comb and not state.light.has_jumped:
            return None
        if state.jump and state.drift_reading and self._dark_steps_of(state)[-1]:
            return _GONE_MEANWHILE  # the model takes that for a laser that has left the filter's window
        return state.jump

    def _adopt(self, state: BenchState) -> None:
        self._history.states[state.reference.number] = state
        if state.reference.measures_drift:
            self._last_with_drift = state
            self._pace.taken = 0
            meter = self._history.meter
            self._pace.length = steps_to_next_reference(state, meter, self._drift_db, self._pace.longest)

    def _tell_of_the_limit(self, controller: Controller, state: BenchState, trim_db: float) -> None:
        wanted_db = controller.wanted_trim_db(state.reference.held, state.drift - self._target)
        is_short = controller.can_trim and abs(wanted_db - trim_db) > 2 * self._drift_db
        if is_short and self._config.rf.trim_db and not self._has_told_of_the_limit:
            self._has_told_of_the_limit = True
            text = f"The trim of the RF is at its limit, and this drift remains: {drift_text(state.drift)}."
            self._runner.event("drift", text)

    def _trouble(self, state: BenchState, rf_db: float) -> LabelmError | None:
        """Returns why nothing can be measured at this reference, if so."""
        detector = state.reference.detector
        is_dark = state.reference.open / self._usual_open[detector] < _DIM
        if is_dark.any():
            ports = zip(self._config.readout_filter.ports, is_dark, strict=False)
            dark_ports = " and ".join(str(port) for port, dark in ports if dark)
            place = "the analyser" if detector is Detector.ANALYSER else f"port {dark_ports}"
            text = f"The light has gone from {place} (laser off, a fibre out, or the meter stuck?)"
            return LabelmError(text, Stop.LIGHT_LOST)
        if state.drift_reading and not state.drift_reading.is_explained:
            return self._unexplained(state)
        if not self._pace.feels_drift(rf_db) and rf_db != RF_OFF and self._runner.has_tripped():
            return LabelmError("The RF output has gone off (tripped?)", Stop.RF_LOST)
        return None

    def _unexplained(self, state: BenchState) -> LabelmError | None:
        """Names the cause of drift readings that the model cannot explain, unless they are as the last ones.

        The last of these steps gets about as much light whatever the RF does, though on other lines.
        """
        before = self._last_with_drift.reference.drift_shares
        noise = 2 * self._history.noise.sigma(before)  # two references, each over its open reading
        allowed = SAME_COMB + SIGMAS * noise + self._history.meter.most_change(self._latest_correction)
        is_as_before = (np.abs(state.reference.drift_shares - before) - allowed).max(axis=1) < 0
        is_dark = self._dark_steps_of(state)
        if is_as_before.all():  # a bench may wander to where the model cannot follow
            return None
        if is_dark[-1]:
            return LabelmError(_GONE_MEANWHILE, Stop.LIGHT_LOST)
        if is_dark.any() and is_as_before[-1]:
            return LabelmError("The light failed for a moment during a reference", Stop.UNSTEADY)
        return LabelmError("The comb has changed suddenly (RF off, or at another level?)", Stop.RF_LOST)

    def _dark_steps_of(self, state: BenchState) -> Bools:
        before = self._last_with_drift.reference.drift_shares
        return np.asarray(state.reference.drift_shares.sum(axis=1) < _DIM * before.sum(axis=1))

    def _wait_for_the_light(
        self, detector: Detector, rf_db: float = 0.0, *, with_drift: bool = True
    ) -> BenchState:
        """A generator that has tripped is left off: whatever tripped it may still be there."""
        wait_s = self._config.faults.light_wait_s
        log = self._log
        start_s = self._runner.time_s
        before = log.activity
        is_waiting = False
        while True:
            start = len(log)
            reference = self.read_reference(detector, rf_db, with_drift=with_drift)
            state = self._history.state_after(reference)
            trouble = self._trouble(state, rf_db)
            if not trouble:
                break
            self._history.doubt(range(start, len(log)))
            if self._runner.time_s >= start_s + wait_s:
                raise LabelmError(f"{trouble}. Waited {wait_s:g} s for it.", trouble.stop)
            log.set_activity(Doing.WAITING, str(trouble))
            if not is_waiting:
                is_waiting = True
                self._runner.event("waiting", f"Waiting for the light, for up to {wait_s:g} s.")
            self._runner.pause(_LOOK_AGAIN_S)
        if is_waiting:
            log.set_activity(before.doing, before.text)
            self._runner.event(
                "recovered", f"The light is back, after {self._runner.time_s - start_s:.0f} s."
            )
        return state
