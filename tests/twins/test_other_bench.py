"""The benchmarks' own physics agrees with the model, and each of its flaws has the stated size."""

import math
from dataclasses import replace

import numpy as np
import pytest
from other_bench import BROKEN, POWER_DBM, Etalon, Fault, OtherBench, Properties, using
from scipy.special import jv

from labelm.acquisition import Instruments
from labelm.clock import VirtualClock
from labelm.config import BenchConfig
from labelm.optics import NODES, Filter, Grid, Notches, Parameters, Setting, Settings
from labelm.optics.lines import LINES
from labelm.twins import SimulatedBench

STILL = Properties(
    room=0, ripple_db=0, phase_ripple_rad=0, noise=0, noise_floor_v=0, droop=0, light_v=1, dark_v=(0,) * 4
)
PURE = replace(
    STILL,
    epsilon=0,
    epsilon2=0,
    residual_am=0,
    fibre_m=0,
    input_width_ghz=1,
    readout_width_ghz=1,
    block_db=200,
)
OPEN = Filter.passing(1)
DIM = Filter.passing(1, 1e-3)
GRID = Grid(193_414.5, STILL.frequency_ghz)


def read(bench, first=OPEN, second=OPEN, rf_db=0.0, wait_s=0.5):
    bench.rf.switch_on(STILL.frequency_ghz, POWER_DBM + rf_db)
    bench.input_filter.load(GRID.profile(first, bench.input_filter.limits))
    bench.readout_filter.load(GRID.profile(second, bench.readout_filter.limits))
    bench.clock.sleep_until(bench.clock.now_s() + wait_s)
    return bench.photodiodes.read()


def pure(**flaws):
    return OtherBench(replace(PURE, **flaws), VirtualClock())


def only(line):
    return Filter.notches({line: 1})


@pytest.mark.parametrize("ports", [(1, 2), (4, 1, 3, 2)])
def test_with_no_flaws_it_agrees_with_the_model(ports):
    shared = {"theta_rad": 0.9, "epsilon2": 0.02, "phi2_rad": 0.4, "laser_offset_ghz": 1.2}
    shared |= {"compression1": 0.3, "compression2": 0.05}
    bench = OtherBench(replace(STILL, ports=ports, residual_am=0, **shared), VirtualClock())
    config = BenchConfig(readout_filter={"ports": ports})
    model = config.optics(Parameters(dispersion_rad=-0.00148, **shared))
    rng = np.random.default_rng(0)
    for rf_db in (0.0, -2.0):
        first = Filter.passing(1, rng.uniform(0.01, 1, len(LINES)), rng.uniform(-3, 3, len(LINES)))
        second = Filter.passing(rng.choice(ports, len(LINES)), rng.uniform(0.01, 1, len(LINES)))
        gains = np.array([1.0, 0.87, 1.09, 0.93])[: len(ports)]
        expected = model.read(Settings.of([Setting(first, second, rf_db)]))[0]
        assert read(bench, first, second, rf_db) / gains == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("flaws", "first", "second", "expected"),
    [
        ({}, only(3), OPEN, jv(3, 7.87) ** 2),
        ({"weak_axis": 0.05}, only(1), OPEN, 0.95 * jv(1, 7.87) ** 2 + 0.05 * jv(1, 7.87 / 3) ** 2),
        ({"amplifier_saturation": 0.5}, Filter.passing(1, 0.1), OPEN, 0.1 * 2 / 1.1),
        ({"amplifier_saturation": 1.0}, Filter.passing(1, 0.2), OPEN, 1.0),
        ({"broadband": 0.03}, Filter.passing(0), OPEN, 0.03),
        ({"broadband": 0.03}, Filter.passing(0), only(0), 0.03 * 16 / 5025),
        ({"attenuation_error": 0.1}, DIM, OPEN, 10**-3.3),
        ({"attenuation_error": 0.1, "attenuation_bend": 1}, Filter.passing(1, 10**-1.5), OPEN, 10**-1.575),
        ({"block_db": 35}, OPEN, Filter.passing(0), 10**-3.5),
        ({"droop": 0.04}, Filter.passing(1, 0.5), OPEN, 0.5 * 0.98),
        ({"m1": 0, "input_width_ghz": 20}, only(0), OPEN, math.erf(0.8326 * 16 / 20) ** 2),
        ({"m1": 0, "input_offset_ghz": 17}, only(1), OPEN, 1.0),
        ({"m1": 0, "m2": 0, "readout_offset_ghz": -17}, OPEN, only(-1), 1.0),
        ({"m1": 0, "etalon_before_pm2": Etalon(0.02, 100)}, OPEN, OPEN, 0.98**-2),
        ({"m1": 0, "m2": 0, "etalon_after_pm2": Etalon(0.02, 100, math.pi)}, OPEN, OPEN, 1.02**-2),
        ({"dark_v": (0.01, 0)}, Filter.passing(0), OPEN, 0.01),
    ],
)
def test_a_property_has_its_stated_effect(flaws, first, second, expected):
    """The laser lies between two rows of a profile, so the slot of line 0 is 16 GHz wide."""
    assert read(pure(**flaws), first, second)[0] == pytest.approx(expected, rel=2e-3)


