import numpy as np
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine

from labelm.errors import InputError
from labelm.learning import choose_split, repartition
from labelm.learning.splits import folds
from labelm.tasks import channel_equalization
from made_up import coin_tosses, smooth, task_of


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sides(task, choice="auto", count=5):
    split = choose_split(task, choice, 0.7)
    is_training = split.draw(task, 0.7, count, seed=0)
    return split, is_training, split.others(is_training)


def straddling(groups, is_training, is_test):
    return sum(len(np.intersect1d(groups[a], groups[b])) for a, b in zip(is_training, is_test, strict=True))


def independent_tasks():
    rng = np.random.default_rng(0)
    for load in (load_wine, load_digits):
        yield pytest.param(task_of(*load(return_X_y=True), classes=True), id=load.__name__)
    yield pytest.param(channel_equalization(2000, 24, rng), id="nlc")
    features = rng.normal(size=(200, 3))
    target = features[:, 0] + 0.01 * rng.normal(size=200)
    for name, order in (("target", target.argsort()), ("a feature", (-features[:, 1]).argsort())):
        yield pytest.param(task_of(features[order], target[order]), id=f"sorted by {name}")
    classes = np.arange(200) // 40
    yield pytest.param(task_of(features / 100 + classes[:, None], classes, classes=True), id="tight classes")
    yield pytest.param(
        task_of(features + 3 * classes[:, None], classes + target), id="sorted by a class left out"
    )
    grid = np.stack(np.meshgrid(np.arange(15), np.arange(20)), axis=-1).reshape(-1, 2)
    yield pytest.param(task_of(grid, np.sin(grid / 5).sum(axis=1)), id="a grid of settings")
    holed = np.delete(grid, 100, axis=0)
    yield pytest.param(task_of(holed, np.sin(holed / 5).sum(axis=1)), id="a grid with a row missing")
    snake = np.column_stack([np.where(grid[:, 1] % 2, 14 - grid[:, 0], grid[:, 0]), grid[:, 1]])
    yield pytest.param(task_of(snake, np.sin(snake / 5).sum(axis=1)), id="a grid swept to and fro")
    switches = np.column_stack([rng.integers(0, 2, (200, 3)), rng.lognormal(size=200)])
    yield pytest.param(task_of(switches, switches.sum(axis=1)), id="switches")
    yield pytest.param(task_of(smooth(rng, 3), rng.normal(size=300)), id="only the features are smooth")


@pytest.mark.parametrize("task", list(independent_tasks()))
def test_independent_rows_get_the_papers_split(task):
    split, is_training, _ = sides(task)
    assert (is_training == repartition(len(task.target), 0.7, 5, 0)).all()
    assert not split.notes


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("by_class", [True, False])
def test_sorted_iris_is_no_series_and_its_one_copy_stays_with_its_original(column, by_class):
    features, target = load_iris(return_X_y=True)
    order = np.lexsort((features[:, column], target * by_class))
    split, is_training, is_test = sides(task_of(features[order], target[order], classes=True), count=20)
    assert split.kind == "grouped"
    assert straddling(np.unique(features[order], axis=0, return_inverse=True)[1], is_training, is_test) == 0


@pytest.mark.parametrize("order", ["tiled", "adjacent", "shuffled"])
@pytest.mark.parametrize("choice", ["auto", "stratified"])
def test_copies_stay_on_one_side(rng, order, choice):
    task, original = coin_tosses(rng, 0, order)
    split, is_training, is_test = sides(task, choice)
    assert straddling(original, is_training, is_test) == 0
    assert is_training.sum(axis=1).tolist() == [70] * 5
    assert "80 of the 100 rows repeat" in split.notes[0]


@pytest.mark.parametrize("order", ["tiled", "adjacent", "shuffled"])
def test_near_copies_are_asked_about(rng, order):
    with pytest.raises(InputError, match=r"task\.group"):
        sides(coin_tosses(rng, 0.02, order)[0])


