"""Rows that look dependent, although their table does not say so. That is a reason to ask, not to decide."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from labelm.arrays import Bools, Floats, Ints
from labelm.learning.ridge import fit_ridge
from labelm.tasks import SMALLEST_SPREAD

_FEWEST_ROWS = 10  # fewer cannot pass the standard errors below
_SAMPLE = 2000  # rows; enough to tell a share to about 2 %
_STANDARD_ERRORS = 3.5  # independent rows pass this once in 4,000 tables
_ALIKE = 0.3  # how much more often the next row is the closer one than not: a correlation of about 0.6
_NEARBY = 5  # in a sorted table, rows up to so far apart are about as alike as neighbours
_FOLLOWS_THE_ORDER = 0.9  # a rank correlation with the row number
_NODES_FOR_A_DRIFT = 200  # keeps the fit to some milliseconds

_DIMENSIONS = 12  # wider tables are projected, since a k-d tree is slow in more
_CLUSTER_SAMPLE = 300  # rows; enough to tell whether most lie in clusters
_CLUSTER_ROWS = 32  # larger clusters are looked for in a thinned table, in which they are small
_THINNING = 3  # so a cluster of any size is once seen with 11 to 32 rows, in few rounds
# A neighbour may be taken for one up to twice as near. That hides no jump by 2, and spares most of a search.
_ROUGHLY = 1.0
_LOCAL = 12  # neighbours; the very nearest are about as near along every axis
_FEWEST_THINNED = 45  # rows; three equal clusters then have 15 each
# Scattered rows seldom have such a jump in the distance to their k-th neighbour, and the less so as k grows.
_CLUSTER_CONTRAST = np.where(np.arange(1, _CLUSTER_ROWS) < 5, 4.0, 2.0)
_STRAYS = 1 / 4  # of the usual cluster's rows; a smaller one is a few strays from a class
_SETTINGS = 12  # a column of so few values is a setting or a category, which makes clusters of any table


def neighbours_are_alike(features: Floats, target: Floats, has_classes: bool) -> bool:
    """Returns whether a row's neighbours in the table give its target away, and share its features.

    Sorting a table by class, by a column or in nested loops makes neighbours alike too, and does not count.
    """
    rows = len(target)
    if rows < _FEWEST_ROWS:
        return False
    rng = np.random.default_rng(0)
    if not _next_target_is_closer(target, has_classes, rng):
        return False

    classes = target if has_classes else np.zeros(rows)
    by_class = np.argsort(classes, kind="stable")
    classes = classes[by_class]
    table = features[by_class] if has_classes else np.column_stack([features, target])
    is_key = _sort_keys(table, classes)
    start = np.searchsorted(classes, classes)
    end = np.searchsorted(classes, classes, "right")
    if is_key.any():
        reach = np.full(rows, _NEARBY)
        is_key |= _follows_the_order(table)
    else:
        # Not the whole class: a table may be sorted by a few kinds of sample that it does not name.
        reach = np.maximum((end - start) // 8, _NEARBY)
    farther = np.arange(rows) + rng.integers(2, reach)
    here = rng.permutation(np.flatnonzero(farther < end))[:_SAMPLE]
    columns = np.flatnonzero(~is_key[: features.shape[1]])
    to_next = np.abs(table[here + 1] - table[here])[:, columns]
    to_farther = np.abs(table[farther[here]] - table[here])[:, columns]
    return any(_is_clear(signs, _ALIKE) for signs in np.sign(to_farther - to_next).T)


def _next_target_is_closer(target: Floats, has_classes: bool, rng: np.random.Generator) -> bool:
    rows = len(target)
    elsewhere = (np.arange(rows - 1) + rng.integers(2, rows - 1, rows - 1)) % rows
    to_next = np.abs(np.diff(target))
    to_any = np.abs(target[elsewhere] - target[:-1])
    signs = np.sign(to_any) - np.sign(to_next) if has_classes else np.sign(to_any - to_next)
    return _is_clear(signs[signs != 0], _ALIKE)


def _is_clear(signs: Floats, least_mean: float) -> bool:
    """Returns whether the signs' mean is above `least_mean`, and above what chance would give."""
    by_chance = _STANDARD_ERRORS * np.count_nonzero(signs) ** 0.5
    return bool(signs.sum() > max(least_mean * len(signs), by_chance))


def _sort_keys(table: Floats, classes: Floats) -> Bools:
    """Returns which columns the rows of each class are sorted by: first by one, then its ties by another."""
    rises = table[1:] > table[:-1]
    falls = table[1:] < table[:-1]
    is_key = np.zeros(table.shape[1], bool)
    is_tie = np.diff(classes) == 0  # for each step from a row to the next
    while True:
        # A sweep may run up in one pass and down in the next, but does not turn within one.
        passes = np.cumsum(~is_tie)[is_tie]
        if len(passes) - len(np.unique(passes)) < _FEWEST_ROWS:  # two rows are always in order
            return is_key
        starts = np.unique(passes, return_index=True)[1]
        has_risen = np.logical_or.reduceat(rises[is_tie], starts)
        has_fallen = np.logical_or.reduceat(falls[is_tie], starts)
        never_turns = ~(has_risen & has_fallen).any(axis=0)
        is_next_key = never_turns & (has_risen | has_fallen).any(axis=0)
        if is_key.any() or is_next_key.any():
            is_key |= never_turns  # with those that change only where an earlier key does
        if not is_next_key.any():
            return is_key
        is_tie &= ~(rises | falls)[:, is_next_key].any(axis=1)


