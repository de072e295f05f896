"""Ridge regression with an unpenalised intercept, and λ chosen on the training rows.

Arrays may have leading axes before their rows. Each entry of those is a fit of its own.
"""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Bools, Floats

RIDGE_GRID = np.logspace(-11, 2, 27)
"""The values that `auto` tries. Nodes are shares of the light, so that their scale is known."""

_ROUNDING = 1e-14  # a direction with less than this share of the largest variance holds only rounding errors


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
    problem = RidgeProblem(hidden, wanted, row_weights, penalty)
    if ridge is None and folds is None:
        ridge = float(problem.best_ridge())
    if ridge is None:
        assert folds is not None
        ridge = _best_ridge_on_folds(hidden, wanted, row_weights, penalty, folds)
    weights, intercept = problem.solve(np.array(ridge))
    return Readout(weights, intercept, "ridge", ridge)


class RidgeProblem:
    """Training rows on their principal axes, from which the fit follows cheaply for any λ."""

    def __init__(self, hidden: Floats, wanted: Floats, row_weights: Floats, penalty: Floats | None) -> None:
        self._share_of_mean = row_weights / row_weights.sum()
        self._mean = self._share_of_mean @ hidden
        self._wanted_mean = self._share_of_mean @ wanted
        root = np.sqrt(row_weights)[:, None]
        centred = root * (hidden - self._mean[..., None, :])
        self._residual = root * (wanted - self._wanted_mean[..., None, :])

        scatter = centred.mT @ centred
        if penalty is not None:
            scatter += penalty
        variance, self._axes = np.linalg.eigh(scatter)
        is_used = variance > _ROUNDING * variance[..., -1:]
        self._variance = np.where(is_used, variance, np.inf)
        self._on_axes = centred @ self._axes
        self._covariance = self._on_axes.mT @ self._residual

    def solve(self, ridge: Floats) -> tuple[Floats, Floats]:
        """Returns the weights and the intercepts. The axes of `ridge` come first in both."""
        weights = self._axes @ (self._covariance / (self._variance + ridge[..., None])[..., None])
        return weights, self._wanted_mean - (self._mean[..., None, :] @ weights)[..., 0, :]

    def best_ridge(self) -> Floats:
        """Returns the λ of `RIDGE_GRID` with the least leave-one-out error."""
        inverse = 1 / (self._variance[..., None] + RIDGE_GRID)
        leverage = self._share_of_mean[:, None] + self._on_axes**2 @ inverse
        freedom = np.maximum(1 - leverage, 1e-12)
        error = np.zeros_like(inverse[..., 0, :])
        for output in range(self._residual.shape[-1]):
            missed = self._on_axes @ (inverse * self._covariance[..., output, None])
            missed -= self._residual[..., output, None]
            missed /= freedom
            error += np.einsum("...rg,...rg->...g", missed, missed)
        return np.asarray(RIDGE_GRID[error.argmin(axis=-1)])


def _best_ridge_on_folds(
    hidden: Floats, wanted: Floats, row_weights: Floats, penalty: Floats | None, folds: Bools
) -> float:
    errors = np.zeros(len(RIDGE_GRID))
    for is_training in folds:
        problem = RidgeProblem(hidden[is_training], wanted[is_training], row_weights[is_training], penalty)
        weights, intercept = problem.solve(RIDGE_GRID)
        # Values of λ × outputs × rows, from one matrix product.
        missed = np.tensordot(weights, hidden[~is_training], axes=(1, 1))
        missed += intercept[..., None]
        missed -= wanted[~is_training].T
        errors += (missed**2 @ row_weights[~is_training]).sum(axis=1)
    return float(RIDGE_GRID[errors.argmin()])
