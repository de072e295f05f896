"""The scores of many repartitions of one hidden layer. Ridge solves them together, which makes scans fast."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning.ridge import RIDGE_GRID, best_ridge
from labelm.learning.rules import Rule, train
from labelm.learning.scoring import Goal
from labelm.learning.splits import Split

# Batches of about this many numbers keep the memory small, whatever the size of the table.
_BATCH = 1_000_000

Tested = Iterator[tuple[Ints, Floats]]
"""For one batch of repartitions after another: their test rows, and those rows' outputs."""


@dataclass(frozen=True, eq=False)
class Splits:
    """The numbers of each repartition's training rows, and of its test rows."""

    training: list[Ints]
    tests: list[Ints]
    split: Split

    @classmethod
    def of(cls, is_training: Bools, split: Split | None = None) -> "Splits":
        split = split or Split()
        training, tests = (
            list(map(np.flatnonzero, rows)) for rows in (is_training, split.others(is_training))
        )
        return cls(training, tests, split)

    @property
    def are_plain(self) -> bool:
        """Whether all have the same size, use every row, and may leave out single rows to choose λ."""
        return self.split.kind == "random" or (
            self.split.is_test is None and self.split.together(self.training[0]) is None
        )

    def batches(self, numbers_each: int) -> Iterator[tuple[slice, Ints]]:
        """Some plain repartitions at a time, with their test rows."""
        step = max(_BATCH // numbers_each, 1)
        for first in range(0, len(self.tests), step):
            yield slice(first, first + step), self._stacked_tests[first : first + step]

    @cached_property
    def _stacked_tests(self) -> Ints:
        return np.array(self.tests)


def repartition_scores(
    hidden: Floats,
    target: Floats,
    goal: Goal,
    rule: Rule,
    ridge: float | None,
    splits: Splits,
    *,
    robust: bool = False,
) -> Floats:
    """What `train` scores on each repartition's test rows."""
    tested: Tested
    if splits.are_plain and solves_together(goal, rule, ridge, robust):
        problem = principal_nodes(hidden - hidden.mean(axis=0)), goal.encode(target), splits
        tested = _with_best_ridge(*problem) if ridge is None else _with_fixed_ridge(*problem, ridge)
    else:
        readouts = (
            train(
                hidden[rows],
                target[rows],
                goal,
                rule,
                ridge,
                robust=robust,
                together=splits.split.together(rows),
            )
            for rows in splits.training
        )
        tested = (
            (tests, each.outputs(hidden[tests])) for each, tests in zip(readouts, splits.tests, strict=True)
        )
    losses = [goal.loss(goal.decide(outputs), target[tests]).mean(axis=-1) for tests, outputs in tested]
    return goal.score(np.hstack(losses))


def solves_together(goal: Goal, rule: Rule, ridge: float | None, robust: bool) -> bool:
    is_plain_ridge = (rule == "ridge" or not goal.classes) and not robust and not goal.balanced
    # Below the grid's least λ, the normal equations have too few digits left.
    return is_plain_ridge and (ridge is None or ridge >= RIDGE_GRID[0])


def principal_nodes(centred: Floats) -> Floats:
    """The centred nodes, rotated, without the directions that vary too little for any λ to use them.

    A rotation leaves ridge's outputs as they are, and four features span only 14 of the 31 directions.
    """
    _, singular, axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)
    used = max(np.count_nonzero(singular**2 > 1e-10 * RIDGE_GRID[0]), 1)
    return np.asarray(centred @ axes[:used].T)


def _with_fixed_ridge(nodes: Floats, wanted: Floats, splits: Splits, ridge: float) -> Tested:
    """A repartition's sums of products are those of all rows, less those of its test rows."""
    terms = nodes.shape[1] + 1
    table = np.column_stack([nodes, np.ones(len(nodes)), wanted])
    whole = table[:, :terms].T @ table
    whole[np.diag_indices(terms - 1)] += ridge
    for _, tests in splits.batches(len(splits.tests[0]) * table.shape[1]):
        tested = table.take(tests, axis=0)
        sums = tested[..., :terms].mT @ tested
        np.subtract(whole, sums, out=sums)
        yield tests, tested[..., :terms] @ np.linalg.solve(sums[..., :terms], sums[..., terms:])


def _with_best_ridge(nodes: Floats, wanted: Floats, splits: Splits) -> Tested:
    # The choice of λ works on about eight arrays of rows × values of λ.
    for batch, tests in splits.batches(8 * len(splits.training[0]) * len(RIDGE_GRID)):
        rows = np.array(splits.training[batch])
        centred, residual = nodes.take(rows, axis=0), wanted.take(rows, axis=0)
        averaging = np.full((1, rows.shape[1]), 1 / rows.shape[1])
        mean, wanted_mean = averaging @ centred, averaging @ residual
        centred -= mean
        residual -= wanted_mean
        power, axes = np.linalg.eigh(centred.mT @ centred)
        singular = np.sqrt(np.maximum(power, 1e-30))
        left = centred @ (axes / singular[:, None])
        gain = singular / (singular**2 + best_ridge(left, singular, residual, 1 / rows.shape[1])[:, None])
        weights = axes @ (gain[..., None] * (left.mT @ residual))
        yield tests, nodes.take(tests, axis=0) @ weights + (wanted_mean - mean @ weights)
