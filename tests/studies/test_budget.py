from pathlib import Path

import numpy as np
import pytest

import lab
from labelm.config import load_config
from labelm.errors import InputError
from labelm.learning import repartition
from labelm.lifecycle import plan_config
from labelm.studies import budget
from labelm.studies.budget import Budget, seconds_of
from labelm.studies.judge import Judge
from labelm.tables import load_task

ROWS = 200
IN_LIGHT = {"encoding.method": "trained", "readout.modes": "optical"}
REAL = {
    "rf": {"driver": "manual", "power_dbm": -5, "max_power_dbm": 0},
    "input_filter": {"driver": "lab:Input"},
    "readout_filter": {"driver": "lab:Readout"},
    "photodiodes": {"driver": "lab:Diodes"},
}


@pytest.fixture(autouse=True)
def few_machines(monkeypatch):
    monkeypatch.setattr(budget, "_MASKS", (1, 2))
    monkeypatch.setattr(budget, "_FEWER_NODES", ())
    monkeypatch.setattr("labelm.learning.descent._FEWEST_STEPS", 500)


@pytest.fixture
def waves(config):
    """Writes a config for two classes in stripes."""

    def write(spoilt=slice(0), **blocks):
        x = np.random.default_rng(0).random((ROWS, 2))
        y = np.cos(6 * (x[:, 0] - x[:, 1])) > 0
        y[spoilt] = ~y[spoilt]
        task = {"file": lab.write_table(Path("waves.csv"), x, y.astype(int))}
        return config(task=task, training={"split": "random", "repartitions": 1}, **blocks)

    return write


def budget_for(path, seconds, fixed):
    config = load_config(path, fixed)
    return Budget(config, load_task(config.task, config.seed), seconds, fixed)


@pytest.mark.parametrize(("text", "minutes"), [("1h", 60), ("40min", 40), ("1.5 H", 90), ("1h 30min", 90)])
def test_a_budget_is_read_as_it_is_typed(text, minutes):
    assert seconds_of(text) == 60 * minutes


@pytest.mark.parametrize("text", ["60", "1,5h", "-1h", "1m", "", "1" * 5000])
def test_an_ambiguous_budget_is_refused(text):
    with pytest.raises(InputError, match="--budget"):
        seconds_of(text)


def test_the_best_machine_keeps_the_budget_and_no_test_row_has_a_say(waves, command):
    options = ["--budget", "7min", "--set", "rf.power_dbm=-5", "--json"]
    found = command("tune", waves(), *options)
    best, *others = found["choices"]
    (papers,) = [each for each in others if each["is_the_papers"]]
    assert "mask" in best["machine"] and best["score"] > papers["score"]
    assert best["fits"] and not papers["fits"]
    run = command("run", found["config"], "--json")
    assert run["results"] == found["results"]
    assert run["bench_seconds"] <= best["longest_seconds"] <= 420
    assert "rf_level_dbm" not in Path(found["config"]).read_text("utf-8")

    spoilt = waves(spoilt=~repartition(ROWS, 0.7, 1, seed=0)[0])
    assert command("tune", spoilt, *options, "--write", "again.yaml")["choices"] == found["choices"]


def test_what_the_user_has_fixed_stays(waves, command):
    fixed = [
        "encoding.method=paper",
        "readout={nodes: 8, modes: digital}",
        "training.rule=lda",
        "encoding.repeat=2",
    ]
    printed = command("tune", waves(), "--budget", "1h", *(f"--set={each}" for each in fixed))
    tuned = load_config(Path("config-tuned.yaml"))
    assert (tuned.encoding.method, tuned.encoding.repeat, tuned.training.rule) == ("paper", 2, "lda")
    assert (tuned.readout.nodes, tuned.readout.modes) == (8, ("digital",))
    assert printed.count("the paper's machine") == 1 and "SIMULATED" in printed


def test_fewer_rows_are_tested_only_if_nothing_fits_and_the_others_train(waves, monkeypatch):
    needed_s = plan_config(load_config(waves(), IN_LIGHT)).cost.longest_seconds
    assert budget_for(waves(), needed_s, IN_LIGHT).with_rows_that_fit()[1] == {}
    short, changes = budget_for(waves(), needed_s - 5, IN_LIGHT).with_rows_that_fit()
    assert 0.7 < changes["training.train_fraction"] < 0.9 and len(short.problem.task.target) == ROWS
    with pytest.raises(InputError, match="no run fits into 0 s"):
        budget_for(waves(), 0, IN_LIGHT).with_rows_that_fit()
    monkeypatch.setattr(budget, "_MOST_ROWS", ROWS - 10)
    assert budget_for(waves(), needed_s - 5, IN_LIGHT).with_rows_that_fit()[1]["task.rows"] == ROWS - 10


