import numpy as np
import pytest
from sklearn.datasets import load_iris

from lab import DIGITAL, SMALL, opened, plan, run, write_table
from labelm.config import BenchConfig
from labelm.errors import InputError
from labelm.lifecycle import describe
from labelm.optics import FeatureLines

FOUR = {"readout_filter.ports": [1, 2, 3, 4]}


def test_ideal_twins_give_the_models_nodes_in_the_tables_order_and_in_light_their_weighted_sums(tmp_path):
    session = opened(run(plan("iris", {"model.ideal": True, "training.repartitions": 1}), tmp_path))
    features = load_iris().data
    scaled = (features - features.min(axis=0)) / np.ptp(features, axis=0)
    amplitude = FeatureLines(np.arange(-4, 4).reshape(4, 2)).fields(scaled)
    assert (session.contents["data/features"] == features).all()
    assert session.contents["hidden/power"] == pytest.approx(
        BenchConfig().ideal().hidden_power(amplitude), abs=1e-12
    )
    test = ~session.contents["decisions/design/is_training"][0]
    digital = session.contents["hidden/power"] @ session.contents["decisions/optical_weights/weights"][0]
    digital += session.contents["decisions/optical_weights/intercept"][0]
    assert session.contents["results/optical/outputs"][test] == pytest.approx(digital[test], abs=0.01)


@pytest.mark.parametrize(
    ("settings", "settles_a_row"),
    [
        ({}, 16),
        ({"readout.nodes": 16}, 8),
        (FOUR, 8),
        (FOUR | {"readout.nodes": 16}, 4),
        ({"readout_filter.ports": [4, 2, 1]}, 11),
    ],
)
def test_a_row_takes_one_settle_for_each_set_of_notches(settings, settles_a_row):
    assert plan("iris", settings | SMALL).cost.phases["hidden"] == 30 * settles_a_row


@pytest.mark.parametrize("settings", [FOUR | {"readout.nodes": 16}, {"readout_filter.ports": [4, 2, 1]}])
def test_more_photodiodes_run_as_planned(tmp_path, settings):
    planned = plan("iris", settings | {"training.repartitions": 1})
    summary = run(planned, tmp_path)
    assert summary["settles"] == planned.cost.settles
    assert summary["results"]["optical"]["mean"] > 0.88
    assert opened(summary).contents["hidden/power"].shape == (150, settings.get("readout.nodes", 31))


@pytest.mark.parametrize("rows", [10, 14, 15, 150, 600])
def test_references_and_checks_take_about_two_percent_and_44(rows):
    """Four of the 44 measure the noise of an upload, and six confirm the first reference."""
    assert plan("nlc", DIGITAL | {"task.rows": rows}).cost.settles <= 16 * rows * 1.021 + 44


def test_the_plan_knows_that_only_a_changed_filter_is_waited_for(tmp_path):
    planned = plan(
        "iris",
        SMALL
        | DIGITAL
        | {"input_filter.settle_ms": 900, "readout_filter.settle_ms": 100, "rf.warm_up_s": 60},
    )
    assert run(planned, tmp_path)["bench_seconds"] == pytest.approx(planned.cost.bench_seconds)
    assert planned.cost.bench_seconds < 60 + 0.4 * planned.cost.settles


def test_rows_are_measured_in_shuffled_order(tmp_path):
    steps = opened(run(plan("iris", SMALL | DIGITAL | {"readout.nodes": 2}), tmp_path)).log.steps
    rows = steps["row"][(steps["phase"] == b"hidden") & (steps["part"] == 0)]
    assert sorted(rows) == list(range(30))
    assert abs(np.corrcoef(rows, np.arange(30))[0, 1]) < 0.5


