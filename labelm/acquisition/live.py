"""Measuring on the bench while watching it, so that darkness and a changed comb never pass as data."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from labelm.acquisition.checks import Finding
from labelm.acquisition.drift import MODEL_ERROR
from labelm.acquisition.opening import Opening
from labelm.acquisition.outliers import OutlierTest
from labelm.acquisition.recording import Recording
from labelm.acquisition.references import IDLE_S
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.acquisition.runner import Runner
from labelm.acquisition.watch import TRIES, DoubtError, Watch
from labelm.arrays import Floats, Ints
from labelm.errors import LabelmError, Stop
from labelm.optics import TYPICAL_NODE, Grid, Settings
from labelm.optics.noise import SIGMAS
from labelm.session import Detector, Session, Status, Step, layout
from labelm.session.entries import Doing
from labelm.session.headway import planned_settles

_LONGEST_WAIT_S = 150.0  # for a reference: what the longest stretch usually takes. A notebook has pauses too
_AGAIN = "The rows since the last reference will be measured again."
_ONLY_THIS_CALL = "This call is measured again. The {} settles before it were already returned, and stay."


class Live(Recording):
    """Answers from the log, and takes on the instruments what that lacks.

    Measurements are taken in stretches. A reference after each must show that all went smoothly, or else the
    stretch is taken again.
    """

    can_measure = True

    def __init__(self, session: Session, runner: Runner, *, accept_drift: bool = False) -> None:
        super().__init__(session)
        self.findings: list[Finding] = []
        self.runner = runner
        self._runner = runner  # the same, but typed as never None
        self._accept_drift = accept_drift
        self._watch = Watch(self.history, runner, session.log, self.pace)
        self._opening: Opening | None = None
        """Once the sitting is open."""
        self._outliers: dict[Detector, OutlierTest] = {}
        self._rf_db = 0.0
        self._done = self.log.done  # counted now, and not first by a display's thread
        self.log.set_activity(Doing.ANNOUNCED, "starting")
        self._keep_the_lines_numbers()

    def get_ready(self) -> None:
        """Opens the sitting, or looks at the bench again after a pause, so that its state is known."""
        if self._opening is None:
            unvouched = self._unvouched_steps()
            self.log.set_activity(Doing.MEASURING, "check")
            opening = Opening(self.session, self.history, self._watch, self._runner)
            self._check(self.detectors.for_nodes, partial(opening.run, accept_drift=self._accept_drift))
            self._opening = opening
            self.findings = opening.findings
            self._test_the_light_of(unvouched)
            if "optical" in self.session.config.readout.modes:  # a fault is better found now than hours later
                self.use(self.detectors.for_light)
        elif self.may_have_been_changed:
            self._watch.recover(self._rf_db, at_any_brightness=True)
        elif self._runner.time_s > self.log.time_s + IDLE_S:
            self._watch.recover(self._rf_db)
        self.may_have_been_changed = not self.pace.is_holding

    def use(self, detector: Detector) -> None:
        """Gets a detector ready for the next measurements, in a sitting that is open."""
        assert self._opening is not None
        if detector not in self._outliers:
            self._check(detector, partial(self._opening.add_detector, detector))
        self._watch.turn_to(detector, self._rf_db)

    def measure(self, request: Request, on_row: OnRow | None = None) -> Readings:
        readings = self.recorded(request)
        if readings.taken.all() and (self._opening or not self._unvouched_steps().size):
            return readings
        if request.rows:
            self._rf_db = request.measurements[0][0].rf_db
        self.get_ready()
        on_row = on_row or (lambda row, shares: None)
        missing = np.flatnonzero(~self.recorded(request).taken).tolist()
        for number in missing:
            on_row(request.rows[number], None)
        if missing:
            self.use(request.detector)
        sizes = self.settles(request.only(missing))
        first = 0
        left = sum(sizes)
        is_recent = self._runner.time_s - self._watch.state.reference.time_s < _LONGEST_WAIT_S
        may_wait = request.may_wait and is_recent and self.pace.may_wait(left, self._rf_db)
        failures = 0
        while first < len(missing) and self._watch.is_near(request.for_drift):
            self._expect(request.name, left)
            # Each failure halves the stretch, so that a bench which moves fast can still be followed.
            stop = first + max(self.pace.fitting(sizes[first:]) // 2**failures, 1)
            stretch = request.only(missing[first:stop])
            if self._measure_stretch(stretch, on_row, may_wait=may_wait and not failures):
                left -= sum(sizes[first:stop])
                first = stop
                failures = 0
            elif request.for_drift is not None:
                break  # its weights may have to follow the bench first
            else:
                failures += 1
            if failures == TRIES:
                raise LabelmError(
                    "The light keeps changing. Check the laser, the fibres and the RF.", Stop.UNSTEADY
                )
        self._expect(request.name, 0)
        return self.recorded(request)

    def measure_raw(self, request: Request) -> Readings:
        for number in np.flatnonzero(~super().measure_raw(request).taken).tolist():
            self._expect(request.name, sum(self.settles(request.only([number]))))
            self._runner.take_all(request.steps(number), readings=request.readings)
        return super().measure_raw(request)

    def drift_now(self) -> Floats:
        self.get_ready()
        return self._watch.drift_now

    def set_rf(self, rf_db: float) -> None:
        self._rf_db = rf_db
        if self._opening:
            self._runner.set_rf(rf_db)

    def hold_at(self, drift: Floats | None) -> None:
        self._watch.hold_at(drift)

    def _keep_the_lines_numbers(self) -> None:
        """Starts the analyser from where the last sitting left the lines, since nothing tells them apart."""
        last = int(self.log.steps["sweep"].max(initial=-1))
        if self._runner.analyser and last >= 0 and self.log.trace(last):
            row = self.session.get(layout.SWEEPS)[last]
            self._runner.analyser.grid = Grid(float(row["line_0_ghz"]), float(row["spacing_ghz"]))

    def _check(self, detector: Detector, opening: Callable[[], None]) -> None:
        """Makes a detector's opening checks. If they fail or are stopped, none of their steps counts."""
        start = len(self.log)
        try:
            opening()
        except BaseException:
            self.history.doubt(range(start, len(self.log)))
            raise
        self._outliers[detector] = OutlierTest(self.history.noise_of(detector))

    def _expect(self, name: str, left: int) -> None:
        """Says that so many settles of this phase come next, and keeps the count of all settles true."""
        self.log.set_activity(Doing.MEASURING, name)
        planned = planned_settles(self.session) - self._done
        planned_references = planned.pop("reference", 0)
        to_come = (planned | Counter({name: left})).total()
        references = 0
        if self._opening and to_come:
            # References come as planned, or at the pace that they have had if that is quicker.
            so_far = self._done["reference"] / (self.log.settles + 2 * self.pace.longest)
            references = max(planned_references, round(to_come * so_far), self.pace.reference_steps)
        self.session.set_row(layout.EXPECTED_STEPS, 0, self.log.settles + to_come + references)

    def _unvouched_steps(self) -> Ints:
        """Returns the steps that a sitting took last, if it ended before a reference had vouched for them."""
        steps = self.log.steps
        is_used = np.isin(steps["reference"], list(self.history.states)) & (steps["status"] == Status.GOOD)
        last_reference = steps["reference"][is_used][-1:]
        unvouched = last_reference[~self.history.is_vouched(last_reference)]
        return np.flatnonzero(is_used & np.isin(steps["reference"], unvouched))

    def _test_the_light_of(self, unvouched: Ints) -> None:
        """Takes the last bright one of these steps again, and doubts them all unless it reads the same.

        The light may have changed before a run was stopped, and been put right since.
        """
        bright = SIGMAS * float(self.history.noise.sigma(0.0)) / MODEL_ERROR + TYPICAL_NODE / 3
        for index in reversed(unvouched.tolist()):
            logged = self.log.steps[index]
            before = self.history.states[logged["reference"]].shares(logged["reading"])
            if before.max() > bright:
                break
        else:
            return
        detector = Detector(logged["detector"])
        self.use(detector)
        latest = self._watch.state
        step = Step("recheck", latest.reference.number, 0, self.log.setting(index), detector)
        again = latest.shares(self._runner.take(step))
        sigma = np.sqrt(2) * self.history.noise_of(detector).sigma(before)
        allowed = MODEL_ERROR * np.maximum(before, bright) + SIGMAS * sigma
        if (np.abs(again - before) > allowed).any():
            self.history.doubt(range(unvouched[0], unvouched[-1] + 1))
            self._runner.event("light", f"The light had changed before the run stopped. {_AGAIN}")

    def _measure_stretch(self, stretch: Request, on_row: OnRow, *, may_wait: bool) -> bool:
        """Returns whether the stretch stands. If it does not, all its steps are doubted.

        With `may_wait` it has only the test of each reading, and a later stretch has the reference.
        """
        watch = self._watch
        waiting = self.pace.taken if stretch.may_wait else 0
        self._rf_db = stretch.measurements[-1][-1].rf_db
        ends = np.cumsum([len(each) for each in stretch.measurements])[:-1]
        expected = np.split(
            self.history.model.moved(watch.drift_now).read(Settings.of(stretch.settings)), ends
        )
        start = len(self.log)
        try:
            for number, row in enumerate(stretch.rows):
                on_row(row, self._take_tested(stretch, number, expected[number]))
            if may_wait:
                return True
            watch.verify(self._rf_db, stretch.for_drift)
        except DoubtError as doubt:
            self.history.doubt(range(start, len(self.log)))
            for row in stretch.rows:
                on_row(row, None)
            self._runner.event("light", f"{doubt}. {_ONLY_THIS_CALL.format(waiting) if waiting else _AGAIN}")
            watch.recover(self._rf_db)
            return False
        watch.hold()
        return True

    def _take_tested(self, stretch: Request, number: int, expected: Floats) -> Floats:
        """Returns the shares of one of the stretch's measurements, or raises `DoubtError`.

        A suspect step between sound ones is simply read again. Anything more is a fault, unless it comes
        again right after a good reference.
        """
        watch = self._watch
        steps = stretch.steps(number)
        rf_db = steps[-1].setting.rf_db
        outliers = self._outliers[stretch.detector]
        knows_the_comb = self.pace.feels_drift(rf_db)
        suspects = partial(outliers.suspects, stretch.name, expected=expected, knows_the_comb=knows_the_comb)
        start = len(self.log)
        shares = watch.take(steps)
        is_suspect = suspects(shares)

        if is_suspect.any() and not (is_suspect[1:] & is_suspect[:-1]).any():
            parts = np.flatnonzero(is_suspect).tolist()
            logged = self.log.find(stretch.name, steps[0].row, len(steps)) or []
            self.history.doubt(logged[part] for part in parts)
            self._runner.send_filters_again()
            shares[parts] = watch.take([steps[part] for part in parts])
            is_suspect = suspects(shares)
            if not is_suspect.any():
                self._runner.event("light", "A lone reading was off, and has been taken again.")

        if is_suspect.any():
            self.history.doubt(range(start, len(self.log)))
            raw = shares * watch.state.open + watch.state.dark
            watch.verify(rf_db, stretch.for_drift)
            shares = watch.take(steps)
            # Both by the new reference, or a drift since the old one would count as a difference.
            if not outliers.agree(watch.state.shares(raw), shares):
                raise DoubtError("A repeated reading differed: the light or the meter failed for a moment")
            suspects(shares, is_confirmed=True)
        return shares
