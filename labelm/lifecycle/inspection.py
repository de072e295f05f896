"""Looking at the bench without running an experiment: `check` and `monitor`. Nothing is saved."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from labelm.acquisition import Finding, Instruments, Live, Observer, Runner, Station, relayed
from labelm.acquisition.checks import LightChecks
from labelm.acquisition.detectors import Detectors
from labelm.acquisition.drift import SAME_COMB, drift_text, fit_drift
from labelm.arrays import Floats
from labelm.config import Config, override
from labelm.errors import LabelmError
from labelm.optics import CAUSES, LINES, NODES, OPEN, Filter, Notches, Setting
from labelm.optics.noise import SIGMAS
from labelm.safety.interrupts import stop_on_signals
from labelm.session import Detector, Session, Step, empty_log
from labelm_drivers import OverrangeError

_TWIN_MISS = 0.15


@dataclass(frozen=True, eq=False)
class LiveReading:
    """One reading of all photodiodes, as they give it; None if it was beyond their range."""

    reading: Floats | None
    headroom_db: Floats | None
    """Up to the top of the range, where that is known."""
    spectrum: Floats | None = None
    """While sweeping: the latest reading of each of `NODES`, less the dark level."""
    is_analyser: bool = False
    """`reading` is then one value: the watts on the lines that are looked at."""


class Inspection:
    """Connected instruments, with a session that stays in memory."""

    def __init__(self, config: Config, instruments: Instruments, observer: Observer) -> None:
        log = empty_log(len(config.bench.read_ports), steps=100, filters=100)
        self.session = Session.new("inspection", config, log, {}, dry_run=instruments.rf.simulated)
        if instruments.is_emulated:
            self.session.mark_emulated()
        self.instruments = instruments
        self.notches = Notches(NODES, config.bench.read_ports)
        self._observer = observer

    def check(self) -> tuple[list[Finding], Floats, dict[str, float] | None]:
        """Returns the findings, the hidden layer with the input filter open, and the drift from the model.

        Raises `FailedCheckError`.
        """
        config = self.session.config.bench
        notches = self.notches
        live = Live(self.session, Runner(self.instruments, config, self.session.log, self._observer))
        live.get_ready()
        detectors = live.detectors
        live.use(detectors.for_light)
        findings = live.findings
        in_light = live.history.latest_state.reference
        headroom_db = self._headroom_db(in_light.open + in_light.dark)
        reference = next(iter(live.history.states.values())).reference
        settings = [Setting(OPEN, notch) for notch in notches.filters]
        shares = reference.shares(Station(live).measure_raw("hidden", settings, by_sweep=True))
        if headroom_db is not None:
            findings.append(
                Finding(
                    "headroom",
                    True,
                    f"with the filters open, {headroom_db.min():.1f} dB of the range are unused",
                )
            )
        if config.laser_power_dbm is None:
            unchecked = (
                "UNCHECKED. Give laser_power_dbm, to have it checked against the filters' max_input_dbm"
            )
            findings.append(Finding("input limit", True, unchecked, is_warning=True))
        spectrum = shares[notches.step, notches.photodiode]
        expected = config.expected.nodes(np.ones(len(LINES)), notches)
        miss = float(np.linalg.norm(spectrum - expected) / np.linalg.norm(spectrum))
        advice = ""
        if miss > _TWIN_MISS:
            advice = ". A run will work, but dry runs will differ from it until you run `labelm calibrate`"
        text = (
            f"the 31 nodes hold {spectrum.sum():.0%} of the light, and differ from the model's by {miss:.0%}"
        )
        findings.append(Finding("spectrum", True, text + advice, is_warning=miss > _TWIN_MISS))
        drift, missed = fit_drift(
            config.expected, settings + live.history.sentinel, np.vstack([shares[:, :2], reference.sentinel])
        )
        since = "its calibration" if config.model.calibrated else "its uncalibrated model"
        if missed > SAME_COMB + SIGMAS * live.history.noise.sigma(1.0):
            text = f"the bench is further from {since} than drift explains"
            return [*findings, Finding("drift", True, text, is_warning=True)], spectrum, None
        findings.append(Finding("drift", True, f"the bench is at {drift_text(drift)} from {since}"))
        return findings, spectrum, dict(zip(CAUSES, drift.tolist(), strict=True))

    def monitor(self, port: int, line: int | None, *, sweep: bool) -> Iterator[LiveReading]:
        """Yields readings without end.

        An overrange is shown, not retried: bringing it down is what the user is doing.
        """
        config = override(self.session.config, {"faults.retries": 0}).bench
        runner = Runner(self.instruments, config, self.session.log, self._observer)
        held = Filter.passing(port) if line is None else Filter.notches({line: port})
        detectors = Detectors(config)
        detector = detectors.for_nodes if sweep else detectors.for_light
        # An analyser gives all notches at once, and photodiodes one after the other.
        readouts = self.notches.filters if sweep else [held]
        steps = [
            Step("monitor", 0, part, Setting(OPEN, each), detector) for part, each in enumerate(readouts)
        ]
        groups = [steps] if detector is Detector.ANALYSER else [[step] for step in steps]
        dark = self._read(runner, [Step("dark", 0, 0, LightChecks.dark, detector)]) if sweep else None
        light = np.zeros((len(steps), len(detectors.ports)))
        for group in cycle(groups):
            readings = self._read(runner, group)
            if readings is None:
                yield LiveReading(None, None)
                continue
            if dark is not None:
                light[[step.part for step in group]] = readings - dark
            spectrum = light[self.notches.step, self.notches.photodiode] if sweep else None
            if detector is Detector.ANALYSER:
                yield LiveReading(readings.sum(keepdims=True)[0], None, spectrum, is_analyser=True)
                continue
            reading = readings[0]
            if detectors.has_one_photodiode:
                reading = reading[:1]
            yield LiveReading(reading, self._headroom_db(reading), spectrum)

    def _read(self, runner: Runner, steps: list[Step]) -> Floats | None:
        failures = 0
        while True:
            try:
                return runner.take_all(steps)
            except LabelmError as error:
                if isinstance(error.__cause__, OverrangeError):
                    return None
                failures += 1
                if failures > self.session.config.bench.faults.retries:
                    raise

    def _headroom_db(self, reading: Floats) -> Floats | None:
        if not self.session.config.bench.has_photodiodes:
            return None
        top = self.instruments.photodiodes.full_scale
        if self.session.on_twins:
            top = self.session.config.bench.model.effective().saturation or math.inf
        return (
            None
            if top == math.inf
            else np.asarray(10 * np.log10(top / np.maximum(np.abs(reading), 1e-9 * top)))
        )


@contextmanager
def inspecting(config: Config, observer: Observer, *, dry_run: bool) -> Iterator[Inspection]:
    """Connects the bench, yields its inspection, and leaves the bench safe."""
    instruments = Instruments.of(config.bench, on_twins=dry_run or not config.bench.is_real, seed=config.seed)
    with stop_on_signals(), relayed(observer) as relay, instruments.connected(config.bench, relay):
        yield Inspection(config, instruments, relay)
