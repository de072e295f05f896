import socket
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from labelm.config import BenchConfig, load_bench, make_drivers
from labelm.emulator import PHOTODIODE_DRIVERS, Emulator, Faults, LightFault, Once
from labelm.errors import InputError
from labelm_drivers import InstrumentError, Profile


@pytest.fixture
def lit(emulate, connect):
    """An emulator with its meter, whose `read` first opens both filters to port 2."""

    def start(faults):
        emulator = emulate()
        meter = connect(emulator, "photodiodes")
        emulator.faults = faults
        read = meter.read

        def step():
            for twin in (emulator.twins.input_filter, emulator.twins.readout_filter):
                twin.load(Profile.uniform(twin.limits, min(2, twin.limits.port_count)))
            return read()

        return emulator, SimpleNamespace(read=step, read_again=read)

    return start


def outcomes(meter, count):
    """The light on port 2 for each read, or None where it failed."""
    seen = []
    for _ in range(count):
        try:
            seen.append(round(meter.read()[1]))
        except InstrumentError:
            seen.append(None)
    return seen


@pytest.mark.parametrize("driver", PHOTODIODE_DRIVERS)
def test_the_combs_lines_reach_their_ports_through_every_driver(emulate, connect, driver):
    emulator = emulate(
        {"model": {"ideal": True, "m2": 0}, "readout_filter": {"settle_ms": 0, "ports": [3, 1, 4]}},
        photodiodes=driver,
    )
    rf, first, second, meter = (connect(emulator, role) for role in BenchConfig().blocks)
    rf.switch_on(16.9686, -5)
    first.load(Profile.uniform(first.limits, 1))
    ghz = np.arange(second.limits.start_ghz, second.limits.stop_ghz)
    line = np.rint((ghz - 193_414.5) / 16.9686)
    second.load(Profile(ghz[0], np.zeros(len(ghz)), 3 * (line == 6) + 1 * (line == -7) + 4 * (line == 0)))
    volts = meter.read() / {"V": 1, "W": 1e-4}[meter.unit]
    assert volts == pytest.approx([0.145946, 0.099593, 0.036988], abs=2e-4)
    assert emulator.counts().items() >= {"reads": 1, "early_reads": 0, "faults": {}, "rf_on": True}.items()


def test_a_read_before_the_filter_has_settled_is_counted(emulate, connect):
    emulator = emulate({"input_filter": {"settle_ms": 60_000}})
    connect(emulator, "input_filter").block()
    connect(emulator, "photodiodes").read()
    assert emulator.counts()["early_reads"] == 1


def test_a_fault_asked_for_once_strikes_at_its_read(lit):
    emulator, meter = lit(Faults(once=[Once("overrange", from_read=3), Once("timeout", role="rf")]))
    assert outcomes(meter, 5) == [1, 1, None, 1, 1]
    assert emulator.counts()["faults"] == {"overrange": 1}


def test_faults_at_a_rate_follow_their_seed(lit):
    runs = [outcomes(lit(Faults(0.25, ["non-finite"], seed))[1], 80) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]
    assert 10 <= runs[0].count(None) <= 30


@pytest.mark.parametrize("kind", ["laser-off", "fibre-pulled"])
def test_the_light_goes_for_the_reads_asked(lit, kind):
    _, meter = lit(Faults(light=[LightFault(kind, from_read=2, reads=3)]))
    assert outcomes(meter, 6) == [1, 0, 0, 0, 1, 1]


def test_the_light_is_dimmed_and_the_comb_is_moved_for_the_reads_asked(lit):
    emulator, meter = lit(Faults.parse(["dimmed=0.5+1", "rf-step=-1+1", "laser-hop+1"]))
    room = emulator.twins.light.room
    assert (meter.read()[1], *room.nudge) == pytest.approx((0.5, -1, -1, 0, 2), abs=1e-3)
    assert (meter.read()[1], *room.nudge) == pytest.approx((1, 0, 0, 0, 0), abs=1e-3)


def test_reads_that_average_one_setting_count_once(lit):
    _, meter = lit(Faults(light=[LightFault("laser-off", from_read=2)]))
    assert [round(read()[1]) for read in (meter.read, meter.read_again, meter.read)] == [1, 1, 0]


def test_the_light_comes_back_when_its_time_is_over_or_the_fault_is_removed(lit):
    lasting = LightFault("laser-off", from_read=3, seconds=3600)
    emulator, meter = lit(Faults(light=[LightFault("laser-off", seconds=1e-6), lasting]))
    assert outcomes(meter, 4) == [0, 1, 0, 0]
    emulator.faults = Faults()
    assert outcomes(meter, 1) == [1]


def test_tripped_rf_stays_off_until_it_is_switched_on_again(lit, connect):
    emulator, meter = lit(Faults(light=[LightFault("rf-tripped")]))
    rf = connect(emulator, "rf")
    rf.switch_on(16.9686, -5)
    outcomes(meter, 3)
    assert not rf.is_on()
    rf.switch_on(16.9686, -5)
    outcomes(meter, 1)
    assert rf.is_on()


def test_rf_tripped_for_a_while_cannot_be_switched_on_until_that_is_over(lit, connect):
    emulator, meter = lit(Faults(light=[LightFault("rf-tripped", reads=2)]))
    rf = connect(emulator, "rf")
    meter.read()
    with pytest.raises(InstrumentError, match="did not stay on"):
        rf.switch_on(16.9686, -5)
    outcomes(meter, 2)
    assert not rf.is_on()
    rf.switch_on(16.9686, -5)
    assert rf.is_on()


