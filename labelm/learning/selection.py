"""Measuring less: which rows span the hidden layer's quadratic form, and which nodes say the most."""

import numpy as np
from scipy.linalg import qr

from labelm.arrays import Floats, Ints

_ROUNDING = 1e-10  # a direction with less than this share of the largest holds only rounding errors


def quadratic_terms(amplitude: Floats) -> Floats:
    """Returns rows × (N+1)(N+2)/2 products of (1, a₁ … a_N). Nodes are linear in them, crosstalk or not."""
    extended = np.column_stack([np.ones(len(amplitude)), amplitude])
    first, second = np.triu_indices(extended.shape[1])
    return np.asarray(extended[:, first] * extended[:, second])


def spanning_rows(terms: Floats, count: int) -> Ints:
    """Returns `count` rows that pin down a fit on `terms`: pivoted QR's choice, then that among the rest."""
    whitened, singular, _ = np.linalg.svd(terms, full_matrices=False)
    whitened = whitened[:, singular > _ROUNDING * singular[0]]
    chosen = np.empty(0, np.int64)
    left = np.arange(len(terms))
    while len(chosen) < count:
        picked = _pivots(whitened[left].T)[: min(whitened.shape[1], count - len(chosen))]
        chosen = np.concatenate([chosen, left[picked]])
        left = np.delete(left, picked)
    return chosen


def informative_nodes(hidden: Floats, count: int) -> Ints:
    """Returns the columns of `hidden` that carry the most independent variation, in ascending order."""
    return np.sort(_pivots(hidden - hidden.mean(axis=0))[:count])


def spread_rows(values: Floats, count: int) -> Ints:
    """Returns up to `count` different rows, as evenly spread over the range of `values` as they can be."""
    chosen: list[int] = []
    for level in np.linspace(values.min(), values.max(), min(count, len(values))):
        distance = np.abs(values - level)
        distance[chosen] = np.inf
        chosen.append(int(distance.argmin()))
    return np.array(chosen)


def _pivots(columns: Floats) -> Ints:
    return np.asarray(qr(columns, mode="r", pivoting=True)[1], dtype=np.int64)
