"""A calibration on a bench that fails, and one that is stopped."""

import numpy as np
import pytest
from other_bench import BROKEN, DESIGN_BENCHES, using

from calibrating import calibrate
from lab import Interrupter, Moment, carry_on, opened, replay
from labelm.acquisition import Observer
from labelm.lifecycle import UnfinishedError
from labelm.session import Status
from labelm.twins import Light


class Flicker(Observer):
    """Dims the light for the one step that follows so many steps of a phase."""

    def __init__(self, shares):
        self.shares = shares
        self.share = 1

    def step(self):
        phases = self.log.steps["phase"]
        self.share = self.shares.get((phases[-1].decode(), np.sum(phases == phases[-1])), 1)


def test_a_step_that_is_dark_or_dim_is_taken_again(tmp_path, monkeypatch, clean):
    before = opened(clean).log.steps

    def lit(phase):
        return np.flatnonzero(before["reading"][before["phase"] == phase.encode(), 0] > 0.05)

    faults = [
        ("levels", 2, 0),
        ("attenuation curve", 2, 0.7),
        ("laser", -1, 0),
        ("comb", 8, 0.7),
        ("comb", 50, 0.8),
    ]
    flicker = Flicker({(phase, lit(phase)[at]): share for phase, at, share in faults})
    power = Light.power
    monkeypatch.setattr(Light, "power", lambda light: power(light) * flicker.share)
    summary = calibrate({}, tmp_path, flicker)
    after = opened(summary).log.steps
    for phase in (b"levels", b"laser"):
        assert np.sum(after["phase"] == phase) > np.sum(before["phase"] == phase)
    assert np.sum(after["phase"] == b"outliers") >= 3 + 2  # with the open readings
    assert summary["model"]["gains"] == pytest.approx(clean["model"]["gains"], rel=0.01)
    for role in ("input_filter", "readout_filter"):
        losses_db = [np.array(each["model"][role]["line_loss_db"]) for each in (summary, clean)]
        assert np.abs(losses_db[0] - losses_db[1]).max() < 0.15
    assert replay(opened(summary))["reproduced"] is True


def test_a_bench_with_no_comb_is_refused(tmp_path):
    with using(DESIGN_BENCHES["half-saturated EDFA"], fault=BROKEN["no RF on PM1"]):
        assert "no comb" in calibrate({}, tmp_path)["refusal"]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"model.laser_offset_ghz": 400}, "no single line"),
        ({"model.gains": [0, 20]}, "port 1 is dark"),
        ({"model.gains": [70, 70]}, "saturated"),
    ],
)
def test_a_bench_that_cannot_be_measured_fails_clearly(tmp_path, settings, reason):
    with pytest.raises(UnfinishedError, match=reason):
        calibrate(settings, tmp_path)


def test_light_that_goes_away_during_the_survey_ends_it_and_no_reading_stands(tmp_path, monkeypatch):
    gone = Moment("comb", 10)
    power = Light.power
    monkeypatch.setattr(Light, "power", lambda light: power(light) * (not gone.is_on))
    with pytest.raises(UnfinishedError, match="light went away") as stop:
        calibrate({}, tmp_path, gone)
    assert Status.GOOD not in opened(stop.value.summary.as_json()).log.steps["status"]


def test_a_calibration_can_be_resumed_and_replayed(tmp_path, only_depths):
    with pytest.raises(UnfinishedError) as stop:
        calibrate({"model.laser_offset_ghz": 37}, tmp_path, Interrupter(200))
    assert replay(opened(stop.value.summary.as_json()))["complete"] is False
    summary = carry_on(stop.value.summary.session)
    assert summary["laser_thz"] == pytest.approx(193.4515, abs=1e-4)
    assert summary["settles"] < 480
    assert replay(opened(summary))["reproduced"] is True


@pytest.mark.parametrize("ports", [[1], [1, 2]], ids=["one photodiode", "two"])
def test_a_calibration_that_is_stopped_again_and_again_finds_the_same(tmp_path, only_depths, ports):
    bench = {"readout_filter.ports": ports, "twin.m1": 6}
    bench |= {"twin.input_filter.settle_ms": 50, "twin.readout_filter.settle_ms": 400}
    with pytest.raises(UnfinishedError) as stop:
        calibrate(bench, tmp_path, Interrupter(45))
    path = stop.value.summary.session
    for steps in np.random.default_rng(0).integers(15, 30, 7).tolist():
        with pytest.raises(UnfinishedError) as stop:
            carry_on(path, observer=Interrupter(steps))
        assert opened(stop.value.summary.as_json()).state == "interrupted"
    summary = carry_on(path)
    assert summary["model"]["m1"] == pytest.approx(6, rel=0.01)
    assert 50 <= summary["settle"]["input_filter"]["needed_ms"] <= 60
    assert 400 <= summary["settle"]["readout_filter"]["needed_ms"] <= 430
    assert "light" not in summary["events"]


def test_a_dead_second_modulator_is_refused_unless_it_is_meant(tmp_path):
    dead = calibrate({"twin.m2": 0}, tmp_path)
    assert "hardly mixes" in dead["refusal"] and "good enough" not in " ".join(dead["findings"])
    meant = calibrate({"model.m2": 0}, tmp_path)
    assert meant["refusal"] is None and meant["model"]["m2"] < 0.1
