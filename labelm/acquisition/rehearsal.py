"""Running a procedure on the model, to count the steps that it makes and what they will cost."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labelm import limits
from labelm.acquisition.averaging import opening_readings, stated_noise, with_averaging
from labelm.acquisition.checks import LightChecks
from labelm.acquisition.history import History
from labelm.acquisition.recording import Recording
from labelm.acquisition.references import Pace, open_settings
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.acquisition.sentinel import choose_sentinel, sentinel_settings
from labelm.acquisition.upload_times import upload_s
from labelm.arrays import Floats
from labelm.config import integration_s
from labelm.errors import InputError
from labelm.optics import RF_OFF, Filter, Setting, Settings
from labelm.optics.noise import Noise
from labelm.session import Detector, Session, layout
from labelm.wording import phase_name

_MEASUREMENTS_AT_ONCE = 2000
_PATIENCE_S = 3.0


@dataclass(frozen=True)
class Cost:
    """What one sitting takes on a still bench, if nothing goes wrong."""

    steps: dict[str, int]
    """The settles, by their phase in the log."""
    logged_steps: int
    bench_seconds: float
    filters: int
    """How many different ones the steps use."""
    includes_uploads: bool

    @property
    def settles(self) -> int:
        """The settles of all phases together."""
        return sum(self.steps.values())

    @property
    def phases(self) -> dict[str, int]:
        """The settles, by the name under which users see their phase."""
        named: Counter[str] = Counter()
        for phase, count in self.steps.items():
            named[phase_name(phase)] += count
        return dict(named)


class _PlannedHistory(History):
    """A plan takes no reference, and expects the noise that the bench file states."""

    def __init__(self, session: Session, reading_s: dict[Detector, float]) -> None:
        super().__init__(session)
        config = session.config.bench
        self._planned_noises = {
            detector: with_averaging(stated_noise(config), config, seconds)
            for detector, seconds in reading_s.items()
        }

    def noise_of(self, detector: Detector) -> Noise:
        return self._planned_noises[detector]


class Rehearsal(Recording):
    """The source of a plan. It answers from the model, and counts the steps of a still bench."""

    can_measure = True
    planning = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._config = session.config.bench
        self._pace = Pace(self.detectors)
        self._is_holding = True
        self._uploads_s = [upload_s(self._config, role) for role in self._config.filters]
        self._changes_s: list[float] = [
            getattr(self._config, role).settle_ms / 1000 + (upload or 0)
            for role, upload in zip(self._config.filters, self._uploads_s, strict=True)
        ]
        sweep_s = self._config.spectrometer.sweep_s if self._config.spectrometer else 0.0
        self._reading_s = {Detector.PHOTODIODES: integration_s(self._config), Detector.ANALYSER: sweep_s}
        self.history = _PlannedHistory(session, self._reading_s)
        self._checked: list[Detector] = []
        self._detector = self.detectors.for_nodes
        self._logged_steps = 0
        self._steps: Counter[str] = Counter()
        self._seconds = 0.0
        self._filters: set[Filter] = set()
        self._last: Setting | None = None
        self._next_word_s = time.monotonic() + _PATIENCE_S
        self._may_have_been_changed = False
        sentinel = session.find(layout.SENTINEL) or choose_sentinel(
            self.history.model, self.detectors.for_nodes
        )
        self._sentinel = sentinel_settings(sentinel)

    @property
    def steps_to_a_reference(self) -> int:
        return self._pace.room

    @property
    def cost(self) -> Cost:
        """What the steps so far would take."""
        return Cost(
            steps=dict(self._steps),
            logged_steps=self._logged_steps,
            bench_seconds=round(self._seconds, 3),
            filters=len(self._filters),
            includes_uploads=None not in self._uploads_s,
        )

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

    def set_holding(self, is_holding: bool) -> None:
        self._may_have_been_changed |= not is_holding
        self._is_holding = is_holding

    def expect_a_change(self) -> None:
        self._may_have_been_changed = True

    def measure(self, request: Request, on_row: OnRow | None = None) -> Readings:
        sizes = self.settles(request)
        if sizes:
            if self._may_have_been_changed and self._checked:
                self._count_reference(request.measurements[0][0].rf_db)
            self._may_have_been_changed = not self._is_holding
            self._get_ready()
            self._use(request.detector)
        may_wait = request.may_wait and self._pace.has_room_after(sum(sizes))
        first = 0
        while first < len(sizes):
            stop = first + self._pace.fitting(sizes[first : first + self._pace.room])
            for measurement in request.measurements[first:stop]:
                self._count(request.name, measurement, request.detector)
            self._pace.taken += sum(sizes[first:stop])
            if not may_wait or not self._feels_drift(measurement[-1].rf_db):
                self._count_reference(measurement[-1].rf_db)
            first = stop
        return self._modelled(request)

    def measure_raw(self, request: Request) -> Readings:
        self._count(request.name, request.settings, request.detector, request.readings)
        return self._modelled(request)

    def _count_the_opening(self, detector: Detector) -> None:
        checks = LightChecks(self._config, self.history.model, detector)
        readings = opening_readings(self._config, self._reading_s[detector])
        sentinel = self._sentinel if detector is self.detectors.for_nodes else []
        self._count("dark", [checks.dark], detector, readings)
        self._count("settling", checks.settling[:1], detector, 1)
        self._count("settling", checks.settling[1:], detector, readings)
        if detector is Detector.ANALYSER:
            self._count("check", next(iter(checks.single_lines.values())), detector, readings)
        self._count("reference", open_settings(self.ports) + sentinel, detector, readings)
        self._count("check", checks.settings, detector, readings)
        self._count("reference", open_settings(self.ports) + sentinel, detector, readings)

    def _feels_drift(self, rf_db: float) -> bool:
        return rf_db == 0 and self._is_holding

    def _count_reference(self, rf_db: float) -> None:
        opened = open_settings(self.ports, rf_db)
        drift_detector = self.detectors.for_nodes
        has_sentinel = self._feels_drift(rf_db)
        if has_sentinel:
            self._count("reference", opened + self._sentinel, drift_detector)
            self._pace.taken = 0
            self._pace.length = self._pace.longest
        if not has_sentinel or self._detector is not drift_detector:
            self._count("reference", opened, self._detector)

    def _tell_of_a_long_procedure(self) -> None:
        if time.monotonic() > self._next_word_s:
            self._next_word_s = time.monotonic() + 5 * _PATIENCE_S
            logging.getLogger("labelm").warning(
                f"Still planning: {self._steps.total():,} steps so far. The limit is {limits.RUN_STEPS:,}."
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
            self._seconds += self._wait_s(setting)
            self._last = setting
        for setting in measurement:
            self._filters.update(setting[:2])
        readings = readings or self.history.noise_of(detector).readings
        self._seconds += len(loaded) * readings * self._reading_s[detector]
        self._steps[name] += len(loaded)
        self._logged_steps += len(measurement)
        if self._logged_steps > limits.RUN_STEPS:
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
            change_s
            for change_s, new, old in zip(self._changes_s, setting, last, strict=False)
            if new is not old and new != old
        ]
        return max(changes_s, default=0.0)
