import json
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from other_bench import BEYOND_THE_MODEL, BROKEN, DESIGN_BENCHES, OTHER_COMBS, Properties, Shaper, using
from scipy.special import jv

from lab import DIGITAL, Interrupter, Moment, carry_on, emulator, opened, plan, replay, run
from labelm.acquisition import Observer
from labelm.config import load_bench
from labelm.lifecycle import UnfinishedError, plan_calibration
from labelm.optics.survey_fit import fit_model
from labelm.procedures.calibration import procedure, settling, write_bench_file
from labelm.procedures.calibration.findings import model_findings
from labelm.reports.bench_sections import settling_figure
from labelm.reports.session_page import session_headlines
from labelm.session import Status
from labelm.twins import Light
from labelm.twins.instruments import TwinSpectrometer


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return calibrate({}, tmp_path_factory.mktemp("clean"))


@pytest.fixture(scope="module")
def clean_fit(tmp_path_factory):
    fit_or_recall = procedure.fit_model
    with mock.patch.object(procedure, "fit_model", wraps=fit_or_recall) as fitting:
        calibrate({}, tmp_path_factory.mktemp("clean"))
    return fit_or_recall(*fitting.call_args.args, **fitting.call_args.kwargs)


@pytest.fixture
def only_depths(monkeypatch, clean_fit):
    """For tests of the stages before the fit. It starts from the clean bench's, and finds only m1 and m2."""

    def fit_depths(start, survey, batch, noise, priors, search):
        known = start.with_parameters(clean_fit.model.parameters)
        known = min((known.changed(m1=m1) for m1 in (6, 7.87)), key=survey.distance_from)
        fit = fit_model(known, survey, batch, noise, {"m1": 0.5, "m2": 0.3}, search=False)
        return replace(fit, outliers=fit.outliers[:0])

    monkeypatch.setattr(procedure, "fit_model", fit_depths)


def calibrate(settings, folder, observer=None):
    return run(plan_calibration(load_bench(None, settings), Path("b.yaml")), folder, observer)


def written(summary, folder):
    write_bench_file(opened(summary), folder / "b.yaml")
    return load_bench(folder / "b.yaml").bench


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


def test_an_amplifier_that_is_as_bright_when_blocked_hides_neither_the_laser_nor_the_wait(
    tmp_path, only_depths
):
    with using(replace(OTHER_COMBS["bright EDFA"], most_extra_gain=1000, laser_offset_ghz=-90, settle_s=0.3)):
        summary = calibrate({}, tmp_path)
    assert summary["laser_thz"] == pytest.approx(193.3245, abs=3e-4)
    assert 330 <= summary["settle"]["input_filter"]["proposed_ms"] <= 420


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


def test_a_dead_second_modulator_is_refused_unless_it_is_meant(tmp_path):
    dead = calibrate({"twin.m2": 0}, tmp_path)
    assert "hardly mixes" in dead["refusal"] and "good enough" not in " ".join(dead["findings"])
    meant = calibrate({"model.m2": 0}, tmp_path)
    assert meant["refusal"] is None and meant["model"]["m2"] < 0.1


def test_a_bench_with_one_photodiode_calibrates(tmp_path):
    bench = written(calibrate({"readout_filter.ports": [1], "twin.m1": 6}, tmp_path), tmp_path)
    assert (bench.model.m1, bench.model.m2) == pytest.approx((6, 2.18), rel=0.01)


@pytest.mark.parametrize(
    ("settings", "most_settles"),
    [
        ({"spectrometer": {"port": 3}, "twin.readout_filter.offset_ghz": 2}, 250),
        ({"spectrometer": {}, "readout_filter": {"driver": "none"}}, 150),
    ],
    ids=["with photodiodes", "alone"],
)
def test_an_analyser_calibrates_in_fewer_settles_wherever_it_sees_the_laser(tmp_path, settings, most_settles):
    twin = {"twin.m1": 6, "twin.laser_offset_ghz": -130, "twin.input_filter.settle_ms": 900}
    summary = calibrate(settings | twin, tmp_path)
    bench = written(summary, tmp_path)
    assert summary["settles"] <= most_settles
    assert summary["misfit"] < 0.003
    assert (bench.laser_thz, bench.model.m1, bench.model.m2) == pytest.approx((193.2845, 6, 2.18), abs=0.005)
    # A sweep of 0.6 s over 36 spacings reaches the first node 15 spacings before the laser's line.
    sooner_ms = 0 if bench.has_photodiodes else 600 * 15 / 36
    assert 900 * 1.15 <= bench.input_filter.settle_ms - sooner_ms <= 1190
    assert bench.readout_filter.offset_ghz == pytest.approx(2 if bench.has_photodiodes else 0, abs=0.1)
    assert bench.model.readout_filter.line_loss_db is None  # the sweeps' losses are the analyser's own
    assert len(settling_figure(opened(summary)).axes) == len(bench.filters)


def test_the_wait_allows_for_a_sweep_that_is_slower_than_stated(tmp_path, monkeypatch):
    """A sweep of 3 s reaches the first node 1.25 s before the laser's line, which the trials read."""
    start = TwinSpectrometer.__init__
    monkeypatch.setattr(TwinSpectrometer, "__init__", lambda twin, light, _, rng: start(twin, light, 3, rng))
    alone = {"spectrometer": {}, "readout_filter": {"driver": "none"}}
    waits = {"input_filter.settle_ms": 2000, "twin.input_filter.settle_ms": 100}
    summary = calibrate(alone | waits, tmp_path)
    assert 1350 <= written(summary, tmp_path).input_filter.settle_ms <= 1420


def test_a_resumed_calibration_counts_the_analysers_lines_as_before(tmp_path, monkeypatch):
    """Its scale moves a little, from just under half a spacing off to just over."""
    alone = {"spectrometer": {}, "readout_filter": {"driver": "none"}, "twin.spectrometer_offset_ghz": 8}
    with pytest.raises(UnfinishedError) as stop:
        calibrate(alone, tmp_path, Interrupter(400))
    spectrum = Light.spectrum
    monkeypatch.setattr(Light, "spectrum", lambda light: (spectrum(light)[0] + 1, spectrum(light)[1]))
    assert carry_on(stop.value.summary.session)["misfit"] < 0.003


def test_an_analyser_that_gets_no_light_is_named(tmp_path, monkeypatch):
    spectrum = Light.spectrum
    monkeypatch.setattr(Light, "spectrum", lambda light: (spectrum(light)[0], 0 * spectrum(light)[1]))
    with pytest.raises(UnfinishedError, match="analyser sees no single line"):
        calibrate({"spectrometer": {"port": 3}}, tmp_path)


def test_an_analyser_whose_light_flickers_is_named(tmp_path, monkeypatch):
    steps = Moment("settle time", 1)
    spectrum = Light.spectrum

    def flickering(light):
        lines_ghz, power = spectrum(light)
        return lines_ghz, power * (1 + 0.3 * np.sin(len(steps.log)) if steps.is_on else 1)

    monkeypatch.setattr(Light, "spectrum", flickering)
    with pytest.raises(UnfinishedError, match=r"unsteady.*analyser"):
        calibrate({"spectrometer": {}, "readout_filter": {"driver": "none"}}, tmp_path, steps)
