"""Time is injected, so that a dry run takes seconds and still reports the bench's hours."""

import time
from typing import Protocol


class Clock(Protocol):
    def now_s(self) -> float:
        """Seconds from some fixed moment."""

    def sleep_until(self, time_s: float) -> None: ...


class WallClock:
    def __init__(self, start_s: float = 0.0) -> None:
        # perf_counter, because monotonic ticks only every 16 ms on Windows.
        self._origin_s = time.perf_counter() - start_s

    def now_s(self) -> float:
        return time.perf_counter() - self._origin_s

    def sleep_until(self, time_s: float) -> None:
        while (left_s := time_s - self.now_s()) > 0:
            time.sleep(min(left_s, 0.25))  # on Windows only Ctrl-C cuts a sleep short, no other signal


class VirtualClock:
    def __init__(self, start_s: float = 0.0) -> None:
        self._now_s = start_s

    def now_s(self) -> float:
        return self._now_s

    def sleep_until(self, time_s: float) -> None:
        self._now_s = max(self._now_s, time_s)
