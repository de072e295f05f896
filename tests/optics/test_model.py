import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import jv

from labelm.config import BenchConfig
from labelm.optics import LINES, NODES, SPAN, FeatureLines, features_that_fit, place

PAPER = BenchConfig().ideal()


def in_the_time_domain(m, transmission):
    """Multiply the field by each modulator's phase, sample by sample."""
    t = np.arange(1024) * 2 * np.pi / 1024
    k = np.fft.fftfreq(1024, 1 / 1024).astype(int)
    comb = np.fft.ifft(np.exp(1j * m.m1 * (np.cos(t) + m.epsilon * np.cos(2 * t + m.phi_rad))))
    fibre = np.exp(1j * m.dispersion_rad * k**2)
    filtered = np.fft.fft(comb * transmission[np.clip(k, -SPAN, SPAN) + SPAN] * fibre)
    return np.abs(np.fft.ifft(filtered * np.exp(1j * m.m2 * np.cos(t + m.theta_rad)))[NODES]) ** 2


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.floats(0, 40),
    st.floats(0, 10),
    st.floats(0, 0.2),
    st.floats(-4, 4),
    st.floats(-4, 4),
    st.integers(0, 99),
)
def test_the_model_agrees_with_a_time_domain_calculation(m1, m2, epsilon, phi, theta, seed):
    model = PAPER.changed(m1=m1, m2=m2, epsilon=epsilon, phi_rad=phi, theta_rad=theta, dispersion_rad=-0.002)
    amplitude, turns = np.random.default_rng(seed).random((2, len(LINES)))
    for field in (amplitude, amplitude * np.exp(2j * np.pi * turns)):
        assert np.abs(model.hidden_power(field) - in_the_time_domain(model.parameters, field)).max() < 1e-12


@pytest.mark.parametrize("step_rad", [0, 1, np.pi])
def test_a_ramp_of_phase_is_a_delay_so_the_depths_add_as_vectors(step_rad):
    depth = abs(7.87 + 2.18 * np.exp(1j * step_rad))
    power = PAPER.changed(epsilon=0).hidden_power(np.exp(1j * step_rad * LINES))
    assert power == pytest.approx(jv(NODES, depth) ** 2, abs=1e-12)


def test_an_intensity_modulator_adds_the_combs_of_its_two_arms():
    """In phase with PM1, each arm only changes the depth, by half the swing."""
    model = PAPER.changed(epsilon=0, im_swing_rad=1.4, im_bias_rad=1.1)
    arms = np.exp(0.55j) * jv(LINES, 7.87 + 0.7) + np.exp(-0.55j) * jv(LINES, 7.87 - 0.7)
    assert model.comb_power(LINES) == pytest.approx(np.abs(arms) ** 2 / np.sum(np.abs(arms) ** 2), abs=1e-12)
    assert model.louder(-np.inf).comb_power(np.array([0])) == pytest.approx([1])


def test_unmodulated_light_stays_on_the_lasers_line():
    expected = 0.85 * jv(NODES, 7.87 + 2.18) ** 2 + 0.15 * (NODES == 0)
    assert PAPER.changed(epsilon=0, unmodulated=0.15).hidden_power(np.ones(len(LINES))) == pytest.approx(
        expected
    )


def test_the_comb_has_the_reference_values_and_line_plus_4_nearly_vanishes():
    expected = [0.099593, 0.023073, 0.036988, 0.000560, 0.145946]
    assert PAPER.comb_power(np.array([-7, -4, 0, 4, 6])) == pytest.approx(expected, abs=5e-7)


def test_the_hidden_layer_has_the_reference_values():
    encoding = FeatureLines(place(np.arange(4), 2, "central", PAPER))
    amplitude = encoding.fields(np.array([0, 0.25, 0.5, 1]))
    expected = [0.088931, 0.001859, 0.030650, 0.047939, 0.118809]
    assert PAPER.hidden_power(amplitude, np.array([-9, -3, 0, 2, 8])) == pytest.approx(expected, abs=5e-7)


def test_six_db_more_rf_doubles_both_depths():
    louder = PAPER.louder(20 * np.log10(2)).parameters
    assert (louder.m1, louder.m2, louder.epsilon) == pytest.approx((15.74, 4.36, 0.0471))


@pytest.mark.parametrize(("scale", "half"), [("power", 0.5005), ("db", 10**-1.5), ("amplitude", 0.26606)])
def test_every_scale_runs_from_minus_30_db_to_0_db(scale, half):
    transmission = FeatureLines(np.zeros((1, 1), int), scale).transmission(np.array([0, 0.5, 1]))
    assert transmission == pytest.approx([0.001, half, 1], rel=1e-4)


@pytest.mark.parametrize(
    ("order", "repeat", "placement", "lines"),
    [
        ([0, 1, 2], 1, "central", [[-1], [0], [1]]),
        ([0, 1], 2, "central", [[-2, -1], [0, 1]]),
        ([0, 1], 2, "interleaved", [[-2, 0], [-1, 1]]),
        ([2, 0, 1], 1, "central", [[0], [1], [-1]]),
        ([0], 1, "strongest", [[6]]),
    ],
)
def test_features_are_placed_as_asked(order, repeat, placement, lines):
    assert place(np.array(order), repeat, placement, PAPER).tolist() == lines


def test_the_papers_comb_is_lit_from_line_minus_12_to_10():
    assert features_that_fit(PAPER, "central") == 22
    assert features_that_fit(PAPER, "strongest") == 23
