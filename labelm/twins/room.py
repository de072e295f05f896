"""What the room does to the twins as time passes."""

import math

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
        self._per_k = np.array(
            [model.pm1_db_per_k, model.pm2_db_per_k, model.theta_rad_per_k, model.laser_ghz_per_k]
        )
        self._hops_h = np.cumsum(rng.exponential(1 / max(model.laser_hops_per_hour or 0, 1e-12), _HOPS))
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
        gain_db = model.rf_drift_db_per_hour * hours + (model.warm_up_db or 0) * self._coldness
        hop_ghz = model.laser_hop_ghz * (self._hops_h.searchsorted(hours) % 2)  # there, and back
        drift = self._per_k * round(warmer_k, 2) + self.nudge
        drift += (
            round(gain_db, _GRAIN),
            round(gain_db, _GRAIN),
            round(model.theta_drift_rad_per_hour * hours, _GRAIN),
            hop_ghz,
        )
        swing = model.laser_drift * math.sin(
            math.tau * now_s / model.laser_drift_period_s + self._laser_phase_rad
        )
        return tuple(drift.tolist()), self.brightness * (1 + swing) * (
            1 + (model.light_walk or 0) * self._walk
        )
