"""Runs on a bench that drifts, and that differs from the model they are given."""

import math
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

import labelm
from lab import DIGITAL, SMALL, Moment, emulator, opened, plan, replay, run, write_table
from labelm.acquisition import Observer
from labelm.emulator import Faults
from labelm.lifecycle import plan_new_rows
from labelm.reports.readings import read_drift
from labelm.twins import Light

ROOM = {"model.room": "ordinary"}
PROBES = {"training.acquire": "probe", "readout.modes": "optical"}
FEW = DIGITAL | {"task.rows": 20, "training.repartitions": 1}
NLC = PROBES | {"task.rows": 1500}


def disturbed(monkeypatch, phase, after, lasting=math.inf, drift=(0, 0, 0, 0), brightness=1.0):
    """Returns the observer of a run whose room changes so, once this phase has had so many steps."""
    power, moment = Light.power, Moment(phase, after, lasting)

    def during(light):
        light.room.nudge = np.multiply(drift, moment.is_on)
        light.room.brightness = brightness if moment.is_on else 1
        return power(light)

    monkeypatch.setattr(Light, "power", during)
    return moment


def hidden(summary):
    return opened(summary).contents["hidden/power"]


def apart(first, second):
    """The worst row, as a relative norm."""
    return (np.linalg.norm(first - second, axis=1) / np.linalg.norm(second, axis=1)).max()


def optical_miss(summary):
    session = opened(summary)
    return np.nanstd(session.contents["results/optical/outputs"][:, 0] - session.task.target)


@pytest.fixture(scope="module")
def few_rows():
    return plan("iris", FEW)


@pytest.fixture(scope="module")
def still(few_rows, tmp_path_factory):
    return run(few_rows, tmp_path_factory.mktemp("still"))


def test_probes_keep_their_speed_and_their_score_in_an_ordinary_room(tmp_path):
    counts = []

    class Counting(Observer):
        def step(self):
            counts.append((len(self.log), int(self.log.file._contents["log/planned_steps"][0])))

    calm, summary = run(plan("nlc", NLC), tmp_path), run(plan("nlc", NLC | ROOM), tmp_path, Counting())
    assert summary["settles"] < 1.08 * calm["settles"]
    assert optical_miss(summary) < 1.15 * optical_miss(calm)
    assert all(expected == pytest.approx(summary["settles"], rel=0.08) for _, expected in counts)
    assert replay(opened(summary))["reproduced"] is True


@pytest.mark.parametrize("sign", [1, -1])
def test_the_drift_is_told_signed_and_by_cause(tmp_path, monkeypatch, sign):
    truth = sign * np.array([0.2, -0.1, 0.1, 0.4])
    fault = disturbed(monkeypatch, "hidden", 120, drift=truth)
    drift = read_drift(opened(run(plan("iris", FEW | {"rf.trim_db": 0}), tmp_path, fault)))
    last = np.flatnonzero(np.isfinite(drift.comb_db))[-1]
    assert drift.causes[last] - [0, 0, drift.turn_rad[last], 0] == pytest.approx(truth, abs=0.04)
    assert not drift.trim_db.any()


@pytest.mark.parametrize(
    "fault",
    [
        (190, (-0.3, -0.3, 0, 0)),
        (30, (-0.3, -0.3, 0, 0)),
        (math.inf, (0, 0, 0, 2)),
        (math.inf, (0, 0, 0.3, 0)),
        (160, (0, 0, 0, 0), 0.76),
        (20, (0, 0, 0, 0), 0.9),
    ],
    ids=str,
)
def test_a_short_fault_or_a_jump_leaves_no_row_spoilt(tmp_path, monkeypatch, few_rows, still, fault):
    summary = run(few_rows, tmp_path, disturbed(monkeypatch, "hidden", 173, *fault))
    assert summary["events"]["light"] >= 1
    assert apart(hidden(summary), hidden(still)) < 0.015


def test_theta_is_held_whichever_sign_the_filters_phase_has(tmp_path, monkeypatch):
    planned = plan("iris", FEW | {"model.theta_rad": 1.0, "model.input_filter.reversed_phase": True})
    calm = run(planned, tmp_path)
    fault = disturbed(monkeypatch, "hidden", 200, drift=(0, 0, 0.2, 0))
    assert apart(hidden(run(planned, tmp_path, fault)), hidden(calm)) < 0.015


@pytest.mark.parametrize(
    ("settings", "highest_dbm"), [({"rf.max_power_dbm": -4.9}, -4.92), ({"rf.trim_db": 0.2}, -4.8)]
)
def test_the_trim_keeps_its_limits(tmp_path, settings, highest_dbm):
    summary = run(plan("iris", FEW | settings | {"model.rf_drift_db_per_hour": -6}), tmp_path)
    assert opened(summary).log.steps["rf_dbm"].max() == pytest.approx(highest_dbm)


