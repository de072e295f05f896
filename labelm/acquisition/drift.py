"""Telling where the bench is, signed and by cause, from four steps that feel it.

Modulators conserve power, so the open reading is blind to the RF. The sentinel's steps are chosen not to be.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.optics import CAUSES, LINES, Filter, FilterParameters, Filters, Model, Setting, Settings
from labelm.optics.fitting import Observed, Refinement, Unknowns
from labelm.optics.survey import uneven_input
from labelm.session import layout

_REACH = np.array([1.5, 1.5, 1.0, 4.2])  # how far each cause can be told
_USUAL_MISS = 4e-3  # of a reading of weight 1, by noise and the model's errors
_PRIOR = _USUAL_MISS / _REACH  # so that a cause which no reading feels, as θ without PM2, stays at 0
_WIDE_MOVE = np.array([0.5, 1.0, 0.6, 1.0])
_STARTS = [(db, db, rad, 0.0) for db in (0.0, -0.7, 0.7) for rad in (0.0, -0.5, 0.5)]
_LINEAR_SHARE = 0.02
_UNEXPLAINED_SHARE, _UNEXPLAINED_OF_CHANGE = 0.01, 0.12
_QUIET_SIGMAS = 4.5
_RAMPS_RAD = (1.2, -1.2, 0.8, -0.8, 2.0, -2.0)  # steep enough to show the sign of the filter's phase


def choose_sentinel(model: Model, *, with_phase: bool = True) -> layout.Sentinel:
    """The lines that gain light with m1; lines too far apart to interfere, which feel m2 alone; a ramp of
    phase, which feels θ; and a filter's edge. Each splits its light by whether a line gains with m2 or θ.
    """
    known = model.parameters
    gaining = model.slopes(lambda moved: moved.comb_power(LINES))[0] > 1e-6
    apart = (LINES - LINES[model.comb_power(LINES).argmax()]) % math.ceil(2 * known.m2 + 8) == 0
    sign = -1 if known.input_filter.reversed_phase else 1
    ramp_rad = max(_RAMPS_RAD, key=lambda ramp: abs(math.sin(known.theta_rad + sign * ramp)))
    turned = np.exp(1j * ramp_rad * LINES) if with_phase else ~gaining * 1.0
    fields, readouts = [gaining * 1.0, apart * 1.0, turned, np.ones(len(LINES))], []
    for field, cause in zip(fields, ("pm2_db", "pm2_db", "theta_rad", "pm2_db"), strict=True):
        # Over a wide move, or else the reading would turn back soon, as Bessel functions do.
        move = _WIDE_MOVE * (np.array(CAUSES) == cause)
        more, less = (model.moved(sign * move).hidden_power(field, LINES) for sign in (1, -1))
        readouts.append(Filter.passing(np.where(more > less + 1e-6, *model.ports[:2])))
    spacing_ghz = model.readout_grid.spacing_ghz
    readouts[-1] = replace(readouts[-1], shift_ghz=spacing_ghz / 4, window_ghz=spacing_ghz / 2)
    return layout.Sentinel(Filters.of(Filter.writing(np.array(fields))), Filters.of(readouts))


def sentinel_settings(sentinel: layout.Sentinel) -> list[Setting]:
    return list(map(Setting, sentinel.input_filter.each(), sentinel.readout_filter.each()))


def model_text(model: Model) -> str:
    return json.dumps(
        vars(model.parameters),
        default=lambda value: value.tolist() if isinstance(value, np.ndarray) else vars(value),
    )


def model_from(config: BenchConfig, baseline: layout.Baseline | None) -> Model:
    if baseline is None or baseline.parameters is None:
        return config.expected
    values = json.loads(baseline.parameters)
    for role in ("input_filter", "readout_filter"):
        values[role] = FilterParameters.model_construct(
            **values[role] | {"offset_ghz": getattr(config, role).offset_ghz}
        )
    return config.expected.changed(**values)


def comparable(settings: Settings, shares: Floats) -> Floats:
    """Under a ramp of phase, only the photodiodes' ratio: the filter's loss depends on its steepness."""
    has_phase, two = (
        np.asarray(settings.inputs.phase_rad.any(axis=1))[settings.input_number, None],
        shares[:, :2],
    )
    return np.asarray(two / np.where(has_phase, np.maximum(two.sum(axis=1, keepdims=True), 0.01), 1))


def fit_drift(model: Model, settings: Sequence[Setting], shares: Floats) -> tuple[Floats, float]:
    """The drift after which the model reads these shares on two photodiodes, and the most that it misses."""
    together = Settings.of(settings)
    observed = Observed(
        values=comparable(together, shares).ravel(),
        noise=_USUAL_MISS / _weights(shares).ravel(),
        predict=lambda moved: comparable(together, moved.read(together)).ravel(),
    )
    refinement = Refinement(model, observed, Unknowns.drift(usual=_REACH, reach=_REACH), robust=False)

    def distance(start: tuple[float, ...]) -> float:
        sigmas = (observed.predict(model.moved(start)) - observed.values) / observed.noise
        return float(np.linalg.norm(np.concatenate([sigmas, np.array(start) / _REACH])))

    nearest = sorted(_STARTS[1:], key=distance)
    fits = []
    for start in [_STARTS[0], *nearest[:2]]:
        fits.append(refinement.solve(dict(zip(CAUSES, start, strict=True)), tolerance=1e-4))
        best = min(fits, key=lambda fit: fit.cost)
        missed = float(np.abs(best.misses).max())
        if missed < _UNEXPLAINED_SHARE:
            break
    return best.changes, missed


def _weights(shares: Floats) -> Floats:
    """Noise and the model's errors both grow with a reading. A quarter of the light has weight 1."""
    return 0.3 / (0.05 + np.abs(shares))


