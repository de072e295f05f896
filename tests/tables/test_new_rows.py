"""New rows for a trained task."""

from types import SimpleNamespace

import numpy as np
import pytest

import labelm
from labelm.config import TaskConfig, to_yaml
from labelm.errors import InputError
from labelm.tables import load_task, read_rows


@pytest.fixture
def read(save, rows):
    def read(content, training=rows, given=(), **keys):
        config = TaskConfig(file=save(training), **keys)
        task = load_task(config, 0)
        new, numbers = read_rows(save(content, "new.csv"), task, config, given)
        target = None if np.isnan(new.target).all() else new.target
        return SimpleNamespace(features=new.features, row_numbers=numbers, target=target, notes=new.notes)

    return read


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("Tree ,COUNT,remark,tilt,length\nPine,7,dry,-1.5,6.5\n", [1]),
        ("length;tilt;count\n6,5;-1,5;7\n", None),
        ("6.5,-1.5,7\n", None),
        ("6.5 -1.5 7 pine\n", [1]),
        ("A17,6.5,-1.5,7,oak\n", [0]),
    ],
)
def test_one_row_is_found_by_name_or_by_position(read, content, target):
    new = read(content)
    assert new.features.tolist() == [[6.5, -1.5, 7]]
    assert new.row_numbers.tolist() == [1]
    assert (None if new.target is None else new.target.tolist()) == target


def test_rows_with_gaps_are_skipped_and_the_rest_keep_their_numbers(read):
    new = read("length,tilt,count,tree\n1.5,2,3,oak\n1.5,NA,3,\n\n1.5,2,3,oak\n")
    assert (new.row_numbers.tolist(), new.target.tolist()) == ([1, 3], [0, 0])
    assert new.notes == ("Left out 1 row with gaps in 'tilt': line 3.",)


def test_an_unknown_class_only_costs_the_score(read):
    new = read("length,tilt,count,tree\n1.5,2,3,oak\n2.5,2,3,yew\n")
    assert (len(new.features), new.target) == (2, None)
    assert "did not have: 'yew'" in new.notes[0]


def test_a_row_without_a_target_is_still_predicted(read):
    new = read("length,tilt,count,tree\n1.5,2,3,pine\n2.5,2,3,\n")
    assert np.array_equal(new.target, [1, np.nan], equal_nan=True)


def test_a_regression_target_is_the_number_itself(read):
    assert read("count,tilt,length\n7,-1.5,6.5\n", target="tilt").target.tolist() == [-1.5]


def test_the_training_files_own_layout_is_recognised(read, rows):
    class_first = [[1 + (row[3] == "pine"), *row[:3]] for row in rows[1:]]
    new = read("2,6.5,-1.5,7\n", class_first, target=1)
    assert (new.features.tolist(), new.target.tolist()) == ([[6.5, -1.5, 7]], [1])
    with pytest.raises(InputError, match="unclear which of the 4 columns"):
        read("2,6.5,-1.5,1\n", class_first, target=1)


def test_the_trainings_hints_count_only_where_the_new_file_is_unclear(read):
    assert read("length;tilt;count\n6,5;1;7\n", decimal=".").features[0, 0] == 6.5
    assert read("length;tilt;count\n6.125;1;7\n", decimal=".").features[0, 0] == 6.125
    assert read("6.5,1,7\n7.5,1,7\n", header=True).row_numbers.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("length,count\n6.5,7\n", "the training used 'tilt'"),
        ("6.5,7\n", "Add a header"),
        ("1,6.5,-1.5,7\n", "Add a header"),
        ("length,tilt,count\n6.5,x,7\n", r"line 2, column 2 \('tilt'\): 'x' is not a number"),
        ("length,tilt,count\n6.5,,7\n", "no row has all the features"),
    ],
)
def test_rows_that_do_not_fit_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_file_that_reads_otherwise_with_the_trainings_hints_needs_the_users_word(read, rows):
    german = "\n".join(";".join(map(str, row)) for row in rows).replace(".", ",")
    with pytest.raises(InputError, match=r"reads otherwise.*task\.decimal"):
        read("1.026\t2\t7\n", german, decimal=",")
    assert read("1.026\t2\t7\n", german, ["decimal"], decimal=",").features[0, 0] == 1026


def test_a_header_of_numbers_is_never_taken_for_a_sample(read, rows):
    training = [[1530.5, 1550.5, 1570.5, "tree"], *rows[1:]]
    assert read("1570.5,1550.5,1530.5\n3,2,1\n", training, header=True).features.tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match="the training used"):
        read("1571.5,1550.5,1530.5\n3,2,1\n", training, header=True)


@pytest.mark.parametrize("count", [3, 8])
def test_a_first_column_that_may_be_an_id_or_a_feature_of_a_regression_is_refused(read, count):
    with pytest.raises(InputError, match="Add a header"):
        read([[n + 1, 5.1, 4.2] for n in range(count)], target="tilt")


