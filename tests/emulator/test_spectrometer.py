import numpy as np
import pytest
from scipy.special import jv

from labelm.acquisition import Instruments, Observer
from labelm.config import BenchConfig, load_bench, make_drivers, override
from labelm.emulator import Faults, Once
from labelm.errors import InputError, LabelmError
from labelm.optics import NODES
from labelm.optics.traces import Trace, find_lines, line_powers, span_thz
from labelm_drivers import InstrumentError, Profile, conformance

ANALYSER = {"spectrometer": {"port": 3, "sweep_s": 0.02}}
ALONE = {"spectrometer": {"sweep_s": 0}, "readout_filter": {"driver": "none"}}
SPAN = {"start_thz": 193.3, "stop_thz": 193.5}


def comb(instruments, bench, port=3):
    """Returns where the lines are found with the filters open, and their powers."""
    instruments.rf.switch_on(bench.rf.frequency_ghz, bench.rf.power_dbm)
    for role in bench.filters:
        shaper = instruments.by_role[role]
        shaper.load(Profile.uniform(shaper.limits, port if role == "readout_filter" else 1))
    instruments.clock.sleep_until(instruments.clock.now_s() + bench.input_filter.settle_ms / 1000)
    believed = bench.grid(bench.input_filter)
    span = span_thz(believed, NODES)
    trace = Trace.of(*instruments.spectrometer.sweep(*span), span, instruments.spectrometer.resolution_ghz)
    found = find_lines(trace, believed)
    return found, found and line_powers(trace, found, NODES)


@pytest.mark.parametrize("changes", [ANALYSER, ALONE])
def test_the_driver_reads_the_bessel_comb_from_an_analyser_that_was_left_in_any_state(emulate, changes):
    emulator = emulate(changes | {"model": {"ideal": True, "epsilon": 0}})
    bench = load_bench(emulator.bench).bench
    assert bench.has_photodiodes == bench.has_readout_filter == (changes is ANALYSER)
    instruments = Instruments.of(bench, on_twins=False)
    with instruments.connected(bench, Observer()):
        instruments.check_suits(bench)
        assert instruments.snapshot()["spectrometer"]["identity"]["model"] == "AQ6370E"
        found, powers_w = comb(instruments, bench)
    assert found.laser_ghz == pytest.approx(193_414.5, abs=0.02)
    assert powers_w / 1.0645e-3 == pytest.approx(jv(NODES, 7.87 + 2.18) ** 2, rel=5e-3, abs=1e-6)
    counts = emulator.counts()
    assert (counts["sweeps"], counts["rf_on"], counts["filters_blocked"]) == (1, False, True)


def test_the_twin_sees_only_its_port_on_a_scale_that_is_off_and_follows_the_temperature():
    bench = BenchConfig(spectrometer={"port": 3}, twin={"temperature_offset_k": 2, "laser_ghz_per_k": 0})
    instruments = Instruments.of(bench, on_twins=True)
    assert comb(instruments, bench)[0].laser_ghz == pytest.approx(193_414.5 + 3 + 2 * 0.5, abs=0.05)
    assert instruments.clock.now_s() == pytest.approx(0.5 + 0.6)
    assert comb(instruments, bench, port=1)[0] is None


def test_the_twin_and_the_driver_conform(emulate):
    conformance.check_spectrometer(
        Instruments.of(BenchConfig(**ANALYSER), on_twins=True).spectrometer, **SPAN
    )
    driver = make_drivers(BenchConfig(**emulate(ANALYSER, one_client=True).bench))["spectrometer"]
    conformance.check_spectrometer(driver, **SPAN)


@pytest.mark.parametrize("fault", ["cut-reply", "dropped-link", "overrange"])
def test_the_sweep_after_a_fault_is_whole(emulate, connect, fault):
    emulator = emulate(ANALYSER)
    emulator.bench["spectrometer"]["timeout_s"] = 0.5
    analyser = connect(emulator, "spectrometer")
    frequency_thz, _ = analyser.sweep(**SPAN)
    emulator.faults = Faults(once=[Once(fault)])
    with pytest.raises(InstrumentError):
        analyser.sweep(**SPAN)
    assert np.array_equal(analyser.sweep(**SPAN)[0], frequency_thz)


def test_a_resolution_that_does_not_separate_the_lines_is_refused():
    bench = BenchConfig(**ANALYSER, twin={"spectrometer_resolution_ghz": 12.5})
    instruments = Instruments.of(bench, on_twins=True)
    with instruments.connected(bench, Observer()), pytest.raises(LabelmError, match="does not separate"):
        instruments.check_suits(bench)


@pytest.mark.parametrize("meter", ["keysight-daq", "keysight-power-meter", "thorlabs-power-meter", "dataq"])
def test_one_photodiode_is_served(emulate, connect, meter):
    emulator = emulate({"readout_filter": {"ports": [2]}}, photodiodes=meter)
    assert connect(emulator, "photodiodes").read().shape == (1,)


def test_what_is_absent_stays_so_when_the_config_is_stored_and_read_again():
    bench = override(load_bench(ALONE), {"seed": 1}).bench
    assert list(bench.blocks) == ["rf", "input_filter", "spectrometer"]


@pytest.mark.parametrize(
    ("bench", "words"),
    [
        ({"spectrometer": {}}, "spectrometer.port is missing"),
        ({"spectrometer": {"port": 5}}, "spectrometer.port is 5"),
        ({"spectrometer": {"port": 3, "sweep": 1}}, "Did you mean sweep_s"),
        ({"photodiodes": {"driver": "none"}}, "and so is a spectrometer"),
        (ALONE | {"photodiodes": {}}, "cannot tell the lines apart"),
        ({"input_filter": {"driver": "none"}}, "only readout_filter and photodiodes"),
        ({"spectrometer": {"driver": "yokogawa-osa", "resource": "GPIB0::1::INSTR"}}, "cannot mix"),
        ({"rf": {"frequency_ghz": 10}}, "too low for the filters"),
        ({"instruments": {"edfa": {}}}, "instruments.edfa.driver is missing"),
        ({"instruments": {"edfa": 3}}, "instruments.edfa is 3"),
        ({"instruments": {"a/b": {"driver": "a:B"}}}, "has the name 'a/b'"),
    ],
)
def test_a_bench_that_cannot_work_is_refused_with_the_reason(bench, words):
    with pytest.raises(InputError, match=words):
        load_bench(bench)
