"""Every question, with each line that it offers pasted in, and the tables that are refused in its place."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from labelm.config import TaskConfig, load_config
from labelm.errors import InputError
from labelm.machine import Problem
from labelm.tables import load_task, read_rows
from made_up import smooth

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4)).round(4)
A, B, C, D = X.T
Y = RNG.permutation(60) % 2
WHO = RNG.permutation(60) % 6
WORDS = np.array(["ash", "oak", "yew"])[RNG.integers(0, 3, (3, 60))]
SLOW = smooth(RNG, 2, rows=200)
SECONDS = np.arange(60) * 0.02
HOURS = pd.date_range("2024-11-02", periods=60, freq="h")


def csv(header=True, **columns):
    return pd.DataFrame(columns).to_csv(index=False, header=header)


def mat(**arrays):
    savemat(file := io.BytesIO(), arrays)
    return file.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for title, columns in sheets.items():
            pd.DataFrame(columns).to_excel(writer, sheet_name=title, index=False)
    return file.getvalue()


def repeats(**columns):
    """100 samples, each measured three times, in no order. Of 20 rows, hardly two are of one sample."""
    rng = np.random.default_rng(1)
    sample = rng.permutation(300) % 100
    features = rng.normal(size=(100, 4))[sample] + 0.01 * rng.normal(size=(300, 4))
    return csv(**columns, **dict(zip("abcd", features.T, strict=True)), label=sample % 2)


@pytest.fixture
def plan(save):
    def plan(content, options=(), **keys):
        config = load_config({"task": {"file": str(save(content)), **keys}}, options)
        return Problem.of(config, load_task(config.task, config.seed), 2)

    return plan


def pasted(attempt):
    """Paste each line that `attempt([])` offers, as a shell would pass it, and return what each gives."""
    with pytest.raises(InputError, match="Add one of these") as asked:
        attempt([])
    outcomes = {}
    for line in str(asked.value).splitlines()[1:]:
        assert re.match(r'  --set ([\w.=]+|"[^"$`%!]+") ', line), "a shell would change it"
        _, option = shlex.split(line, comments=True)
        outcomes[option] = attempt([option])
    return outcomes


def target(problem):
    return problem.task.target_name


def features(problem):
    return problem.task.features.shape[1]


def rows(problem):
    return len(problem.task.target)


def classes(problem):
    return len(problem.task.classes)


def groups(problem):
    return len(set(problem.task.groups))


def split(problem):
    return problem.repartitions.split.kind


def first_value(problem):
    return problem.task.features[0, 0]


def with_one(labels, odd):
    return [odd, *labels[1:]]


SPLITS = {"training.split=time": "time", "training.split=random": "random"}
ORDERS = {"task.newest_first=false": A[0], "task.newest_first=true": A[-1]}
QUESTIONS = {
    "classes first": (
        csv(header=False, k=Y + 1, a=A, b=B),
        {},
        target,
        {"task.target=1": "column 1", "task.target=3": "column 3"},
    ),
    "classes after an id": (
        csv(header=False, n=range(60), k=WORDS[0], a=A, b=B),
        {},
        target,
        {"task.target=2": "column 2", "task.target=4": "column 4"},
    ),
    "a label first, and a name that YAML would misread": (
        csv(label=Y, a=A, on=B),
        {},
        target,
        {"task.target=label": "label", "task.target=3": "on"},
    ),
    "only words": (
        csv(kind=WORDS[0], cap=WORDS[1], **{"where found": WORDS[2]}),
        {},
        target,
        {"task.target=kind": "kind", "task.target=where found": "where found"},
    ),
    "two vectors": (mat(data=A, u=B), {}, target, {"task.target=data": "data", "task.target=u": "u"}),
    "two arrays beside a matrix": (
        mat(spectra=X, kind=Y, place=X[:, :2] ** 2),
        {},
        target,
        {"task.target=kind": "kind", "task.target=place": "place 1, place 2"},
    ),
    "two shapes of one array": (
        mat(stack=X.reshape(60, 2, 2), flat=X, y=Y),
        {},
        features,
        {"task.features=[stack]": 4, "task.features=[flat]": 4},
    ),
    "a column for each class": (
        csv(a=A, ash=1 * (WHO < 2), oak=1 * (WHO == 2), yew=1 * (WHO > 2)),
        {},
        classes,
        {"task.target=[2, 3, 4]": 3},
    ),
    "grades": (csv(a=A, grade=WHO), {}, classes, {"task.kind=classification": 6, "task.kind=regression": 0}),
    "a far code": (
        csv(a=with_one(A, -999), y=B),
        {},
        rows,
        {"task.missing=[-999]": 59, "task.missing=[]": 60},
    ),
    "numbers for names": (
        "400,410,420\n" + csv(header=False, a=A, b=B, c=C),
        {},
        rows,
        {"task.header=true": 60, "task.header=false": 61},
    ),
    "a mark before three digits": (
        "x;y\n" + "".join(f"1,{125 + n * 37 % 60};{'ab'[Y[n]]}\n" for n in range(60)),
        {"features": ["x"]},
        first_value,
        {"task.decimal=.": 1125, "task.decimal=,": 1.125},
    ),
    "a series with commas": (
        "".join(f"{int(abs(a) * 100)},{int(abs(b) * 100)}\n" for a, b in X[:, :2]),
        {"window": 2},
        features,
        {"task.decimal=.": 4, "task.decimal=,": 2},
    ),
    "two sheets": (
        workbook(**{"2": {"a": A, "y": B}, "$1": {"a": C, "y": D}}),
        {},
        first_value,
        {"task.sheet=1": A[0], "task.sheet=2": C[0]},
    ),
    "letter case": (
        csv(a=A, y=["oak"] * 24 + ["Oak"] * 6 + ["ash"] * 30),
        {},
        classes,
        {"task.match_case=false": 2, "task.match_case=true": 3},
    ),
    "punctuation in a category": (
        csv(fibre=with_one(np.array(["single mode", "dcf"])[Y], "Single-mode"), a=A, y=B),
        {"features": ["fibre", "a"]},
        features,
        {"task.match_punctuation=false": 3, "task.match_punctuation=true": 4},
    ),
    "punctuation in a group": (
        csv(subject=with_one([f"P-0{n}" for n in WHO], "P03"), a=A, y=B),
        {},
        groups,
        {"task.match_punctuation=false": 6, "task.match_punctuation=true": 7},
    ),
    "punctuation in a class": (
        csv(a=A, y=np.array(["not ok", "not_ok", "fine"])[WHO % 3]),
        {},
        classes,
        {"task.match_punctuation=false": 2, "task.match_punctuation=true": 3},
    ),
    "two columns of groups": (
        csv(subject=WHO, session=np.arange(60) % 5, a=A, y=B),
        {},
        groups,
        {"task.group=subject": 6, "task.group=session": 5},
    ),
    "names that go with the target": (
        csv(who=[f"name{n}" for n in WHO], a=A, label=WHO % 2),
        {"rows": 12},
        split,
        {"task.group=who": "grouped"} | SPLITS,
    ),
    "smooth signals": (csv(a=SLOW[:, 0], y=SLOW[:, 1]), {}, split, SPLITS),
    "a sample of repeats": (repeats(), {"rows": 20}, split, SPLITS),
    "repeats with an id that recurs once": (
        repeats(id=with_one(range(300), 1)),
        {},
        split,
        SPLITS,
    ),
    "a class in each group": (
        csv(subject=WHO, a=A, label=WHO),
        {},
        split,
        {"training.split=random": "random"},
    ),
    "groups that repeat each other": (
        csv(subject=np.arange(60) // 10, a=np.tile(A[:10], 6), y=np.tile(B[:10], 6)),
        {"group": "subject", "kind": "regression"},
        split,
        {"training.split=random": "grouped"},
    ),
    "a series of bits": (csv(bit=Y), {"window": 2}, split, {"training.split=time": "time"}),
    "a lone series": (csv(y=A), {}, split, {"task.window=10": "time"}),
    "a waveform": (
        csv(**{"#Time": SECONDS}, y=A),
        {},
        features,
        {"task.window=10": 10, "task.features=[1]": 1},
    ),
    "a waveform without names": (
        csv(header=False, t=SECONDS, y=A),
        {},
        features,
        {"task.window=10": 10, "task.features=[1]": 1},
    ),
    "a waveform with any names": (
        csv(ns=SECONDS, y=A),
        {},
        features,
        {"task.window=10": 10, "task.features=[ns]": 1},
    ),
    "the end of summer time": (
        csv(at=HOURS.where(np.arange(60) < 30, HOURS - pd.Timedelta("2h"))[::-1], y=A),
        {"window": 3},
        first_value,
        ORDERS,
    ),
    "a zone's name": (
        csv(at=[f"{hour} Eastern Time" for hour in HOURS[::-1]], y=A),
        {"window": 3},
        first_value,
        ORDERS,
    ),
    "quarters, beside a counter": (
        csv(n=range(60), q=[f"Q{4 - n % 4} {2024 - n // 4}" for n in range(60)], y=A),
        {"window": 3},
        first_value,
        ORDERS,
    ),
    "numbers that fall": (csv(t=-SECONDS, u=A, y=B), {"window": 3}, first_value, ORDERS),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_each_line_that_a_question_offers_does_what_it_says(plan, name):
    content, keys, outcome, expected = QUESTIONS[name]
    assert pasted(lambda options: outcome(plan(content, options, **keys))) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0\n6.5\n1.5\n", {"task.header=true": [6.5, 1.5], "task.header=false": [0, 6.5]}),
        (
            "at,column 1\nQ2 2024,6.5\nQ1 2024,1.5\n",
            {"task.newest_first=false": [6.5, 1.5], "task.newest_first=true": [1.5, 6.5]},
        ),
    ],
    ids=["pandas' header", "quarters"],
)
def test_a_question_about_new_rows_is_answered_in_the_same_way(save, content, expected):
    document = {"task": {"file": str(save(csv(header=False, y=A))), "window": 2}}
    task = load_task(load_config(document).task, 0)

    def first_window(options):
        given = [option.removeprefix("task.").partition("=")[0] for option in options]
        new, _ = read_rows(save(content, "new.csv"), task, load_config(document, options).task, given)
        return new.features[0].tolist()

    assert pasted(first_window) == expected


def test_a_sample_that_is_split_at_random_says_what_the_whole_table_showed(plan):
    notes = plan(repeats(), ["training.split=random"], rows=20).repartitions.split.notes
    assert re.search("tight clusters.*too good", notes[0])


def test_groups_of_one_row_each_are_refused(plan):
    with pytest.raises(InputError, match=r"'name'.*each group of task\.group would be one row"):
        plan(repeats(name=[f"rec_{n}" for n in range(300)]), group="name")


@pytest.mark.parametrize(
    "labels", [["A+", "A-", "A"], ["1-12", "11-2", "112"], ["<5", ">5", "-x", "x"]], ids=str
)
def test_signs_and_the_places_of_digits_are_no_punctuation(load, labels):
    assert len(load(csv(a=A, y=np.resize(labels, 60))).classes) == len(labels)


@pytest.mark.parametrize("keys", [{"group": "tree"}, {"features": ["tree"]}], ids=str)
def test_a_test_files_labels_are_compared_with_the_trainings(load, save, keys):
    test = save(csv(tree=["o-ak", "o-ak"], a=A[:2], y=B[:2]), "test.csv")
    with pytest.raises(InputError, match="'oak' and 'o-ak' in column 1"):
        load(csv(tree=WORDS[0], a=A, y=B), test_file=test, **keys)


def test_without_codes_for_gaps_a_question_mark_is_a_category_in_new_rows_too(save):
    file = save(csv(root=with_one(WORDS[0], "?"), y=A))
    assert len(load_task(TaskConfig(file=file, target="y"), 0).target) == 59
    config = TaskConfig(file=file, target="y", missing=())
    task = load_task(config, 0)
    assert (len(task.target), task.feature_names[0]) == (60, "root == ?")
    assert read_rows(save("root\n?\noak\n", "new.csv"), task, config)[0].features[:, 0].tolist() == [1, 0]


def test_a_clock_within_each_group_is_a_feature_only_if_it_is_listed(load):
    table = csv(subject=np.arange(60) // 10, time=np.arange(60) % 10 / 4, a=A, y=B)
    assert load(table).feature_names == ("a",)
    assert load(table, features=["time", "a"]).feature_names == ("time", "a")


def test_a_clock_tells_windows_their_order_even_if_it_is_listed_or_short(save):
    config = TaskConfig(file=save(csv(time=-SECONDS, y=A)), window=2, features=["y", "time"])
    task = load_task(config, 0)
    new, _ = read_rows(save("time,y\n9,0.5\n8,1.5\n", "new.csv"), task, config)
    assert (task.target[0], new.features.tolist()) == (A[-3], [[1.5, 0.5, 8, 9]])


@pytest.mark.parametrize(
    ("arrays", "keys", "expected"),
    [
        ({"X": X, "y": Y, "Xval": X[:9], "yval": Y[:9]}, {"target": "y", "features": ["X"]}, (X, Y)),
        ({"X": X**2, "Z": X, "w": A, "y": Y}, {"features": ["w", "z"]}, (X[:, [0, 0, 1, 2, 3]], Y)),
        ({"X": X, "order": A, "y": Y}, {}, (X, Y)),
        ({"X": X.T, "Y": np.eye(2)[Y].T}, {}, (X, Y)),
        (
            {"tx": A + 1j * B, "rx": C + 1j * D, "bits": np.ones((6, 20))},
            {"target": "tx", "features": ["rx"]},
            (X[:, 2:], X[:, :2]),
        ),
        (
            {"x_train": X[:50], "y_train": Y[:50], "x_test": X[50:], "y_test": Y[50:]},
            {"target": "y_train", "features": ["x_train"]},
            (X, Y),
        ),
    ],
    ids=range(6),
)
def test_an_arrays_own_name_stands_for_its_columns_in_new_rows_too(save, arrays, keys, expected):
    config = TaskConfig(file=save(mat(**arrays)), **keys)
    task = load_task(config, 0)
    assert (task.features.tolist(), task.target.tolist()) == (expected[0].tolist(), expected[1].tolist())
    new, _ = read_rows(save(mat(**arrays), "new.mat"), task, config)
    assert np.array_equal(new.features, task.features[-len(new.target) :])
    assert np.array_equal(new.target, task.target[-len(new.target) :])


@pytest.mark.parametrize("keys", [{}, {"target": "sent"}, {"target": "sent", "features": ["rx"]}], ids=str)
def test_two_readings_for_each_symbol_are_refused_with_what_to_save(load, keys):
    with pytest.raises(InputError, match="Save x and y with one row for each sample") as refused:
        load(mat(rx=A, rx_later=B, sent=Y[:30], sent_later=Y[30:]), **keys)
    assert ("task.features" in str(refused.value)) == ("features" not in keys)


@pytest.mark.parametrize(
    ("columns", "name"), [({"a": A * 1e-310, "y": B}, "a"), ({"a": A, "y": B * 1e-170}, "y")]
)
@pytest.mark.parametrize("rows", [None, 30])
def test_values_too_small_to_square_are_refused_by_their_name(plan, columns, name, rows):
    with pytest.raises(InputError, match=f"'{name}' varies by only"):
        plan(csv(**columns), rows=rows)
