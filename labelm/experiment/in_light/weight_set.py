"""One set of weights on the readout filter, whose outputs are y = C₊·I₁ + C₋·I₂ + C₀.

The three constants are fitted on anchors, which are training rows read through the same filter. A test row's
output comes from its own readings, the anchors' and the references. What the model expects of that row has no
part in it.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from labelm.acquisition import Measurement, Readings
from labelm.arrays import Bools, Floats, Ints
from labelm.experiment.hidden_layer import NodeReader, modelled_at
from labelm.learning import Goal
from labelm.machine.encoding import Inputs
from labelm.optics import Filter, Model, Setting, Settings
from labelm.optics.noise import FALSE_ALARMS
from labelm.optics.weights import Response, weights_filters
from labelm.session.layout import OpticalWeights, WeightFilters

CONSTANTS = 3

HARMLESS = 0.03
"""An error of this share of an output's spread changes no score: it adds a thousandth to the variance."""


def filters_for(reader: NodeReader, trained: OpticalWeights, response: Response) -> WeightFilters:
    """Returns the readout filters of these weights: for each repartition, one for each output and mask."""
    nodes = reader.notches.nodes
    ports = reader.notches.ports[:2]
    by_repartition = []
    for weights in trained.weights:
        filters = []
        for output in weights.T:
            filters += weights_filters(output.reshape(-1, len(nodes)), nodes, ports, response)
        by_repartition.append(filters)
    return WeightFilters(
        attenuation_db=np.array([[each.attenuation_db for each in filters] for filters in by_repartition]),
        port=np.array([[each.port for each in filters] for filters in by_repartition]),
    )


