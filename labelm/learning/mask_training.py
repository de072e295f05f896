"""Training masks and output weights together, on a model of the optics that is never quite right."""

from dataclasses import dataclass, replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning.descent import Backward, Schedule, descend
from labelm.learning.ridge import Readout
from labelm.learning.scoring import Goal
from labelm.optics import Model
from labelm.optics.masks import DIMMEST_FIELD, Masks, NodeTransfer

_NODE_NOISE = 0.03
_NODE_FLOOR = 1e-4
# Each batch meets another bench: one of a few that have drifted, with errors of its own on each line.
_BENCHES = 16
_DRIFT = np.array([0.04, 0.04, 0.03, 0.15])
_LINE_LOSS, _LINE_PHASE_RAD = 0.012, 0.04
_OPENING = 1.5


@dataclass(frozen=True, eq=False)
class OpticalUnits:
    """The nodes as `descent.Units`. The sums are the phases, then the openings, each masks × lines."""

    mixings: list[NodeTransfer]

    @property
    def scale(self) -> float:
        """Brings the nodes to about 1, which suits the learning rate."""
        return float(len(self.mixings[0].rest))

    def __call__(self, sums: Floats, rng: np.random.Generator) -> tuple[Floats, Backward]:
        mixing, kind = self.mixings[rng.integers(len(self.mixings))], np.result_type(sums, np.complex64)
        lines = len(mixing.transfer)
        off = rng.standard_normal((2, lines, 1))
        transfer = (mixing.transfer * np.exp(_LINE_LOSS * off[0] + 1j * _LINE_PHASE_RAD * off[1])).astype(
            kind
        )
        phase_rad, opening = (half.reshape(-1, lines) for half in np.hsplit(sums, 2))
        share = (1 + np.tanh(opening / 2)) / 2
        amplitude, turned = DIMMEST_FIELD + (1 - DIMMEST_FIELD) * share, np.empty(phase_rad.shape, kind)
        by_opening = (1 - DIMMEST_FIELD) * share * (1 - share)
        if error := mixing.attenuation_error:
            amplitude, by_opening = amplitude ** (1 + error), by_opening * (1 + error) * amplitude**error
        turned.real, turned.imag = np.cos(phase_rad), np.sin(phase_rad)
        field = (amplitude * turned) @ transfer + mixing.rest.astype(kind)
        relative, floor = rng.standard_normal((2, *field.shape), np.float32)
        gain = self.scale * (1 + _NODE_NOISE * relative)
        nodes = (field.real**2 + field.imag**2) * gain + self.scale * _NODE_FLOOR * floor

        def backward(by_node: Floats) -> Floats:
            by_line = turned * ((2 * gain * by_node.reshape(field.shape) * field.conj()) @ transfer.T)
            halves = -by_line.imag * amplitude, by_line.real * by_opening
            return np.hstack([half.reshape(len(sums), -1) for half in halves])

        return nodes.reshape(len(sums), -1), backward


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
    """`inputs` are centred, with a mean square norm of 1. The weights are for `NodeTransfer.nodes`."""
    drifts = _DRIFT * rng.standard_normal((_BENCHES // 2, len(_DRIFT)))
    benches = [model.moved(drift) for drift in (*drifts, *-drifts)] if schedule.steps else [model]
    units = OpticalUnits([NodeTransfer.of(bench, start.lines, nodes) for bench in benches])
    opening = np.zeros_like(start.phase_rad)
    opening[-1] = _OPENING
    first = np.stack([start.phase_rad, opening], axis=1)
    trained, readout = descend(first.reshape(len(first), -1), units, inputs, target, goal, schedule, rng)
    phase_rad, opening = trained.reshape(first.shape).swapaxes(0, 1)
    return Masks(start.lines, phase_rad, opening), replace(readout, weights=readout.weights * units.scale)
