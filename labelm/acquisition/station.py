"""What labelm's own steps measure and decide with. A user's procedure gets a `Bench`, which wraps this.

It is the same for a run, a resume, a replay and a plan. Only the source of its readings differs.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from labelm.acquisition.arguments import checked_name
from labelm.acquisition.further import FurtherInstruments
from labelm.acquisition.recording import Recording
from labelm.acquisition.request import Measurement, NotRecordedError, OnRow, Readings, Request
from labelm.arrays import Floats, Ints, read_only
from labelm.errors import InputError, LabelmError
from labelm.optics import RF_OFF, Filter, Model, Notches, Setting
from labelm.optics.noise import Noise
from labelm.optics.setting import numbered
from labelm.session import Slot, Values, hidden_layer_room, layout
from labelm.session.entries import Doing
from labelm.tasks import Task
from labelm.wording import OWN_PHASES

Result = TypeVar("Result")

_ROUNDING_DB = 1e-9  # a level is kept as its difference from rf.power_dbm, and adding that back rounds
_TRIES = 3  # of a stage that is spoilt. Each may take minutes, and a passing fault is over after one
_PAUSE_PER_FAILURE_S = 2.0  # for whatever spoilt the readings to pass


class SpoiltError(LabelmError):
    """Raised inside `Station.repeating`: these readings make no sense."""


class Station:
    """Measures settings through a source, and keeps the decisions that steer later steps."""

    def __init__(
        self, source: Recording, guard: Callable[[], AbstractContextManager[object]] = nullcontext
    ) -> None:
        """`guard` is entered around every use of the instruments."""
        self.session = source.session
        self.history = source.history
        self.config = source.session.config
        self.ports = source.ports
        self.can_measure = source.can_measure
        """False in a replay."""
        self.planning = source.planning
        """True while `plan` counts the steps. The readings are then the model's."""
        self.further = FurtherInstruments(source)
        self.lacks_readings = False
        """Whether a replay has met a measurement that the log does not have."""
        self.rf_db = 0.0
        """The level that the procedure has set, from the config's."""
        self.early_decisions: dict[Slot[Any], object] = {}
        """Those made before any reading, which a run takes over from its plan."""
        self.refusal_of_a_real_run: str | None = None
        """Why the procedure may be planned and run on twins, but not on this config's instruments."""
        self._source = source
        self._guard = guard
        self._has_readings = False
        self._rows: Counter[str] = Counter()
        self._used: list[Ints] = []

    @property
    def task(self) -> Task:
        """The config's task: its rows, features and targets."""
        if layout.TASK not in self.session:
            raise InputError("This procedure asks for bench.task. Give its config a task.")
        return read_only(self.session.task)

    def set_rf(self, rf_db: float) -> None:
        """Sets the RF to this many dB from the config's level, or off with `RF_OFF`."""
        with self._guard():
            self._check_rf(rf_db)
            self.rf_db = round(rf_db, 9)
            self._source.set_rf(self.rf_db)

    def measure(
        self,
        name: str,
        measurements: Sequence[Measurement],
        rows: Iterable[int] | None = None,
        *,
        partial: bool = False,
        on_row: OnRow | None = None,
        by_sweep: bool = False,
        may_wait: bool = False,
        for_drift: Floats | None = None,
    ) -> Readings:
        """Returns the measurements as shares. `rows` numbers them, by default as they come.

        A replay of an unfinished session ends here if any is missing, unless `partial` takes NaN for those.
        With `by_sweep`, an analyser reads them if there is one, and their readout filters are calculated.
        A reference has vouched for them, unless they `may_wait`. `Request` explains that, and `for_drift`.
        """
        request = self._request(name, measurements, rows, by_sweep=by_sweep)
        may_wait &= not self.further.count  # the next value that is set could hide a jump for good
        request = replace(request, may_wait=may_wait, for_drift=for_drift)
        with self._guard():
            return self._answered(self._source.measure(request, on_row), partial)

    def measure_raw(
        self,
        name: str,
        settings: Measurement,
        *,
        partial: bool = False,
        readings: int | None = None,
        by_sweep: bool = False,
    ) -> Floats:
        """Returns settings × photodiodes, in their own unit, with no checks and no references."""
        request = replace(self._request(name, [settings], by_sweep=by_sweep), readings=readings)
        with self._guard():
            return cast(Floats, self._answered(self._source.measure_raw(request), partial).shares[0])

    def measure_spread(
        self, name: str, settings: Measurement, readings: int, *, by_sweep: bool = False
    ) -> tuple[Floats, Floats]:
        """Returns what `measure_raw` does, and each step's standard deviation over its `readings`, or 0."""
        means = self.measure_raw(name, settings, readings=readings, by_sweep=by_sweep)
        if self.planning:
            return means, np.zeros_like(means)
        return means, np.nan_to_num(self._source.log.steps["spread"][self._used[-1]])

    def hold_still(self, is_held: bool) -> None:
        """With False, labelm takes any change of the light or the comb between two calls as meant."""
        self._source.pace.is_holding = bool(is_held)
        if not is_held:
            self._source.expect_a_change()

    def recorded(self, name: str, measurements: Sequence[Measurement], rows: Iterable[int]) -> Readings:
        """Returns what the log has of these. Nothing is measured."""
        return self._source.recorded(Request(name, list(map(int, rows)), measurements))

    def spectra(
        self,
        name: str,
        inputs: Sequence[Sequence[Filter]],
        notches: Notches,
        rows: Iterable[int] | None = None,
        *,
        partial: bool = False,
        is_kept: bool = False,
        may_wait: bool = False,
    ) -> tuple[Floats, Readings]:
        """Returns, for each row, the nodes under each of its input filters side by side, and the readings.

        With `is_kept`, they are also written to the session's hidden layer, as the run goes.
        """
        measurements = [
            [Setting(each, notch, self.rf_db) for each in row for notch in notches.filters] for row in inputs
        ]
        masks = np.arange(len(inputs[0]) if inputs else 0)[:, None]
        part = (masks * len(notches.filters) + notches.step).ravel()
        photodiode = np.tile(notches.photodiode, len(masks))

        def keep(row: int, shares: Floats | None) -> None:
            power = np.full(len(part), np.nan) if shares is None else shares[part, photodiode]
            if shares is not None:
                self._source.progress.hidden = notches.nodes, power[: len(notches.nodes)]
            if is_kept and not self.planning:
                stored = self.session.get(layout.HIDDEN)[row]
                if stored.tobytes() != power.tobytes():
                    self.session.set_row(layout.HIDDEN, row, power)

        numbers = None if rows is None else list(map(int, rows))
        readings = self.measure(
            name, measurements, numbers, partial=partial, on_row=keep, by_sweep=True, may_wait=may_wait
        )
        for row, shares, is_taken in zip(numbers or (), readings.shares, readings.taken, strict=False):
            keep(row, shares if is_taken else None)
        return readings.shares[:, part, photodiode], readings

    def next_rows(self, name: str, count: int) -> Ints:
        """Returns numbers for this many more measurements of that name, which no others will get."""
        first = self._rows[name]
        self._rows[name] += count
        return np.arange(first, first + count)

    def make_room_for_the_hidden_layer(self, nodes: Ints, masks: int) -> None:
        """Gives the session's hidden layer these columns, unless it has them."""
        room = hidden_layer_room(len(self.task.features), nodes, masks)
        if not np.array_equal(self.get(layout.HIDDEN_LINES), room[layout.HIDDEN_LINES]):
            self.session.put(room)
            self.early_decisions.update(room)

    def require_photodiodes(self) -> None:
        """Refuses a bench on which a readout filter can only be calculated."""
        if not self.config.bench.has_photodiodes:
            raise InputError(
                "This bench has no photodiodes, so it cannot apply weights in light. "
                "Set readout.modes to digital."
            )

    def repeating(self, stage: Callable[[], Result]) -> Result:
        """If `stage` raises `SpoiltError`, all that it read is doubted and read again, up to three times."""
        rows = self._rows.copy()
        start = len(self._used)
        failures = 0
        while True:
            try:
                return stage()
            except SpoiltError as error:
                if not self.can_measure:
                    raise NotRecordedError from error
                failures += 1
                # In the end the bench needs mending, and no reading holds for a resumed session.
                used = self._used[start if failures < _TRIES else 0 :]
                self.history.doubt(step for steps in used for step in steps.tolist() if step >= 0)
                if failures == _TRIES:
                    raise
                self._rows = rows.copy()
                self._used = self._used[:start]
                self.warn(f"{error} Measuring that again.", "light")
                if self._source.runner:
                    self._source.runner.pause(_PAUSE_PER_FAILURE_S * failures)

    def decide(self, slot: Slot[Result], make: Callable[[], Result]) -> Result:
        """Returns a choice that is made once, so that a resume or a replay makes the same steps.

        A run takes over the choices that its plan made before the first reading, so those must not depend
        on `planning`. Later ones rest on readings: the plan's are stand-ins, and the run makes its own.
        """
        if slot not in self.session:
            self.session.put({slot: make()})
            if not self._has_readings:
                self.early_decisions[slot] = self.session.get(slot)
        return self.get(slot)

    @property
    def has_measured(self) -> bool:
        """Whether the session has any step but labelm's own checks and references."""
        return not set(self.session.log.done) <= set(OWN_PHASES)

    def revise(self, values: Values) -> None:
        """Replaces decisions that the opening of the bench has overtaken, before any step rests on them."""
        assert not self.has_measured
        self.session.put(values)

    def find(self, slot: Slot[Result]) -> Result | None:
        """Returns what the session holds in this slot, or None."""
        return read_only(self.session.find(slot))

    def get(self, slot: Slot[Result]) -> Result:
        """Returns what the session holds in this slot, which must be filled."""
        return read_only(self.session.get(slot))

    def warn(self, text: str, kind: str) -> None:
        """Shows a warning at once, and logs it as an event."""
        if self._source.runner:
            self._source.runner.event(kind, text)

    def announce(self, work: str) -> None:
        """Names what the procedure is busy with, while it measures nothing."""
        if self._source.runner:
            self.session.log.set_activity(Doing.ANNOUNCED, str(work))

    @property
    def model(self) -> Model:
        """The optics in the bench's first state. `model.moved(drift)` gives them at another state."""
        return self.history.model

    def state(self) -> tuple[Floats, int]:
        """Returns the drift at the latest reference, and that one's sitting. A run's sitting is opened."""
        drift = self._source.drift_now()
        return drift, self.history.latest_state.reference.sitting if self.history.states else 0

    @property
    def noise(self) -> Noise:
        """The noise of the nodes, as first measured. So a run, its resume and a replay all train alike."""
        return self.history.first_noise_of(self._source.detectors.for_nodes)

    @property
    def noise_in_light(self) -> Noise:
        """The same for the photodiodes. It differs from `noise` only where an analyser reads the nodes."""
        return self.history.first_noise_of(self._source.detectors.for_light)

    def latest_noise(self, *, in_light: bool = False) -> Noise:
        """Returns either of those in the latest sitting, by which its readings are to be judged."""
        detectors = self._source.detectors
        return self.history.noise_of(detectors.for_light if in_light else detectors.for_nodes)

    def hold_at(self, drift: Floats | None) -> None:
        """Holds the bench at this drift. With None, the modulators' depths may drift, as in warming up."""
        self._source.hold_at(drift)

    def has_moved(self, before: Floats, now: Floats) -> bool:
        """Returns whether weights for one state of the bench would be off at the other.

        That takes half of `faults.drift_db`, which is also the least change that a reference calls a jump.
        """
        move = now - before
        return bool(
            move.any() and self.history.meter.distance_db(move) > self.config.bench.faults.drift_db / 2
        )

    @property
    def corrects(self) -> bool:
        """Whether `model` is good enough to carry readings from one state to another."""
        return self.history.corrects

    @property
    def steps_to_a_reference(self) -> int:
        """How many steps may come before the next reference."""
        return self._source.pace.room

    def _request(
        self,
        name: str,
        measurements: Sequence[Measurement],
        rows: Iterable[int] | None = None,
        *,
        by_sweep: bool,
    ) -> Request:
        if checked_name(name) in (*OWN_PHASES, "damaged"):
            raise InputError(f"The name {name!r} is taken by labelm's own steps. Choose another.")
        if not isinstance(measurements, Sequence) or not all(map(_is_measurement, measurements)):
            raise InputError(
                f"{name}: `measure` takes a list of lists of settings, and `measure_raw` one list of them. "
                "`bench.setting(...)` makes one."
            )
        if rows is None:
            rows = self.next_rows(name, len(measurements))
        detectors = self._source.detectors
        detector = detectors.for_nodes if by_sweep else detectors.for_light
        request = Request(name, list(map(int, rows)), measurements, detector)
        assert len(request.rows) == len(set(request.rows)) == len(measurements)
        if measurements:
            self._check_settings(request)
        return request

    def _check_settings(self, request: Request) -> None:
        """Refuses an RF level or a port that this bench must not be sent."""
        inputs, readouts, levels_db, _ = zip(*request.settings, strict=True)
        highest_db = max(levels_db)
        self._check_rf(highest_db)
        if self.rf_db == RF_OFF and highest_db > RF_OFF:
            raise InputError(
                f"{request.name}: a setting was made with the RF on, and it is now off. Call set_rf first."
            )
        for role, filters, ports in (("input", inputs, (1,)), ("readout", readouts, self.ports)):
            distinct, _ = numbered(filters)
            used = np.unique([each.port for each in distinct])
            if not set(used.tolist()) <= {0, *ports}:
                raise InputError(
                    f"{request.name}: the {role} filter's ports are {list(ports)}, or 0 to block."
                )

    def _answered(self, readings: Readings, partial: bool) -> Readings:
        """Returns the readings, and notes their steps in case `repeating` has to doubt them."""
        self._has_readings = True
        if not partial and not readings.taken.all():
            raise NotRecordedError
        self.lacks_readings |= not self.can_measure and not readings.taken.all()
        self._used.append(readings.steps.flatten())
        return readings

    def _check_rf(self, rf_db: float) -> None:
        rf = self.config.bench.rf
        level_dbm = rf.power_dbm + rf_db
        if rf.max_power_dbm is not None and not level_dbm <= rf.max_power_dbm + _ROUNDING_DB:
            raise InputError(
                f"{level_dbm:g} dBm is above rf.max_power_dbm ({rf.max_power_dbm:g}). Nothing was sent."
            )


def _is_measurement(settings: object) -> bool:
    return isinstance(settings, Sequence) and set(map(type, settings)) == {Setting}
