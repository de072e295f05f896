import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lab
import labelm
from labelm.acquisition import Observer
from labelm.config import TaskConfig, load_config
from labelm.learning import Goal, TrainingSet, descent, train
from labelm.lifecycle import plan_config, plan_new_rows, run_queue
from labelm.machine import Machine, Problem, Simulation, evaluate, scores_of
from labelm.session import Session, layout
from labelm.studies.tune import tune
from labelm.tables import load_task, read_rows

INPUTS = np.random.default_rng(0).uniform(size=(50, 2))
TABLE = pd.DataFrame(INPUTS, columns=["a", "b"]).assign(
    x=lambda rows: 1e6 * (rows.a + rows.b), y=lambda rows: 1e-6 * (rows.a - rows.b)
)
QUICK = {"training": {"repartitions": 2}, "readout": {"nodes": 8}}


def config_for(folder, table=TABLE, **task):
    table.to_csv(folder / "table.csv", index=False)
    return QUICK | {"task": {"file": str(folder / "table.csv"), "target": ["x", "y"], **task}}


def scores_on_the_model(config, overrides=()):
    config = load_config(config, overrides)
    problem = Problem.of(config, load_task(config.task, 0), 2)
    bench = Simulation.of_the_model(config.bench.expected)
    return scores_of(problem, evaluate(Machine.of(config), problem, bench))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    config = config_for(folder)
    with pytest.raises(KeyboardInterrupt), lab.stepping(lab.Interrupter(120)), lab.without_reports():
        labelm.run(config, out=folder)
    return labelm.resume(next(folder.glob("*.h5")))


def test_each_output_is_scored_and_the_score_is_their_mean(results):
    pd.testing.assert_frame_equal(results.target, TABLE[["x", "y"]])
    tested = results.tables["rows"].query("split == 'test'")
    optical = results.summary["results"]["optical"]
    for name in "xy":
        error = tested[f"optical_prediction_{name}"] - tested[name]
        nrmse = np.sqrt((error**2).mean()) / TABLE[name].std(ddof=0)
        assert optical["outputs"][name]["mean"] == pytest.approx(nrmse)
        assert nrmse < 0.3
    for result in results.summary["results"].values():
        assert result["mean"] == pytest.approx(np.mean([each["mean"] for each in result["outputs"].values()]))
        assert result["same_rows"]["linear"] < 1e-3  # both targets are linear
    assert results.tables["output_scores"].output.tolist() == ["x", "y", "x", "y"]
    assert "Mean of x " in results.path.with_suffix(".html").read_text(encoding="utf-8")
    assert "mean of x " in repr(results)
    assert labelm.replay(results.path).summary["reproduced"]


@pytest.mark.parametrize("columns", [["b", "a"], ["y", "a", "b", "x"]])
def test_new_rows_get_every_output(results, tmp_path, columns):
    TABLE[columns][:12].to_csv(tmp_path / "new.csv", index=False)
    summaries = []
    plan = plan_new_rows(results.path, tmp_path / "new.csv", dry_run=True)
    run_queue([plan], tmp_path, Observer(), summaries.append, dry_run=True)
    rows = labelm.load(summaries[0].session).tables["rows"]
    for name in "xy":
        assert (rows[f"optical_prediction_{name}"] - TABLE[name][:12]).std() < 0.3 * TABLE[name].std()
    assert bool(summaries[0].results) == ("x" in columns)


def test_the_outputs_units_change_neither_the_anchors_check_nor_the_optical_score(tmp_path):
    found = []
    for table in (TABLE, TABLE.assign(x=TABLE.x / 1e12, y=TABLE.y * 1e12)):
        config = load_config(config_for(tmp_path, table, rows=20), {"readout.modes": "optical"})
        summaries = []
        run_queue([plan_config(config)], tmp_path, Observer(), summaries.append, dry_run=True)
        miss = Session.read(Path(summaries[0].session)).get(layout.USUAL_MISS.of(0))
        found.append([miss, summaries[0].results["optical"].mean])
    assert found[0] == pytest.approx(found[1], rel=1e-3)


def test_a_large_output_of_noise_does_not_choose_the_ridge():
    rng = np.random.default_rng(0)
    hidden = 0.01 * rng.standard_normal((100, 5))
    target = np.column_stack([hidden.sum(axis=1), 1e6 * rng.standard_normal(100)])
    readout = train(TrainingSet(hidden, target), Goal("regression", spread=target.std(axis=0)), "ridge", None)
    assert readout.weights[:, 0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"training.ridge": 1e-7},
        {"training.acquire": "probe"},
        {"encoding.method": "random"},
        {"encoding.method": "trained"},
        {"training.rule": "sklearn.linear_model:RidgeCV"},
        {"training.rule": "sklearn.svm:SVR"},
        {"task.window": 2, "task.horizon": 0},
    ],
    ids=str,
)
def test_the_outputs_units_change_no_score(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(descent, "_FEWEST_STEPS", 150)
    uneven = scores_on_the_model(config_for(tmp_path), settings)
    even = config_for(tmp_path, TABLE.assign(x=TABLE.x / 1e6, y=TABLE.y * 1e6))
    assert uneven == pytest.approx(scores_on_the_model(even, settings), rel=1e-3)


def test_tuning_takes_several_outputs(tmp_path):
    config = config_for(tmp_path, rows=20) | {"readout": {"nodes": 3, "modes": "digital"}}
    (tmp_path / "two.yaml").write_text(json.dumps(config), encoding="utf-8")
    tuning = tune(tmp_path / "two.yaml", tmp_path / "tuned.yaml")
    assert list(tuning.tuned.results["digital"].outputs) == ["x", "y"]


def test_windows_look_ahead_in_every_target_and_stop_at_a_gap_in_any(tmp_path):
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index == 20))
    config = TaskConfig(**config_for(tmp_path, table, window=2, features=["a", "x"])["task"])
    task = load_task(config, 0)
    ends = np.setdiff1d(range(1, 49), [19, 20, 21])
    assert task.target == pytest.approx(TABLE[["x", "y"]].to_numpy()[ends + 1], rel=1e-12, abs=0)
    assert task.last_value == pytest.approx(TABLE[["x", "y"]].to_numpy()[ends], rel=1e-12, abs=0)


def test_new_rows_without_a_header_have_their_targets_where_the_training_had(tmp_path):
    file = tmp_path / "plain.csv"
    TABLE.to_csv(file, index=False, header=False)
    config = TaskConfig(file=file, target=(4, 3))
    (tmp_path / "new.csv").write_bytes(file.read_bytes())
    new, _ = read_rows(tmp_path / "new.csv", load_task(config, 0), config)
    assert new.target.tolist() == TABLE[["y", "x"]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("changes", "task", "complaint"),
    [
        ({"y": 2.5}, {}, "'y' has the same value"),
        ({"y": "oak"}, {}, "'oak' is not a number"),
        ({}, {"target": ["x", 3]}, "listed twice"),
        ({}, {"kind": "classification"}, "one 1 among zeros"),
        ({"x": [0, 1] * 25, "y": [1, 0] * 24 + [2, 0]}, {}, "one 1 among zeros in line 50"),
    ],
)
def test_targets_that_cannot_be_outputs_are_refused(tmp_path, changes, task, complaint):
    with pytest.raises(labelm.InputError, match=complaint):
        labelm.plan(config_for(tmp_path, TABLE.assign(**changes), **task))