def test_a_filter_s_phase_has_either_sign_and_follows_its_attenuation():
    share = np.where(LINES % 3, 1, 0.1)
    phase_rad = np.where(LINES % 3, 0, 0.2)

    def node(phase_rad, **flaws):
        return read(pure(theta_rad=1.0, **flaws), Filter.passing(1, share, phase_rad), only(2))[0]

    assert node(0) != pytest.approx(node(phase_rad), rel=0.01)
    assert node(0, rad_per_db=0.02) == pytest.approx(node(phase_rad))
    assert node(-phase_rad, reversed_phase=True) == pytest.approx(node(phase_rad))


def test_noise_is_new_at_each_reading_and_scatter_at_each_upload():
    noisy = pure(noise=0.03)
    read(noisy)
    assert np.std([noisy.photodiodes.read()[0] for _ in range(300)]) == pytest.approx(0.03, rel=0.15)
    scattering = pure(upload_scatter_db=0.05, m1=0, m2=0)
    levels_db = [10 * math.log10(read(scattering)[0]) for _ in range(200)]
    assert np.std(levels_db) == pytest.approx(0.05 * math.sqrt(2), rel=0.15)  # of two filters
    assert 10 * math.log10(scattering.photodiodes.read()[0]) == pytest.approx(levels_db[-1])


def test_a_converter_gives_whole_steps_that_average_to_the_truth():
    bench = pure(daq_step_v=0.005)
    read(bench, DIM)
    steps = np.array([bench.photodiodes.read()[0] for _ in range(400)]) / 0.005
    assert steps == pytest.approx(np.rint(steps))
    assert steps.mean() == pytest.approx(0.2, abs=0.1)


def test_a_filter_takes_its_settle_time_and_a_reading_20_ms():
    bench = pure()
    assert read(bench, wait_s=0.25)[0] < 0.5
    assert bench.clock.now_s() == pytest.approx(0.27)
    assert read(bench)[0] == pytest.approx(1)


def test_the_room_starts_cold_and_swings_by_half_a_kelvin():
    room = pure(room=1).room
    drifts = [room.drift(now_s, rf_on=True) for now_s in range(0, 3600, 10)]
    cold_db = [each.pm1_db + 0.06 * each.warmer_k for each in drifts]
    assert (cold_db[0], cold_db[24]) == pytest.approx((0.1, 0.1 / math.e))
    swing_k = [each.warmer_k - 0.3 * number / 360 for number, each in enumerate(drifts)]
    assert np.ptp(swing_k) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("fault", "first", "second", "expected"),
    [
        (BROKEN["no light"], OPEN, OPEN, [0, 0]),
        (BROKEN["no RF on PM1"], only(0), OPEN, [1, 0]),
        (BROKEN["no RF on PM2"], OPEN, only(3), [jv(3, 7.87) ** 2, 0]),
        (BROKEN["swapped photodiodes"], OPEN, OPEN, [0, 1]),
        (BROKEN["clipping"], OPEN, OPEN, [0.6, 0]),
        (lambda bench: Fault(theta_rad=math.pi), OPEN, only(3), [jv(3, 7.87 - 2.18) ** 2, 0]),
    ],
)
def test_a_dry_run_meets_the_bench_and_its_fault(fault, first, second, expected):
    with using(PURE, 0, fault):
        instruments = Instruments.of(BenchConfig(), on_twins=True)
    assert read(instruments, first, second) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("flaws", "stated"),
    [
        ({"weak_axis": 0.05}, {"weak_axis": 0.05}),
        ({"amplifier_saturation": 0.5}, {"amplifier_saturation": 0.5}),
        (
            {"amplifier_saturation": 1.0, "broadband": 0.03},
            {"amplifier_saturation": 1.0, "broadband": 0.03, "amplifier_reserve_db": 10},
        ),
        (
            {"attenuation_error": 0.1, "rad_per_db": 0.02, "reversed_phase": True},
            {
                "input_filter": {"attenuation_error": 0.1, "rad_per_db": 0.02, "reversed_phase": True},
                "readout_filter": {"attenuation_error": 0.1, "rad_per_db": 0.02, "reversed_phase": True},
            },
        ),
    ],
)
def test_the_model_and_its_twins_have_each_effect_as_this_bench_does(flaws, stated):
    bench = OtherBench(replace(STILL, residual_am=0, fibre_m=0, epsilon2=0, **flaws), VirtualClock())
    quiet = {"noise_relative": 0, "noise_floor": 0, "laser_drift": 0, "dark": (0, 0)}
    config = BenchConfig(model=stated | quiet)
    smooth = {role: {"ripple_db": 0} for role in ("input_filter", "readout_filter")}
    twins = SimulatedBench(BenchConfig(model=stated | quiet, twin=smooth), VirtualClock())
    twins.clock = twins.light.clock
    model = config.optics(config.model)
    rng = np.random.default_rng(0)
    notches = Notches(NODES, (1, 2))
    for light in (1.0, 0.05):
        fields = np.sqrt(light * rng.uniform(0.1, 1, len(LINES))) * np.exp(1j * np.sin(LINES))
        (first,) = Filter.writing(fields)
        for second in (OPEN, notches.filters[9]):
            expected = model.read(Settings.of([Setting(first, second)]))[0, 0]
            for each in (bench, twins):
                assert read(each, first, second)[0] / read(each)[0] == pytest.approx(expected, rel=3e-3)
        assert model.nodes(fields, notches)[9] == pytest.approx(expected, rel=3e-3)
