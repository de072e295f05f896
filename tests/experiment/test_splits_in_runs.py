"""Results that a random split, a lone accuracy or a weak baseline would flatter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lab import opened, run, write_config, write_table
from labelm.config import load_config
from labelm.learning import baselines, choose_split
from labelm.lifecycle import plan_experiment
from labelm.machine import problem
from labelm.session import Session, layout
from labelm.studies.twin_scores import twin_scores
from made_up import coin_tosses, smooth, task_of

QUICK = {"training": {"repartitions": 5}, "readout": {"modes": "digital", "nodes": 12}}
IN_TIME = {"repartitions": 10, "split": "time"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def config(cli):
    def write(features, target, **blocks):
        table = write_table(Path("table.csv"), features, target)
        return write_config(Path("config.yaml"), {"task": {"file": table}} | QUICK | blocks)

    return write


@pytest.fixture
def layer(cli):
    """Writes the config of a made-up hidden layer. It is split and scored as in a run, with no bench."""

    def write(x, y, training=QUICK["training"], **task):
        rng = np.random.default_rng(1)
        nodes = np.cos(x @ rng.normal(0, 0.5, (x.shape[1], 12)) + rng.uniform(0, 6, 12))
        np.savez("layer.npz", x=x, y=y, H=nodes)
        task |= {"file": "layer.npz", "hidden": "H"}
        return write_config(Path("layer.yaml"), {"task": task, "training": training})

    return write


@pytest.fixture
def series(config, rng):
    return config(smooth(rng, 4, rows=120), smooth(rng, 1, rows=120)[:, 0], training=IN_TIME)


def only(outcome):
    assert outcome.status == 0, outcome.err
    return outcome.json[0]


def test_copies_of_coin_tosses_score_chance_unless_the_split_is_overruled(cli, layer, rng):
    task, _ = coin_tosses(rng)
    path = layer(task.features, np.where(task.target, "heads", "tails"))
    safe = only(cli("analyse", path, "--json"))
    overruled = only(cli("analyse", path, "--json", "--set", "training.split=random"))
    assert (safe["split"], overruled["split"]) == ("grouped", "random")
    assert safe["results"]["digital"]["mean"] < 0.6 < 0.7 < overruled["results"]["digital"]["mean"]
    assert safe["results"]["digital"]["independent_rows"] <= 20

    again = only(cli("replay", safe["session"], "--set", "seed=1", "--out", "again", "--json"))
    is_training = opened(again).get(layout.REPARTITIONS).is_training
    assert (is_training != opened(safe).get(layout.REPARTITIONS).is_training).any()
    assert (is_training.reshape(5, 5, 20) == is_training[:, None, :20]).all()


def test_unrelated_smooth_signals_score_no_better_than_the_mean_in_either_readout(cli, series, monkeypatch):
    def in_time(task, choice, fraction, detect):
        return choose_split(task, "time", fraction)

    both = "--set", "readout.modes=digital,optical", "--set", "readout.optical_repartitions=3"
    with monkeypatch.context() as as_an_older_release:
        as_an_older_release.setattr(problem, "choose_split", in_time)
        summary = only(cli("run", series, "--json", *both, "--set", "training.split=auto"))
    assert summary["split"] == "time"
    assert min(each["mean"] for each in summary["results"].values()) > 0.9
    assert [each["repartitions"] for each in summary["results"].values()] == [1, 1]

    # A new run would ask about this table, but a stored split is never asked about.
    assert "--set training.split=time" in cli("plan", series, "--set", "training.split=auto").err
    again = only(cli("replay", summary["session"], "--json"))
    assert (again["split"], again["reproduced"]) == ("time", True)
    assert twin_scores(opened(summary))["digital"].test_rows == 36
    assert "train_fraction" in cli("replay", summary["session"], "--set", "training.train_fraction=0.5").err
    overruled = only(cli("scan", series, "--json", "--over", "seed=0", "--set", "training.split=random"))
    assert overruled["mean"][0] < 0.5

    session = Session.read(Path(summary["session"]))
    design = session.get(layout.DESIGN)
    assert (
        design.scaling.high.tolist()
        == session.task.features[session.get(layout.REPARTITIONS)[0].training].max(axis=0).tolist()
    )
    cli("export", summary["session"], "--out", "tables")
    is_gap = pd.read_csv("tables/rows.csv")["split"] == "unused"
    assert is_gap.sum() > 5
    assert (np.isnan(session.get(layout.HIDDEN)).all(axis=1) == is_gap).all()


def test_a_quiet_tail_is_judged_by_its_own_spread(cli, config, layer, rng):
    steps = np.arange(120)
    target = np.exp(-steps / 40) * np.sin(steps)
    summary = only(cli("analyse", layer(rng.random((120, 2)), target, IN_TIME), "--json"))
    result = summary["results"]["digital"]
    errors = opened(summary).get(layout.TESTED.of("digital")).predicted[0, 84:] - target[84:]
    assert result["mean"] == pytest.approx(np.sqrt(np.mean(errors**2)) / target[84:].std())
    assert result["interval"][0] < 1 < result["interval"][1]
    flat = config(rng.random((120, 2)), np.minimum(steps, 60) + 0.5, training=IN_TIME)
    assert "one value in all test rows" in cli("plan", flat).err


@pytest.mark.parametrize("kind", ["time", "grouped", "stratified"])
def test_a_scan_scores_what_a_run_scores_under_every_split(cli, config, rng, kind):
    task = (
        task_of(smooth(rng, 3, rows=100), smooth(rng, 1, rows=100)[:, 0])
        if kind == "time"
        else coin_tosses(rng)[0]
    )
    rows = np.arange(20) if kind == "stratified" else np.arange(53)
    training = {"repartitions": 2, "split": "auto" if kind == "grouped" else kind}
    path = config(task.features[rows], task.target[rows], training=training, bench={"model": {"ideal": True}})
    summary = only(cli("run", path, "--json"))
    scan = only(cli("scan", path, "--over", "seed=0", "--json"))
    assert summary["split"] == kind
    assert scan["mean"][0] == pytest.approx(summary["results"]["digital"]["mean"], rel=1e-3)
    assert {name: each[0] for name, each in scan["baselines"].items()} == pytest.approx(summary["baselines"])


@pytest.mark.parametrize("acquire", ["all", "probe"])
def test_a_fixed_split_trains_and_scales_without_its_test_rows(config, rng, tmp_path, acquire):
    features, is_test = rng.random((40, 3)), np.arange(40) >= 30
    task = task_of(features, features.sum(axis=1), is_test=is_test)
    path = config(features, task.target, training={"acquire": acquire})
    settings = load_config(
        path, {"task.components": 2, "readout.modes": "digital,optical", "readout.nodes": 4}
    )
    other = replace(task, features=features + 9 * is_test[:, None], target=task.target + 9 * is_test)
    first, second = (opened(run(plan_experiment(settings, each), tmp_path)) for each in (task, other))
    assert (first.get(layout.DESIGN).scaling.projection == second.get(layout.DESIGN).scaling.projection).all()
    assert first.get(layout.TRAINED).weights == pytest.approx(
        second.get(layout.TRAINED).weights, rel=0.05, abs=0.5
    )
    assert (second.task.is_test == is_test).all()
    assert [each["test_rows"] for each in first.summary.as_json()["results"].values()] == [10, 10]
    assert any(
        note.startswith("10 test rows have a feature beyond") for note in second.summary.as_json()["notes"]
    )


def test_the_headline_shows_that_a_rare_class_was_not_learnt(cli, layer, rng):
    path = layer(rng.random((200, 3)), np.where(np.arange(200) % 20, "usual", "rare"))
    (headline,) = (
        line for line in cli("analyse", path, "--out", "out").out.splitlines() if "digital accuracy" in line
    )
    assert "balanced accuracy 50.0 %, not shown to beat chance" in headline
    assert "not shown to beat chance" in cli("list", "out").out


def test_class_weights_find_a_rare_class(cli, layer, rng):
    is_rare = np.arange(300) % 15 == 0
    path = layer(rng.normal(size=(300, 2)) + is_rare[:, None], np.where(is_rare, "rare", "usual"))
    plain = only(cli("analyse", path, "--json"))
    weighted = only(cli("replay", plain["session"], "--set", "training.class_weights=balanced", "--json"))
    assert plain["baselines"]["majority"] == pytest.approx(14 / 15, abs=0.02)
    gain = (
        weighted["results"]["digital"]["balanced_accuracy"] - plain["results"]["digital"]["balanced_accuracy"]
    )
    assert gain > 0.1


def test_class_weights_are_refused_without_classes(cli, series):
    assert "has no classes" in cli("plan", series, "--set", "training.class_weights=balanced").err


def test_a_baseline_that_saw_fewer_rows_says_how_many(cli, config, layer, rng, monkeypatch):
    monkeypatch.setattr(baselines, "_SVM_PAIRS", 1)
    monkeypatch.setattr(baselines, "_FEWEST_ROWS", 12)
    path = config(rng.random((30, 2)), rng.random(30))
    shown = cli("analyse", layer(rng.random((30, 2)), rng.random(30)))
    (line,) = (line for line in shown.out.splitlines() if "same rows" in line)
    assert line.count("trained on") == 1
    assert "(trained on only 12 rows), training mean" in line
    assert "SVM is trained on only 12 rows" in cli("scan", path, "--over", "seed=0").out


def test_tune_searches_the_past_and_scores_the_future(cli, config, rng):
    path = config(smooth(rng, 2, rows=100), smooth(rng, 1, rows=100)[:, 0], training=IN_TIME)
    found = only(cli("tune", path, "--set", "readout.nodes=4", "--write", "tuned.yaml", "--json"))
    assert (found["searched_rows"], found["results"]["digital"]["test_rows"]) == (60, 30)
    assert "saw no test row" in cli("plan", "tuned.yaml").out


def test_windows_share_no_value_across_the_split_and_stand_beside_the_last_value(cli, layer, rng):
    values = rng.normal(size=70).cumsum()
    summary = only(
        cli("analyse", layer(values[:, None], values, features=["y"], window=3, horizon=2), "--json")
    )
    task, design = opened(summary).task, opened(summary).get(layout.REPARTITIONS)
    table = np.column_stack([task.features, task.target])
    assert not np.intersect1d(table[design.is_training[0]], table[design.is_test[0]]).size
    missed = (values[2:] - values[:-2])[-design.is_test[0].sum() :]
    assert summary["baselines"]["last_value"] == pytest.approx(
        np.sqrt(np.mean(missed**2)) / task.target[design.is_test[0]].std()
    )
