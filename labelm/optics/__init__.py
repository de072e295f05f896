"""What the light does, as pure functions of arrays."""

from labelm.optics.encoding import FAINT, LIT, Encoding, Placement, Scale, features_that_fit, place
from labelm.optics.grid import WIDTH_PER_SIGMA, Grid
from labelm.optics.lines import LINES, NODES, SPAN
from labelm.optics.masks import Masks, Mixing
from labelm.optics.model import CAUSES, Model, Parameters
from labelm.optics.notches import Notches
from labelm.optics.setting import BLOCKED, OPEN, RF_OFF, Filter, Filters, Held, Setting, Settings
from labelm.optics.shaper import Fields, FilterParameters

__all__ = [
    "BLOCKED",
    "CAUSES",
    "FAINT",
    "LINES",
    "LIT",
    "NODES",
    "OPEN",
    "RF_OFF",
    "SPAN",
    "WIDTH_PER_SIGMA",
    "Encoding",
    "Fields",
    "Filter",
    "FilterParameters",
    "Filters",
    "Grid",
    "Held",
    "Masks",
    "Mixing",
    "Model",
    "Notches",
    "Parameters",
    "Placement",
    "Scale",
    "Setting",
    "Settings",
    "features_that_fit",
    "place",
]
