"""The level that really leaves the generator, and changing it while the output is on."""

import math
import socket
from contextlib import ExitStack

import pytest

from labelm.clock import VirtualClock
from labelm.config import BenchConfig
from labelm.emulator import Once
from labelm.twins import SimulatedBench
from labelm_drivers import InstrumentError, ScpiGenerator, UnsafeSettingError


@pytest.fixture
def bench(emulate):
    """An emulator, its light, and its generator's driver with a limit of 0 dBm."""
    emulator = emulate()
    with ExitStack() as stack:
        rf = stack.enter_context(ScpiGenerator(resource=emulator.bench["rf"]["resource"], max_power_dbm=0))
        yield emulator, emulator.twins.light, rf


def at_the_front_panel(emulator, command):
    with socket.create_connection(("127.0.0.1", emulator.bench["rf"]["resource"].split("::")[2]), 5) as panel:
        panel.sendall(f"{command};*OPC?\n".encode())
        assert panel.recv(10) == b"1\n"


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("CORR:STAT ON", "correction"),
        ("POW:REF:STAT ON", "amplitude reference"),
        ("POW:OFFS -10", "level offset of -10 dB"),
        ("FREQ:REF:STAT ON", "frequency reference"),
        ("FREQ:OFFS 1 GHz", "frequency offset"),
        ("FREQ:MULT 2", "multiplier of 2"),
        ("POW:ALC:SOUR DIOD", "external levelling"),
    ],
)
def test_what_would_change_the_output_unseen_keeps_it_off(bench, command, complaint):
    emulator, light, rf = bench
    rf.switch_on(17, -5)
    at_the_front_panel(emulator, command)
    assert (light.rf_frequency_ghz, light.rf_power_dbm) != (17, -5)
    with pytest.raises(UnsafeSettingError, match=complaint):
        rf.switch_on(17, -5)
    assert (light.rf_on, emulator.rf_commands.count("OUTP:STAT 1")) == (False, 1)


def test_another_unit_of_power_is_refused_before_a_level_is_sent(bench):
    emulator, light, rf = bench
    at_the_front_panel(emulator, "UNIT:POW DBUV;POW:ALC 1;POW 86.99")
    assert light.rf_power_dbm == pytest.approx(-20)
    with pytest.raises(UnsafeSettingError, match=r"DBUV as its unit.*Set the unit to dBm"):
        rf.switch_on(17, -5)
    assert (light.rf_on, light.rf_power_dbm) == (False, pytest.approx(-20))


def test_a_level_control_left_off_and_an_attenuator_left_held_are_put_right(bench):
    emulator, light, rf = bench
    at_the_front_panel(emulator, "POW 0;POW:ATT:AUTO OFF")
    assert light.rf_power_dbm > 0
    rf.switch_on(17, -20)
    assert light.rf_power_dbm == -20


def test_small_and_large_changes_keep_the_output_on_and_a_later_switch_on_works(bench):
    emulator, light, rf = bench
    rf.switch_on(17, -5)
    emulator.rf_commands.clear()
    for level in (-5.1, -4, -30, -29.5, 0, -1):
        rf.set_level(level)
        assert (light.rf_on, light.rf_power_dbm, rf.settings()["power_dbm"]) == (True, level, level)
    assert "OUTP:STAT 0" not in emulator.rf_commands
    changes = [command for command in emulator.rf_commands if "POW" in command and "?" not in command]
    assert changes[:4] == ["POW:ATT:AUTO OFF", "SOUR:POW -5.10 dBm", "SOUR:POW -4.00 dBm", "POW:ATT:AUTO ON"]
    rf.switch_on(17, -40)
    assert light.rf_power_dbm == -40


@pytest.mark.parametrize(("limit", "level"), [(0, 0.01), (0, math.nan), (-0.003, -0.003), (-0.01, -0.01)])
def test_a_level_that_is_or_rounds_above_the_limit_sends_nothing(bench, limit, level):
    emulator, light, rf = bench
    rf.switch_on(17, -5)
    rf.max_power_dbm, sent = limit, len(emulator.rf_commands)
    for change in (rf.set_level, lambda level: rf.switch_on(17, level)):
        with pytest.raises(UnsafeSettingError, match="Nothing was sent"):
            change(level)
    assert (rf.is_on(), light.rf_power_dbm, len(emulator.rf_commands)) == (True, -5, sent + 1)


def test_a_level_that_was_not_taken_switches_off(bench):
    _, light, rf = bench
    rf.switch_on(17, -5)
    with pytest.raises(UnsafeSettingError, match="went to -135 dBm"):
        rf.set_level(-150)
    assert not light.rf_on


def test_a_link_that_fails_during_a_change_switches_off(bench):
    emulator, light, rf = bench
    rf.switch_on(17, -5)
    is_on = rf.is_on
    rf.is_on = lambda: (is_on(), vars(rf).pop("is_on"), emulator.faults.once.append(Once("dropped-link")))[0]
    rf._scpi.timeout_s = 0.5
    with pytest.raises(InstrumentError, match="no whole reply"):
        rf.set_level(-6)
    assert not light.rf_on


@pytest.mark.parametrize("own", [False, True])
def test_an_output_that_is_off_or_has_tripped_is_never_switched_on(bench, own):
    _, light, rf = bench
    if own:
        twins = SimulatedBench(BenchConfig(), VirtualClock())
        light, rf = twins.light, twins.rf
    with pytest.raises(UnsafeSettingError, match="is off"):
        rf.set_level(-6)
    rf.switch_on(17, -5)
    light.rf_on = False
    with pytest.raises(UnsafeSettingError, match="is off"):
        rf.set_level(-6)
    assert (light.rf_on, light.rf_power_dbm) == (False, -5)


def test_a_driver_that_knows_nothing_of_it_is_configured_with_its_output_off(monkeypatch):
    monkeypatch.delattr("labelm.twins.instruments.TwinGenerator._change_level")
    twins, calls = SimulatedBench(BenchConfig(), VirtualClock()), []
    twins.rf.switch_on(17, -5)
    twins.rf._configure = lambda *setting: calls.append((*setting, twins.light.rf_on))
    twins.rf.set_level(-6)
    assert (calls, twins.light.rf_on, twins.rf.adjustable) == ([(17, -6, False)], True, True)
