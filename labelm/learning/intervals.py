"""Confidence intervals. `rows` is always a count of independent rows, and need not be whole."""

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from labelm.arrays import Floats

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2
# A sample of skewed errors mostly lacks the rare large ones, and then both its mean and its spread are too
# small. So the upper bound allows for one more error, twice the largest seen.
# benchmarks/interval_coverage.py measures the outcome.
_UNSEEN_SQUARE = 2.0**2
# These keep the gamma distribution and the logarithm finite when all values are equal, or all but one are 0.
_LEAST_VARIANCE = 1e-9
_LEAST_BOUND = 1e-12


def share_interval(share: float, rows: float) -> Floats:
    """Returns Clopper and Pearson's interval for a share of this many rows."""
    count = share * rows
    low = betaincinv(count, rows - count + 1, _TAIL) if count > 0 else 0.0
    high = betaincinv(count + 1, rows - count, 1 - _TAIL) if count < rows else 1.0
    return np.array([low, high])


def mean_share_interval(shares: Floats, rows: Floats) -> Floats:
    """Returns the interval for the mean of several shares. Their own reaches add in quadrature."""
    distances = np.array(list(map(share_interval, shares, rows))) - shares[:, None]
    below, above = np.linalg.norm(distances, axis=0) / len(shares)
    return np.array([shares.mean() - below, shares.mean() + above])


def paired_interval(differences: Floats, rows: float, reach: float) -> Floats:
    """Returns Student's interval for the mean of the rows' differences, with one more at each of ±`reach`.

    The two further rows are Bonett and Price's. Without them, a few rows that happen to agree would leave
    no doubt. The interval always holds the plain mean.
    """
    count = rows + 2
    mean = differences.mean() * rows / count
    mean_square = ((differences**2).mean() * rows + 2 * reach**2) / count
    error = np.sqrt(max(mean_square - mean**2, 0.0) / (count - 1))
    half_width = stdtrit(count - 1, 1 - _TAIL) * error
    return np.array([min(mean - half_width, differences.mean()), max(mean + half_width, differences.mean())])


def error_ratio_interval(squares: Floats, rows: float, deviations: Floats, all_rows: float) -> Floats:
    """Returns the bounds of the errors' mean `squares` over the target's squared `deviations`, as factors."""
    errors_below, errors_above = _log_reach(squares, rows, _UNSEEN_SQUARE)
    spread_below, spread_above = _log_reach(deviations, all_rows, 1.0)
    # The ratio is low when the errors are low or the spread is high.
    below = np.hypot(errors_below, spread_above)
    above = np.hypot(errors_above, spread_below)
    return np.array([np.exp(-below), np.exp(above)])


def _log_reach(values: Floats, rows: float, unseen: float) -> Floats:
    """Returns how far below and above their mean the true one may lie, by a gamma law with their moments.

    The upper bound allows for one more value, `unseen` times the largest.
    """
    if not values.any():
        return np.zeros(2)
    values = values / values.mean()
    variance = max(values.var(), _LEAST_VARIANCE) / max(rows - 1, 1)
    extra = unseen * values.max() / rows
    means = np.array([1, 1 + extra])
    variances = np.array([variance, variance + extra**2])
    bounds = gammaincinv(means**2 / variances, [_TAIL, 1 - _TAIL]) * variances / means
    return np.asarray(np.abs(np.log(np.maximum(bounds, _LEAST_BOUND))))
