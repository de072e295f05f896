"""Time is injected, so that a dry run takes seconds and still reports the bench's hours."""

import time
from typing import NoReturn, Protocol

_LONGEST_SLEEP_S = 0.25  # on Windows only Ctrl-C cuts a sleep short, no other signal


class Clock(Protocol):
    """A source of time that can be waited on."""

    def now_s(self) -> float:
        """Returns the seconds since some fixed moment."""

    def sleep_until(self, time_s: float) -> None:
        """Returns once `now_s` has reached this time."""


class WallClock:
    """The real time, which reads `start_s` when the clock is made."""

    def __init__(self, start_s: float = 0.0) -> None:
        # perf_counter, because monotonic ticks only every 16 ms on Windows.
        self._origin_s = time.perf_counter() - start_s

    def now_s(self) -> float:
        return time.perf_counter() - self._origin_s

    def sleep_until(self, time_s: float) -> None:
        left_s = time_s - self.now_s()
        while left_s > 0:
            time.sleep(min(left_s, _LONGEST_SLEEP_S))
            left_s = time_s - self.now_s()


class VirtualClock:
    """A simulated time, which jumps to whatever moment is waited for."""

    def __init__(self, start_s: float = 0.0) -> None:
        self._now_s = start_s

    def now_s(self) -> float:
        return self._now_s

    def sleep_until(self, time_s: float) -> None:
        self._now_s = max(self._now_s, time_s)


def sleep_for_ever() -> NoReturn:
    """Waits until a signal ends the wait with an exception."""
    while True:
        time.sleep(_LONGEST_SLEEP_S)
