"""Windows, groups and test files."""

import numpy as np
import pytest
from pydantic import ValidationError

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables import load_task
from labelm.tasks import mackey_glass, narma10

U, Y = np.random.default_rng(0).normal(size=(2, 40)).round(2).tolist()
TWO = [["t", "u", "y"], *([n / 10, U[n], Y[n]] for n in range(40))]


def test_a_window_holds_the_last_values_and_the_target_lies_ahead(load):
    task = load(TWO, window=2, horizon=3)
    assert task.feature_names == ("u(t-1)", "u(t)", "y(t-1)", "y(t)")
    assert task.features.tolist() == [[*U[n : n + 2], *Y[n : n + 2]] for n in range(36)]
    assert (task.target.tolist(), task.last_value.tolist(), task.overlap) == (Y[4:], Y[1:-3], 4)
    assert load(TWO, window=2, horizon=3, rows=10).target.tolist() == Y[4:14]


def test_without_a_horizon_the_target_is_never_among_the_features(load):
    task = load(TWO, window=2, horizon=0)
    assert (task.feature_names, task.target.tolist(), task.last_value) == (("u(t-1)", "u(t)"), Y[1:], None)
    with pytest.raises(InputError, match="is the target"):
        load(TWO, window=2, horizon=0, features=("y",))


