"""Which columns and rows become the task, and what kind of task it is."""

import numpy as np
import pytest

from labelm.errors import InputError


def table_with(name, first=None, target=None):
    """Sixty rows: perhaps a first column, then two measurements and the target."""
    x, y = np.random.default_rng(0).normal(size=(2, 60)).round(2)
    columns = {"x": x, "y": y, "answer": np.repeat(["a", "b", "c"], 20)}
    if first is not None:
        columns = {name: first, **columns}
    if target is not None:
        del columns["answer"]
        columns[name] = np.resize(target, 60)
    body = [list(row) for row in zip(*columns.values(), strict=True)]
    return body if name is None else [list(columns), *body]


def shuffled(values):
    return np.random.default_rng(1).permutation(values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Messung", range(1, 61)),
        ("Messung", shuffled(range(1001, 1061))),
        ("Messung", shuffled(range(100))[:60]),
        ("Messung", [*range(20)] * 3),
        ("", shuffled(range(5000))[:60]),
        ("Unnamed: 0", shuffled(range(5000))[:60]),
        ("patientID", [7, 7, 912] * 20),
        ("Sample No.", shuffled(range(5000))[:60]),
        (None, shuffled(range(60))),
        (None, sorted(shuffled(range(5000))[:60])),
        (None, shuffled(range(1_000_000, 1_090_000))[:60]),
    ],
)
def test_a_column_that_numbers_the_rows_is_a_feature_only_on_request(load, name, values):
    table = table_with(name, values)
    task = load(table)
    assert task.features.shape == (60, 2)
    assert "only numbers the rows" in task.notes[0]
    assert load(table, features=(1, 2)).features[:, 0].tolist() == list(values)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", np.random.default_rng(2).integers(18, 80, 60)),
        ("mass_g", sorted(shuffled(range(3000, 6000))[:60])),
        ("wavelength_nm", range(400, 1000, 10)),
        ("NO", [3, 5, 5, 9] * 15),
        ("refractive index", np.linspace(1.4, 1.6, 60)),
        ("acid", shuffled(range(5000))[:60]),
        (None, shuffled(range(3000, 6000))[:60]),
    ],
)
def test_a_measurement_that_resembles_an_id_stays(load, name, values):
    assert load(table_with(name, values)).features[:, 0].tolist() == list(values)


def test_row_names_without_a_heading_do_not_shift_the_names(load, rows):
    task = load([rows[0], *([n, *row] for n, row in enumerate(rows[1:], 1))])
    assert task.feature_names == ("length", "tilt", "count")
    assert task.features[0].tolist() == [5.1, -0.5, 12]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("site", ["north", "south", ""] * 20, "it holds text or dates, such as 'north'"),
        ("when", ["31.12.2024", "1.1.2025"] * 30, "it holds text or dates"),
        ("date", [20241231, 20250101] * 30, "it holds dates"),
        ("gain", [2.5, 2.5, "NA"] * 20, "it has the same value"),
        ("extra", [1.5, 2.5, "", "", ""] * 12, "it is empty in most rows"),
        ("remark", [""] * 60, "it is empty"),
    ],
)
def test_a_useless_column_is_left_out_and_costs_no_rows(load, name, values, reason):
    task = load(table_with(name, values))
    assert task.features.shape == (60, 2)
    assert task.notes[0].startswith(f"Left out column 1 ({name!r}): {reason}")


def test_rows_are_dropped_only_for_gaps_in_columns_in_use(load, rows):
    rows[1][1], rows[4][3] = "n/a", ""
    assert load(rows).notes[0] == "Left out 2 rows with gaps in 'tilt', 'tree': lines 2, 5."
    assert len(load(rows, features=("length",)).target) == 11


def test_names_are_found_whatever_their_case_and_spaces(load, rows):
    rows[0][0] = " Leaf_Length"
    task = load(rows, features=(3, "leaf length"), target="TREE ")
    assert task.feature_names == ("count", "Leaf_Length")
    assert task.features[0].tolist() == [12, 5.1]


