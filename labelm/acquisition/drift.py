"""Telling how far the bench is from its origin, signed and by cause, from what the drift steps read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.optics import CAUSES, FilterParameters, Held, Model, Setting, Settings
from labelm.optics.fitting import Observed, Refinement, Unknowns
from labelm.optics.noise import SIGMAS, Noise
from labelm.optics.survey import uneven_input
from labelm.session import layout
from labelm.wording import signed_text

MODEL_ERROR = 0.12
"""The share by which a usable model may miss a change. What a correction leaves is then an eighth."""

SAME_COMB = 0.03
"""Drift steps within this share of the open reading show the same comb, whatever the model says."""

CAUSE_UNITS = np.array([1.0, 1.0, 1.0, 10.0])
"""The size of each cause that matters about as much as 1 dB of RF level: a radian, or ten GHz."""

_OWN_SHARE = 0.1  # of each cause's square, so that one counts a third of its size whatever the others do
_TOO_FAR_IN_DRIFTS = 1.5  # of faults.drift_db: a stretch is planned to drift by one, and may be a half off
_REACH = np.array([1.5, 1.5, 1.0, 4.2])  # by cause: beyond this the readings turn back
_NEARLY_LINEAR = 0.08  # of that reach: within it, the slopes give a drift to a few per cent


def model_text(model: Model) -> str:
    """Returns the model's parameters as JSON."""
    return json.dumps(
        vars(model.parameters),
        default=lambda value: value.tolist() if isinstance(value, np.ndarray) else vars(value),
    )


def model_from(config: BenchConfig, origin: layout.Baseline | None) -> Model:
    """Returns the model that an origin holds, or else the config's."""
    if origin is None or origin.parameters is None:
        return config.expected
    values = json.loads(origin.parameters)
    for role in ("input_filter", "readout_filter"):
        values[role] = FilterParameters.model_construct(
            **values[role] | {"offset_ghz": getattr(config, role).offset_ghz}
        )
    return config.expected.changed(**values)


def comparable(settings: Settings, shares: Floats) -> Floats:
    """Returns the first two photodiodes' shares. Under a ramp of phase, they are shares of their own sum.

    The filter's loss depends on the ramp's steepness, which a correction of θ changes.
    """
    has_phase = np.asarray(settings.inputs.phase_rad.any(axis=1))[settings.input_number, None]
    two = shares[:, :2]
    return np.asarray(two / np.where(has_phase, np.maximum(two.sum(axis=1, keepdims=True), SAME_COMB), 1))


def fit_drift(model: Model, settings: Sequence[Setting], shares: Floats) -> tuple[Floats, float]:
    """Returns the drift after which the model reads these shares, and the most by which it misses one."""
    together = Settings.of(settings)
    values = comparable(together, shares).ravel()
    observed = Observed(
        values=values,
        noise=_trusted_to(values),
        predict=lambda moved: comparable(together, moved.read(together)).ravel(),
    )
    refinement = Refinement(model, observed, Unknowns.drift(usual=_REACH, reach=_REACH), robust=False)

    def distance(start: Floats) -> float:
        return float(np.linalg.norm((observed.predict(model.moved(start)) - values) / observed.noise))

    # Bessel functions have false minima, so the fit also starts from halfway to the reach.
    halfway = [_REACH / 2 * (level, level, theta, 0) for level, theta in product((0, -1, 1), repeat=2)]
    fits = []
    for start in [halfway[0], *sorted(halfway[1:], key=distance)[:2]]:
        fits.append(refinement.solve(dict(zip(CAUSES, start.tolist(), strict=True)), tolerance=1e-4))
        best = min(fits, key=lambda fit: fit.cost)
        missed = float(np.abs(best.misses).max())
        if missed < SAME_COMB / 2:
            break
    return best.changes, missed


def drift_text(drift: Floats) -> str:
    """Returns the drift in words."""
    pm1_db, pm2_db, theta_rad, laser_ghz = (signed_text(each, 2) for each in drift)
    return f"PM1 {pm1_db} dB, PM2 {pm2_db} dB, θ {theta_rad} rad, laser {laser_ghz} GHz"


@dataclass(frozen=True, eq=False)
class DriftReading:
    """The drift that one reference shows, over `CAUSES`."""

    drift: Floats
    covariance: Floats
    is_explained: bool
    """Whether drift alone can have changed the readings so."""


