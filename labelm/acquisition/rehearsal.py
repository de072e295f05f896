"""Running a procedure on the model, to count the steps that it makes and what they will cost."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from labelm import limits
from labelm.acquisition.averaging import opening_readings, stated_noise, with_averaging
from labelm.acquisition.checks import LightChecks
from labelm.acquisition.drift_steps import choose_drift_steps, drift_settings
from labelm.acquisition.recording import Recording
from labelm.acquisition.references import open_settings
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.acquisition.upload_times import change_s, reading_s, upload_s
from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.optics import RF_OFF, Filter, Setting, Settings
from labelm.session import Detector, Session, layout
from labelm.wording import OWN_PHASES, phase_name

_MEASUREMENTS_AT_ONCE = 2000
_PATIENCE_S = 3.0  # a plan that takes longer says so, or it would seem to hang
_MORE_IN_A_ROOM = 0.08  # drift calls for more references, and for weights in light with new anchors
_MORE_SETTLES = 400  # a fit of the model and a few measured rows, or a further round of probes


@dataclass
class Cost:
    """What one sitting takes on a still bench, if nothing goes wrong. A `Rehearsal` adds to it."""

    includes_uploads: bool
    steps: Counter[str] = field(default_factory=Counter)
    """The settles, by their phase in the log."""
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """What the settles of each phase take."""
    sweeps: Counter[str] = field(default_factory=Counter)
    """How many of each phase's settles the analyser reads."""
    logged_steps: int = 0
    filters: int = 0
    """How many different ones the steps use."""

    @property
    def settles(self) -> int:
        """The settles of all phases together."""
        return sum(self.steps.values())

    @property
    def bench_seconds(self) -> float:
        """The time of all phases together."""
        return round(sum(self.seconds.values()), 3)

    @property
    def longest_seconds(self) -> float:
        """The time that the run keeps to in an ordinary room, with what only its readings can call for."""
        return round(self.bench_seconds * (1 + _MORE_IN_A_ROOM + _MORE_SETTLES / max(self.settles, 1)), 3)

    @property
    def for_the_session(self) -> layout.Steps:
        """What a run needs to tell how long it has left. The opening's checks are left out."""
        names = tuple(name for name in self.steps if name not in OWN_PHASES or name == "reference")
        counts = np.array([self.steps[name] for name in names], np.int64)
        seconds = np.array([self.seconds[name] for name in names])
        sweeps = np.array([self.sweeps[name] for name in names])
        return layout.Steps(names, counts, seconds / counts.clip(min=1), sweeps / counts.clip(min=1))

    @property
    def phases(self) -> dict[str, int]:
        """The settles, by the name under which users see their phase."""
        named: Counter[str] = Counter()
        for phase, count in self.steps.items():
            named[phase_name(phase)] += count
        return dict(named)