def drift_text(drift: Floats) -> str:
    return "PM1 {:+.2f} dB, PM2 {:+.2f} dB, θ {:+.2f} rad, laser {:+.2f} GHz".format(
        *np.round(drift, 2) + 0.0
    )


@dataclass(frozen=True, eq=False)
class State:
    drift: Floats
    is_explained: bool
    """Whether drift alone can have changed the sentinel so."""
    is_quiet: bool
    """Whether it is within the noise of the baseline."""


class Gauge:
    """Only the change from the baseline goes through the model, so that its own errors mostly cancel."""

    def __init__(self, model: Model, settings: list[Setting], baseline: Floats, noise: float) -> None:
        self.model, self._settings, self._together = model, settings, Settings.of(settings)
        self._baseline = baseline = comparable(self._together, baseline)
        self._noise = 2 * noise * np.abs(baseline) + 1e-4
        self._weights = _weights(baseline)

    def state(self, shares: Floats) -> State:
        change = comparable(self._together, shares) - self._baseline
        largest = float(np.abs(change).max())
        if largest < _LINEAR_SHARE:
            drift = self._inverse @ change.ravel()
            missed = float(np.abs(self._slopes @ drift - change.ravel()).max())
        elif np.isfinite(largest):
            drift, missed = fit_drift(self.model, self._settings, self._read(self.model) + change)
        else:
            drift, missed = np.zeros(len(CAUSES)), np.inf
        allowed = _UNEXPLAINED_SHARE + _UNEXPLAINED_OF_CHANGE * min(largest, 0.3) + 3 * self._noise.max()
        is_explained = missed < allowed and (np.abs(drift) < 0.98 * _REACH).all()
        return State(drift, bool(is_explained), bool((np.abs(change) < _QUIET_SIGMAS * self._noise).all()))

    def size_db(self, drift: Floats) -> Floats:
        """The change of RF level that would move a row's nodes as far, for … × `CAUSES`."""
        return np.asarray(np.einsum("...i,ij,...j", drift, self._metric, drift) ** 0.5)

    @cached_property
    def noise(self) -> Floats:
        """Of one reference's drift, by cause."""
        return np.asarray(np.linalg.norm(self._inverse * self._noise.ravel() / 2, axis=1))

    @cached_property
    def noise_db(self) -> float:
        """The size of the drift that noise alone makes a reference show. A faint comb has much."""
        return float(np.linalg.norm(self.size_db((self._inverse * self._noise.ravel() / 2).T)))

    def excess_db(self, drift: Floats) -> float:
        """The part of a drift that the generator can take back, in its own dB."""
        slopes = self.model.rf_slopes[:2]
        weighted = slopes @ self._metric[:2, :2]
        return float(weighted @ drift[:2] / max(float(weighted @ slopes), 1e-9))

    def _read(self, model: Model) -> Floats:
        return comparable(self._together, model.read(self._together))

    @cached_property
    def _slopes(self) -> Floats:
        return self.model.slopes(self._read).reshape(len(CAUSES), -1).T

    @cached_property
    def _inverse(self) -> Floats:
        weighted = self._slopes.T * self._weights.ravel() ** 2
        return np.linalg.solve(weighted @ self._slopes + np.diag(_PRIOR**2), weighted)

    @cached_property
    def _metric(self) -> Floats:
        rows = np.sqrt([uneven_input(number).transmission(1) for number in range(4)])
        slopes = self.model.slopes(lambda moved: moved.hidden_power(rows)).reshape(len(CAUSES), -1)
        return np.asarray(slopes @ slopes.T / max(np.sum((slopes[0] + slopes[1]) ** 2), 1e-9))
