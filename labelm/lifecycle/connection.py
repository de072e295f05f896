"""One connection to the bench for sittings that follow each other, so that the RF stays on and warm."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from labelm.acquisition import Instruments, Observer, Relay, relayed
from labelm.acquisition.instruments import UnsafeBenchError
from labelm.config import BenchConfig
from labelm.lifecycle.summary import Summary


class Connection:
    def __init__(self, relay: Relay, stack: ExitStack) -> None:
        self.relay, self._stack = relay, stack
        self._held: tuple[object, Instruments] | None = None
        self.unsafe: UnsafeBenchError | None = None
        """What `end_after` found. It is raised once the last results are out."""

    def to(self, bench: BenchConfig, *, on_twins: bool, seed: int, start_s: float = 0.0) -> Instruments:
        """Other instruments than these are first made safe and let go. Twins are new every time."""
        drivers = [(each.driver, each.options) for each in bench.instruments.values()]
        wanted = object() if on_twins else (bench.rf.max_power_dbm, drivers)
        if self._held is None or self._held[0] != wanted:
            self._held = None
            self._stack.close()
            instruments = Instruments.of(bench, on_twins=on_twins, seed=seed, start_s=start_s)
            self._stack.enter_context(instruments.connected(bench, self.relay))
            self._held = wanted, instruments
        return self._held[1]

    def end_after(self, summary: Summary) -> Summary:
        """Make the bench safe after the last sitting, and return its summary with how that went."""
        self._held = None
        try:
            self._stack.close()
        except UnsafeBenchError as error:
            self.unsafe = error
            return summary | {"safe": False}
        finally:
            self.relay.catch_up()
        return summary


@contextmanager
def connecting(observer: Observer) -> Iterator[Connection]:
    with relayed(observer) as relay, ExitStack() as stack:
        connection = Connection(relay, stack)
        try:
            yield connection
        finally:
            if connection.unsafe:  # no other error matters as much
                raise connection.unsafe
