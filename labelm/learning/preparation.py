"""Scaling the features."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps rows to [0, 1] over the rows that it was fitted on.

    With `projection` (features × components), the rows are first reduced to principal components.
    `low` and `high` are the ranges after that. The target has no part in any of it.
    """

    low: Floats
    high: Floats
    projection: Floats | None = None

    @classmethod
    def fit(cls, features: Floats, components: int | None = None) -> "Scaling":
        projection = None
        if components is not None:
            spread = np.where(features.std(axis=0) > 0, features.std(axis=0), 1.0)
            standard = (features - features.mean(axis=0)) / spread
            axes = np.linalg.svd(standard, full_matrices=False).Vh[:components].T
            # An axis has no sign of its own, and libraries differ in the one they give it.
            signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
            projection = axes * signs / spread[:, None]
            features = features @ projection
        return cls(features.min(axis=0), features.max(axis=0), projection)

    def unclipped(self, features: Floats) -> Floats:
        """New rows may fall outside [0, 1]."""
        values = features if self.projection is None else features @ self.projection
        return np.asarray((values - self.low) / np.where(self.high > self.low, self.high - self.low, 1.0))

    def apply(self, features: Floats, rows: Ints | None = None) -> Floats:
        """To these rows, or all. A few at a time, since a table of images is large."""
        rows = np.arange(len(features)) if rows is None else rows
        parts = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
        return np.concatenate([np.clip(self.unclipped(features[some]), 0.0, 1.0) for some in parts])
