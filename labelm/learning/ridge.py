"""Ridge regression with an unpenalised intercept, and λ chosen on the training rows."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Bools, Floats

RIDGE_GRID = np.logspace(-11, 2, 27)
"""The values that `auto` tries. Nodes are shares of the light, so that their scale is known."""

_ROUNDING = 1e-14  # a direction with less than this share of the largest variance holds only rounding errors
_LEAST_FREEDOM = 1e-12  # a row that alone sets a weight has none, and its error is divided by this


@dataclass(frozen=True, eq=False)
class Readout:
    """A linear rule, whose `weights` are nodes × outputs. `rule` and `ridge` say how it was found."""

    weights: Floats
    intercept: Floats
    rule: str = "given"
    ridge: float = 0.0

    def outputs(self, hidden: Floats) -> Floats:
        """Returns rows × outputs, for rows × nodes."""
        return hidden @ self.weights + self.intercept


def robustness_penalty(hidden: Floats) -> Floats:
    """Returns a penalty, nodes × nodes: the error that each weight causes if its node is 0.3 % or 1e-4 off.

    Large weights that cancel each other do not survive a real filter, nor a hidden layer that was computed.
    """
    return np.diag((1e-5 * hidden**2 + 1e-8).sum(axis=0))


def fit_ridge(
    hidden: Floats,
    wanted: Floats,
    ridge: float | None,
    penalty: Floats | None = None,
    *,
    row_weights: Floats | None = None,
    folds: Bools | None = None,
) -> Readout:
    """Returns the weights W and intercept b that minimise |hidden·W + b − wanted|² + W·(λ + penalty)·W.

    With no λ, cross-validation chooses it: on `folds` (folds × rows, True for a training row), or else by
    leaving out one row at a time. Nodes are centred but never standardised, which would blow up the noise
    of the silent ones.
    """
    if row_weights is None:
        row_weights = np.ones(len(hidden))
    problem = _RidgeProblem(hidden, wanted, row_weights, penalty)
    if ridge is not None:
        return problem.solve(ridge)
    if folds is None:
        errors = problem.leave_one_out_errors()
    else:
        errors = np.zeros(len(RIDGE_GRID))
        for rows in folds:
            fold = _RidgeProblem(hidden[rows], wanted[rows], row_weights[rows], penalty)
            errors += row_weights[~rows] @ fold.squared_errors(hidden[~rows], wanted[~rows])
    return problem.solve(float(RIDGE_GRID[errors.argmin()]))


class _RidgeProblem:
    """Training rows on their principal axes, from which the fit follows cheaply for any λ."""

    def __init__(self, hidden: Floats, wanted: Floats, row_weights: Floats, penalty: Floats | None) -> None:
        self._share_of_mean = row_weights / row_weights.sum()
        self._mean = self._share_of_mean @ hidden
        self._wanted_mean = self._share_of_mean @ wanted
        root = np.sqrt(row_weights)[:, None]
        self._centred = hidden - self._mean
        self._centred *= root
        self._centred_wanted = root * (wanted - self._wanted_mean)

        scatter = self._centred.T @ self._centred
        if penalty is not None:
            scatter += penalty
        variance, axes = np.linalg.eigh(scatter)
        is_used = variance > _ROUNDING * variance[-1:]
        self._variance = variance[is_used, None]
        self._axes = axes[:, is_used]
        self._covariance = self._axes.T @ (self._centred.T @ self._centred_wanted)

    def solve(self, ridge: float) -> Readout:
        """Returns the fit with this λ."""
        weights = self._axes @ (self._covariance / (self._variance + ridge))
        return Readout(weights, self._wanted_mean - self._mean @ weights, "ridge", ridge)

    def squared_errors(self, hidden: Floats, wanted: Floats) -> Floats:
        """Returns rows × `RIDGE_GRID`: the error on other rows, summed over the outputs."""
        return self._squared_errors((hidden - self._mean) @ self._axes, wanted - self._wanted_mean)

    def leave_one_out_errors(self) -> Floats:
        """Returns, for each λ of `RIDGE_GRID`, the squared error of all rows when each is left out."""
        on_axes = self._centred @ self._axes
        leverage = self._share_of_mean[:, None] + on_axes**2 @ (1 / (self._variance + RIDGE_GRID))
        freedom = np.maximum(1 - leverage, _LEAST_FREEDOM)
        return np.asarray((self._squared_errors(on_axes, self._centred_wanted) / freedom**2).sum(axis=0))

    def _squared_errors(self, on_axes: Floats, centred_wanted: Floats) -> Floats:
        errors = np.zeros((len(on_axes), len(RIDGE_GRID)))
        for output in range(centred_wanted.shape[1]):
            missed = on_axes @ (self._covariance[:, [output]] / (self._variance + RIDGE_GRID))
            missed -= centred_wanted[:, [output]]
            errors += missed**2
        return errors
