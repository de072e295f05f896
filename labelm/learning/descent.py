"""Training a hidden layer with its output weights, by Adam. Masks and their digital rival share this."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal

Backward = Callable[[Floats], Floats]
"""From the loss's derivative by the units, rows × units, to that by what went into them."""
Units = Callable[[Floats, np.random.Generator], tuple[Floats, Backward]]
"""From the inputs' linear map, rows × sums, to the hidden units."""

BATCH = 128
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 300, 3000, 50_000
_MEMORY, _SQUARE_MEMORY = 0.9, 0.99


@dataclass(frozen=True)
class Schedule:
    steps: int
    input_noise: float
    rate: float

    @classmethod
    def of(cls, goal: Goal, rows: int, effort: float = 1.0) -> "Schedule":
        """Noise on the inputs widens the margin between classes, but would bias a number."""
        steps = round(effort * min(max(_PASSES * rows // BATCH, _FEWEST_STEPS), _MOST_STEPS))
        return cls(steps, 0.075, 0.05) if goal.classes else cls(steps, 0.0, 0.02)


def loss_and_slope(goal: Goal, outputs: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """Each row's log loss or half squared error, and its derivative by the outputs."""
    if not goal.classes:
        return (outputs - wanted)[:, 0] ** 2 / 2, outputs - wanted
    if goal.outputs == 1:
        loss = np.logaddexp(0, -wanted * outputs)
        return loss[:, 0], wanted * np.expm1(-loss)
    odds = outputs - outputs.max(axis=1, keepdims=True)
    odds -= np.log(np.exp(odds).sum(axis=1, keepdims=True))
    return -(odds * wanted).sum(axis=1), np.exp(odds) - wanted


def gradient(
    parameters: list[Floats],
    units: Units,
    goal: Goal,
    batch: tuple[Floats, Floats, Floats],
    rng: np.random.Generator,
) -> tuple[float, list[Floats]]:
    """The loss of (inputs, wanted outputs, row weights), and its derivatives by `parameters`.

    Those are the first layer and the output weights, each with its constant as the last row.
    """
    (first, last), (inputs, wanted, row_weights) = parameters, batch
    hidden, backward = units(inputs @ first[:-1] + first[-1], rng)
    loss, slope = loss_and_slope(goal, hidden @ last[:-1] + last[-1], wanted)
    slope *= row_weights[:, None] / len(inputs)
    pairs = (inputs, backward(slope @ last[:-1].T)), (hidden, slope)
    return float(loss @ row_weights) / len(inputs), [np.vstack([x.T @ by, by.sum(axis=0)]) for x, by in pairs]


def descend(
    first: Floats,
    units: Units,
    inputs: Floats,
    target: Floats,
    goal: Goal,
    schedule: Schedule,
    rng: np.random.Generator,
) -> tuple[Floats, Readout]:
    """From this first layer, (inputs + 1) × sums, to the trained one and the weights of its units."""
    wanted = goal.encode(target)
    mean, spread = (0.0, 1.0) if goal.classes else (wanted.mean(), wanted.std() or 1.0)
    # Single precision takes half the time, and the noise is far above its rounding.
    table: list[Floats] = [
        each.astype(np.float32) for each in (inputs, (wanted - mean) / spread, goal.row_weights(target))
    ]
    count = units(table[0][:1] @ first[:-1], rng)[0].shape[1]
    last = 0.1 * rng.standard_normal((count + 1, goal.outputs)) / math.sqrt(count)
    parameters: list[Floats] = [each.astype(np.float32) for each in (first, last)]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]
    for step in range(1, schedule.steps + 1):
        rows = rng.integers(len(target), size=BATCH)
        some, its_wanted, row_weights = (each[rows] for each in table)
        if schedule.input_noise:
            some += schedule.input_noise * rng.standard_normal(some.shape, np.float32)
        slopes = gradient(parameters, units, goal, (some, its_wanted, row_weights), rng)[1]
        rate = schedule.rate * (1 + math.cos(math.pi * step / schedule.steps)) / 2
        rate *= math.sqrt(1 - _SQUARE_MEMORY**step) / (1 - _MEMORY**step)
        for values, slope, (average, square) in zip(parameters, slopes, moments, strict=True):
            average += (1 - _MEMORY) * (slope - average)
            square += (1 - _SQUARE_MEMORY) * (slope**2 - square)
            values -= rate * average / (np.sqrt(square) + 1e-8)
    first, last = (each.astype(np.float64) for each in parameters)
    if goal.outputs > 1:  # what the classes have in common decides nothing, but would use up a filter's range
        last -= last.mean(axis=1, keepdims=True)
    rule = "logistic" if goal.classes else "ridge"
    return first, Readout(spread * last[:-1], spread * last[-1] + mean, rule, 0.0)
