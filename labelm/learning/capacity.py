"""A hidden layer's information processing capacity, and how much of it stands above the noise.

Readouts are fitted on training rows and scored on test rows. docs/scores.md gives the method.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import fdtri, stdtrit

from labelm.arrays import Bools, Floats, Ints
from labelm.results import CapacityResult
from labelm.tasks.capacity import legendre_products, polynomial_degrees

FALSE_ALARMS = 0.01
"""How often pure noise may pass a test here, for any of the targets or any of the components."""
_ROUNDING = 1e-10  # a direction with less than this share of the largest spread holds only rounding errors
_SIGNAL_AND_NOISE = 2.0  # a component with as much signal as noise has twice the noise's variance


@dataclass(frozen=True, eq=False)
class Capacities:
    """What a linear readout recovers of each target, and the principal components of the nodes."""

    degrees: Ints
    """Targets × inputs: the degree of each input's polynomial."""
    capacity: Floats
    """For each target, the share of its variance. It is 0 where chance explains it."""
    variance: Floats
    """Of each principal component, on the test rows."""
    noise_variance: Floats
    """Of each principal component, between two readings of one row. It is 0 on a model."""
    repeated_rows: int

    @property
    def by_degree(self) -> Floats:
        """The capacity of each degree that was tried, from 1."""
        return np.bincount(self.degrees.sum(axis=1) - 1, self.capacity).astype(np.float64)

    @property
    def noise_bar(self) -> Floats:
        """The variance that each component must exceed, in order to count as above the noise."""
        if not self.repeated_rows or not len(self.variance):
            return self.noise_variance
        # The test rows are never fewer than the repeated ones, so this errs on the safe side.
        by_chance = fdtri(self.repeated_rows, self.repeated_rows, 1 - FALSE_ALARMS / len(self.variance))
        return np.asarray(max(by_chance, _SIGNAL_AND_NOISE) * self.noise_variance)

    def as_result(self, nodes: int) -> CapacityResult:
        """Returns the figures as a summary's `capacity` holds them, for a layer of so many nodes."""
        result = CapacityResult(
            total=float(self.capacity.sum()),
            by_degree=self.by_degree.tolist(),
            components=int(np.count_nonzero(self.variance > self.noise_bar)),
            targets=len(self.capacity),
            targets_counted=int(np.count_nonzero(self.capacity)),
            nodes=nodes,
        )
        if not self.repeated_rows:
            return result
        noise_share = self.noise_variance.sum() / self.variance.sum() if self.variance.any() else 1.0
        return result.changed(repeated_rows=self.repeated_rows, consistency=max(1 - float(noise_share), 0.0))


def capacities(features: Floats, hidden: Floats, is_test: Bools, repeats: Floats | None = None) -> Capacities:
    """Returns the capacities of a layer, rows × nodes, for features that are uniform in [−1, 1].

    `repeats` is rows × nodes too: for some of the test rows, a second reading less the first.
    """
    degrees = polynomial_degrees(features.shape[1])
    targets = legendre_products(features, degrees)
    targets -= targets[~is_test].mean(axis=0)
    centred = hidden - hidden[~is_test].mean(axis=0)

    on_training, spreads, axes = np.linalg.svd(centred[~is_test], full_matrices=False)
    is_used = spreads > _ROUNDING * max(spreads[0], np.abs(hidden).max())
    axes = axes[is_used].T
    on_test = centred[is_test] @ axes
    weights = _weights(on_training[:, is_used], targets[~is_test])
    predicted = on_test / spreads[is_used] @ weights

    wanted = targets[is_test]
    counted = np.flatnonzero(_beats_chance(predicted, wanted, degrees.sum(axis=1)))
    counted = counted[: len(wanted) // 2]  # these rows could not tell more targets apart
    capacity = np.zeros(len(degrees))
    capacity[counted] = _shares_recovered(predicted[:, counted], wanted[:, counted])

    if repeats is None:
        return Capacities(degrees, capacity, on_test.var(axis=0), np.zeros(axes.shape[1]), 0)
    noise_variance = ((repeats @ axes) ** 2).mean(axis=0) / 2  # a difference has the noise of two readings
    return Capacities(degrees, capacity, on_test.var(axis=0), noise_variance, len(repeats))


def _weights(components: Floats, targets: Floats) -> Floats:
    """Returns components × targets. Each target takes the leading components that suit it best.

    Their number is chosen by generalised cross-validation, since the faint ones may hold only noise.
    """
    rows, count = components.shape
    weights = components.T @ targets
    explained = np.cumsum(np.pad(weights**2, ((1, 0), (0, 0))), axis=0)
    left = np.maximum((targets**2).sum(axis=0) - explained, 0.0)
    taken = np.arange(min(count, rows // 2) + 1)  # with more, the fit would follow the rows' noise
    best = (left[taken] / (rows - 1 - taken[:, None]) ** 2).argmin(axis=0)
    return np.where(np.arange(count)[:, None] < best, weights, 0.0)


def _beats_chance(predicted: Floats, wanted: Floats, degree: Ints) -> Bools:
    """Returns whether each target's prediction does better than the mean, and follows it beyond chance.

    The degrees share the false alarms equally, and the targets of one degree share its part.
    """
    rows = len(wanted)
    deviations = wanted - wanted.mean(axis=0)
    is_better = ((predicted - wanted) ** 2).sum(axis=0) < (deviations**2).sum(axis=0)
    # This is Student's test on the products. One of the correlation would trust a few rows in the corners.
    products = (predicted - predicted.mean(axis=0)) * deviations
    risk = FALSE_ALARMS / degree.max() / np.bincount(degree)[degree]
    least = stdtrit(rows - 1, 1 - risk) * products.std(axis=0, ddof=1) / np.sqrt(rows)
    return np.asarray(is_better & (products.mean(axis=0) > least))


def _shares_recovered(predicted: Floats, wanted: Floats) -> Floats:
    """Returns 1 less each target's squared error over its variance.

    On few rows the targets overlap a little. So each is first freed of those before it, and then nothing
    counts twice: the sum cannot exceed the rank of the layer.
    """
    if not wanted.size:
        return np.empty(0)
    overlaps = np.linalg.qr(wanted - wanted.mean(axis=0), mode="r")
    errors = solve_triangular(overlaps, (predicted - wanted).T, trans="T")
    return np.asarray(np.maximum(1 - (errors**2).sum(axis=1), 0.0))
