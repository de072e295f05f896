"""How a setting becomes a trusted reading. Nothing here knows what the readings are for."""

from labelm.acquisition.bench import Bench, SpoiltError
from labelm.acquisition.checks import Finding
from labelm.acquisition.instruments import ConnectError, Instruments
from labelm.acquisition.live import Live
from labelm.acquisition.observer import Observer, Progress, Relay, relayed
from labelm.acquisition.opening import FailedCheckError, RefusalError
from labelm.acquisition.recording import OtherSettingError, Recording
from labelm.acquisition.rehearsal import Cost, Rehearsal
from labelm.acquisition.request import Measurement, NotRecordedError, Readings
from labelm.acquisition.runner import Runner
from labelm.acquisition.watch import TRIES

__all__ = [
    "TRIES",
    "Bench",
    "ConnectError",
    "Cost",
    "FailedCheckError",
    "Finding",
    "Instruments",
    "Live",
    "Measurement",
    "NotRecordedError",
    "Observer",
    "OtherSettingError",
    "Progress",
    "Readings",
    "Recording",
    "RefusalError",
    "Rehearsal",
    "Relay",
    "Runner",
    "SpoiltError",
    "relayed",
]
