"""The training rules. Each gives a linear readout, and so each can be applied in light."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.errors import InputError
from labelm.learning.classifiers import fit_lda, fit_logistic
from labelm.learning.ridge import Readout, fit_ridge, robustness_penalty
from labelm.learning.scoring import Goal
from labelm.learning.splits import folds

RuleName = Literal["ridge", "lda", "logistic", "auto"]
Choice = TypeVar("Choice")

# Ideal nodes depend on each other, and classes that can be separated have no finite log odds.
_LEAST_PENALTY = 1e-12
# An error in a node costs the log loss this share, at most, of what it costs a squared error.
_LOG_LOSS_CURVATURE = 0.25


def train(
    hidden: Floats,
    target: Floats,
    goal: Goal,
    rule: RuleName,
    ridge: float | None,
    *,
    robust: bool = False,
    error_penalty: Floats | None = None,
    together: Ints | None = None,
) -> Readout:
    """Returns the readout that the rule learns from these rows alone.

    `robust` is for weights that meet a real filter, or for computed rows.
    With no `ridge`, the ridge rule chooses its λ, and the others take the robustness penalty in its place.
    `error_penalty`, nodes × nodes, is added to that penalty. Rows that share a number in `together` stay in
    one fold of any cross-validation. `auto` chooses its rule without `error_penalty`.
    """
    check_rule(rule, goal)
    if rule == "auto" and goal.classes:
        rule = _best_rule(hidden, target, goal, ridge, robust, together)
    is_ridge = rule == "ridge" or not goal.classes
    if is_ridge and not robust:
        return _ridge(hidden, target, goal, ridge, None, together)
    penalty = robustness_penalty(hidden)
    if error_penalty is not None:
        penalty = penalty + error_penalty
    if is_ridge:
        return _ridge(hidden, target, goal, ridge, penalty, together)
    if ridge is not None and not robust:
        penalty = np.zeros_like(penalty)
    return _classifier(hidden, target, goal, rule, ridge or 0.0, penalty)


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


def least_loss(
    candidates: Sequence[Choice], splits: Bools, loss: Callable[[Choice, Bools], float], margin: float = 0.0
) -> Choice:
    """Returns the candidate with the least `loss` over the splits. A later one must win by over `margin`."""
    best = candidates[0]
    to_beat = np.inf
    for candidate in candidates:
        summed = 0.0
        for rows in splits:
            if summed < to_beat:  # or else it has lost already
                summed += loss(candidate, rows)
        if summed < to_beat:
            best = candidate
            to_beat = summed - margin
    return best


def _best_rule(
    hidden: Floats, target: Floats, goal: Goal, ridge: float | None, robust: bool, together: Ints | None
) -> RuleName:
    def loss(rule: RuleName, rows: Bools) -> float:
        within = None if together is None else together[rows]
        readout = train(hidden[rows], target[rows], goal, rule, ridge, robust=robust, together=within)
        losses = goal.loss(goal.decide(readout.outputs(hidden[~rows])), target[~rows])
        return float((losses * goal.row_weights(target)[~rows]).sum())

    return least_loss(rules_for(goal), folds(target, together), loss)


def _ridge(
    hidden: Floats,
    target: Floats,
    goal: Goal,
    ridge: float | None,
    penalty: Floats | None,
    together: Ints | None,
) -> Readout:
    """All outputs share one λ. They are brought to one size, or the largest alone would choose it."""
    wanted = goal.encode(target)
    sizes = goal.output_sizes(wanted)[0]
    readout = fit_ridge(
        hidden,
        wanted / sizes,
        ridge,
        penalty,
        row_weights=goal.row_weights(target),
        folds=None if together is None else folds(target, together),
    )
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
