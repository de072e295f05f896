from collections import deque
from contextlib import ExitStack

import pytest

from labelm.config import BenchConfig
from labelm.emulator import Emulator
from labelm_drivers import InstrumentError


class ScriptedLink:
    """Follows a script exactly: text must be written, bytes are the reply, an exception spoils a read."""

    name = "the-address"

    def __init__(self, *script):
        self.script = deque(script)
        self.openings = 0
        self.is_open = False
        self.timeouts_s = []

    def expect(self, *script):
        self.script.extend(script)

    def open(self, timeout_s):
        self.openings += 1
        self.is_open = True

    def close(self):
        self.is_open = False

    def write(self, message):
        assert self.is_open
        assert self.script, f"{message} was sent after the script's end"
        assert message.decode("ascii") == self.script.popleft()

    def read_line(self, timeout_s):
        self.timeouts_s.append(timeout_s)
        reply = self.script.popleft()
        if reply is TimeoutError:
            raise InstrumentError("the-address gave no whole reply")
        if reply is KeyboardInterrupt:
            raise reply
        assert isinstance(reply, bytes), f"the driver reads, but should send {reply!r}"
        return reply


@pytest.fixture
def scripted():
    """Makes scripted links, and fails the test if any of a script is left over."""
    links = []
    yield lambda *script: links.append(ScriptedLink(*script)) or links[-1]
    assert [list(link.script) for link in links if link.script] == []


@pytest.fixture
def emulate():
    """Starts an emulator of an ideal bench whose filters settle at once."""
    bench = BenchConfig(input_filter={"settle_ms": 0}, readout_filter={"settle_ms": 0}, model={"ideal": True})
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Emulator(bench, **{"timeout_s": 5, **options}))
