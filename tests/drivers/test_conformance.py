import sys

import pytest

from labelm.clock import VirtualClock
from labelm.config import BenchConfig, make_drivers
from labelm.twins import SimulatedBench
from labelm_drivers import InstrumentError, ManualGenerator, conformance
from labelm_drivers.conformance import ConformanceError

LEVEL = {"frequency_ghz": 16.9686, "power_dbm": -5}
needs_pty = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


@pytest.fixture
def twins():
    return SimulatedBench(BenchConfig(), VirtualClock())


def test_the_twins_conform(twins):
    conformance.check_generator(twins.rf, **LEVEL)
    conformance.check_waveshaper(twins.input_filter)
    conformance.check_waveshaper(twins.readout_filter)
    conformance.check_photodiodes(twins.photodiodes)


def test_the_manual_generator_conforms():
    conformance.check_generator(ManualGenerator(max_power_dbm=0, ask=lambda _: None), **LEVEL)


def test_the_scpi_generator_and_the_http_waveshaper_conform_and_leave_the_bench_safe(emulate):
    emulator = emulate()
    bench = BenchConfig(**emulator.bench)
    conformance.check_generator(make_drivers(bench)["rf"], **LEVEL)
    conformance.check_waveshaper(make_drivers(bench)["readout_filter"])
    assert [command.split()[1] for command in emulator.rf_commands if "POW " in command] == ["-5.00", "-6.00"]
    assert not emulator.twins.rf.is_on()
    assert not emulator.twins.readout_filter.profile.port.any()


@pytest.mark.parametrize(
    ("driver", "serial"),
    [
        ("keysight-daq", False),
        ("keysight-power-meter", False),
        ("thorlabs-power-meter", False),
        ("dataq", False),
        pytest.param("keysight-daq", True, marks=needs_pty),
        pytest.param("thorlabs-power-meter", True, marks=needs_pty),
    ],
)
def test_the_photodiode_drivers_conform(emulate, driver, serial):
    bench = BenchConfig(**emulate(photodiodes=driver, serial=serial).bench)
    conformance.check_photodiodes(make_drivers(bench)["photodiodes"])


def test_a_generator_that_ignores_its_limit_is_caught_at_a_harmless_level(twins):
    levels, limit_dbm = [], twins.rf.max_power_dbm
    twins.rf.switch_on = lambda ghz, dbm: levels.append(dbm)
    with pytest.raises(ConformanceError, match="UnsafeSettingError"):
        conformance.check_generator(twins.rf, **LEVEL)
    assert (levels, twins.rf.max_power_dbm) == ([-5], limit_dbm)


def test_a_set_level_that_ignores_the_limit_or_switches_on_is_caught_at_a_harmless_level(twins):
    levels = []
    twins.rf.set_level = levels.append
    with pytest.raises(ConformanceError, match="above max_power_dbm"):
        conformance.check_generator(twins.rf, **LEVEL)
    twins.rf.set_level = lambda dbm: twins.rf.switch_on(17, dbm)
    with pytest.raises(ConformanceError, match="with the output off"):
        conformance.check_generator(twins.rf, **LEVEL)
    assert (max(levels), twins.rf.is_on()) == (-5, False)


def test_a_generator_that_resets_on_connecting_is_caught(twins):
    connect = twins.rf.connect
    twins.rf.connect = lambda: twins.rf.switch_off() or connect()
    with pytest.raises(ConformanceError, match="leave the output on"):
        conformance.check_generator(twins.rf, **LEVEL)


def test_a_filter_that_takes_any_profile_is_caught(twins):
    twins.input_filter.load = lambda profile: None
    with pytest.raises(ConformanceError, match="ProfileRefusedError"):
        conformance.check_waveshaper(twins.input_filter)


@pytest.mark.parametrize(
    ("attribute", "value", "rule"),
    [
        ("unit", "dBm", "linear"),
        ("close", lambda: 1 / 0, "never raise"),
        ("settings", lambda: {"range": {1}}, "JSON"),
        ("read", lambda: [0.0, float("nan")], "NaN"),
        ("connect", lambda: None, "Identity"),
    ],
)
def test_a_meter_that_breaks_a_rule_is_told_which(twins, attribute, value, rule):
    setattr(twins.photodiodes, attribute, value)
    with pytest.raises(ConformanceError, match=rule):
        conformance.check_photodiodes(twins.photodiodes)


def test_a_level_above_the_limit_is_not_even_tried(twins):
    twins.rf.max_power_dbm = -6
    twins.rf.connect = lambda: pytest.fail("the generator was reached")
    with pytest.raises(ValueError, match="power_dbm is -5"):
        conformance.check_generator(twins.rf, **LEVEL)


def test_a_meter_that_gives_too_few_values_gives_none(twins):
    twins.photodiodes._acquire = lambda: [0.5]
    with pytest.raises(InstrumentError, match=r"2 readings, got \[0\.5\]"):
        twins.photodiodes.read()
