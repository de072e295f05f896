"""Opening a sitting: the dark level, the noise, the checks with light, and the bench's origin."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from labelm.acquisition.averaging import measured_noise, noise_text, opening_readings, with_averaging
from labelm.acquisition.checks import Finding, LightChecks, settling_finding, wiring_findings
from labelm.acquisition.drift import model_text
from labelm.acquisition.drift_steps import choose_drift_steps
from labelm.acquisition.guide import Guide, find_guide, obeys_phase
from labelm.acquisition.history import History
from labelm.acquisition.references import Reference
from labelm.acquisition.runner import Runner
from labelm.acquisition.watch import TRIES, Watch
from labelm.arrays import Floats
from labelm.errors import LabelmError, Stop
from labelm.optics import Model, Setting
from labelm.optics.noise import Noise
from labelm.session import Detector, Session, Status, Step, layout
from labelm.session.log import Table


class RefusalError(LabelmError):
    """The sitting did not open, and nothing in the session has changed."""


class FailedCheckError(RefusalError):
    """The bench cannot give a valid measurement. The last of `findings` says why."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(f"The bench failed its {findings[-1].name} check: {findings[-1].text}", Stop.CHECK)
        self.findings = findings


class Opening:
    """The first steps of one sitting."""

    def __init__(self, session: Session, history: History, watch: Watch, runner: Runner) -> None:
        self.findings: list[Finding] = []
        self._session = session
        self._history = history
        self._watch = watch
        self._runner = runner
        self._log = session.log
        self._sitting = session.log.next_row("dark")
        self._parts: Counter[str] = Counter()

    def run(self, *, accept_drift: bool) -> None:
        """Checks the bench, and finds its origin or brings it back there. Raises `RefusalError`."""
        history = self._history
        detector = history.drift_detector
        is_first = layout.BASELINE not in self._session
        if is_first:
            history.set_drift_steps(choose_drift_steps(history.model, detector))
        references, checked = self._check(detector)
        if is_first:
            self._set_origin(references, references[0].shares(checked))
            return
        self._watch.begin(references)
        if not self._watch.bring_back(accept_drift=accept_drift):
            raise RefusalError(
                "This is not the comb that was trained on, and drift does not explain it. Check the RF "
                "level and frequency, the amplifiers and the cables, or go on regardless with --accept-drift."
            )

    def add_detector(self, detector: Detector) -> None:
        """Checks the photodiodes of a bench that was opened with its analyser."""
        references, _ = self._check(detector)
        self._watch.begin(references)

    def _check(self, detector: Detector) -> tuple[list[Reference], Floats]:
        """Returns the first references of a detector that has passed its checks, and what those read.

        A check that fails is made once more, since one bad reading must not refuse a bench.
        """
        start = len(self._log)
        findings = self.findings.copy()
        parts = self._parts.copy()
        try:
            return self._check_once(detector)
        except FailedCheckError:
            self._history.doubt(range(start, len(self._log)))
            self.findings = findings
            self._parts = parts
        return self._check_once(detector)

    def _check_once(self, detector: Detector) -> tuple[list[Reference], Floats]:
        self._detector = detector
        self._checks = LightChecks(self._runner.config, self._history.model, detector)
        readings = opening_readings(self._runner.config, self._reading_s)
        self._runner.readings[detector] = readings
        start = len(self._log)
        self._take("dark", [self._checks.dark])
        self._watch.note_the_dark(detector)
        # One reading, since those after it would hide a filter that is late.
        for setting, count in zip(self._checks.settling, (1, readings), strict=True):
            self._runner.readings[detector] = count
            light = self._take("settling", [setting])
        if self._runner.analyser and detector is Detector.ANALYSER:
            self._checks.number_the_lines(self._runner.analyser, light[0, 0], partial(self._take, "check"))
        reference = self._watch.read_reference(detector)
        checked = self._take("check", self._checks.settings)

        steps = self._log.steps[start:]
        steps = steps[steps["status"] == Status.GOOD]
        return self._judge(steps, reference, checked), checked

    def _confirmed(self, reference: Reference, noise: Noise) -> list[Reference]:
        """Returns two references in a row that agree, since all that follows is measured against the first.

        A bench on which none agree is unsteady, and its last two are as good as any.
        """
        again = self._watch.read_reference(self._detector)
        for _ in range(TRIES):
            if not reference.differing_steps(again, noise):
                break
            self._forget(reference)
            reference = again
            again = self._watch.read_reference(self._detector)
        return [reference, again]

    def _forget(self, reference: Reference) -> None:
        self._log.doubt(self._log.find("reference", reference.number, len(reference.light)) or ())

    @property
    def _reading_s(self) -> float:
        spectrometer = self._runner.config.spectrometer
        if spectrometer and self._detector is Detector.ANALYSER:
            return spectrometer.sweep_s
        return self._runner.instruments.photodiodes.integration_s

    def _take(self, name: str, settings: Sequence[Setting]) -> Floats:
        parts = enumerate(settings, start=self._parts[name])
        self._parts[name] += len(settings)
        steps = [Step(name, self._sitting, part, setting, self._detector) for part, setting in parts]
        return self._runner.take_all(steps)

    def _judge(self, steps: Table, reference: Reference, checked: Floats) -> list[Reference]:
        """Makes the checks, sets the averaging by the noise of their steps, and returns sound references."""
        config = self._runner.config
        readings = self._runner.readings[self._detector]
        # The brightest reading stands in for the open one, which a miswired bench lacks.
        light = steps["reading"] - reference.dark
        brightest = np.abs(light).max(axis=0).clip(min=np.finfo(float).tiny)
        shares = np.abs(light) / brightest
        spreads = steps["spread"] / brightest
        shows_noise = steps["readings"] > 1
        if self._detector is Detector.ANALYSER:  # a sum of lines is quieter than each of them
            shows_noise[: -self._checks.notch_count] = False
        repeats = self._checks.repeats(shares[-len(checked) :])
        noise = measured_noise(shares[shows_noise], spreads[shows_noise], readings, repeats)
        as_averaged = replace(noise, readings=readings)
        references = self._confirmed(reference, noise)
        reference = references[0]

        soon, late = np.flatnonzero(steps["phase"] == b"settling")
        self._require([settling_finding(shares[soon, 0], shares[late, 0], spreads[late, 0], noise)])
        dark_sigma = noise.floor * brightest / np.sqrt(readings)
        light = reference.light[: len(reference.dark)]
        self._require(wiring_findings(config, light, dark_sigma, self._detector))
        self._require(self._checks.findings(reference.shares(checked), as_averaged))

        noise = with_averaging(noise, config, self._reading_s)
        self._runner.readings[self._detector] = noise.readings
        self._history.keep_noise(self._sitting, self._detector, noise)
        self._require([Finding("noise", True, noise_text(noise))])
        if noise.readings > 1 and config.averaging == "auto":
            text = f"Each settle takes {noise.readings} readings, since {noise_text(noise)}."
            self._runner.event("averaging", text)
        return references

    def _require(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if self._detector is Detector.ANALYSER:
                finding = replace(finding, name=f"analyser {finding.name}")
            self.findings.append(finding)
            if not finding.passed:
                raise FailedCheckError(self.findings)
            if finding.is_warning:
                self._runner.event("check", f"Going on, although {finding.text}.")

    def _set_origin(self, references: list[Reference], checked: Floats) -> None:
        """Fits the model to the bench, and takes the reference that drift is counted from."""
        history = self._history
        reference = references[0]
        settings, shares = self._checks.of_whole_slots(checked)
        guide = find_guide(
            history.model,
            settings + history.drift_steps,
            np.vstack([shares[:, :2], reference.drift_shares]),
            lambda more: reference.shares(self._take("survey", more)),
            self._history.noise,
        )
        if guide.is_surveyed or guide.model.parameters.input_filter.reversed_phase:
            references = self._with_new_drift_steps(references, guide.model, with_phase=True)
            if not obeys_phase(guide.model, history.drift_steps, references[0].drift_shares, history.noise):
                references = self._with_new_drift_steps(references, guide.model, with_phase=False)
        origin = layout.Baseline(references[0].drift_shares, model_text(guide.model), guide.is_usable)
        history.set_origin(origin)
        self._watch.begin(references)
        if guide.is_surveyed:
            self._runner.event("model", _survey_text(guide))

    def _with_new_drift_steps(
        self, old: list[Reference], model: Model, *, with_phase: bool
    ) -> list[Reference]:
        for reference in old:
            self._forget(reference)
        self._history.set_drift_steps(choose_drift_steps(model, self._detector, with_phase=with_phase))
        return self._confirmed(self._watch.read_reference(self._detector), self._history.noise)


def _survey_text(guide: Guide) -> str:
    if guide.is_usable:
        return "The bench is far from its model, which was fitted to it for this run. Run `labelm calibrate`."
    return (
        "Even when fitted, the model misses this bench. A run still works, and corrects for the light's "
        "power and the dark levels, but not for the comb's drift. Run `labelm calibrate`, which also finds "
        "the laser's frequency."
    )
