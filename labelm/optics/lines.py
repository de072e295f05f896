"""Line k of the comb lies at the laser's frequency plus k times the RF frequency."""

import numpy as np

from labelm.arrays import read_only

SPAN = 40
LINES = read_only(np.arange(-SPAN, SPAN + 1))
"""The lines that a filter names. An array over them holds line k at index k + SPAN."""

NODES = read_only(np.arange(-15, 16))
"""The lines that make the hidden layer."""
