"""The optics as hidden units that can be trained, on a model that is never quite right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.descent import Backward, jitter
from labelm.learning.factors import Factors
from labelm.learning.ridge import Readout
from labelm.optics import Model
from labelm.optics.masks import DIMMEST_FIELD, NodeTransfer, amplitude_at

# Training meets errors on purpose, so that it finds masks and weights that bear those of a real bench.
_NODE_NOISE = 0.03  # of each node's power
_NODE_FLOOR = 1e-4  # of the open reading, so that no weight leans on a dark node
# Each batch meets another bench: one of a few that have drifted, with errors of its own on each line.
_BENCHES = 16  # in opposite pairs, twice as many pairs as there are causes of drift
_DRIFT = np.array([0.04, 0.04, 0.03, 0.15])  # a standard deviation for each of `optics.CAUSES`
_LINE_LOSS = 0.012  # of the field, which is 0.1 dB
_LINE_PHASE_RAD = 0.04
_FILTER_GAIN = 0.2  # brings a sum of some 15 nodes to a spread of about 1, which suits the learning rate
_USUAL_NODE = 1.0  # after `OpticalUnits.scale`. Sums that start near zero train faster


@dataclass(frozen=True, eq=False)
class OpticalUnits:
    """The nodes as `descent.Units`. The sums are the phases, and the settings the lines' openings."""

    benches: list[NodeTransfer]

    @classmethod
    def around(cls, model: Model, lines: Ints, nodes: Ints, rng: np.random.Generator) -> "OpticalUnits":
        """Returns the units of masks on these `lines`, for benches that have drifted from the model."""
        drifts = _DRIFT * rng.standard_normal((_BENCHES // 2, len(_DRIFT)))
        return cls([NodeTransfer.of(model.moved(drift), lines, nodes) for drift in (*drifts, *-drifts)])

    @property
    def scale(self) -> float:
        """The factor that brings the nodes to about 1, which suits the learning rate."""
        return float(len(self.benches[0].rest))

    def __call__(
        self, sums: Floats, settings: list[Floats], rng: np.random.Generator
    ) -> tuple[Floats, Backward]:
        """Returns the nodes of a bench drawn at random, and the way back for a derivative.

        `sums` is rows × (masks · lines). The one setting is masks × lines, as `amplitude_at` takes it.
        """
        (opening,) = settings
        bench = self.benches[rng.integers(len(self.benches))]
        complex_type = np.result_type(sums, np.complex64)
        lines = len(bench.transfer)
        loss_error, phase_error = rng.standard_normal((2, lines, 1))
        line_error = np.exp(_LINE_LOSS * loss_error + 1j * _LINE_PHASE_RAD * phase_error)
        transfer = (bench.transfer * line_error).astype(complex_type)

        phase_rad = sums.reshape(len(sums), *opening.shape)
        amplitude, amplitude_slope = _amplitude(opening, bench.attenuation_error)
        phasor = np.empty(phase_rad.shape, complex_type)  # filled by parts, which is quicker than exp
        phasor.real = np.cos(phase_rad)
        phasor.imag = np.sin(phase_rad)
        field = (amplitude * phasor).reshape(-1, lines) @ transfer + bench.rest.astype(complex_type)

        gain = self.scale * (1 + jitter(rng, field.shape, _NODE_NOISE))
        nodes = (field.real**2 + field.imag**2) * gain + jitter(rng, field.shape, self.scale * _NODE_FLOOR)

        def backward(by_node: Floats) -> list[Floats]:
            by_field = 2 * gain * by_node.reshape(field.shape) * field.conj()
            by_line = phasor * (by_field @ transfer.T).reshape(phasor.shape)
            by_phase = -by_line.imag * amplitude
            by_opening = by_line.real.sum(axis=0) * amplitude_slope
            return [by_phase.reshape(sums.shape), by_opening]

        return nodes.reshape(len(sums), -1), backward


@dataclass(frozen=True, eq=False)
class FilteredUnits:
    """The photodiodes' readings as `descent.Units`: the nodes, summed by a few readout filters.

    The last setting is masks × nodes × settles × two or more ports. A node goes to the port with the highest
    number, and its weight is the lead over the next. So it fades out before it changes its port.
    """

    nodes: OpticalUnits
    photodiodes: int

    def filters(self, ports: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Returns the weights, masks × nodes × settles × photodiodes, and the way back for a derivative."""
        ranked = ports.argsort(axis=-1)
        one_hot = np.eye(ports.shape[-1], dtype=ports.dtype)
        is_first = one_hot[ranked[..., -1]]
        slope = is_first - one_hot[ranked[..., -2]]
        goes_to = is_first if self.photodiodes > 1 else np.ones_like(is_first[..., :1])
        lead = (slope * ports).sum(axis=-1, keepdims=True)
        return lead * goes_to, lambda by_weight: slope * (by_weight * goes_to).sum(axis=-1, keepdims=True)

    def __call__(
        self, sums: Floats, settings: list[Floats], rng: np.random.Generator
    ) -> tuple[Floats, Backward]:
        """Returns rows × (masks · settles · photodiodes), and the way back for a derivative."""
        *of_the_nodes, ports = settings
        nodes, nodes_backward = self.nodes(sums, of_the_nodes, rng)
        filters, filters_backward = self.filters(ports)
        masks = len(filters)
        weights = _FILTER_GAIN * filters.reshape(*filters.shape[:2], -1)
        by_mask = (nodes - _USUAL_NODE).reshape(len(sums), masks, -1).swapaxes(0, 1)

        def backward(by_reading: Floats) -> list[Floats]:
            by_reading = by_reading.reshape(len(sums), masks, -1).swapaxes(0, 1)
            by_node = (by_reading @ weights.mT).swapaxes(0, 1)
            by_weight = _FILTER_GAIN * by_mask.mT @ by_reading
            return [*nodes_backward(by_node), filters_backward(by_weight.reshape(filters.shape))]

        return (by_mask @ weights).swapaxes(0, 1).reshape(len(sums), -1), backward

    def factors(self, ports: Floats, last_step: Readout) -> Factors:
        """Returns the filters for nodes that are shares of the light, and then the weights of these units."""
        filters = _FILTER_GAIN * self.filters(ports)[0].transpose(2, 0, 1, 3)
        settles, masks, _, photodiodes = filters.shape
        by_settle = last_step.weights.reshape(masks, settles, photodiodes, -1).swapaxes(0, 1)
        offsets = -_USUAL_NODE * filters.sum(axis=2).ravel()
        return Factors(
            self.nodes.scale * filters, offsets, by_settle.reshape(len(offsets), -1), last_step.intercept
        )


def _amplitude(opening: Floats, attenuation_error: float) -> tuple[Floats, Floats]:
    """Returns the field that a line passes at this opening, and its derivative by the opening."""
    amplitude = amplitude_at(opening)
    slope = (amplitude - DIMMEST_FIELD) * (1 - amplitude) / (1 - DIMMEST_FIELD)
    excess = amplitude**attenuation_error
    return amplitude * excess, slope * (1 + attenuation_error) * excess