@pytest.mark.parametrize(("patients", "each"), [(3, 30), (4, 50), (4, 500), (8, 25), (10, 20), (100, 2)])
def test_tight_clusters_of_any_size_are_asked_about_if_they_outnumber_the_classes(rng, patients, each):
    who = rng.permutation(patients * each) % patients
    features = rng.normal(size=(patients, 4))[who] + 0.03 * rng.normal(size=(len(who), 4))
    with pytest.raises(InputError, match="tight clusters"):
        sides(task_of(features, who % 2, classes=True))
    assert choose_split(task_of(features, who, classes=True), "auto", 0.7).kind == "random"


def test_a_feature_that_is_only_noise_hides_no_clusters(rng):
    who = rng.permutation(200) % 4
    centres = np.column_stack([np.eye(4)[:, :3], np.zeros(4)])
    with pytest.raises(InputError, match="tight clusters"):
        sides(task_of(centres[who] + 0.07 * rng.normal(size=(200, 4)), who % 2, classes=True))


def test_a_few_rows_of_one_feature_are_no_clusters(rng):
    for _ in range(200):
        assert sides(task_of(rng.random((30, 1)), rng.random(30)), count=1)[0].kind == "random"


def test_a_series_pasted_in_twice_trains_on_no_copy_of_a_test_row(rng):
    windows = np.lib.stride_tricks.sliding_window_view(np.tile(rng.random(100), 2), 4)
    _, (is_training,), (is_test,) = sides(task_of(windows[:, :3], windows[:, 3], overlap=3))
    assert not np.isin(windows[is_test, 3], windows[is_training, 3]).any()
    assert (is_training.sum(), is_test.sum()) == (135 - 62, 59)


def test_a_series_of_bits_is_asked_about_and_then_split_with_its_repeats(rng):
    windows = np.lib.stride_tricks.sliding_window_view(rng.integers(0, 2, 102), 3)
    task = task_of(windows, windows.sum(axis=1) % 2, classes=True, overlap=2)
    with pytest.raises(InputError, match=r"--set training\.split=time"):
        sides(task)
    assert sides(task, "time")[1].sum() == 68


