"""One set of weights on the readout filter: from its settings to readings, to sums, and to the outputs.

A sum is linear in its filter's readings, as in C₊·I₁ + C₋·I₂ + C₀. The constants are fitted on anchors, which
are training rows read through the same filter. A test row's output comes from its own readings, the anchors'
and the references. What the model expects of that row has no part in it.
"""

import math
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import chdtri

from labelm.acquisition import Measurement, Readings
from labelm.arrays import Bools, Floats, Ints
from labelm.experiment.hidden_layer import NodeReader, modelled_at
from labelm.learning import Goal
from labelm.learning.factors import Factors
from labelm.machine.encoding import Inputs
from labelm.optics import LINES, Filter, Model, Setting, Settings
from labelm.optics.noise import FALSE_ALARMS
from labelm.optics.weights import Response, weights_filters
from labelm.session.layout import OpticalWeights, WeightFilters

HARMLESS = 0.03
"""An error of this share of an output's spread changes no score: it adds a thousandth to the variance."""


def factors_of(trained: OpticalWeights, repartition: int) -> Factors:
    """Returns one repartition's weights as readout filters, and what the computer then does."""
    if trained.factors is None:
        return Factors.one_for_each_output(trained.weights[repartition], trained.intercept[repartition])
    return Factors(*(each[repartition] for each in astuple(trained.factors)))


