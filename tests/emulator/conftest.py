from contextlib import ExitStack

import pytest

from labelm.config import BenchConfig, make_drivers
from labelm.emulator import Emulator

IDEAL = {"input_filter": {"settle_ms": 0}, "readout_filter": {"settle_ms": 0}, "model": {"ideal": True}}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def emulate(stack):
    """Starts an emulator of an ideal bench whose filters settle at once, but for these changes."""

    def start(changes=None, **options):
        return stack.enter_context(Emulator(BenchConfig(**IDEAL | (changes or {})), timeout_s=5, **options))

    return start


@pytest.fixture
def connect(stack):
    """Gives the connected driver that an emulator's bench file names for a role."""
    return lambda emulator, role: stack.enter_context(make_drivers(BenchConfig(**emulator.bench))[role])