class DriftMeter:
    """Turns the drift steps' readings into drift.

    Only their change from the origin goes through the model, so that its own errors mostly cancel.
    """

    def __init__(self, model: Model, settings: list[Setting], origin: Floats) -> None:
        self.model = model
        self._settings = settings
        self._together = Settings.of(settings)
        self._origin = comparable(self._together, origin)

    def read(self, shares: Floats, noise: Noise, readings: int) -> DriftReading:
        """Returns the drift that these shares show. Each is the mean of so many `readings`."""
        change = (comparable(self._together, shares) - self._origin).ravel()
        # A share has the noise of its own reading, and that of the open reading.
        level = self._origin.ravel()
        sigma = np.hypot(noise.sigma(level, readings), level * noise.sigma(1.0, readings))
        gain = self._gain(sigma)
        # What the readings do not feel stays at 0, and is as unsure as the reach is wide.
        unfelt = np.eye(len(CAUSES)) - gain @ self._slopes
        covariance = gain * sigma**2 @ gain.T + unfelt * _REACH**2 @ unfelt.T

        drift = gain @ change
        missed = float(np.abs(self._slopes @ drift - change).max())
        allowed = SAME_COMB + MODEL_ERROR * min(np.abs(change).max(), 0.25) + SIGMAS * sigma.max()
        if missed > allowed or (np.abs(drift) > _NEARLY_LINEAR * _REACH).any():
            drift, missed = fit_drift(
                self.model, self._settings, self._read(self.model) + change.reshape(-1, 2)
            )
        is_within_reach = (np.abs(drift) < (1 - _NEARLY_LINEAR / 4) * _REACH).all()
        return DriftReading(drift, covariance, bool(missed < allowed and is_within_reach))

    def effect_of(self, before: Held, after: Held) -> Floats:
        """Returns the drift that this change of the correction makes."""
        change = Held(*np.subtract(after, before))
        by_the_filters = np.array([0.0, 0.0, self.phase_sign * change.turn_rad, -change.follow_ghz])
        return np.asarray(change.trim_db * self.model.rf_slopes + by_the_filters)

    def most_change(self, drift: Floats) -> float:
        """Returns about the most by which this drift can change a drift step's share, on any comb."""
        return float(np.abs(self._slopes).max(axis=0) @ np.abs(drift))

    @property
    def phase_sign(self) -> int:
        """The sign with which the input filter takes phase."""
        return -1 if self.model.parameters.input_filter.reversed_phase else 1

    def size_db(self, drift: Floats) -> Floats:
        """Returns the change of RF level that would move a row's nodes as far, for … × `CAUSES`."""
        return np.asarray(np.einsum("...i,ij,...j", drift, self._metric, drift) ** 0.5)

    def variance_db(self, covariance: Floats) -> float:
        """Returns the mean square `size_db` of drifts that have this covariance."""
        return float((self._metric * covariance).sum())

    def distance_db(self, move: Floats) -> float:
        """Returns how far a move takes the bench from its weights: `size_db`, and a share of each cause.

        Causes can nearly cancel in the nodes, and still not in the small differences that weights amplify.
        """
        return float(np.sqrt(move @ self._metric_for_weights @ move))

    def is_too_far(self, move: Floats, noise: Floats, drift_db: float) -> bool:
        """Returns whether a move is too large to go on with, beyond the noise of two readings.

        `noise` is the covariance of one reading, and `drift_db` the config's `faults.drift_db`.
        """
        sigma_db = np.sqrt(2 * (self._metric_for_weights * noise).sum())
        return bool(self.distance_db(move) > _TOO_FAR_IN_DRIFTS * drift_db + SIGMAS * sigma_db)

    def excess_db(self, drift: Floats) -> float:
        """Returns the part of a drift that the generator can take back, in its own dB."""
        slopes = self.model.rf_slopes[:2]
        weighted = slopes @ self._metric[:2, :2]
        return float(weighted @ drift[:2] / max(float(weighted @ slopes), 1e-9))

    def _gain(self, sigma: Floats) -> Floats:
        """Returns causes × readings: the weighted least-squares map from a change to its drift."""
        weights = 1 / (sigma**2 + (_trusted_to(self._origin.ravel()) * _NEARLY_LINEAR) ** 2)
        weighted = self._slopes.T * weights
        return np.linalg.solve(weighted @ self._slopes + np.diag(_REACH**-2), weighted)

    def _read(self, model: Model) -> Floats:
        return comparable(self._together, model.read(self._together))

    @cached_property
    def _slopes(self) -> Floats:
        return self.model.slopes(self._read).reshape(len(CAUSES), -1).T

    @cached_property
    def _metric_for_weights(self) -> Floats:
        return np.asarray(self._metric + np.diag(_OWN_SHARE / CAUSE_UNITS**2))

    @cached_property
    def _metric(self) -> Floats:
        rows = np.sqrt([uneven_input(number).transmission(1) for number in range(4)])
        slopes = self.model.slopes(lambda moved: moved.hidden_power(rows)).reshape(len(CAUSES), -1)
        return np.asarray(slopes @ slopes.T / max(np.sum((slopes[0] + slopes[1]) ** 2), 1e-9))


def _trusted_to(shares: Floats) -> Floats:
    """Returns how closely a good model follows these readings: to a tenth of what a usable one does."""
    return MODEL_ERROR / 10 * (np.abs(shares) + 2 * SAME_COMB)
