"""The opening survey finds the comb from a first day's belief, or says that the model is of no use."""

import math

import numpy as np
import pytest

from labelm.acquisition.checks import LightChecks
from labelm.acquisition.drift_steps import choose_drift_steps, drift_settings
from labelm.acquisition.guide import find_guide, obeys_phase
from labelm.config import BenchConfig
from labelm.optics import NODES, OPEN, Settings
from labelm.optics.noise import Noise
from labelm.optics.parameters import with_values
from labelm.session import Detector

CONFIG = BenchConfig()
STATED = CONFIG.expected


def guide_for(values, noise=0.001):
    truth = STATED.with_parameters(with_values(STATED.parameters, values))
    rng = np.random.default_rng(0)

    def read(settings):
        shares = truth.read(Settings.of(settings))
        return shares * (1 + noise * rng.standard_normal(shares.shape))

    settings, _ = LightChecks(CONFIG, STATED, Detector.PHOTODIODES).of_whole_slots(np.empty(0))
    settings += drift_settings(choose_drift_steps(STATED, Detector.PHOTODIODES))
    return find_guide(STATED, settings, read(settings), read, Noise(noise, 1e-5))


def test_a_bench_that_has_only_drifted_is_not_surveyed_however_noisy():
    guide = guide_for({"m1": 8.0, "theta_rad": 0.2}, noise=0.02)
    assert not guide.is_surveyed
    assert guide.model.parameters.theta_rad == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize(
    "values",
    [
        {"m1": 3.0, "m2": 2.18, "theta_rad": 0.0},
        {"m1": 8.42, "m2": 2.92, "theta_rad": -0.15},
        {"m1": 9.5, "m2": 1.3, "theta_rad": -2.0, "input_filter.width_ghz": 20.0, "dispersion_rad": -0.01},
        {"m1": 6.0, "m2": 2.8, "theta_rad": 1.0, "amplifier_saturation": 1.0, "broadband": 0.03},
        {"m1": 7.0, "m2": 2.0, "theta_rad": 0.5, "im_swing_rad": 1.6, "im_phase_rad": 3.0},
        {"m1": 8.5, "m2": 2.4, "theta_rad": 2.5, "unmodulated": 0.15},
    ],
)
def test_another_comb_is_found_through_noise(values):
    guide = guide_for(values, noise=0.02)
    found = guide.model.parameters
    assert guide.is_surveyed and guide.is_usable
    assert (found.m1, found.m2) == pytest.approx((values["m1"], values["m2"]), rel=0.03)
    assert math.remainder(found.theta_rad - values["theta_rad"], math.tau) == pytest.approx(0, abs=0.06)


@pytest.mark.parametrize("width_ghz", [5.0, 11.0])
def test_the_survey_finds_the_steepness_of_the_edge_that_feels_the_laser(width_ghz):
    guide = guide_for({"m1": 6.0, "readout_filter.width_ghz": width_ghz})
    assert guide.model.parameters.readout_filter.width_ghz == pytest.approx(width_ghz, rel=0.05)


def test_the_survey_finds_a_laser_that_is_a_little_off():
    guide = guide_for({"m1": 6.0, "laser_offset_ghz": 1.5})
    assert guide.model.parameters.laser_offset_ghz == pytest.approx(1.5, abs=0.1)
    assert guide.model.parameters.readout_filter.width_ghz == pytest.approx(8, rel=0.05)


@pytest.mark.parametrize("applies_phase", [True, False])
def test_a_hop_of_the_laser_does_not_decide_whether_the_filter_applies_phase(applies_phase):
    drift_steps = drift_settings(choose_drift_steps(STATED, Detector.PHOTODIODES))
    made = [
        each if applies_phase or not each.input_filter.phase_rad.any() else each._replace(input_filter=OPEN)
        for each in drift_steps
    ]
    shares = STATED.changed(laser_offset_ghz=2.0).read(Settings.of(made))
    assert obeys_phase(STATED, drift_steps, shares, Noise(0.001, 1e-5)) is applies_phase


def test_a_bench_that_no_model_fits_is_not_refused():
    guide = guide_for({"line_phase_rad": np.random.default_rng(1).uniform(-3, 3, len(NODES))})
    assert guide.is_surveyed and not guide.is_usable
