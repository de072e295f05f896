"""The optical readout: the weights are a filter, and y = C₊·I₁ + C₋·I₂ + C₀."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import Config
from labelm.experiment.hidden_layer import Notches, input_filter
from labelm.experiment.response import brightest_rows, interpret_response, response_steps
from labelm.learning import Goal, train
from labelm.learning.selection import spread_rows
from labelm.measuring import Measurement, Recording
from labelm.optics import Encoding, Filter
from labelm.optics.weights import weights_filter
from labelm.session import Step

ANCHORS = 10


@dataclass(frozen=True, eq=False)
class OpticalWeights:
    """Weights that are fit for a real filter, and the training rows needed to put them on one.

    The first axis is the repartition, except in `bright`. Rows are held as their scaled features.
    """

    weights: Floats
    """× nodes × outputs."""
    intercept: Floats
    anchors: Floats
    """× outputs × anchors × features: the rows on which the three constants are fitted."""
    anchor_outputs: Floats
    """× outputs × anchors: what the weights give for those rows."""
    bright: Floats
    """Notch filters × features: the rows on which the filter's line losses are measured."""
    trained_with: str


@dataclass(frozen=True, eq=False)
class WeightFilters:
    """Repartitions × outputs × lines."""

    attenuation_db: Floats
    port: Ints

    def of(self, repartition: int) -> list[Filter]:
        return list(map(Filter, self.attenuation_db[repartition], self.port[repartition]))


@dataclass(frozen=True, eq=False)
class OpticalOutputs:
    rows: Ints
    outputs: Floats
    """Rows × outputs."""
    constants: Floats
    """Outputs × (C₊, C₋, C₀)."""


def training_settings(config: Config) -> str:
    """The settings that the weights depend on, among those that a replay can change."""
    training = config.training
    splits = f"train_fraction {training.train_fraction}, seed {config.seed}"
    return f"rule {training.rule}, ridge {training.ridge}, {splits}"


def train_for_light(
    config: Config,
    goal: Goal,
    notches: Notches,
    scaled: Floats,
    hidden: Floats,
    target: Floats,
    training: list[Ints],
) -> OpticalWeights:
    """`training` holds the training rows of each repartition. No other row is looked at."""
    readouts = [
        train(
            hidden[rows], target[rows], goal, config.training.rule, config.training.fixed_ridge, robust=True
        )
        for rows in training
    ]
    anchors, anchor_outputs = [], []
    for rows, readout in zip(training, readouts, strict=True):
        outputs = readout.outputs(hidden[rows]).T
        chosen = np.array([spread_rows(output, ANCHORS) for output in outputs])
        anchors.append(scaled[rows[chosen]])
        anchor_outputs.append(np.take_along_axis(outputs, chosen, axis=1))
    return OpticalWeights(
        weights=np.array([readout.weights for readout in readouts]),
        intercept=np.array([readout.intercept for readout in readouts]),
        anchors=np.array(anchors),
        anchor_outputs=np.array(anchor_outputs),
        bright=scaled[training[0][brightest_rows(notches, hidden[training[0]])]],
        trained_with=training_settings(config),
    )


def optical_steps(
    encoding: Encoding, repartition: int, filters: list[Filter], anchors: Floats, scaled: Floats, rows: Ints
) -> list[Measurement]:
    """One step for each anchor, then one for each output of each row."""
    anchored = [
        (weights, row) for weights, its_rows in zip(filters, anchors, strict=True) for row in its_rows
    ]
    steps: list[Measurement] = [
        [Step(f"anchor {repartition}", number, 0, input_filter(encoding, row), weights)]
        for number, (weights, row) in enumerate(anchored)
    ]
    for row in rows.tolist():
        encoded = input_filter(encoding, scaled[row])
        steps.append(
            [
                Step(f"optical {repartition}", row, part, encoded, weights)
                for part, weights in enumerate(filters)
            ]
        )
    return steps


def read_in_light(
    meter: Recording,
    encoding: Encoding,
    notches: Notches,
    trained: OpticalWeights,
    scaled: Floats,
    rows: list[Ints],
) -> list[OpticalOutputs]:
    """The outputs for each repartition's `rows`, as far as they were measured."""
    readings = meter.measure(response_steps(encoding, notches, trained.bright))
    measured = [reading for reading in readings if reading is not None]
    if len(measured) < len(readings):
        return []

    def make_filters() -> WeightFilters:
        response = interpret_response(meter.session.config.bench, notches, measured)
        ports = notches.ports[0], notches.ports[1]
        made = [
            [weights_filter(w, notches.nodes, ports, response) for w in each.T] for each in trained.weights
        ]
        return WeightFilters(
            np.array([[one.attenuation_db for one in each] for each in made]),
            np.array([[one.port for one in each] for each in made]),
        )

    filters = meter.session.decide("weight_filters", WeightFilters, make_filters)
    results = []
    for number, (its_rows, anchors) in enumerate(zip(rows, trained.anchors, strict=False)):
        its_filters = filters.of(number)
        readings = meter.measure(optical_steps(encoding, number, its_filters, anchors, scaled, its_rows))
        used = np.array([[port in one.port for port in notches.ports[:2]] for one in its_filters])
        if (result := _outputs(readings, used, trained.anchor_outputs[number], its_rows)) is None:
            break
        results.append(result)
    return results


def _outputs(
    readings: list[Floats | None], used: Floats, wanted: Floats, rows: Ints
) -> OpticalOutputs | None:
    """`used` is outputs × 2: a photodiode that gets no weight reads only noise, which must not be fitted."""
    at_anchors = [reading[0, :2] for reading in readings[: wanted.size] if reading is not None]
    at_rows = {
        row: r[:, :2] for row, r in zip(rows.tolist(), readings[wanted.size :], strict=True) if r is not None
    }
    if len(at_anchors) < wanted.size or not at_rows:
        return None
    light = np.reshape(at_anchors, (*wanted.shape, 2)) * used[:, None, :]
    constants = np.array(
        [
            np.linalg.lstsq(np.column_stack([i, np.ones(len(i))]), y)[0]
            for i, y in zip(light, wanted, strict=True)
        ]
    )
    outputs = (np.array(list(at_rows.values())) * constants[:, :2]).sum(axis=2) + constants[:, 2]
    return OpticalOutputs(np.array(list(at_rows)), outputs, constants)