def test_each_row_has_the_drift_of_its_own_moment_between_two_references(tmp_path):
    drifting = {"model.rf_drift_db_per_hour": -1.8, "rf.trim_db": 0}
    with labelm.bench({}, drifting, out=tmp_path) as bench:
        readings = bench.measure("rows", [[bench.setting({0: row / 100})] for row in range(400)])
    hours = labelm.load(bench.path).tables["steps"]["time_s"].to_numpy()[readings.steps[:, 0]] / 3600
    assert np.ptp((readings.drift[:, 0] + 1.8 * hours)[200:]) < 0.01  # of 0.05 dB in those rows


def test_the_trim_does_not_chase_light_that_has_gone(tmp_path, monkeypatch, few_rows):
    fault = disturbed(monkeypatch, "hidden", 173, 40, brightness=0.0)
    summary = run(few_rows, tmp_path, fault)
    assert summary["trim_db"] == 0
    assert summary["events"] == {"light": 1, "waiting": 1, "recovered": 1}


def test_the_emulators_room_runs_by_its_reads_and_the_real_drivers_follow_it(tmp_path):
    faults = Faults.parse(["rf-step=0.2@110"])
    with emulator(ROOM, faults=faults, seconds_per_read=0.52) as bench:
        session = opened(run(plan("iris", FEW | {"readout.nodes": 8, "bench": bench.bench}), tmp_path))
    steps = session.log.steps
    assert steps["trim_db"][:109].max() > 0 > -0.15 > steps["trim_db"][-1]


def test_on_a_colder_day_predict_brings_the_bench_back(tmp_path):
    features = load_iris().data
    table = Path(write_table(tmp_path / "t.csv", features[::3], np.sqrt(features[::3, 0] * features[::3, 2])))
    trained = run(plan("table", ROOM | {"task.file": str(table), "training.repartitions": 1}), tmp_path)
    same, colder = (
        run(
            plan_new_rows(
                Path(trained["session"]),
                table,
                {"readout.modes": "digital,optical", "model.temperature_offset_k": k},
                dry_run=True,
            ),
            tmp_path,
        )
        for k in (0, -3)
    )
    assert colder["trim_db"] == pytest.approx(-0.24, abs=0.1)
    for mode in ("digital", "optical"):
        assert colder["results"][mode]["mean"] < 1.3 * same["results"][mode]["mean"]
    assert replay(opened(colder))["reproduced"] is True


def test_shuffled_labels_stay_at_chance_in_the_room(tmp_path):
    rng = np.random.default_rng(0)
    table = write_table(tmp_path / "t.csv", rng.random((600, 3)), rng.integers(0, 2, 600))
    assert (
        run(plan("table", ROOM | PROBES | {"task.file": table}), tmp_path)["results"]["optical"]["mean"] < 0.6
    )


def test_spoilt_test_readings_give_spoilt_predictions(tmp_path):
    """Nothing that the model expects of a test row can stand in for its reading."""
    session = opened(run(plan("iris", ROOM | PROBES), tmp_path))
    assert session.summary.as_json()["results"]["optical"]["mean"] > 0.85
    steps = session.log.steps
    tested = np.flatnonzero(np.char.startswith(steps["phase"], b"optical"))
    steps["reading"][tested] = np.random.default_rng(0).permutation(steps["reading"][tested])
    assert replay(session)["results"]["optical"]["mean"] < 0.6


def test_calibration_finds_the_rooms_physics_and_check_the_drift_from_it(cli):
    warm = ["--set", "model.room=ordinary", "--set", "model.warm_up_db=0", "--set", "model.theta_rad=0.7"]
    Path("b.yaml").write_text("laser_thz: 193.4145")
    (found,) = cli("calibrate", "b.yaml", "--write", "cal.yaml", "--json", *warm).json
    for name, truth in {"compression1": 0.3, "compression2": 0.05, "dispersion_rad": -0.0015}.items():
        assert found["model"][name] == pytest.approx(truth, abs=4 * found["uncertainty"][name])
    assert (found["model"]["theta_rad"], found["model"]["knows_phase"]) == (
        pytest.approx(0.7, abs=0.04),
        True,
    )
    calm = ["--set", "model.temperature_swing_k=0", "--set", "model.temperature_offset_k=3"]
    calm += ["--set", "twin={}"]  # 3 K above the bench as it was measured, wherever in its swing that was
    drift = cli("check", "cal.yaml", "--json", *calm).json[0]["drift"]
    assert list(drift.values()) == pytest.approx([-0.18, -0.12, 0.15, 0.3], abs=0.03)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Path(run(plan("iris", SMALL), tmp_path_factory.mktemp("trained"))["session"])


@pytest.mark.parametrize(("error", "is_retrained"), [(0, False), (0.3, True)])
def test_anchors_that_miss_cost_many_rows_only_if_a_few_have_changed(
    tmp_path, monkeypatch, trained, error, is_retrained
):
    (tmp_path / "new.csv").write_text("5.1,3.5,1.4,0.2\n6.9,3.2,5.7,2.3\n")
    monkeypatch.setattr("labelm.experiment.in_light.weight_set.WeightSet.anchor_miss", lambda *_: 1.0)
    changed = {"model.input_filter.attenuation_error": error}
    summary = run(plan_new_rows(trained, tmp_path / "new.csv", changed, dry_run=True), tmp_path)
    assert ("retraining" in summary["events"]) is is_retrained
