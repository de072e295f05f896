"""Intervals, balanced accuracy, class weights and baselines."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.datasets import load_digits, load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from labelm.learning import Goal, Split, TrainingSet, baseline, baseline_names, fit_ridge, score, train
from labelm.learning.baselines import most_rows
from labelm.learning.dependence import Dependence
from labelm.learning.ridge import RIDGE_GRID
from labelm.learning.splits import folds, repartition
from labelm.wording import caveat_text
from made_up import smooth, task_of

TWO = Goal("classification", 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def baseline_score(name, task, count):
    pairs = [
        (np.flatnonzero(rows), np.flatnonzero(~rows)) for rows in repartition(len(task.target), 0.7, count, 0)
    ]
    predicted = baseline(name, task, Goal.of(task), Split(), pairs)
    return score(Goal.of(task), task.target, [tests for _, tests in pairs], predicted).mean


def test_copies_do_not_narrow_the_interval():
    groups = np.arange(100) // 5
    found = score(TWO, np.zeros(100), [np.arange(100)], [1.0 * (groups < 4)], Dependence(groups))
    assert (found.test_rows, found.independent_rows) == (100, 20)
    assert found.interval == pytest.approx(tuple(binomtest(16, 20).proportion_ci()))


def test_rows_in_time_count_as_far_as_their_errors_are_independent(rng):
    target, rows, in_time = rng.normal(size=2000), np.arange(2000), Dependence(series=np.zeros(2000, int))

    def worth(errors):
        return score(Goal("regression"), target, [rows], [target + errors], in_time).independent_rows

    assert worth(rng.normal(size=2000)) == 2000
    assert worth(np.repeat(rng.normal(size=200), 10)) == pytest.approx(200, rel=0.25)


def test_a_few_long_runs_of_a_class_are_few_rows_even_with_no_error():
    target, in_time = np.arange(400) // 100 % 2.0, Dependence(series=np.zeros(400, int))
    assert score(TWO, target, [np.arange(400)], [target], in_time).independent_rows == 8


@pytest.mark.parametrize("tested", [45, 150])
def test_the_interval_of_a_skewed_regression_covers_the_truth(rng, tested):
    noise_variance, covered = (np.e - 1) * np.e, 0
    truth = np.sqrt(noise_variance / (noise_variance + 9))
    for _ in range(300):
        signal = 3 * rng.normal(size=150)
        target, best = signal + rng.lognormal(size=150), signal + np.exp(0.5)
        low, high = score(
            Goal("regression", spread=target.std()), target, [np.arange(tested)], [best[:tested]]
        ).interval
        covered += low < truth < high
    assert covered / 300 >= 0.92


def test_an_exact_regression_has_an_interval_of_zero():
    target = np.arange(9.0)
    assert score(Goal("regression"), target, [np.arange(9)], [target]).interval == (0, 0)


def test_balanced_accuracy_is_scikit_learns(rng):
    target, predicted = rng.choice(3, (2, 200), p=[0.7, 0.2, 0.1]) * 1.0
    found = score(Goal("classification", 3), target, [np.arange(200)], [predicted])
    assert found.balanced_accuracy == pytest.approx(balanced_accuracy_score(target, predicted))
    assert found.balanced_interval[0] < found.chance == 1 / 3 < found.balanced_interval[1]


@pytest.mark.parametrize(
    ("rule", "ridge", "theirs"),
    [
        ("ridge", 0.5, RidgeClassifier(0.5, class_weight="balanced")),
        # Inputs √2 times as large halve the penalty, whose keyword differs between versions.
        (
            "logistic",
            0.5,
            make_pipeline(
                FunctionTransformer(lambda rows: rows * 2**0.5),
                LogisticRegression(class_weight="balanced", tol=1e-10),
            ),
        ),
    ],
)
def test_class_weights_are_scikit_learns(rng, rule, ridge, theirs):
    target = rng.choice(3, 300, p=[0.8, 0.15, 0.05]) * 1.0
    hidden = rng.normal(size=(300, 4)) + target[:, None]
    ours = train(TrainingSet(hidden, target), Goal("classification", 3, balanced=True), rule, ridge).outputs(
        hidden
    )
    expected = theirs.fit(hidden, target).decision_function(hidden)
    assert (2 * ours - 1 if rule == "ridge" else ours) == pytest.approx(expected, abs=5e-3)


def test_lda_with_class_weights_is_lda_on_rows_repeated_until_the_classes_are_even(rng):
    target = 1.0 * (np.arange(100) < 10)
    hidden, even = rng.normal(size=(100, 3)) + target[:, None], np.r_[np.tile(np.arange(10), 9), 10:100]
    ours = train(TrainingSet(hidden, target), Goal("classification", 2, balanced=True), "lda", 0.0).outputs(
        hidden
    )
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(hidden[even], target[even])
    assert ours[:, 0] == pytest.approx(theirs.decision_function(hidden))


def test_lambda_for_dependent_rows_has_the_least_error_on_whole_blocks(rng):
    hidden = smooth(rng, 6, rows=400) / 10
    wanted = 10 * hidden[:, :1] + smooth(rng, 1, rows=400)
    blocks = folds(wanted[:, 0], np.arange(400) // 80)
    pairs = [(np.flatnonzero(rows), np.flatnonzero(~rows)) for rows in blocks]
    errors = [
        np.square(cross_val_predict(Ridge(each), hidden, wanted[:, 0], cv=pairs) - wanted[:, 0]).sum()
        for each in RIDGE_GRID
    ]
    assert fit_ridge(hidden, wanted, None, folds=blocks).ridge == RIDGE_GRID[np.argmin(errors)]
    assert fit_ridge(hidden, wanted, None).ridge < RIDGE_GRID[np.argmin(errors)]


@pytest.mark.parametrize(("load", "count", "least"), [(load_iris, 20, 0.965), (load_digits, 1, 0.95)])
def test_the_linear_baseline_is_as_good_as_the_best_linear_rule(load, count, least):
    """Least squares has 82 % on Iris and 93 % on the digits."""
    assert baseline_score("linear", task_of(*load(return_X_y=True), classes=True), count) > least


def test_the_majority_is_that_of_the_training_rows(rng):
    task = task_of(rng.random((10, 1)), np.array([1, 1, 0, 0, 0, 0, 0, 0, 0, 1]), classes=True)
    assert baseline_names(task) == ["linear", "svm", "majority"]
    (predicted,) = baseline("majority", task, TWO, Split(), [(np.arange(3), np.arange(3, 10))])
    assert predicted.tolist() == [1] * 7


def test_the_last_value_of_a_ramp_is_one_step_off():
    ramp = np.arange(100.0)
    task = task_of(ramp[:, None], ramp + 1, last_value=ramp)
    assert baseline_names(task) == ["linear", "svm", "mean", "last_value"]
    assert baseline_score("last_value", task, 1) == pytest.approx(1 / ramp.std())


def test_a_baseline_learns_nothing_from_test_rows(rng):
    features, target, pairs = (
        rng.normal(size=(60, 3)),
        rng.normal(size=60),
        [(np.arange(40), np.arange(40, 50))],
    )
    changed = task_of(np.vstack([features[:50], 99 * features[50:]]), np.r_[target[:40], np.zeros(20)])
    for name in ("linear", "svm"):
        before, after = (
            baseline(name, each, Goal("regression"), Split(), pairs)[0]
            for each in (task_of(features, target), changed)
        )
        assert (before == after).all()


def test_only_long_jobs_cut_a_baselines_rows():
    assert most_rows("svm", 10, 20) > 7000 > most_rows("svm", 10, 100) >= 3500
    assert most_rows("linear", 784, 1) > 60_000 > most_rows("svm", 784, 1)


@pytest.mark.parametrize(
    ("error", "caveat"), [(0.1, ""), (0.8, "not shown to beat"), (1.1, "no better than")]
)
def test_a_regressions_headline_says_whether_it_beats_the_mean(rng, error, caveat):
    target = rng.normal(size=40)
    predicted = target + error * target.std() * rng.choice([-1, 1], 40)
    found = score(Goal("regression", spread=target.std()), target, [np.arange(40)], [predicted])
    assert caveat_text(found).removesuffix(" the target's mean") == caveat
