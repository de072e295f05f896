"""Looking at the bench without running an experiment: `check` and `monitor`. Nothing is saved."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from labelm.arrays import Floats
from labelm.config import Config, override
from labelm.errors import LabelmError
from labelm.experiment.hidden_layer import Notches
from labelm.measuring import (
    Bench,
    Expectation,
    Finding,
    Observer,
    Runner,
    Sentinel,
    Watch,
    dark_step,
    relayed,
)
from labelm.optics import LINES, NODES, OPEN, Filter
from labelm.session import Session, Step, empty_log, flatten
from labelm_drivers import OverrangeError


@dataclass(frozen=True, eq=False)
class Glance:
    """One reading of all photodiodes, as they give it; None if it was beyond their range."""

    reading: Floats | None
    headroom_db: Floats | None
    """Up to the top of the range, where that is known."""
    spectrum: Floats | None = None
    """While sweeping: the latest reading of each of `NODES`, less the dark level."""


class Inspection:
    def __init__(self, config: Config, bench: Bench, observer: Observer) -> None:
        settings = config.bench
        contents = empty_log(len(settings.readout_filter.ports), steps=100, filters=100)
        contents |= flatten("decisions/sentinel", Sentinel.of(settings.modulation))
        self.session = Session.new("calibration", config, contents, dry_run=bench.rf.simulated)
        if bench.is_emulated:
            self.session.mark_emulated()
        self.bench = bench
        self.notches = Notches(NODES, settings.readout_filter.ports)
        self._observer = observer

    def check(self) -> tuple[list[Finding], Floats]:
        """The findings, and the hidden layer with the input filter open. Raises `FailedCheckError`."""
        config, notches = self.session.config.bench, self.notches
        watch = Watch(self.session, Runner(self.bench, config, self.session.log, self._observer))
        findings = watch.begin()
        raw = watch.measure_raw(
            [Step("hidden", 0, part, OPEN, notch) for part, notch in enumerate(notches.filters)]
        )
        reference = watch.latest
        if (headroom_db := self._headroom_db(reference.open + reference.dark)) is not None:
            findings.append(
                Finding("headroom", True, f"with the filters open, {headroom_db.min():.1f} dB are left")
            )
        if config.laser_power_dbm is None:
            unchecked = "UNCHECKED. Give laser_power_dbm, and it is held against the filters' max_input_dbm"
            findings.append(Finding("input limit", True, unchecked))
        spectrum = reference.normalised(raw)[notches.step, notches.photodiode]
        expected = Expectation(config).hidden_power(np.ones(len(LINES)), NODES)
        miss = np.linalg.norm(spectrum - expected) / np.linalg.norm(spectrum)
        advice = ". A run will work, but dry runs are no twin of it until `labelm calibrate`" * bool(
            miss > 0.15
        )
        text = f"the 31 nodes hold {spectrum.sum():.0%} of the light, and are {miss:.0%} off the model"
        return [*findings, Finding("spectrum", True, text + advice)], spectrum

    def monitor(self, port: int, line: int | None, *, sweep: bool) -> Iterator[Glance]:
        """Never ends. An overrange is shown, not retried: bringing it down is what the user is doing."""
        config = override(self.session.config, {"faults.retries": 0}).bench
        runner = Runner(self.bench, config, self.session.log, self._observer)
        held = Filter.passing(port) if line is None else Filter.notches({line: port})
        dark = self._read(runner, dark_step(0)) if sweep else None
        spectrum = np.zeros(len(NODES))
        for part, readout in cycle(enumerate(self.notches.filters if sweep else [held])):
            reading = self._read(runner, Step("monitor", 0, part, OPEN, readout))
            if reading is None:
                yield Glance(None, None)
                continue
            if dark is not None:
                now = self.notches.step == part
                spectrum[now] = (reading - dark)[self.notches.photodiode[now]]
            yield Glance(reading, self._headroom_db(reading), spectrum if sweep else None)

    def _read(self, runner: Runner, step: Step) -> Floats | None:
        failures = 0
        while True:
            try:
                return runner.take(step)
            except LabelmError as error:
                if isinstance(error.__cause__, OverrangeError):
                    return None
                if (failures := failures + 1) > self.session.config.bench.faults.retries:
                    raise

    def _headroom_db(self, reading: Floats) -> Floats | None:
        top = self.bench.photodiodes.full_scale
        if self.session.on_twins:
            top = self.session.config.bench.model.effective().saturation or math.inf
        return (
            None
            if top == math.inf
            else np.asarray(10 * np.log10(top / np.maximum(np.abs(reading), 1e-9 * top)))
        )


@contextmanager
def inspecting(config: Config, observer: Observer, *, dry_run: bool) -> Iterator[Inspection]:
    bench = Bench.of(config.bench, on_twins=dry_run or not config.bench.is_real, seed=config.seed)
    with relayed(observer) as relay, bench.connected(config.bench, relay):
        yield Inspection(config, bench, relay)
