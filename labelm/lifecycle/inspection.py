"""Looking at the bench without running an experiment: `check` and `monitor`. Nothing is saved."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from labelm.acquisition import Finding, History, Instruments, Live, Observer, Runner, Station, relayed
from labelm.acquisition.aligner import Aligner, Alignment, Number
from labelm.acquisition.checks import LightChecks
from labelm.acquisition.detectors import Detectors
from labelm.acquisition.drift import MODEL_ERROR, SAME_COMB, drift_text, fit_drift
from labelm.acquisition.mending import Mend, to_mend
from labelm.acquisition.references import open_settings
from labelm.arrays import Floats
from labelm.config import Config, override
from labelm.errors import LabelmError
from labelm.optics import CAUSES, NODES, OPEN, Filter, Notches, Setting, Survey
from labelm.optics.noise import SIGMAS
from labelm.optics.parameters import USUAL_ERRORS
from labelm.optics.survey_fit import fit_model
from labelm.safety.interrupts import stop_on_signals
from labelm.session import Detector, Session, Step, empty_log
from labelm_drivers import OverrangeError

_FITTED = ("m1", "m2", "theta_rad", "epsilon", "dispersion_rad", "weak_axis")  # what one spectrum shows
_IN_THE_NODES = 0.7  # of the light: notches lose up to a quarter of what is on the nodes
_DEAD = 1e-3  # a photodiode with less than this of the brightest one's signal shows only noise


@dataclass(frozen=True, eq=False)
class Checked:
    """What `check` finds on a bench that can give a valid measurement."""

    findings: list[Finding]
    mends: list[Mend]
    spectrum: Floats
    """The nodes, with the input filter open."""
    drift: dict[str, float] | None
    """From the bench file's model, by cause. None if drift does not explain the bench."""


@dataclass(frozen=True, eq=False)
class LiveReading:
    """One reading of all photodiodes, as they give it, or the analyser's watts on the lines looked at."""

    reading: Floats | None
    """None if it was beyond the range."""
    headroom_db: Floats | None = None
    """Up to the top of the range, where that is known."""
    spectrum: Floats | None = None
    """While sweeping: each of `NODES`, less the dark level, as the brightest photodiode would read it."""
    is_analyser: bool = False


