"""Ridge regression with an unpenalised intercept, and λ chosen on the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelm.arrays import Bools, Floats
from labelm.learning.factors import Factors

RIDGE_GRID = np.logspace(-11, 2, 27)
"""The values that `auto` tries. Nodes are shares of the light, so that their scale is known."""

_ROUNDING = 1e-14  # a direction with less than this share of the largest variance holds only rounding errors
_WELL_POSED = 1e-11  # of the scatter: a larger λ drowns those errors, and needs no principal axes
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
    rows = _Rows(hidden, wanted, row_weights)
    if ridge is None and folds is not None:
        errors = sum(_Fits(rows, fold[None], penalty).errors_on_the_others() for fold in folds)
        ridge = float(RIDGE_GRID[np.argmin(errors)])
    weights, intercept, chosen = _Fits(rows, np.ones((1, len(hidden)), bool), penalty).solve(ridge)
    return Readout(weights[0], intercept[0], "ridge", float(chosen[0]))


def fit_ridges(hidden: Floats, wanted: Floats, is_training: Bools, ridge: float | None) -> Iterator[Readout]:
    """Yields what `fit_ridge` gives for each of `is_training`, which is fits × rows. All have as many rows.

    It is quicker, since the fits are stacked, and work only in the directions in which the nodes vary. Such
    a rotation leaves ridge's weights as they are, and four features span only 14 of the 31 directions.
    """
    centred = hidden - hidden.mean(axis=0)
    variance, axes = np.linalg.eigh(centred.T @ centred)
    axes = axes[:, variance >= _ROUNDING * variance[-1]]
    rows = _Rows(hidden @ axes, wanted)
    ridges_tried = len(RIDGE_GRID) if ridge is None else 1
    numbers_a_fit = max(len(hidden) * ridges_tried, rows.sums.size)
    step = max(_NUMBERS_AT_ONCE // numbers_a_fit, 1)
    for first in range(0, len(is_training), step):
        weights, intercepts, chosen = _Fits(rows, is_training[first : first + step]).solve(ridge)
        for its_weights, intercept, its_ridge in zip(
            axes @ weights, intercepts, chosen.tolist(), strict=True
        ):
            yield Readout(its_weights, intercept, "ridge", its_ridge)


class _Rows:
    """The nodes, the wanted outputs and a constant side by side, each row times the root of its weight."""

    def __init__(self, hidden: Floats, wanted: Floats, row_weights: Floats | None = None) -> None:
        self.nodes = hidden.shape[1]
        self.table = np.column_stack([hidden, wanted, np.ones(len(hidden))])
        self.origin = self.table[:, :-1].mean(axis=0)
        """It is taken off first, so that the sums lose no digits."""
        self.table[:, :-1] -= self.origin
        if row_weights is not None:
            self.table *= np.sqrt(row_weights)[:, None]
        self.sums = self.table.T @ self.table
        """Columns × columns. The constant's column holds the weighted sums, and last the total weight."""

    def chosen(self, is_chosen: Bools) -> Floats:
        """Returns fits × rows × columns, for a choice of as many rows for each fit."""
        numbers = np.flatnonzero(is_chosen) % len(self.table)
        return self.table.take(numbers.reshape(len(is_chosen), -1), axis=0)


class _Fits:
    """Fits to some of the rows, along the first axis of each array. Each takes the others off the sums."""

    def __init__(self, rows: _Rows, is_training: Bools, penalty: Floats | None = None) -> None:
        self._rows = rows
        self._is_training = is_training
        self._others = rows.chosen(~is_training)
        sums = rows.sums - self._others.mT @ self._others
        self._weight = sums[:, -1:, -1:]
        self._mean = sums[:, -1:, :-1] / self._weight
        centred = sums[:, : rows.nodes, :-1] - sums[:, : rows.nodes, -1:] * self._mean
        self._scatter, self._covariance = np.split(centred, [rows.nodes], axis=-1)
        if penalty is not None:
            self._scatter += penalty

    def solve(self, ridge: float | None) -> tuple[Floats, Floats, Floats]:
        """Returns the weights, the intercept and λ. With no λ, leaving out one row at a time chooses it."""
        if ridge is None:
            chosen = RIDGE_GRID[self._leave_one_out_errors().argmin(axis=-1)]
        else:
            chosen = np.full(len(self._scatter), ridge)
        if ridge and ridge > _WELL_POSED * self._scatter.max():
            weights = np.linalg.solve(self._scatter + ridge * np.eye(self._rows.nodes), self._covariance)
        else:
            axes, variance = self._principal_axes
            weights = axes @ (axes.mT @ self._covariance / (variance + chosen[:, None, None]))
        mean, wanted_mean = np.split(self._mean + self._rows.origin, [self._rows.nodes], axis=-1)
        return weights, (wanted_mean - mean @ weights)[:, 0], chosen

    def errors_on_the_others(self) -> Floats:
        """Returns fits × `RIDGE_GRID`: the squared error on the rows that were not trained on."""
        return self._squared_errors(*self._on_the_axes(self._others), 1.0)

    def _leave_one_out_errors(self) -> Floats:
        """Returns fits × `RIDGE_GRID`: the squared error of all training rows when each is left out."""
        training = self._rows.chosen(self._is_training)
        on_axes, wanted = self._on_the_axes(training)
        _, variance = self._principal_axes
        freedom = on_axes**2 @ (-1 / (variance + RIDGE_GRID))
        freedom += 1 - training[..., -1:] ** 2 / self._weight
        np.maximum(freedom, _LEAST_FREEDOM, out=freedom)
        return self._squared_errors(on_axes, wanted, freedom)

    @cached_property
    def _principal_axes(self) -> tuple[Floats, Floats]:
        """The axes and the variance along each, from which the fit follows cheaply for any λ."""
        variance, axes = np.linalg.eigh(self._scatter)
        is_used = variance > _ROUNDING * variance[:, -1:]
        return axes, np.where(is_used, variance, np.inf)[..., None]

    def _on_the_axes(self, table: Floats) -> tuple[Floats, Floats]:
        """Returns these rows' nodes along the principal axes, and their wanted outputs, both centred."""
        centred = table[..., :-1] - table[..., -1:] * self._mean
        hidden, wanted = np.split(centred, [self._rows.nodes], axis=-1)
        return hidden @ self._principal_axes[0], wanted

    def _squared_errors(self, on_axes: Floats, wanted: Floats, divisor: Floats | float) -> Floats:
        axes, variance = self._principal_axes
        covariance = axes.mT @ self._covariance
        errors = []
        for output in range(wanted.shape[-1]):
            missed = on_axes @ (covariance[..., output, None] / (variance + RIDGE_GRID))
            missed -= wanted[..., output, None]
            missed /= divisor
            errors.append(np.einsum("frg,frg->fg", missed, missed))
        return np.asarray(sum(errors))
