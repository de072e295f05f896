"""The four instruments, connected together and left safe on every way out."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import cast

from labelm.clock import Clock, VirtualClock, WallClock
from labelm.config import BenchConfig, make_drivers, resolved_addresses
from labelm.errors import LabelmError
from labelm.interrupts import shielded, stop_on_signals
from labelm.measuring.observer import Observer
from labelm.optics import NODES
from labelm.session import instrument_lock
from labelm.twins import SimulatedBench
from labelm_drivers import Identity, Instrument, Photodiodes, RFGenerator, WaveShaper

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
        self.threads = ThreadPoolExecutor(len(instruments))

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
            try:
                self._connect(config.faults.retries)
                yield
            finally:
                with shielded():
                    unconfirmed = self._make_safe()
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
            return failure

        answers = dict(zip(self.instruments, self.threads.map(attempt, self.instruments), strict=True))
        if any(isinstance(answer, Exception) for answer in answers.values()):
            raise ConnectError(answers)

    def _make_safe(self) -> list[str]:
        """RF off and both filters blocked, all at once so that none waits for another that hangs."""
        self.threads.shutdown()  # an upload that is under way must not come after the block
        actions: dict[str, tuple[Callable[[], None], str]] = {
            "rf": (self.rf.switch_off, "the RF may still be ON"),
            "input_filter": (self.input_filter.block, "the input filter may still pass light"),
            "readout_filter": (self.readout_filter.block, "the readout filter may still pass light"),
        }

        def attempt(role: str) -> str | None:
            action, danger = actions[role]
            if role not in self.identities:
                return f"  {danger}: it could not be reached"
            for tries in range(_TRIES):
                try:
                    if tries:
                        self.reconnect(role)
                    action()
                    return None
                except Exception as error:
                    failure = error
            return f"  {danger}: {failure}"

        with ThreadPoolExecutor(len(actions)) as threads:
            outcomes = list(threads.map(attempt, actions))
        self.rf_setting = None
        for instrument in self.instruments.values():
            instrument.close()
        return [outcome for outcome in outcomes if outcome]
