"""Ridge with a fixed λ for many hidden layers that are all linear in the same few terms.

The sums over each repartition's training rows are taken once, for the terms. A hidden layer's own sums
follow from those at a cost that does not grow with the rows.
"""

import numpy as np
from scipy.linalg import block_diag

from labelm.arrays import Floats
from labelm.learning.repartitions import Splits, principal_nodes
from labelm.learning.scoring import Goal

_MOST_SUMS = 5_000_000


class SharedTerms:
    def __init__(self, terms: Floats, target: Floats, goal: Goal, splits: Splits) -> None:
        self._target, self._goal, self._splits = target, goal, splits
        # In an orthonormal basis, the sums lose no digits to terms that are nearly alike.
        basis, self._to_basis = np.linalg.qr(terms - terms.mean(axis=0))
        self._basis = np.column_stack([basis, np.ones(len(basis))])
        table = np.column_stack([self._basis, goal.encode(target)])
        self._sums = np.array([self._basis[rows].T @ table[rows] for rows in splits.training])

    @staticmethod
    def pay_off(terms: int, nodes: int, splits: Splits) -> bool:
        repartitions, test_rows = len(splits.tests), len(splits.tests[0])
        return splits.are_plain and bool(
            terms**2 < nodes * test_rows and repartitions * terms**2 < _MOST_SUMS
        )

    def scores(self, coefficients: Floats, ridge: float) -> Floats:
        """What `repartition_scores` gives for the hidden layer `terms @ coefficients`."""
        to_nodes = block_diag(principal_nodes(self._to_basis @ coefficients), [1.0])
        size, goal = len(to_nodes), self._goal
        sums = to_nodes.T @ self._sums
        normal = sums[..., :size] @ to_nodes + np.diag([ridge] * (to_nodes.shape[1] - 1) + [0])
        weights = to_nodes @ np.linalg.solve(normal, sums[..., size:])
        losses = []
        for batch, tests in self._splits.batches(len(self._basis) * goal.outputs):
            outputs = np.tensordot(weights[batch], self._basis, axes=(1, 1))
            tested = np.take_along_axis(outputs, tests[:, None], axis=2).mT
            losses.append(goal.loss(goal.decide(tested), self._target[tests]).mean(axis=-1))
        return goal.score(np.hstack(losses))