def _follows_the_order(table: Floats) -> Bools:
    """Returns which columns go so closely with a sorted one that they are nearly sorted too."""
    some = _some_rows(table)
    place = np.arange(len(some)) - (len(some) - 1) / 2
    ranks = some.argsort(axis=0, kind="stable").argsort(axis=0)
    return np.asarray(np.abs(place @ ranks) > _FOLLOWS_THE_ORDER * place @ place)


def _some_rows(table: Floats) -> Floats:
    return table[:: 1 + len(table) // _SAMPLE]


def some_columns(table: Floats, most: int) -> Floats:
    """Returns at most so many of the columns, evenly spread."""
    return table[:, :: 1 + (table.shape[1] - 1) // most]


def drifts(nodes: Floats, classes: Floats) -> bool:
    """Returns whether the nodes tell a class's early rows from its late ones.

    A slow drift hides in each node among the rows' own differences, but a trained rule finds it.
    """
    table = np.column_stack([some_columns(nodes, _NODES_FOR_A_DRIFT), np.arange(len(nodes))])
    for each in np.unique(classes):
        table[classes == each] -= table[classes == each].mean(axis=0)
    table = _some_rows(table / np.maximum(table.std(axis=0), SMALLEST_SPREAD))
    training = table[::2]
    test = table[1::2]
    guessed = fit_ridge(training[:, :-1], training[:, -1:], None).outputs(test[:, :-1])
    return _is_clear(np.sign(guessed[:, 0] * test[:, -1]), _ALIKE)


def tight_clusters(features: Floats, classes: int) -> Ints | None:
    """Returns a cluster's number for each row, if most lie in tight ones and these outnumber the classes."""
    is_measured = np.array([len(np.unique(column)) > _SETTINGS for column in _some_rows(features).T])
    if not is_measured.any():
        return None
    rng = np.random.default_rng(0)
    width = features.shape[1]
    axes = np.eye(width) if width <= _DIMENSIONS else rng.standard_normal((width, _DIMENSIONS))
    weights = is_measured / np.maximum(np.ptp(features, axis=0), SMALLEST_SPREAD)
    projected = features @ (axes * weights[:, None])
    points = rng.permutation(np.unique(projected, axis=0))
    dimensions = min(int(is_measured.sum()), _DIMENSIONS)
    while len(points) >= 2 * _FEWEST_ROWS:
        units = _local_scatter(points)
        clusters = _small_clusters(points / units, dimensions)
        if clusters is not None and _count(clusters) > max(classes, 1):
            return clusters[KDTree(points / units).query(projected / units)[1]]
        if len(points) <= _FEWEST_THINNED:
            break
        points = points[: max(len(points) // _THINNING, _FEWEST_THINNED)]
    return None


def _local_scatter(points: Floats) -> Floats:
    """Returns how far neighbours lie apart along each axis. In these units, a noisy axis hides no cluster."""
    some = points[:_CLUSTER_SAMPLE]
    near = KDTree(points).query(some, _LOCAL, _ROUGHLY)[1]
    scatter = np.abs(points[near] - some[:, None]).mean(axis=(0, 1))
    return np.where(scatter > 0, scatter, 1.0)


def _small_clusters(points: Floats, dimensions: int) -> Ints | None:
    """Returns each point's cluster, if most points have a few neighbours far closer than all the others."""
    tree = KDTree(points)
    count = 1 + min(_CLUSTER_ROWS, len(points) * 2 // 3)
    is_tight = _close_neighbours(tree.query(points[:_CLUSTER_SAMPLE], count, _ROUGHLY)[0]) > 0
    # A scattered point in d dimensions has a jump by c after k neighbours with the probability c^(−dk).
    by_chance = (_CLUSTER_CONTRAST ** (-dimensions * np.arange(1, _CLUSTER_ROWS))).sum()
    error = np.sqrt(2 * by_chance * (1 - by_chance) / len(is_tight))  # 2, as points are tight in pairs
    if is_tight.mean() <= max(0.5, by_chance + _STANDARD_ERRORS * error):
        return None
    distance, near = map(np.asarray, tree.query(points, count, _ROUGHLY))
    row, place = np.nonzero(np.arange(count) <= _close_neighbours(distance)[:, None])
    links = coo_array((np.ones(len(row)), (row, near[row, place])), shape=(len(points), len(points)))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def _close_neighbours(distance: ArrayLike) -> Ints:
    """Returns how many neighbours each point has before the clearest jump in their distance, or else 0.

    `distance` is points × neighbours, nearest first, and begins with the point itself.
    """
    to_others = np.maximum(distance, 1e-12)[:, 1:]
    jump = to_others[:, 1:] / to_others[:, :-1] / _CLUSTER_CONTRAST[: to_others.shape[1] - 1]
    return np.where(jump.max(axis=1) > 1, jump.argmax(axis=1) + 1, 0)


def _count(clusters: Ints) -> int:
    """Returns how many clusters there are, without the strays."""
    sizes = np.bincount(clusters)
    return int(np.count_nonzero(sizes > max(1.0, _STRAYS * np.median(sizes[clusters]))))
