"""What a procedure has set on its further instruments and asked of them, as the log's events keep it."""

import json
from typing import Any, NamedTuple

from labelm.errors import InputError
from labelm.session.log import CALL, Event, Log
from labelm.session.log_tables import EVENT_BYTES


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


def logged_calls(log: Log) -> list[tuple[Event, Call]]:
    """Returns every call in the order in which it was made, with its event."""
    return [(event, Call(**json.loads(event.text))) for event in log.every_event if event.kind == CALL]
