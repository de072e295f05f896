import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from labelm.errors import InputError
from labelm.learning import Goal, TrainingSet, repartition, train
from labelm.learning.ridge import RIDGE_GRID
from labelm.learning.splits import folds

CLASSIFIERS = ["lda", "logistic", "auto"]


def clouds(classes, rows=240, apart=1.0):
    """Overlapping classes of unequal sizes, in nodes as faint as real ones."""
    rng = np.random.default_rng(classes)
    target = np.minimum(np.arange(rows) % (classes + 1), classes - 1)
    hidden = apart * rng.standard_normal((classes, 6))[target] + rng.standard_normal((rows, 6))
    return 0.05 + 0.01 * hidden, target.astype(float), Goal("classification", classes)


def _rows_and_goal(hidden, target, goal):
    return TrainingSet(hidden, target), goal


def log_odds(model, hidden):
    outputs = model.decision_function(hidden).reshape(len(hidden), -1)
    return outputs - outputs.mean(axis=1, keepdims=True) if outputs.shape[1] > 1 else outputs


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_lda_with_no_penalty_is_scikit_learns(classes):
    hidden, target, goal = clouds(classes)
    expected = log_odds(LinearDiscriminantAnalysis(solver="lsqr").fit(hidden, target), hidden)
    assert train(TrainingSet(hidden, target), goal, "lda", 0.0).outputs(hidden) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_logistic_with_a_fixed_penalty_is_scikit_learns(classes):
    hidden, target, goal = clouds(classes)
    # Of two classes scikit-learn penalises the difference of the weights, where labelm penalises each half.
    alpha = 1e-4 / (2 if classes == 2 else 1)
    # From 1.10, scikit-learn takes the penalty itself in place of its inverse.
    penalty = {"alpha": alpha} if "alpha" in LogisticRegression().get_params() else {"C": 1 / alpha}
    model = LogisticRegression(**penalty, solver="newton-cg", tol=1e-10).fit(hidden, target)
    outputs = train(TrainingSet(hidden, target), goal, "logistic", 1e-4).outputs(hidden)
    assert outputs == pytest.approx(log_odds(model, hidden), abs=0.02)


@pytest.mark.parametrize("rule", CLASSIFIERS)
@pytest.mark.parametrize("ridge", [None, 0.0])
@pytest.mark.parametrize("classes", [2, 4])
def test_separable_classes_in_dependent_and_silent_nodes_are_learnt(rule, ridge, classes):
    hidden, target, goal = clouds(classes, apart=20)
    hidden = np.column_stack([hidden, hidden[:, 0], np.zeros(len(hidden))])
    assert (
        goal.decide(train(TrainingSet(hidden, target), goal, rule, ridge).outputs(hidden)) == target
    ).all()


@pytest.mark.parametrize("rule", CLASSIFIERS)
@pytest.mark.parametrize(("classes", "kept"), [(4, [0, 1, 3]), (3, [1, 2]), (3, [2]), (2, [0]), (2, [1])])
def test_a_class_that_is_missing_from_training_is_never_predicted(rule, classes, kept):
    hidden, target, goal = clouds(classes, apart=20)
    rows = np.isin(target, kept)
    predicted = goal.decide(
        train(TrainingSet(hidden[rows], target[rows]), goal, rule, None, robust=True).outputs(hidden)
    )
    assert set(predicted) == set(kept)
    assert (predicted[rows] == target[rows]).all()


@pytest.mark.parametrize("rule", CLASSIFIERS)
def test_one_row_of_each_class_is_enough(rule):
    hidden, target, goal = clouds(5, rows=5)
    assert (goal.decide(train(TrainingSet(hidden, target), goal, rule, None).outputs(hidden)) == target).all()


@pytest.mark.parametrize("classes", [3, 7, 10])
@pytest.mark.parametrize("rows", [5, 3000])
def test_silent_nodes_and_equal_classes_leave_logistic_regression_nothing_to_learn(classes, rows):
    target = np.arange(rows * classes) % float(classes)
    readout = train(
        TrainingSet(np.zeros((len(target), 2)), target), Goal("classification", classes), "logistic", None
    )
    assert readout.outputs(np.ones((1, 2))) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("rule", ["lda", "logistic"])
