"""Weights as a readout filter, corrected for what a real filter does to it."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.optics.lines import LINES, SPAN
from labelm.optics.setting import Filter
from labelm_drivers.profile import BLOCKED_DB, CALIBRATED_RANGE_DB

_FAINTEST_FIELD = 10 ** (-CALIBRATED_RANGE_DB / 20)
_ROUNDS = 8  # each corrects for the leak that the last one left, which is a small share of it


@dataclass(frozen=True, eq=False)
class Response:
    """How the readout filter treats the nodes.

    `gain` is photodiodes × nodes: a node's reading on each of them, over its reading in the hidden layer.
    `crosstalk` is `Grid.crosstalk`. Asking for `set_db` gives `got_db`.
    """

    gain: Floats
    crosstalk: Floats
    set_db: Floats
    got_db: Floats


KnownResponses = dict[tuple[int, ...], Response | None]
"""By the nodes that each was measured for. None if a replay lacks the readings."""


def weights_filters(weights: Floats, nodes: Ints, ports: tuple[int, ...], response: Response) -> list[Filter]:
    """Returns a filter for each mask of `weights`, masks × nodes × sums. They share a scale, as readings add.

    Several sums go to a port each. Of one sum, positive weights go to the first port and negative ones to the
    second. Each port's weights are scaled to their largest.
    A weight below the filter's range is blocked, or raised to the end of the range if that is nearer.
    """
    weights = np.atleast_3d(weights)
    sums = weights.shape[2]
    signs = np.eye(sums) if sums > 1 else np.array([[1.0], [-1.0]])
    field = np.array([_fields(each.T, signs, nodes, response) for each in weights])
    largest = np.maximum(field.max(axis=(0, 2), keepdims=True), np.finfo(float).tiny)
    amplitude = (field / largest).sum(axis=1)
    passes = amplitude > _FAINTEST_FIELD / np.sqrt(2)
    got_db = -20 * np.log10(np.maximum(amplitude, _FAINTEST_FIELD))
    set_db = np.minimum(np.interp(got_db, response.got_db, response.set_db), CALIBRATED_RANGE_DB)
    attenuation_db = np.full((len(weights), len(LINES)), BLOCKED_DB)
    port = np.zeros((len(weights), len(LINES)), np.int64)
    attenuation_db[:, nodes + SPAN] = np.where(passes, set_db + 0.0, BLOCKED_DB)
    port[:, nodes + SPAN] = np.where(passes, np.take(ports, field.argmax(axis=1)), 0)
    return list(map(Filter, attenuation_db, port))


def _fields(weights: Floats, signs: Floats, nodes: Ints, response: Response) -> Floats:
    """Returns the slots' field, ports × nodes. `weights` is sums × nodes, and `signs` ports × sums."""
    crosstalk = response.crosstalk[np.ix_(nodes + SPAN, nodes + SPAN)]
    # The hidden layer was read through notches, which pass less of a line than a wide band does.
    wanted = weights * np.diagonal(crosstalk) ** 2
    is_sent = signs @ weights > 0
    gain = response.gain[: len(signs)]
    stray = np.zeros_like(wanted)
    for _ in range(_ROUNDS):
        power = np.maximum(signs @ (wanted - stray) / gain, 0) * is_sent
        field = np.array([_slots_for(np.sqrt(each), crosstalk) for each in power])
        # A line also leaks to the port that its neighbours go to. Only within one sum can that be undone.
        stray = signs.T @ (gain * (field @ crosstalk) ** 2 * ~is_sent)
    return field


def _slots_for(field: Floats, crosstalk: Floats) -> Floats:
    """The slots' settings that give the lit lines this field. Neighbours on one port add in field."""
    lit = field > 0
    slots = np.zeros(len(field))
    slots[lit] = np.linalg.solve(crosstalk[np.ix_(lit, lit)].T, field[lit])
    return np.maximum(slots, 0)
