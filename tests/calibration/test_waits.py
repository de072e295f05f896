"""The wait that a calibration finds for each filter."""

from dataclasses import replace

import pytest
from other_bench import OTHER_COMBS, Properties, Shaper, using

from calibrating import calibrate, written
from labelm.lifecycle import UnfinishedError
from labelm.procedures.calibration import settling


def test_the_wait_that_each_filter_needs_is_written_with_a_margin(tmp_path, only_depths):
    needs = {"twin.input_filter.settle_ms": 50, "twin.readout_filter.settle_ms": 1700}
    bench = written(calibrate(needs, tmp_path), tmp_path)
    assert 60 <= bench.input_filter.settle_ms <= 90
    assert 1700 * 1.15 <= bench.readout_filter.settle_ms <= 2300
    assert bench.model.m1 == pytest.approx(7.87, rel=0.02)


@pytest.mark.parametrize("slow", ["phase_rad", "port"])
def test_the_slowest_kind_of_change_sets_the_wait(tmp_path, monkeypatch, only_depths, slow):
    upload = Shaper._upload

    def slower_for_one_kind(shaper, profile):
        before, after = (getattr(each, slow) for each in (shaper._profile, profile))
        is_slow = before.any() != after.any() if slow == "phase_rad" else before.max() * after.max() == 2
        shaper._truth = replace(shaper._truth, settle_s=0.3 if is_slow else 0.05)
        upload(shaper, profile)

    monkeypatch.setattr(Shaper, "_upload", slower_for_one_kind)
    with using(Properties()):
        waits = calibrate({}, tmp_path)["settle"]
    assert 330 <= waits["readout_filter"]["proposed_ms"] <= 420
    assert (waits["input_filter"]["proposed_ms"] > 330) == (slow == "phase_rad")


def test_an_amplifier_that_is_as_bright_when_blocked_hides_neither_the_laser_nor_the_wait(
    tmp_path, only_depths
):
    with using(replace(OTHER_COMBS["bright EDFA"], most_extra_gain=1000, laser_offset_ghz=-90, settle_s=0.3)):
        summary = calibrate({}, tmp_path)
    assert summary["laser_thz"] == pytest.approx(193.3245, abs=3e-4)
    assert 330 <= summary["settle"]["input_filter"]["proposed_ms"] <= 420


def test_a_filter_that_never_settles_is_named(tmp_path, monkeypatch):
    upload = Shaper._upload

    def with_a_creeping_phase(shaper, profile):
        shaper._truth = replace(shaper._truth, settle_s=0.05)
        if profile.phase_rad.any():
            shaper._truth = replace(shaper._truth, settle_s=100)
        upload(shaper, profile)

    monkeypatch.setattr(Shaper, "_upload", with_a_creeping_phase)
    with using(Properties()), pytest.raises(UnfinishedError, match="input_filter has not settled"):
        calibrate({}, tmp_path)


def test_a_wait_that_passed_by_luck_is_not_written(tmp_path, monkeypatch, only_depths):
    """Every kind of change passes at 100 ms, until the trials are made again."""
    monkeypatch.setattr(settling._Trials, "shortest_wait", lambda *_, **__: 0.1)
    waits = calibrate({"twin.input_filter.settle_ms": 300}, tmp_path)["settle"]
    assert 300 <= waits["input_filter"]["proposed_ms"] <= 450
