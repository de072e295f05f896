"""Ridge regression with an unpenalised intercept, and λ chosen on the training rows."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Bools, Floats

RIDGE_GRID = np.logspace(-11, 2, 27)
"""The values that `auto` tries. Nodes are shares of the light, so that their scale is known."""


@dataclass(frozen=True, eq=False)
class Readout:
    """A linear rule: `weights` is nodes × outputs. `rule` and `ridge` say how it was found."""

    weights: Floats
    intercept: Floats
    rule: str
    ridge: float

    def outputs(self, hidden: Floats) -> Floats:
        return hidden @ self.weights + self.intercept


def robustness_penalty(hidden: Floats) -> Floats:
    """Nodes × nodes, with on its diagonal each squared weight's cost:
    the error it would cause if its node were 0.3 % or 1e-4 off.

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
    """Minimise |hidden·W + b − wanted|² + W·(λ + penalty)·W. With no λ, cross-validation chooses it:
    on `folds` (folds × rows, True for a training row), or else by leaving out one row at a time.

    Nodes are centred but never standardised, which would blow up the noise of the silent ones.
    """
    counts = np.ones(len(hidden)) if row_weights is None else row_weights
    fit = _Decomposition(hidden, wanted, counts, penalty)
    if ridge is None and folds is None:
        ridge = float(best_ridge(fit.left, fit.singular, fit.residual, counts[:, None] / counts.sum()))
    if ridge is None:
        assert folds is not None
        errors = np.zeros(len(RIDGE_GRID))
        for rows in folds:
            part = _Decomposition(hidden[rows], wanted[rows], counts[rows], penalty)
            missed = part.outputs(hidden[~rows], RIDGE_GRID) - wanted[~rows]
            errors += (missed**2).sum(axis=-1) @ counts[~rows]
        ridge = float(RIDGE_GRID[errors.argmin()])
    weights = fit.weights(np.array([ridge]))[0]
    return Readout(weights, fit.wanted_mean - fit.mean @ weights, "ridge", ridge)


class _Decomposition:
    """The SVD of the centred nodes, from which the fit follows for any λ."""

    def __init__(self, hidden: Floats, wanted: Floats, counts: Floats, penalty: Floats | None) -> None:
        self.mean, self.wanted_mean = counts @ hidden / counts.sum(), counts @ wanted / counts.sum()
        root = np.sqrt(counts)[:, None]
        centred, self.residual = root * (hidden - self.mean), root * (wanted - self.wanted_mean)
        stacked = centred if penalty is None else np.vstack([centred, np.linalg.cholesky(penalty).T])
        left, singular, self._right = np.linalg.svd(stacked, full_matrices=False)
        self.left = left[: len(hidden)]
        self.singular = np.where(singular > 1e-13 * singular[0], singular, 0.0)

    def weights(self, ridges: Floats) -> Floats:
        """Values of λ × nodes × outputs."""
        below = self.singular**2 + ridges[:, None]
        gain = np.divide(self.singular, below, out=np.zeros_like(below), where=self.singular > 0)
        return np.asarray(self._right.T @ (gain[..., None] * (self.left.T @ self.residual)))

    def outputs(self, hidden: Floats, ridges: Floats) -> Floats:
        return np.asarray((hidden - self.mean) @ self.weights(ridges) + self.wanted_mean)


def best_ridge(left: Floats, singular: Floats, residual: Floats, share_of_mean: Floats | float) -> Floats:
    """The λ with the least leave-one-out error, from the centred nodes' SVD. Leading axes are a batch."""
    kept = singular[..., None] ** 2 / (singular[..., None] ** 2 + RIDGE_GRID)
    freedom = np.maximum(1 - share_of_mean - left**2 @ kept, 1e-12)
    error = np.zeros_like(kept[..., 0, :])
    for wanted in np.split(residual, residual.shape[-1], axis=-1):
        missed = left @ (kept * (left.mT @ wanted))
        missed -= wanted
        missed /= freedom
        error += np.einsum("...rg,...rg->...g", missed, missed)
    return np.asarray(RIDGE_GRID[error.argmin(axis=-1)])
