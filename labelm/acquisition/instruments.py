"""The four instruments, connected together and left safe on every way out."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from statistics import median
from typing import cast

from labelm.acquisition.observer import Observer
from labelm.acquisition.upload_times import remember_upload_s
from labelm.clock import Clock, VirtualClock, WallClock
from labelm.config import BenchConfig, driver_maker, make_drivers, resolved_addresses
from labelm.errors import LabelmError
from labelm.optics import NODES
from labelm.safety.guardian import Guardian
from labelm.safety.interrupts import shielded
from labelm.safety.locks import instrument_lock
from labelm.safety.safe_state import DANGERS, make_safe
from labelm.safety.worker import Worker, finish_within
from labelm.twins import SimulatedBench
from labelm_drivers import Identity, Instrument, Photodiodes, RFGenerator, WaveShaper

HUNG_S = 600.0
"""A driver's own timeout should end a call long before this. The vendor's USB library has none."""

_TRIES = 6


class ConnectError(LabelmError):
    """Lists every instrument, with its identity or its failure."""

    def __init__(self, answers: dict[str, Identity | Exception]) -> None:
        lines = [
            f"  {role}: {'FAILED: ' * isinstance(answer, Exception)}{answer}"
            for role, answer in answers.items()
        ]
        super().__init__("\n".join(["Not every instrument answers.", *lines]))
        self.answers = answers


class UnsafeBenchError(LabelmError):
    """The safe state could not be confirmed."""


class Instruments:
    def __init__(self, instruments: dict[str, Instrument], clock: Clock) -> None:
        self.by_role = instruments
        self.clock = clock
        self.rf = cast(RFGenerator, instruments["rf"])
        self.input_filter = cast(WaveShaper, instruments["input_filter"])
        self.readout_filter = cast(WaveShaper, instruments["readout_filter"])
        self.photodiodes = cast(Photodiodes, instruments["photodiodes"])
        self.identities: dict[str, Identity] = {}
        self.rf_setting: tuple[float, float] | None = None
        """Frequency and level, which is `RF_OFF` while off. None if unknown. A queue's runs share it."""
        self.workers: dict[str, Worker] = {}
        self.uploads_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=100))
        self.guardian: Guardian | None = None
        self._is_leaving = False

    @classmethod
    def of(cls, config: BenchConfig, *, on_twins: bool, seed: int = 0, start_s: float = 0.0) -> "Instruments":
        """Not yet connected. Twins start at bench time `start_s`."""
        if not on_twins:
            return cls(make_drivers(config), WallClock())
        clock = VirtualClock(start_s)
        twins = SimulatedBench(config, clock, seed)
        return cls({role: getattr(twins, role) for role in config.instruments}, clock)

    @contextmanager
    def connected(self, config: BenchConfig, observer: Observer) -> Iterator[None]:
        with ExitStack() as stack:
            if not self.rf.simulated:
                from wakepy import keep

                addresses = sorted({a for role in self.by_role for a in resolved_addresses(config, role)})
                for address in addresses:
                    stack.enter_context(instrument_lock(address))
                self.guardian = Guardian({role: driver_maker(config, role) for role in DANGERS}, addresses)
                stack.callback(self.guardian.leave)
                self.guardian.keep()
                stack.enter_context(keep.running(on_fail="pass"))
            for role in self.by_role:
                self.workers[role] = Worker()
                stack.callback(self.workers[role].stop)
            try:
                self._connect(config.faults.retries)
                yield
            finally:
                with shielded():
                    self._is_leaving, self.rf_setting = True, None
                    reached = {role: self.by_role[role] for role in list(self.identities)}
                    tries = max(config.faults.retries + 1, _TRIES)
                    is_safe = make_safe(self.workers, reached, self.reconnect, tries, observer.warn)
                    if self.guardian:
                        self.guardian.dismiss()
                        for role, times_s in list(self.uploads_s.items()):
                            remember_upload_s(config, role, median(times_s))
            if not is_safe:
                raise UnsafeBenchError("The safe state could not be confirmed. See to the bench by hand.")

    @property
    def is_emulated(self) -> bool:
        """Whatever the bench file says: its addresses may have been copied from the emulator's."""
        return any(
            "emulated" in f"{each.serial} {each.firmware}".lower() for each in self.identities.values()
        )

    def check_suits(self, config: BenchConfig) -> None:
        """Refuse filters that cannot do what the config asks, before any light is sent."""
        ports = self.readout_filter.limits.port_count
        if max(config.readout_filter.ports) > ports:
            swapped = self.input_filter.limits.port_count > ports
            raise LabelmError(
                f"readout_filter.ports is {list(config.readout_filter.ports)}, but that filter has {ports}. "
                + (
                    "The two filters seem to be swapped: exchange their addresses."
                    if swapped
                    else "Check both."
                )
            )
        if (
            self.identities["input_filter"] == self.identities["readout_filter"]
            and self.identities["input_filter"].serial
        ):
            raise LabelmError(
                f"Both filters' addresses reach the same unit, {self.identities['input_filter']}."
            )
        for shaper, spec in (
            (self.input_filter, config.input_filter),
            (self.readout_filter, config.readout_filter),
        ):
            low, *_, high = config.grid(spec).frequency_ghz(NODES)
            start, stop = shaper.limits.start_ghz, shaper.limits.stop_ghz
            if low - config.rf.frequency_ghz < start or high + config.rf.frequency_ghz > stop:
                raise LabelmError(
                    f"With laser_thz at {config.laser_thz:g}, the comb does not fit in a filter's range, "
                    f"{start / 1000:g} to {stop / 1000:g} THz. Check laser_thz."
                )

    def reconnect(self, role: str) -> None:
        self.by_role[role].close()
        identity = self.by_role[role].connect()
        if identity != self.identities[role]:
            raise LabelmError(f"{role} now answers as {identity}, and was {self.identities[role]}.")

    def snapshot(self) -> dict[str, dict[str, object]]:
        return {
            role: {"identity": asdict(self.identities[role]), "settings": instrument.settings()}
            | ({"limits": asdict(instrument.limits)} if isinstance(instrument, WaveShaper) else {})
            for role, instrument in self.by_role.items()
        }

    def _connect(self, retries: int) -> None:
        def attempt(role: str) -> Identity | Exception:
            for _ in range(min(retries + 1, _TRIES)):
                try:
                    self.identities[role] = self.by_role[role].connect()
                    return self.identities[role]
                except Exception as error:  # a lab's own driver may raise anything
                    failure = error
                    self.by_role[role].close()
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
