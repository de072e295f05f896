"""Two threads at one instrument."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from unittest.mock import Mock

import pytest

from labelm.config import BenchConfig, make_drivers
from labelm.emulator import Once
from labelm_drivers import Identity, InstrumentError, Profile, RFGenerator, turns


class Extras:
    def extra(self):
        self.do("extra")


class LabsOwn(Extras, RFGenerator):
    """Hangs once, in the step that `hangs_in` names."""

    hangs_in = None

    def __init__(self):
        super().__init__(max_power_dbm=0)
        self.on, self.steps = False, []

    def do(self, step):
        self.steps.append(step)
        if step == self.hangs_in:
            self.hangs_in = None
            self.hanging.set()
            assert self.released.wait(30)

    def connect(self):
        self.do("connect")
        return Identity("lab", "own", "1")

    def close(self):
        self.do("close")

    def is_on(self):
        self.do("ask")
        return self.on

    @property
    def temperature(self):
        self.do("temperature")

    def _configure(self, frequency_ghz, power_dbm):
        self.do("configure")

    def _set_output(self, on):
        self.do("on" if on else "off")
        self.on = on


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_S", 0.0)


@pytest.fixture
def hung(pool):
    """Gives a generator, and its call that hangs in another thread."""
    with ExitStack() as stack:

        def start(step, call):
            rf = LabsOwn()
            rf.hangs_in, rf.hanging, rf.released = step, threading.Event(), threading.Event()
            rf.expect_unit(Identity("lab", "own", "1"))
            stack.callback(rf.released.set)
            future = pool.submit(call, rf)
            assert rf.hanging.wait(30)
            return rf, future

        yield start


def test_two_threads_that_read_one_meter_each_get_their_own_values(emulate, pool):
    emulator = emulate(photodiodes="keysight-power-meter")
    for twin in (emulator.twins.input_filter, emulator.twins.readout_filter):
        twin.load(Profile.uniform(twin.limits, 1))
    with make_drivers(BenchConfig(**emulator.bench))["photodiodes"] as meter:
        readings = list(pool.map(lambda _: (meter.read() * 1e4).round().tolist(), range(40)))
    assert readings == [[1, 0]] * 40


@pytest.mark.parametrize("call", [LabsOwn.is_on, LabsOwn.extra, lambda rf: rf.temperature])
def test_a_labs_own_methods_and_properties_wait_their_turn_but_settings_do_not(hung, pool, impatient, call):
    rf, first = hung("connect", LabsOwn.connect)
    second = pool.submit(call, rf)
    with pytest.raises(TimeoutError):
        second.result(0.1)
    assert (rf.settings(), rf.steps) == ({}, ["connect"])
    rf.released.set()
    assert (first.exception(), second.exception(), len(rf.steps)) == (None, None, 2)


def test_switching_off_waits_for_a_call_that_ends_in_time(hung, pool, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_S", 30.0)
    rf, first = hung("configure", lambda rf: rf.switch_on(17, -5))
    second = pool.submit(rf.switch_off)
    rf.released.set()
    assert (first.exception(), second.exception(), rf.on, "close" in rf.steps) == (None, None, False, False)


@pytest.mark.parametrize("step", ["configure", "on"])
def test_a_hung_switch_on_neither_holds_up_the_switch_off_nor_undoes_it(hung, impatient, step):
    rf, call = hung(step, lambda rf: rf.switch_on(17, -5))
    rf.steps.clear()
    rf.switch_off()
    assert rf.steps == ["off", "close", "connect", "off", "ask"]
    rf.released.set()
    with pytest.raises(InstrumentError, match="another thread"):
        call.result()
    assert (rf.on, "on" in rf.steps) == (False, False)


def test_a_generator_that_hangs_and_then_cannot_be_connected_is_still_switched_off(hung, impatient):
    rf, _ = hung("ask", LabsOwn.is_on)
    rf.connect = Mock(side_effect=OSError)
    rf.steps.clear()
    rf.switch_off()
    assert rf.steps == ["off", "close", "off", "ask"]


def test_another_unit_that_answers_for_a_hung_one_is_told_nothing(hung, impatient):
    rf, _ = hung("ask", LabsOwn.is_on)
    rf.connect = lambda: rf.do("connect") or Identity("lab", "own", "2")
    rf.steps.clear()
    with pytest.raises(InstrumentError, match="answers as lab, own, 2"):
        rf.switch_off()
    assert rf.steps == ["off", "close", "connect", "close"]


def test_closing_cuts_in_and_the_hung_call_gives_no_value(hung, impatient):
    rf, call = hung("ask", LabsOwn.is_on)
    rf.close()
    assert rf.connect().model == "own"
    rf.released.set()
    with pytest.raises(InstrumentError, match="another thread"):
        call.result()


def test_the_rf_goes_off_while_another_thread_waits_for_a_reply(emulate, pool, impatient):
    emulator = emulate(timeout_s=1, one_client=True)
    with make_drivers(BenchConfig(**emulator.bench))["rf"] as rf:
        rf.switch_on(17, -5)
        emulator.faults.once.append(Once("timeout"))
        waiting = pool.submit(rf.is_on)
        while emulator.faults.once:
            assert not wait([waiting], 0.05).done
        rf.switch_off()
        assert (emulator.counts()["rf_on"], type(waiting.exception())) == (False, InstrumentError)


def test_a_driver_that_was_used_can_still_be_copied():
    rf = LabsOwn()
    rf.switch_on(17, -5)
    assert copy.deepcopy(rf).is_on() is True
