"""What the room does to the twins as time passes."""

import math
from bisect import bisect

import numpy as np

from labelm.config import ModelConfig

_PERIODS_S = 900, 1800
_HOPS = 64
_GRAIN = 3  # decimals: drift moves in steps below the noise, so that the optics can be kept between readings


class Room:
    """`nudge`, over `CAUSES`, and `brightness` are there to be changed, as a fault would."""

    def __init__(self, model: ModelConfig, rng: np.random.Generator) -> None:
        self.nudge = np.zeros(4)
        self.brightness = 1.0
        self._model, self._rng = model, rng
        self._laser_phase_rad, self._temperature_phase_rad = rng.uniform(0, math.tau, 2).tolist()
        self._period_s = model.temperature_period_s or rng.uniform(*_PERIODS_S)
        self._per_k = model.pm1_db_per_k, model.pm2_db_per_k, model.theta_rad_per_k, model.laser_ghz_per_k
        self._hops_h = np.cumsum(
            rng.exponential(1 / max(model.laser_hops_per_hour or 0, 1e-12), _HOPS)
        ).tolist()
        self._then_s: float | None = None
        self._coldness, self._walk = 1.0, rng.standard_normal()

    def at(self, now_s: float, rf_on: bool) -> tuple[tuple[float, ...], float]:
        """The drift, over `CAUSES`, and the laser's power."""
        model, hours = self._model, now_s / 3600
        passed_s, self._then_s = max(now_s - (now_s if self._then_s is None else self._then_s), 0), now_s
        self._coldness += ((not rf_on) - self._coldness) * -math.expm1(-passed_s / model.warm_up_time_s)
        if model.light_walk:
            kept = math.exp(-passed_s / model.light_walk_time_s)
            self._walk = kept * self._walk + math.sqrt(1 - kept**2) * self._rng.standard_normal()
        warmer_k = model.temperature_offset_k + (model.temperature_trend_k_per_hour or 0) * hours
        warmer_k += (model.temperature_swing_k or 0) * math.sin(
            math.tau * now_s / self._period_s + self._temperature_phase_rad
        )
        warmer_k = round(warmer_k, 2)
        gain_db = model.rf_drift_db_per_hour * hours + (model.warm_up_db or 0) * self._coldness
        hop_ghz = model.laser_hop_ghz * (bisect(self._hops_h, hours) % 2)  # there, and back
        pm1_db, pm2_db, theta_rad, laser_ghz = (
            per_k * warmer_k + more for per_k, more in zip(self._per_k, self.nudge.tolist(), strict=True)
        )
        gain_db, theta_rad = (
            round(gain_db, _GRAIN),
            theta_rad + round(model.theta_drift_rad_per_hour * hours, _GRAIN),
        )
        swing = model.laser_drift * math.sin(
            math.tau * now_s / model.laser_drift_period_s + self._laser_phase_rad
        )
        return (pm1_db + gain_db, pm2_db + gain_db, theta_rad, laser_ghz + hop_ghz), self.brightness * (
            1 + swing
        ) * (1 + (model.light_walk or 0) * self._walk)
