"""Ridge regression with an unpenalised intercept, and λ chosen on the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning.factors import Factors

RIDGE_GRID = np.logspace(-11, 2, 27)
"""The values that `auto` tries. Nodes are shares of the light, so that their scale is known."""

_ROUNDING = 1e-14  # a direction with less than this share of the largest variance holds only rounding errors
_LEAST_FREEDOM = 1e-12  # a row that alone sets a weight has none, and its error is divided by this
_NUMBERS_AT_ONCE = 60_000  # in one array of a stack of fits, which then stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Readout:
    """A linear rule, whose `weights` are nodes × outputs. `rule` and `ridge` say how it was found."""

    weights: Floats
    intercept: Floats
    rule: str = "given"
    ridge: float = 0.0
    factors: Factors | None = None
    """The same weights in another form, if they were trained to take only a few settles in light."""

    @classmethod
    def of(cls, factors: Factors, rule: str) -> "Readout":
        """Returns the rule that these factors make together."""
        return cls(factors.sum_weights @ factors.matrix, factors.outputs(factors.offsets), rule, 0.0, factors)

    @property
    def in_light(self) -> Factors:
        """The weights as readout filters, and what the computer then does."""
        return self.factors or Factors.one_for_each_output(self.weights, self.intercept)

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
    if ridge is None and folds is not None:
        errors = np.zeros(len(RIDGE_GRID))
        for rows in folds:
            fold = _RidgeProblem(hidden[rows], wanted[rows], row_weights[rows], penalty)
            errors += fold.squared_errors(hidden[~rows], wanted[~rows], row_weights[~rows])
        ridge = float(RIDGE_GRID[errors.argmin()])
    weights, intercept, chosen = problem.solve(ridge)
    return Readout(weights, intercept, "ridge", float(chosen))


def fit_ridges(hidden: Floats, wanted: Floats, subsets: Ints, ridge: float | None) -> Iterator[Readout]:
    """Yields what `fit_ridge` gives for each of the `subsets`, which is fits × row numbers.

    It is quicker, since the fits are stacked, and work only in the directions in which the nodes vary. Such
    a rotation leaves ridge's weights as they are, and four features span only 14 of the 31 directions.
    """
    _, singular, axes = np.linalg.svd(np.linalg.qr(hidden - hidden.mean(axis=0), mode="r"))
    axes = axes[: max(np.count_nonzero(singular**2 > _ROUNDING * singular[0] ** 2), 1)].T
    rotated = hidden @ axes
    row_weights = np.ones(subsets.shape[1])
    step = max(_NUMBERS_AT_ONCE // (len(row_weights) * len(RIDGE_GRID)), 1)
    for first in range(0, len(subsets), step):
        rows = subsets[first : first + step]
        fits = _RidgeProblem(rotated[rows], wanted[rows], row_weights, None).solve(ridge)
        for weights, intercept, chosen in zip(*fits, strict=True):
            yield Readout(axes @ weights, intercept, "ridge", float(chosen))


class _RidgeProblem:
    """Training rows on their principal axes, from which the fit follows cheaply for any λ.

    Arrays may have an axis before their rows. Each entry of that is a fit of its own.
    """

    def __init__(self, hidden: Floats, wanted: Floats, row_weights: Floats, penalty: Floats | None) -> None:
        self._share_of_mean = row_weights[None] / row_weights.sum()
        self._mean = self._share_of_mean @ hidden
        self._wanted_mean = self._share_of_mean @ wanted
        root = np.sqrt(row_weights)[:, None]
        self._centred = hidden - self._mean
        self._centred *= root
        self._centred_wanted = root * (wanted - self._wanted_mean)

        scatter = self._centred.mT @ self._centred
        if penalty is not None:
            scatter += penalty
        variance, self._axes = np.linalg.eigh(scatter)
        is_used = variance > _ROUNDING * variance[..., -1:]
        self._variance = np.where(is_used, variance, np.inf)[..., None]
        self._covariance = self._axes.mT @ (self._centred.mT @ self._centred_wanted)

    def solve(self, ridge: float | None) -> tuple[Floats, Floats, Floats]:
        """Returns the weights, the intercept and λ. With no λ, leaving out one row at a time chooses it."""
        if ridge is None:
            chosen = np.asarray(RIDGE_GRID[self._leave_one_out_errors().argmin(axis=-1)])
        else:
            chosen = np.full(self._variance.shape[:-2], ridge)
        weights = self._axes @ (self._covariance / (self._variance + chosen[..., None, None]))
        intercept = self._wanted_mean - self._mean @ weights
        return weights, intercept[..., 0, :], chosen

    def squared_errors(self, hidden: Floats, wanted: Floats, row_weights: Floats) -> Floats:
        """Returns, for each λ of `RIDGE_GRID`, the squared error on other rows."""
        on_axes = (hidden - self._mean) @ self._axes
        return self._squared_errors(on_axes, wanted - self._wanted_mean, row_weights[:, None] ** -0.5)

    def _leave_one_out_errors(self) -> Floats:
        """Returns, for each λ of `RIDGE_GRID`, the squared error of all rows when each is left out."""
        on_axes = self._centred @ self._axes
        freedom = on_axes**2 @ (-1 / (self._variance + RIDGE_GRID))
        freedom += 1 - self._share_of_mean.T
        np.maximum(freedom, _LEAST_FREEDOM, out=freedom)
        return self._squared_errors(on_axes, self._centred_wanted, freedom)

    def _squared_errors(self, on_axes: Floats, centred_wanted: Floats, divisor: Floats) -> Floats:
        errors = []
        for output in range(centred_wanted.shape[-1]):
            missed = on_axes @ (self._covariance[..., output, None] / (self._variance + RIDGE_GRID))
            missed -= centred_wanted[..., output, None]
            missed /= divisor
            errors.append(np.einsum("...rg,...rg->...g", missed, missed))
        return np.asarray(sum(errors))
