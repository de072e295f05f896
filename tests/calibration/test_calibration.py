"""What a calibration finds of the bench, and writes into its file."""

import json
from dataclasses import replace
from operator import attrgetter

import numpy as np
import pytest
from other_bench import BEYOND_THE_MODEL, DESIGN_BENCHES, OTHER_COMBS, using
from scipy.special import jv

from calibrating import calibrate, written
from lab import DIGITAL, emulator, opened, plan, run
from labelm.config import load_bench
from labelm.procedures.calibration.findings import model_findings
from labelm.reports.session_page import session_headlines


@pytest.mark.parametrize("seed", range(2))
def test_a_bench_with_hidden_parameters_is_found_and_its_twin_predicts_iris(tmp_path, seed):
    rng = np.random.default_rng(seed)
    ranges = {"m1": (4, 10), "m2": (1, 3), "epsilon": (0, 0.1), "phi_rad": (-3, 3), "theta_rad": (-3, 3)}
    ranges |= {"laser_offset_ghz": (-100, 100), "readout_filter.offset_ghz": (-2.5, 2.5)}
    ranges |= {f"{role}_filter.attenuation_error": (-0.05, 0.05) for role in ("input", "readout")}
    truth = {name: rng.uniform(*span) for name, span in ranges.items()}
    settings = {f"model.{name}": value for name, value in truth.items()} | {"model.ripple_seed": 100 + seed}
    settings["readout_filter.ports"] = [1, 2] if seed else [4, 3, 2, 1]

    summary = calibrate(settings, tmp_path)
    bench = written(summary, tmp_path)
    laser_miss_ghz = 193_414.5 + truth["laser_offset_ghz"] - bench.laser_thz * 1000
    assert abs(laser_miss_ghz) < 1
    assert bench.readout_filter.offset_ghz == pytest.approx(truth["readout_filter.offset_ghz"], abs=0.2)
    assert (bench.model.m1, bench.model.m2) == pytest.approx((truth["m1"], truth["m2"]), rel=0.02)
    assert bench.model.epsilon == pytest.approx(truth["epsilon"], abs=0.01)
    assert abs(bench.model.m1 - truth["m1"]) < 5 * summary["uncertainty"]["m1"] < 0.1
    assert summary["settles"] - summary["settle_time_settles"] <= 350

    quick = DIGITAL | {"task.rows": 12, "training.repartitions": 1}
    aligned = {"laser_thz": bench.laser_thz, "model.laser_offset_ghz": laser_miss_ghz}
    aligned["readout_filter.offset_ghz"] = bench.readout_filter.offset_ghz
    true, twin = (
        opened(run(plan("iris", quick | each), tmp_path)).contents["hidden/power"]
        for each in (settings | aligned, {"bench": str(tmp_path / "b.yaml"), "twin": {}})
    )
    assert np.linalg.norm(twin - true) < 0.03 * np.linalg.norm(true)


def test_what_a_calibration_does_not_measure_stays_in_the_bench_file(tmp_path, only_depths):
    unmeasured = {
        "model.laser_drift": 0.005,
        "model.laser_drift_period_s": 3000,
        "model.rf_drift_db_per_hour": 0.02,
        "model.theta_drift_rad_per_hour": 0.01,
        "model.pm1_db_per_k": -0.03,
        "model.ripple_seed": 7,
        "model.saturation": 8,
        "model.input_filter.insertion_loss_db": 7,
        "model.readout_filter.ripple_db": 0.05,
        "rf.trim_db": 0.2,
        "faults.retries": 9,
    }
    settings = unmeasured | {"model.laser_offset_ghz": 20, "model.input_filter.reversed_phase": True}
    bench = written(calibrate(settings, tmp_path), tmp_path)
    assert {key: attrgetter(key)(bench) for key in unmeasured} == unmeasured
    assert bench.model.gains == pytest.approx((20.0, 17.4), rel=0.1)  # 2 dB of loss left out would be 37 %
    assert (bench.model.laser_offset_ghz, bench.model.input_filter.reversed_phase) == (0, False)


def test_a_bench_with_a_little_of_each_flaw_is_measured_and_its_flaws_are_named(tmp_path):
    truth = DESIGN_BENCHES["a little of each"]
    with using(truth):
        summary = calibrate({}, tmp_path)
    model = written(summary, tmp_path).model
    assert (model.m1, model.m2) == pytest.approx((truth.m1, truth.m2), rel=0.02)
    found = (model.amplifier_saturation, model.broadband, model.weak_axis, model.input_filter.rad_per_db)
    assert found == pytest.approx((0.2, 0.005, 0.02, 0.005), rel=0.15)
    assert "trained masks for classes" in summary["good_for"]
    heading = (tmp_path / "b.yaml").read_text("utf-8")
    assert all(
        words in heading
        for words in ("To mend (1)", "% saturated", "is broadband", "weak axis", "Asked for 10 dB")
    )


def test_an_amplifier_that_holds_its_output_and_is_bright_when_blocked_does_not_move_the_laser(tmp_path):
    with using(replace(OTHER_COMBS["bright EDFA"], laser_offset_ghz=30, noise=0.03)):
        summary = calibrate({}, tmp_path)
    assert summary["misfit"] < 0.03
    assert summary["laser_thz"] == pytest.approx(193.4445, abs=3e-4)
    assert summary["model"]["amplifier_saturation"] > 0.95
    assert summary["model"]["noise_relative"] == pytest.approx(0.03, rel=0.3)
    assert opened(summary).log.steps["readings"][-1] > 10