@pytest.mark.parametrize("top", ["", "power (mW)\n", "Laser 3, run 2\npower\n"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n"])
def test_one_column_is_a_series(load, top, end):
    assert load(top + "".join(f"{y}{end}" for y in Y), window=3).target.tolist() == Y[3:]


def test_a_lone_column_names_the_key_that_it_needs(load):
    with pytest.raises(InputError, match=r"task\.window"):
        load([[y] for y in Y])
    commas = "".join(f"{y}\n" for y in Y).replace(".", ",")
    with pytest.raises(InputError, match=r"task\.decimal"):
        load(commas, window=3)
    assert load(commas, window=3, decimal=",").target.tolist() == Y[3:]


@pytest.mark.parametrize("gap", ["NA", "", '""', "# paused"])
def test_no_window_spans_a_gap(load, gap):
    task = load([[y] for y in [*Y[:20], gap, *Y[21:]]], window=3)
    assert (task.target.tolist(), len(task.notes) > 0) == (Y[3:20] + Y[24:], True)


@pytest.mark.parametrize("sensor", [np.arange(40) // 20, np.arange(40) % 2], ids=["in turn", "alternating"])
def test_windows_never_cross_groups(load, sensor):
    task = load([["sensor", "y"], *zip(sensor, Y, strict=True)], window=3, group="sensor")
    for group in (0, 1):
        own, rows = np.array(Y)[sensor == group].tolist(), task.groups == group
        assert task.features[rows].tolist() == [own[n : n + 3] for n in range(17)]
        assert task.target[rows].tolist() == own[3:]


def test_the_last_class_is_coded_as_the_target_is(load):
    states = ["ash"] * 2 + ["oak", "yew"] * 19
    task = load([["u", "state"], *zip(U, states, strict=True)], window=2)
    assert (task.classes, task.target[:3].tolist(), task.last_value[:3].tolist()) == (
        ("oak", "yew"),
        [0, 1, 0],
        [-1, 0, 1],
    )


def test_a_group_is_no_feature_and_follows_its_rows_into_a_sample(load):
    table = [["speaker", "u", "y"], *([(7, 3, 12, 5)[n % 4], U[n], n + 0.5] for n in range(40))]
    task = load(table, group="speaker", rows=20)
    assert task.feature_names == ("u",)
    assert len({*zip(task.groups, task.target % 4, strict=True)}) == len({*task.groups}) == 4
    table[3][0] = ""
    with pytest.raises(InputError, match=r"line 4.*names no group"):
        load(table, group="speaker")


def test_a_test_file_is_matched_by_name_in_its_own_dialect(load, save, rows):
    test = save("tree;count;tilt;length\nPine;7;-1,5;6,5\noak;8;NA;4,5\n", "test.csv")
    task = load(rows, test_file=test)
    assert (task.features[task.is_test].tolist(), task.target[-1], len(task.target)) == (
        [[6.5, -1.5, 7]],
        1,
        13,
    )
    assert task.notes == ("Test rows: Left out 1 row with gaps in 'tilt': line 3.",)


def test_a_sample_takes_from_both_sides_and_windows_stay_on_theirs(load, save):
    keys = {"test_file": save([TWO[0], *TWO[31:]], "test.csv")}
    assert load(TWO[:31], rows=20, **keys).is_test.tolist() == [False] * 15 + [True] * 5
    task = load(TWO[:31], window=2, **keys)
    assert (task.target[~task.is_test].tolist(), task.target[task.is_test].tolist()) == (Y[2:30], Y[32:])


@pytest.mark.parametrize(
    ("test", "keys", "message"),
    [
        ("length,tilt,count,tree\n1.5,2,3,yew\n", {}, "did not have: 'yew'"),
        ("length,tilt,count\n1.5,2,3\n", {}, "no column 'tree'"),
        ("length,count,tree\n1.5,3,oak\n", {}, "the training used 'tilt'"),
        ("length,tilt,count,tree\n1.5,2,3,oak\n", {"target": 2, "group": "tree"}, "groups 'oak' too"),
    ],
)
def test_a_test_file_that_does_not_fit_is_refused(load, save, rows, test, keys, message):
    with pytest.raises(InputError, match=message):
        load(rows, test_file=save(test, "test.csv"), **keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"dataset": "iris", "horizon": 2},
        {"dataset": "nlc", "window": 2},
        {"dataset": "iris", "test_file": "b.csv"},
        {"file": "a.csv", "test_file": "a.csv"},
    ],
    ids=str,
)
def test_a_key_that_would_do_nothing_is_refused(keys):
    with pytest.raises(ValidationError, match=r"needs a task\.window|is not used with|itself"):
        TaskConfig(**keys)


def test_mackey_glass_agrees_with_small_euler_steps():
    x = [np.random.default_rng(0).uniform(0.5, 1.3)] * 1701
    for _ in range(130_000):
        x.append(x[-1] + 0.01 * (0.2 * x[-1701] / (1 + x[-1701] ** 10) - 0.1 * x[-1]))
    series = mackey_glass(3000, np.random.default_rng(0))
    # Chaos parts the two orbits, but not their attractor.
    euler = np.array(x[20_000::300])
    for measure in (np.mean, np.std, np.min, np.max, lambda values: np.std(np.diff(values))):
        assert measure(series) == pytest.approx(measure(euler), rel=0.03)


def test_narma10_keeps_to_its_equation_where_it_would_run_away():
    u, y = narma10(20_000, np.random.default_rng(4))
    sums = np.convolve(y, np.ones(10), "valid")[:-1]
    assert np.allclose(y[10:], 0.3 * y[9:-1] + 0.05 * y[9:-1] * sums + 1.5 * u[:-10] * u[9:-1] + 0.1)
    assert (y.max() < 1.5, u.mean()) == (True, pytest.approx(0.25, abs=0.004))
    assert not np.array_equal(u, np.random.default_rng(4).uniform(0, 0.5, 20_200)[200:]), "no runaway"


@pytest.mark.parametrize(("dataset", "column"), [("mackey-glass", "x"), ("narma10", "u")])
def test_a_generated_series_says_so_and_follows_the_seed(dataset, column):
    task, same, other = (load_task(TaskConfig(dataset=dataset, rows=50), seed) for seed in (1, 1, 2))
    assert (task.features.shape, task.feature_names[-1], task.overlap) == ((50, 10), f"{column}(t)", 10)
    assert ("generated" in task.source, task.kind) == (True, "regression")
    assert np.array_equal(task.target, same.target) and not np.array_equal(task.target, other.target)


def test_a_feature_that_varies_only_among_the_test_rows_is_left_out(load, save):
    table = [["u", "gain", "y"], *([U[n], 1 if n < 30 else n, Y[n]] for n in range(40))]
    keys = {"test_file": save([table[0], *table[31:]], "test.csv")}
    task = load(table[:31], features=["gain", "u"], **keys)
    assert (task.feature_names, task.features.ravel().tolist()) == (("u",), U)
    assert "Left out 'gain'" in task.notes[-1]
    with pytest.raises(InputError, match="no feature varies"):
        load(table[:31], features=["gain"], **keys)


def test_a_test_file_with_other_columns_at_the_trainings_places_is_refused(load, save):
    bare = [row[1:] for row in TWO[1:]]
    with pytest.raises(InputError, match=r"test\.csv: does not have as many columns"):
        load(bare, test_file=save(TWO[1:], "test.csv"))
    with pytest.raises(InputError, match=r"test\.csv: task\.hidden gives other nodes"):
        load(TWO, hidden=[1], test_file=save([["u", "t", "y"], *TWO[1:]], "test.csv"))


def test_the_target_is_not_the_group_and_a_group_is_not_taken_for_the_target(load):
    table = [["label", "u", "out"], *([n % 4, U[n], Y[n]] for n in range(40))]
    assert load(table, group="label").target.tolist() == Y
    with pytest.raises(InputError, match=r"'label'\) is both the group and the target"):
        load(table, group="label", target="label")
