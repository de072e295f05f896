"""Instrument interfaces and drivers. Usable alone: nothing here imports labelm."""

from labelm_drivers.adapted_generator import AdaptedGenerator
from labelm_drivers.adapted_readers import AdaptedPhotodiodes, AdaptedSpectrometer
from labelm_drivers.adapter import AdaptedInstrument
from labelm_drivers.dataq import Dataq
from labelm_drivers.errors import InstrumentError, OverrangeError, ProfileRefusedError, UnsafeSettingError
from labelm_drivers.interfaces import Identity, Instrument, Photodiodes, RFGenerator, Spectrometer, WaveShaper
from labelm_drivers.keysight_daq import KeysightDaq
from labelm_drivers.manual_generator import ManualGenerator
from labelm_drivers.ni_daq import NiDaq
from labelm_drivers.power_meters import KeysightPowerMeter, ThorlabsPowerMeter
from labelm_drivers.profile import FilterLimits, Profile
from labelm_drivers.scpi_generator import ScpiGenerator
from labelm_drivers.scpi_meter import ScpiMeter
from labelm_drivers.waveshaper_http import HttpWaveShaper
from labelm_drivers.waveshaper_usb import UsbWaveShaper
from labelm_drivers.yokogawa_osa import YokogawaOsa

DRIVERS: dict[str, type[Instrument]] = {
    "scpi": ScpiGenerator,
    "manual": ManualGenerator,
    "waveshaper-http": HttpWaveShaper,
    "waveshaper-usb": UsbWaveShaper,
    "keysight-daq": KeysightDaq,
    "keysight-power-meter": KeysightPowerMeter,
    "thorlabs-power-meter": ThorlabsPowerMeter,
    "dataq": Dataq,
    "nidaqmx": NiDaq,
    "yokogawa-osa": YokogawaOsa,
    "scpi-meter": ScpiMeter,
    "adapter": AdaptedInstrument,
}
"""The classes behind a config's `driver:` names. Which `adapter` is meant depends on the role."""

__all__ = [
    "DRIVERS",
    "AdaptedGenerator",
    "AdaptedInstrument",
    "AdaptedPhotodiodes",
    "AdaptedSpectrometer",
    "Dataq",
    "FilterLimits",
    "HttpWaveShaper",
    "Identity",
    "Instrument",
    "InstrumentError",
    "KeysightDaq",
    "KeysightPowerMeter",
    "ManualGenerator",
    "NiDaq",
    "OverrangeError",
    "Photodiodes",
    "Profile",
    "ProfileRefusedError",
    "RFGenerator",
    "ScpiGenerator",
    "ScpiMeter",
    "Spectrometer",
    "ThorlabsPowerMeter",
    "UnsafeSettingError",
    "UsbWaveShaper",
    "WaveShaper",
    "YokogawaOsa",
]
