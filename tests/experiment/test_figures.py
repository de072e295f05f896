"""What the machine must achieve on the default twins, and what it must not."""

import numpy as np
import pytest

from lab import BANKNOTE, DIGITAL, ROOT, needs_banknote, plan, run, write_table
from labelm.config import load_config
from labelm.machine import Machine, Problem, evaluate, scores_of
from labelm.studies.twin_layer import twin_simulation
from labelm.tables import load_task

PROBE = {"training.acquire": "probe", "readout.modes": "optical"}
TEN = {"training.repartitions": 10, "readout.optical_repartitions": 10}


def means(summary):
    return {mode: result["mean"] for mode, result in summary["results"].items()}


def digital_score(example, settings=()):
    """Returns the mean of 100 repartitions, on the twins' nodes as arrays."""
    file = {"task.file": str(BANKNOTE)} if example == "banknote" else {}
    config = load_config(ROOT / "configs" / f"{example}.yaml", DIGITAL | file | dict(settings))
    problem = Problem.of(config, load_task(config.task, config.seed), 100)
    return scores_of(problem, evaluate(Machine.of(config), problem, twin_simulation(config))).mean()


@pytest.mark.parametrize(
    ("example", "least"),
    [("iris", 0.94), ("wine", 0.97), pytest.param("banknote", 0.983, marks=needs_banknote)],
)
def test_the_data_sets_reach_their_digital_accuracy(example, least):
    assert digital_score(example) >= least


@pytest.mark.parametrize(("example", "least"), [("iris", 0.93), ("wine", 0.955)])
def test_the_data_sets_reach_their_accuracy_in_light_in_the_planned_time(tmp_path, example, least):
    planned = plan(example, TEN)
    summary = run(planned, tmp_path)
    assert min(means(summary).values()) >= least
    # One reading in some thousands is taken again, for a false alarm.
    assert summary["settles"] == pytest.approx(planned.cost.settles, rel=1e-3)
    assert summary["bench_seconds"] == pytest.approx(planned.cost.bench_seconds, rel=1e-3)


def test_probe_training_equalizes_the_channel_with_a_twelfth_of_the_settles(tmp_path):
    summary = run(plan("nlc", PROBE), tmp_path)
    assert means(summary)["optical"] <= 0.01
    assert summary["settles"] * 12 <= 3500 * 16 + 1500  # of measuring every training row
    assert summary["results"]["optical"]["test_rows"] == 1500


@needs_banknote
def test_probe_training_does_banknote_in_ten_minutes(tmp_path):
    summary = run(plan("banknote", PROBE), tmp_path)
    assert summary["settles"] <= 1200
    assert means(summary)["optical"] >= 0.975


def test_sixteen_nodes_lose_under_a_point():
    assert digital_score("wine", {"readout.nodes": 16}) >= digital_score("wine") - 0.01


def test_labels_that_mean_nothing_stay_at_chance_though_the_table_is_sorted_and_the_laser_drifts(tmp_path):
    table = write_table(tmp_path / "t.csv", np.random.default_rng(0).random((200, 4)), [0] * 100 + [1] * 100)
    drift = {"model.laser_drift": 0.4, "model.laser_drift_period_s": 1500, "model.rf_drift_db_per_hour": 0.5}
    fewer = {"readout.nodes": 8, "training.repartitions": 5, "readout.optical_repartitions": 5}
    summary = run(plan("table", fewer | drift | {"task.file": table}), tmp_path)
    assert list(means(summary).values()) == pytest.approx([0.5] * 2, abs=0.09)


def test_a_regression_beats_its_linear_baseline_in_both_readouts(tmp_path):
    features = np.random.default_rng(0).random((80, 3))
    table = write_table(tmp_path / "t.csv", features, 100 + np.sqrt(features[:, 0] * features[:, 1]))
    summary = run(plan("table", {"task.file": table, "training.repartitions": 1}), tmp_path)
    assert summary["results"]["optical"]["metric"] == "nrmse"
    assert max(means(summary).values()) < summary["baselines"]["linear"] / 2
