"""The training rules. Each gives a linear readout, and so each can be applied in light."""

from dataclasses import replace
from typing import Literal

import numpy as np

from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.learning.classifiers import fit_lda, fit_logistic
from labelm.learning.ridge import Readout, fit_ridge, robustness_penalty
from labelm.learning.scoring import Goal
from labelm.learning.splits import folds
from labelm.learning.training_set import TrainingSet, best_of

RuleName = Literal["ridge", "lda", "logistic", "auto"]

# Ideal nodes depend on each other, and classes that can be separated have no finite log odds.
_LEAST_PENALTY = 1e-12
# An error in a node costs the log loss this share, at most, of what it costs a squared error.
_LOG_LOSS_CURVATURE = 0.25


def train(
    rows: TrainingSet,
    goal: Goal,
    rule: RuleName,
    ridge: float | None,
    *,
    robust: bool = False,
    error_penalty: Floats | None = None,
) -> Readout:
    """Returns the readout that the rule learns from these rows alone.

    `robust` is for weights that meet a real filter, or for computed rows.
    With no `ridge`, the ridge rule chooses its λ, and the others take the robustness penalty in its place.
    `error_penalty`, nodes × nodes, is added to that penalty. `auto` chooses its rule without it.
    """
    check_rule(rule, goal)
    if rule == "auto" and goal.classes:
        rule = _best_rule(rows, goal, ridge, robust)
    is_ridge = rule == "ridge" or not goal.classes
    if is_ridge and not robust:
        return _ridge(rows, goal, ridge, None)
    penalty = robustness_penalty(rows.hidden)
    if error_penalty is not None:
        penalty = penalty + error_penalty
    if is_ridge:
        return _ridge(rows, goal, ridge, penalty)
    if ridge is not None and not robust:
        penalty = np.zeros_like(penalty)
    return _classifier(rows.hidden, rows.target, goal, rule, ridge or 0.0, penalty)


def rules_for(goal: Goal) -> tuple[RuleName, ...]:
    """Returns the rules that can learn this goal, from the one that `auto` prefers in a tie."""
    return ("lda", "ridge", "logistic") if goal.classes else ("ridge",)


def check_rule(rule: RuleName, goal: Goal) -> None:
    """Refuses a rule that cannot learn this goal."""
    if rule != "auto" and rule not in rules_for(goal):
        target = "a number" if goal.kind == "regression" else "one output, rounded to a symbol"
        raise InputError(
            f"training.rule is {rule}, which tells classes apart, but this task's target is {target}. "
            "Use ridge or auto, or set task.kind: classification."
        )


def _best_rule(rows: TrainingSet, goal: Goal, ridge: float | None, robust: bool) -> RuleName:
    def predict(rule: RuleName, some: TrainingSet, hidden: Floats) -> Floats:
        return goal.decide(train(some, goal, rule, ridge, robust=robust).outputs(hidden))

    return best_of(rules_for(goal), predict, rows, goal, folds(rows.target, rows.together))


def _ridge(rows: TrainingSet, goal: Goal, ridge: float | None, penalty: Floats | None) -> Readout:
    """All outputs share one λ. They are brought to one size, or the largest alone would choose it."""
    wanted = goal.encode(rows.target)
    sizes = goal.output_sizes(wanted)[0]
    splits = None if rows.together is None else folds(rows.target, rows.together)
    row_weights = goal.row_weights(rows.target)
    readout = fit_ridge(rows.hidden, wanted / sizes, ridge, penalty, row_weights=row_weights, folds=splits)
    return replace(readout, weights=readout.weights * sizes, intercept=readout.intercept * sizes)


def _classifier(
    hidden: Floats, target: Floats, goal: Goal, rule: RuleName, ridge: float, penalty: Floats
) -> Readout:
    fit = fit_lda if rule == "lda" else fit_logistic
    share = 1.0 if rule == "lda" else _LOG_LOSS_CURVATURE
    penalty = max(ridge, _LEAST_PENALTY) * np.eye(len(penalty)) + share * penalty
    present, codes = np.unique(target.astype(np.int64), return_inverse=True)
    mean = hidden.mean(axis=0)

    # The outputs of the classes that occur sum to zero, so that one which stays at −1 never wins.
    weights = np.zeros((len(mean), goal.classes))
    intercept = np.full(goal.classes, -1.0)
    intercept[present] = 0.0
    if len(present) > 1:
        one_hot = np.eye(len(present))[codes] * goal.row_weights(target)[:, None]
        weights[:, present], intercept[present] = fit(hidden - mean, one_hot, penalty)
    if goal.outputs == 1:  # of two classes, only the difference counts
        weights = np.diff(weights)
        intercept = np.diff(intercept)
    return Readout(weights, intercept - mean @ weights, rule, ridge)
