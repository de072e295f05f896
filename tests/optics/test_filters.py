import numpy as np
import pytest

from labelm.optics import LINES, NODES, SPAN, Filter, Grid
from labelm.optics.weights import Response, weights_filters
from labelm_drivers import FilterLimits

GRID = Grid(193_414.5, 16.9686)
LIMITS = FilterLimits(191_250, 196_275, 4)


@pytest.mark.parametrize("line", [-15, -1, 0, 7, 15])
def test_a_notch_is_a_slot_around_its_own_line_in_a_profile_of_the_whole_range(line):
    profile = GRID.profile(Filter.notches({line: 2}), LIMITS)
    profile.check(LIMITS)
    passed_ghz = profile.start_ghz + np.flatnonzero(profile.port == 2)
    assert (profile.start_ghz, len(profile.port)) == (191_250, 5025)
    assert len(passed_ghz) in (16, 17)
    assert passed_ghz.mean() == pytest.approx(193_414.5 + line * 16.9686, abs=0.5)


@pytest.mark.parametrize(("width_ghz", "centre_db", "next_db"), [(8, -0.11, -44), (12, -0.87, -26.3)])
def test_crosstalk_follows_the_passband_formula(width_ghz, centre_db, next_db):
    field = Grid(193_414.0, 17.0).crosstalk(width_ghz)[SPAN]
    assert 20 * np.log10(field[SPAN]) == pytest.approx(centre_db, abs=0.01)
    assert 20 * np.log10(field[SPAN + 1]) == pytest.approx(next_db, abs=0.2)


def test_the_weights_filter_undoes_crosstalk_line_losses_and_attenuation_error():
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.05, 1, 31) * rng.choice([-1, 1], 31)
    gain, crosstalk = rng.uniform(0.9, 1.1, (2, 31)), GRID.crosstalk(10)
    response = Response(gain, crosstalk, set_db=np.array([0, 40.0]), got_db=np.array([0, 42.0]))
    [made] = weights_filters(weights[None], NODES, (3, 1), response)
    for port, its_gain, sign in ((3, gain[0], 1), (1, gain[1], -1)):
        passed = (made.transmission(port) ** (1.05 / 2) @ crosstalk) ** 2 / np.diagonal(crosstalk) ** 2
        mine = weights * sign > 0
        ratio = (passed[NODES + SPAN] * its_gain / weights)[mine]
        assert ratio / ratio.mean() == pytest.approx(1, abs=0.03)
        assert made.attenuation_db[made.port == port].min() == 0


def test_a_weight_below_the_filters_range_is_blocked():
    weights = np.array([1.0, 1e-5, -2.0, 0.1])
    ideal = Response(np.ones((2, 4)), np.eye(len(LINES)), np.array([0, 40.0]), np.array([0, 40.0]))
    [made] = weights_filters(weights[None], np.arange(4), (1, 2), ideal)
    assert made.port[SPAN : SPAN + 4].tolist() == [1, 0, 2, 1]
    assert made.attenuation_db[SPAN + np.array([0, 2, 3])] == pytest.approx([0, 0, 10])
