"""The one place where steps reach the instruments: send what changed, wait once, read, retry, log."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from labelm.acquisition.analyser import Analyser
from labelm.acquisition.averaging import without_a_spike
from labelm.acquisition.detectors import Detectors, sweeps
from labelm.acquisition.instruments import HUNG_S, Instruments
from labelm.acquisition.observer import Observer
from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.errors import LabelmError, Stop
from labelm.optics import BLOCKED, RF_OFF, Filter, Held, Setting
from labelm.safety.worker import finish_within, retry_pause_s
from labelm.session import Detector, Log, Reading, Status, Step, Taken
from labelm.session.entries import Doing
from labelm_drivers import Profile, UnsafeSettingError
from labelm_drivers.errors import failure_text

Result = TypeVar("Result")
NO_REFERENCE = -1


class _FaultError(Exception):
    """An exchange with this instrument failed, and may work after a reconnect."""

    def __init__(self, role: str, cause: Exception) -> None:
        super().__init__(f"{role}: {failure_text(cause).rstrip('.')}")
        self.role = role


class Runner:
    """Takes steps on connected instruments, and logs them."""

    def __init__(self, instruments: Instruments, config: BenchConfig, log: Log, observer: Observer) -> None:
        self.instruments = instruments
        self.config = config
        self.held = Held()
        self.readings = dict.fromkeys(Detector, 1 if config.averaging == "auto" else config.averaging)
        """How many readings a step averages, for each detector."""
        self.analyser: Analyser | None = None
        if instruments.spectrometer:
            self.analyser = Analyser(instruments.spectrometer, config.grid(config.input_filter))
        self._log = log
        self._observer = observer
        self._clock = instruments.clock
        self._detectors = Detectors(config)
        self._filter_roles = tuple(config.filters)
        self._dark = math.nan
        """What the one photodiode read when it last got no light."""
        self._loaded: dict[str, Filter] = {}
        self._out_of_step: set[str] = set()
        self._values = instruments.values_at_start(config)
        """All that the further instruments are meant to be set to, in the order of setting."""
        self._lacking_values = {role for role, _ in self._values}
        self._origin_s = self._clock.now_s() - log.time_s
        self._profile = lru_cache(maxsize=64)(self._profile_uncached)

    @property
    def time_s(self) -> float:
        """Bench time, which goes on from where the log ended."""
        return self._clock.now_s() - self._origin_s

    def take(self, step: Step, reference: int = NO_REFERENCE) -> Floats:
        """Returns the raw reading. It is logged with the number of the reference that normalises it."""
        return np.asarray(self.take_all([step], reference)[0])

    def take_all(
        self, steps: Sequence[Step], reference: int = NO_REFERENCE, readings: int | None = None
    ) -> Floats:
        """Returns the raw readings of some steps, all of one detector. Each averages so many `readings`."""
        count = readings or self.readings[steps[0].detector]
        if steps[0].detector is Detector.ANALYSER:
            together = [steps[sweep] for sweep in sweeps([step.setting for step in steps])]
            return np.vstack(
                [self._retrying(partial(self._sweep, some, reference, count)) for some in together]
            )
        return np.array([self._retrying(partial(self._read, step, reference, count)) for step in steps])

    def set_rf(self, rf_db: float) -> None:
        """Sets the RF now, to this many dB from the config's level, or off with `RF_OFF`."""
        self._retrying(partial(self._set_rf, rf_db))

    def has_tripped(self) -> bool:
        """Asks the generator, and returns whether it says that its output is off."""
        is_off = self._retrying(partial(_asking, "rf", self.instruments.rf.is_on)) is False
        if is_off and self.instruments.rf_setting is None:  # the next step would switch it on
            raise LabelmError(
                "The RF is off after its link failed. See if the generator tripped or restarted.",
                Stop.RF_LOST,
            )
        return is_off

    def set_later(self, role: str, name: str, value: object) -> None:
        """Notes a further instrument's value, which is sent before the bench is next used."""
        self._keep_value(role, name, value)
        self._lacking_values.add(role)

    def set_now(self, role: str, name: str, value: object) -> None:
        """Sends a further instrument's value. It is sent again whenever that instrument is reconnected."""
        self._retrying(partial(self._send_value, role, name, value))
        self._keep_value(role, name, value)

    def read_value(self, role: str, name: str) -> object:
        """Returns a further instrument's value."""
        return self._retrying(partial(_asking, role, self.instruments.read_value, role, name))

    def adjust(self, held: Held) -> None:
        """Sets the correction for drift, which takes effect with the next step."""
        self.held = held
        self.send_filters_again()

    def send_filters_again(self) -> None:
        """Makes the next step upload both filters and wait for them, even if they are unchanged."""
        self._loaded.clear()

    def pause(self, seconds: float) -> None:
        """Lets this much bench time pass."""
        self._clock.sleep_until(self._clock.now_s() + seconds)

    def event(self, kind: str, text: str) -> None:
        """Logs an event, and tells the user."""
        self._log.add_event(kind, text, self.time_s)
        self._observer.warn(text)

    def _retrying(self, attempt: Callable[[], Result]) -> Result:
        failures = 0
        while True:
            try:
                if self.instruments.guardian:
                    self.instruments.guardian.keep()
                self._restore()
                return attempt()
            except _FaultError as fault:
                failures += 1
                self._out_of_step.add(fault.role)
                self._loaded.clear()  # a unit that has restarted has lost its profile
                if failures > self.config.faults.retries:
                    raise LabelmError(
                        f"Gave up after {failures} tries. {fault}.", Stop.INSTRUMENT
                    ) from fault.__cause__
                self.event("retry", f"{fault}. Trying the step again.")
                self.pause(retry_pause_s(failures))

    def _restore(self) -> None:
        """Reconnects what has failed. Nothing is then known of it, so it gets its whole state again."""
        for role in sorted(self._out_of_step):
            if role == "rf":
                self.instruments.rf_setting = None
            self._lacking_values.add(role)
            _asking(role, self.instruments.units.reconnect, role)
            self._out_of_step.remove(role)
        for (role, name), value in self._values.items():
            if role in self._lacking_values:
                self._send_value(role, name, value)
        self._lacking_values.clear()

    def _keep_value(self, role: str, name: str, value: object) -> None:
        self._values.pop((role, name), None)  # so that it goes to the end
        self._values[role, name] = value

    def _send_value(self, role: str, name: str, value: object) -> None:
        self._loaded.clear()  # so that the light gets a whole settle
        _asking(role, self.instruments.set_value, role, name, value)

    def _read(self, step: Step, reference: int, count: int) -> Floats | float:
        """Takes one step on the photodiodes."""
        turns = {0: step.setting}
        if self._detectors.has_one_photodiode:
            turns = self._detectors.turns(step.phase, step.setting, knows_dark=not math.isnan(self._dark))
        readings = []
        waited_s = 0.0
        for setting in turns.values():
            rf_dbm, wait_s = self._settle(setting)
            waited_s += wait_s
            readings.append(
                Reading.of(without_a_spike(self._readings(step, count, reference, rf_dbm, waited_s)))
            )
        reading = self._side_by_side(turns, readings) if self._detectors.has_one_photodiode else readings[0]
        self._log.add_step(step, self._taken(reference, rf_dbm, waited_s), reading, Status.GOOD)
        return reading.mean

    def _side_by_side(self, turns: dict[int, Setting], readings: list[Reading]) -> Reading:
        """Returns one photodiode's turns as the reading of two. A port with no turn has the dark level."""
        for setting, reading in zip(turns.values(), readings, strict=True):
            if setting.readout_filter is BLOCKED:
                self._dark = np.asarray(reading.mean).item()
        mean = np.full(len(self._detectors.ports), self._dark)
        spread = np.full_like(mean, math.nan)
        mean[list(turns)] = np.hstack([reading.mean for reading in readings])
        spread[list(turns)] = np.hstack([reading.spread for reading in readings])
        return Reading(mean, spread, readings[0].readings, settles=len(turns))

    def _sweep(self, steps: Sequence[Step], reference: int, count: int) -> Floats:
        """Takes steps that differ only in their readout filter, which is applied to the lines' powers."""
        analyser = self.analyser
        assert analyser is not None
        rf_dbm, wait_s = self._settle(self._detectors.for_a_sweep(steps[0].setting))
        start_s = self.time_s
        traces, watts = zip(*self._readings(steps[0], count, reference, rf_dbm, wait_s), strict=True)
        self.instruments.uploads_s["spectrometer"].append((self.time_s - start_s) / count)
        means = []
        with self._log.at_once():
            first_sweep, *_ = [self._log.add_sweep(trace, analyser.grid) for trace in traces]
            for number, step in enumerate(steps):
                gates = _gates(step.setting.readout_filter, self._detectors.ports)
                is_first = number == 0
                reading = Reading.of(list(np.array(watts) @ gates))._replace(
                    settles=int(is_first), sweep=first_sweep
                )
                taken = self._taken(reference, rf_dbm, wait_s if is_first else 0.0)
                self._log.add_step(step, taken, reading, Status.GOOD)
                means.append(reading.mean)
        return np.array(means)

    def _settle(self, setting: Setting) -> tuple[float, float]:
        """Sends what has changed, and waits for it. Returns the RF level and the wait."""
        rf_dbm = self._set_rf(setting.rf_db)
        ready_s = self._set_filters(setting)
        wait_s = max(ready_s - self._clock.now_s(), 0.0)
        self._clock.sleep_until(ready_s)
        return rf_dbm, wait_s

    def _readings(self, step: Step, count: int, reference: int, rf_dbm: float, wait_s: float) -> list[Any]:
        """Returns the photodiodes' readings, or the traces, that a step averages. A failure is logged."""
        try:
            if self.analyser and step.detector is Detector.ANALYSER:
                return [_asking("spectrometer", self.analyser.sweep) for _ in range(count)]
            return [_asking("photodiodes", self.instruments.photodiodes.read) for _ in range(count)]
        except _FaultError:
            self._log.add_step(step, self._taken(reference, rf_dbm, wait_s), Reading(), Status.FAILED)
            raise

    def _taken(self, reference: int, rf_dbm: float, wait_s: float) -> Taken:
        return Taken(rf_dbm, *self.held, reference, wait_s, self.time_s)

    def _set_rf(self, rf_db: float) -> float:
        """Returns the level. A trim gives way to the limit; a level that is itself above it is refused."""
        rf = self.config.rf
        generator = self.instruments.rf
        before = self.instruments.rf_setting
        asked_dbm = rf.power_dbm + rf_db
        level_dbm = round(min(asked_dbm + self.held.trim_db, max(asked_dbm, generator.max_power_dbm)), 6)
        if before == (rf.frequency_ghz, level_dbm):
            return level_dbm
        self.instruments.rf_setting = None
        is_on = before is not None and before[0] == rf.frequency_ghz and before[1] != RF_OFF
        if level_dbm == RF_OFF:
            _asking("rf", generator.hold_off)
        elif is_on:
            _asking("rf", generator.set_level, level_dbm)
        else:
            _asking("rf", generator.switch_on, rf.frequency_ghz, level_dbm)
        self.instruments.rf_setting = rf.frequency_ghz, level_dbm
        self._loaded.clear()  # so that the RF too gets a whole settle
        if level_dbm != RF_OFF and not is_on and rf.warm_up_s:
            before_warming_up = self._log.activity
            text = f"The RF is on. Warming up for {rf.warm_up_s:g} s."
            self._log.set_activity(Doing.WARMING_UP, text)
            self._observer.warn(text)
            self.pause(rf.warm_up_s)
            self._log.set_activity(before_warming_up.doing, before_warming_up.text)
        return level_dbm

    def _set_filters(self, setting: Setting) -> float:
        """Upload what has changed, both at once. Returns the time at which all has settled."""
        wanted = {role: getattr(setting, role) for role in self._filter_roles}
        changes = [
            (role, new, setting.wait_s)
            for role, new in wanted.items()
            if self._loaded.get(role) is not new and self._loaded.get(role) != new
        ]
        if self.instruments.input_filter.simulated:  # a twin's upload takes no time
            ready_s = [self._upload(*change) for change in changes]
        else:
            uploads = [
                self.instruments.workers[change[0]].submit(partial(self._upload, *change))
                for change in changes
            ]
            if not finish_within(uploads, HUNG_S):
                raise LabelmError(
                    f"A filter's driver has hung for {HUNG_S:g} s. Check the units and their cables.",
                    Stop.INSTRUMENT,
                )
            faults = [upload.exception() for upload in uploads]
            self._out_of_step |= {fault.role for fault in faults if isinstance(fault, _FaultError)}
            ready_s = [upload.result() for upload in uploads]
        self._loaded = wanted
        if ready_s:
            return max(ready_s)
        return self._clock.now_s() + (setting.wait_s or 0.0)

    def _upload(self, role: str, wanted: Filter, wait_s: float | None) -> float:
        start_s = self._clock.now_s()
        _asking(role, getattr(self.instruments, role).load, self._profile(role, wanted, self.held))
        now_s = self._clock.now_s()
        self.instruments.uploads_s[role].append(now_s - start_s)
        settle_s: float = getattr(self.config, role).settle_ms / 1000
        return now_s + (settle_s if wait_s is None else wait_s)

    def _profile_uncached(self, role: str, wanted: Filter, held: Held) -> Profile:
        grid = self.config.grid(getattr(self.config, role))
        return grid.profile(held.applied(wanted, role), getattr(self.instruments, role).limits)


@lru_cache(maxsize=256)
def _gates(readout: Filter, ports: tuple[int, ...]) -> Floats:
    """Returns lines × ports: the share of each line's power that a perfect filter sends there."""
    return np.column_stack([readout.transmission(port) for port in ports])


def _asking(role: str, call: Callable[..., Result], *arguments: object) -> Result:
    """Makes a driver's call. A failure that another try may mend becomes a `_FaultError`."""
    try:
        return call(*arguments)
    except UnsafeSettingError as error:
        raise LabelmError(f"{role}: {error}", Stop.INSTRUMENT) from error
    except LabelmError:  # labelm's own refusal, such as of another unit at this address
        raise
    except Exception as error:  # a lab's own driver lets through whatever the library that it wraps raises
        raise _FaultError(role, error) from error
