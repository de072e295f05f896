"""Line k of the comb lies at the laser's frequency plus k times the RF frequency."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labelm.arrays import read_only

SPAN = 40  # at the paper's depths, no line beyond this has light that could be read
LINES = read_only(np.arange(-SPAN, SPAN + 1))
"""The lines that a filter names. An array over them holds line k at index k + SPAN."""

NODES = read_only(np.arange(-15, 16))
"""The lines that make the hidden layer."""

TYPICAL_NODE = 0.03
"""The share of the open reading that a lit node has, with some 30 of them."""


def on_all_lines(central: NDArray[Any], beyond: float) -> NDArray[Any]:
    """Returns … × `LINES`, from … × an odd number of central lines and the value for the others."""
    missing = (len(LINES) - central.shape[-1]) // 2
    return np.pad(central, [(0, 0)] * (central.ndim - 1) + [(missing, missing)], constant_values=beyond)
