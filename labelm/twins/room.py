"""What the room does to the twins as time passes."""

import math
from bisect import bisect

import numpy as np

from labelm.config import ModelConfig
from labelm.optics import CAUSES

_PERIODS_S = (900, 1800)  # air conditioning cycles every 15 to 30 minutes
_HOPS = 64  # at an ordinary rate, these last for weeks
# Drift moves in steps below the noise, so that the optics can be kept between readings.
_DRIFT_DECIMALS = 3
_TEMPERATURE_DECIMALS = 2


class Room:
    """The temperature, the amplifiers' warm-up, and the laser's hops and swings.

    `nudge`, over `CAUSES`, and `brightness` are there to be changed, as a fault would.
    """

    def __init__(self, model: ModelConfig, rng: np.random.Generator) -> None:
        self.nudge = np.zeros(len(CAUSES))
        self.brightness = 1.0
        self._model = model
        self._rng = rng
        self._laser_phase_rad = rng.uniform(0, math.tau)
        self._temperature_phase_rad = rng.uniform(0, math.tau)
        self._period_s = model.temperature_period_s or rng.uniform(*_PERIODS_S)
        hours_between_hops = 1 / max(model.laser_hops_per_hour or 0, 1e-12)
        self._hops_h = np.cumsum(rng.exponential(hours_between_hops, _HOPS)).tolist()
        self._then_s: float | None = None
        self._coldness = 1.0
        """Of the amplifiers: 1 when the RF has long been off, and 0 when it has long been on."""
        self._walk = rng.standard_normal()

    def at(self, now_s: float, rf_on: bool) -> tuple[tuple[float, ...], float]:
        """Moves on to this time, and returns the drift, over `CAUSES`, and the laser's power."""
        self._pass_time(now_s, rf_on)
        return self._drift(now_s), self._laser_power(now_s)

    def _pass_time(self, now_s: float, rf_on: bool) -> None:
        model = self._model
        passed_s = 0.0 if self._then_s is None else max(now_s - self._then_s, 0)
        self._then_s = now_s
        final_coldness = 0.0 if rf_on else 1.0
        share_of_the_way = -math.expm1(-passed_s / model.warm_up_time_s)
        self._coldness += (final_coldness - self._coldness) * share_of_the_way
        if model.light_walk:
            kept = math.exp(-passed_s / model.light_walk_time_s)
            self._walk = kept * self._walk + math.sqrt(1 - kept**2) * self._rng.standard_normal()

    def warmer_k(self, now_s: float) -> float:
        """Returns how much warmer the room is than on the day of the model."""
        model = self._model
        trend_k = (model.temperature_trend_k_per_hour or 0) * (now_s / 3600)
        cycle_rad = math.tau * now_s / self._period_s + self._temperature_phase_rad
        swing_k = (model.temperature_swing_k or 0) * math.sin(cycle_rad)
        return round(model.temperature_offset_k + trend_k + swing_k, _TEMPERATURE_DECIMALS)

    def _drift(self, now_s: float) -> tuple[float, ...]:
        model = self._model
        hours = now_s / 3600
        warmer_k = self.warmer_k(now_s)
        gain_db = model.rf_drift_db_per_hour * hours + (model.warm_up_db or 0) * self._coldness
        gain_db = round(gain_db, _DRIFT_DECIMALS)
        turn_rad = round(model.theta_drift_rad_per_hour * hours, _DRIFT_DECIMALS)
        has_hopped = bisect(self._hops_h, hours) % 2 == 1  # every second hop goes back
        hop_ghz = model.laser_hop_ghz if has_hopped else 0.0
        pm1_db, pm2_db, theta_rad, laser_ghz = self.nudge.tolist()
        return (
            model.pm1_db_per_k * warmer_k + pm1_db + gain_db,
            model.pm2_db_per_k * warmer_k + pm2_db + gain_db,
            model.theta_rad_per_k * warmer_k + theta_rad + turn_rad,
            model.laser_ghz_per_k * warmer_k + laser_ghz + hop_ghz,
        )

    def _laser_power(self, now_s: float) -> float:
        model = self._model
        cycle_rad = math.tau * now_s / model.laser_drift_period_s + self._laser_phase_rad
        swing = model.laser_drift * math.sin(cycle_rad)
        walk = (model.light_walk or 0) * self._walk
        return self.brightness * (1 + swing) * (1 + walk)
