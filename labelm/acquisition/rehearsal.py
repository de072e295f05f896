"""Running a procedure on the model, to count the steps that it makes and what they will cost."""

import logging
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from labelm import limits
from labelm.acquisition.checks import LightChecks
from labelm.acquisition.drift import choose_sentinel, sentinel_settings
from labelm.acquisition.endless import endless_loop
from labelm.acquisition.recording import Recording
from labelm.acquisition.references import open_settings
from labelm.acquisition.request import OnRow, Readings, Request
from labelm.acquisition.upload_times import upload_s
from labelm.config import FILTERS, integration_s
from labelm.errors import InputError
from labelm.optics import RF_OFF, Filter, Model, Setting, Settings
from labelm.session import Session, layout
from labelm.wording import phase_name

_MEASUREMENTS_AT_ONCE = 2000
_CALLS_BETWEEN_LOOKS = 500  # under a second of planning
_PATIENCE_S = 3.0


@dataclass(frozen=True)
class Cost:
    """Of one sitting on a still bench, if nothing goes wrong."""

    steps: dict[str, int]
    """By their phase in the log."""
    bench_seconds: float
    filters: int
    """How many different ones the steps use."""
    includes_uploads: bool

    @property
    def settles(self) -> int:
        return sum(self.steps.values())

    @property
    def phases(self) -> dict[str, int]:
        named: Counter[str] = Counter()
        for phase, count in self.steps.items():
            named[phase_name(phase)] += count
        return dict(named)


class Rehearsal(Recording):
    can_measure = planning = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._config = config = session.config.bench
        self._model = super().model
        self._uploads_s = [upload_s(config, role) for role in FILTERS]
        self._changes_s = [
            getattr(config, role).settle_ms / 1000 + (s or 0)
            for role, s in zip(FILTERS, self._uploads_s, strict=True)
        ]
        self._steps: Counter[str] = Counter()
        self._seconds, self._filters = 0.0, set[Filter]()
        self._last: Setting | None = None
        self._calls = 0
        self._next_word_s = time.monotonic() + _PATIENCE_S
        self.sentinel = sentinel_settings(session.find(layout.SENTINEL) or choose_sentinel(self.model))

    @property
    def model(self) -> Model:
        return self._model

    @property
    def cost(self) -> Cost:
        seconds = self._seconds + self._steps.total() * integration_s(self._config)
        return Cost(dict(self._steps), round(seconds, 3), len(self._filters), None not in self._uploads_s)

    def get_ready(self) -> None:
        if "dark" not in self._steps:
            checks = LightChecks(self._config, self.model)
            self._count("dark", [checks.dark])
            self._count("settling", checks.settling)
            self._count("reference", open_settings(self.ports) + self.sentinel)
            self._count("check", checks.settings)

    def measure(self, request: Request, told: OnRow | None = None) -> Readings:
        sizes, first = list(map(len, request.measurements)), 0
        while first < len(sizes):
            self.get_ready()
            stretch = request.only(
                range(first, first := first + self.pace.fitting(sizes[first : first + self.pace.room]))
            )
            self._count(request.name, settings := stretch.settings)
            self.pace.taken += len(settings)
            with_sentinel = settings[-1].rf_db == 0 and self.pace.wants_sentinel
            self._count(
                "reference",
                open_settings(self.ports, settings[-1].rf_db) + (self.sentinel if with_sentinel else []),
            )
            if with_sentinel:
                self.pace.restart()
        return self._modelled(request)

    def measure_raw(self, request: Request) -> Readings:
        self._count(request.name, request.settings)
        return self._modelled(request)

    def _look_at_a_long_procedure(self) -> None:
        """Refuses a loop that cannot end. Of one that may, the user is told how far it has come."""
        place = endless_loop()
        if place:
            raise InputError(
                f"{place}: this loop never ends, and a run has a limit of {limits.RUN_STEPS:,} steps. "
                "Give it a count, as in `for _ in range(1000):`."
            )
        if time.monotonic() > self._next_word_s:
            self._next_word_s = time.monotonic() + 5 * _PATIENCE_S
            logging.getLogger("labelm").warning(
                f"Still planning: {self._steps.total():,} steps so far. The limit is {limits.RUN_STEPS:,}."
            )

    def _modelled(self, request: Request) -> Readings:
        self._calls += 1
        if self._calls % _CALLS_BETWEEN_LOOKS == 0:
            self._look_at_a_long_procedure()
        is_asked = request.is_asked
        shares = np.full((*is_asked.shape, len(self.ports)), np.nan)
        for first in range(0, len(shares), _MEASUREMENTS_AT_ONCE):
            some = slice(first, first + _MEASUREMENTS_AT_ONCE)
            shares[some][is_asked[some]] = self.model.read(
                Settings.of(request.only(range(len(shares))[some]).settings)
            )
        return Readings.still(shares, np.full(is_asked.shape, -1))

    def _count(self, name: str, settings: Iterable[Setting]) -> None:
        """Only a filter that changes is waited for, unless the RF changes too."""
        last, count = self._last, 0
        for count, setting in enumerate(settings, 1):  # noqa: B007 (the count is used after the loop)
            is_anew = last is None or setting.rf_db != last.rf_db
            if setting.rf_db != RF_OFF and (last is None or last.rf_db == RF_OFF):
                self._seconds += self._config.rf.warm_up_s
            waits_s = [
                change_s
                for side, change_s in enumerate(self._changes_s)
                if is_anew or (last and setting[side] is not last[side] and setting[side] != last[side])
            ]
            self._seconds += max(waits_s, default=0.0) if setting.wait_s is None else setting.wait_s
            self._filters.update(setting[:2])
            last = setting
        self._last = last
        self._steps[name] += count
        if self._steps.total() > limits.RUN_STEPS:
            raise InputError(
                f"This run would take over the limit of {limits.RUN_STEPS:,} steps. Make it shorter."
            )
