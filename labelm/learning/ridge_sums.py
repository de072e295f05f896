"""The fast path of a scan: ridge with a fixed λ on many repartitions at once, from sums over their rows.

The sums are taken over some terms. Any hidden layer that is linear in those terms is then solved at a cost
that does not grow with the training rows.
"""

from collections.abc import Iterator

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.repartitions import Repartitions, Tested

_MOST_SUMS = 5_000_000  # 40 MB
_NUMBERS_IN_CACHE = 30_000  # a quarter of a megabyte


class RidgeSums:
    """For each repartition, the training rows' sums of products of the terms and the wanted outputs."""

    def __init__(self, terms: Floats, wanted: Floats, repartitions: Repartitions) -> None:
        self._mean = terms.mean(axis=0)
        self._terms = np.column_stack([terms - self._mean, np.ones(len(terms))])
        rows, count = self._terms.shape
        outputs = wanted.shape[1]
        table = np.column_stack([self._terms, wanted])
        over_all_rows = self._terms.T @ table
        self._batches = []
        for _, tests in repartitions.batches(numbers_each=max(rows * outputs, count**2)):
            sums = _sums_over(tests, table, count)
            np.subtract(over_all_rows, sums, out=sums)
            # Where each test row's outputs lie in an array of repartitions × outputs × rows.
            places = rows * np.arange(len(tests) * outputs).reshape(-1, 1, outputs) + tests[..., None]
            self._batches.append((tests, sums, places))

    @staticmethod
    def fit_in_memory(terms: int, repartitions: Repartitions) -> bool:
        """Returns whether the sums over this many terms are small enough to keep."""
        return len(repartitions) * terms**2 < _MOST_SUMS

    @classmethod
    def pay_to_share(cls, terms: int, nodes: int, repartitions: Repartitions) -> bool:
        """Returns whether sums over these terms, taken once, beat taking them for each hidden layer."""
        return terms**2 < nodes * len(repartitions[0].test) and cls.fit_in_memory(terms, repartitions)

    def test(self, ridge: float, coefficients: Floats | None = None) -> Iterator[Tested]:
        """Trains and tests on the hidden layer `terms @ coefficients`, or on the terms themselves."""
        count = self._terms.shape[1]
        if coefficients is None:
            hidden = self._terms
            mean = self._mean
            to_nodes = None
            basis = None
        else:
            # A rotation leaves ridge's outputs as they are, and few terms span fewer directions than nodes.
            left, singular, right = np.linalg.svd(coefficients, full_matrices=False)
            basis = np.zeros((count, len(singular) + 1))
            basis[:-1, :-1] = left * singular
            basis[-1, -1] = 1.0
            hidden = self._terms @ basis
            mean = self._mean @ coefficients
            to_nodes = right.T
        penalty = np.diag([ridge] * (hidden.shape[1] - 1) + [0.0])

        for tests, sums, places in self._batches:
            if basis is None:
                scatter = sums[..., :count]
            else:
                sums = basis.T @ sums
                scatter = sums[..., :count] @ basis
            solution = np.asarray(np.linalg.solve(scatter + penalty, sums[..., count:]), np.float64)
            outputs = np.tensordot(solution, hidden, axes=(1, 1)).take(places)
            weights = solution[:, :-1] if to_nodes is None else to_nodes @ solution[:, :-1]
            yield Tested(tests, outputs, weights, solution[:, -1] - mean @ weights)


def _sums_over(tests: Ints, table: Floats, terms: int) -> Floats:
    """Returns repartitions × terms × columns: the test rows' sums of products. The terms come first."""
    sums = np.empty((len(tests), terms, table.shape[1]))
    step = max(_NUMBERS_IN_CACHE // (tests.shape[1] * table.shape[1]), 1)
    for first in range(0, len(tests), step):
        tested = table.take(tests[first : first + step], axis=0)
        np.matmul(tested[..., :terms].mT, tested, out=sums[first : first + step])
    return sums