def test_columns_of_one_name_are_told_apart_by_number(load, rows):
    rows[0][1] = "length"
    assert load(rows).feature_names == ("length (column 1)", "length (column 2)", "count")
    with pytest.raises(InputError, match="columns 1, 2 are all named 'length'"):
        load(rows, features=("length",))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"target": "trees"}, r"task\.target asks for column 'trees'.*a name: 'tree'"),
        ({"features": (9,)}, r"task\.features asks for column 9.*from 1 to 4"),
        ({"features": (1, "tree")}, "is the target"),
        ({"features": (1, "length")}, "twice"),
        ({"kind": "regression"}, r"'oak' is not a number.*task\.kind"),
        ({"rows": 13}, r"task\.rows is 13, but there are only 12"),
    ],
)
def test_a_key_that_does_not_fit_the_table_is_named(load, rows, keys, message):
    with pytest.raises(InputError, match=message):
        load(rows, **keys)


@pytest.mark.parametrize(
    ("name", "values", "classes"),
    [
        ("t", [1, 0], ("0", "1")),
        ("t", ["-1", "+1", "1.0"], ("-1", "1")),
        ("t", [10, 2, 4], ("2", "4", "10")),
        ("class", range(5), ("0", "1", "2", "3", "4")),
        ("t", ["none", "mild"], ("mild", "none")),
        ("t", ["+", "-"], ("+", "-")),
        ("t", ["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        ("t", [1, 2, "other"], ("1", "2", "other")),
    ],
)
def test_labels_and_a_few_codes_are_classes(load, name, values, classes):
    task = load(table_with(name, target=values))
    assert (task.kind, task.classes, len(task.target)) == ("classification", classes, 60)


def test_a_continuous_target_is_a_regression(load, rows):
    task = load(rows, target="tilt")
    assert (task.kind, task.classes, task.target[:2].tolist()) == ("regression", (), [-0.5, 0.25])


def test_grades_are_classes_or_a_quantity_as_the_user_says(load):
    table = table_with("grade", target=[3, 4, 5, 6, 7])
    with pytest.raises(InputError, match=r"(?s)5 values from 3 to 7.*task\.kind"):
        load(table)
    assert load(table, kind="regression").target[:3].tolist() == [3, 4, 5]
    assert load(table, kind="classification").target[:3].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["oak"], "single class"),
        (["oak"] * 30 + ["oka"] + ["pine"] * 29, "line 32.*'oka' is the only row of its class"),
        (["0"] * 30 + ["l"] + ["1"] * 29, "line 32.*'l' is not a number"),
        ([f"${n}.50" for n in range(60)], "text that differs in most rows"),
        (range(60), "only numbers the rows"),
        ([""], "is empty"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused(load, values, message):
    with pytest.raises(InputError, match=message):
        load(table_with("t", target=values))


def test_a_small_class_is_kept_with_a_warning(load):
    task = load(table_with("t", target=["oak"] * 57 + ["yew"] * 3))
    assert task.classes == ("oak", "yew")
    assert "fewer than 5 rows" in task.notes[0]


def test_too_few_rows_or_no_feature_is_refused(load, rows):
    with pytest.raises(InputError, match="9 usable rows"):
        load(rows[:10])
    with pytest.raises(InputError, match=r"no column is left.*same value"):
        load([["gain", "tree"], *([2, row[3]] for row in rows[1:])])


def test_a_code_is_an_id_even_if_one_is_short(load):
    codes = shuffled(range(1_000_000, 9_000_000, 1000))[:60]
    codes[7] = 8123
    assert load(table_with(None, codes)).features.shape == (60, 2)


@pytest.mark.parametrize("words", [("TRUE", "FALSE"), ("True", "false"), ("WAHR", "FALSCH")])
def test_true_and_false_are_one_and_zero_but_classes_keep_their_names(load, words):
    assert load(table_with("coated", words * 30)).features[:2, 0].tolist() == [1, 0]
    assert load(table_with("t", target=words)).classes == words[::-1]


def test_categories_are_one_hot_when_listed(load):
    table = table_with("site", ["north", "south", "east"] * 19 + ["North", "NA", "east"])
    task = load(table, features=("site", "x"))
    assert task.feature_names == ("site == east", "site == north", "site == south", "x")
    assert task.features[[0, 1, 2, 57], :3].tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert len(task.target) == 59
    with pytest.raises(InputError, match="'0 cm' is not a number"):
        load(table_with("size", [f"{n} cm" for n in range(60)]), features=("size",))


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("header", [[], [["cap", "doors", "verdict"]]])
def test_categories_are_one_hot_when_there_is_nothing_else(load, separator, header):
    body = [["bsx"[n % 3], ("few", "many")[n % 2], "ep"[n // 12]] for n in range(24)]
    task = load("".join(separator.join(row) + "\n" for row in header + body), target=3)
    assert (task.features.shape, task.classes) == ((24, 5), ("e", "p"))
    assert task.features[0].tolist() == [1, 0, 0, 1, 0]


def test_a_recurring_word_among_a_few_numbers_makes_them_categories(load):
    body = [["abc"[n % 3], ("2", "4", "5more")[n // 8], "ep"[n % 2]] for n in range(24)]
    task = load(body, target=3)
    assert (len(task.target), task.feature_names[3:5]) == (24, ("column 2 == 2", "column 2 == 4"))


def test_letter_case_parts_classes_if_both_spellings_are_common(load):
    assert load(table_with("t", target=["hid", "hId", "had", "hAd"])).classes == ("hAd", "had", "hId", "hid")
    assert load(table_with("t", target=["oak"] * 28 + ["Oak"] * 2 + ["ash"] * 30)).classes == ("ash", "oak")
    unclear = table_with("t", target=["oak"] * 24 + ["Oak"] * 6 + ["ash"] * 30)
    with pytest.raises(InputError, match=r"(?s)'oak' 24 times and 'Oak' 6 times.*task\.match_case"):
        load(unclear)
    assert load(unclear, match_case=True).classes == ("ash", "Oak", "oak")
    assert load(unclear, match_case=False).classes == ("ash", "oak")


def test_a_second_output_is_no_feature_unless_listed(load):
    values = np.random.default_rng(0).normal(size=(20, 4)).round(2).tolist()
    with pytest.raises(InputError, match=r"'Y2' may be output.*task\.features"):
        load([["X1", "X2", "Y1", "Y2"], *values], target="Y1")
    assert load([["X1", "X2", "Y1", "Y2"], *values], target="Y1", features=(1, 4)).feature_names == (
        "X1",
        "Y2",
    )
    assert load([["CH1", "CH2", "CH3", "CH4"], *values]).features.shape == (20, 3)


def test_classes_with_a_column_each_are_asked_about_and_then_one_target(load, rows):
    table = [
        ["x", "ash", "oak", "yew"],
        *([row[0], *np.eye(3, dtype=int)[n % 3]] for n, row in enumerate(rows[1:])),
    ]
    with pytest.raises(InputError, match=r"task\.target=\[2, 3, 4\]"):
        load(table)
    task = load(table, target=(2, 3, 4))
    assert (task.feature_names, task.classes, task.target.tolist()) == (
        ("x",),
        ("ash", "oak", "yew"),
        [0, 1, 2] * 4,
    )
    with pytest.raises(InputError, match="one 1 among zeros in lines 4, 7"):
        load(table, target=(2, 3))


@pytest.mark.parametrize(("code", "count"), [(-200, 4), (9999, 1), (-999.9, 1), (99, 2)])
def test_a_far_code_is_a_gap_or_a_value_as_the_user_says(load, code, count):
    table = table_with("level", [code] * count + [5 + n * 7 % 11 / 10 for n in range(60 - count)])
    with pytest.raises(InputError, match=rf"(?s)holds {code}, far from the rest: lines? 2.*task\.missing"):
        load(table)
    assert len(load(table, missing=code).target) == 60 - count
    assert load(table, missing=()).features[0, 0] == code


@pytest.mark.parametrize("far", [[-200.5, -200.5], [0, 0], [-200], [1000, 1000]], ids=str)
def test_another_far_value_is_a_value(load, far):
    assert (
        len(load(table_with("level", far + [50 + n * 7 % 11 / 10 for n in range(60 - len(far))])).target)
        == 60
    )


def test_a_one_hot_code_is_found_among_binary_pixels_and_gaps(load):
    pixels, code = np.random.default_rng(0).integers(0, 2, (30, 4)), np.eye(3, dtype=int)[np.arange(30) % 3]
    pixels[code[:, 2] == 1, 0] = 0
    table = np.hstack([pixels, code]).tolist()
    table[4][5] = "NA"
    with pytest.raises(InputError, match=r"task\.target=\[5, 6, 7\]"):
        load(table)
