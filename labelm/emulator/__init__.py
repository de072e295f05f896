"""The simulated bench, served on this PC over the instruments' own protocols."""

from labelm.emulator.emulator import Emulator
from labelm.emulator.faults import Fault, Faults, LightFault, Once
from labelm.emulator.photodiodes import PHOTODIODE_DRIVERS

__all__ = ["PHOTODIODE_DRIVERS", "Emulator", "Fault", "Faults", "LightFault", "Once"]