def filters_for(reader: NodeReader, trained: OpticalWeights, response: Response) -> WeightFilters:
    """Returns the readout filters of these weights: for each repartition, one for each settle and mask."""
    nodes = reader.notches.nodes
    by_repartition = []
    for repartition in range(len(trained.weights)):
        weights = factors_of(trained, repartition).filters
        settles, groups, _, sums = weights.shape
        filters = []
        for group in weights.reshape(settles * groups, -1, len(nodes), sums):
            filters += weights_filters(group, nodes, reader.notches.ports, response)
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
    factors: Factors
    filters: list[Filter]
    """For each settle, one for each mask."""
    anchors: list[Measurement]
    """For each group of filters whose readings add up, some rows through those alone."""
    anchor_sums: Floats
    """Sums × anchors: what the weights give for those rows, digitally."""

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
        anchors: list[Measurement] = []
        size = len(filters) // len(trained.anchors[repartition])
        for group, inputs in enumerate(trained.anchors[repartition]):
            anchors += [row[group * size : (group + 1) * size] for row in _through(filters, reader, inputs)]
        factors = factors_of(trained, repartition)
        return cls(reader, label, drift, factors, filters, anchors, trained.anchor_outputs[repartition])

    def logged_anchors(self) -> list[Readings]:
        """Returns what the log has of each round of anchors that was begun, finished or not."""
        rounds: list[Readings] = []
        while True:
            rows = self._round(len(rounds))
            found = self.reader.station.recorded(f"anchor {self.label}", self.anchors, rows)
            if not found.taken.any():
                return rounds
            rounds.append(found)

    def measure_anchors(self, round_number: int) -> Readings:
        """Reads a round of anchors, and returns it."""
        rows = self._round(round_number)
        return self.reader.station.measure(f"anchor {self.label}", self.anchors, rows)

    def logged_rows(self, inputs: Inputs, rows: Ints) -> Readings:
        """Returns what the log has of these rows, through these weights."""
        measurements = _through(self.filters, self.reader, inputs[rows])
        return self.reader.station.recorded(f"optical {self.label}", measurements, rows)

    def measure_rows(self, inputs: Inputs, rows: Ints, drift: Floats) -> Bools:
        """Reads these rows through these weights while the bench is near `drift`, and returns which count."""
        measurements = _through(self.filters, self.reader, inputs[rows])
        name = f"optical {self.label}"
        return self.reader.station.measure(name, measurements, rows, partial=True, for_drift=drift).taken

    def anchor_miss(self, anchors: Readings, goal: Goal) -> float:
        """Returns how far the anchors lie from their own fit, over the spread of their outputs."""
        light = self._anchor_light(anchors, anchors.drift.mean(axis=0, keepdims=True))
        fitted = _sums(light[0], self._constants(light)[0][:, None])
        squares = (fitted - self.anchor_sums) ** 2
        return self._over_the_spread(squares.sum(axis=1) / self._freedom, goal)

    def largest_usual_miss(self, anchors: Readings, goal: Goal, before: float | None) -> float:
        """Returns the `anchor_miss` that these anchors exceed only at the rate of false alarms.

        `before` is that of the first anchors, if those set a standard. Either way, noise alone may do more.
        """
        light = self._anchor_light(anchors, anchors.drift.mean(axis=0, keepdims=True))
        sigma = self.reader.station.latest_noise(in_light=True).sigma(light[0])
        noise = sigma * self._constants(light)[0][:, None, :-1]
        by_noise = self._over_the_spread((noise**2).sum(axis=2).mean(axis=1), goal)
        usual = math.hypot(max(before or HARMLESS, by_noise), HARMLESS)
        return usual * math.sqrt(chdtri(self._freedom, FALSE_ALARMS) / self._freedom)

    def outputs(self, readings: Readings, anchor_rounds: list[Readings]) -> tuple[Floats, Floats]:
        """Returns rows × outputs, each row by the last anchors before it, and the first row's constants."""
        light = self._light(readings).repeat(self._sums_a_group, axis=1)
        ends = [anchors.steps.max() for anchors in anchor_rounds]
        round_of_row = np.maximum(np.searchsorted(ends, readings.steps[:, 0]) - 1, 0)
        constants = np.empty((*light.shape[:2], len(self._ports) + 1))
        for number in np.unique(round_of_row):
            is_its = round_of_row == number
            anchor_light = self._anchor_light(anchor_rounds[number], readings.drift[is_its])
            constants[is_its] = self._constants(anchor_light)
        return self.factors.outputs(_sums(light, constants)), constants[0]

    @property
    def _freedom(self) -> int:
        constants = len(self._ports) + 1
        return max(int(self.anchor_sums.shape[1]) - constants, 1)

    def _over_the_spread(self, variance_by_sum: Floats, goal: Goal) -> float:
        """Returns the error that the outputs get from these errors of the sums, over their spread."""
        matrix = self.factors.matrix
        importance = ((matrix / goal.output_sizes(self.anchor_sums.T @ matrix)) ** 2).mean(axis=1)
        spread = self.anchor_sums.var(axis=1) @ importance
        return float(np.sqrt(variance_by_sum @ importance / max(spread, 1e-30)))

    def _round(self, number: int) -> range:
        return range(number * len(self.anchors), (number + 1) * len(self.anchors))

    @property
    def _sums_a_group(self) -> int:
        return int(self.factors.filters.shape[-1])

    @property
    def _ports(self) -> tuple[int, ...]:
        """Those that the filters use. One sum takes two, for its two signs."""
        return self.reader.notches.ports[: max(self._sums_a_group, 2)]

    def _light(self, readings: Readings) -> Floats:
        """Returns measurements × groups × photodiodes, in a steady light."""
        shares = readings.shares[..., : len(self._ports)] / readings.light[:, None, None]
        return np.asarray(shares.reshape(len(shares), -1, len(self.anchors[0]), len(self._ports)).sum(axis=2))

    def _anchor_light(self, anchors: Readings, drifts: Floats) -> Floats:
        """Returns the anchors as they would be at each of `drifts`: × sums × anchors × photodiodes.

        On a bench that is still, the first axis has one entry for all.
        """
        light = self._light(anchors)[None, :, 0]
        if anchors.drift.any() or drifts.any():
            model = self.reader.station.model
            settings = Settings.of([setting for anchor in self.anchors for setting in anchor])

            def modelled(moved: Model, rows: Ints) -> Floats:
                by_step = moved.read(settings)[:, : len(self._ports)]
                shares = by_step.reshape(len(self.anchors), -1, len(self._ports)).sum(axis=1)
                return np.broadcast_to(shares, (len(rows), *shares.shape))

            as_read = np.diagonal(modelled_at(model, anchors.drift, modelled)).T
            light = light + modelled_at(model, drifts, modelled) - as_read
        by_group = light.reshape(len(light), -1, self.anchor_sums.shape[1], len(self._ports))
        return np.asarray((by_group * self._is_lit[:, None]).repeat(self._sums_a_group, axis=1))

    @property
    def _is_lit(self) -> Bools:
        """Groups × photodiodes. One that gets no weight reads only noise, which must not be fitted."""
        ports = np.array([each.port for each in self.filters]).reshape(-1, len(self.anchors[0]) * len(LINES))
        return np.array([np.isin(self._ports, its) for its in ports])

    def _constants(self, anchor_light: Floats) -> Floats:
        terms = np.concatenate([anchor_light, np.ones((*anchor_light.shape[:-1], 1))], axis=-1)
        return np.asarray((np.linalg.pinv(terms) @ self.anchor_sums[..., None])[..., 0])


def _through(filters: list[Filter], reader: NodeReader, inputs: Inputs) -> list[Measurement]:
    """Returns each row's steps through these readout filters, which are one for each settle and mask."""
    settles = len(filters) // reader.encoder.mask_count
    return [list(map(Setting, row * settles, filters)) for row in reader.input_filters(inputs)]


def _sums(light: Floats, constants: Floats) -> Floats:
    return np.asarray((light * constants[..., :-1]).sum(axis=-1) + constants[..., -1])
