"""The rule for weights that were found elsewhere: with a trained mask, or by a user's procedure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats
from labelm.learning import Goal, Readout, TrainingSet, fit_ridge
from labelm.learning.factors import Factors
from labelm.machine.rules import Rule
from labelm.optics import Fields
from labelm.optics.noise import Noise

# What a change of a kept weight costs: the error that it would cause with its node this far off.
_KEPT_RELATIVE = 0.01
_KEPT_FLOOR = 1e-4


@dataclass(frozen=True, eq=False)
class KeptWeights(Rule):
    """Weights that are changed as little as will give the rows their former outputs."""

    readout: Readout
    former_nodes: Callable[[Fields], Floats]
    """Takes the training rows' inputs to the nodes that the weights were made for."""

    most_rows = 3000  # ten for each weight of ten masks

    def former_outputs(self, inputs: Fields) -> Floats:
        """Returns rows × outputs, as the weights gave them on those nodes."""
        return self.readout.outputs(self.former_nodes(inputs))

    def train(self, rows: TrainingSet, goal: Goal, light_noise: Noise | None = None) -> Readout:
        """Returns the weights for these rows' nodes. They take as many settles in light as before."""
        assert rows.inputs is not None
        former = self.former_nodes(rows.inputs)
        outputs = self.readout.outputs(former)
        if self.readout.factors is None:
            weights, intercept = _mended(self.readout.weights, self.readout.intercept, rows.hidden, outputs)
            return replace(self.readout, weights=weights, intercept=intercept)
        factors = _with_mended_filters(self.readout.factors, rows.hidden, former)
        matrix, intercept = _mended(factors.matrix, factors.intercept, factors.sums(rows.hidden), outputs)
        return Readout.of(replace(factors, matrix=matrix, intercept=intercept), self.readout.rule)


def _with_mended_filters(factors: Factors, hidden: Floats, former: Floats) -> Factors:
    """Brings each sum back to what it was on the `former` nodes. Every line keeps its port, or is blocked."""
    filters = factors.filters.copy()
    settles, groups, _, sums = filters.shape
    by_group = hidden.reshape(len(hidden), groups, -1)
    wanted = factors.sums(former).reshape(-1, settles, groups, sums)
    for settle, group, number in np.ndindex(settles, groups, sums):
        weights = filters[settle, group, :, number]
        passes = weights > 0
        its_sum = wanted[:, settle, group, [number]]
        mended, _ = _mended(weights[passes, None], np.zeros(1), by_group[:, group, passes], its_sum)
        weights[passes] = np.maximum(mended[:, 0], 0)
    return replace(factors, filters=filters)


def _mended(weights: Floats, intercept: Floats, hidden: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """Returns the weights and the intercept, plus a ridge fit to what they miss of `wanted`."""
    cost = np.diag(((_KEPT_RELATIVE * hidden) ** 2 + _KEPT_FLOOR**2).sum(axis=0))
    change = fit_ridge(hidden, wanted - hidden @ weights - intercept, ridge=0.0, penalty=cost)
    return weights + change.weights, intercept + change.intercept
