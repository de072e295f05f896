"""Instrument interfaces and drivers. Usable alone: nothing here imports labelm."""

from labelm_drivers.errors import InstrumentError, OverrangeError, ProfileRefusedError, UnsafeSettingError
from labelm_drivers.interfaces import Identity, Instrument, Photodiodes, RFGenerator, WaveShaper
from labelm_drivers.profile import FilterLimits, Profile

DRIVERS: dict[str, type[Instrument]] = {}
"""The classes behind a config's `driver:` names."""

__all__ = [
    "DRIVERS",
    "FilterLimits",
    "Identity",
    "Instrument",
    "InstrumentError",
    "OverrangeError",
    "Photodiodes",
    "Profile",
    "ProfileRefusedError",
    "RFGenerator",
    "UnsafeSettingError",
    "WaveShaper",
]
