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
        self._goal = goal
        # In an orthonormal basis, the sums lose no digits to terms that are nearly alike.
        basis, self._to_basis = np.linalg.qr(terms - terms.mean(axis=0))
        self._basis = np.column_stack([basis, np.ones(len(basis))])
        table = np.column_stack([self._basis, goal.encode(target)])
        self._sums = np.array([self._basis[rows].T @ table[rows] for rows in splits.training])
        # For each batch of repartitions: where its test rows lie among repartitions × outputs × rows.
        self._batches = [
            (
                batch,
                len(target) * np.arange(len(tests) * goal.outputs).reshape(len(tests), 1, -1)
                + tests[..., None],
                target[tests],
            )
            for batch, tests in splits.batches(4 * len(target) * goal.outputs)
        ]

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
        weights, nodes = np.linalg.solve(normal, sums[..., size:]), self._basis @ to_nodes
        losses = []
        for batch, places, target in self._batches:
            outputs = np.tensordot(weights[batch], nodes, axes=(1, 1))
            losses.append(goal.loss(goal.decide(outputs.take(places)), target).mean(axis=-1))
        return goal.score(np.hstack(losses))
