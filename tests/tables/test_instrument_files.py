"""Tables as instruments and analysis programs save them."""

import numpy as np
import pytest

from labelm.errors import InputError


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def numbers(rows):
    """A regression table."""
    return [[*rows[0][:3], "height"], *([*row[:3], 20.5 + n * 7 % 12] for n, row in enumerate(rows[1:]))]


@pytest.mark.parametrize(
    "captions",
    [
        ["Mean", "Std Dev"],
        ["Minimum", "Maximum"],
        ["", "Mittelwert", "Streuung"],
        ["count", "mean", "std", "min", "25%", "50%", "75%", "max"],
    ],
    ids=str,
)
def test_summaries_below_a_regression_table_are_no_samples(load, numbers, captions):
    named = [[f"s{n}", *row] for n, row in enumerate(numbers)]
    summaries = [[caption, 5.5, 0.5, 40, 25.5] if caption else [] for caption in captions]
    assert np.array_equal(load(named + summaries).target, load(numbers).target)


@pytest.mark.parametrize(
    "save_as",
    [
        lambda rows: "Model,MSO54\nRecord Length,12\nSample Interval,1e-9\n\n" + text(rows),
        lambda rows: (
            "Channels\t3\nSamples\t12\t12\t12\n***End_of_Header***\n"
            + text([[*rows[0], "Comment"], *rows[1:]], "\t")
        ),
        lambda rows: (
            "Channels\t4\nSamples\t12\t12\t12\t12\t\nX0\t0.0\t0.0\t0.0\t0.0\t\n***End_of_Header***\n"
            + text([["X_Value", *rows[0], "Comment"], *(["", *row] for row in rows[1:])], "\t")
        ),
        lambda rows: text(
            [[*rows[0], "Start", "Increment", ""], ["Sequence", *["Volt"] * 3, -1e-3, 1e-5]]
            + [[*row, ""] for row in rows[1:]]
        ),
        lambda rows: "% " + text(rows, " "),
        lambda rows: text([rows[0], ["nm", "ps", "counts", "K"], *rows[1:]], "\t"),
        lambda rows: text(
            [rows[0], ["nm", "ps", "counts", "K"], ["new", "old", "raw", "fit"], *rows[1:]], "\t"
        ),
    ],
    ids=[
        "oscilloscope",
        "LabVIEW",
        "LabVIEW without X",
        "settings beside the names",
        "MATLAB",
        "Origin",
        "Origin with comments",
    ],
)
def test_a_programs_own_header_gives_the_clean_table(load, numbers, save_as):
    task, clean = load(save_as(numbers)), load(numbers)
    assert task.feature_names == clean.feature_names
    assert np.array_equal(task.features, clean.features)


@pytest.mark.parametrize(
    ("name", "step"),
    [("Time (s)", 0.25), ("X_Value", 0.001), ("Sample ID", 0.1), ("Shot", 7), ("Sample", 0.5)],
)
def test_a_column_that_tells_the_order_of_measuring_is_left_out(load, rows, name, step):
    task = load([[name, *rows[0]], *([n * step, *row] for n, row in enumerate(rows[1:]))])
    assert task.feature_names == ("length", "tilt", "count")


def test_another_column_that_rises_with_the_classes_is_pointed_out(load, rows):
    task = load([["dose", *rows[0]], *([n * 0.25, *row] for n, row in enumerate(rows[1:]))])
    assert ("dose" in task.feature_names, "'dose' only rises" in task.notes[0]) == (True, True)


def test_a_minus_sign_is_a_class_among_other_signs(load, numbers):
    task = load([numbers[0], *([*row[:3], "+-0"[n % 3]] for n, row in enumerate(numbers[1:]))])
    assert (sorted(task.classes), len(task.target)) == (["+", "-", "0"], 12)


def with_classes(rows, labels):
    return [rows[0], *([*row[:3], labels[n % len(labels)]] for n, row in enumerate(rows[1:]))]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: "a\tb\tclass\n" + "1.026\t974\toak\n988\t1.128\tash\n" * 6, "task.decimal"),
        (lambda rows: [*rows, [5.5, "9.9E37", 12, "oak"]], "how a meter says overrange"),
        (lambda rows: with_classes(rows, ["1.1", "1.10"]), "may be two classes"),
        (lambda rows: with_classes(rows, ["01", "1", "10"]), "may be two classes"),
        (lambda rows: with_classes(rows, ["oak", *[""] * 5, "ash", *[""] * 5]), "not merged"),
        (lambda rows: [rows[0], ["mW", "mW", "mW", ""], [1530, 1550, 1570, ""], *rows[1:]], "of the header"),
    ],
    ids=range(6),
)
def test_what_could_be_misread_is_refused_with_its_cause(load, rows, spoil, message):
    with pytest.raises(InputError, match=message):
        load(spoil(rows))
