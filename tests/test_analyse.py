"""`labelm analyse`: a hidden layer that was recorded with other software."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import labelm
from labelm import InputError
from labelm.config import load_analysis
from labelm.learning import Goal, TrainingSet
from labelm.machine.rules import BuiltInRule
from labelm.machine.standardised import train_standardised
from labelm.session import Session, layout
from labelm.tables import load_task
from labelm.tables.given_arrays import task_of_arrays

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (120, 2))
Y = np.where(X[:, 0] * X[:, 1] > 0, "same", "other")
H = np.cos(2 * X @ RNG.normal(size=(2, 12)) + RNG.uniform(0, 6, 12)) + RNG.normal(0, 0.01, (120, 12))
NODES = [f"pd{number}" for number in range(1, 13)]
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "sign": Y} | dict(zip(NODES, H.T, strict=True)))
FEW = {"training": {"repartitions": 3}}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def config():
    TABLE.to_csv("layer.csv", index=False)
    Path("layer.yaml").write_text("task: {file: layer.csv, hidden: pd1..pd12}\ntraining: {repartitions: 3}\n")
    return "layer.yaml"


def read(**task):
    return load_task(load_analysis({"task": task}).task, 0)


def test_the_score_is_that_of_scikit_learns_standardised_ridge_on_the_same_splits():
    found = labelm.analyse(FEW, {"training.ridge": 30}, data=(None, Y), hidden=H)
    model = make_pipeline(StandardScaler(), RidgeClassifier(30))
    splits = Session.read(found.path).get(layout.REPARTITIONS)
    scores = [model.fit(H[s.training], Y[s.training]).score(H[s.test], Y[s.test]) for s in splits]
    assert found.tables["scores"]["score"].tolist() == pytest.approx(scores)
    assert found.summary["baselines"] == {}
    assert "versus_linear" not in found.summary["results"]["digital"]
    assert np.array_equal(found.hidden, H)
    assert not len(found.lines)


@pytest.mark.parametrize("nodes", [1, 12, 300])
@pytest.mark.parametrize("ridge", [None, 5.0])
def test_weights_are_for_the_nodes_own_units_and_see_only_the_training_rows(nodes, ridge):
    rng = np.random.default_rng(1)
    plain = np.column_stack([np.cos(X @ rng.normal(size=(2, nodes))), np.zeros(120)])
    plain[:, :-1] += rng.normal(0, 0.1, (120, nodes))
    hidden = (plain + rng.uniform(-1e3, 1e3, nodes + 1)) * 10.0 ** rng.integers(-12, 9, nodes + 1)
    target = X[:, 0] ** 2
    rows = TrainingSet(hidden[:80], target[:80])
    outputs, found = train_standardised(BuiltInRule("ridge", ridge), rows, Goal("regression"), hidden[80:])
    assert outputs == pytest.approx(found.outputs(hidden[80:]), abs=1e-6)
    assert ridge in (None, found.ridge)
    model = make_pipeline(StandardScaler(), Ridge(found.ridge)).fit(plain[:80], target[:80])
    assert found.outputs(hidden[80:]).ravel() == pytest.approx(model.predict(plain[80:]), abs=1e-6)


def test_coin_tosses_score_as_chance_with_more_nodes_than_a_table_has_columns():
    rng = np.random.default_rng(2)
    counts = rng.integers(0, 2**16, (60, 80, 80), dtype=np.uint16)
    np.savez("camera.npz", frames=counts, y=rng.choice(["heads", "tails"], 60))
    found = labelm.analyse({"task": {"file": "camera.npz", "hidden": "frames"}, **FEW})
    low, high = found.summary["results"]["digital"]["interval"]
    assert found.summary["recorded_nodes"] == 6400
    assert low < 0.5 < high


def test_with_features_the_verdict_speaks_of_the_machine():
    found = labelm.analyse(FEW, data=(X, Y), hidden=H).summary
    assert set(found["baselines"]) == {"linear", "svm", "majority", "same_rule"}
    assert found["results"]["digital"]["versus_linear"]["verdict"].startswith("The machine beats")
    useless = labelm.analyse(FEW, data=(X, X[:, 0] > 0), hidden=3 * X + 1).summary
    verdict = useless["results"]["digital"]["versus_linear"]["verdict"]
    assert "machine adds" in verdict


def test_every_form_of_a_table_gives_the_same_task():
    TABLE.to_csv("named.csv", index=False)
    TABLE.to_csv("bare.csv", index=False, header=False)
    TABLE.to_excel("book.xlsx", index=False)
    np.savez("arrays.npz", x=X, y=Y, H=H.reshape(120, 3, 4), again=H)
    np.savez("parts.npz", x=X, y=Y, first=H[:, :5], second=H[:, 5:])
    savemat("columns.mat", {"X": X.T, "y": Y == "same", "H": H.T})
    given = load_analysis({"task": {"dataset": "arrays", "hidden": NODES}}).task
    for task in (
        read(file="named.csv", hidden=NODES),
        read(file="named.csv", hidden=["pd1", "pd2 .. pd12"]),
        read(file="bare.csv", hidden="4..15"),
        read(file="book.xlsx", hidden="pd1..pd12"),
        read(file="arrays.npz", hidden="h"),
        read(file="parts.npz", hidden=["first", "second"]),
        read(file="columns.mat", hidden="H"),
        task_of_arrays((TABLE.drop(columns="sign"), Y), given, 0)[0],
        task_of_arrays((X, Y), given, 0, TABLE[NODES])[0],
    ):
        assert task.nodes == pytest.approx(H)
        assert task.features == pytest.approx(X)
        assert np.array_equal(task.target, Y == "same")


def test_no_further_array_is_taken_for_the_features(config):
    np.savez("two.npz", H=H, stacked=H.reshape(120, 2, 6), y=Y)
    np.savez("marks.npz", H=H, y=np.eye(3)[np.arange(120) % 3])
    assert read(file="two.npz", hidden="H").features.shape == (120, 0)
    marks = read(file="marks.npz", hidden="H")
    assert (len(marks.classes), marks.feature_names) == (3, ())
    assert read(file="layer.csv", hidden="pd1..pd12", features=[]).features.shape == (120, 0)


def test_the_columns_behind_the_nodes_keep_their_numbers():
    TABLE[[*NODES, "sign", "a", "b"]].to_csv("bare.csv", index=False, header=False)
    task = read(file="bare.csv", hidden="1..12", target=13, features=[15, 14])
    assert task.features == pytest.approx(X[:, ::-1])
    assert np.array_equal(task.target, Y == "same")
    with pytest.raises(InputError, match=r"column 2, which is a node"):
        read(file="bare.csv", hidden="1..12", target=13, features=[2])


def test_the_nodes_stay_with_their_rows():
    gappy = TABLE.copy()
    gappy.loc[3, "pd2"] = np.nan
    gappy.loc[5, "a"] = np.nan
    gappy.loc[7, "pd9"] = -200
    gappy.to_csv("gaps.csv", index=False)
    kept = np.delete(np.arange(120), [3, 5, 7])
    assert read(file="gaps.csv", hidden=NODES, missing=-200).nodes == pytest.approx(H[kept])

    sample = read(file="gaps.csv", hidden=NODES, missing=-200, rows=30)
    assert sample.nodes == pytest.approx(H[np.abs(X[:, 0] - sample.features[:, :1]).argmin(axis=1)])

    np.savez("split.npz", H_train=H[:90], y_train=Y[:90], H_test=H[90:], y_test=Y[90:])
    TABLE[:90].to_csv("train.csv", index=False)
    TABLE[90:].iloc[:, ::-1].to_csv("test.csv", index=False)
    for task in (
        read(file="split.npz", hidden="H"),
        read(file="train.csv", test_file="test.csv", hidden=NODES),
    ):
        assert task.nodes == pytest.approx(H)
        assert task.is_test.sum() == 30

    np.savez("series.npz", H=H, y=X[:, 0])
    series = read(file="series.npz", hidden="H", window=3, horizon=2)
    assert series.nodes == pytest.approx(H[2:-2])
    assert series.target == pytest.approx(X[4:, 0])


@pytest.mark.parametrize("rows", [None, 100])
def test_without_features_the_nodes_show_that_rows_depend_on_each_other(rows):
    repeats = np.repeat(H[:40], 5, axis=0) + np.random.default_rng(3).normal(0, 1e-4, (200, 12))
    with pytest.raises(InputError, match=r"training\.split"):
        labelm.analyse({"task": {"rows": rows}}, data=(None, np.repeat(Y[:40], 5)), hidden=repeats)
    copies = labelm.analyse(FEW, data=(None, np.tile(Y, 2)), hidden=np.tile(H, (2, 1)))
    assert copies.summary["split"] == "grouped"


@pytest.mark.parametrize("kind", ["repeats", "drift"])
def test_the_nodes_show_that_even_if_the_features_do_not(kind):
    rng = np.random.default_rng(3)
    tosses = np.repeat(rng.choice(["heads", "tails"], 12), 10)
    hidden = rng.normal(size=(120, 12)).cumsum(axis=0)
    order = np.arange(120)
    if kind == "repeats":
        hidden = np.repeat(H[:12], 10, axis=0) + rng.normal(0, 1e-3, (120, 12))
        order = rng.permutation(120)
    with pytest.raises(InputError, match=r"training\.split"):
        labelm.analyse(FEW, data=(X, tosses[order]), hidden=hidden[order])


@pytest.mark.parametrize("features", [X, None])
def test_a_slow_drift_under_classes_that_follow_each_other_is_asked_about(features):
    unrelated = np.repeat(["heads", "tails"], 60)
    drift = np.linspace(0, 1, 120)[:, None] * np.random.default_rng(4).normal(0, 0.3, 12)
    with pytest.raises(InputError, match="drift"):
        labelm.analyse(FEW, data=(features, unrelated), hidden=H + drift)
    assert labelm.analyse(FEW, data=(features, unrelated), hidden=H).summary["split"] == "random"


def test_printing_shows_the_notes_on_lost_rows_and_on_classes_that_follow_each_other():
    order = np.argsort(Y, kind="stable")
    with_gaps = np.where(np.arange(120)[:, None] < 7, np.nan, H[order])
    printed = str(labelm.analyse(FEW, data=(X[order], Y[order]), hidden=with_gaps))
    assert "7 rows" in printed and "drift" in printed
    assert "drift" not in str(labelm.analyse(FEW, data=(X, Y), hidden=H))


@pytest.mark.parametrize("target", [(Y == "same").astype(int), X[:, 0] * X[:, 1]])
def test_a_node_that_is_the_target_is_refused(target):
    with pytest.raises(InputError, match=r"node 13.*target"):
        labelm.analyse(FEW, data=(None, target), hidden=np.column_stack([H, target]))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("task.hidden=", "task.hidden"),
        ("task.hidden=pd1..pd13", "pd13"),
        ("task.hidden=a..pd12", "target"),
        ("task.hidden=[pd1, pd1..pd3]", "twice"),
        ("task={file: layer.csv, hidden: sign, target: a}", "sign"),
        ("task={file: layer.csv, hidden: pd1..pd6, target: sign}", "pd7"),
        ("task.target=pd3", "pd3"),
        ("task.features=[a, pd3]", "pd3"),
        ("task.components=2", "task.components"),
        ("model.m1=3", "bench"),
        ("readout.modes=optical", "readout"),
        ("encoding.repeat=2", "encoding"),
        ("procedure=mine.py:f", "procedure"),
    ],
)
def test_a_config_that_does_not_fit_is_refused_by_its_cause(cli, config, change, named):
    refused = cli("analyse", config, "--set", change)
    assert refused.status == 2
    assert named in refused.err
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize(
    ("hidden", "named"),
    [(H[:-1], "119"), (H + 0j, "real|complex"), (0 * H, "varies"), (np.where(H > 1, np.inf, H), "infinite")],
)
def test_nodes_that_cannot_be_scored_are_refused(hidden, named):
    with pytest.raises(InputError, match=named):
        labelm.analyse({}, data=(X, Y), hidden=hidden)
    np.savez("bad.npz", x=X, y=Y, H=hidden)
    with pytest.raises(InputError, match=named):
        read(file="bad.npz", hidden="H")


def test_commands_that_need_a_bench_refuse_it(cli, config):
    (found,) = cli("analyse", config, "--json").json
    for command in (
        ("run", config),
        ("plan", config),
        ("scan", config, "--over", "model.m1=1,2"),
        ("tune", config, "--write", "tuned.yaml"),
        ("check", config),
        ("resume", found["session"]),
        ("predict", found["session"], "layer.csv"),
    ):
        refused = cli(*command)
        assert refused.status == 2
        assert "recorded elsewhere" in " ".join(refused.err.split())


def test_a_replay_reproduces_it_and_may_train_otherwise(cli, config):
    (found,) = cli("analyse", config, "--json").json
    changes = ["--set", "seed=4", "--set", "training.rule=lda", "--set", "training.repartitions=2"]
    (anew,) = cli("analyse", config, "--json", *changes).json
    Path("layer.csv").unlink()
    assert cli("replay", found["session"], "--json").json[0]["reproduced"]
    assert cli("replay", found["session"], "--json", *changes).json[0]["results"] == anew["results"]
    assert "task.hidden" in cli("replay", found["session"], "--set", "task.hidden=pd1").err
    assert "recorded elsewhere" in " ".join(cli("predict", found["session"], config).err.split())


def test_a_replay_cannot_move_a_split_in_time():
    found = labelm.analyse({"training": {"split": "time"}}, data=(None, Y), hidden=H)
    with pytest.raises(InputError, match=r"training\.train_fraction"):
        labelm.replay(found.path, {"training.train_fraction": 0.5})


def test_a_rule_of_ones_own_gets_standardised_nodes_and_is_stored():
    Path("mine.py").write_text("from sklearn.neighbors import KNeighborsClassifier as nearest\n")
    settings = {"training.rule": "mine.py:nearest"}
    plain = labelm.analyse(FEW, settings, data=(None, Y), hidden=H)
    scaled = labelm.analyse(FEW, settings, data=(None, Y), hidden=H * 10.0 ** np.arange(-6, 6) + 3)
    assert scaled.summary["results"] == plain.summary["results"]
    assert "KNeighbors" in Session.read(plain.path).latest_code["training.rule"].text


@pytest.mark.with_report
def test_it_says_everywhere_that_it_was_recorded_elsewhere_and_shows_no_bench(cli, config):
    shown = cli("analyse", config).out
    (path,) = Path("runs").glob("*.h5")
    (entry,) = cli("list", "--json").json
    assert (entry["recorded_elsewhere"], entry["simulated"], entry["state"]) == (True, False, "complete")
    assert cli("export", path, "--archive", "all.zip").status == 0
    with zipfile.ZipFile("all.zip") as archive:
        archive.extractall("unpacked")
    methods = Path("unpacked/README.md").read_text("utf-8").partition("## Methods")[2].partition("## Col")[0]
    page = re.sub(r"(?s)<(style|svg).*?</\1>|data:[^\"]*", "", path.with_suffix(".html").read_text("utf-8"))
    for text in (shown, cli("list").out, page, methods, repr(labelm.load(path)).partition("\n")[2]):
        assert "recorded elsewhere" in text.lower()
        assert not re.findall(r"(?i)\b(?:simulated|bench|comb|laser|settles?|drift|m1|encoding\.\w+)\b", text)
    (tables,) = Path("unpacked/tables").iterdir()
    assert {file.stem for file in tables.iterdir()} == {"rows", "hidden", "scores", "weights"}
    hidden = pd.read_csv(tables / "hidden.csv")
    assert hidden.filter(like="node:").to_numpy() == pytest.approx(H)
    assert hidden["recorded_elsewhere"].all()
    assert cli("replay", f"unpacked/sessions/{path.name}", "--json").json[0]["reproduced"]
