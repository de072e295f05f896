"""Following some values that move smoothly, from noisy measurements, when nobody knows how fast they move.

A Kalman filter follows each value and its rate. Several run side by side, each for another liveliness of the
room and another size of the noise, and they are weighed by how well they have foreseen the measurements.
This is known as the interacting multiple model. Time is counted in steps.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from labelm.arrays import Floats
from labelm.optics.noise import FALSE_ALARMS, is_significant

_LIVELINESS = (0.0, 0.3, 1.0, 3.0, 10.0)  # times the usual motion: from a still bench to a cold amplifier
_NOISE_FACTORS = (1.0, 3.0)  # the opening's few steps may miss a part of the noise
TURN_STEPS = 500  # a rate changes by its own size in this many steps: four minutes, as in warming up

_MOTION_SCALES, _NOISE_SCALES = np.square(list(product(_LIVELINESS, _NOISE_FACTORS))).T[:, :, None, None]
_FILTERS = len(_MOTION_SCALES)
_SWITCHING = _FILTERS * FALSE_ALARMS  # so that no filter is ever ruled out more firmly than an alarm is


@dataclass(frozen=True, eq=False)
class Motion:
    """How the values usually move. Both are covariances, values × values."""

    rate: Floats
    """Of their change in a step, which lasts."""
    walk: Floats
    """Of their change in a step, which is new each time."""


@dataclass(frozen=True, eq=False)
class Tracker:
    """What is known of the values at one moment. Each filter's state holds the values, then their rates."""

    motion: Motion
    means: Floats
    covariances: Floats
    weights: Floats

    @classmethod
    def start(cls, motion: Motion, measured: Floats, noise: Floats) -> "Tracker":
        """Returns what one measurement tells. `noise` is its covariance."""
        count = len(measured)
        means = np.zeros((_FILTERS, 2 * count))
        means[:, :count] = measured
        covariances = np.zeros((_FILTERS, 2 * count, 2 * count))
        covariances[:, :count, :count] = _NOISE_SCALES * noise
        covariances[:, count:, count:] = _MOTION_SCALES * motion.rate
        return cls(motion, means, covariances, np.full(_FILTERS, 1 / _FILTERS))

    @property
    def value(self) -> Floats:
        """The best estimate of the values."""
        return self._mean[: self._count]

    @property
    def covariance(self) -> Floats:
        """The covariance of that estimate."""
        return self._covariance[: self._count, : self._count]

    def later(self, steps: float) -> "Tracker":
        """Returns the prediction for this many steps on."""
        count = self._count
        advance = np.eye(2 * count)
        advance[:count, count:] = steps * np.eye(count)
        turning = self.motion.rate / TURN_STEPS
        gained = np.empty_like(advance)
        gained[:count, :count] = turning * steps**3 / 3 + self.motion.walk * steps
        gained[:count, count:] = gained[count:, :count] = turning * steps**2 / 2
        gained[count:, count:] = turning * steps
        covariances = advance @ self.covariances @ advance.T + _MOTION_SCALES * gained
        return replace(self, means=self.means @ advance.T, covariances=covariances)

    def shifted(self, change: Floats, doubt: Floats) -> "Tracker":
        """Returns the tracker after a change that was made on purpose. `doubt` is its covariance."""
        means = self.means.copy()
        means[:, : self._count] += change
        covariances = self.covariances.copy()
        covariances[:, : self._count, : self._count] += doubt
        return replace(self, means=means, covariances=covariances)

    def is_surprised_by(self, measured: Floats, noise: Floats, negligible: Floats) -> bool:
        """Returns whether the measurement is a jump. A change of the covariance `negligible` is none."""
        expected_noise = self.weights @ _NOISE_SCALES.ravel() * noise
        return is_significant(measured - self.value, self.covariance + expected_noise + negligible)

    def updated(self, measured: Floats, noise: Floats) -> "Tracker":
        """Returns the tracker after this measurement."""
        count = self._count
        innovations = (measured - self.means[:, :count])[..., None]
        spreads = self.covariances[:, :count, :count] + _NOISE_SCALES * noise
        inverses = np.linalg.inv(spreads)
        gains = self.covariances[:, :, :count] @ inverses
        means = self.means + (gains @ innovations)[..., 0]
        covariances = self.covariances - gains @ spreads @ gains.mT

        chi_squared = (innovations.mT @ inverses @ innovations).ravel()
        log_likelihood = -(chi_squared + np.linalg.slogdet(spreads)[1]) / 2
        weights = self.weights * np.exp(log_likelihood - log_likelihood.max())
        return Tracker(self.motion, means, covariances, weights / weights.sum())._mixed()

    def _mixed(self) -> "Tracker":
        """The room may change at any time. A filter that has fallen behind then starts from the rest."""
        weights = (1 - _SWITCHING) * self.weights + _SWITCHING / _FILTERS
        from_all = (_SWITCHING / _FILTERS / weights)[:, None]
        means = (1 - from_all) * self.means + from_all * self._mean
        covariances = (1 - from_all[..., None]) * self.covariances + from_all[..., None] * self._covariance
        return Tracker(self.motion, means, covariances, weights)

    @property
    def _count(self) -> int:
        return len(self.motion.rate)

    @cached_property
    def _mean(self) -> Floats:
        return self.weights @ self.means

    @cached_property
    def _covariance(self) -> Floats:
        apart = self.means - self._mean
        return np.asarray(
            np.einsum("f,fij->ij", self.weights, self.covariances) + self.weights * apart.T @ apart
        )
