"""A user's encoding and rule, through every command."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import labelm
from lab import Interrupter, opened, stepping, without_reports, write_config, write_table
from labelm.config import load_config
from labelm.experiment.design import stored_encoder
from labelm.machine import Machine, Problem, Simulation, evaluate
from labelm.session import layout
from labelm.studies.scan_plan import plan_scan
from labelm.studies.twin_layer import twin_simulation
from labelm.studies.twin_scores import twin_scores
from labelm.tables import load_task

MINE = """
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier as Neighbours
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

def encode(u, lines): return np.exp(2j * u[:, lines % u.shape[1]])
def rule(): return RidgeClassifier(alpha=1e-5)

class Discriminant:
    def fit(self, u, y):
        self.lda = LinearDiscriminantAnalysis(n_components=1).fit(u, y)
    def encode(self, u, lines):
        return np.exp(0.05j * self.lda.transform(u) * lines)

class Unseeded:
    def fit(self, u, y):
        with open("seen", "a") as file:
            print(len(u), file=file)
        self.slopes = np.random.default_rng().normal(0, 1, (u.shape[1], 31))
    def encode(self, u, lines):
        return np.exp(1j * u @ self.slopes)

def two_masks(u, lines): return np.stack([encode(u, lines), encode(1 - u, lines) / 2], axis=1)
def loud(u, lines): return 2 * encode(u, lines)
def narrow(u, lines): return u
def among_others(u, lines): return encode(u - u.mean(axis=0), lines)
def noisy(u, lines): return np.random.rand(len(u), len(lines))
def broken(u, lines): return u[99, 99]
def scaled(): return make_pipeline(StandardScaler(), Ridge(alpha=3))
def nothing(): return 3

class Mute: pass

class Seeded:
    random_state = None
    def encode(self, u, lines): return np.full((len(u), len(lines)), self.random_state / 10)
"""


@pytest.fixture(autouse=True)
def mine(cli):
    Path("mine.py").write_text(MINE, "utf-8")
    write_config(Path("c.yaml"), {"task": {"dataset": "iris", "rows": 30}, "training": {"repartitions": 1}})


def settings(**keys):
    return [word for key, value in keys.items() for word in ("--set", f"{key.replace('_', '.')}={value}")]


def new_rows(summary):
    """The session's own test rows, as a table."""
    session = opened(summary)
    rows = session.get(layout.REPARTITIONS)[0].test
    task = session.task
    labels = np.take(task.classes, task.target[rows].astype(int))
    write_table(Path("new.csv"), task.features[rows], labels)
    lines = Path("new.csv").read_text("utf-8").splitlines()
    Path("new.csv").write_text("\n".join(lines[1:]), "utf-8")
    return rows


@pytest.mark.with_report
def test_both_are_planned_interrupted_resumed_replayed_reported_and_used_on_new_rows(cli):
    own = settings(encoding_method="mine.py:two_masks", training_rule="mine.py:rule")
    (planned,) = cli("plan", "c.yaml", *own, "--json").json
    assert (planned["masks"], planned["phases"]["hidden"]) == (2, 30 * 2 * 16)
    with stepping(Interrupter(500)), without_reports():
        (stopped,) = cli("run", "c.yaml", *own, "--json").json
    (ran,) = cli("resume", stopped["session"], "--json").json
    assert "What the rows write onto the comb" in Path(ran["report"]).read_text("utf-8")
    assert "network" in ran["baselines"]
    assert cli("replay", ran["session"], "--json").json[0]["reproduced"] is True

    session = opened(ran)
    training = session.get(layout.REPARTITIONS)[0].training
    theirs = RidgeClassifier(alpha=1e-5).fit(
        session.get(layout.HIDDEN)[training], session.task.target[training]
    )
    contrasts = theirs.coef_.T - theirs.coef_.mean(axis=0)[:, None]
    assert session.get(layout.TRAINED).weights[0] == pytest.approx(contrasts, abs=1e-6)
    rows = new_rows(ran)
    digital, optical = (session.get(layout.TESTED.of(mode)).outputs[rows] for mode in ("digital", "optical"))
    assert np.corrcoef(digital.ravel(), optical.ravel())[0, 1] > 0.97

    with without_reports():
        (predicted,) = cli("predict", ran["session"], "new.csv", "--json").json
    again = opened(predicted).get(layout.TESTED.of("optical")).outputs
    assert np.corrcoef(again.ravel(), optical.ravel())[0, 1] > 0.99


def test_an_encoder_that_learns_sees_training_rows_once_and_is_the_same_for_new_rows(cli):
    write_config(Path("c.yaml"), {"task": {"dataset": "iris", "rows": 30}, "readout": {"modes": "digital"}})
    (ran,) = cli("run", "c.yaml", *settings(encoding_method="mine.py:Unseeded"), "--json").json
    assert Path("seen").read_text().split() == ["21"]
    assert ran["results"]["digital"]["repartitions"] == 1
    rows = new_rows(ran)
    (predicted,) = cli("predict", ran["session"], "new.csv", "--json").json
    assert stored_encoder(opened(predicted)).table == pytest.approx(stored_encoder(opened(ran)).table[rows])

    Path("mine.py").write_text(Path("mine.py").read_text().replace("1j * u @", "2j * u @"))
    assert "no longer gives the fields" in cli("predict", ran["session"], "new.csv").err


