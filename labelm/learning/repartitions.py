"""The scores of many repartitions of one hidden layer. Ridge solves them together, which makes scans fast."""

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning.ridge import RIDGE_GRID, best_ridge
from labelm.learning.rules import Rule, train
from labelm.learning.scoring import Goal

# Batches of about this many numbers stay in the processor's cache, whatever the size of the table.
_BATCH = 200_000


def repartition_scores(
    hidden: Floats,
    target: Floats,
    goal: Goal,
    rule: Rule,
    ridge: float | None,
    is_training: Bools,
    *,
    robust: bool = False,
) -> Floats:
    """What `train` scores on each repartition's test rows. All must have equally many training rows."""
    # Below the grid's least λ, the normal equations have too few digits left.
    if (rule == "ridge" or not goal.classes) and not robust and (ridge is None or ridge >= RIDGE_GRID[0]):
        nodes, wanted = _principal_nodes(hidden), goal.encode(target)
        weights, intercept = (
            _with_best_ridge(nodes, wanted, is_training)
            if ridge is None
            else _with_fixed_ridge(nodes, wanted, is_training, ridge)
        )
    else:
        readouts = [train(hidden[its], target[its], goal, rule, ridge, robust=robust) for its in is_training]
        nodes = hidden
        weights, intercept = (
            np.array([r.weights for r in readouts]),
            np.array([r.intercept for r in readouts]),
        )

    losses = []
    for batch in _batches(len(is_training), len(target) * goal.outputs):
        tests = _row_numbers(~is_training[batch])
        outputs = nodes.take(tests, axis=0) @ weights[batch] + intercept[batch, None]
        losses.append(goal.loss(goal.decide(outputs), target[tests]).mean(axis=1))
    return goal.score(np.concatenate(losses))


def _principal_nodes(hidden: Floats) -> Floats:
    """The centred nodes, rotated, without the directions in which they do not vary.

    A rotation leaves ridge's outputs as they are, and four features span only 14 of the 31 directions.
    """
    centred = hidden - hidden.mean(axis=0)
    rotated = centred @ np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False).Vh.T
    varies = np.einsum("rn,rn->n", rotated, rotated) > 1e-10 * RIDGE_GRID[0]
    return np.ascontiguousarray(rotated[:, : max(varies.sum(), 1)])


def _with_fixed_ridge(
    nodes: Floats, wanted: Floats, is_training: Bools, ridge: float
) -> tuple[Floats, Floats]:
    """A repartition's sums of products are those of all rows, less those of its test rows."""
    size = nodes.shape[1] + 1
    table = np.column_stack([nodes, np.ones(len(nodes)), wanted])
    whole = table.T @ table
    whole[range(size - 1), range(size - 1)] += ridge
    solved = []
    for batch in _batches(len(is_training), table.size // 3):
        tested = table.take(_row_numbers(~is_training[batch]), axis=0)
        sums = whole[:size] - tested[..., :size].mT @ tested
        solved.append(np.linalg.solve(sums[..., :size], sums[..., size:]))
    both = np.concatenate(solved)
    return both[:, :-1], both[:, -1]


def _with_best_ridge(nodes: Floats, wanted: Floats, is_training: Bools) -> tuple[Floats, Floats]:
    weights, intercepts = [], []
    for batch in _batches(len(is_training), len(nodes) * len(RIDGE_GRID) * 2):
        rows = _row_numbers(is_training[batch])
        mean, wanted_mean = (is_training[batch, None] @ each / rows.shape[1] for each in (nodes, wanted))
        centred, residual = nodes.take(rows, axis=0) - mean, wanted.take(rows, axis=0) - wanted_mean
        power, axes = np.linalg.eigh(centred.mT @ centred)
        singular = np.sqrt(np.maximum(power, 1e-30))
        left = centred @ (axes / singular[:, None])
        gain = singular / (singular**2 + best_ridge(left, singular, residual)[:, None])
        weights.append(axes @ (gain[..., None] * (left.mT @ residual)))
        intercepts.append((wanted_mean - mean @ weights[-1])[:, 0])
    return np.concatenate(weights), np.concatenate(intercepts)


def _batches(count: int, numbers_each: int) -> list[slice]:
    step = max(_BATCH // numbers_each, 1)
    return [slice(first, first + step) for first in range(0, count, step)]


def _row_numbers(chosen: Bools) -> Ints:
    return np.reshape(np.flatnonzero(chosen) % chosen.shape[1], (len(chosen), -1))