class Rehearsal(Recording):
    """The source of a plan. It answers from the model, and counts the steps of a still bench."""

    can_measure = True
    planning = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._config = session.config.bench
        self._changes_s = [change_s(self._config, role) for role in self._config.filters]
        self._reading_s = {detector: reading_s(self._config, detector) for detector in Detector}
        self.cost = Cost(all(upload_s(self._config, role) is not None for role in self._config.filters))
        noise = stated_noise(self._config)  # a plan expects the noise that the bench file states
        for detector, seconds in self._reading_s.items():
            self.history.keep_noise(0, detector, with_averaging(noise, self._config, seconds))
        self._checked: list[Detector] = []
        self._detector = self.detectors.for_nodes
        self._filters: set[Filter] = set()
        self._last: Setting | None = None
        self._next_word_s = time.monotonic() + _PATIENCE_S
        drift_steps = session.find(layout.SENTINEL) or choose_drift_steps(
            self.history.model, self.detectors.for_nodes
        )
        self._drift_steps = drift_settings(drift_steps)

    def drift_now(self) -> Floats:
        self._get_ready()
        return super().drift_now()

    def _get_ready(self) -> None:
        if not self._checked:
            self._use(self.detectors.for_nodes)
            if "optical" in self.session.config.readout.modes:
                self._use(self.detectors.for_light)

    def _use(self, detector: Detector) -> None:
        if detector not in self._checked:
            self._checked.append(detector)
            self._count_the_opening(detector)
        elif detector is not self._detector:
            self._count("reference", open_settings(self.ports), detector)
        self._detector = detector

    def measure(self, request: Request, on_row: OnRow | None = None) -> Readings:
        sizes = self.settles(request)
        if not sizes:
            return self._modelled(request)
        rf_db = request.measurements[0][0].rf_db
        if self.may_have_been_changed and self._checked:
            self._count_reference(rf_db)
        self.may_have_been_changed = not self.pace.is_holding
        self._get_ready()
        self._use(request.detector)
        may_wait = request.may_wait and self.pace.may_wait(sum(sizes), rf_db)
        first = 0
        while first < len(sizes):
            stop = first + self.pace.fitting(sizes[first:])
            for measurement in request.measurements[first:stop]:
                self._count(request.name, measurement, request.detector)
            self.pace.taken += sum(sizes[first:stop])
            if not may_wait:
                self._count_reference(measurement[-1].rf_db)
            first = stop
        return self._modelled(request)

    def measure_raw(self, request: Request) -> Readings:
        self._count(request.name, request.settings, request.detector, request.readings)
        return self._modelled(request)

    def _count_the_opening(self, detector: Detector) -> None:
        checks = LightChecks(self._config, self.history.model, detector)
        readings = opening_readings(self._config, self._reading_s[detector])
        drift_steps = self._drift_steps if detector is self.detectors.for_nodes else []
        self._count("dark", [checks.dark], detector, readings)
        self._count("settling", checks.settling[:1], detector, 1)
        self._count("settling", checks.settling[1:], detector, readings)
        if detector is Detector.ANALYSER:
            self._count("check", next(iter(checks.single_lines.values())), detector, readings)
        self._count("reference", open_settings(self.ports) + drift_steps, detector, readings)
        self._count("check", checks.settings, detector, readings)
        self._count("reference", open_settings(self.ports) + drift_steps, detector, readings)

    def _count_reference(self, rf_db: float) -> None:
        opened = open_settings(self.ports, rf_db)
        drift_detector = self.detectors.for_nodes
        measures_drift = self.pace.feels_drift(rf_db)
        if measures_drift:
            self._count("reference", opened + self._drift_steps, drift_detector)
            self.pace.taken = 0
            self.pace.length = self.pace.longest
        if not measures_drift or self._detector is not drift_detector:
            self._count("reference", opened, self._detector)

    def _tell_of_a_long_procedure(self) -> None:
        if time.monotonic() > self._next_word_s:
            self._next_word_s = time.monotonic() + 5 * _PATIENCE_S
            logging.getLogger("labelm").warning(
                f"Still planning: {self.cost.settles:,} steps so far. The limit is {limits.RUN_STEPS:,}."
            )

    def _modelled(self, request: Request) -> Readings:
        self._tell_of_a_long_procedure()
        is_asked = request.is_asked
        shares = np.full((*is_asked.shape, len(self.ports)), np.nan)
        for first in range(0, len(shares), _MEASUREMENTS_AT_ONCE):
            some = slice(first, first + _MEASUREMENTS_AT_ONCE)
            settings = request.only(range(len(shares))[some]).settings
            shares[some][is_asked[some]] = self.history.model.read(Settings.of(settings))
        return Readings.still(shares, np.full(is_asked.shape, -1))

    def _count(
        self, name: str, measurement: Sequence[Setting], detector: Detector, readings: int | None = None
    ) -> None:
        loaded = self.detectors.loaded(name, measurement, detector)
        for setting in loaded:
            self.cost.seconds[name] += self._wait_s(setting)
            self._last = setting
        for setting in measurement:
            self._filters.update(setting[:2])
        self.cost.filters = len(self._filters)
        # Only the opening's references take further readings, and a later one's price must not include them.
        usual = self.history.noise_of(detector).readings
        further = (readings or usual) - usual
        one_reading_each_s = len(loaded) * self._reading_s[detector]
        self.cost.seconds[name] += usual * one_reading_each_s
        self.cost.seconds["check" if name == "reference" else name] += further * one_reading_each_s
        self.cost.steps[name] += len(loaded)
        if detector is Detector.ANALYSER:
            self.cost.sweeps[name] += len(loaded)
        self.cost.logged_steps += len(measurement)
        if self.cost.logged_steps > limits.RUN_STEPS:
            raise InputError(
                f"This run would take over the limit of {limits.RUN_STEPS:,} steps. Make it shorter."
            )

    def _wait_s(self, setting: Setting) -> float:
        """Only a filter that changes is waited for, unless the RF changes too."""
        last = self._last
        is_switched_on = setting.rf_db != RF_OFF and (last is None or last.rf_db == RF_OFF)
        warm_up_s = self._config.rf.warm_up_s if is_switched_on else 0.0
        if setting.wait_s is not None:
            return warm_up_s + setting.wait_s
        if last is None or setting.rf_db != last.rf_db:
            return warm_up_s + max(self._changes_s)
        changes_s = [
            seconds
            for seconds, new, old in zip(self._changes_s, setting, last, strict=False)
            if new is not old and new != old
        ]
        return max(changes_s, default=0.0)
