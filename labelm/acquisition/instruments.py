"""The bench's instruments, connected together and left safe on every way out."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import median
from typing import cast

from labelm.acquisition.observer import Observer
from labelm.acquisition.upload_times import remember_upload_s
from labelm.clock import Clock, VirtualClock, WallClock
from labelm.config import BenchConfig, driver_maker, make_drivers, resolved_addresses
from labelm.config.instruments import FURTHER
from labelm.errors import LabelmError
from labelm.optics import NODES
from labelm.safety.awake import staying_awake
from labelm.safety.guardian import Guardian
from labelm.safety.interrupts import shielded
from labelm.safety.locks import instrument_lock
from labelm.safety.safe_state import duties, make_safe
from labelm.safety.units import Units
from labelm.safety.worker import Worker, finish_within
from labelm.session.safety import record_safety
from labelm.twins import SimulatedBench
from labelm_drivers import Identity, Instrument, Photodiodes, RFGenerator, Spectrometer, WaveShaper
from labelm_drivers.adapter import Adapter
from labelm_drivers.errors import failure_text
from labelm_drivers.members import read_member, set_member

HUNG_S = 600.0
"""A driver's own timeout should end a call long before this. The vendor's USB library has none."""

_TRIES = 6  # at most to connect, and at least to make safe, whatever faults.retries is


class ConnectError(LabelmError):
    """Lists every instrument, with its identity or its failure."""

    def __init__(self, answers: dict[str, Identity | Exception]) -> None:
        lines = ["Not every instrument answers."]
        for role, answer in answers.items():
            text = f"FAILED: {failure_text(answer)}" if isinstance(answer, Exception) else answer
            lines.append(f"  {role}: {text}")
        super().__init__("\n".join(lines))
        self.answers = answers


class UnsafeBenchError(LabelmError):
    """The safe state could not be confirmed. `session` is the file that records it, if there is one."""

    def __init__(self, danger: str, session: Path | None) -> None:
        super().__init__("The safe state could not be confirmed. See to the bench by hand.")
        self.add_note(danger)
        self.session = session


class Instruments:
    """The instruments of one bench by role, real or twins, each with a thread of its own."""

    def __init__(self, instruments: dict[str, Instrument], clock: Clock) -> None:
        self.by_role = instruments
        self.clock = clock
        self.rf = cast(RFGenerator, instruments["rf"])
        self.input_filter = cast(WaveShaper, instruments["input_filter"])
        self.spectrometer = cast(Spectrometer | None, instruments.get("spectrometer"))
        self.units = Units(instruments)
        self.identities = self.units.identities
        self.rf_setting: tuple[float, float] | None = None
        """Frequency and level, which is `RF_OFF` while off. None if unknown. A queue's runs share it."""
        self.workers: dict[str, Worker] = {}
        self.uploads_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=100))
        self.guardian: Guardian | None = None
        self._is_leaving = False
        self._session: Path | None = None

    @classmethod
    def of(cls, config: BenchConfig, *, on_twins: bool, seed: int = 0, start_s: float = 0.0) -> "Instruments":
        """Returns a config's instruments, not yet connected. Twins start at bench time `start_s`."""
        if not on_twins:
            return cls(make_drivers(config), WallClock())
        clock = VirtualClock(start_s)
        twins = SimulatedBench(config, clock, seed)
        return cls({role: getattr(twins, role) for role in config.main_blocks}, clock)

    @property
    def readout_filter(self) -> WaveShaper:
        """The readout filter, of a bench that `has_readout_filter`."""
        return cast(WaveShaper, self.by_role["readout_filter"])

    @property
    def photodiodes(self) -> Photodiodes:
        """The photodiodes, of a bench that `has_photodiodes`."""
        return cast(Photodiodes, self.by_role["photodiodes"])

    @property
    def reading_unit(self) -> str:
        """The photodiodes' unit, or without them the analyser's."""
        return self.photodiodes.unit if "photodiodes" in self.by_role else "W"

    @contextmanager
    def connected(self, config: BenchConfig, observer: Observer) -> Iterator[None]:
        """The bench is made safe on every way out. A danger is noted on the error that leaves here."""
        with ExitStack() as stack:
            if not self.rf.simulated:
                self._guard(config, observer, stack)
            for role in self.by_role:
                self.workers[role] = Worker()
                stack.callback(self.workers[role].stop)
            try:
                self._connect(config.faults.retries)
                if self.guardian:
                    self.guardian.entrust(self.identities, None)
                yield
            except BaseException as error:
                self._leave(config, observer, error)
                raise
            self._leave(config, observer, None)

    def record_safety_in(self, session: Path) -> None:
        """This file is the connection's latest session, and is told if the bench is not left safe."""
        self._session = session
        if self.guardian:
            self.guardian.entrust(self.identities, partial(record_safety, session))

    @property
    def is_emulated(self) -> bool:
        """Whether any unit says that it is emulated. The bench file may only have copied its address."""
        return any(
            "emulated" in f"{each.serial} {each.firmware}".lower() for each in self.identities.values()
        )

    def check_suits(self, config: BenchConfig) -> None:
        """Refuse instruments that cannot do what the config asks, before any light is sent."""
        if config.has_readout_filter:
            self._check_readout_filter(config)
        # At half the spacing, a line's foot is at 6 % of its height where the floor is read.
        if self.spectrometer and not self.spectrometer.resolution_ghz <= config.rf.frequency_ghz / 2:
            raise LabelmError(
                f"The spectrometer's resolution, {self.spectrometer.resolution_ghz:.3g} GHz, does not "
                f"separate lines {config.rf.frequency_ghz:g} GHz apart. It must be half of that, or finer."
            )
        for role, spec in config.filters.items():
            shaper = cast(WaveShaper, self.by_role[role])
            low, *_, high = config.grid(spec).frequency_ghz(NODES)
            start = shaper.limits.start_ghz
            stop = shaper.limits.stop_ghz
            if low - config.rf.frequency_ghz < start or high + config.rf.frequency_ghz > stop:
                raise LabelmError(
                    f"With laser_thz at {config.laser_thz:g}, the comb does not fit in a filter's range, "
                    f"{start / 1000:g} to {stop / 1000:g} THz. Check laser_thz."
                )

    def _check_readout_filter(self, config: BenchConfig) -> None:
        used = {"readout_filter.ports": list(config.readout_filter.ports)} if config.has_photodiodes else {}
        if config.spectrometer and config.spectrometer.port:
            used["spectrometer.port"] = [config.spectrometer.port]
        count = self.readout_filter.limits.port_count
        advice = "Check both."
        if self.input_filter.limits.port_count > count:
            advice = "The two filters seem to be swapped: exchange their addresses."
        for key, ports in used.items():
            if max(ports) > count:
                raise LabelmError(f"{key} is {ports}, but the readout filter has {count}. {advice}")
        first = self.identities["input_filter"]
        if first == self.identities["readout_filter"] and first.serial:
            raise LabelmError(f"Both filters' addresses reach the same unit, {first}.")

    def read_value(self, role: str, name: str) -> object:
        """Returns a member of a further instrument."""
        instrument = self.by_role[role]
        return instrument.do(name) if isinstance(instrument, Adapter) else read_member(instrument, name)

    def set_value(self, role: str, name: str, value: object) -> None:
        """Sets a member of a further instrument."""
        instrument = self.by_role[role]
        if isinstance(instrument, Adapter):
            instrument.do({name: value})
        else:
            set_member(instrument, name, value)

    def values_at_start(self, config: BenchConfig) -> dict[tuple[str, str], object]:
        """Returns what the further instruments are first set to, by role and member. Twins have none."""
        return {
            (FURTHER + instrument, name): value
            for instrument, block in config.instruments.items()
            if FURTHER + instrument in self.by_role
            for name, value in block.set_at_start.items()
        }

    def snapshot(self) -> dict[str, dict[str, object]]:
        """Returns each instrument's identity and settings, and a filter's limits, for the session."""
        snapshot: dict[str, dict[str, object]] = {}
        for role, instrument in self.by_role.items():
            snapshot[role] = {"identity": asdict(self.identities[role]), "settings": instrument.settings()}
            if isinstance(instrument, WaveShaper):
                snapshot[role]["limits"] = asdict(instrument.limits)
        return snapshot

    def _guard(self, config: BenchConfig, observer: Observer, stack: ExitStack) -> None:
        addresses = sorted({each for role in self.by_role for each in resolved_addresses(config, role)})
        for address in addresses:
            stack.enter_context(instrument_lock(address))
        drivers = {role: driver_maker(config, role) for role in duties(self.by_role)}
        self.guardian = Guardian(drivers, addresses, observer.warn)
        stack.callback(self.guardian.leave)
        self.guardian.start()
        stack.enter_context(staying_awake())

    def _leave(self, config: BenchConfig, observer: Observer, error: BaseException | None) -> None:
        """Raises UnsafeBenchError if the safe state is not confirmed and no other error is on its way."""
        with shielded():
            self._is_leaving = True
            self.rf_setting = None
            tries = max(config.faults.retries + 1, _TRIES)
            danger = make_safe(self.workers, self.units, tries, observer.warn)
            if danger and self._session:
                try:
                    record_safety(self._session, danger)
                except (LabelmError, OSError) as failure:
                    observer.warn(f"That could not be recorded in the session: {failure}")
            if self.guardian:
                self.guardian.dismiss()
                for role, times_s in list(self.uploads_s.items()):
                    remember_upload_s(config, role, median(times_s))
            if danger and error:
                error.add_note(danger)
            elif danger:
                raise UnsafeBenchError(danger, self._session)

    def _connect(self, retries: int) -> None:
        def attempt(role: str) -> Identity | Exception:
            for _ in range(min(retries + 1, _TRIES)):
                try:
                    return self.units.connect(role)
                except Exception as error:  # a lab's own driver may raise anything
                    failure = error
                    self.units.close(role)
                    if self._is_leaving:
                        break
            return failure

        calls = {role: worker.submit(partial(attempt, role)) for role, worker in self.workers.items()}
        finish_within(calls.values(), HUNG_S)
        answers = {
            role: call.result() if call.done() else TimeoutError("its driver hangs")
            for role, call in calls.items()
        }
        if any(isinstance(answer, Exception) for answer in answers.values()):
            raise ConnectError(answers)
