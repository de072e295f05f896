"""Masks, from the config to the report. Training is cut short here; benchmarks/masks.py has the figures."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from common import run_scan

from lab import Interrupter, Moment, carry_on, emulator, opened, plan, replay, run, write_config, write_table
from labelm.acquisition import Recording, Station
from labelm.config import load_config, override
from labelm.errors import InputError
from labelm.experiment.design import checked_model, last_check, stored_encoder
from labelm.experiment.design.model_check import _at_baseline
from labelm.learning import Goal, descent
from labelm.lifecycle import UnfinishedError, describe, plan_experiment, plan_files, plan_new_rows
from labelm.machine import Machine, Problem, evaluate, mask_encodings, scores_of
from labelm.optics import LINES, NODES, Filter, Notches, Setting, Settings, Survey
from labelm.reports import leave_report
from labelm.reports.tables import session_tables
from labelm.session import Session, layout
from labelm.session.records import flatten
from labelm.studies.estimator import CombTransformer
from labelm.studies.judge import Judge
from labelm.studies.scan_plan import plan_scan
from labelm.studies.twin_layer import twin_simulation
from labelm.tables import load_task

TRAINED = {"encoding.method": "trained"}
IN_LIGHT = {"readout.modes": "optical"}
RANDOM = {"encoding.method": "random", "encoding.masks": 2, "training.repartitions": 2}


@pytest.fixture(autouse=True, scope="module")
def short_training():
    with mock.patch.multiple(descent, _FEWEST_STEPS=200, _PASSES=1):
        yield


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """No linear rule tells these classes apart."""
    folder = tmp_path_factory.mktemp("masks")
    features = np.random.default_rng(0).uniform(0.3, 1, (120, 2)) * np.random.default_rng(1).choice(
        [-1, 1], (120, 2)
    )
    file = write_table(folder / "xor.csv", features, np.where(features.prod(axis=1) > 0, "like", "unlike"))
    return write_config(folder / "xor.yaml", {"task": {"file": file}})


@pytest.fixture(scope="module")
def trained(table):
    return run(plan_files([table], TRAINED)[0], table.parent)


def means(summary):
    return {mode: result["mean"] for mode, result in summary["results"].items()}


def masks_of(summary, number=0):
    return flatten("", stored_encoder(opened(summary), number))


def assert_same(first, second):
    assert first.keys() == second.keys()
    for key in first:
        np.testing.assert_array_equal(first[key], second[key], key)


def test_a_trained_mask_learns_with_no_training_row_measured(trained):
    session = opened(trained)
    assert min(means(trained).values()) > 0.95 and trained["baselines"]["linear"] < 0.8
    is_training = session.get(layout.REPARTITIONS).is_training
    assert len(is_training) == 1
    np.testing.assert_array_equal(np.isnan(session.contents["hidden/power"][:, 0]), is_training[0])


def test_every_result_owns_up_to_the_computers_part(trained):
    lines = len(stored_encoder(opened(trained), 0).masks.lines)
    assert trained["digital_parameters"] == (2 + 1 + 1) * lines and trained["hidden_units"] == 31
    assert all(result["same_rows"]["network"] > 0.95 for result in trained["results"].values())
    page = leave_report(Path(trained["session"])).read_text(encoding="utf-8")
    assert all(text in page for text in ("linear map before the optics", "digital network", 'id="masks"'))


def test_a_plan_a_resume_and_a_replay_train_no_mask(table, trained, tmp_path):
    with mock.patch.object(descent, "gradient", side_effect=AssertionError):
        job = plan_files([table], TRAINED)[0]
        assert describe(job)["digital_parameters"] == trained["digital_parameters"]
    assert job.cost.settles == pytest.approx(trained["settles"], rel=0.05)
    with pytest.raises(UnfinishedError) as stopped:
        run(job, tmp_path, Interrupter(200))
    with mock.patch.object(mask_encodings, "learn_masks", side_effect=AssertionError):
        resumed = carry_on(stopped.value.session.path)
        assert replay(opened(resumed))["reproduced"]
    assert min(means(resumed).values()) > 0.95
    assert_same(masks_of(resumed), masks_of(trained))


def test_each_repartition_has_masks_that_none_of_its_test_rows_can_change(table, tmp_path):
    twice = {"training.repartitions": 2, "readout.optical_repartitions": 2}
    config = load_config(table, TRAINED | IN_LIGHT | twice)
    task = load_task(config.task, 0)
    summary = run(plan_experiment(config, task), tmp_path)
    assert means(summary)["optical"] > 0.95 and summary["results"]["optical"]["repartitions"] == 2
    session = opened(summary)
    repartitions = session.get(layout.REPARTITIONS)
    row = np.flatnonzero(repartitions.is_training[0] & ~repartitions.is_training[1])[0]
    features, target = task.features.copy(), task.target.copy()
    features[row], target[row] = 50, 1 - target[row]
    changed = Problem(replace(task, features=features, target=target), Goal.of(task), repartitions)
    model = checked_model(Station(Recording(session)), last_check(session))
    first, second = (flatten("", each) for each in Machine.of(config).encoders(changed, model, NODES, 1.0))
    assert_same(masks_of(summary, 1), second)
    assert (masks_of(summary)["/masks/phase_rad"] != first["/masks/phase_rad"]).any()


def test_shuffled_labels_fall_to_chance(table):
    config = load_config(table, TRAINED | {"training.train_fraction": 0.3})
    task = load_task(config.task, 0)
    problem = Problem.of(config, replace(task, target=np.random.default_rng(0).permutation(task.target)), 1)
    (score,) = scores_of(problem, evaluate(Machine.of(config), problem, twin_simulation(config)))
    assert score == pytest.approx(0.5, abs=0.107)  # the 95 % interval of 84 coin tosses


def test_a_model_that_misses_the_bench_is_fitted_to_it(table, tmp_path):
    other = {
        "model.input_filter.reversed_phase": True,
        "model.theta_rad": 0.5,
        "model.phase_ripple_rad": 0.15,
    }
    summary = run(plan_files([table], TRAINED | IN_LIGHT | other)[0], tmp_path)
    before, after = (opened(summary).get(layout.MODEL_CHECK.of(number)) for number in (0, 1))
    assert not before.accepted and after.error < 0.01
    assert means(summary)["optical"] > 0.95


COARSE_FILTER = {"twin.input_filter.step_db": 2.5, "readout.modes": "digital"}


@pytest.mark.usefixtures("no_fit")
def test_a_model_that_misses_the_nodes_gives_the_rows_if_their_outputs_hold(table, tmp_path):
    summary = run(plan_files([table], TRAINED | COARSE_FILTER)[0], tmp_path)
    assert not opened(summary).get(layout.MODEL_CHECK.of(1)).accepted
    assert any("moves the outputs by" in note for note in summary["notes"])
    assert summary["computed_rows"] == 84 - 16 and means(summary)["digital"] > 0.95
    assert replay(opened(summary))["reproduced"] is True


@pytest.mark.usefixtures("no_fit")
def test_a_short_table_whose_training_rows_were_all_measured_has_none_computed(table, tmp_path):
    summary = run(plan_files([table], TRAINED | COARSE_FILTER | {"task.rows": 20})[0], tmp_path)
    assert summary["computed_rows"] == 0 and any("rest on 14 measured" in note for note in summary["notes"])


@pytest.mark.usefixtures("no_fit")
def test_training_rows_are_measured_where_they_mend_the_outputs(table, tmp_path):
    """Each node has a gain of its own, which the fit is kept from finding."""
    uneven = {"twin.readout_filter.ripple_db": 3, "readout.modes": "digital"}
    summary = run(plan_files([table], TRAINED | uneven)[0], tmp_path)
    assert any("measured training rows" in note for note in summary["notes"])
    assert summary["computed_rows"] == 0 and means(summary)["digital"] > 0.95


@pytest.mark.usefixtures("no_fit")
def test_random_masks_on_a_model_that_misses_the_bench_have_every_row_measured(table, tmp_path):
    settings = {"encoding.method": "random", "training.acquire": "probe", "task.rows": 10}
    summary = run(plan_files([table], settings | COARSE_FILTER)[0], tmp_path)
    assert summary["computed_rows"] == 0 and any("rest on 7 measured" in note for note in summary["notes"])
    assert np.isfinite(opened(summary).get(layout.HIDDEN)).all()


def test_drift_during_the_check_of_the_model_is_not_taken_for_its_error(table):
    model = load_config(table).bench.expected
    fields = np.exp(1j * np.random.default_rng(0).normal(size=(2, len(LINES))))
    notches = Notches(NODES, model.ports).filters
    settings = [Setting(first, each) for first in Filter.writing(fields) for each in notches]
    drift = np.array([[0.03, 0, 0, 0], [0, -0.03, 0.01, 0]])
    by_pattern = np.split(np.array(settings), 2)
    read = np.array(
        [model.moved(at).read(Settings.of(list(its))) for at, its in zip(drift, by_pattern, strict=True)]
    )
    survey = Survey(settings, np.concatenate(read), model.ports)
    carried = _at_baseline(model, survey, SimpleNamespace(drift=drift, shares=read))
    still = model.read(survey.together)
    assert np.linalg.norm(carried.shares - still) < 0.05 * np.linalg.norm(survey.shares - still)


def stopped_prediction(trained, folder, mode, phase, step):
    """Returns the session of 40 new rows, on a bench whose lines have other phases than in training."""
    features = np.tile([[0.6, 0.6], [-0.6, 0.6], [0.6, -0.6], [-0.6, -0.6]], (10, 1))
    features += np.random.default_rng(0).uniform(-0.2, 0.2, (40, 2))
    new = write_table(folder / "new.csv", features, np.where(features.prod(axis=1) > 0, "like", "unlike"))
    changed = {"readout.modes": mode, "model.phase_ripple_rad": 0.5}
    planned = plan_new_rows(Path(trained["session"]), Path(new), changed, dry_run=False)
    with pytest.raises(UnfinishedError) as stopped:
        run(planned, folder, Moment(phase, step, begin=mock.Mock(side_effect=KeyboardInterrupt)))
    return stopped.value.session.path


def test_weights_in_light_are_corrected_for_a_changed_bench_and_a_resume_keeps_that(trained, tmp_path):
    summary = carry_on(stopped_prediction(trained, tmp_path, "optical", "optical 0.1", 10))
    done = opened(summary).log.done
    assert summary["retrainings"] == 1 and done["retraining 0.1"] == 40 * 16
    assert means(summary)["optical"] > 0.95 and summary["anchor_miss"] < 0.03


def test_a_prediction_that_stopped_while_it_read_training_rows_again_can_be_replayed(trained, tmp_path):
    path = stopped_prediction(trained, tmp_path, "digital", "retraining", 40)
    assert replay(Session.read(path))["results"] == {}


def test_a_number_is_learnt_and_predicted_for_new_rows(tmp_path):
    features = np.random.default_rng(0).uniform(-1, 1, (130, 2))
    target = 100 + 20 * features.prod(axis=1)
    config = write_config(
        tmp_path / "c.yaml", {"task": {"file": write_table(tmp_path / "t.csv", features[:110], target[:110])}}
    )
    summary = run(plan_files([config], TRAINED | IN_LIGHT)[0], tmp_path)
    assert means(summary)["optical"] < 0.3
    new = Path(write_table(tmp_path / "new.csv", features[110:], target[110:]))
    both = {"readout.modes": "digital,optical"}
    predicted = run(plan_new_rows(Path(summary["session"]), new, both, dry_run=False), tmp_path)
    assert len(means(predicted)) == 2 and max(means(predicted).values()) < 0.3
    assert predicted["digital_parameters"] == summary["digital_parameters"]


def test_random_masks_add_their_readings_in_light_and_can_be_dropped_in_a_replay(table, tmp_path):
    summary = run(plan_files([table], RANDOM | {"task.rows": 60, "readout.nodes": 8})[0], tmp_path)
    session = opened(summary)
    assert min(means(summary).values()) > 0.9
    np.testing.assert_array_equal(session.contents["hidden/mask"], [0] * 8 + [1] * 8)
    tables = session_tables(session)
    assert sum(name.startswith("mask1_line") for name in tables["hidden"]) == 8
    assert set(tables["weight_filters"]["mask"]) == {0, 1}
    hidden = session.contents["hidden/power"].copy()
    fewer = replay(session, {"encoding.masks": 1})
    np.testing.assert_array_equal(session.contents["hidden/power"], hidden[:, :8])
    assert (
        list(fewer["results"]) == ["digital"]
        and fewer["digital_parameters"] * 2 == summary["digital_parameters"]
    )
    with pytest.raises(InputError, match=r"encoding\.masks"):
        replay(opened(summary), {"encoding.masks": 3})


@pytest.mark.parametrize("change", [{"training.rule": "lda"}, {"training.repartitions": 2}, {"seed": 1}])
def test_a_replay_refuses_what_would_need_other_masks(trained, change):
    with pytest.raises(InputError, match=next(iter(change))):
        replay(opened(trained), change)


def test_a_real_bench_needs_a_calibration_with_phase(table, tmp_path):
    with emulator() as emulated:
        emulated.write_bench(tmp_path / "bench.yaml")
    bench = {"bench": str(tmp_path / "bench.yaml")}
    job = plan_files([table], TRAINED | bench)[0]
    assert any("labelm calibrate" in note for note in describe(job)["notes"])
    with (
        mock.patch("labelm.acquisition.Instruments.of", side_effect=AssertionError),
        pytest.raises(InputError, match=r"sign of the input filter's phase.*labelm calibrate"),
    ):
        run(job, tmp_path)


def test_settings_that_cannot_work_point_to_those_that_can(tmp_path):
    with pytest.raises(InputError, match="method: random or trained"):
        plan("iris", {"encoding.masks": 2})
    with pytest.raises(InputError, match="hold all of this comb's lit lines"):
        plan("iris", {"readout.nodes": 40})
    wide = write_table(tmp_path / "wide.csv", np.random.default_rng(0).normal(size=(20, 40)), "ab" * 10)
    with pytest.raises(InputError, match=r"encoding\.method to trained or random"):
        plan_files([write_config(tmp_path / "wide.yaml", {"task": {"file": wide}})])


def test_a_wide_comb_gives_all_its_lit_lines(table, tmp_path):
    wide = {"model.m1": 16, "readout.nodes": "all", "task.rows": 20, "encoding.masks": 1}
    summary = run(plan_files([table], RANDOM | wide)[0], tmp_path)
    hidden = opened(summary).contents["hidden/power"]
    assert hidden.shape[1] > 38 and (hidden[:, [0, -1]].mean(axis=0) < 1e-3).all()
    assert summary["results"].keys() == {"digital", "optical"}


def test_a_scan_compares_methods_beside_the_digital_network(table):
    config = load_config(table, {"training.repartitions": 1})
    scan = run_scan(plan_scan(config, {"encoding.method": ["paper", "random", "trained"]}), jobs=1)
    assert (scan.mean[1:] > 0.95).all() and (scan.baselines["network"][1:] > 0.95).all()
    assert np.isfinite(scan.baselines["network"][0]) and any(
        "digital parameters" in note for note in scan.notes
    )
    with pytest.raises(InputError, match="no use for it"):
        plan_scan(override(config, TRAINED), {"encoding.repeat": [1, 2]})


@pytest.mark.parametrize("method", ["random", "trained"])
def test_tuning_judges_masks_by_what_the_twins_read(table, method):
    config = load_config(table, {"encoding.method": method})
    judge = Judge(config, load_task(config.task, 0), None, lambda *_: None)
    assert judge.loss({}).mean() < 0.1
    assert judge.loss({"model.noise_floor": 1}).mean() > 0.3


@pytest.mark.parametrize("method", ["random", "trained"])
def test_the_transformer_takes_wide_rows(method):
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (200, 2))
    features, target = signs @ rng.normal(size=(2, 80)) + rng.normal(size=(200, 80)), signs.prod(axis=1)
    comb = CombTransformer(method=method, masks=2).fit(features[:150], target[:150])
    hidden = comb.transform(features)
    weights = np.linalg.solve(
        hidden[:150].T @ hidden[:150] + 1e-3 * np.eye(62), hidden[:150].T @ target[:150]
    )
    assert (np.sign(hidden[150:] @ weights) == target[150:]).mean() > 0.9
    assert comb.get_feature_names_out()[31] == "mask1_line-15"
