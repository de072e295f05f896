"""Scaling the features to [0, 1], and reducing them to principal components."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from labelm.arrays import Bools, Floats, Ints

_ROWS_AT_ONCE = 4096  # a table of images is too large to copy whole
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map that takes rows to [0, 1], over the rows that it was fitted on.

    With `projection` (features × components), the rows are first reduced to principal components.
    `low` and `high` are the ranges after that. The target has no part in any of it.
    """

    low: Floats
    high: Floats
    projection: Floats | None = None
    clips: bool = True
    """Whether new rows are held to [0, 1]. A transmission has such a range, but a phase has none."""

    @classmethod
    def fit(cls, features: Floats, components: int | None = None, rows: Ints | None = None) -> "Scaling":
        """Returns the scaling that these rows give, or all rows."""
        low, high = _ranges(_in_parts(features, rows))
        if components is None:
            return cls(low, high)
        projection = _principal_axes(features, rows, high - low, components)
        low, high = _ranges(part @ projection for part in _in_parts(features, rows))
        return cls(low, high, projection)

    def unclipped(self, features: Floats) -> Floats:
        """Returns the scaled rows. New rows may fall outside [0, 1]."""
        values = features if self.projection is None else features @ self.projection
        return np.asarray((values - self.low) / np.where(self.high > self.low, self.high - self.low, 1.0))

    def apply(self, features: Floats, rows: Ints | None = None) -> Floats:
        """Returns these rows, or all, scaled, and clipped to [0, 1] if it `clips`."""
        scaled = np.concatenate([self.unclipped(part) for part in _in_parts(features, rows)])
        return np.clip(scaled, 0.0, 1.0) if self.clips else scaled

    def is_outside(self, features: Floats) -> Bools:
        """Returns, as rows × scaled features, which values lie beyond the range that it was fitted on."""
        return np.abs(self.unclipped(features) - 0.5) > 0.5 + _ROUNDING


def feature_units(width: Floats, deviation: Floats) -> Floats:
    """Returns what to divide each feature by, given its range and its standard deviation.

    Features that mostly share one range, as pixels do, share one unit. One that is nearly always the same,
    such as a pixel at an image's edge, is not blown up.
    """
    if np.median(width) >= 0.9 * width.max():
        return np.full(len(width), width.max() or 1.0)
    return np.where(width > 0, np.maximum(deviation, width / 10), np.inf)


def _principal_axes(features: Floats, rows: Ints | None, width: Floats, components: int) -> Floats:
    count = len(features if rows is None else rows)
    mean = sum(part.sum(axis=0, dtype=np.float64) for part in _in_parts(features, rows)) / count
    scatter = np.zeros((features.shape[1], features.shape[1]))
    for part in _in_parts(features, rows):
        centred = part - mean
        scatter += centred.T @ centred
    units = feature_units(width, np.sqrt(np.diagonal(scatter) / count))
    largest = (len(scatter) - components, len(scatter) - 1)
    _, rising_axes = eigh(scatter / np.outer(units, units), subset_by_index=largest)
    axes = rising_axes[:, ::-1]
    # An axis has no sign of its own, and libraries differ in the one they give it.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(components)])
    return np.asarray(axes * signs / units[:, None])


def _in_parts(features: Floats, rows: Ints | None) -> Iterator[Floats]:
    if rows is None:
        rows = np.arange(len(features))
    for some in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
        yield features[some]


def _ranges(parts: Iterator[Floats]) -> tuple[Floats, Floats]:
    ends = np.array([(part.min(axis=0), part.max(axis=0)) for part in parts], np.float64)
    return ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
