"""Executing steps on a bench, or answering them from a log. Nothing here knows what the steps are for."""

from labelm.measuring.bench import Bench, ConnectError
from labelm.measuring.checks import Finding, LightChecks, dark_step
from labelm.measuring.cost import Cost, cost_of, phase_name
from labelm.measuring.expectation import Expectation
from labelm.measuring.observer import Observer, Progress, Relay, relayed
from labelm.measuring.recording import NotRecordedError, Recording
from labelm.measuring.references import Measurement, References, Sentinel
from labelm.measuring.runner import Runner
from labelm.measuring.watch import FailedCheckError, Watch

__all__ = [
    "Bench",
    "ConnectError",
    "Cost",
    "Expectation",
    "FailedCheckError",
    "Finding",
    "LightChecks",
    "Measurement",
    "NotRecordedError",
    "Observer",
    "Progress",
    "Recording",
    "References",
    "Relay",
    "Runner",
    "Sentinel",
    "Watch",
    "cost_of",
    "dark_step",
    "phase_name",
    "relayed",
]
