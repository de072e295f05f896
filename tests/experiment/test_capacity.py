"""The capacity, against layers whose capacity is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import eval_legendre

from lab import Interrupter, stepping, write_config
from labelm.learning.capacity import capacities
from labelm.studies.scan_file import read_scan
from labelm.tasks.capacity import capacity_task

SMALL = {"task": {"dataset": "capacity", "inputs": 2, "rows": 128}, "readout": {"nodes": 8}}


def found(layer, noise=0.0, seed=0, rows=1024):
    """For a layer that is a function of three inputs."""
    rng = np.random.default_rng(seed)
    task = capacity_task(3, rows, rng)
    clean = np.column_stack(layer(*task.features.T))
    first, second = clean + noise * rng.standard_normal((2, *clean.shape))
    repeats = (second - first)[-32:] if np.any(noise) else None
    return capacities(task.features, first, task.is_test, repeats).as_result(first.shape[1]).as_json()


def legendre(degree, values):
    return eval_legendre(degree, values) * np.sqrt(2 * degree + 1)


def test_known_polynomials_count_once_each_however_they_are_mixed_and_scaled():
    def layer(a, b, c):
        made = np.array([a, b, a * c, legendre(3, b), legendre(2, a) * legendre(2, b) * c])
        return np.random.default_rng(1).normal(size=(12, 5)) @ (made * np.logspace(0, -4, 5)[:, None]) + 7

    result = found(lambda *inputs: list(layer(*inputs)))
    assert result["by_degree"] == pytest.approx([2, 1, 1, 0, 1] + [0] * 7, abs=1e-6)
    assert (result["components"], result["targets_counted"]) == (5, 5)


def test_one_node_is_shared_among_degrees_as_its_variance_is():
    # u³ = (3·P₁ + 2·P₃) / 5, whose parts have the variances 3/25 and 4/175, of 1/7.
    result = found(lambda a, b, c: [a**3], rows=4096)
    assert result["by_degree"][:3] == pytest.approx([0.84, 0, 0.16], abs=0.01)
    assert result["total"] <= 1


def test_noise_takes_its_share_of_the_capacity_and_of_the_consistency():
    noise = np.array([0.5, 0.01, 0.1, 0.1])
    result = found(lambda a, b, c: [legendre(1, a) * 2, legendre(2, b), 0 * c, 0 * c], noise, rows=4096)
    assert result["by_degree"][:3] == pytest.approx([4 / 4.25, 1, 0], abs=0.01)
    assert result["components"] == 2
    assert result["consistency"] == pytest.approx(5 / (5 + (noise**2).sum()), abs=0.025)


def test_pure_noise_and_a_dead_layer_have_no_capacity():
    results = [found(lambda a, b, c: [0 * a] * 31, 1.0, seed, rows=256) for seed in range(20)]
    assert [each["total"] for each in results] == [0] * 20
    assert sum(each["components"] for each in results) <= 1
    assert np.mean([each["consistency"] for each in results]) < 0.05
    dead = found(lambda a, b, c: [0 * a + 0.1] * 4)
    assert (dead["total"], dead["components"]) == (0, 0)


def test_more_nodes_than_rows_gain_nothing_by_chance():
    result = found(lambda a, b, c: [5 * a] + [0 * a] * 300, 0.1, rows=128)
    assert 0.95 < result["total"] <= 1


def test_four_amplitudes_give_13_targets_of_degree_1_and_2_and_no_mixing_gives_4(cli):
    document = {"task": {"dataset": "capacity", "inputs": 4}, "encoding": {"scale": "amplitude"}}
    (scan,) = cli("scan", write_config(Path("c.yaml"), document), "--over", "model.m2=0,2.18", "--json").json
    assert scan["capacity"]["components"] == [4, 13]
    assert scan["capacity"]["total"] == scan["mean"] == pytest.approx([4, 13], abs=0.03)
    assert scan["capacity"]["by_degree"][1][:10] == pytest.approx([4, 9] + [0] * 8, abs=0.03)
    assert read_scan(Path(scan["scan"])).capacity["components"].tolist() == [4, 13]
    assert "best capacity 13" in cli("list").out


def test_masks_and_ones_own_encoding_have_a_capacity(cli, monkeypatch):
    monkeypatch.setattr("labelm.learning.descent._FEWEST_STEPS", 50)
    monkeypatch.setattr("labelm.learning.descent._PASSES", 1)
    # The field is linear in the first input, so that the nodes hold it and its square.
    Path("mine.py").write_text("def encode(u, lines):\n    return 1 - u[:, :1] * (lines % 2)\n")
    path = write_config(Path("c.yaml"), SMALL)
    (scan,) = cli("scan", path, "--over", "encoding.method=mine.py:encode,random,trained", "--json").json
    own, *masks = scan["mean"]
    assert own == pytest.approx(2) and all(2 < each <= 8 for each in masks)
    (ran,) = cli("run", path, "--set", "encoding.method=mine.py:encode", "--json").json
    assert ran["capacity"]["by_degree"][:2] == pytest.approx([1, 1], abs=0.02)


def test_a_run_is_planned_resumed_replayed_listed_reported_and_exported(cli):
    path = write_config(Path("c.yaml"), SMALL)
    (planned,) = cli("plan", path, "--json").json
    assert (planned["phases"]["hidden"], planned["phases"]["repeated rows"]) == (128 * 4, 32 * 4)
    with stepping(Interrupter(300)):
        (stopped,) = cli("run", path, "--json").json
    assert cli("report", stopped["session"]).status == 0
    (resumed,) = cli("resume", stopped["session"], "--json").json
    capacity = resumed["capacity"]
    assert capacity["by_degree"][0] == pytest.approx(2, abs=0.02) and 3 < capacity["total"] <= 5
    assert 3 <= capacity["components"] <= 5 and 0.99 < capacity["consistency"] < 1
    (replayed,) = cli("replay", resumed["session"], "--json").json
    assert replayed["reproduced"] and replayed["capacity"] == capacity
    assert f"capacity {capacity['total']:.1f} of at most 8" in cli("list", "--where", "capacity>3").out
    (report,) = cli("report", resumed["session"], "--figures", "svg", "--json").json
    assert "capacity.svg" in [Path(each).name for each in report["figures"]]
    assert cli("export", resumed["session"], "--out", "csv").status == 0
    assert pd.read_csv("csv/capacity.csv")["capacity"].sum() == pytest.approx(capacity["total"])


@pytest.mark.parametrize(
    "setting",
    ["task.inputs=17", "task.rows=50", "training.acquire=probe", "readout.modes=optical", "task.target=u1"],
)
def test_what_capacity_has_no_use_for_is_refused(cli, setting):
    refused = cli("plan", write_config(Path("c.yaml"), SMALL), "--set", setting)
    assert refused.status == 2 and setting.partition("=")[0] in refused.err