def test_no_effect_is_named_that_the_bench_lacks(clean):
    assert clean["effects"] == []
    assert len(clean["good_for"]) == 3
    assert (clean["model"]["im_swing_rad"], clean["model"]["unmodulated"]) == (0, 0)
    assert not {"im_phase_rad", "im_bias_rad", "amplifier_reserve_db"} & clean["model"].keys()


def test_uneven_losses_are_named(clean):
    found = opened(clean).summary.calibrated
    uneven = {"line_loss_db": [[0.9, -0.9] * 15 + [0.9]]}
    filters = {role: found.model[role] | uneven for role in ("input_filter", "readout_filter")}
    assert not any("connector" in line for line in model_findings(found))
    assert "0.90 dB" in list(model_findings(found.model_copy(update={"model": found.model | filters})))[-1]


@pytest.mark.parametrize("seed", [0, 5])
def test_the_uncertainties_cover_the_truth_where_the_fit_has_two_minima(tmp_path, clean, seed):
    summary = calibrate({"seed": seed}, tmp_path) if seed else clean
    for name, truth in {"m1": 7.87, "m2": 2.18, "epsilon": 0.0471, "phi_rad": 1.31, "theta_rad": 0}.items():
        assert abs(summary["model"][name] - truth) < 4 * summary["uncertainty"][name]


def test_an_ideal_bench_calibrates_too(tmp_path):
    summary = calibrate({"model.ideal": True}, tmp_path)
    model = summary["model"]
    twin = written(summary, tmp_path).as_simulated().model.effective()
    assert (twin.m1, twin.noise_relative, twin.input_filter.ripple_db) == (7.87, 0, 0)
    assert (model["m1"], model["m2"], model["phi_rad"]) == pytest.approx((7.87, 2.18, 1.31), rel=0.02)


def test_a_bench_that_the_model_does_not_fit_gets_a_file_that_says_so(tmp_path):
    summary = calibrate({"model.rf_drift_db_per_hour": 60}, tmp_path)
    assert summary["refusal"] is None and "trained masks for numbers" not in summary["good_for"]
    written(summary, tmp_path)
    assert "It is too much for" in (tmp_path / "b.yaml").read_text("utf-8")


def test_a_flattened_comb_with_unmodulated_light_is_fitted(tmp_path):
    truth = replace(OTHER_COMBS["intensity modulator, ill set"], unmodulated=0.15)
    with using(truth):
        summary = calibrate({}, tmp_path)
    model = written(summary, tmp_path).model
    assert summary["misfit"] < 0.01
    assert (model.m1, model.m2) == pytest.approx((truth.m1, truth.m2), rel=0.02)
    assert (model.im_bias_rad, model.im_swing_rad, model.im_phase_rad) == pytest.approx(
        (1.9, 1.2, 2.5), abs=0.05
    )
    at_rest, modulated = 0.15 * (1 + np.cos(1.9)), 0.85 * (1 + np.cos(1.9) * jv(0, 1.2))  # behind its arms
    assert model.unmodulated == pytest.approx(at_rest / (at_rest + modulated), abs=0.005)


def test_a_fit_that_fails_gives_a_file_with_what_was_measured_and_no_parameter(tmp_path):
    with using(replace(BEYOND_THE_MODEL["Kerr fibre"], laser_offset_ghz=30, settle_s=0.1, epsilon=0)):
        summary = calibrate({}, tmp_path)
    bench = written(summary, tmp_path)
    assert summary["misfit"] > 0.12 and summary["refusal"] is None
    assert (summary["good_for"], summary["effects"]) == ([], [])
    assert summary["uncertainty"].keys() == {"laser_ghz", "offset_ghz"}
    assert bench.laser_thz == pytest.approx(193.4445, abs=3e-4)
    assert 110 <= bench.input_filter.settle_ms <= 160
    assert bench.model.noise_relative == pytest.approx(0.001, rel=0.3)
    assert summary["line_power"]["6"] == pytest.approx(jv(6, 7.87) ** 2, rel=0.25)  # a notch loses 18 %
    assert not bench.model.calibrated and not bench.model.knows_phase
    text = (tmp_path / "b.yaml").read_text("utf-8")
    assert "FAILED" in text and "each line's power" in text
    for name in ("m1", "m2", "theta_rad", "width_ghz", "block_db", "line_loss_db"):
        assert f"{name}:" not in text and f'"{name}"' not in json.dumps(summary["model"])
    assert len(session_headlines(opened(summary).summary)) == 1


def test_calibration_works_through_the_real_drivers_and_not_from_the_bench_files_model(tmp_path):
    unmeasured = {"room": "ordinary", "input_filter": {"ripple_db": 0.2}}
    measured = {"m1": 9, "laser_offset_ghz": 5, "readout_filter": {"width_ghz": 20, "reversed_phase": True}}
    twin = {"twin": unmeasured | measured}
    with emulator({"model.m1": 5.5, "model.theta_rad": 2}) as bench:
        summary = calibrate({"bench": bench.bench | {"model": {}, "laser_thz": 193.35} | twin}, tmp_path)
        assert bench.counts()["rf_on"] is False
    assert (summary["laser_thz"], summary["model"]["m1"]) == pytest.approx((193.4145, 5.5), abs=0.005)
    new = written(summary, tmp_path)
    assert new.rf.options == load_bench(None, {"bench": bench.bench}).bench.rf.options
    assert new.twin == load_bench(None, {"twin": unmeasured}).bench.twin


def test_a_bench_with_one_photodiode_calibrates(tmp_path):
    bench = written(calibrate({"readout_filter.ports": [1], "twin.m1": 6}, tmp_path), tmp_path)
    assert (bench.model.m1, bench.model.m2) == pytest.approx((6, 2.18), rel=0.01)
