"""Training on nodes whose unit and number labelm does not know."""

from dataclasses import replace

import numpy as np

from labelm.arrays import Floats
from labelm.learning import Goal, Readout, TrainingSet
from labelm.machine.rules import BuiltInRule, Rule

_ROUNDING = 1e-12  # an axis with less than this share of the largest variance holds only rounding errors


def train_standardised(
    rule: Rule, rows: TrainingSet, goal: Goal, tested: Floats
) -> tuple[Floats, Readout | None]:
    """Trains the rule on nodes with a mean of 0 and a deviation of 1 over the training rows.

    Returns the outputs for `tested`, rows × nodes, and any weights, which are for the nodes' own unit.
    """
    mean = rows.hidden.mean(axis=0)
    spread = np.where(np.ptp(rows.hidden, axis=0) > 0, rows.hidden.std(axis=0), np.inf)
    rows = replace(rows, hidden=(rows.hidden - mean) / spread)
    found = _train_built_in(rule, rows, goal) if isinstance(rule, BuiltInRule) else rule.train(rows, goal)
    outputs = found.outputs((tested - mean) / spread)
    if not isinstance(found, Readout):
        return outputs, None
    weights = found.weights / spread[:, None]
    return outputs, replace(found, weights=weights, intercept=found.intercept - mean @ weights)


def _train_built_in(rule: BuiltInRule, rows: TrainingSet, goal: Goal) -> Readout:
    """The values of λ that a built-in rule tries are made for small nodes, so it gets them that small."""
    count, nodes = rows.hidden.shape
    scale = count**-0.5 if rule.ridge is None else 1.0
    hidden = scale * rows.hidden
    if nodes <= count or not hidden.any():
        found = rule.train(replace(rows, hidden=hidden), goal)
        weights = found.weights
    else:
        # The weights lie in the space that the rows span, which is the smaller one.
        variance, shares = np.linalg.eigh(hidden @ hidden.T)
        is_used = variance > _ROUNDING * variance[-1]
        lengths = np.sqrt(variance[is_used])
        found = rule.train(replace(rows, hidden=shares[:, is_used] * lengths), goal)
        weights = hidden.T @ (shares[:, is_used] / lengths @ found.weights)
    return replace(found, weights=scale * weights, ridge=found.ridge / scale**2)
