"""Masks: ways of writing a row onto the comb, with each line's phase set by all of the row's inputs."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from labelm.arrays import Complexes, Floats, Ints
from labelm.optics.feature_lines import DIMMEST, LIT
from labelm.optics.lines import LINES, NODES, SPAN
from labelm.optics.model import Model
from labelm.optics.shaper import Fields

DIMMEST_FIELD = float(np.sqrt(DIMMEST))


@dataclass(frozen=True, eq=False)
class Masks:
    """Several masks, each of which sets every line's phase by a linear map of a row's inputs.

    No line's power depends on the row, so the computer makes no hidden unit: only interference does.
    Lines that are not among `lines` pass unchanged.
    """

    lines: Ints
    phase_rad: Floats
    """(Inputs + 1) × masks × `lines`: the linear map, with its constant last."""
    amplitude: Floats | None = None
    """Masks × `lines`: the share of its field that each line keeps, in every row. None for all of it."""

    def __len__(self) -> int:
        return int(self.phase_rad.shape[1])

    def first(self, count: int) -> "Masks":
        """Returns the first `count` of the masks."""
        amplitude = None if self.amplitude is None else self.amplitude[:count]
        return Masks(self.lines, self.phase_rad[:, :count], amplitude)

    def after(self, linear_map: Floats) -> "Masks":
        """Returns the same masks for rows from which this map, with its constant last, makes the inputs."""
        phase_rad = np.tensordot(linear_map, self.phase_rad[:-1], 1)
        phase_rad[-1] += self.phase_rad[-1]
        return Masks(self.lines, phase_rad, self.amplitude)

    def fields(self, inputs: Floats) -> Complexes:
        """Returns the input filter's field transmission, rows × masks × `LINES`, for rows × inputs."""
        written = np.exp(1j * mapped(inputs, self.phase_rad))
        if self.amplitude is not None:
            written *= self.amplitude
        result = np.ones((len(inputs), len(self), len(LINES)), np.complex128)
        result[..., self.lines + SPAN] = written
        return result


def amplitude_at(opening: Floats) -> Floats:
    """Returns a field between −30 and 0 dB for any real number, by a sigmoid."""
    return np.asarray(DIMMEST_FIELD + (1 - DIMMEST_FIELD) * expit(opening))


@dataclass(frozen=True, eq=False)
class NodeTransfer:
    """What a model does to a mask, in the form that training needs: nodes = |fields @ transfer + rest|².

    It leaves out the amplifier, the weak axis and the phase that comes with attenuation. Training leaves a
    margin for them, and the weights are then corrected on rows from the whole model.
    """

    transfer: Complexes
    """The mask's lines × nodes."""
    rest: Complexes
    """The nodes' field from all other lines."""
    attenuation_error: float

    @classmethod
    def of(cls, model: Model, lines: Ints, nodes: Ints) -> "NodeTransfer":
        """Returns what this model does to a mask on `lines`, as seen on `nodes`."""
        whole = model.slot_transfer[:, nodes - model.lines[0]]
        known = model.parameters.input_filter
        if known.reversed_phase:
            whole = whole.conj()
        rest = np.delete(whole, lines + SPAN, axis=0).sum(axis=0)
        return cls(whole[lines + SPAN], rest, known.attenuation_error)

    def nodes(self, fields: Fields, lines: Ints) -> Floats:
        """Returns the nodes for fields, … × `LINES`, of which the mask writes `lines`."""
        written = fields[..., lines + SPAN]
        passed = written * np.abs(written) ** self.attenuation_error
        return np.asarray(np.abs(passed @ self.transfer + self.rest) ** 2)


def written_lines(model: Model) -> Ints:
    """Returns the lit part of the comb. The outermost of `LINES` stand for the rest of the spectrum."""
    return _lit_range(model.comb_power(LINES))


def lit_nodes(model: Model) -> Ints:
    """Returns the lines that have light after PM2, on average over the input filter's phases."""
    return _lit_range((np.abs(model.transfer[:, LINES - model.lines[0]]) ** 2).sum(axis=0))


def node_lines(model: Model, count: int | None) -> Ints:
    """Returns the lines among which this many nodes are chosen. None asks for all that are lit."""
    if count is None:
        return lit_nodes(model)
    return NODES if count <= len(NODES) else np.union1d(lit_nodes(model), np.arange(count) - count // 2)


def random_masks(lines: Ints, inputs: int, streams: list[np.random.Generator], gain_rad: float) -> Masks:
    """Returns a mask from each stream: normal slopes, on a random walk over the lines.

    Neighbouring lines keep close in phase, since the filter cuts a notch at every step between them.
    """
    each = []
    for rng in streams:
        slopes_rad = gain_rad * rng.standard_normal((inputs, len(lines)))
        walk_rad = rng.uniform(-1, 1, len(lines)).cumsum()
        each.append(np.vstack([slopes_rad, walk_rad]))
    return Masks(lines, np.stack(each, axis=1))


def mapped(inputs: Floats, linear_map: Floats) -> Floats:
    """Returns the rows after a linear map whose last row is its constant."""
    return np.asarray(np.tensordot(inputs, linear_map[:-1], 1) + linear_map[-1])


def _lit_range(power: Floats) -> Ints:
    lit = LINES[power >= min(LIT, power.max())]
    return np.arange(max(lit.min(), 1 - SPAN), min(lit.max(), SPAN - 1) + 1)
