"""Measuring less: which rows span the hidden layer's quadratic form, and which nodes say the most."""

import numpy as np
from scipy.linalg import qr

from labelm.arrays import Complexes, Floats, Ints


def quadratic_terms(amplitude: Floats) -> Floats:
    """Rows × (N+1)(N+2)/2 products of (1, a₁ … a_N). Every node is linear in them, crosstalk included."""
    extended = np.column_stack([np.ones(len(amplitude)), amplitude])
    first, second = np.triu_indices(extended.shape[1])
    return np.asarray(extended[:, first] * extended[:, second])


def quadratic_coefficients(fields: Complexes) -> Floats:
    """Terms × nodes, for the powers |(1, a₁ … a_N) · fields|²."""
    first, second = np.triu_indices(len(fields))
    return np.asarray((fields[first] * fields[second].conj()).real * np.where(first == second, 1, 2)[:, None])


def spanning_rows(terms: Floats, count: int) -> Ints:
    """`count` rows that pin down a fit on `terms`: pivoted QR's choice, then its choice among the rest."""
    whitened, singular, _ = np.linalg.svd(terms, full_matrices=False)
    whitened = whitened[:, singular > 1e-10 * singular[0]]
    chosen, left = np.empty(0, np.int64), np.arange(len(terms))
    while len(chosen) < count:
        picked = _pivots(whitened[left].T)[: min(whitened.shape[1], count - len(chosen))]
        chosen, left = np.concatenate([chosen, left[picked]]), np.delete(left, picked)
    return chosen


def informative_nodes(hidden: Floats, count: int) -> Ints:
    """The columns of `hidden` that carry the most independent variation, in ascending order."""
    return np.sort(_pivots(hidden - hidden.mean(axis=0))[:count])


def spread_rows(values: Floats, count: int) -> Ints:
    """Up to `count` different rows, as evenly spread over the range of `values` as they can be."""
    chosen: list[int] = []
    for level in np.linspace(values.min(), values.max(), min(count, len(values))):
        distance = np.abs(values - level)
        distance[chosen] = np.inf
        chosen.append(int(distance.argmin()))
    return np.array(chosen)


def _pivots(columns: Floats) -> Ints:
    return np.asarray(qr(columns, mode="r", pivoting=True)[1], dtype=np.int64)
