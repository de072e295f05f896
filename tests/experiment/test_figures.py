"""What the machine must achieve on the default twins, and what it must not."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from lab import DIGITAL, needs_banknote, opened, plan, replay, run, write_table

PROBE = {"training.acquire": "probe", "readout.modes": "optical"}
TEN = {"training.repartitions": 10, "readout.optical_repartitions": 10}


def means(summary):
    return {mode: result["mean"] for mode, result in summary["results"].items()}


@pytest.mark.parametrize(
    ("example", "digital", "optical"),
    [
        ("iris", 0.94, 0.93),
        ("wine", 0.97, 0.955),
        pytest.param("banknote", 0.983, 0.975, marks=needs_banknote),
    ],
)
def test_the_data_sets_reach_their_accuracy_in_the_planned_time(tmp_path, example, digital, optical):
    planned = plan(example, {"readout.optical_repartitions": 5 if example == "banknote" else 20})
    summary = run(planned, tmp_path)
    assert means(summary)["digital"] >= digital
    assert means(summary)["optical"] >= optical
    # One reading in some thousands is taken again, for a false alarm.
    assert summary["settles"] == pytest.approx(planned.cost.settles, rel=1e-3)
    assert summary["bench_seconds"] == pytest.approx(planned.cost.bench_seconds, rel=1e-3)
    assert replay(opened(summary))["reproduced"] is True


def test_probe_training_equalizes_the_channel_with_a_twelfth_of_the_settles(tmp_path):
    summary = run(plan("nlc", PROBE), tmp_path)
    assert means(summary)["optical"] <= 0.01
    assert summary["settles"] * 12 <= plan("nlc", {"readout.modes": "optical"}).cost.settles
    assert summary["results"]["optical"]["test_rows"] == 1500


@needs_banknote
def test_probe_training_does_banknote_in_ten_minutes(tmp_path):
    summary = run(plan("banknote", PROBE), tmp_path)
    assert summary["settles"] <= 1200
    assert means(summary)["optical"] >= 0.975


def test_sixteen_nodes_take_eight_settles_a_row_and_lose_under_a_point(tmp_path):
    settings = DIGITAL | {"training.repartitions": 30}
    full, few = (run(plan("wine", settings | {"readout.nodes": nodes}), tmp_path) for nodes in (31, 16))
    assert means(few)["digital"] >= means(full)["digital"] - 0.01
    assert few["settles"] <= (178 * 8 * 1.02 + 20) * 1.03
    assert opened(few).contents["hidden/power"].shape == (178, 16)


def test_with_shuffled_labels_both_readouts_fall_to_chance(tmp_path):
    features, target = load_iris(return_X_y=True)
    table = write_table(tmp_path / "t.csv", features, np.random.default_rng(0).permutation(target))
    summary = run(plan("table", TEN | {"task.file": table}), tmp_path)
    assert list(means(summary).values()) == pytest.approx([1 / 3] * 2, abs=0.09)


def test_a_drifting_laser_does_not_give_away_the_classes_of_a_sorted_table(tmp_path):
    table = write_table(tmp_path / "t.csv", np.random.default_rng(0).random((200, 4)), [0] * 100 + [1] * 100)
    drift = {"model.laser_drift": 0.4, "model.laser_drift_period_s": 6000, "model.rf_drift_db_per_hour": 0.5}
    summary = run(plan("table", TEN | drift | {"task.file": table}), tmp_path)
    assert list(means(summary).values()) == pytest.approx([0.5] * 2, abs=0.09)


def test_a_regression_beats_its_linear_baseline_in_both_readouts(tmp_path):
    features = np.random.default_rng(0).random((150, 3))
    table = write_table(tmp_path / "t.csv", features, 100 + np.sqrt(features[:, 0] * features[:, 1]))
    summary = run(plan("table", {"task.file": table, "training.repartitions": 5}), tmp_path)
    assert summary["results"]["optical"]["metric"] == "nrmse"
    assert max(means(summary).values()) < summary["baselines"]["linear"] / 2
