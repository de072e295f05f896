"""How whoever watches a run learns what is happening, without ever holding it up."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from labelm.arrays import Floats, Ints
from labelm.safety.worker import Worker, finish_within
from labelm.session import Session
from labelm.session.headway import activity_text, headway, seconds_left
from labelm.wording import duration_text

_TICK_S = 0.25
_PATIENCE_S = 1.0  # a display that takes longer counts as stalled, and is not waited for again


@dataclass
class Progress:
    """How far a run has come. The run keeps it up to date, and displays read it."""

    session: Session
    hidden: tuple[Ints, Floats] | None = None
    """The lines and the powers of the last row."""

    def __post_init__(self) -> None:
        self.first_step = len(self.session.log)

    @property
    def text(self) -> str:
        """One line on what the run is doing, and how long it has left."""
        session = self.session
        done, needed, is_waiting = headway(session)
        title = session.config.name + (" (SIMULATED)" if session.simulated else "")
        if is_waiting:
            return f"{title}: WAITING for the light, {done} of {needed} settles"
        left = f"{duration_text(seconds_left(session))} of bench time left"
        return f"{title}: {activity_text(session)}, {done} of {needed} settles, {left}"


class Observer:
    """Does nothing. A display overrides what it shows, and is called from a thread of its own."""

    def begin(self, progress: Progress) -> None:
        """Measuring starts or resumes."""

    def tick(self) -> None:
        """Called a few times a second."""

    def warn(self, text: str) -> None:
        """Is given something that the user should see at once."""

    def end(self) -> None:
        """Is called when measuring has ended."""


class Relay(Observer):
    """Stands between the run and an observer, which may stall or fail."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._worker = Worker(idle=partial(_harmlessly, observer.tick), idle_after_s=_TICK_S)
        self._is_stalled = False

    def begin(self, progress: Progress) -> None:
        self._worker.submit(partial(_harmlessly, self._observer.begin, progress))

    def warn(self, text: str) -> None:
        self._worker.submit(partial(_harmlessly, self._observer.warn, text))

    def end(self) -> None:
        self._worker.submit(partial(_harmlessly, self._observer.end))

    def catch_up(self) -> None:
        """Waits until the observer has shown all that it was sent. A stalled one is waited for only once."""
        last_in_line = self._worker.submit(lambda: None)
        self._is_stalled = not finish_within([last_in_line], 0 if self._is_stalled else _PATIENCE_S)

    def close(self) -> None:
        """Catches up, and lets the observer's thread end."""
        self.catch_up()
        self._worker.stop()


def relayed(observer: Observer) -> closing[Relay]:
    """Gives a `Relay` to this observer, and closes it at the end."""
    return closing(Relay(observer))


def _harmlessly(call: Callable[..., None], *arguments: object) -> None:
    try:
        call(*arguments)
    except Exception:
        logging.getLogger("labelm").debug("A display failed.", exc_info=True)
