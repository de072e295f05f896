"""The matched controls, the paired difference and its verdict."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from common import run_scan
from sklearn.linear_model import LinearRegression

import labelm
from labelm.config import Config
from labelm.learning import Goal
from labelm.learning.dependence import INDEPENDENT, Dependence
from labelm.learning.differences import paired_difference, verdict
from labelm.machine import Machine, Problem
from labelm.machine.controls import control, no_mixing, no_mixing_is_new
from labelm.results import Result, Versus
from labelm.session import Session, layout
from labelm.studies.scan_plan import plan_scan
from labelm.tables import load_task
from labelm.wording import verdict_lines

TWO = Goal("classification", 2)
QUICK = {"training": {"repartitions": 2}, "readout": {"modes": "digital", "nodes": 16}}


def difference(goal, target, predicted, other, dependence=INDEPENDENT, times=1):
    rows = [np.arange(len(target))] * times
    return paired_difference(goal, target, rows, [predicted] * times, [other] * times, dependence)


def wrong_at(rows, count=200):
    return np.isin(np.arange(count), rows) * 1.0


def test_rows_that_both_get_wrong_add_no_doubt_and_rows_that_agree_leave_some():
    target = np.zeros(200)
    alone = difference(TWO, target, wrong_at([]), wrong_at(range(12)))
    shared = difference(TWO, target, wrong_at(range(100, 160)), wrong_at([*range(12), *range(100, 160)]))
    assert alone.difference == pytest.approx(0.06) and alone.lead("accuracy") == 1
    assert shared.interval == pytest.approx(alone.interval)
    # Bonett and Price's formula, for 12 rows won and none lost.
    won, lost = 13 / 202, 1 / 202
    half = 1.96 * np.sqrt((won + lost - (won - lost) ** 2) / 202)
    assert alone.interval == pytest.approx((won - lost - half, won - lost + half), abs=5e-4)
    tie = difference(TWO, target, target, target)
    assert tie.interval[0] < -0.01 and tie.interval[1] > 0.01


def test_neither_repartitions_nor_copies_narrow_the_difference():
    target, other = np.zeros(200), wrong_at(range(20))
    once = difference(TWO, target, target, other)
    assert difference(TWO, target, target, other, times=30).interval == pytest.approx(once.interval)
    assert difference(TWO, target, target, other, Dependence(np.arange(200) // 20)).lead("accuracy") == 0


@pytest.mark.parametrize("spreads", [(1, 1), (0.3, 1)])
def test_the_interval_of_two_errors_holds_their_true_difference(spreads):
    rng = np.random.default_rng(0)
    truth = np.sqrt(5 / 3) * (spreads[0] - spreads[1])  # of Student's errors with 5 degrees of freedom
    held = 0
    for _ in range(200):
        errors = rng.standard_t(5, (2, 60)) * np.array(spreads)[:, None]
        low, high = difference(Goal("regression"), np.zeros(60), *errors).interval
        held += low <= truth <= high
    assert held >= 186


def run(config, target):
    features = np.random.default_rng(0).uniform(size=(80, 2))
    return labelm.run(QUICK | config, data=(features, target(*features.T)), out="runs"), features


def test_the_controls_are_the_rule_and_the_mean_on_the_machines_own_rows(cli):
    Path("rule.py").write_text("from sklearn.linear_model import LinearRegression\n")
    config = {"training": {"repartitions": 1, "rule": "rule.py:LinearRegression"}}
    results, features = run(config, lambda a, b: (a - 0.5) * (b - 0.5))
    session = Session.read(results.path)
    target = session.task.target
    first = session.get(layout.REPARTITIONS)[0]
    line = LinearRegression().fit(features[first.training], target[first.training])
    guesses = {"same_rule": line.predict(features[first.test]), "mean": target[first.training].mean()}
    baselines = results.summary["baselines"]
    for name, guess in guesses.items():
        assert baselines[name] == pytest.approx(
            np.sqrt(np.mean((guess - target[first.test]) ** 2)) / target.std()
        )
    assert baselines["network"] < 0.2
    result = results.summary["results"]["digital"]
    assert result["versus_linear"]["difference"] == pytest.approx(result["mean"] - baselines["linear"])
    assert result["versus_linear"]["verdict"] == "The machine beats the best linear rule on these rows."
    assert baselines["no_mixing"] == pytest.approx(baselines["same_rule"])
    assert "mixing" not in repr(results)


def test_the_digital_network_is_no_straw_man_on_a_nearly_linear_task():
    config = Config.model_validate({"task": {"dataset": "nlc", "rows": 1000}})
    problem = Problem.of(config, load_task(config.task, 0), 1)
    (predicted,) = control("network", Machine.of(config), problem, list(problem.repartitions), 31)
    assert np.mean(predicted != problem.task.target[problem.repartitions[0].test]) < 0.02


def test_the_machine_gets_no_credit_for_a_rule_that_is_not_linear(cli):
    Path("rule.py").write_text("from sklearn.neighbors import KNeighborsRegressor as Near\n")
    features = np.random.default_rng(0).uniform(size=(120, 2))
    config = {"training": {"repartitions": 2, "rule": "rule.py:Near"}}
    results = labelm.analyse(config, data=(features, np.cos(6 * features[:, 0])), hidden=features**2)
    assert "not shown to beat its own rule without the optics" in repr(results)


def test_a_rule_that_suits_the_nodes_alone_costs_only_its_control(cli):
    Path("rule.py").write_text(
        "from sklearn import decomposition, linear_model, pipeline\n"
        "def rule():\n"
        "    return pipeline.make_pipeline(decomposition.PCA(5), linear_model.LinearRegression())\n"
    )
    results, _ = run({"training": {"repartitions": 2, "rule": "rule.py:rule"}}, lambda a, b: a + b)
    assert "network" in results.summary["baselines"] and "same_rule" not in results.summary["baselines"]
    assert any("same_rule is left out" in note for note in results.summary["notes"])
    assert "does better" in results.summary["results"]["digital"]["versus_linear"]["verdict"]


PRODUCT = (
    "import numpy as np\n"
    "def encode(u, lines):\n"
    "    return np.sqrt(0.5 + (u[:, :1] - 0.5) * (u[:, 1:] - 0.5) * (lines == 7))\n"
)


def test_a_hidden_layer_that_the_computer_writes_as_powers_is_not_the_lights(cli):
    Path("mine.py").write_text(PRODUCT)
    results, _ = run({"encoding": {"method": "mine.py:encode"}}, lambda a, b: (a - 0.5) * (b - 0.5))
    baselines = results.summary["baselines"]
    result = results.summary["results"]["digital"]
    assert baselines["no_mixing"] < 0.05 and baselines["linear"] > 0.9
    assert result["versus_no_mixing"]["difference"] == pytest.approx(result["mean"] - baselines["no_mixing"])
    assert "not shown to beat its own rule without mixing" in result["versus_linear"]["verdict"]
    assert "light" not in " ".join([*verdict_lines(Result(**result)), *results.summary["notes"]])
    assert "same rule without mixing 0.0" in repr(results)


def test_a_scans_control_is_the_ideal_machine_without_its_second_modulator():
    config = Config.model_validate({"task": {"dataset": "narma10"}})  # so many rows that λ hardly counts
    scan = run_scan(plan_scan(config, {"encoding.scale": ["power", "db"], "model.m2": [0.0]}))
    assert scan.mean[1] > 1.1 * scan.mean[0]
    assert scan.baselines["no_mixing"] == pytest.approx(scan.mean, rel=0.005)
    assert "no_mixing" not in scan.shown_baselines
    assert "no_mixing" in replace(scan, baselines=scan.baselines | {"linear": 2 * scan.mean}).shown_baselines


@pytest.mark.parametrize("rule", ["ridge", "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"])
def test_phases_alone_leave_the_control_only_the_commonest_class(rule):
    settings = {"task": {"dataset": "wine"}, "encoding": {"method": "random"}, "training": {"rule": rule}}
    config = Config.model_validate(settings)
    machine = Machine.of(config)
    problem = Problem.of(config, load_task(config.task, 0), 1)
    first = problem.repartitions[0]
    encoder = machine.encoding.draft(problem, config.bench.expected)
    (predicted,) = no_mixing(machine, problem, [first], [encoder])
    assert set(predicted) == {np.bincount(problem.task.target[first.training].astype(int)).argmax()}
    assert not no_mixing_is_new(machine, problem, encoder)


BETTER = Versus(difference=0.1, interval=(0.05, 0.15))
LEVEL = Versus(difference=0.0, interval=(-0.05, 0.05))
WORSE = Versus(difference=-0.1, interval=(-0.15, -0.05))


@pytest.mark.parametrize("linear", [BETTER, LEVEL, WORSE])
@pytest.mark.parametrize("unmixed", [BETTER, LEVEL, WORSE])
def test_a_plain_win_takes_both_differences_and_own_code_is_never_called_light(linear, unmixed):
    differences = {"linear": linear, "no_mixing": unmixed}
    is_plain_win = "beats the best linear rule on" in verdict(differences, "accuracy", speaks_of_light=True)
    assert is_plain_win == (linear is BETTER and unmixed is BETTER)
    assert "light" not in verdict(differences, "accuracy", speaks_of_light=False)


@pytest.mark.parametrize(("metric", "gain"), [("accuracy", 0.1), ("nrmse", -0.1)])
def test_a_win_with_no_control_is_shown_with_a_doubt(metric, gain):
    def shown(difference):
        versus = {"difference": difference, "interval": (difference - 0.05, difference + 0.05), "verdict": ""}
        return verdict_lines(Result(metric=metric, mean=0.5, interval=(0, 1), versus_linear=versus))[1]

    assert "may be the computer's" in shown(gain)
    assert not shown(0.0) and not shown(-gain)


def test_layers_that_are_not_one_for_each_repartition_are_refused(cli):
    Path("mine.py").write_text(
        "from labelm import parts\n"
        "def machine(bench):\n"
        "    layer = parts.measure_task(bench, parts.fit_encoders(bench))[0]\n"
        "    parts.score(bench, [bench.task.target] * 2, layers=[layer])\n"
    )
    with pytest.raises(labelm.InputError, match=r"`layers`.*\[layer\] \* 2"):
        run({"procedure": "mine.py:machine"}, lambda a, b: a + b)
