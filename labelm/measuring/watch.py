"""Measure on the bench while watching the light, so that darkness and a changed comb never pass as data."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from labelm.arrays import Floats
from labelm.errors import LabelmError
from labelm.measuring.checks import Finding, LightChecks, dark_step
from labelm.measuring.plausibility import Plausibility
from labelm.measuring.recording import OnReading, Recording
from labelm.measuring.references import LASER_JUMP, Measurement, Reference
from labelm.measuring.runner import Runner
from labelm.session import Session, Status, Step

# Below this share of the sitting's first open reading, the light has gone.
_DIM = 0.25
# Above this share of the open reading, a jump of the light stands out from the noise.
_BRIGHT = 0.01
_COMB_JUMP_IN_DRIFTS = 3
_LOOK_AGAIN_S = 1.0
_TRIES_FOR_A_STRETCH = 6
_AGAIN = "The rows since the last reference will be measured again."


class FailedCheckError(LabelmError):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(f"The bench failed its {findings[-1].name} check: {findings[-1].text}")
        self.findings = findings


class _DoubtError(Exception):
    """The rows since the last reference cannot be trusted."""


class Watch(Recording):
    def __init__(self, session: Session, runner: Runner, *, accept_drift: bool = False) -> None:
        super().__init__(session, runner.observer)
        self._runner = runner
        self._config = session.config.bench
        self._accept_drift = accept_drift
        self._plausibility = Plausibility(self._config)
        self._next_reference = self.log.next_row("reference")
        self._trained = self.trained_comb
        self._told_of_drift = False
        self._first: Reference | None = None

    def begin(self) -> list[Finding]:
        """Open a sitting: the dark level, a first reference, and the checks with light."""
        self.progress.phase = "checks"
        start, sitting = len(self.log), self.log.next_row("dark")
        checks = LightChecks(self._config)
        try:
            self._dark = self._runner.take(dark_step(sitting))
            settling = np.array([self._runner.take(step) for step in checks.settle_steps(sitting)])
            self.latest = self._take_reference()
            raw = np.array([self._runner.take(step) for step in checks.steps(sitting)])
            findings = checks.findings(settling, self.latest, raw)
            if not findings[-1].passed:
                raise FailedCheckError(findings)
            self._refuse_another_comb()
        except BaseException:
            self.log.doubt(start)
            raise
        self._first = self.latest
        self._plausibility.learn_noise(self.latest)
        return findings

    def measure(
        self, measurements: Sequence[Measurement], told: OnReading | None = None
    ) -> list[Floats | None]:
        tell = told or (lambda row, reading: None)
        if self._first is None and (self._unconfirmed() or not all(map(self._find, measurements))):
            self.begin()
            self._recheck(self._unconfirmed())
        missing = [measurement for measurement in measurements if self._find(measurement) is None]
        for measurement in missing:
            tell(measurement[0].row, None)
        for stretch in self.references.between(missing):
            self.progress.phase = stretch[-1][0].phase
            self._measure_until_trusted(stretch, tell)
        return super().measure(measurements, told)

    def measure_raw(self, measurement: Measurement) -> Floats:
        if self._find(measurement) is None:
            self.progress.phase = measurement[0].phase
            for step in measurement:
                self._runner.take(step)
        return super().measure_raw(measurement)

    def pause_after(self, trouble: str, seconds: float) -> None:
        self._runner.event("light", trouble)
        self._runner.pause(seconds)

    def _recheck(self, unconfirmed: range) -> None:
        """The light may have changed before a run was stopped, and been put right since. A reference cannot
        show that. So the last bright step is taken again, and has to read the same.
        """
        for index in reversed(unconfirmed):
            logged = self.log.steps[index]
            before = self._references[logged["reference"]].normalised(logged["reading"])
            if before.max() > _BRIGHT:
                break
        else:
            return
        filters = self.log.filter(logged["input_filter"]), self.log.filter(logged["readout_filter"])
        again = self.latest.normalised(self._runner.take(Step("recheck", self.latest.number, 0, *filters)))
        if (np.abs(again - before) > LASER_JUMP * np.maximum(before, _BRIGHT)).any():
            self.log.doubt(unconfirmed.start, unconfirmed.stop)
            self._runner.event("light", f"The light had changed before the run stopped. {_AGAIN}")

    def _measure_until_trusted(self, stretch: list[Measurement], told: OnReading) -> None:
        for _ in range(_TRIES_FOR_A_STRETCH):
            start = len(self.log)
            try:
                for measurement in stretch:
                    told(measurement[0].row, self._take_all(measurement))
                self._renew_reference()
            except _DoubtError as doubt:
                self.log.doubt(start)
                for measurement in stretch:
                    told(measurement[0].row, None)
                self._runner.event("light", f"{doubt}. {_AGAIN}")
                self._wait_for_the_light()
            else:
                return
        raise LabelmError("The light keeps changing. Check the laser, the fibres and the RF.")

    def _take_all(self, measurement: Measurement) -> Floats:
        """As `_take`, for the light in all of a measurement's steps together."""
        start = len(self.log)
        readings = np.array([self._take(step) for step in measurement])
        if self._plausibility.accepts_total(measurement, readings.sum()):
            return readings
        self.log.doubt(start)
        self._renew_reference()
        again = np.array([self._take(step) for step in measurement])
        if not self._plausibility.agree(readings.sum(), again.sum()):
            raise _DoubtError("The light dimmed for a moment")
        self._plausibility.accepts_total(measurement, again.sum(), confirmed=True)
        return again

    def _take(self, step: Step) -> Floats:
        """A suspect reading is a fault, unless it comes again right after a good reference."""
        reference, accepts = self.latest, partial(self._plausibility.accepts, step)
        raw = self._runner.take(step, reference.number, lambda raw: accepts(reference.normalised(raw)))
        if self.log.steps["status"][-1] == Status.GOOD:
            return reference.normalised(raw)
        self._renew_reference()
        again = self.latest.normalised(self._runner.take(step, self.latest.number))
        if not self._plausibility.agree(reference.normalised(raw), again):
            raise _DoubtError("A reading did not come again: the light or the meter failed for a moment")
        accepts(again, confirmed=True)
        return again

    def _take_reference(self) -> Reference:
        number, self._next_reference = self._next_reference, self._next_reference + 1
        raw = np.array([self._runner.take(step) for step in self.references.steps(number)])
        first = self._first or Reference(number, self._runner.time_s, self._dark, raw - self._dark)
        self._references[number] = first.followed_by(number, self._runner.time_s, raw)
        return self._references[number]

    def _renew_reference(self) -> None:
        fresh = self._take_reference()
        if trouble := self._trouble(fresh):
            raise _DoubtError(trouble)
        if (jump := fresh.jump_from(self.latest)) > LASER_JUMP:
            raise _DoubtError(f"The light's power jumped by {jump:.0%}")
        self.latest = fresh
        self._plausibility.learn_noise(fresh)
        if not self._told_of_drift and (drift_db := self._drift_db(fresh)) > self._config.faults.drift_db:
            self._told_of_drift = True
            self._runner.event(
                "drift", f"The comb has drifted, by as much as {drift_db:.2f} dB of RF level would."
            )

    def _trouble(self, fresh: Reference) -> str | None:
        assert self._first is not None
        levels = zip(self._config.readout_filter.ports, fresh.open / self._first.open, strict=True)
        if dark := [str(port) for port, level in levels if level < _DIM]:
            causes = "laser off, a fibre out, or the meter stuck?"
            return f"The light has gone from port {' and '.join(dark)} ({causes})"
        jump_db = self.references.drift_db(fresh.comb, self.latest.comb)
        if jump_db > _COMB_JUMP_IN_DRIFTS * self._config.faults.drift_db:
            return "The comb has changed at a stroke (RF off, or at another level?)"
        return None

    def _wait_for_the_light(self) -> None:
        """A generator that has tripped is left off: whatever tripped it may still be there."""
        give_up_s = self._runner.time_s + self._config.faults.light_wait_s
        while True:
            start = len(self.log)
            fresh = self._take_reference()
            if not (trouble := self._trouble(fresh)):
                self.latest = fresh
                return
            self.log.doubt(start)
            if self._runner.time_s >= give_up_s:
                raise LabelmError(f"{trouble}. Waited {self._config.faults.light_wait_s:g} s for it.")
            self._runner.pause(_LOOK_AGAIN_S)

    def _drift_db(self, reference: Reference) -> float:
        if self._trained is None:
            self._trained = reference.comb
        return self.references.drift_db(reference.comb, self._trained)

    def _refuse_another_comb(self) -> None:
        drift_db, limit_db = self._drift_db(self.latest), self._config.faults.drift_db
        if drift_db <= limit_db:
            return
        text = f"The comb has drifted since training, by as much as {drift_db:.2f} dB of RF level would."
        if not self._accept_drift:
            raise LabelmError(
                f"{text} faults.drift_db allows {limit_db:g}. Let the amplifiers warm up (rf.warm_up_s), "
                "check the RF level and cables, or go on regardless with --accept-drift."
            )
        self._told_of_drift = True
        self._runner.event("drift", f"{text} Going on, as asked.")
