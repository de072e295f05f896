import numpy as np
import pytest

from labelm.config import BenchConfig
from labelm.optics import NODES, OPEN, Filter, Notches, Setting, Settings, Survey
from labelm.optics.fitting import Observed, Unknowns, reading_noise, refine
from labelm.optics.lines import LINES
from labelm.optics.noise import Noise
from labelm.optics.parameters import MODULATORS, mirror_image, with_values
from labelm.optics.search import rough_model
from labelm.optics.survey import comb_settings, uneven_input

STATED = BenchConfig().expected
NOTCHES = Notches(NODES, STATED.ports).filters
SETTINGS = comb_settings(1) + [Setting(first, each) for first in (OPEN, uneven_input(0)) for each in NOTCHES]


def surveyed(truth, noise):
    shares = truth.read(Settings.of(SETTINGS))
    shares *= 1 + noise * np.random.default_rng(0).standard_normal(shares.shape)
    return Survey(SETTINGS, shares, STATED.ports)


def observed(survey, noise):
    return Observed.of(survey, reading_noise(survey.shares, Noise(noise, 1e-5)))


def test_a_noisy_bench_with_other_depths_and_a_wider_filter_is_found_with_no_guess():
    values = {"m1": 5.0, "m2": 1.4, "theta_rad": 2.0, "input_filter.width_ghz": 16.0}
    survey = surveyed(STATED.with_parameters(with_values(STATED.parameters, values)), 0.01)
    fit = refine(
        rough_model(STATED, survey, Noise(0.01, 1e-5)), observed(survey, 0.01), [*MODULATORS, *values]
    )
    found = fit.model.parameters
    assert (found.m1, found.m2, found.input_filter.width_ghz) == pytest.approx((5.0, 1.4, 16.0), rel=0.02)
    assert abs(found.m1 - 5.0) < 4 * fit.errors["m1"] < 0.05
    assert found.readout_filter == STATED.parameters.readout_filter


def test_a_spoilt_reading_is_named_and_does_not_bend_the_fit():
    survey = surveyed(STATED.changed(m1=7.9), 0.001)
    survey.shares[9] *= 0.5
    fit = refine(STATED, observed(survey, 0.001), ["m1", "m2"])
    assert survey.settings_of(fit.is_outlier).tolist() == [9]
    assert fit.model.parameters.m1 == pytest.approx(7.9, abs=0.002)


def test_what_the_readings_do_not_show_stays_where_it_was():
    start = STATED.changed(m2=0.0, theta_rad=0.7)
    fit = refine(start, observed(surveyed(start, 0.001), 0.001), {"m1": 0.1, "theta_rad": 0.3})
    assert fit.model.parameters.theta_rad == pytest.approx(0.7, abs=1e-6)
    assert fit.errors["theta_rad"] == pytest.approx(0.3, rel=1e-3)


def test_a_drift_is_found_by_its_causes():
    drift = [0.1, -0.2, 0.15, 0.5]
    survey = surveyed(STATED.moved(drift), 0)
    fit = refine(STATED, Observed.of(survey, 1e-6), Unknowns.drift(np.ones(4)), robust=False)
    assert fit.changes == pytest.approx(drift, abs=0.01)


def test_only_phase_tells_a_bench_from_its_mirror_image():
    bench = STATED.changed(theta_rad=0.6, epsilon2=0.02, phi2_rad=0.4, dispersion_rad=0.002, residual_am=0.02)
    bench = bench.with_parameters(with_values(bench.parameters, {"input_filter.rad_per_db": 0.02}))
    bench = bench.changed(line_phase_rad=0.1 * np.sin(NODES))
    image = mirror_image(bench)
    plain = Settings.of(SETTINGS)
    phased = Settings.of([Setting(Filter.passing(1, 1.0, np.sin(LINES)), each) for each in NOTCHES])
    assert image.read(plain) == pytest.approx(bench.read(plain), abs=1e-9)
    assert np.abs(image.read(phased) - bench.read(phased)).max() > 0.01


def test_a_misfit_leaves_out_what_noise_explains():
    noise = Noise(0.05, 0.0)
    survey = surveyed(STATED, noise.relative)
    exact = STATED.read(survey.together)
    assert survey.misfit(exact, Noise(0.0, 0.0)) == pytest.approx(0.05, rel=0.25)
    assert survey.misfit(exact, noise) < 0.03
    assert survey.misfit(1.2 * exact, noise) == pytest.approx(0.2, rel=0.1)
