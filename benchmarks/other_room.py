"""The room of a SIMULATED bench: how it moves the depths, θ, the laser and the light."""

import math
from bisect import bisect
from dataclasses import dataclass

import numpy as np

_ROOM_TICK_S = 0.25  # in this time the room moves a depth by 1e-4 dB at most, and θ by 5e-5 rad


@dataclass(frozen=True)
class Drift:
    """How far the room has moved the bench."""

    pm1_db: float
    pm2_db: float
    theta_rad: float
    laser_ghz: float
    warmer_k: float


class Room:
    """Air conditioning, a warming day, RF amplifiers that start cold, and a laser that wanders and hops."""

    def __init__(self, size: float, now_s: float, rng: np.random.Generator) -> None:
        self._size = size
        self._rng = rng
        self._period_s = rng.uniform(900, 1800)
        self._air_phase_rad = rng.uniform(0, math.tau)
        self._laser_phase_rad = rng.uniform(0, math.tau)
        self._hops_s = np.cumsum(rng.exponential(36_000, 64)).tolist()
        self._walk = rng.standard_normal()
        self._coldness = 1.0
        self._warmed_until_s = now_s
        self._walked_until_s = now_s
        self._next_tick_s = now_s

    def warm(self, now_s: float, rf_was_on: bool) -> None:
        """Brings the amplifiers' temperature up to now."""
        settled = 0.0 if rf_was_on else 1.0
        kept = math.exp((self._warmed_until_s - now_s) / 240)
        self._coldness = settled + (self._coldness - settled) * kept
        self._warmed_until_s = now_s

    def drift(self, now_s: float, rf_on: bool) -> Drift:
        if now_s >= self._next_tick_s:
            self._next_tick_s = now_s + _ROOM_TICK_S
            self.warm(now_s, rf_on)
            swing_k = 0.5 * math.sin(math.tau * now_s / self._period_s + self._air_phase_rad)
            warmer_k = self._size * (swing_k + 0.3 * now_s / 3600)
            cold_db = self._size * 0.1 * self._coldness
            has_hopped = bisect(self._hops_s, now_s * self._size) % 2
            self._drift = Drift(
                pm1_db=cold_db - 0.06 * warmer_k,
                pm2_db=cold_db - 0.04 * warmer_k,
                theta_rad=0.05 * warmer_k,
                laser_ghz=0.1 * warmer_k + 2.0 * has_hopped,
                warmer_k=warmer_k,
            )
        return self._drift

    def brightness(self, now_s: float) -> float:
        kept = math.exp((self._walked_until_s - now_s) / 60)
        self._walked_until_s = now_s
        self._walk = kept * self._walk + math.sqrt(1 - kept**2) * self._rng.standard_normal()
        swing = math.sin(math.tau * now_s / 7200 + self._laser_phase_rad)
        return 1 + self._size * (0.02 * swing + 0.003 * self._walk)
