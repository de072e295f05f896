"""Ridge regression with an unpenalised intercept, and λ chosen on the training rows."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats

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


def fit_ridge(hidden: Floats, wanted: Floats, ridge: float | None, penalty: Floats | None = None) -> Readout:
    """Minimise |hidden·W + b − wanted|² + W·(λ + penalty)·W. With no λ, cross-validation chooses it.

    Nodes are centred but never standardised, which would blow up the noise of the silent ones.
    """
    mean, wanted_mean = hidden.mean(axis=0), wanted.mean(axis=0)
    centred, residual = hidden - mean, wanted - wanted_mean
    stacked = centred if penalty is None else np.vstack([centred, np.linalg.cholesky(penalty).T])
    left, singular, right = np.linalg.svd(stacked, full_matrices=False)
    left = left[: len(hidden)]
    singular = np.where(singular > 1e-13 * singular[0], singular, 0.0)
    if ridge is None:
        ridge = float(best_ridge(left, singular, residual))
    gain = np.divide(singular, singular**2 + ridge, out=np.zeros_like(singular), where=singular > 0)
    weights = right.T @ (gain[:, None] * (left.T @ residual))
    return Readout(weights, wanted_mean - mean @ weights, "ridge", ridge)


def best_ridge(left: Floats, singular: Floats, residual: Floats) -> Floats:
    """The λ with the least leave-one-out error, from the centred nodes' SVD. Leading axes are a batch."""
    kept = singular[..., None] ** 2 / (singular[..., None] ** 2 + RIDGE_GRID)
    freedom = np.maximum(1 - 1 / left.shape[-2] - left**2 @ kept, 1e-12)
    error = np.zeros_like(kept[..., 0, :])
    for wanted in np.split(residual, residual.shape[-1], axis=-1):
        missed = left @ (kept * (left.mT @ wanted))
        missed -= wanted
        missed /= freedom
        error += np.einsum("...rg,...rg->...g", missed, missed)
    return np.asarray(RIDGE_GRID[error.argmin(axis=-1)])