def test_rows_are_sampled_if_more_training_rows_would_cost_time(waves, command):
    fixed = ["training.acquire=all", "encoding.order=[1,2]", "readout.modes=digital", "rf.power_dbm=-5"]
    found = command("tune", waves(), "--budget", "15min", "--json", *(f"--set={each}" for each in fixed))
    assert found["changes"]["task.rows"] < ROWS and "training.train_fraction" not in found["changes"]
    assert any("interval" in note for note in found["notes"])


def test_rows_are_sampled_if_few_groups_would_be_left_to_test(config):
    x = np.random.default_rng(0).random((ROWS, 2))
    table = lab.write_table(Path("t.csv"), np.column_stack([x, np.arange(ROWS) % 4]), x.sum(axis=1))
    path = config(task={"file": table, "group": 3}, training={"repartitions": 1})
    needed_s = plan_config(load_config(path, IN_LIGHT)).cost.longest_seconds
    assert list(budget_for(path, needed_s - 5, IN_LIGHT).with_rows_that_fit()[1]) == ["task.rows"]


@pytest.mark.parametrize(
    ("fixed", "methods"),
    [
        ({"training.rule": "lda"}, ["paper", "random"]),
        ({"training.acquire": "all"}, ["paper", "random"]),
        ({"encoding.repeat": 2}, ["paper"]),
    ],
)
def test_no_encoding_is_tried_that_would_ignore_a_fixed_key(waves, fixed, methods):
    assert budget_for(waves(), 3600, fixed)._methods() == methods


def test_a_machine_that_cannot_be_judged_is_not_chosen(waves):
    short = budget_for(waves(), 3600, IN_LIGHT | {"task.components": 2})
    judge = Judge(short.config, short.problem.task.take(np.arange(2)), None, lambda *_: None)
    with pytest.raises(InputError, match=r"task\.components"):
        short.best_choices(judge)


def test_a_setting_that_a_run_would_refuse_loses_to_any_other(waves):
    whole = budget_for(waves(), 3600, {})
    judge = Judge(whole.config, whole.problem.task, None, lambda *_: None)
    assert judge.is_clearly_better({}, {"task.components": 3})
    assert not judge.is_clearly_better({"task.components": 3}, {})


def test_what_refuses_every_machine_is_named_and_no_rows_are_cut_for_it(waves):
    fixed = {"encoding.method": "paper", "encoding.order": [1, 1]}
    with pytest.raises(InputError, match=r"encoding\.order"):
        budget_for(waves(), 3600, fixed).with_rows_that_fit()


def test_a_users_own_machine_is_kept_and_only_its_readout_is_chosen(waves):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "from sklearn.linear_model import RidgeClassifier as rule\n"
        "def encode(u, lines): return np.exp(1j * u * lines)\n"
    )
    own = {"encoding.method": "mine.py:encode", "training.rule": "mine.py:rule", "task.components": 1}
    whole = budget_for(waves(), 3600, own | {"task.rows": 20, "rf_level_dbm": -5})
    choices = whole.best_choices(Judge(whole.config, whole.problem.task, None, lambda *_: None))
    assert sorted(each.machine for each in choices) == [
        "your own encoding, 1 principal component, your own rule, 31 nodes weighted on the PC",
        "your own encoding, 1 principal component, your own rule, read out in light",
    ]


def test_a_machine_of_few_settles_owns_up_to_its_last_step(waves):
    assert "last step on the PC" in budget._in_words(load_config(waves(), IN_LIGHT | {"readout.settles": 1}))


def test_an_uncalibrated_bench_gets_no_machine_that_it_would_refuse(waves, command):
    found = command("tune", waves(bench=REAL), "--budget", "10min", "--set", "rf.power_dbm=-5", "--json")
    assert not any("trained" in each["machine"] for each in found["choices"])
    assert plan_config(load_config(Path(found["config"]))).refusal_of_a_real_run is None
    assert any("labelm calibrate" in note for note in found["notes"])
