"""What the light does, as pure functions of arrays."""

from labelm.optics.feature_lines import FAINT, FeatureLines, Placement, Scale, features_that_fit, place
from labelm.optics.grid import WIDTH_PER_SIGMA, Grid
from labelm.optics.lines import LINES, NODES, SPAN, TYPICAL_NODE
from labelm.optics.masks import Masks, NodeTransfer
from labelm.optics.model import CAUSES, Model, Parameters
from labelm.optics.notches import Notches
from labelm.optics.parameters import MODULATORS, PARAMETERS
from labelm.optics.setting import BLOCKED, OPEN, RF_OFF, Filter, Filters, Held, Setting, Settings
from labelm.optics.shaper import Fields, FilterParameters
from labelm.optics.survey import Survey

__all__ = [
    "BLOCKED",
    "CAUSES",
    "FAINT",
    "LINES",
    "MODULATORS",
    "NODES",
    "OPEN",
    "PARAMETERS",
    "RF_OFF",
    "SPAN",
    "TYPICAL_NODE",
    "WIDTH_PER_SIGMA",
    "FeatureLines",
    "Fields",
    "Filter",
    "FilterParameters",
    "Filters",
    "Grid",
    "Held",
    "Masks",
    "Model",
    "NodeTransfer",
    "Notches",
    "Parameters",
    "Placement",
    "Scale",
    "Setting",
    "Settings",
    "Survey",
    "features_that_fit",
    "place",
]
