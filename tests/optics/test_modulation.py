import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelm.optics import LINES, NODES, SPAN, Encoding, Modulation, features_that_fit, place

PAPER = Modulation(7.87, 2.18, 0.0471, 1.31)


def in_the_time_domain(modulation, amplitude):
    """Multiply the field by each modulator's phase, sample by sample. No Bessel function is used."""
    t = np.arange(1024) * 2 * np.pi / 1024
    k = np.fft.fftfreq(1024, 1 / 1024).astype(int)
    m = modulation
    comb = np.fft.ifft(np.exp(1j * m.m1 * (np.cos(t) + m.epsilon * np.cos(2 * t + m.phi_rad))))
    filtered = np.fft.fft(comb * amplitude[np.clip(k, -SPAN, SPAN) + SPAN])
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
    modulation = Modulation(m1, m2, epsilon, phi, theta)
    amplitude = np.random.default_rng(seed).random(len(LINES))
    assert (
        np.abs(modulation.hidden_power(amplitude) - in_the_time_domain(modulation, amplitude)).max() < 1e-12
    )


def test_the_comb_has_the_reference_values_and_line_plus_4_nearly_vanishes():
    expected = [0.099593, 0.023073, 0.036988, 0.000560, 0.145946]
    assert PAPER.comb_power(np.array([-7, -4, 0, 4, 6])) == pytest.approx(expected, abs=5e-7)


def test_the_hidden_layer_has_the_reference_values():
    encoding = Encoding(place(np.arange(4), 2, "central", PAPER))
    amplitude = np.sqrt(encoding.line_transmission(np.array([0, 0.25, 0.5, 1])))
    expected = [0.088931, 0.001859, 0.030650, 0.047939, 0.118809]
    assert PAPER.hidden_power(amplitude, np.array([-9, -3, 0, 2, 8])) == pytest.approx(expected, abs=5e-7)


def test_six_db_more_rf_doubles_both_depths():
    louder = PAPER.louder(20 * np.log10(2))
    assert (louder.m1, louder.m2, louder.epsilon) == pytest.approx((15.74, 4.36, 0.0471))


@pytest.mark.parametrize(("scale", "half"), [("power", 0.5005), ("db", 10**-1.5), ("amplitude", 0.26606)])
def test_every_scale_runs_from_minus_30_db_to_0_db(scale, half):
    transmission = Encoding(np.zeros((1, 1), int), scale).transmission(np.array([0, 0.5, 1]))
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
