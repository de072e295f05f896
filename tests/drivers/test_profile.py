import numpy as np
import pytest

from labelm_drivers import FilterLimits, Profile, ProfileRefusedError

LIMITS = FilterLimits(193_100, 193_130, 4)


def profile(attenuation_db=0.0, ports=(1,) * 30, start_ghz=193_100):
    return Profile(start_ghz, np.zeros(len(ports)) + attenuation_db, np.array(ports))


def test_wsp_has_four_columns_and_no_negative_zero():
    text = Profile(193_099, np.array([-0.0, 3.0, 3.0, 3.0]), np.array([1, 1, 1, 0])).wsp
    assert text == (
        "193.099\t0.0000\t0.0000\t1\n193.100\t3.0000\t0.0000\t1\n"
        "193.101\t3.0000\t0.0000\t1\n193.102\t3.0000\t0.0000\t0\n"
    )


def test_a_whole_range_has_every_ghz_once_and_leaves_out_the_stop_frequency():
    rows = Profile.blocked(FilterLimits(191_050, 196_475, 1)).wsp.splitlines()
    assert [int(row[:7].replace(".", "")) for row in rows] == list(range(191_050, 196_475))


def test_wsp_is_read_with_either_line_end_and_without_the_last():
    parsed = Profile.from_wsp("193.1000\t3.00\t0.00\t1\r\n193.101\t4.5\t-1\t2")
    assert (parsed.start_ghz, parsed.attenuation_db.tolist(), parsed.port.tolist()) == (
        193_100,
        [3, 4.5],
        [1, 2],
    )


@pytest.mark.parametrize(
    ("text", "code"),
    [("", -32), ("193.1\t0\t0\n", -32), ("193.1\tx\t0\t1", -32), ("193.100\t0\t0\t1\n193.102\t0\t0\t1", -33)],
)
def test_bad_wsp_gets_the_vendors_code(text, code):
    with pytest.raises(ProfileRefusedError) as refusal:
        Profile.from_wsp(text)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (profile(ports=[5] * 30), -29),
        (profile(start_ghz=193_099), -30),
        (profile(start_ghz=193_102), -30),
        (profile(-0.01), -31),
        (profile(np.nan), -31),
        (Profile(193_100, np.zeros(29), np.ones(30, int)), -32),
        (Profile(193_100, np.zeros(30), np.ones(30, int), np.full(30, np.nan)), -32),
        (profile(ports=[1] * 10 + [2] * 9 + [1] * 11), -34),
    ],
)
def test_a_profile_against_the_rules_gets_the_vendors_code(bad, code):
    with pytest.raises(ProfileRefusedError) as refusal:
        bad.check(LIMITS)
    assert refusal.value.code == code


def test_a_partial_profile_replaces_only_its_own_rows():
    merged = profile(7, ports=[2] * 10, start_ghz=193_110).over(profile())
    merged.check(LIMITS)
    assert merged.port.tolist() == [1] * 10 + [2] * 10 + [1] * 10
    assert merged.attenuation_db.tolist() == [0] * 10 + [7] * 10 + [0] * 10
