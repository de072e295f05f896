"""The four instruments, connected together and left safe on every way out."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from typing import cast

from labelm.clock import Clock, VirtualClock, WallClock
from labelm.config import BenchConfig, make_drivers, resolved_addresses
from labelm.errors import LabelmError
from labelm.interrupts import shielded, stop_on_signals
from labelm.measuring.observer import Observer
from labelm.measuring.worker import Worker, finish_within, retry_pause_s
from labelm.optics import NODES
from labelm.session import instrument_lock
from labelm.twins import SimulatedBench
from labelm_drivers import Identity, Instrument, InstrumentError, Photodiodes, RFGenerator, WaveShaper

HUNG_S = 600.0
"""A driver's own timeout should end a call long before this. The vendor's USB library has none."""

_TRIES = 6
_SAFE_AT_ONCE_S, _SAFE_WITHIN_S = 3.0, 30.0
_DANGERS = {
    "rf": "the RF may still be ON",
    "input_filter": "the input filter may still pass light",
    "readout_filter": "the readout filter may still pass light",
}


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


class Bench:
    def __init__(self, instruments: dict[str, Instrument], clock: Clock) -> None:
        self.instruments = instruments
        self.clock = clock
        self.rf = cast(RFGenerator, instruments["rf"])
        self.input_filter = cast(WaveShaper, instruments["input_filter"])
        self.readout_filter = cast(WaveShaper, instruments["readout_filter"])
        self.photodiodes = cast(Photodiodes, instruments["photodiodes"])
        self.identities: dict[str, Identity] = {}
        self.rf_setting: tuple[float, float] | tuple[()] | None = None
        """Frequency and level while on, () while off, None if unknown. It outlasts a session, for a queue."""
        self.workers: dict[str, Worker] = {}
        self._is_leaving = False

    @classmethod
    def of(cls, config: BenchConfig, *, on_twins: bool, seed: int = 0, start_s: float = 0.0) -> "Bench":
        """Not yet connected. Twins start at bench time `start_s`."""
        if not on_twins:
            return cls(make_drivers(config), WallClock())
        clock = VirtualClock(start_s)
        twins = SimulatedBench(config, clock, seed)
        return cls({role: getattr(twins, role) for role in config.instruments}, clock)

    @contextmanager
    def connected(self, config: BenchConfig, observer: Observer) -> Iterator[None]:
        with stop_on_signals(), ExitStack() as stack:
            if not self.rf.simulated:
                from wakepy import keep

                for address in sorted(
                    {a for role in self.instruments for a in resolved_addresses(config, role)}
                ):
                    stack.enter_context(instrument_lock(address))
                stack.enter_context(keep.running(on_fail="pass"))
            for role in self.instruments:
                self.workers[role] = Worker()
                stack.callback(self.workers[role].stop)
            try:
                self._connect(config.faults.retries)
                yield
            finally:
                with shielded():
                    unconfirmed = self._make_safe(config.faults.retries, observer)
                    if unconfirmed:
                        observer.warn(
                            "\n".join(["THE BENCH MAY NOT BE SAFE. See to it by hand:", *unconfirmed])
                        )
            if unconfirmed:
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
        self.instruments[role].close()
        identity = self.instruments[role].connect()
        if identity != self.identities[role]:
            raise LabelmError(f"{role} now answers as {identity}, and was {self.identities[role]}.")

    def snapshot(self) -> dict[str, dict[str, object]]:
        return {
            role: {"identity": asdict(self.identities[role]), "settings": instrument.settings()}
            | ({"limits": asdict(instrument.limits)} if isinstance(instrument, WaveShaper) else {})
            for role, instrument in self.instruments.items()
        }

    def _connect(self, retries: int) -> None:
        def attempt(role: str) -> Identity | Exception:
            for _ in range(min(retries + 1, _TRIES)):
                try:
                    self.identities[role] = self.instruments[role].connect()
                    return self.identities[role]
                except Exception as error:  # a lab's own driver may raise anything
                    failure = error
                    self.instruments[role].close()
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

    def _make_safe(self, retries: int, observer: Observer) -> list[str]:
        """RF off and both filters blocked, all at once. A filter waits only for its own upload."""
        self._is_leaving = True
        give_up_s = time.monotonic() + _SAFE_WITHIN_S
        actions = {
            "rf": self.rf.switch_off,
            "input_filter": self.input_filter.block,
            "readout_filter": self.readout_filter.block,
        }
        doubts = dict.fromkeys(actions, "it does not answer")

        def attempt(role: str) -> None:
            for failures in range(max(retries + 1, _TRIES) if role in self.identities else 0):
                time.sleep(retry_pause_s(failures))
                if time.monotonic() > give_up_s:
                    return
                try:
                    if failures:
                        with suppress(InstrumentError, OSError):  # one that does not answer may still listen
                            self.reconnect(role)
                    actions[role]()
                    del doubts[role]
                    return
                except Exception as error:
                    doubts[role] = str(error)

        calls = [self.workers[role].submit(partial(attempt, role)) for role in actions]
        calls += [self.workers[role].submit(each.close) for role, each in self.instruments.items()]
        if not finish_within(calls, _SAFE_AT_ONCE_S):
            if waiting := ", ".join(list(doubts)):
                observer.warn(f"Not yet confirmed safe: {waiting}. Trying for up to {_SAFE_WITHIN_S:g} s.")
            finish_within(calls, give_up_s - time.monotonic())
        self.rf_setting = None
        return [f"  {_DANGERS[role]}: {doubt}" for role, doubt in doubts.copy().items()]