class Inspection:
    """Connected instruments, with a session that stays in memory."""

    def __init__(self, config: Config, instruments: Instruments, observer: Observer) -> None:
        log = empty_log(len(config.bench.read_ports), steps=100, filters=100)
        self.session = Session.new("inspection", config, log, {}, dry_run=instruments.rf.simulated)
        if instruments.is_emulated:
            self.session.mark_emulated()
        self.instruments = instruments
        self.bench = config.bench
        self._detectors = Detectors(config.bench)
        self._notches = Notches(NODES, config.bench.read_ports)
        self._observer = observer

    def check(self) -> Checked:
        """Makes a run's opening checks, and then looks at the spectrum. Raises `FailedCheckError`."""
        live = Live(self.session, Runner(self.instruments, self.bench, self.session.log, self._observer))
        live.get_ready()
        live.use(self._detectors.for_light)
        history = live.history
        in_light = history.latest_state.reference
        findings = [*live.findings, *self._limits(in_light.open + in_light.dark)]

        reference = next(iter(history.states.values())).reference
        settings = [Setting(OPEN, notch) for notch in self._notches.filters]
        shares = reference.shares(Station(live).measure_raw("hidden", settings, by_sweep=True))
        spectrum = shares[self._notches.step, self._notches.photodiode]
        settings += history.drift_steps
        shares = np.vstack([shares[:, :2], reference.drift_shares])
        drift, missed = fit_drift(self.bench.expected, settings, shares)
        is_drift = missed < SAME_COMB + SIGMAS * history.noise.sigma(1.0)
        since = "its calibration" if self.bench.model.calibrated else "its uncalibrated model"
        text = f"the bench is at {drift_text(drift)} from {since}, which a run allows for"
        if not is_drift:
            text = (
                f"the bench is further from {since} than drift explains. A run will work, but dry runs will "
                "differ from it until you run `labelm calibrate`"
            )
        findings.append(Finding("drift", True, text, is_warning=not is_drift))
        text = f"a run reads {spectrum.sum():.0%} of the light, on its 31 nodes"
        if spectrum.sum() < _IN_THE_NODES:
            text += ". `readout.nodes: all` would also read a wider comb's outer lines"
        findings.append(Finding("spectrum", True, text))

        seen = (
            _fitted(history, Survey(settings, shares, self.bench.read_ports[:2])) if history.corrects else {}
        )
        if not seen:
            text = (
                "labelm's model misses this bench, so no knob can be named. A run will work. "
                "`labelm monitor --align` shows the depths, and `labelm calibrate` fits more"
            )
            findings.append(Finding("model", True, text, is_warning=True))
        causes = dict(zip(CAUSES, drift.tolist(), strict=True)) if is_drift else None
        return Checked(findings, to_mend(seen, self.bench), spectrum, causes)

    def monitor(self, port: int, line: int | None) -> Iterator[LiveReading]:
        """Yields the readings of one setting, without end."""
        readout = Filter.passing(port) if line is None else Filter.notches({line: port})
        detector = self._detectors.for_light
        while True:
            yield self._shown(self._unless_overrange([Setting(OPEN, readout)], detector), detector)

    def sweep(self) -> Iterator[LiveReading]:
        """Yields the nodes after each settle, without end. Each round first compares the photodiodes."""
        notches = self._notches
        detector = self._detectors.for_nodes
        is_analyser = detector is Detector.ANALYSER
        # An analyser gives all notches at once, and photodiodes one after the other.
        parts = [slice(None)] if is_analyser else [slice(n, n + 1) for n in range(len(notches.filters))]
        settings = [Setting(OPEN, notch) for notch in notches.filters]
        dark = self._unless_overrange([LightChecks.dark], detector)
        while dark is None:
            yield LiveReading(None)
            dark = self._unless_overrange([LightChecks.dark], detector)
        gains = np.ones(len(notches.ports))
        light = np.zeros((len(settings), len(gains)))
        while True:
            if not is_analyser and not self._detectors.has_one_photodiode:
                opened = self._unless_overrange(open_settings(notches.ports), detector)
                gains = gains if opened is None else _relative_gains(np.diagonal(opened - dark))
            for part in parts:
                readings = self._unless_overrange(settings[part], detector)
                if readings is not None:
                    light[part] = (readings - dark) / gains
                yield self._shown(readings, detector, light[notches.step, notches.photodiode])

    def align(self, port: int, held: Number | None) -> Iterator[Alignment | None]:
        """Yields the depths, θ and the light without end, or None while the light is beyond the range."""
        take = partial(self._take, detector=self._detectors.for_light)
        while True:
            try:
                yield from Aligner(self._runner, take, port).follow(held)
            except OverrangeError:
                yield None

    @cached_property
    def _runner(self) -> Runner:
        """It retries nothing. An overrange is to be shown: bringing it down is what the user is doing."""
        bench = override(self.session.config, {"faults.retries": 0}).bench
        return Runner(self.instruments, bench, self.session.log, self._observer)

    def _take(self, settings: list[Setting], detector: Detector) -> Floats:
        """Returns settings × photodiodes. Raises `OverrangeError`, and tries again after other failures."""
        steps = [Step("monitor", 0, part, setting, detector) for part, setting in enumerate(settings)]
        failures = 0
        while True:
            try:
                return self._runner.take_all(steps)
            except LabelmError as error:
                if isinstance(error.__cause__, OverrangeError):
                    raise error.__cause__ from None
                failures += 1
                if failures > self.bench.faults.retries:
                    raise

    def _unless_overrange(self, settings: list[Setting], detector: Detector) -> Floats | None:
        try:
            return self._take(settings, detector)
        except OverrangeError:
            return None

    def _shown(
        self, readings: Floats | None, detector: Detector, spectrum: Floats | None = None
    ) -> LiveReading:
        if readings is None:
            return LiveReading(None)
        if detector is Detector.ANALYSER:
            return LiveReading(readings.sum(keepdims=True)[0], None, spectrum, is_analyser=True)
        reading = readings[0, : len(self.bench.readout_filter.ports)]
        return LiveReading(reading, self._headroom_db(reading), spectrum)

    def _limits(self, open_reading: Floats) -> Iterator[Finding]:
        headroom_db = self._headroom_db(open_reading)
        if headroom_db is not None:
            text = f"the light may rise by {headroom_db.min():.1f} dB before it is beyond the meter's range"
            yield Finding("headroom", True, text)
        if self.bench.laser_power_dbm is None:
            text = "UNCHECKED. Give laser_power_dbm, to have it checked against the filters' max_input_dbm"
            yield Finding("input limit", True, text, is_warning=True)

    def _headroom_db(self, reading: Floats) -> Floats | None:
        if not self.bench.has_photodiodes:
            return None
        top = self.instruments.photodiodes.full_scale
        if self.session.on_twins:
            top = self.bench.model.effective().saturation or math.inf
        if top == math.inf:
            return None
        return np.asarray(10 * np.log10(top / np.maximum(np.abs(reading), 1e-9 * top)))


def _relative_gains(open_light: Floats) -> Floats:
    """Returns each photodiode's signal over the brightest one's, and 1 for one that is dead."""
    gains = open_light / (max(open_light, key=abs) or 1.0)
    return np.where(np.abs(gains) > _DEAD, gains, 1.0)


def _fitted(history: History, survey: Survey) -> dict[str, float]:
    """Returns the parameters of the opening's model, refined by the survey, or none if that misses it."""
    start = replace(history.model, ports=survey.ports)
    priors = {name: USUAL_ERRORS[name] for name in _FITTED}
    fit = fit_model(start, survey, survey.together.input_number, history.noise, priors, search=False)
    if survey.misfit(fit.fitted, history.noise) > MODEL_ERROR:
        return {}
    return dict(vars(fit.model.parameters))


@contextmanager
def inspecting(config: Config, observer: Observer, *, dry_run: bool) -> Iterator[Inspection]:
    """Connects the bench, yields its inspection, and leaves the bench safe."""
    instruments = Instruments.of(config.bench, on_twins=dry_run or not config.bench.is_real, seed=config.seed)
    with stop_on_signals(), relayed(observer) as relay, instruments.connected(config.bench, relay):
        yield Inspection(config, instruments, relay)
