"""One output's weights as a readout filter, corrected for what a real filter does to it."""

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

    `gain` is 2 × nodes: a node's reading on the positive and the negative weights' photodiode, over its
    reading in the hidden layer. `crosstalk` is `Grid.crosstalk`. Asking for `set_db` gives `got_db`.
    """

    gain: Floats
    crosstalk: Floats
    set_db: Floats
    got_db: Floats


KnownResponses = dict[tuple[int, ...], Response | None]
"""By the nodes that each was measured for. None if a replay lacks the readings."""


def weights_filters(weights: Floats, nodes: Ints, ports: tuple[int, ...], response: Response) -> list[Filter]:
    """Returns a filter for each row of `weights`, masks × nodes. They share a scale, as their readings add.

    Positive weights go to the first port and negative ones to the second, each half scaled to its largest.
    A weight below the filter's range is blocked, or raised to the end of the range if that is nearer.
    """
    field = np.array([_fields(each, nodes, response) for each in weights])
    largest = np.maximum(field.max(axis=(0, 2), keepdims=True), np.finfo(float).tiny)
    amplitude = (field / largest).sum(axis=1)
    passes = amplitude > _FAINTEST_FIELD / np.sqrt(2)
    got_db = -20 * np.log10(np.maximum(amplitude, _FAINTEST_FIELD))
    set_db = np.minimum(np.interp(got_db, response.got_db, response.set_db), CALIBRATED_RANGE_DB)
    attenuation_db = np.full((len(weights), len(LINES)), BLOCKED_DB)
    port = np.zeros((len(weights), len(LINES)), np.int64)
    attenuation_db[:, nodes + SPAN] = np.where(passes, set_db + 0.0, BLOCKED_DB)
    port[:, nodes + SPAN] = np.where(passes, np.where(weights > 0, *ports), 0)
    return list(map(Filter, attenuation_db, port))


def _fields(weights: Floats, nodes: Ints, response: Response) -> Floats:
    """The slots' field for the positive weights, and for the negative ones."""
    crosstalk = response.crosstalk[np.ix_(nodes + SPAN, nodes + SPAN)]
    # The hidden layer was read through notches, which pass less of a line than a wide band does.
    wanted = weights * np.diagonal(crosstalk) ** 2
    halves = np.array([weights > 0, weights < 0])
    signed_gain = response.gain * [[1], [-1]]
    stray = np.zeros(len(nodes))
    for _ in range(_ROUNDS):
        power = np.maximum((wanted - stray) / signed_gain, 0) * halves
        field = np.array([_slots_for(np.sqrt(half), crosstalk) for half in power])
        # A line also leaks to the port that its neighbours go to.
        stray = (signed_gain * (field @ crosstalk) ** 2 * ~halves).sum(axis=0)
    return field


def _slots_for(field: Floats, crosstalk: Floats) -> Floats:
    """The slots' settings that give the lit lines this field. Neighbours on one port add in field."""
    lit = field > 0
    slots = np.zeros(len(field))
    slots[lit] = np.linalg.solve(crosstalk[np.ix_(lit, lit)].T, field[lit])
    return np.maximum(slots, 0)