def test_faults_are_spelled_with_their_start_and_length():
    faults = Faults.parse(["timeout", "cut-reply@7", "laser-off@20+1.5s", "rf-tripped+3"], rate=0.05)
    assert (faults.kinds, faults.once) == (["timeout"], [Once("cut-reply", 7)])
    lasting = [(fault.kind, fault.from_read, fault.reads, fault.seconds) for fault in faults.light]
    assert lasting == [("laser-off", 20, None, 1.5), ("rf-tripped", 1, 3, None)]
    assert Faults.parse(["timeout"]).once == [Once("timeout")]


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("m2=0.7x", 0),
        ("laser-off=2", 0),
        ("gremlins", 0),
        ("timeout+5s", 0),
        ("laser-off@", 0),
        ("timeout", 5),
    ],
)
def test_a_misspelled_fault_is_refused(text, rate):
    with pytest.raises(InputError, match="--fa"):
        Faults.parse([text], rate)


@pytest.mark.parametrize("text", ["m2", "m2=99", "weak_axis=-0.1"])
def test_a_knob_needs_a_value_within_its_bounds(text):
    with pytest.raises(InputError, match="needs a value from 0 to"):
        Faults.parse([text])


def test_a_knob_holds_its_latest_value_and_goes_back_when_that_is_over(lit):
    emulator, meter = lit(Faults())
    emulator.cause("m1=10.5", "m1=3+1")
    turned = []
    for _ in range(2):
        meter.read()
        turned.append(emulator.twins.light.turned)
    assert turned == [{"m1": 3}, {"m1": 10.5}]


def test_the_bench_file_loads_with_the_model_and_settle_times_and_none_of_the_old_drivers(tmp_path):
    real = {
        "rf": {"driver": "manual", "power_dbm": -3, "max_power_dbm": -2},
        "input_filter": {"driver": "waveshaper-usb", "wsconfig": "a.wsconfig", "settle_ms": 7},
        "readout_filter": {"driver": "waveshaper-usb", "wsconfig": "b.wsconfig", "offset_ghz": 2},
        "photodiodes": {"driver": "nidaqmx", "channels": ["Dev1/ai0", "Dev1/ai1"], "terminal": "rse"},
        "model": {"m1": 7, "input_filter": {"width_ghz": 9}},
    }
    with Emulator(BenchConfig(**real)) as emulator:
        emulator.write_bench(tmp_path / "bench.yaml")
    bench = load_bench(tmp_path / "bench.yaml").bench
    assert (bench.emulated, bench.input_filter.settle_ms, bench.readout_filter.offset_ghz) == (True, 7, 2)
    assert (bench.model.m1, bench.model.input_filter.width_ghz, bench.model.at_power_dbm) == (7, 9, -3)
    assert (bench.rf.driver, bench.rf.max_power_dbm) == ("scpi", -2)


def test_only_an_emulators_bench_file_is_replaced(emulate, tmp_path):
    path, first, second = tmp_path / "bench.yaml", emulate(), emulate()
    first.write_bench(path)
    second.write_bench(path)
    assert second.bench["rf"]["resource"] in path.read_text()
    for text in (path.read_text().replace("emulated: true\n", ""), "emulated: true\n"):
        path.write_text(text)
        with pytest.raises(InputError, match="no emulator wrote it"):
            first.write_bench(path)
        assert (path.read_text(), list(tmp_path.iterdir())) == (text, [path])


def test_a_bench_file_that_cannot_be_written_is_named(emulate, tmp_path):
    (tmp_path / "no folder").touch()
    with pytest.raises(InputError, match=r"bench\.yaml cannot be written"):
        emulate().write_bench(tmp_path / "no folder" / "bench.yaml")


def test_stopping_hangs_up_on_open_connections():
    with socket.socket() as client:
        with Emulator(BenchConfig()) as emulator:
            client.settimeout(5)
            client.connect(("127.0.0.1", int(emulator.bench["rf"]["resource"].split("::")[2])))
            client.sendall(b"*OPC?\n")
            assert client.recv(10) == b"1\n"
        assert client.recv(10) == b""


@pytest.mark.parametrize("role", ["input_filter", "readout_filter"])
def test_the_counts_say_whether_both_filters_are_blocked(emulate, connect, role):
    emulator = emulate()
    shaper = connect(emulator, role)
    shaper.load(Profile(193_000, np.full(10, 30.0), np.full(10, 1)).over(Profile.blocked(shaper.limits)))
    assert emulator.counts()["filters_blocked"] is False
    shaper.block()
    assert emulator.counts()["filters_blocked"] is True


def test_with_one_client_a_second_is_turned_away_until_the_first_has_left(emulate, stack):
    address = ("127.0.0.1", int(emulate(one_client=True).bench["rf"]["resource"].split("::")[2]))
    with socket.create_connection(address, 5) as first:
        first.sendall(b"*OPC?\n")
        assert first.recv(10) == b"1\n"
        assert stack.enter_context(socket.create_connection(address, 5)).recv(10) == b""
        first.sendall(b"OUTP 0\n" * 200 + b"OUTP 1\n")
    third = stack.enter_context(socket.create_connection(address, 5))
    third.sendall(b"OUTP?\n")
    assert third.recv(10) == b"1\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_generator_is_served_on_a_serial_line_too(emulate, connect):
    emulator = emulate(serial=True)
    connect(emulator, "rf").switch_on(16.9686, -5)
    assert (emulator.bench["rf"]["resource"][:9], emulator.counts()["rf_on"]) == ("ASRL/dev/", True)


def test_it_stops_while_clients_are_still_connected(stack):
    with Emulator(BenchConfig()) as emulator:
        drivers = make_drivers(BenchConfig(**emulator.bench))
        for driver in drivers.values():
            stack.callback(driver.close)
            driver.connect()
    with pytest.raises(InstrumentError):
        drivers["input_filter"].block()
