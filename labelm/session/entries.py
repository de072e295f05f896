"""What the log holds: steps with their readings, events, calls to further instruments, and the activity."""

import json
import math
from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

import numpy as np

from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.optics import Setting
from labelm.session.log_tables import EVENT_BYTES

CALL = "call"
"""The kind of the events that are no warnings, but calls to a further instrument."""
RESUME = "resume"
"""The kind of the event with which each later sitting begins."""


class Detector(IntEnum):
    """What gives a step's reading."""

    PHOTODIODES = 0
    ANALYSER = 1


class Step(NamedTuple):
    """One setting and its reading. A step is known by its first three fields."""

    phase: str
    row: int
    part: int
    setting: Setting
    detector: Detector = Detector.PHOTODIODES


class Reading(NamedTuple):
    """What a step read at each port: the mean of so many `readings`, and their standard deviation."""

    mean: Floats | float = math.nan
    spread: Floats | float = math.nan
    readings: int = 0
    settles: int = 1
    """One photodiode takes a settle for each port. Of the steps that share a sweep, the first has one."""
    sweep: int = -1
    """Where its first trace is in the table of sweeps."""

    @classmethod
    def of(cls, readings: Sequence[Floats]) -> "Reading":
        """Returns these readings, averaged."""
        if len(readings) == 1:
            return cls(readings[0], math.nan, 1)
        return cls(np.mean(readings, axis=0), np.std(readings, axis=0, ddof=1), len(readings))


class Taken(NamedTuple):
    """How a step was taken, in the order of the log's fields."""

    rf_dbm: float
    trim_db: float
    follow_ghz: float
    turn_rad: float
    reference: int
    wait_s: float
    time_s: float


class Status(IntEnum):
    """Whether a logged step's reading counts."""

    GOOD = 0
    FAILED = 1
    """The wait was spent, but no reading came."""
    DOUBTED = 2
    DAMAGED = 3
    """The row in the file did not match its checksum."""


class Event(NamedTuple):
    """Something that happened between steps, such as a retry or a stop."""

    time_s: float
    unix_time_s: float
    step: int
    kind: str
    text: str


class Doing(StrEnum):
    """The kinds of `Activity`, with what its text then holds."""

    MEASURING = "measuring"
    """The phase of the steps."""
    ANNOUNCED = "announced"
    """What the procedure is busy with, while it measures nothing."""
    WARMING_UP = "warming up"
    """A sentence that says for how long."""
    WAITING = "waiting for the light"
    """Why nothing can be measured."""


class Activity(NamedTuple):
    """What the latest sitting was last doing, and since which step."""

    doing: Doing
    text: str
    step: int


class Call(NamedTuple):
    """One `bench.set` or `bench.ask`. The event's text is these fields as a JSON object."""

    number: int
    """Its place among the procedure's calls, from 0."""
    action: str
    instrument: str
    name: str
    value: Any

    def as_text(self) -> str:
        """Returns the event's text. Refuses a value that the log cannot hold."""
        try:
            text = json.dumps(self._asdict(), default=lambda array: array.tolist(), separators=(",", ":"))
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{self.instrument}.{self.name} is a {type(self.value).__name__}. "
                "Only a number, text, true or false, or a short list of them can be logged."
            ) from error
        if len(text) > EVENT_BYTES:
            raise InputError(
                f"{self.instrument}.{self.name} is too long: a call is logged in {EVENT_BYTES} characters."
            )
        return text

    def as_logged(self) -> "Call":
        """Returns the call as a replay will find it, in plain Python values."""
        return Call(**json.loads(self.as_text()))
