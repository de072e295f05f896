import numpy as np
import pytest

from labelm.config import BenchConfig
from labelm.optics import NODES, OPEN, Filter, Notches, Setting, Settings, Survey
from labelm.optics.fitting import Observed, Refinement, Unknowns
from labelm.optics.lines import LINES
from labelm.optics.noise import Noise
from labelm.optics.parameters import USUAL_ERRORS, mirror_image, with_values
from labelm.optics.search import SHAPE
from labelm.optics.survey import comb_settings, node_settings, uneven_input
from labelm.optics.survey_fit import fit_model

STATED = BenchConfig().expected
NOTCHES = Notches(NODES, STATED.ports).filters
INPUTS = (OPEN, uneven_input(0), Filter.passing(LINES % 5 == 0))
SETTINGS = comb_settings(1) + node_settings(INPUTS, Notches(NODES, STATED.ports))
PHASED = [Setting(Filter.passing(1, 1.0, np.sin(LINES)), each) for each in NOTCHES]


def surveyed(truth, noise, settings=SETTINGS):
    shares = truth.read(Settings.of(settings))
    shares *= 1 + noise * np.random.default_rng(0).standard_normal(shares.shape)
    return Survey(settings, shares, STATED.ports)


def fitted(start, survey, noise, priors, search=False):
    return fit_model(start, survey, survey.together.input_number, Noise(noise, 1e-5), priors, search=search)


@pytest.mark.parametrize("search", [True, False], ids=["from far off", "from near its mirror image"])
def test_a_bench_that_differs_from_the_start_is_found_with_only_the_effects_that_it_has(search):
    values = {"m1": 5.0, "m2": 1.4, "theta_rad": -2.0, "input_filter.width_ghz": 16.0, "weak_axis": 0.04}
    truth = STATED.with_parameters(with_values(STATED.parameters, values))
    start = STATED if search else STATED.changed(m1=5.1, m2=1.35, theta_rad=1.9)
    rare = {name: USUAL_ERRORS[name] for name in ("weak_axis", "amplifier_saturation", "broadband")}
    fit = fitted(start, surveyed(truth, 0.005, SETTINGS + PHASED), 0.005, SHAPE | rare, search)

    found = fit.model.parameters
    assert (found.m1, found.m2, found.input_filter.width_ghz) == pytest.approx((5.0, 1.4, 16.0), rel=0.02)
    assert np.exp(1j * found.theta_rad) == pytest.approx(np.exp(-2j), abs=0.02)
    assert abs(found.m1 - 5.0) < 4 * fit.errors["m1"] < 0.1
    assert fit.seen == ["weak_axis"]
    assert (found.weak_axis, found.amplifier_saturation) == (pytest.approx(0.04, rel=0.1), 0)
    assert found.readout_filter == STATED.parameters.readout_filter


def test_a_spoilt_reading_is_named_and_does_not_bend_the_fit():
    survey = surveyed(STATED.changed(m1=7.9), 0.001)
    survey.shares[9] *= 0.5
    fit = fitted(STATED, survey, 0.001, {"m1": 0.5, "m2": 0.3})
    assert fit.outliers.tolist() == [9]
    assert fit.model.parameters.m1 == pytest.approx(7.9, abs=0.002)


def test_what_the_readings_do_not_show_stays_where_it_was():
    """Without PM2 there is no θ, and without attenuation no error in it. The start knew of both."""
    values = {"m2": 0.0, "theta_rad": 0.7, "readout_filter.attenuation_error": 0.03}
    start = STATED.with_parameters(with_values(STATED.parameters, values))
    priors = {"m1": 0.1, "theta_rad": 0.3, "readout_filter.attenuation_error": 0.05}
    fit = fitted(start, surveyed(start, 0.001), 0.001, priors)
    assert abs(fit.model.parameters.theta_rad) == pytest.approx(0.7, abs=1e-6)
    assert fit.errors["theta_rad"] == pytest.approx(0.3, rel=1e-3)
    assert fit.model.parameters.readout_filter.attenuation_error == pytest.approx(0.03)


def test_a_drift_is_found_by_its_causes():
    drift = [0.1, -0.2, 0.15, 0.5]
    survey = surveyed(STATED.moved(drift), 0)
    values = survey.shares[survey.is_lit]
    observed = Observed(values, np.full_like(values, 1e-6), survey.predict)
    fit = Refinement(STATED, observed, Unknowns.drift(np.ones(4)), robust=False).solve()
    assert fit.changes == pytest.approx(drift, abs=0.01)


def test_only_phase_tells_a_bench_from_its_mirror_image():
    bench = STATED.changed(theta_rad=0.6, epsilon2=0.02, phi2_rad=0.4, dispersion_rad=0.002, residual_am=0.02)
    bench = bench.with_parameters(with_values(bench.parameters, {"input_filter.rad_per_db": 0.02}))
    bench = bench.changed(line_phase_rad=0.1 * np.sin(NODES), im_swing_rad=1.0, im_phase_rad=0.3)
    image = mirror_image(bench)
    plain = Settings.of(SETTINGS)
    phased = Settings.of(PHASED)
    assert image.read(plain) == pytest.approx(bench.read(plain), abs=1e-9)
    assert np.abs(image.read(phased) - bench.read(phased)).max() > 0.01


def test_a_misfit_leaves_out_what_noise_explains():
    noise = Noise(0.05, 0.0)
    survey = surveyed(STATED, noise.relative)
    exact = STATED.read(survey.together)
    assert survey.misfit(exact, Noise(0.0, 0.0)) == pytest.approx(0.05, rel=0.25)
    assert survey.misfit(exact, noise) < 0.03
    assert survey.misfit(1.2 * exact, noise) == pytest.approx(0.2, rel=0.1)