@pytest.mark.parametrize("settings", [{"training.acquire": "probe"}, {"training.rule": "auto"}])
def test_the_test_rows_labels_have_no_part_in_any_weight_or_step(tmp_path, settings):
    features, target = (every_row[::2] for every_row in load_iris(return_X_y=True))
    settings = settings | {
        "task.file": write_table(tmp_path / "t.csv", features, target),
        "training.repartitions": 1,
        "readout.nodes": 6,
    }
    honest = opened(run(plan("table", settings), tmp_path))
    write_table(
        tmp_path / "t.csv",
        features,
        np.where(honest.contents["decisions/design/is_training"][0], target, (target + 1) % 3),
    )
    spoiled = opened(run(plan("table", settings), tmp_path))
    for key in (
        "results/trained/weights",
        "decisions/weight_filters/attenuation_db",
        "results/optical/outputs",
    ):
        np.testing.assert_array_equal(honest.contents[key], spoiled.contents[key])
    assert spoiled.summary.as_json()["results"]["optical"]["mean"] < 0.1


def test_an_optical_only_run_records_no_hidden_layer_for_test_rows(tmp_path):
    summary = run(plan("iris", {"readout.modes": "optical", "task.rows": 20}), tmp_path)
    session = opened(summary)
    assert (
        np.isfinite(session.contents["hidden/power"]).all(axis=1)
        == session.contents["decisions/design/is_training"][0]
    ).all()
    assert list(summary["results"]) == ["optical"]
    assert summary["results"]["optical"]["repartitions"] == 1


def test_computed_rows_are_never_stored_as_measured(tmp_path):
    summary = run(plan("iris", DIGITAL | {"training.acquire": "probe", "readout.nodes": 6}), tmp_path)
    session = opened(summary)
    measured, training = (
        np.isfinite(session.contents["hidden/power"]).all(axis=1),
        session.contents["decisions/design/is_training"][0],
    )
    assert (measured[training].sum(), summary["computed_rows"]) == (40, 65)
    assert measured[~training].all()


def test_the_plan_names_faint_features_and_points_a_long_run_to_a_budget():
    wine, iris = describe(plan("wine", {"training.acquire": "probe"})), describe(plan("iris"))
    assert [feature["name"] for feature in wine["encoding"] if feature["faint"]] == ["hue"]
    assert "would save nothing" in " ".join(wine["notes"])
    assert wine["phases"]["hidden"] == 178 * 16
    assert "--budget" not in " ".join(iris["notes"])
    assert "--budget" in " ".join(describe(plan("iris", {"readout_filter.settle_ms": 1500}))["notes"])


def test_a_table_wider_than_the_comb_is_refused_unless_reduced(tmp_path):
    rng = np.random.default_rng(0)
    target = rng.integers(2, size=60)
    wide = {"task.file": write_table(tmp_path / "t.csv", rng.normal(target[:, None], 1, (60, 40)), target)}
    with pytest.raises(InputError, match=r"40 features are too many.*hold 22.*task\.components"):
        plan("table", wide)
    summary = run(
        plan("table", wide | DIGITAL | {"task.components": 3, "training.repartitions": 1}), tmp_path
    )
    assert summary["results"]["digital"]["mean"] > 0.9


def test_a_large_repeat_only_names_its_faint_features():
    assert "alcohol (0.00%)" in " ".join(describe(plan("wine", {"encoding.repeat": 7}))["notes"])


@pytest.mark.parametrize(
    ("example", "settings", "message"),
    [
        ("nlc", {"task.rows": 200_000}, "over the limit of 2,000,000"),
        ("iris", {"training.train_fraction": 0.999}, "leaves 150 of 150"),
        ("iris", {"encoding.order": [1, 2, 2, 3]}, "each feature once"),
        ("nlc", {"training.rule": "lda"}, "tells classes apart"),
        ("iris", {"task.components": 5}, "allows 4"),
    ],
)
def test_a_run_that_cannot_work_is_refused_by_the_plan(example, settings, message):
    with pytest.raises(InputError, match=message):
        plan(example, settings)


@pytest.mark.parametrize("shortcut", [{"readout.modes": "optical"}, {"training.acquire": "probe"}])
def test_more_optical_repartitions_than_a_run_has_are_refused_by_its_plan(shortcut):
    with pytest.raises(InputError, match=r"readout.optical_repartitions is 2, but .* has one repartition"):
        plan("iris", shortcut | {"readout.optical_repartitions": 2})
