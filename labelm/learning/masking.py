"""From a table to its masks: the inputs that they see, and the masks themselves, drawn or trained."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.linalg import eigh

from labelm.arrays import Floats, Ints
from labelm.learning.descent import Schedule
from labelm.learning.mask_training import train_masks
from labelm.learning.preparation import Scaling
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal
from labelm.optics import Masks, Mixing, Model
from labelm.optics.masks import random_masks, written_lines

Method = Literal["paper", "random", "trained"]

_MOST_FEATURES, _COMPONENTS = 64, 40
_GAIN_RAD, _STARTING_GAIN_RAD = 0.5, 0.1
_ROWS_AT_ONCE = 4096
# What a change of a trained weight costs: the error that it would cause with its node this far off.
_HOLD_RELATIVE, _HOLD_FLOOR = 0.01, 1e-4
_MASK_STREAM, _TRAINING_STREAM = 20, 21


@dataclass(frozen=True, eq=False)
class Masking:
    """`masks` take the rows as `scaling` gives them. Trained ones come with their optics and weights."""

    scaling: Scaling
    masks: Masks
    mixing: Mixing | None = None
    readout: Readout | None = None

    @property
    def parameters(self) -> int:
        """Of the linear maps that the computer applies before the optics."""
        return self.masks.parameters + (
            0 if self.scaling.projection is None else self.scaling.projection.size
        )

    def outputs(self, scaled: Floats) -> Floats:
        """Of trained masks, on the model that they were trained on."""
        assert self.mixing and self.readout
        return self.readout.outputs(self.mixing.nodes(self.masks, scaled))

    def refitted(self, scaled: Floats, hidden: Floats) -> Readout:
        """The trained weights, changed as little as will give these rows their trained outputs.

        Weights fitted anew to the targets would lose what the noise in training has taught them.
        """
        assert self.readout
        miss = self.outputs(scaled) - self.readout.outputs(hidden)
        centred = hidden - hidden.mean(axis=0)
        hold = np.diag(((_HOLD_RELATIVE * hidden) ** 2 + _HOLD_FLOOR**2).sum(axis=0))
        change = np.linalg.solve(centred.T @ centred + hold, centred.T @ miss)
        intercept = self.readout.intercept + (miss - hidden @ change).mean(axis=0)
        return replace(self.readout, weights=self.readout.weights + change, intercept=intercept)


def mask_components(features: int, asked: int | None) -> int | None:
    """How many principal components a table is reduced to. Masks overfit hundreds of inputs."""
    return asked or (_COMPONENTS if features > _MOST_FEATURES else None)


def mask_scaling(features: Floats, rows: Ints, components: int | None) -> Scaling:
    """Fitted on these rows alone, a few at a time, since a table of images is large."""
    parts = np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE))

    def ranges(projection: Floats | None) -> Scaling:
        values = (
            features[some] * 1.0 if projection is None else features[some] @ projection for some in parts
        )
        low, high = np.array([(each.min(axis=0), each.max(axis=0)) for each in values]).swapaxes(0, 1)
        return Scaling(low.min(axis=0), high.max(axis=0), projection)

    plain = ranges(None)
    if components is None:
        return plain
    mean = sum(features[some].sum(axis=0, dtype=np.float64) for some in parts) / len(rows)
    scatter = np.zeros((features.shape[1],) * 2)
    for centred in (features[some] - mean for some in parts):
        scatter += centred.T @ centred
    spread = _spread(plain.high - plain.low, np.sqrt(np.diagonal(scatter) / len(rows)))
    largest = len(scatter) - components, len(scatter) - 1
    axes = eigh(scatter / np.outer(spread, spread), subset_by_index=largest)[1][:, ::-1]
    # An axis has no sign of its own, and libraries differ in the one they give it.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(components)])
    return ranges(axes * signs / spread[:, None])


def centring(scaling: Scaling, scaled: Floats) -> Floats:
    """The linear map, with its constant last, that gives these rows mean 0 and a mean square norm of 1."""
    width, deviation = scaling.high - scaling.low, scaled.std(axis=0)
    # Principal components keep their sizes, so that the faint ones stay faint.
    weights = width if scaling.projection is not None else width / _spread(width, width * deviation)
    weights = weights / (np.linalg.norm(weights * deviation) or 1.0)
    return np.vstack([np.diag(weights), -scaled.mean(axis=0) * weights])


def centred(linear_map: Floats, scaled: Floats) -> Floats:
    return np.asarray(scaled @ linear_map[:-1] + linear_map[-1])


def draw_masks(scaling: Scaling, scaled: Floats, model: Model, count: int, seed: int) -> Masking:
    """For these training rows. Asking for more masks changes no earlier one."""
    return Masking(scaling, _drawn(scaled, model, count, seed, _GAIN_RAD).after(centring(scaling, scaled)))


def learn_masks(
    scaling: Scaling,
    scaled: Floats,
    target: Floats,
    goal: Goal,
    model: Model,
    nodes: Ints,
    count: int,
    seed: int,
    effort: float = 1.0,
) -> Masking:
    """From these training rows. `effort` is the share of the usual steps that training takes."""
    linear_map, rng = centring(scaling, scaled), np.random.default_rng([seed, _TRAINING_STREAM])
    start = _drawn(scaled, model, count, seed, _STARTING_GAIN_RAD)
    schedule = Schedule.of(goal, len(target), effort)
    masks, readout = train_masks(
        start, centred(linear_map, scaled), target, goal, model, nodes, schedule, rng
    )
    return Masking(scaling, masks.after(linear_map), Mixing.of(model, masks.lines, nodes), readout)


def _drawn(scaled: Floats, model: Model, count: int, seed: int, gain_rad: float) -> Masks:
    streams = [np.random.default_rng([seed, _MASK_STREAM, number]) for number in range(count)]
    return random_masks(written_lines(model), scaled.shape[1], streams, gain_rad)


def _spread(width: Floats, deviation: Floats) -> Floats:
    """What each feature is divided by. Features that mostly share one range, as pixels do, share one unit."""
    if np.median(width) >= 0.9 * width.max():
        return np.full(len(width), width.max() or 1.0)
    return np.where(width > 0, np.maximum(deviation, width / 10), np.inf)
