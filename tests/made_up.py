"""Made-up tasks whose right score is known."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from labelm.tasks import Task


def task_of(features, target, *, classes=False, **more):
    names = tuple(map(str, np.unique(target))) if classes else ()
    target = np.unique(target, return_inverse=True)[1] if classes else target
    kind = "classification" if classes else "regression"
    columns = tuple(f"x{n}" for n in range(features.shape[1]))
    return Task("made up", kind, features * 1.0, columns, target * 1.0, "y", names, **more)


def coin_tosses(rng, jitter=0.0, order="tiled"):
    """20 rows, each five times."""
    rows = {
        "tiled": np.arange(100) % 20,
        "adjacent": np.arange(100) // 5,
        "shuffled": rng.permutation(100) % 20,
    }[order]
    features = rng.normal(size=(20, 4))[rows] + jitter * rng.normal(size=(100, 4))
    return task_of(features, rng.permutation(20)[rows] % 2, classes=True), rows


def smooth(rng, columns, rows=300):
    signals = gaussian_filter1d(rng.normal(size=(rows, columns)), 8, axis=0)
    return signals / signals.std(axis=0)
