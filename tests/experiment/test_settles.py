"""`readout.settles`: a few trained readout filters, and a digital last step."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import labelm
from lab import Interrupter, Moment, carry_on, opened, plan, replay, run, write_table
from labelm import parts
from labelm.archive.methods import methods_table
from labelm.config import load_config
from labelm.errors import InputError
from labelm.learning import TrainingSet, descent
from labelm.lifecycle import UnfinishedError, describe, plan_new_rows
from labelm.machine import Machine, Problem, Simulation, evaluate, scores_of
from labelm.optics import NODES
from labelm.reports import leave_report
from labelm.reports.tables import session_tables
from labelm.studies.scan_plan import plan_scan
from labelm.tables import load_task
from labelm.twins import Light

ANGLES = np.arange(200) % 6 * np.pi / 3
POINTS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]) + np.random.default_rng(0).normal(
    0, 0.08, (200, 2)
)
CLASSES = [f"c{number % 6}" for number in range(200)]
TEST_ROWS = 60


@pytest.fixture(autouse=True, scope="module")
def short_training():
    with mock.patch.multiple(descent, _FEWEST_STEPS=150, _PASSES=1):
        yield


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """Six classes in two settles."""
    table = write_table(tmp_path_factory.mktemp("settles") / "t.csv", POINTS, CLASSES)
    return {
        "task.file": table,
        "encoding.method": "trained",
        "readout.modes": "optical",
        "readout.settles": 2,
    }


def test_a_scan_tells_of_the_last_step_too(settings):
    config = load_config({"task": {"file": settings["task.file"]}}, settings)
    notes = " ".join(plan_scan(config, {"encoding.masks": [1, 2]}).notes)
    assert "last step is digital" in notes and "30 parameters" in notes and "54 parameters" in notes


def on_arrays(settings, **model):
    """Returns the machine, its problem, and the ideal model with these changes."""
    config = load_config({"task": {"file": settings["task.file"]}}, settings)
    problem = Problem.of(config, load_task(config.task, 0), 1)
    return Machine.of(config), problem, config.bench.ideal().changed(**model)


def score_in_light(summary):
    return summary["results"]["optical"]["mean"]


@pytest.mark.parametrize("m2", [2.18, 0])
def test_the_digital_step_can_only_guess_one_class_unless_the_light_is_mixed(settings, m2):
    machine, problem, model = on_arrays(settings, m2=m2)
    (tested,) = evaluate(machine, problem, Simulation.of_the_model(model))
    assert np.linalg.matrix_rank(tested.predictor.weights) <= 4
    assert scores_of(problem, [tested])[0] > 0.95 if m2 else len(set(tested.predicted)) == 1


def test_weights_that_are_corrected_for_other_nodes_still_fit_their_filters(settings):
    machine, problem, model = on_arrays(settings | {"encoding.masks": 2})
    encoder = machine.encoding.fit(problem, 0, model, NODES)
    inputs = encoder.inputs(problem.task.features)
    hidden = encoder.trained_nodes(inputs) * np.random.default_rng(0).uniform(0.6, 1.4, 62)
    corrected = encoder.rule.train(TrainingSet(hidden, problem.task.target, inputs=inputs), problem.goal)
    former = encoder.rule.former_outputs(inputs)
    before, after = (np.abs(each.outputs(hidden) - former).mean() for each in (encoder.readout, corrected))
    assert after < before / 10
    factors = corrected.factors
    assert factors.filters.min() == 0 and (factors.filters > 0).sum(axis=-1).max() == 1
    assert factors.outputs(factors.sums(hidden)) == pytest.approx(corrected.outputs(hidden))


def test_it_is_planned_resumed_replayed_and_used_on_new_rows_and_owns_up_to_the_last_step(settings, tmp_path):
    planned = plan("table", settings)
    assert planned.cost.phases["optical"] == 2 * TEST_ROWS
    with pytest.raises(UnfinishedError) as stopped:
        run(planned, tmp_path, Interrupter(planned.cost.settles - 60))
    summary = carry_on(stopped.value.session.path)
    assert score_in_light(summary) > 0.95 and replay(opened(summary))["reproduced"]
    session = opened(summary)
    page = leave_report(Path(summary["session"])).read_text("utf-8")
    assert "last step is digital" in page and 'id="weights"' in page
    assert "30 parameters" in dict(methods_table(session, session.summary))["The computer after the optics"]
    assert set(session_tables(session)["weight_filters"]["output"]) == {"settle 0", "settle 1"}
    new = Path(write_table(tmp_path / "new.csv", POINTS[:12], CLASSES[:12]))
    predicted = run(plan_new_rows(Path(summary["session"]), new, dry_run=False), tmp_path)
    assert score_in_light(predicted) == 1 and opened(predicted).log.done["optical 0"] == 2 * 12
    for told in (describe(planned), summary, predicted):
        assert (told["readout_settles"], told["readout_readings"]) == (2, 4)
        assert told["readout_digital_parameters"] == (4 + 1) * 6
        assert any("last step is digital" in note and "30 parameters" in note for note in told["notes"])


@pytest.mark.parametrize(
    ("changes", "settles", "readings"),
    [
        ({"readout_filter.ports": [4, 2, 1, 3], "readout.settles": 1}, 1, 4),
        ({"readout_filter.ports": [2], "readout.settles": 3}, 3, 3),
        ({"encoding.masks": 2, "readout.settles": 1}, 2, 4),
        ({"spectrometer": {"driver": "simulated", "port": 3}}, 2, 4),
    ],
    ids=["four photodiodes", "one photodiode", "two masks", "an analyser"],
)
@pytest.mark.usefixtures("no_fit")
def test_each_photodiode_gives_a_reading_in_each_settle(settings, tmp_path, changes, settles, readings):
    summary = run(plan("table", settings | changes | {"task.rows": 100}), tmp_path)
    steps = opened(summary).log.steps
    assert steps["settles"][steps["phase"] == b"optical 0"].sum() == settles * 30
    assert summary["readout_readings"] == readings and score_in_light(summary) > 0.95


@pytest.mark.usefixtures("no_fit")
def test_several_numbers_are_read_in_one_settle_and_follow_a_jump(tmp_path, monkeypatch):
    features = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    first, second = features.T
    table = tmp_path / "t.csv"
    rows = np.column_stack([features, 1e3 * first, second, first - second])
    np.savetxt(table, rows, delimiter=",", header="a,b,x,y,z", comments="")
    settings = {"task.file": str(table), "task.target": ["x", "y", "z"], "encoding.method": "trained"}
    settings |= {"readout.modes": "optical", "readout.settles": 1, "rf.trim_db": 0}
    power = Light.power
    moment = Moment("optical 0", 40)

    def after_a_jump(light):
        light.room.nudge = np.array([0.3, 0.3, 0.1, 0]) * moment.is_on
        return power(light)

    monkeypatch.setattr(Light, "power", after_a_jump)
    jumped = run(plan("table", settings), tmp_path, moment)
    assert score_in_light(jumped) < 0.06  # NRMSE. A still bench gives about 0.05
    assert jumped["retrainings"] and jumped["readout_readings"] == 2


def test_a_trained_masks_own_weights_keep_their_settles_when_a_procedure_gives_them(settings):
    def procedure(bench):
        layers = parts.measure_task(bench, parts.fit_encoders(bench))
        parts.read_in_light(bench, layers, [parts.train(bench, layers[0], parts.repartitions(bench)[0])])

    planned = labelm.plan({"task": {"file": settings["task.file"]}}, settings, procedure=procedure)
    assert planned["phases"]["optical"] == 2 * TEST_ROWS


def test_a_settle_for_each_output_needs_no_digital_step(settings):
    told = describe(plan("table", settings | {"readout.settles": 9}))
    assert told["phases"]["optical"] == 6 * TEST_ROWS and "readout_settles" not in told


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoding.method": "random"}, "encoding.method: trained"),
        (
            {"photodiodes.driver": "none", "spectrometer": {"driver": "simulated", "port": 3}},
            "no photodiodes",
        ),
    ],
)
def test_it_is_refused_without_a_trained_mask_or_photodiodes(settings, changes, cause):
    with pytest.raises(InputError, match=rf"readout\.settles.*{cause}"):
        plan("table", settings | changes)
