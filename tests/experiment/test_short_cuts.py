"""Probes and the optical readout on imperfect benches, and each remedy against drift."""

import re
from dataclasses import replace

import numpy as np
import pytest
from other_bench import DESIGN_BENCHES, using

from lab import DIGITAL, SMALL, Interrupter, Moment, carry_on, opened, plan, replay, run, write_table
from labelm.errors import LabelmError
from labelm.learning import fit_ridge
from labelm.learning.light_noise import light_penalty, output_noise
from labelm.lifecycle import plan_new_rows
from labelm.machine.probes import Form, fit_probes
from labelm.optics.noise import Noise
from labelm.parts import HiddenLayer
from labelm.reports import write_report
from labelm.session import Session, layout
from labelm.twins import Light

IN_LIGHT = {"training.acquire": "probe", "readout.modes": "optical"}
STILL_ERROR = 0.045  # of `smooth`, on a still bench


@pytest.fixture(scope="module")
def smooth(tmp_path_factory):
    """Returns the settings of a regression that the machine can learn almost exactly."""
    features = np.random.default_rng(0).random((600, 3))
    target = np.sqrt(features[:, 0] * features[:, 1]) - features[:, 2]
    table = write_table(tmp_path_factory.mktemp("smooth") / "t.csv", features, target)
    return IN_LIGHT | {"task.file": table, "task.rows": 300, "encoding.repeat": 2}


def error_in_light(summary):
    return summary["results"]["optical"]["mean"]


def amplified_nodes(rng):
    """Returns 200 rows and their nodes, behind a filter that gives 33 dB for 30 and a saturated amplifier."""
    transmission = rng.uniform(0.001, 1, (200, 3))
    share = np.array([0.3, 0.2, 0.25])
    passed = transmission**1.1
    mixing = rng.normal(size=(4, 12)) + 1j * rng.normal(size=(4, 12))
    fields = np.column_stack([np.ones(200), np.sqrt(passed)]) @ mixing
    light = 0.25 + passed @ share
    return Form(transmission, share), np.abs(fields) ** 2 / (0.3 + 0.7 * light[:, None])


def test_the_fit_holds_behind_a_saturated_amplifier_and_a_filter_that_attenuates_too_much():
    form, nodes = amplified_nodes(np.random.default_rng(0))
    assert fit_probes(form, np.arange(30), nodes[:30]).hidden == pytest.approx(nodes, abs=1e-4)


def test_the_fit_finds_each_nodes_noise_and_leaves_out_a_spoilt_row():
    rng = np.random.default_rng(1)
    form, nodes = amplified_nodes(rng)
    sigma = np.geomspace(0.01, 0.1, 12)
    measured = nodes[:100] + sigma * rng.standard_normal((100, 12))
    measured[7] *= 0.7
    assert np.sqrt(fit_probes(form, np.arange(100), measured).variance) == pytest.approx(sigma, rel=0.25)


def test_weights_for_light_bear_the_noise_of_the_two_sums():
    rng = np.random.default_rng(0)
    wanted = rng.standard_normal((500, 1))
    hidden = 0.03 * (1 + wanted * rng.normal(0, 0.01, 30))
    noise = Noise(relative=0.01, floor=0.0)
    by_node = np.diag((noise.sigma(hidden) ** 2).sum(axis=0))

    def error(penalty):
        readout = fit_ridge(hidden, wanted, 0.0, penalty)
        halves = [hidden @ np.maximum(sign * readout.weights, 0) for sign in (1, -1)]
        assert output_noise(hidden, readout.weights, noise) == pytest.approx(
            0.01 * np.hypot(*halves).mean(), 0.01
        )
        return np.mean((readout.outputs(hidden) - wanted) ** 2 + 0.01**2 * np.hypot(*halves) ** 2)

    assert error(by_node + light_penalty(hidden, wanted, by_node, 0.01)) < 0.85 * error(by_node)


def test_noise_alone_does_not_end_the_short_cut(tmp_path):
    settings = {"training.acquire": "probe", "model.noise_relative": 0.02, "averaging": 1}
    summary = run(plan("iris", DIGITAL | settings), tmp_path)
    assert summary["computed_rows"] >= 45
    assert summary["results"]["digital"]["mean"] > 0.85


def test_a_form_that_costs_the_outputs_far_more_than_noise_is_given_up(tmp_path, smooth, monkeypatch):
    at = HiddenLayer.at

    def with_errors(layer, drift, rows):
        return at(layer, drift, rows) * (1 + 0.1 * np.cos(np.outer(rows + 1, range(layer.reader.columns))))

    monkeypatch.setattr(HiddenLayer, "at", with_errors)
    summary = run(plan("table", smooth | {"task.rows": 70}), tmp_path)
    assert summary["computed_rows"] == 0
    assert "every training row was measured" in " ".join(summary["notes"])


