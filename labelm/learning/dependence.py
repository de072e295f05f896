"""Finding rows that are not independent of each other: copies, and neighbours in time."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from labelm.arrays import Bools, Floats, Ints

# Measurements of a few digits coincide now and then: 2 % of the rows of Iris and of Banknote do.
_CHANCE_COPIES = 0.03
_NEAR_DIMENSIONS = 12
_NEAR_SAMPLE = 300
_NEIGHBOURS = 32
_LINKS = 8
_NEAR_RATIO = 4
_FEWEST_CLUSTERS = 10
_SAMPLE = 2000
_STANDARD_ERRORS = 3.5
# How much more often the next row is the closer one than not. This is a correlation of about 0.6.
_ALIKE = 0.3
_FOLLOWS_THE_KEY = 0.9
_FORGOTTEN = 0.1


@dataclass(frozen=True, eq=False)
class Dependence:
    """Rows that share a number in `groups` are alike. Those that share one in `series` follow each other."""

    groups: Ints | None = None
    series: Ints | None = None

    def independent_rows(self, rows: Ints, values: Floats, classes: Floats | None = None) -> float:
        """How many independent rows a mean of `values` is worth. `rows` ascend; both arrays are theirs.

        A group counts as one row, and unequal groups as fewer than their number.
        """
        if self.groups is not None:
            return float(len(rows) ** 2 / (np.unique(self.groups[rows], return_counts=True)[1] ** 2).sum())
        if self.series is None:
            return len(rows)
        count = len(rows) / (1 + 2 * correlations(values).sum())
        if classes is not None and np.ptp(classes) > 0:
            # Errors that never occur show no correlation, but a long run of one class is still one event.
            changes_by_chance = 1 - ((np.unique(classes, return_counts=True)[1] / len(rows)) ** 2).sum()
            count = min(count, (np.count_nonzero(np.diff(classes)) + 1) / changes_by_chance)
        return float(max(count, 1))


INDEPENDENT = Dependence()


def same_rows(features: Floats) -> Ints:
    """A number for each row, counted in the order of first appearance. Equal rows share theirs."""
    seen: dict[int, int] = {}
    # Adding zero makes −0.0 into 0.0. Hashes spare a second copy of a wide table.
    return np.array([seen.setdefault(hash((row + 0.0).tobytes()), len(seen)) for row in features])


def find_copies(features: Floats, classes: int = 0) -> Ints | None:
    """A group number for each row, if more rows are copies or near copies of others than chance explains."""
    groups = same_rows(features)
    firsts = np.unique(groups, return_index=True)[1]
    if (near := _near_copies(features, firsts, classes)) is not None:
        return near[groups]
    return groups if len(groups) - len(firsts) > max(_CHANCE_COPIES * len(groups), 1) else None


def follow_in_time(features: Floats, target: Floats, has_classes: bool) -> bool:
    """Whether a row's neighbours in the table give its target away, and can be told by their features.

    Sorting a table also makes its neighbours alike, but no more so than rows a little farther on.
    """
    rng, rows = np.random.default_rng(0), len(target)
    if rows < _FEWEST_CLUSTERS:
        return False
    here = np.arange(rows - 1)
    closer = _closer(target, here, (here + rng.integers(2, rows - 1, rows - 1)) % rows, has_classes)
    if not _is_clear(closer[closer != 0], _ALIKE / 2):
        return False

    order = np.argsort(target, kind="stable") if has_classes else np.arange(rows)
    stretch = target[order] if has_classes else np.zeros(rows)
    first, end = np.searchsorted(stretch, stretch), np.searchsorted(stretch, stretch, "right")
    is_sorted = _is_monotonic(features).any() or (not has_classes and _is_monotonic(target))
    is_key = _follows_the_order(features) if is_sorted else np.zeros(features.shape[1], bool)
    farther = np.arange(rows) + rng.integers(2, 5 if is_sorted else np.maximum((end - first) // 8, 5), rows)
    here = rng.permutation(np.flatnonzero(farther < end))[:_SAMPLE]
    row, following, far = (features[order[each]][:, ~is_key] for each in (here, here + 1, farther[here]))
    closer = np.sign(np.abs(far - row) - np.abs(following - row))
    return any(_is_clear(column, _ALIKE) for column in closer.T) and not _is_grid(features)


def is_sorted_by_class(target: Floats) -> bool:
    return bool(np.count_nonzero(np.diff(target)) < len(np.unique(target)))


def correlations(series: Floats) -> Floats:
    """The autocorrelation at lags from 1, up to where it has died away."""
    if np.ptp(series) == 0:
        return np.empty(0)
    power = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    products = np.fft.irfft(power)[: len(series)]
    # Some lag is negative, since those of a centred series sum to −1/2.
    return np.asarray(products[1 : np.argmax(products < _FORGOTTEN * products[0])] / products[0])


def _closer(target: Floats, here: Ints, elsewhere: Ints, has_classes: bool) -> Floats:
    """1 where the next row is more like this one than the row elsewhere, and −1 where it is less so."""
    following, far = (np.abs(target[rows] - target[here]) for rows in (here + 1, elsewhere))
    return np.asarray(np.sign(far) - np.sign(following) if has_classes else np.sign(far - following))


def _is_clear(signs: Floats, least_mean: float) -> bool:
    return bool(signs.sum() > max(least_mean * len(signs), _STANDARD_ERRORS * np.count_nonzero(signs) ** 0.5))


def _is_monotonic(values: Floats) -> Bools:
    """For each column that varies."""
    return np.asarray((values[1:] >= values[:-1]).all(axis=0) ^ (values[1:] <= values[:-1]).all(axis=0))


def _follows_the_order(features: Floats) -> Bools:
    """The columns that a sorted table may be sorted by, or that go with that one."""
    some = features[:: -(-len(features) // _SAMPLE)]
    place = np.arange(len(some)) - (len(some) - 1) / 2
    ranks = some.argsort(axis=0, kind="stable").argsort(axis=0)
    return np.asarray((np.abs(place @ ranks) > _FOLLOWS_THE_KEY * place @ place) | _is_monotonic(features))


def _is_grid(features: Floats) -> bool:
    """Every combination of a few settings, as nested loops give them."""
    if 2 ** features.shape[1] > len(features) or features.shape[1] < 2:
        return False
    return math.prod(len(np.unique(column)) for column in features.T) == len(features)


def _near_copies(features: Floats, rows: Ints, classes: int) -> Ints | None:
    """Clusters among `rows`, if most lie in one that is far tighter than the way to the next row."""
    # Classes that are tight clusters are no copies: it takes several clusters to a class.
    fewest = max(_FEWEST_CLUSTERS, 3 * classes)
    if len(rows) < 2 * fewest:
        return None
    rng, width = np.random.default_rng(0), features.shape[1]
    axes = np.eye(width) if width <= _NEAR_DIMENSIONS else rng.standard_normal((width, _NEAR_DIMENSIONS))
    spread = np.ptp(features, axis=0)
    points = (features @ (axes / np.where(spread > 0, spread, 1.0)[:, None]))[rows]
    tree, count = KDTree(points), min(_NEIGHBOURS, len(rows) // 2)
    distance = np.maximum(tree.query(rng.permutation(points)[:_NEAR_SAMPLE], count + 1)[0], 1e-12)[:, 1:]
    jump = distance[:, 1:] / distance[:, :-1]
    tight = np.flatnonzero(jump.max(axis=1) > _NEAR_RATIO)
    if 2 * len(tight) <= len(jump):
        return None
    last = jump[tight].argmax(axis=1)
    reach = np.median(np.sqrt(distance[tight, last] * distance[tight, last + 1]))
    near = np.asarray(tree.query(points, min(count, _LINKS), distance_upper_bound=reach)[1])
    row, place = np.nonzero(near < len(rows))
    links = coo_array((np.ones(len(row)), (row, near[row, place])), shape=(len(rows),) * 2)
    clusters, groups = connected_components(links, directed=False)
    return np.asarray(groups, np.int64) if clusters >= fewest else None
