import numpy as np
import pytest

from labelm.optics import NODES, Grid
from labelm.optics.traces import Trace, find_lines, follow_lines, line_powers, span_thz

BELIEVED = Grid(193_414.5, 16.9686)
TRUE = Grid(193_419.2, 16.9686 * 1.004)
RESOLUTION_GHZ = 2.5
GAUSSIAN_AREA = np.sqrt(np.pi / (4 * np.log(2)))  # over its height times its full width
POWERS_W = 10 ** np.random.default_rng(0).uniform(-7, -4, len(NODES))


def sweep(powers_w, grid=TRUE, floor_w=0.0, noise_w=0.0, seed=0):
    """Samples that are even in wavelength, on a floor that slopes."""
    span = span_thz(BELIEVED, NODES)
    frequency_thz = 1 / np.linspace(1 / span[0], 1 / span[1], 1150)
    widths = (1000 * frequency_thz[:, None] - grid.frequency_ghz(NODES)) / RESOLUTION_GHZ
    watts = 0.5 ** np.minimum(4 * widths**2, 200) @ powers_w + floor_w * np.linspace(1, 2, len(widths))
    watts += noise_w * np.random.default_rng(seed).standard_normal(len(watts))
    return frequency_thz, watts, span, RESOLUTION_GHZ


def test_lines_are_found_from_a_spacing_and_a_centre_that_are_off():
    found = find_lines(Trace.of(*sweep(POWERS_W, floor_w=1e-7, noise_w=1e-9)), BELIEVED)
    assert found.frequency_ghz(NODES) == pytest.approx(TRUE.frequency_ghz(NODES), abs=0.02)


def test_a_line_s_power_is_its_area_above_the_floor():
    powers_w = line_powers(Trace.of(*sweep(POWERS_W, floor_w=1e-7)), TRUE, NODES)
    assert powers_w == pytest.approx(GAUSSIAN_AREA * POWERS_W, rel=1e-3, abs=5e-10)


def test_a_scale_that_has_moved_by_a_gigahertz_changes_no_power():
    moved = Grid(TRUE.laser_ghz + 1, TRUE.spacing_ghz)
    powers_w = line_powers(Trace.of(*sweep(POWERS_W, moved)), TRUE, NODES)
    assert powers_w == pytest.approx(GAUSSIAN_AREA * POWERS_W, rel=2e-3)


@pytest.mark.parametrize("locate", [find_lines, follow_lines])
def test_one_faint_line_is_enough_to_follow_the_scale(locate):
    last = Grid(TRUE.laser_ghz - 2, TRUE.spacing_ghz)
    found = locate(Trace.of(*sweep(1e-7 * (NODES == 12), floor_w=3e-9, noise_w=1e-9)), last)
    assert found.spacing_ghz == last.spacing_ghz
    assert found.laser_ghz == pytest.approx(TRUE.laser_ghz, abs=0.2)


def test_noise_shows_no_lines_even_with_its_negative_half_cut_off():
    for seed in range(20):
        frequency_thz, watts, *rest = sweep(0 * POWERS_W, noise_w=1e-9, seed=seed)
        for shown in (watts, np.maximum(watts, 0), 0 * watts):
            assert find_lines(Trace.of(frequency_thz, shown, *rest), BELIEVED) is None


def test_the_compact_form_keeps_the_area_and_the_sign_in_under_a_kilobyte():
    frequency_thz, watts, *rest = sweep(POWERS_W, floor_w=-1e-9)
    trace = Trace.of(frequency_thz, watts, *rest)
    assert trace.levels.nbytes < 1000
    assert trace.watts.min() == pytest.approx(-2e-9, rel=0.03)
    area = np.trapezoid(watts, 1000 * frequency_thz)
    assert trace.watts.sum() * trace.step_ghz == pytest.approx(area, rel=2e-4)


def test_a_line_outside_the_trace_is_refused():
    with pytest.raises(ValueError, match="outside the trace"):
        line_powers(Trace.of(*sweep(POWERS_W)), TRUE, np.array([17]))
