"""References: each photodiode's open reading, then the sentinel's steps, which feel drift. And their pace."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labelm.arrays import Floats
from labelm.optics import OPEN, Filter, Setting

LIGHT_JUMP = 0.1
"""Between two references, a change of the open reading beyond this puts the rows between them in doubt."""

_DARK_NOISE = 5e-5  # of the open reading: to follow a smaller change would add more noise than it removes
_SHORTEST = _FIRST = 64
_STEPS_PER_REFERENCE_STEP = 50  # keeps references at 2 % of a run on a still bench
_WORTH_A_SENTINEL = 32
_MEMORY = 0.85  # a bench that swings stands still for a moment at each turn
# What a stretch may hold, above the noise: of drift, in dB of RF level, and of change in the light.
_DRIFT_DB = 0.012
_LIGHT_CHANGE, _LIGHT_NOISE = 0.015, 0.01


def open_settings(ports: tuple[int, ...], rf_db: float = 0.0) -> list[Setting]:
    return [Setting(OPEN, Filter.passing(port), rf_db) for port in ports]


@dataclass(frozen=True, eq=False)
class Reference:
    number: int
    step: int
    """Where it begins in the log."""
    time_s: float
    sitting: int
    dark: Floats
    light: Floats
    """Raw readings less the dark level: steps × photodiodes."""

    @property
    def unlit(self) -> Floats:
        """What each photodiode reads while all the light goes to the one before it."""
        return np.diagonal(np.roll(self.light[: len(self.dark)], 1, axis=0)).copy()

    @cached_property
    def open(self) -> Floats:
        return np.diagonal(self.light).copy()

    @cached_property
    def sentinel(self) -> Floats:
        """Its steps × the first two photodiodes, as shares. Empty if only the light was read."""
        with np.errstate(all="ignore"):  # a dark bench is for the checks to name
            return self.light[len(self.dark) :, :2] / self.open[:2]

    def shares(self, reading: Floats) -> Floats:
        return (reading - self.dark) / self.open

    def after(self, first: "Reference") -> "Reference":
        """Given the sitting's first, the unlit photodiodes show how far their dark levels have moved."""
        moved = self.unlit - first.unlit
        moved = np.where(np.abs(moved) > _DARK_NOISE * np.abs(first.open), moved, 0.0)
        return Reference(
            self.number, self.step, self.time_s, self.sitting, self.dark + moved, self.light - moved
        )

    def jump_from(self, earlier: "Reference") -> float:
        return float(np.abs(self.open / earlier.open - 1).max())


class Pace:
    """How many steps go between two sentinels. The readings set it, not the clock."""

    def __init__(self, reference_steps: int) -> None:
        self.reference_steps = reference_steps
        self.length = _FIRST
        self.taken = 0
        self._pressure = 0.0

    def fitting(self, sizes: list[int]) -> int:
        """How many measurements of these sizes make the next stretch."""
        return max(int(np.searchsorted(np.cumsum(sizes), self.room, "right")), 1)

    @property
    def room(self) -> int:
        return max(self.length - self.taken, _WORTH_A_SENTINEL)

    @property
    def wants_sentinel(self) -> bool:
        return self.taken >= _WORTH_A_SENTINEL

    def restart(self, drift_db: float = 0.0, light_change: float = 0.0) -> None:
        """At a sentinel, given what has changed since the one before."""
        excess = max(drift_db / _DRIFT_DB, (light_change - _LIGHT_NOISE) / _LIGHT_CHANGE)
        self._pressure = max(excess / max(self.taken, _FIRST), _MEMORY * self._pressure)
        longest = _STEPS_PER_REFERENCE_STEP * self.reference_steps
        longest = min(2 * self.length, longest) if self._pressure else longest
        if self.taken:
            self.length = max(int(min(1 / max(self._pressure, 1e-6), longest)), _SHORTEST)
        self.taken = 0
