"""New rows for a trained task."""

import pytest

from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables import load_task, read_rows


@pytest.fixture
def read(save, rows):
    def read(content, training=rows, given=(), **keys):
        config = TaskConfig(file=save(training), **keys)
        task = load_task(config, 0)
        return read_rows(
            save(content, "new.csv"), task.feature_names, task.target_name, task.classes, config, given
        )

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


@pytest.mark.parametrize(("label", "reason"), [("yew", "did not have: 'yew'"), ("", "has gaps")])
def test_an_unusable_target_only_costs_the_score(read, label, reason):
    new = read(f"length,tilt,count,tree\n1.5,2,3,oak\n2.5,2,3,{label}\n")
    assert (len(new.features), new.target) == (2, None)
    assert reason in new.notes[0]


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
    with pytest.raises(InputError, match=r"--set task\.decimal"):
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
