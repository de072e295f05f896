"""Training and scoring, with no bench."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.svm import SVC

from labelm.config import Config
from labelm.errors import InputError
from labelm.learning import Goal, TrainingSet, robustness_penalty
from labelm.machine import Machine, Problem
from labelm.machine.own_rule import FittedEstimator
from labelm.machine.rules import BuiltInRule
from labelm.machine.scoring import baselines, checked_outputs, score
from labelm.optics.noise import Noise
from labelm.tables import load_task

CONFIG = Config.model_validate({"task": {"dataset": "iris"}})
PROBLEM = Problem.of(CONFIG, load_task(CONFIG.task, CONFIG.seed), count=2)


def test_a_score_counts_the_wrong_test_rows_of_each_repartition():
    guesses = [PROBLEM.task.target.copy() for _ in PROBLEM.repartitions]
    wrong = PROBLEM.repartitions[1].test[:9]
    guesses[1][wrong] = (guesses[1][wrong] + 1) % 3
    known = {}
    rivals = baselines(Machine.of(CONFIG), PROBLEM, 2, [], known)
    scored = score(checked_outputs("mine", guesses, PROBLEM), PROBLEM, rivals)
    assert scored.by_repartition == pytest.approx([1, 1 - 9 / 45])
    assert scored.result.versus_linear.difference == pytest.approx(0.9 - scored.same_rows["linear"].mean())
    assert baselines(Machine.of(CONFIG), PROBLEM, 1, [], known).predicted["svm"] is rivals.predicted["svm"]


def test_a_test_row_without_an_output_is_refused_unless_its_reading_may_be_missing():
    outputs = PROBLEM.goal.encode(PROBLEM.task.target)
    row = PROBLEM.repartitions[0].test[3]
    outputs[row, 1] = np.nan
    with pytest.raises(InputError, match=f"test row {row} "):
        checked_outputs("mine", [outputs], PROBLEM)
    rivals = baselines(Machine.of(CONFIG), PROBLEM, 1, [], {})
    scored = score(checked_outputs("mine", [outputs], PROBLEM, may_lack_rows=True), PROBLEM, rivals)
    assert scored.result.test_rows == 44


def test_a_rule_that_gives_nan_for_a_row_that_was_read_is_refused():
    class Giving:
        def predict(self, hidden):
            return np.where(hidden[:, 0] > 0.5, np.nan, 1.0)

    fitted = FittedEstimator(Giving(), Goal("regression"), "mine.py:rule", np.ones(1))
    assert np.isnan(fitted.outputs(np.array([[0.1], [np.nan]]))).ravel().tolist() == [False, True]
    with pytest.raises(InputError, match=r"mine\.py:rule"):
        fitted.outputs(np.array([[0.1], [0.9]]))


@pytest.mark.parametrize("estimator", [Ridge, RidgeClassifier])
def test_weights_of_nan_are_refused_in_training_and_so_before_the_run(estimator):
    hidden = PROBLEM.task.features
    is_setosa = PROBLEM.task.target == 0
    broken = estimator().fit(hidden, is_setosa)
    broken.coef_ *= np.nan
    goal = Goal("classification", classes=2) if estimator is RidgeClassifier else Goal("regression")
    with pytest.raises(InputError, match=r"mine\.py:rule"):
        FittedEstimator(broken, goal, "mine.py:rule", np.ones(1)).as_readout(hidden)


class Contrary(RidgeClassifier):
    """Its margins are linear, but it does not decide by them."""

    def predict(self, hidden):
        return 1 - super().predict(hidden)


@pytest.mark.parametrize(
    ("estimator", "classes", "is_linear"),
    [
        (RidgeClassifier(), 2, True),
        (Contrary(), 2, False),
        (SVC(kernel="linear", decision_function_shape="ovo"), 4, False),
    ],
)
def test_a_classifier_has_weights_only_if_they_give_its_answers(estimator, classes, is_linear):
    hidden = np.random.default_rng(0).random((40, 3))
    estimator.fit(hidden, (classes * hidden[:, 0]).astype(int))
    fitted = FittedEstimator(estimator, Goal("classification", classes), "mine.py:rule", np.ones(1))
    readout = fitted.as_readout(hidden)
    assert (readout is not None) is is_linear
    if is_linear:
        assert readout.weights.ravel() == pytest.approx(estimator.coef_.ravel())


def test_weights_for_noisy_light_give_the_smaller_error_there():
    rng = np.random.default_rng(0)
    target = rng.standard_normal(500)
    rows = TrainingSet(0.03 * (1 + target[:, None] * rng.normal(0, 0.01, 30)), target)

    def error_in_light(trained_for):
        readout = BuiltInRule("ridge", 0.0).train(rows, Goal("regression"), Noise(trained_for, 0.0))
        sums = [rows.hidden @ np.maximum(sign * readout.weights[:, 0], 0) for sign in (1, -1)]
        return np.mean((readout.outputs(rows.hidden)[:, 0] - target) ** 2 + (0.02 * np.hypot(*sums)) ** 2)

    assert error_in_light(trained_for=0.02) < 0.6 * error_in_light(trained_for=0.0)


def test_weights_for_light_have_the_least_error_when_the_noise_falls_on_the_sum_of_their_sizes():
    rng = np.random.default_rng(0)
    target = rng.standard_normal(200)
    # Each node has noise of its own, so that the best weights use all three.
    changes = np.outer(target, [0.05, -0.04, 0.045]) + rng.normal(0, 0.05, (200, 3))
    hidden = np.array([0.1, 0.05, 0.02]) * (1 + changes)
    readout = BuiltInRule("ridge", 0.0).train(TrainingSet(hidden, target), Goal("regression"), Noise(0.03, 0))

    def error(weights):
        by_noise = 0.03 * np.abs(weights) @ np.sqrt((hidden**2).mean(axis=0))
        by_the_filter = weights @ robustness_penalty(hidden) @ weights / len(hidden)
        return np.var(hidden @ weights - target) + by_the_filter + by_noise**2

    least = minimize(error, [50.0, -50.0, 50.0], method="Nelder-Mead", options={"fatol": 1e-9})
    # The penalty is found in a few rounds, which leave the smallest weight 2 % from its limit.
    assert readout.weights[:, 0] == pytest.approx(least.x, rel=0.025)
