"""Writing a row's features onto the comb."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.optics.lines import LINES, SPAN
from labelm.optics.model import Model

Scale = Literal["power", "db", "amplitude"]
Placement = Literal["central", "interleaved", "strongest"]

DIMMEST = 1e-3
"""The transmission for a feature at its minimum: −30 dB, the end of a WaveShaper's calibrated range."""
LIT = 1e-4
"""A line with less than this share of the comb's power carries no feature that could be read."""
FAINT = 5e-3
"""A feature whose lines hold less than this share of the comb's power hardly moves the nodes."""


@dataclass(frozen=True, eq=False)
class FeatureLines:
    """The paper's encoding, in which each feature attenuates its own lines.

    `lines` is features × repeat: the lines that carry each feature. All other lines pass at 0 dB.
    """

    lines: Ints
    scale: Scale = "power"

    def transmission(self, scaled: Floats) -> Floats:
        """Returns the power transmission for features scaled to [0, 1], in the same shape."""
        if self.scale == "power":
            return DIMMEST + (1 - DIMMEST) * scaled
        if self.scale == "db":
            return np.asarray(DIMMEST ** (1 - scaled))
        return np.asarray((np.sqrt(DIMMEST) + (1 - np.sqrt(DIMMEST)) * scaled) ** 2)

    def fields(self, scaled: Floats) -> Floats:
        """Returns the input filter's field transmission, … × `LINES`, for … × scaled features."""
        # The outermost lines stand for the rest of the spectrum, and so stay open.
        feature, copy = np.nonzero(np.abs(self.lines) < SPAN)
        result = np.ones((*scaled.shape[:-1], len(LINES)))
        result[..., self.lines[feature, copy] + SPAN] = np.sqrt(self.transmission(scaled))[..., feature]
        return result

    def feature_power(self, model: Model) -> Floats:
        """Returns the share of the comb's power that each feature acts on."""
        on_comb = np.abs(self.lines) < SPAN
        return np.asarray((model.comb_power(self.lines * on_comb) * on_comb).sum(axis=1))


def place(order: Ints, repeat: int, placement: Placement, model: Model) -> Ints:
    """Returns each feature's lines, features × repeat. `order` lists the features from the lowest line."""
    count = len(order) * repeat
    lines = np.arange(count) - count // 2
    if placement == "strongest" and count < len(LINES) - 1:
        # Rounded, so that lines of equal power are ranked alike on every machine.
        power = np.round(model.comb_power(LINES[1:-1]), 12)
        lines = np.sort(LINES[1:-1][np.lexsort((np.abs(LINES[1:-1]), -power))[:count]])
    groups = lines.reshape(repeat, -1).T if placement == "interleaved" else lines.reshape(-1, repeat)
    return groups[np.argsort(order)]


def features_that_fit(model: Model, placement: Placement) -> int:
    """Returns how many features, at one line each, lie within the lit part of the comb."""
    lit = LINES[model.comb_power(LINES) >= LIT]
    return len(lit) if placement == "strongest" else int(min(1 - 2 * lit.min(), 2 * lit.max() + 2))
