"""The light, as pure functions of arrays."""

from labelm.optics.encoding import FAINT, LIT, Encoding, Placement, Scale, features_that_fit, place
from labelm.optics.filters import BLOCKED, OPEN, Filter
from labelm.optics.grid import WIDTH_PER_SIGMA, Grid, blur
from labelm.optics.lines import LINES, NODES, SPAN
from labelm.optics.modulation import Modulation

__all__ = [
    "BLOCKED",
    "FAINT",
    "LINES",
    "LIT",
    "NODES",
    "OPEN",
    "SPAN",
    "WIDTH_PER_SIGMA",
    "Encoding",
    "Filter",
    "Grid",
    "Modulation",
    "Placement",
    "Scale",
    "blur",
    "features_that_fit",
    "place",
]