def test_a_rule_that_is_not_linear_is_refused_in_light_and_works_digitally(cli):
    own = settings(training_rule="mine.py:Neighbours")
    refused = cli("run", "c.yaml", *own)
    assert (refused.status, "is not linear" in refused.err, list(Path().glob("runs/*"))) == (2, True, [])
    (ran,) = cli("run", "c.yaml", *own, *settings(readout_modes="digital"), "--json").json
    new_rows(ran)
    (predicted,) = cli("predict", ran["session"], "new.csv", "--json").json
    assert predicted["results"]["digital"]["mean"] == ran["results"]["digital"]["mean"] > 0.6
    assert (
        "is not linear" in cli("predict", ran["session"], "new.csv", *settings(readout_modes="optical")).err
    )


def test_a_pipeline_that_is_linear_goes_into_light():
    assert labelm.plan("c.yaml", {"training.rule": "mine.py:scaled"})["phases"]["optical"] == 9 * 3


@pytest.mark.parametrize(
    ("key", "name", "complaint"),
    [
        ("encoding.method", "mine.py:loud", "size 2. A filter cannot amplify"),
        ("encoding.method", "mine.py:narrow", "gives 30 × 4. Give rows × lines, here 30 × 31"),
        ("encoding.method", "mine.py:among_others", "must follow from that row alone"),
        ("encoding.method", "mine.py:noisy", "must follow from that row alone"),
        ("encoding.method", "mine.py:broken", r"mine.py, line \d+: IndexError"),
        ("encoding.method", "mine.py:Mute", "needs a method encode"),
        ("encoding.method", "mine.py:absent", "has no function or class 'absent'"),
        ("encoding.method", "absent.py:encode", "no such file"),
        ("encoding.method", "mine.py", "your own, as file.py:name"),
        ("training.rule", "mine.py:nothing", "must make a scikit-learn estimator"),
        ("training.rule", "absent_module:Rule", "No module named"),
    ],
)
def test_code_that_cannot_work_is_refused_while_planning(key, name, complaint):
    with pytest.raises(labelm.InputError, match=complaint):
        labelm.plan("c.yaml", {key: name})


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"encoding.method": "mine.py:two_masks", "encoding.masks": 3}, r"encoding\.masks"),
        ({"training.rule": "mine.py:rule", "task.target": 4}, "makes a classifier"),
        ({"encoding.method": "mine.py:Discriminant", "training.repartitions": 1000}, "over the limit"),
        ({"procedure": "absent.py:idea"}, r"absent\.py"),
        ({"task.dataset": "nlc", "task.rows": 100_000, "training.repartitions": 1000}, "rows in all"),
    ],
)
def test_code_and_settings_that_do_not_go_together_are_refused(changes, named):
    with pytest.raises(labelm.InputError, match=named):
        labelm.plan("c.yaml", changes)


def test_an_encoding_with_no_random_state_gets_the_seed():
    config = load_config(Path("c.yaml"), {"encoding.method": "mine.py:Seeded", "seed": 7})
    problem = Problem.of(config, load_task(config.task, config.seed), 1)
    assert (Machine.of(config).encoding.draft(problem, config.bench.expected).table == 0.7).all()


def test_looking_at_a_session_runs_neither_and_a_replay_needs_them_near_or_named(cli, monkeypatch):
    own = settings(encoding_method="mine.py:encode", training_rule="mine.py:rule", readout_modes="digital")
    with stepping(Interrupter(400)):
        (stopped,) = cli("run", "c.yaml", *own, "--json").json
    code = Path("mine.py").read_text()
    Path("mine.py").write_text("open('ran', 'w').close()")
    for words in (["list"], ["export", stopped["session"]]):
        assert cli(*words).status == 0
    assert twin_scores(opened(stopped)) == {}
    assert not Path("ran").exists()

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    Path("mine.py").write_text(code)
    assert "outside this folder" in cli("resume", stopped["session"]).err
    assert cli("resume", stopped["session"], *own[:4]).status == 0
    assert cli("replay", stopped["session"], *own[:4], "--json").json[0]["reproduced"] is True


@pytest.mark.parametrize(
    "changes",
    [
        {"training.ridge": 1e-6},
        {"training.ridge": "auto", "readout.nodes": 12},
        {"training.rule": "lda"},
        {"training.acquire": "probe", "task.features": [3, 4], "task.rows": 60},
        {"encoding.method": "random", "training.ridge": 1e-6},
        {"encoding.method": "mine.py:Discriminant", "training.rule": "mine.py:rule"},
    ],
    ids=lambda changes: ",".join(map(str, changes.values())),
)
def test_a_scan_tuning_and_a_dry_run_give_the_same_weights(changes):
    changes = changes | {"model.ideal": True, "readout.modes": "digital"}
    config = load_config(Path("c.yaml"), changes)
    scan = plan_scan(config, {"model.m2": [config.bench.model.m2]})
    (group,) = scan.groups
    problem = scan.problem_of(group)
    (trial,) = group.trials
    scanned = next(evaluate(trial.machine, problem, Simulation.of_the_model(trial.model))).predictor
    tuned = next(evaluate(Machine.of(config), problem, twin_simulation(config))).predictor
    ran = opened(labelm.run("c.yaml", changes).summary).get(layout.TRAINED)
    # The twins' filters get the fields in decibels, on a grid, and read through notches.
    tolerance = 2e-3 * np.abs(ran.weights).max()
    assert scanned.weights == pytest.approx(ran.weights[0], abs=tolerance)
    assert tuned.weights == pytest.approx(ran.weights[0], abs=tolerance)
    assert scanned.intercept == pytest.approx(ran.intercept[0], abs=tolerance)
