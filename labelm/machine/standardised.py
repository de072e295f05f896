"""A rule for nodes whose unit and number labelm does not know."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats
from labelm.learning import Goal, Readout
from labelm.machine.rules import BuiltInRule, Predictor, Rule, TrainingSet
from labelm.optics.noise import Noise

_ROUNDING = 1e-12  # an axis with less than this share of the largest variance holds only rounding errors


@dataclass(frozen=True, eq=False)
class StandardisedRule(Rule):
    """Another rule, which gets each node with a mean of 0 and a deviation of 1 over the training rows."""

    rule: Rule

    def train(self, rows: TrainingSet, goal: Goal, light_noise: Noise | None = None) -> Predictor:
        """Returns what is learnt, for nodes in their own unit. Its λ is that for the standardised nodes."""
        mean = rows.hidden.mean(axis=0)
        spread = np.where(np.ptp(rows.hidden, axis=0) > 0, rows.hidden.std(axis=0), np.inf)
        standardised = replace(rows, hidden=(rows.hidden - mean) / spread)
        if isinstance(self.rule, BuiltInRule):
            found: Predictor = _train_built_in(self.rule, standardised, goal)
        else:
            found = self.rule.train(standardised, goal)
        if not isinstance(found, Readout):
            return _Standardising(found, mean, spread)
        weights = found.weights / spread[:, None]
        return replace(found, weights=weights, intercept=found.intercept - mean @ weights)


@dataclass(frozen=True, eq=False)
class _Standardising:
    predictor: Predictor
    mean: Floats
    spread: Floats

    def outputs(self, hidden: Floats) -> Floats:
        return self.predictor.outputs((hidden - self.mean) / self.spread)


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