def test_a_group_pasted_in_under_another_name_is_left_out(rng):
    rows = np.arange(70) % 60
    task = task_of(rng.random((60, 2))[rows], rng.random(60)[rows], groups=np.arange(70) // 10)
    _, is_training, is_test = sides(task)
    assert ((is_training | is_test) == (np.arange(70) < 60)).all()


@pytest.mark.parametrize(
    ("declared", "mend"), [(False, "training.split=random"), (True, "remove task.group")]
)
def test_classes_of_one_group_each_are_refused(declared, mend):
    symbols = np.arange(80) % 8
    bits = symbols[:, None] >> np.arange(3) & 1
    with pytest.raises(InputError, match=f"(?s)8 lie in one group each.*{mend}"):
        sides(task_of(bits, symbols, classes=True, groups=symbols if declared else None))


def test_random_overrules_what_was_found_and_says_what_that_risks(rng):
    for task in (coin_tosses(rng)[0], task_of(smooth(rng, 3), smooth(rng, 1)[:, 0])):
        split, is_training, _ = sides(task, "random")
        assert (is_training == repartition(len(task.target), 0.7, 5, 0)).all()
        assert "too good" in split.notes[0]


@pytest.mark.parametrize("choice", ["auto", "random", "stratified", "time"])
def test_declared_groups_hold_under_every_split(rng, choice):
    groups = np.sort(rng.integers(0, 20, 200))
    _, is_training, is_test = sides(
        task_of(rng.random((200, 2)), groups % 2, classes=True, groups=groups), choice
    )
    assert straddling(groups, is_training, is_test) == 0
    assert is_test.any(axis=1).all()


def test_more_grouped_repartitions_leave_the_earlier_ones_as_they_are(rng):
    task, _ = coin_tosses(rng)
    assert (sides(task, count=9)[1][:3] == sides(task, count=3)[1]).all()


@pytest.mark.parametrize("extra", ["nothing", "noise", "a clock", "classes", "coarse steps"])
def test_smooth_signals_are_asked_about_and_then_split_in_time_with_a_gap(rng, extra):
    features, target = smooth(rng, 3), smooth(rng, 1)[:, 0]
    features = {
        "noise": features + 0.3 * rng.normal(size=features.shape),
        "a clock": np.column_stack([np.arange(300), features]),
        "coarse steps": np.round(4 * features),
    }.get(extra, features)
    task = task_of(features, target > 0, classes=True) if extra == "classes" else task_of(features, target)
    with pytest.raises(InputError, match=r"(?s)task\.group.*split=time.*split=random"):
        sides(task)
    _, (is_training,), (is_test,) = sides(task, "time")
    assert np.flatnonzero(is_test).tolist() == list(range(210, 300))
    assert 180 <= is_training.sum() == np.flatnonzero(is_training).max() + 1 <= 200


def test_one_recording_for_each_class_is_split_in_time_within_each(rng):
    task = task_of(smooth(rng, 3), np.arange(300) // 100, classes=True, clock="time")
    _, (is_training,), (is_test,) = sides(task)
    assert (is_test == (np.arange(300) % 100 >= 70)).all()
    assert (is_training == (np.arange(300) % 100 < 60)).all()


def test_windows_are_split_in_time_with_their_overlap_between(rng):
    _, (is_training,), (is_test,) = sides(task_of(rng.random((100, 3)), rng.random(100), overlap=12))
    assert (is_training == (np.arange(100) < 58)).all()
    assert (is_test == (np.arange(100) >= 70)).all()


def test_a_fixed_split_is_kept_and_its_copies_are_counted(rng):
    features, fixed = rng.random((50, 2)), np.arange(50) >= 40
    features[-3:] = features[:3]
    split, (is_training,), (is_test,) = sides(task_of(features, rng.random(50), is_test=fixed))
    assert (is_test == fixed).all()
    assert (is_training == ~fixed).all()
    assert "3 test rows repeat" in split.notes[1]


def test_stratified_keeps_the_share_of_a_rare_class(rng):
    task = task_of(rng.random((200, 2)), np.arange(200) % 20 == 0, classes=True)
    assert (sides(task, "stratified", 20)[2] @ task.target == 3).all()


def test_stratified_tests_as_many_rows_from_each_fifth_of_a_number(rng):
    task = task_of(rng.random((100, 2)), rng.permutation(100) ** 3)
    in_fifths = sides(task, "stratified")[2][:, np.argsort(task.target)].reshape(-1, 5, 20)
    assert (in_fifths.sum(axis=2) == 6).all()


@pytest.mark.parametrize(
    ("more", "choice", "cause"),
    [
        ({}, "stratified", "too few rows"),
        ({"groups": np.zeros(30, int)}, "auto", "one group"),
        ({"groups": np.arange(30) % 3}, "time", "every group of task.group has test rows"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(rng, more, choice, cause):
    with pytest.raises(InputError, match=cause):
        sides(task_of(rng.random((30, 2)), np.arange(30) == 4, classes=True, **more), choice)


def test_inner_folds_keep_copies_together_and_cut_time_into_blocks(rng):
    task, original = coin_tosses(rng, order="shuffled")
    inner = folds(task.target, sides(task)[0].together(np.arange(100)))
    assert straddling(original, inner, ~inner) == 0
    series = task_of(rng.random((100, 2)), rng.random(100), overlap=1)
    inner = folds(series.target[:50], sides(series)[0].together(np.arange(50)))
    assert [np.ptp(np.flatnonzero(~rows)) for rows in inner] == [9] * 5