@pytest.mark.parametrize(
    "content", ["count,tree\n7,Pine\n7,oak\n", "pine,7\noak,7\n", "tree;tilt;count\npine;1;7\noak;1;7\n"]
)
def test_new_rows_get_the_trainings_categories(read, content):
    assert read(content, target="tilt", features=("tree", "count")).features.tolist() == [
        [0, 1, 7],
        [1, 0, 7],
    ]


def test_an_unknown_category_is_none_of_them(read):
    new = read("tree,count\nyew,7\n", target="tilt", features=("tree", "count"))
    assert new.features.tolist() == [[0, 0, 7]]
    assert "did not have 'yew'" in new.notes[0]


@pytest.mark.parametrize(("content", "target"), [("s,few\n", None), ("p,s,few\n", [1])])
def test_one_row_of_categories_is_found_by_position(read, content, target):
    new = read(content, [["ep"[n // 12], "bsx"[n % 3], ("few", "many")[n % 2]] for n in range(24)], target=1)
    assert new.features.tolist() == [[0, 1, 0, 1, 0]]
    assert (None if new.target is None else new.target.tolist()) == target


@pytest.mark.parametrize("header", ["", "tilt\n"])
def test_a_new_series_is_foretold_past_its_end(read, rows, header):
    keys = {"training": rows + rows[1:], "target": "tilt", "features": ("tilt",), "window": 3}
    new = read(header + "1.5\n2.5\n0.5\n3.5\n", **keys)
    assert (new.features.tolist(), new.row_numbers.tolist()) == ([[1.5, 2.5, 0.5], [2.5, 0.5, 3.5]], [3, 4])
    assert np.array_equal(new.target, [3.5, np.nan], equal_nan=True)
    with pytest.raises(InputError, match="no run of 3 rows"):
        read(header + "1.5\n2.5\n", **keys)


def test_new_series_are_kept_apart_by_their_group(read, rows):
    keys = {
        "training": rows + rows[1:],
        "target": "tilt",
        "features": ("tilt",),
        "window": 2,
        "group": "tree",
    }
    assert read("tree,tilt\nyew,1.5\nash,2.5\nyew,0.5\nash,3.5\n", **keys).features.tolist() == [
        [1.5, 0.5],
        [2.5, 3.5],
    ]
    assert read("time,tilt\n1,1.5\n2,2.5\n", **keys).features.tolist() == [[1.5, 2.5]]
    with pytest.raises(InputError, match=r"task\.group asks for column 'tree'"):
        read("kind,tilt\nyew,1.5\nash,2.5\nyew,0.5\nash,3.5\n", **keys)


def test_predict_foretells_a_new_series_with_categories_and_scores_what_is_known(cli, save):
    rng = np.random.default_rng(0)

    def series(length):
        """y follows from the last drive and the switch."""
        u, is_on = rng.uniform(0, 1, length).round(3), rng.integers(0, 2, length)
        y = np.roll(u + is_on, 1).round(3)
        return [["u", "switch", "y"], *zip(u, np.array(["off", "on"])[is_on], y, strict=True)]

    task = {"file": str(save(series(50))), "window": 2, "features": ["u", "switch"]}
    config = {"task": task, "training": {"repartitions": 1}, "readout": {"modes": ["digital"], "nodes": 12}}
    (ran,) = cli("run", str(save(to_yaml(config), "c.yaml")), "--json").json
    (new,) = cli("predict", ran["session"], str(save(series(21), "new.csv")), "--json").json
    digital = new["results"]["digital"]
    assert (digital["test_rows"], labelm.load(new["session"]).tables["rows"]["row_number"].max()) == (19, 21)
    assert digital["mean"] < 0.2


def test_classes_with_a_column_each_are_scored_in_new_rows(read, rows):
    training = [[*row[:2], *np.eye(3, dtype=int)[n % 3]] for n, row in enumerate(rows[1:])]
    new = read("6.5,-1.5,0,0,1\n", training, target=(3, 4, 5))
    assert (new.features.tolist(), new.target.tolist()) == ([[6.5, -1.5]], [2])


@pytest.mark.parametrize(
    ("content", "keys"),
    [("0,1\n6.5,1.5\n", {}), (",0,1\n0,6.5,1.5\n", {}), ("0,1\n6,1\n", {"header": False})],
)
def test_the_header_that_pandas_writes_is_never_taken_for_a_row(read, rows, content, keys):
    training = [[*row[:2], row[-1]] for row in rows[1:]]
    with pytest.raises(InputError, match="line 1: 0, 1 may be the header that pandas writes"):
        read(content, training, **keys)
    assert read("0,1\n6.5,1.5\n", training, ["header"], header=False).features.tolist()[0] == [0, 1]
