"""Training a hidden layer with its output weights, by Adam. Masks and their digital rival share this."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from labelm.arrays import Floats
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal

Backward = Callable[[Floats], list[Floats]]
"""Takes the loss's derivative by the units, rows × units, to those by their sums and by each setting."""
Units = Callable[[Floats, list[Floats], np.random.Generator], tuple[Floats, Backward]]
"""Takes the inputs' linear map, rows × sums, and the units' settings to the hidden units and the way back."""

# The batch, the passes, the rates and the noise did best on rows held out of MNIST's and NLC's training rows.
BATCH = 256  # rows
_PASSES = 400  # over the training rows
_FEWEST_STEPS = 3000  # a small table needs its steps too, however many passes those make
_MOST_STEPS = 30_000  # bounds the wait for a large table
_RATE_FOR_CLASSES = 0.07  # at the start. It falls to 0 along half a cosine
_RATE_FOR_NUMBERS = 0.05
_INPUT_NOISE = 0.06  # it widens the margin between classes, but would bias a number
# For a number, a normal prior keeps the linear map small, or a short table's noise would be learnt by heart.
# As in Bayesian regression, it weighs more the larger the errors are, and the fewer the rows.
_PRIOR = 5.0  # from 1 to 25 did about as well, on Friedman's first and third functions
# Adam's β₁, β₂ and ε. β₂ is below the usual 0.999, whose memory would be a third of the shortest training.
_MEMORY = 0.9
_SQUARE_MEMORY = 0.99
_LEAST_SLOPE = 1e-8
_STARTING_WEIGHTS = 0.1  # the outputs start small beside the target, whose spread is 1


def jitter(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Floats:
    """Returns noise with this standard deviation. It is uniform, which is drawn far faster than normal."""
    return cast(Floats, (rng.random(shape, np.float32) - 0.5) * (sigma * math.sqrt(12)))


def loss_and_slope(goal: Goal, outputs: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """Returns each row's log loss or half squared error, and its derivative by the outputs."""
    if not goal.classes:
        error = outputs - wanted
        return (error**2).sum(axis=1) / 2, error
    if goal.outputs == 1:
        loss = np.logaddexp(0, -wanted * outputs)
        return loss[:, 0], wanted * np.expm1(-loss)
    log_chance = outputs - outputs.max(axis=1, keepdims=True)
    log_chance -= np.log(np.exp(log_chance).sum(axis=1, keepdims=True))
    return -(log_chance * wanted).sum(axis=1), np.exp(log_chance) - wanted


def gradient(
    parameters: list[Floats],
    units: Units,
    goal: Goal,
    batch: tuple[Floats, Floats, Floats],
    rng: np.random.Generator,
) -> tuple[float, list[Floats]]:
    """Returns the loss of (inputs, wanted outputs, row weights), and its derivatives by `parameters`.

    Those are the layer's, as `descend` takes them, and then the output weights with their constant last.
    """
    first, *settings, last = parameters
    inputs, wanted, row_weights = batch
    hidden, backward = units(inputs @ first[:-1] + first[-1], settings, rng)
    loss, by_output = loss_and_slope(goal, hidden @ last[:-1] + last[-1], wanted)
    by_output *= row_weights[:, None] / len(inputs)
    by_sum, *by_settings = backward(by_output @ last[:-1].T)
    mean_loss = float(loss @ row_weights) / len(inputs)
    return mean_loss, [_by_layer(inputs, by_sum), *by_settings, _by_layer(hidden, by_output)]


def descend(
    start: list[Floats],
    units: Units,
    inputs: Floats,
    target: Floats,
    goal: Goal,
    rng: np.random.Generator,
    effort: float = 1.0,
    noise: Callable[[np.random.Generator, tuple[int, ...], float], Floats] = jitter,
) -> tuple[list[Floats], Readout]:
    """Returns the layer after training on `inputs`, rows × inputs, and the output weights of its units.

    A layer is a linear map, (inputs + 1) × sums with the constant last, and then the units' settings, which
    are the same for every row. `effort` is the share of the usual steps to take. `noise` draws the inputs'.
    """
    steps = round(effort * min(max(_PASSES * len(target) // BATCH, _FEWEST_STEPS), _MOST_STEPS))
    first_rate = _RATE_FOR_CLASSES if goal.classes else _RATE_FOR_NUMBERS
    wanted = goal.encode(target)
    mean = np.zeros(goal.outputs)
    spread = np.ones(goal.outputs)
    if not goal.classes:
        mean = wanted.mean(axis=0)
        spread = np.where(np.ptp(wanted, axis=0) > 0, wanted.std(axis=0), 1.0)
    inputs = _single(inputs)
    wanted = _single((wanted - mean) / spread)
    row_weights = _single(goal.row_weights(target))

    one_row, _ = units(inputs[:1] @ start[0][:-1], start[1:], rng)
    unit_count = one_row.shape[1]
    last = _STARTING_WEIGHTS * rng.standard_normal((unit_count + 1, goal.outputs)) / math.sqrt(unit_count)
    parameters = [_single(each) for each in (*start, last)]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]

    for step in range(1, steps + 1):
        rows = rng.integers(len(target), size=BATCH)
        noisy = inputs[rows]
        if goal.classes:
            noisy += noise(rng, noisy.shape, _INPUT_NOISE)
        loss, slopes = gradient(parameters, units, goal, (noisy, wanted[rows], row_weights[rows]), rng)
        if goal.kind == "regression":
            slopes[0][:-1] += _PRIOR * loss / len(target) * parameters[0][:-1]
        rate = first_rate * (1 + math.cos(math.pi * step / steps)) / 2
        rate *= math.sqrt(1 - _SQUARE_MEMORY**step) / (1 - _MEMORY**step)  # the moments start from zero
        for values, slope, (average, square) in zip(parameters, slopes, moments, strict=True):
            average += (1 - _MEMORY) * (slope - average)
            square += (1 - _SQUARE_MEMORY) * (slope**2 - square)
            values -= rate * average / (np.sqrt(square) + _LEAST_SLOPE)

    *layer, last = (each.astype(np.float64) for each in parameters)
    if goal.classes > 2:  # what the classes have in common decides nothing, but would use up a filter's range
        last -= last.mean(axis=1, keepdims=True)
    rule = "logistic" if goal.classes else "ridge"
    return layer, Readout(spread * last[:-1], spread * last[-1] + mean, rule, 0.0)


def _by_layer(inputs: Floats, by_sum: Floats) -> Floats:
    """Returns the derivative by a linear layer, constant last, from that by its sums."""
    return np.vstack([inputs.T @ by_sum, by_sum.sum(axis=0)])


def _single(values: Floats) -> Floats:
    """Single precision takes half the time, and the noise is far above its rounding."""
    return cast(Floats, values.astype(np.float32))
