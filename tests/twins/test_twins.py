import numpy as np
import pytest

from labelm.clock import VirtualClock
from labelm.config import load_bench
from labelm.optics import OPEN, Filter
from labelm.twins import SimulatedBench
from labelm_drivers import Profile, ProfileRefusedError


def reading(settings, readout=OPEN, wait_s=0.5, rf_dbm=-5.0, first=OPEN):
    config, clock = load_bench(None, settings).bench, VirtualClock()
    twins = SimulatedBench(config, clock)
    if rf_dbm is not None:
        twins.rf.switch_on(16.9686, rf_dbm)
    for shaper, wanted in ((twins.input_filter, first), (twins.readout_filter, readout)):
        shaper.load(config.grid(config.input_filter).profile(wanted, shaper.limits))
    clock.sleep_until(wait_s)
    return twins.photodiodes.read()


IDEAL = {"model.ideal": True}


def test_the_modulators_conserve_power():
    assert reading(IDEAL) == pytest.approx([1, 0])


def test_with_the_rf_off_all_the_light_is_in_line_0():
    assert reading(IDEAL, Filter.notches({0: 2, 5: 1}), rf_dbm=None) == pytest.approx([0, 1])


def test_the_depths_follow_the_rf_level():
    notch = Filter.notches({3: 1})
    halved = IDEAL | {"model.m1": 7.87 / 2, "model.m2": 2.18 / 2}
    assert reading(IDEAL, notch, rf_dbm=-5 - 20 * np.log10(2)) == pytest.approx(
        reading(halved, notch), rel=1e-3
    )


def test_a_read_before_the_settle_time_gives_the_wrong_light():
    assert reading(IDEAL, wait_s=0.4)[0] < 0.5


def test_over_40_db_is_a_block_at_50_db():
    quiet = {"model.noise_floor": 0, "model.dark": [0, 0]}
    assert reading(quiet, Filter.passing(1, 10**-4.1))[0] / reading(quiet)[0] == pytest.approx(1e-5, rel=0.01)


def test_a_photodiode_saturates():
    assert reading({"model.gains": [500, 500]})[0] == 5.0


def test_a_notch_on_the_input_filter_loses_what_its_blur_predicts():
    quiet = {"model.dark": [0, 0], "model.noise_relative": 0}
    passed = reading(quiet, rf_dbm=None, first=Filter.notches({0: 1}))[0] / reading(quiet, rf_dbm=None)[0]
    assert 10 * np.log10(passed) == pytest.approx(-0.87, abs=0.25)


@pytest.mark.parametrize(
    ("ports", "attenuation_db", "code"),
    [([2] * 20, 0, -29), ([1] * 9 + [0] * 11, 0, -34), ([1] * 20, -1, -31)],
)
def test_a_twin_refuses_what_a_waveshaper_refuses(ports, attenuation_db, code):
    twins = SimulatedBench(load_bench(None).bench, VirtualClock())
    with pytest.raises(ProfileRefusedError) as refusal:
        twins.input_filter.load(Profile(193_000, np.full(20, float(attenuation_db)), np.array(ports)))
    assert refusal.value.code == code


@pytest.mark.parametrize("laser_thz", [187.0, 191.6], ids=["in the L band", "near the filters' end"])
def test_the_light_arrives_wherever_the_laser_is(laser_thz):
    assert reading(IDEAL | {"laser_thz": laser_thz}) == pytest.approx([1, 0], abs=1e-3)
