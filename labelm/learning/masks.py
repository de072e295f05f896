"""Making masks for a table's training rows: drawn at random, or trained with their output weights."""

from dataclasses import replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.descent import descend
from labelm.learning.mask_training import FilteredUnits, OpticalUnits
from labelm.learning.preparation import Scaling, feature_units
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal
from labelm.optics import Masks, Model
from labelm.optics.masks import amplitude_at, mapped, random_masks, written_lines

_RANDOM_GAIN_RAD = 0.5  # about the width of an RBF kernel that suits standardised inputs
_STARTING_GAIN_RAD = 0.1  # training starts from a machine that is nearly linear
_OPENING = 1.5  # a logit: lines start about 80 % open, where they are bright and can still move either way
_MASK_STREAM = 20
_TRAINING_STREAM = 21


def centring(scaling: Scaling, scaled: Floats) -> Floats:
    """Returns the linear map, constant last, that gives these rows mean 0 and a mean square norm of 1."""
    width = scaling.high - scaling.low
    deviation = scaled.std(axis=0)
    # Principal components keep their sizes, so that the faint ones stay faint.
    weights = width if scaling.projection is not None else width / feature_units(width, width * deviation)
    weights = weights / (np.linalg.norm(weights * deviation) or 1.0)
    return np.vstack([np.diag(weights), -scaled.mean(axis=0) * weights])


def draw_masks(scaling: Scaling, scaled: Floats, model: Model, count: int, seed: int) -> Masks:
    """Returns random masks for these training rows. Asking for more changes no earlier one."""
    masks = _drawn(scaled, model, count, seed, _RANDOM_GAIN_RAD)
    return masks.after(centring(scaling, scaled))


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
    settles: int | None = None,
    photodiodes: int = 2,
) -> tuple[Masks, Readout]:
    """Returns masks and weights trained on these rows. `effort` is the share of the usual steps to take.

    The weights are for `NodeTransfer.nodes`. With `settles`, they are so many readout filters for each mask,
    and a matrix on the readings of that many `photodiodes`.
    """
    linear_map = centring(scaling, scaled)
    inputs = mapped(scaled, linear_map)
    start = _drawn(scaled, model, count, seed, _STARTING_GAIN_RAD)
    shape = start.phase_rad.shape
    layer = [start.phase_rad.reshape(shape[0], -1), np.full(shape[1:], _OPENING)]
    rng = np.random.default_rng([seed, _TRAINING_STREAM])
    units = OpticalUnits.around(model, start.lines, nodes, rng)
    if settles is None:
        layer, readout = descend(layer, units, inputs, target, goal, rng, effort)
        readout = replace(readout, weights=readout.weights * units.scale)
    else:
        filtered = FilteredUnits(units, photodiodes)
        layer.append(rng.standard_normal((count, len(nodes), settles, max(photodiodes, 2))))
        layer, last_step = descend(layer, filtered, inputs, target, goal, rng, effort)
        readout = Readout.of(filtered.factors(layer[2], last_step), last_step.rule)
    return Masks(start.lines, layer[0].reshape(shape), amplitude_at(layer[1])).after(linear_map), readout


def _drawn(scaled: Floats, model: Model, count: int, seed: int, gain_rad: float) -> Masks:
    streams = [np.random.default_rng([seed, _MASK_STREAM, number]) for number in range(count)]
    return random_masks(written_lines(model), scaled.shape[1], streams, gain_rad)