@dataclass(frozen=True, eq=False)
class WeightSet:
    """The filters of one repartition's weights, and the anchors that give their constants."""

    reader: NodeReader
    label: str
    """The log knows its steps as `anchor LABEL` and `optical LABEL`."""
    drift: Floats
    """The state of the bench that the weights were trained for."""
    filters: list[Filter]
    """For each output, one for each mask."""
    anchors: list[Measurement]
    anchor_outputs: Floats
    """Outputs × anchors: what the weights give for those rows, digitally."""

    @classmethod
    def of(
        cls,
        reader: NodeReader,
        label: str,
        trained: OpticalWeights,
        stored: WeightFilters,
        repartition: int,
        drift: Floats,
    ) -> "WeightSet":
        """Returns one repartition's part of what a session holds."""
        filters = list(map(Filter, stored.attenuation_db[repartition], stored.port[repartition]))
        masks = reader.encoder.mask_count
        anchors: list[Measurement] = []
        for output, inputs in enumerate(trained.anchors[repartition]):
            its_filters = filters[output * masks : (output + 1) * masks]
            anchors += [list(map(Setting, row, its_filters)) for row in reader.input_filters(inputs)]
        return cls(reader, label, drift, filters, anchors, trained.anchor_outputs[repartition])

    def logged_anchors(self) -> list[Readings]:
        """Returns what the log has of each round of anchors that was begun, finished or not."""
        rounds: list[Readings] = []
        while True:
            found = self.reader.station.recorded(self._anchor_name, self.anchors, self._round(len(rounds)))
            if not found.taken.any():
                return rounds
            rounds.append(found)

    def measure_anchors(self, round_number: int) -> Readings:
        """Reads a round of anchors, and returns it."""
        rows = self._round(round_number)
        return self.reader.station.measure(self._anchor_name, self.anchors, rows)

    def logged_rows(self, inputs: Inputs, rows: Ints) -> Readings:
        """Returns what the log has of these rows, through these weights."""
        return self.reader.station.recorded(self._row_name, self._measurements(inputs[rows]), rows)

    def measure_rows(self, inputs: Inputs, rows: Ints, drift: Floats) -> Bools:
        """Reads these rows through these weights while the bench is near `drift`, and returns which count."""
        measurements = self._measurements(inputs[rows])
        return self.reader.station.measure(
            self._row_name, measurements, rows, partial=True, for_drift=drift
        ).taken

    def anchor_miss(self, anchors: Readings, goal: Goal) -> float:
        """Returns how far the anchors lie from their own fit, over the spread of their outputs."""
        light = self._anchor_light(anchors, anchors.drift.mean(axis=0, keepdims=True))
        fitted = _outputs(light[0], self._constants(light)[0][:, None])
        squares = (fitted - self.anchor_outputs) ** 2
        return self._over_the_spread(squares.sum(axis=1) / self._freedom, goal)

    def largest_usual_miss(self, anchors: Readings, goal: Goal, before: float | None) -> float:
        """Returns the `anchor_miss` that these anchors exceed only at the rate of false alarms.

        `before` is that of the first anchors, if those set a standard. Either way, noise alone may do more.
        """
        light = self._anchor_light(anchors, anchors.drift.mean(axis=0, keepdims=True))
        sigma = self.reader.station.latest_noise(in_light=True).sigma(light[0])
        noise = sigma * self._constants(light)[0][:, None, :2]
        by_noise = self._over_the_spread((noise**2).sum(axis=2).mean(axis=1), goal)
        usual = math.hypot(max(before or HARMLESS, by_noise), HARMLESS)
        return usual * math.sqrt(chdtri(self._freedom, FALSE_ALARMS) / self._freedom)

    def outputs(self, readings: Readings, anchor_rounds: list[Readings]) -> tuple[Floats, Floats]:
        """Returns rows × outputs, each row by the last anchors before it, and the first row's constants."""
        light = self._light(readings)
        ends = [anchors.steps.max() for anchors in anchor_rounds]
        round_of_row = np.maximum(np.searchsorted(ends, readings.steps[:, 0]) - 1, 0)
        constants = np.empty((*light.shape[:2], CONSTANTS))
        for number in np.unique(round_of_row):
            is_its = round_of_row == number
            anchor_light = self._anchor_light(anchor_rounds[number], readings.drift[is_its])
            constants[is_its] = self._constants(anchor_light)
        return _outputs(light, constants), constants[0]

    @property
    def _freedom(self) -> int:
        return max(int(self.anchor_outputs.shape[1]) - CONSTANTS, 1)

    def _over_the_spread(self, variance_by_output: Floats, goal: Goal) -> float:
        sizes = goal.output_sizes(self.anchor_outputs.T)[0]
        spread = (self.anchor_outputs.var(axis=1) / sizes**2).mean()
        return float(np.sqrt((variance_by_output / sizes**2).mean() / max(spread, 1e-30)))

    @property
    def _anchor_name(self) -> str:
        return f"anchor {self.label}"

    @property
    def _row_name(self) -> str:
        return f"optical {self.label}"

    def _round(self, number: int) -> range:
        return range(number * len(self.anchors), (number + 1) * len(self.anchors))

    def _measurements(self, inputs: Inputs) -> list[Measurement]:
        """A row takes one step for each output and mask."""
        outputs = len(self.anchor_outputs)
        return [list(map(Setting, row * outputs, self.filters)) for row in self.reader.input_filters(inputs)]

    def _light(self, readings: Readings) -> Floats:
        """Returns measurements × outputs × 2 photodiodes, in a steady light, with the masks added up."""
        shares = readings.shares[..., :2] / readings.light[:, None, None]
        return np.asarray(shares.reshape(len(shares), -1, self.reader.encoder.mask_count, 2).sum(axis=2))

    def _anchor_light(self, anchors: Readings, drifts: Floats) -> Floats:
        """Returns the anchors as they would be at each of `drifts`: × outputs × anchors × 2 photodiodes.

        On a bench that is still, the first axis has one entry for all.
        """
        light = self._light(anchors)[None, :, 0]
        if anchors.drift.any() or drifts.any():
            model = self.reader.station.model
            settings = Settings.of([setting for anchor in self.anchors for setting in anchor])

            def modelled(moved: Model, rows: Ints) -> Floats:
                shares = moved.read(settings)[:, :2].reshape(len(self.anchors), -1, 2).sum(axis=1)
                return np.broadcast_to(shares, (len(rows), *shares.shape))

            as_read = np.diagonal(modelled_at(model, anchors.drift, modelled)).T
            light = light + modelled_at(model, drifts, modelled) - as_read
        return np.asarray(light.reshape(-1, *self.anchor_outputs.shape, 2) * self._is_lit[:, None])

    @property
    def _is_lit(self) -> Bools:
        """Outputs × 2. A photodiode that gets no weight reads only noise, which must not be fitted."""
        ports = np.array([each.port for each in self.filters]).reshape(len(self.anchor_outputs), -1)
        return np.array([np.isin(self.reader.notches.ports[:2], its) for its in ports])

    def _constants(self, anchor_light: Floats) -> Floats:
        terms = np.concatenate([anchor_light, np.ones((*anchor_light.shape[:-1], 1))], axis=-1)
        return np.asarray((np.linalg.pinv(terms) @ self.anchor_outputs[..., None])[..., 0])


def _outputs(light: Floats, constants: Floats) -> Floats:
    return np.asarray((light * constants[..., :2]).sum(axis=-1) + constants[..., 2])
