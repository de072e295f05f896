"""Confidence intervals. `rows` is always a count of independent rows, and need not be whole."""

import numpy as np
from scipy.special import betaincinv, gammaincinv

from labelm.arrays import Floats

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
# A sample of skewed errors mostly lacks the rare large ones, and then both its mean and its spread are too
# small. So the upper bound allows for one more error, twice the largest seen.
# benchmarks/interval_coverage.py measures the outcome.
_UNSEEN_SQUARE = 2.0**2


def share_interval(share: float, rows: float) -> Floats:
    """Clopper and Pearson's."""
    count = share * rows
    low = betaincinv(count, rows - count + 1, _TAIL) if count > 0 else 0.0
    high = betaincinv(count + 1, rows - count, 1 - _TAIL) if count < rows else 1.0
    return np.array([low, high])


def mean_share_interval(shares: Floats, rows: Floats) -> Floats:
    """For the mean of several shares: the distances to their own bounds add in quadrature."""
    distances = np.array(list(map(share_interval, shares, rows))) - shares[:, None]
    return np.asarray(shares.mean() + np.array([-1, 1]) * np.linalg.norm(distances, axis=0) / len(shares))


def error_ratio_interval(squares: Floats, rows: float, deviations: Floats, all_rows: float) -> Floats:
    """As factors on the mean of the errors' `squares` over that of the target's squared `deviations`."""
    errors, spread = _log_reach(squares, rows, _UNSEEN_SQUARE), _log_reach(deviations, all_rows, 1.0)
    return np.asarray(np.exp(np.array([-1, 1]) * np.hypot(errors, spread[::-1])))


def _log_reach(values: Floats, rows: float, unseen: float) -> Floats:
    """How far below and above their mean the true one may lie, by a gamma distribution with their moments."""
    if not values.any():
        return np.zeros(2)
    values = values / values.mean()
    variance, extra = max(values.var(), 1e-9) / max(rows - 1, 1), unseen * values.max() / rows
    means, variances = np.array([1, 1 + extra]), np.array([variance, variance + extra**2])
    bounds = gammaincinv(means**2 / variances, [_TAIL, 1 - _TAIL]) * variances / means
    return np.asarray(np.abs(np.log(np.maximum(bounds, 1e-12))))
