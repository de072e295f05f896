import tracemalloc

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from labelm.learning import Goal, Scaling, Split, baseline, fit_ridge, repartition, score
from labelm.learning.dependence import Dependence
from labelm.learning.ridge import RIDGE_GRID, fit_ridges
from labelm.tasks import channel_equalization
from made_up import task_of

RNG = np.random.default_rng(0)
HIDDEN = RNG.random((60, 12)) * np.logspace(-4, -1, 12)
WANTED = HIDDEN @ RNG.normal(0, 30, (12, 3)) + RNG.normal(0, 0.1, (60, 3)) + 5


@pytest.mark.parametrize("ridge", [1e-8, 1e-3, 1.0])
def test_ridge_equals_scikit_learns(ridge):
    ours, theirs = fit_ridge(HIDDEN, WANTED, ridge), Ridge(ridge, solver="svd").fit(HIDDEN, WANTED)
    assert ours.weights == pytest.approx(theirs.coef_.T)
    assert ours.intercept == pytest.approx(theirs.intercept_)


def test_lambda_is_the_one_with_the_least_leave_one_out_error():
    assert fit_ridge(HIDDEN, WANTED, None).ridge == RidgeCV(RIDGE_GRID).fit(HIDDEN, WANTED).alpha_


def test_a_penalty_for_each_weight_adds_to_lambda():
    penalty = np.linspace(1e-4, 1e-2, 12)
    centred = HIDDEN - HIDDEN.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + np.diag(penalty + 1e-5), centred.T @ WANTED)
    assert fit_ridge(HIDDEN, WANTED, 1e-5, np.diag(penalty)).weights == pytest.approx(expected)


def test_the_svm_of_a_number_is_scikit_learns_on_standardised_rows():
    features = StandardScaler().fit(HIDDEN[:40]).transform(HIDDEN)
    model = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    expected = model.fit(features[:40], WANTED[:40, 0]).predict(features[40:])
    pairs = [(np.arange(40), np.arange(40, 60))]
    (predicted,) = baseline("svm", task_of(HIDDEN, WANTED[:, 0]), Goal("regression"), Split(), pairs)
    assert predicted == pytest.approx(expected, rel=1e-3)


def test_more_repartitions_leave_the_earlier_ones_as_they_are():
    few, many = repartition(150, 0.7, 3, seed=5), repartition(150, 0.7, 9, seed=5)
    assert (many[:3] == few).all()
    assert many.sum(axis=1).tolist() == [105] * 9
    assert len(np.unique(many, axis=0)) == 9


@pytest.mark.parametrize("errors", [0, 3, 45])
def test_the_interval_is_clopper_and_pearsons(errors):
    predicted = np.array([1.0] * errors + [0.0] * (45 - errors))
    found = score(Goal("classification", 2), np.zeros(45), [np.arange(45)], [predicted])
    assert found.interval == pytest.approx(tuple(binomtest(45 - errors, 45).proportion_ci()))
    assert (found.errors, found.test_rows) == (errors, 45)


def test_testing_the_same_rows_again_does_not_narrow_the_interval():
    goal, rows, predicted = Goal("symbols"), np.arange(100), np.array([3.0] * 5 + [1.0] * 95)
    once, often = (score(goal, np.ones(100), [rows] * n, [predicted] * n) for n in (1, 20))
    assert often.interval == pytest.approx(once.interval)
    assert (often.errors, often.predictions) == (100, 2000)


def test_an_output_is_rounded_to_the_nearest_symbol():
    outputs = np.array([[-9], [-2.1], [-1.9], [-0.1], [0.1], [1.9], [2.1], [9]])
    assert Goal("symbols").decide(outputs).tolist() == [-3, -3, -1, -1, 1, 1, 3, 3]


@pytest.mark.parametrize(("snr_db", "rate"), [(12, 0.087), (16, 0.020), (20, 0.0053), (24, 0.0031)])
def test_a_linear_equalizer_has_the_known_error_rate(snr_db, rate):
    task = channel_equalization(100_000, snr_db, np.random.default_rng(0))
    split = np.arange(20_000), np.arange(20_000, 100_000)
    (predicted,) = baseline("linear", task, Goal.of(task), Split(), [split])
    assert (predicted != task.target[split[1]]).mean() == pytest.approx(rate, rel=0.2)


def test_new_rows_are_scaled_with_the_stored_ranges():
    scaling = Scaling.fit(np.array([[0.0, 10], [4, 20]]))
    assert scaling.unclipped(np.array([[1.0, 30]])).tolist() == [[0.25, 2]]
    assert scaling.apply(np.array([[1.0, 30]])).tolist() == [[0.25, 1]]


@pytest.mark.parametrize("ridge", [None, 1e-6, 0.0])
def test_stacked_fits_give_the_weights_of_single_ones(ridge):
    rng = np.random.default_rng(0)
    hidden = rng.random((60, 4)) @ rng.random((4, 9)) / 10  # nine nodes that vary in four directions
    wanted = hidden[:, :2] + 0.02 * rng.standard_normal((60, 2))
    subsets = np.array([rng.permutation(60) < 40 for _ in range(70)])
    for rows, stacked in zip(subsets, fit_ridges(hidden, wanted, subsets, ridge), strict=True):
        single = fit_ridge(hidden[rows], wanted[rows], ridge)
        assert stacked.ridge == single.ridge
        assert stacked.weights == pytest.approx(single.weights, abs=1e-8)
        assert stacked.intercept == pytest.approx(single.intercept, abs=1e-8)


def test_stacked_fits_of_a_wide_layer_take_the_memory_of_a_few_single_ones():
    hidden = np.random.default_rng(0).random((200, 150))
    tracemalloc.start()
    next(fit_ridges(hidden, hidden[:, :1], repartition(200, 0.7, 100, seed=0), 1e-3))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 * hidden.nbytes


def test_lambda_has_the_least_weighted_error_on_the_folds():
    weights = np.linspace(0.2, 3, 60)
    folds = np.arange(60) % 4 != np.arange(4)[:, None]

    def error(ridge):
        total = 0
        for rows in folds:
            model = Ridge(ridge, solver="svd").fit(HIDDEN[rows], WANTED[rows], weights[rows])
            total += weights[~rows] @ ((model.predict(HIDDEN[~rows]) - WANTED[~rows]) ** 2).sum(axis=1)
        return total

    ours = fit_ridge(HIDDEN, WANTED, None, row_weights=weights, folds=folds)
    assert ours.ridge == min(RIDGE_GRID, key=error)
    assert ours.weights == pytest.approx(Ridge(ours.ridge, solver="svd").fit(HIDDEN, WANTED, weights).coef_.T)


@pytest.mark.parametrize("name", ["linear", "svm"])
@pytest.mark.parametrize("rare_group", [0, 6])
def test_a_baseline_bears_a_class_that_a_fold_or_all_its_training_rows_lack(name, rare_group):
    groups = np.arange(21) // 3
    task = task_of(np.random.default_rng(0).random((21, 101)), groups != rare_group, classes=True)
    split = Split("grouped", Dependence(groups))
    (predicted,) = baseline(name, task, Goal.of(task), split, [(np.arange(18), np.arange(18, 21))])
    assert predicted.tolist() == [1] * 3
