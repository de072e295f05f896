"""Training masks and output weights together, on a model of the optics that is never quite right."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.descent import Backward, Layer, Schedule, descend
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal
from labelm.optics import Model
from labelm.optics.masks import DIMMEST_FIELD, Masks, NodeTransfer, amplitude_at

# Training meets errors on purpose, so that it finds masks and weights that bear those of a real bench.
_NODE_NOISE = 0.03  # of each node's power
_NODE_FLOOR = 1e-4  # of the open reading, so that no weight leans on a dark node
# Each batch meets another bench: one of a few that have drifted, with errors of its own on each line.
_BENCHES = 16
_DRIFT = np.array([0.04, 0.04, 0.03, 0.15])  # a standard deviation for each of `optics.CAUSES`
_LINE_LOSS = 0.012  # of the field, which is 0.1 dB
_LINE_PHASE_RAD = 0.04
_OPENING = 1.5  # a logit: lines start about 80 % open, where they are bright and can still move either way


@dataclass(frozen=True, eq=False)
class OpticalUnits:
    """The nodes as `descent.Units`. The sums are the phases, and the settings the lines' openings."""

    benches: list[NodeTransfer]

    @property
    def scale(self) -> float:
        """The factor that brings the nodes to about 1, which suits the learning rate."""
        return float(len(self.benches[0].rest))

    def __call__(self, sums: Floats, opening: Floats, rng: np.random.Generator) -> tuple[Floats, Backward]:
        """Returns the nodes of a bench drawn at random, and the way back for a derivative.

        `sums` is rows × (masks · lines). `opening` is masks × lines, as `amplitude_at` takes it.
        """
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

        relative_noise, floor_noise = rng.standard_normal((2, *field.shape), np.float32)
        gain = self.scale * (1 + _NODE_NOISE * relative_noise)
        nodes = (field.real**2 + field.imag**2) * gain + self.scale * _NODE_FLOOR * floor_noise

        def backward(by_node: Floats) -> tuple[Floats, Floats]:
            by_field = 2 * gain * by_node.reshape(field.shape) * field.conj()
            by_line = phasor * (by_field @ transfer.T).reshape(phasor.shape)
            by_phase = -by_line.imag * amplitude
            by_opening = by_line.real.sum(axis=0) * amplitude_slope
            return by_phase.reshape(sums.shape), by_opening

        return nodes.reshape(len(sums), -1), backward


def _amplitude(opening: Floats, attenuation_error: float) -> tuple[Floats, Floats]:
    """Returns the field that a line passes at this opening, and its derivative by the opening."""
    amplitude = amplitude_at(opening)
    slope = (amplitude - DIMMEST_FIELD) * (1 - amplitude) / (1 - DIMMEST_FIELD)
    if attenuation_error:
        slope = slope * (1 + attenuation_error) * amplitude**attenuation_error
        amplitude = amplitude ** (1 + attenuation_error)
    return amplitude, slope


def train_masks(
    start: Masks,
    inputs: Floats,
    target: Floats,
    goal: Goal,
    model: Model,
    nodes: Ints,
    schedule: Schedule,
    rng: np.random.Generator,
) -> tuple[Masks, Readout]:
    """Returns the trained masks and their output weights.

    `inputs` are centred, with a mean square norm of 1. The weights are for `NodeTransfer.nodes`.
    """
    drifts = _DRIFT * rng.standard_normal((_BENCHES // 2, len(_DRIFT)))
    benches = [model.moved(drift) for drift in (*drifts, *-drifts)] if schedule.steps else [model]
    units = OpticalUnits([NodeTransfer.of(bench, start.lines, nodes) for bench in benches])
    shape = start.phase_rad.shape
    untrained = Layer(start.phase_rad.reshape(shape[0], -1), settings=np.full(shape[1:], _OPENING))
    layer, readout = descend(untrained, units, inputs, target, goal, schedule, rng)
    masks = Masks(start.lines, layer.linear_map.reshape(shape), amplitude_at(layer.settings))
    return masks, replace(readout, weights=readout.weights * units.scale)