def test_weights_hold_nothing_that_the_classes_share(rule):
    assert train(*_rows_and_goal(*clouds(4)), rule, None, robust=True).weights.sum(axis=1) == pytest.approx(
        0, abs=1e-8
    )


@pytest.mark.parametrize("rule", ["lda", "logistic"])
def test_robust_weights_do_not_lean_on_a_difference_that_a_filter_would_lose(rule):
    hidden, target, goal = clouds(2)
    hidden = np.column_stack([hidden, hidden[:, 0] + 1e-5 * target])
    through_a_filter = hidden * [1, 1, 1, 1, 1, 1, 1.003]

    def accuracy(robust):
        outputs = train(TrainingSet(hidden, target), goal, rule, 0.0, robust=robust).outputs(through_a_filter)
        return (goal.decide(outputs) == target).mean()

    assert accuracy(robust=False) < 0.7 < 0.85 < accuracy(robust=True)


def test_auto_takes_lda_in_a_tie():
    assert train(*_rows_and_goal(*clouds(3, apart=20)), "auto", None).rule == "lda"


def test_auto_takes_logistic_where_far_rows_mislead_least_squares():
    target = np.arange(200) % 2.0
    hidden = np.where(target > 0, 1, -1) * np.linspace(0.005, 0.01, 200) + 0.3 * (np.arange(200) % 8 == 1)
    assert (
        train(TrainingSet(hidden[:, None], target), Goal("classification", 2), "auto", None).rule
        == "logistic"
    )


@pytest.mark.parametrize("kind", ["regression", "symbols"])
def test_a_number_is_learnt_by_ridge_alone(kind):
    hidden, target, _ = clouds(4)
    assert train(TrainingSet(hidden, target), Goal(kind), "auto", None).rule == "ridge"
    with pytest.raises(InputError, match=r"training\.rule is lda.*Use ridge or auto"):
        train(TrainingSet(hidden, target), Goal(kind), "lda", None)


def test_folds_hold_each_row_out_once_and_share_out_the_classes():
    target = np.repeat([0.0, 1.0, 2.0], [10, 25, 5])
    held_out = ~folds(target, shuffle=np.random.default_rng(0))
    assert (held_out.sum(axis=0) == 1).all()
    assert all(np.bincount(target[rows].astype(int)).tolist() == [2, 5, 1] for rows in held_out)


@pytest.mark.parametrize("ridge", [1e-3, 1e-9, 0.0, None])
@pytest.mark.parametrize("rows", [12, 3000])
def test_ridge_on_dependent_and_silent_nodes_is_scikit_learns(ridge, rows):
    hidden, target, _ = clouds(4, rows)
    hidden = np.column_stack([hidden, 2 * hidden[:, 0], np.zeros(rows)])
    is_training = repartition(rows, 0.7, 8, seed=0)
    model = RidgeCV(RIDGE_GRID, gcv_mode="svd") if ridge is None else Ridge(max(ridge, 1e-20), solver="svd")
    errors = [model.fit(hidden[its], target[its]).predict(hidden[~its]) - target[~its] for its in is_training]
    readouts = [
        train(TrainingSet(hidden[its], target[its]), Goal("regression"), "ridge", ridge)
        for its in is_training
    ]
    for readout, its, expected in zip(readouts, is_training, errors, strict=True):
        assert readout.outputs(hidden[~its])[:, 0] - target[~its] == pytest.approx(expected, abs=1e-4)


def test_with_groups_lambda_is_the_one_with_the_least_error_on_folds_of_them():
    hidden, target, _ = clouds(4, rows=40)
    groups = np.arange(40) // 4
    splits = [(np.flatnonzero(rows), np.flatnonzero(~rows)) for rows in folds(target, groups)]
    model = RidgeCV(RIDGE_GRID, cv=splits, scoring="neg_mean_squared_error").fit(hidden, target)
    assert train(TrainingSet(hidden, target, groups), Goal("regression"), "ridge", None).ridge == model.alpha_
