"""The training rules. Each gives a linear readout, and so each can be applied in light."""

from typing import Literal

from labelm.arrays import Floats
from labelm.learning.ridge import Readout, fit_ridge, robustness_penalty
from labelm.learning.scoring import Goal

Rule = Literal["ridge", "lda", "logistic", "auto"]


def train(
    hidden: Floats, target: Floats, goal: Goal, rule: Rule, ridge: float | None, *, robust: bool = False
) -> Readout:
    """Train on these rows alone. `robust` is for weights that meet a real filter, or for computed rows."""
    return fit_ridge(hidden, goal.encode(target), ridge, robustness_penalty(hidden) if robust else None)
