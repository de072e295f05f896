"""The one place where steps are executed: send what changed, wait once, read, retry, log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial

import numpy as np

from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.errors import LabelmError
from labelm.measuring.bench import HUNG_S, Bench
from labelm.measuring.observer import Observer
from labelm.optics import Filter
from labelm.safety.worker import finish_within, retry_pause_s
from labelm.session import Log, Status, Step
from labelm_drivers import InstrumentError, Profile, UnsafeSettingError, WaveShaper

NO_REFERENCE = -1


class _FaultError(Exception):
    """An exchange with this instrument failed, and may work after a reconnect."""

    def __init__(self, role: str, cause: Exception) -> None:
        super().__init__(f"{role}: {str(cause).rstrip('.')}")
        self.role = role


class Runner:
    def __init__(self, bench: Bench, config: BenchConfig, log: Log, observer: Observer) -> None:
        self.bench = bench
        self.log = log
        self.observer = observer
        self._config = config
        self._filters = {
            "input_filter": (bench.input_filter, config.input_filter),
            "readout_filter": (bench.readout_filter, config.readout_filter),
        }
        self._loaded: dict[str, Filter] = {}
        self._out_of_step: set[str] = set()
        self._origin_s = bench.clock.now_s() - log.time_s
        self._profile = lru_cache(maxsize=64)(self._profile_uncached)

    @property
    def time_s(self) -> float:
        """Bench time, which goes on from where the log ended."""
        return self.bench.clock.now_s() - self._origin_s

    def take(
        self, step: Step, reference: int = NO_REFERENCE, is_plausible: Callable[[Floats], bool] | None = None
    ) -> Floats:
        """The raw reading. It is logged with `reference`, and as doubted if it is not plausible."""
        failures = 0
        while True:
            try:
                return self._attempt(step, reference, is_plausible)
            except _FaultError as fault:
                failures += 1
                self._out_of_step.add(fault.role)
                self._loaded.clear()
                if failures > self._config.faults.retries:
                    raise LabelmError(f"Gave up after {failures} tries. {fault}.") from fault.__cause__
                self.event("retry", f"{fault}. Trying the step again.")
                self.pause(retry_pause_s(failures))

    def pause(self, seconds: float) -> None:
        self.bench.clock.sleep_until(self.bench.clock.now_s() + seconds)

    def event(self, kind: str, text: str) -> None:
        self.log.add_event(kind, text, self.time_s)
        self.observer.warn(text)

    def _attempt(self, step: Step, reference: int, is_plausible: Callable[[Floats], bool] | None) -> Floats:
        if self.bench.guardian:
            self.bench.guardian.keep()
        for role in sorted(self._out_of_step):
            with _blaming(role):
                self.bench.reconnect(role)
            self._out_of_step.remove(role)
        self._set_rf(step.rf_on)
        ready_s = self._set_filters(step)
        wait_s = max(ready_s - self.bench.clock.now_s(), 0.0)
        self.bench.clock.sleep_until(ready_s)
        try:
            with _blaming("photodiodes"):
                reading = self.bench.photodiodes.read()
        except _FaultError:
            self.log.add_step(step, np.array(np.nan), Status.FAILED, reference, wait_s, self.time_s)
            raise
        status = Status.GOOD if is_plausible is None or is_plausible(reading) else Status.DOUBTED
        self.log.add_step(step, reading, status, reference, wait_s, self.time_s)
        return reading

    def _set_rf(self, on: bool) -> None:
        rf = self._config.rf
        wanted = (rf.frequency_ghz, rf.power_dbm) if on else ()
        if wanted == self.bench.rf_setting:
            return
        self.bench.rf_setting = None
        with _blaming("rf"):
            self.bench.rf.switch_on(rf.frequency_ghz, rf.power_dbm) if on else self.bench.rf.hold_off()
        self.bench.rf_setting = wanted
        self._loaded.clear()  # so that the RF too gets a whole settle
        if on and rf.warm_up_s:
            self.observer.warn(f"The RF is on. Warming up for {rf.warm_up_s:g} s.")
            self.pause(rf.warm_up_s)

    def _set_filters(self, step: Step) -> float:
        """Upload what has changed, both at once. Returns the time at which all has settled."""
        wanted = {"input_filter": step.input_filter, "readout_filter": step.readout_filter}
        changes = [(role, new) for role, new in wanted.items() if self._loaded.get(role) != new]
        if self.bench.input_filter.simulated:  # a twin's upload takes no time
            ready_s = [self._upload(role, new, step.wait_s) for role, new in changes]
        else:
            uploads = [
                self.bench.workers[role].submit(partial(self._upload, role, new, step.wait_s))
                for role, new in changes
            ]
            if not finish_within(uploads, HUNG_S):
                raise LabelmError(
                    f"A filter's driver has hung for {HUNG_S:g} s. Check the units and their cables."
                )
            faults = [upload.exception() for upload in uploads]
            self._out_of_step |= {fault.role for fault in faults if isinstance(fault, _FaultError)}
            ready_s = [upload.result() for upload in uploads]
        self._loaded = wanted
        return max(ready_s, default=self.bench.clock.now_s() + (step.wait_s or 0.0))

    def _upload(self, role: str, wanted: Filter, wait_s: float | None) -> float:
        shaper, spec = self._filters[role]
        start_s = self.bench.clock.now_s()
        with _blaming(role):
            shaper.load(self._profile(role, wanted))
        self.bench.uploads_s[role].append(self.bench.clock.now_s() - start_s)
        return self.bench.clock.now_s() + (spec.settle_ms / 1000 if wait_s is None else wait_s)

    def _profile_uncached(self, role: str, wanted: Filter) -> Profile:
        shaper: WaveShaper = self._filters[role][0]
        return self._config.grid(self._filters[role][1]).profile(wanted, shaper.limits)


@contextmanager
def _blaming(role: str) -> Iterator[None]:
    try:
        yield
    except UnsafeSettingError as error:
        raise LabelmError(f"{role}: {error}") from error
    except (InstrumentError, OSError) as error:  # a lab's own driver may let its transport's errors through
        raise _FaultError(role, error) from error
