"""How whoever watches a run learns what is happening, without ever holding it up."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from labelm.arrays import Floats, Ints
from labelm.safety.worker import Worker, finish_within
from labelm.session import Session
from labelm.session.headway import headway, seconds_a_settle
from labelm.wording import duration_text, phase_name

_TICK_S = 0.25
_PATIENCE_S = 1.0


@dataclass
class Progress:
    """Kept up to date by the run."""

    session: Session
    phase: str = ""
    hidden: tuple[Ints, Floats] | None = None
    """The lines and the powers of the last row."""

    def __post_init__(self) -> None:
        self.first_step = len(self.session.log)

    @property
    def share(self) -> float:
        return headway(self.session, self.first_step).share

    @property
    def text(self) -> str:
        session = self.session
        done, needed, is_waiting = headway(session, self.first_step)
        title = session.config.name + (" (SIMULATED)" if session.simulated else "")
        if is_waiting:
            return f"{title}: WAITING for the light, {done} of {needed} settles"
        settle_s = seconds_a_settle(session.log.steps[self.first_step :], "time_s") or 0.0
        left = f"{duration_text((needed - done) * settle_s)} of bench time left"
        return f"{title}: {phase_name(self.phase)}, {done} of {needed} settles, {left}"


class Observer:
    """Does nothing. A display overrides what it shows, and is called from a thread of its own."""

    def begin(self, progress: Progress) -> None:
        """Measuring starts or resumes."""

    def tick(self) -> None:
        """Called a few times a second."""

    def warn(self, text: str) -> None: ...

    def end(self) -> None: ...


class Relay(Observer):
    """Stands between the run and an observer, which may stall or fail."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._worker = Worker(idle=partial(_harmlessly, observer.tick), idle_after_s=_TICK_S)
        self._is_stalled = False

    def begin(self, progress: Progress) -> None:
        self._worker.submit(partial(_harmlessly, partial(self._observer.begin, progress)))

    def warn(self, text: str) -> None:
        self._worker.submit(partial(_harmlessly, partial(self._observer.warn, text)))

    def end(self) -> None:
        self._worker.submit(partial(_harmlessly, self._observer.end))

    def catch_up(self) -> None:
        """So that what is printed next comes in its place. A stalled observer is waited for only once."""
        self._is_stalled = not finish_within(
            [self._worker.submit(int)], 0 if self._is_stalled else _PATIENCE_S
        )

    def close(self) -> None:
        self.catch_up()
        self._worker.stop()


@contextmanager
def relayed(observer: Observer) -> Iterator[Relay]:
    relay = Relay(observer)
    try:
        yield relay
    finally:
        relay.close()


def _harmlessly(call: Callable[[], None]) -> None:
    try:
        call()
    except Exception:
        logging.getLogger("labelm").debug("A display failed.", exc_info=True)
