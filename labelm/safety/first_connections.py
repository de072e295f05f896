"""The order in which instruments are first connected.

A lab's own driver may import its library inside `connect()`. Two threads that import one package by different
modules can leave it half made for good: `import pyvisa.resources` beside `import pyvisa` does. labelm's own
drivers import only whole packages, and so connect all at once.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from labelm_drivers import Instrument, RFGenerator
from labelm_drivers.adapter import Adapter

HEAD_START_S = 10.0
"""Long enough for a slow import. Two instruments that hang still leave the third time to be made safe."""


class FirstConnections:
    """On a bench with a lab's own driver, each first `connect()` waits for the earlier ones. The RF leads."""

    def __init__(self, instruments: Mapping[str, Instrument]) -> None:
        self._order = sorted(instruments, key=lambda role: not isinstance(instruments[role], RFGenerator))
        self._tried = {role: threading.Event() for role in instruments}
        self._takes_turns = any(map(_is_labs_own, instruments.values()))

    @contextmanager
    def turn(self, role: str) -> Iterator[None]:
        """Wrap a `connect()`. Only a role's first one waits."""
        if self._takes_turns and not self._tried[role].is_set():
            for earlier in self._order[: self._order.index(role)]:
                self._tried[earlier].wait(HEAD_START_S)
        try:
            yield
        finally:
            self._tried[role].set()


def _is_labs_own(instrument: Instrument) -> bool:
    is_built_in = type(instrument).__module__.startswith(("labelm.", "labelm_drivers."))
    return not is_built_in or isinstance(instrument, Adapter)