def test_a_feature_that_is_lost_in_the_noise_goes_to_a_lit_line(tmp_path):
    truth = replace(DESIGN_BENCHES["plain"], m1=8.42)  # a zero of J₂
    settings = truth.told | DIGITAL | {"task.rows": 15, "encoding.repeat": 1, "training.repartitions": 1}
    with using(truth):
        moved = run(plan("iris", settings), tmp_path)
        kept = run(plan("iris", settings | {"encoding.may_move": False}), tmp_path)
    assert -2 not in opened(moved).get(layout.DESIGN).lines
    assert "strongest lines" in " ".join(moved["notes"])
    assert opened(kept).get(layout.DESIGN).lines.ravel().tolist() == [-2, -1, 0, 1]
    assert "On faint lines, with this share of the comb's power: sepal length" in " ".join(kept["notes"])


def test_a_narrow_comb_is_reported_as_found_and_its_dark_nodes_are_not_read(tmp_path):
    planned = plan("iris", SMALL | {"twin.m1": 3, "encoding.repeat": 4, "encoding.may_move": False})
    with pytest.raises(LabelmError, match="Interrupted"):
        run(planned, tmp_path, Interrupter(250))
    (path,) = tmp_path.glob("*.h5")
    expected_steps = Session.read(path).get(layout.EXPECTED_STEPS)[0]
    summary = carry_on(path)
    session = opened(summary)

    nodes = session.get(layout.DESIGN).nodes
    assert 15 <= len(nodes) <= 21  # J_k(3 + 2.18)² is under 1e-4 from k = 10
    assert session.log.done["hidden"] == 30 * ((len(nodes) + 1) // 2)
    assert expected_steps == pytest.approx(
        summary["settles"] - 40, abs=30
    )  # the resume opens the bench again
    assert "of the comb's power: sepal length (cm) (0." in " ".join(summary["notes"])  # on lines −8…−5
    assert replay(session)["reproduced"] is True
    report = write_report([path]).path.read_text("utf-8")
    assert float(re.search(r"m1 is ([\d.]+),", report)[1]) == pytest.approx(3, abs=0.02)
    (tmp_path / "new.csv").write_text("5.1,3.5,1.4,0.2\n")
    new = opened(run(plan_new_rows(path, tmp_path / "new.csv", dry_run=True), tmp_path))
    assert new.get(layout.DESIGN).nodes.tolist() == nodes.tolist()


@pytest.mark.parametrize(("m1", "nodes"), [(5.4, 24), (7.87, 31)])
def test_a_calibrated_comb_s_dark_nodes_are_not_planned(tmp_path, m1, nodes):
    planned = plan("iris", SMALL | DIGITAL | {"model.m1": m1, "model.calibrated": True})
    assert len(planned.rehearsed.get(layout.DESIGN).nodes) == nodes
    assert run(planned, tmp_path)["settles"] == planned.cost.settles


def test_probes_are_carried_to_the_state_that_the_amplifiers_warm_up_to(tmp_path, smooth):
    """It fails if the rows are not carried, and if the bench is held as it was when cold."""
    summary = run(plan("table", smooth | {"model.warm_up_db": 0.3, "model.warm_up_time_s": 80}), tmp_path)
    assert summary["computed_rows"] == 180
    assert error_in_light(summary) < 1.4 * STILL_ERROR


def test_anchors_are_carried_on_a_bench_that_moves(tmp_path, smooth):
    drifting = {"model.rf_drift_db_per_hour": 1, "rf.trim_db": 0, "faults.drift_db": 0.2}
    summary = run(
        plan("table", smooth | drifting | {"task.rows": 600, "training.train_fraction": 0.3}), tmp_path
    )
    assert summary["comb_drift_db"] > 0.1
    assert error_in_light(summary) < 2 * STILL_ERROR


def test_weights_are_trained_again_for_a_bench_that_cannot_be_held(tmp_path, smooth, monkeypatch):
    power = Light.power
    moment = Moment("response", 5)

    def after_a_step(light):
        light.room.nudge = np.array([0.1, 0.1, 0, 0]) * moment.is_on
        return power(light)

    monkeypatch.setattr(Light, "power", after_a_step)
    summary = run(plan("table", smooth | {"rf.trim_db": 0}), tmp_path, moment)
    assert error_in_light(summary) < 1.5 * STILL_ERROR
