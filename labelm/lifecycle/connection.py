"""One connection to the bench for sittings that follow each other, so that the RF stays on and warm."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from labelm.acquisition import Instruments, Observer, Relay, relayed
from labelm.acquisition.instruments import UnsafeBenchError
from labelm.config import BenchConfig
from labelm.config.importing import loading_drivers
from labelm.results import Summary


class Connection:
    """The instruments that are connected now. They are kept for as long as sittings want the same ones."""

    def __init__(self, relay: Relay, stack: ExitStack) -> None:
        self.relay = relay
        self._stack = stack
        self._instruments: Instruments | None = None
        self._connected_for: object = None
        self.unsafe: UnsafeBenchError | None = None
        """What `end_after` found. It is raised once the last results are out."""

    def to(self, bench: BenchConfig, *, on_twins: bool, seed: int, start_s: float = 0.0) -> Instruments:
        """Returns this bench's instruments, connected.

        Other instruments than these are first made safe and let go. Twins are new every time.
        """
        drivers = [(role, each.driver, each.options) for role, each in bench.blocks.items()]
        wanted = object() if on_twins else (bench.rf.max_power_dbm, drivers)
        if self._instruments is None or self._connected_for != wanted:
            self._instruments = None
            self._stack.close()
            self._stack.enter_context(loading_drivers(bench))
            instruments = Instruments.of(bench, on_twins=on_twins, seed=seed, start_s=start_s)
            self._stack.enter_context(instruments.connected(bench, self.relay))
            self._instruments = instruments
            self._connected_for = wanted
        return self._instruments

    def end_after(self, summary: Summary) -> Summary:
        """Makes the bench safe after the last sitting, and returns its summary with how that went."""
        self._instruments = None
        try:
            self._stack.close()
        except UnsafeBenchError as error:
            self.unsafe = error
            return summary.changed(safe=False)
        finally:
            self.relay.catch_up()
        return summary


@contextmanager
def connecting(observer: Observer) -> Iterator[Connection]:
    """Yields a connection. Whatever it holds at the end is made safe and let go."""
    with relayed(observer) as relay, ExitStack() as stack:
        connection = Connection(relay, stack)
        try:
            yield connection
        finally:
            if connection.unsafe:  # no other error matters as much
                raise connection.unsafe
