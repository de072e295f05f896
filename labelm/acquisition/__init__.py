"""How a setting becomes a trusted reading. Nothing here knows what the readings are for."""

from labelm.acquisition.analysis import Analysis
from labelm.acquisition.bench import Bench, unwrapped
from labelm.acquisition.checks import Finding
from labelm.acquisition.history import History
from labelm.acquisition.instruments import ConnectError, Instruments
from labelm.acquisition.live import Live
from labelm.acquisition.observer import Observer, Progress, Relay, relayed
from labelm.acquisition.opening import FailedCheckError, RefusalError
from labelm.acquisition.recording import OtherSettingError, Recording
from labelm.acquisition.rehearsal import Cost, Rehearsal
from labelm.acquisition.request import Measurement, NotRecordedError, Readings
from labelm.acquisition.runner import Runner
from labelm.acquisition.station import SpoiltError, Station
from labelm.acquisition.watch import TRIES

__all__ = [
    "TRIES",
    "Analysis",
    "Bench",
    "ConnectError",
    "Cost",
    "FailedCheckError",
    "Finding",
    "History",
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
    "Station",
    "relayed",
    "unwrapped",
]
