"""The one optical model, from the laser to the photodiodes.

Twins, fits, scans, plans and the checks of a run all use it. A new effect is a field of `Parameters`, which
makes it a key of the config's `model`, and its line in `Model`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from labelm.arrays import Complexes, Floats, Ints
from labelm.optics.grid import Grid
from labelm.optics.lines import NODES, SPAN
from labelm.optics.notches import Notches
from labelm.optics.setting import Filters, Settings
from labelm.optics.shaper import Fields, FilterParameters, PerNode, Shaper, on_lines
from labelm.values import Number, Ordinary, Section

CAUSES = ("pm1_db", "pm2_db", "theta_rad", "laser_ghz")
"""The ways in which a bench drifts. A drift is an array over these."""

_BESSEL_TAIL = 26  # J_k(m) is below 1e-12 this many orders beyond m
_STEPS_AT_ONCE = 4096
_NUDGE = 1e-3


class Parameters(Section):
    """PM1 adds the phase m1·(cos t + ε·cos(2t+Φ)), and PM2 the like at t+θ. Line k goes as exp(−ikt)."""

    m1: Annotated[Number, Field(ge=0, le=40)] = 7.87
    m2: Annotated[Number, Field(ge=0, le=20)] = 2.18
    epsilon: Annotated[Number, Field(ge=0, le=0.5)] = 0.0471
    """Strength of the second harmonic on the first modulator."""
    phi_rad: Number = 1.31
    """Phase of that harmonic."""
    theta_rad: Number = 0.0
    """RF phase between the two modulators."""
    epsilon2: Annotated[Number | None, Field(ge=0, le=0.5), Ordinary(0.015)] = None
    """Strength of the second harmonic on the second modulator."""
    phi2_rad: Number = 0.0
    compression1: Annotated[Number | None, Field(ge=0, le=0.9), Ordinary(0.3)] = None
    """With 0.3, m1 follows the generator by 0.7 dB for each dB."""
    compression2: Annotated[Number | None, Field(ge=0, le=0.9), Ordinary(0.05)] = None
    residual_am: Annotated[Number | None, Field(ge=-0.2, le=0.2), Ordinary(0.01)] = None
    """The share by which each modulator also modulates the field's amplitude."""
    dispersion_rad: Annotated[Number | None, Ordinary(-0.0015)] = None
    """Between the modulators, line k gains this phase times k²."""
    line_phase_rad: PerNode | None = None
    """The measured phase, besides that, of lines −15…15. Replaces the phase ripple."""
    photodiode_droop: Annotated[Number | None, Field(ge=0, le=0.5), Ordinary(0.005)] = None
    """The share of its gain that a photodiode has lost at full light."""
    laser_offset_ghz: Annotated[Number, Field(ge=-1000, le=1000)] = 0.0
    """How far above laser_thz the laser really is."""
    input_filter: FilterParameters = FilterParameters()
    readout_filter: FilterParameters = FilterParameters(width_ghz=8.0)


@dataclass(frozen=True, eq=False)
class Model:
    """Powers are shares of the laser's, and readings are shares of a photodiode's open reading."""

    parameters: Parameters
    laser_ghz: float
    """As the bench file states it. The grids also hold each filter's `offset_ghz`."""
    input_grid: Grid
    readout_grid: Grid
    ports: tuple[int, ...]

    def changed(self, **changes: Any) -> "Model":
        """With other parameters, which are not validated. Lists over the lines may have any odd length."""
        return replace(self, parameters=self.parameters.model_copy(update=changes))

    def louder(self, generator_db: float) -> "Model":
        """One generator drives both modulators, each through an amplifier that compresses."""
        return self.moved([*(generator_db * self.rf_slopes[:2]), 0, 0]) if generator_db else self

    def moved(self, drift: Any) -> "Model":
        """After a drift, over `CAUSES`."""
        pm1_db, pm2_db, theta_rad, laser_ghz = map(float, drift)
        known = self.parameters
        return self.changed(
            m1=known.m1 * 10 ** (pm1_db / 20),
            m2=known.m2 * 10 ** (pm2_db / 20),
            residual_am=(known.residual_am or 0.0) * 10 ** (pm1_db / 20),
            theta_rad=known.theta_rad + theta_rad,
            laser_offset_ghz=known.laser_offset_ghz + laser_ghz,
        )

    def slopes(self, of: Any) -> Floats:
        """The derivatives of the array `of(model)` by each of `CAUSES`, along a new first axis."""
        nudges = _NUDGE * np.eye(len(CAUSES))
        return np.array([(of(self.moved(nudge)) - of(self.moved(-nudge))) / (2 * _NUDGE) for nudge in nudges])

    @property
    def rf_slopes(self) -> Floats:
        """The drift that 1 dB more at the generator makes."""
        return np.array(
            [1 - (self.parameters.compression1 or 0), 1 - (self.parameters.compression2 or 0), 0, 0]
        )

    @cached_property
    def lines(self) -> Ints:
        """Every line that carries light, and at least those that a filter names."""
        known = self.parameters
        depth = known.m1 * (1 + 2 * abs(known.epsilon)) + known.m2 * (1 + 2 * abs(known.epsilon2 or 0))
        span = max(SPAN, math.ceil(depth) + _BESSEL_TAIL)
        return np.arange(-span, span + 1)

    @cached_property
    def comb(self) -> Complexes:
        """The field on each of `lines` after PM1."""
        known = self.parameters
        return self._sidebands(known.m1, known.epsilon, known.phi_rad, 0.0)[self.lines]

    @cached_property
    def transfer(self) -> Complexes:
        """Lines × lines: the hidden layer's field is the input filter's field transmission `@ transfer`."""
        return self._transfer_to(self.lines)

    @cached_property
    def input_filter(self) -> Shaper:
        return self._shaper(self.parameters.input_filter, self.input_grid, (1,))

    @cached_property
    def readout_filter(self) -> Shaper:
        return self._shaper(self.parameters.readout_filter, self.readout_grid, self.ports)

    @cached_property
    def slot_transfer(self) -> Complexes:
        """As `transfer`, from the input filter's slots, through its crosstalk and its losses."""
        return np.asarray(self.input_filter.crosstalk() * self.input_filter.loss @ self.transfer)

    def comb_power(self, lines: Ints) -> Floats:
        return np.asarray(np.abs(self.comb[lines - self.lines[0]]) ** 2)

    def hidden_power(self, transmission: Fields, nodes: Ints = NODES) -> Floats:
        """The light on `nodes` after PM2, for the input filter's field transmission, … × `LINES`."""
        return _power(self.input_filter.slots(transmission), self.slot_transfer[:, nodes - self.lines[0]])

    def hidden_fields(self, transmission: Fields, nodes: Ints = NODES) -> Complexes:
        """As `hidden_power`, but the nodes' fields. For a few rows, since it builds no large matrix."""
        passed = (
            self.input_filter.slots(transmission) @ self.input_filter.crosstalk() * self.input_filter.loss
        )
        return np.asarray(passed @ self._transfer_to(nodes))

    def notch_gates(self, notches: Notches) -> Floats:
        """Lines × nodes: what each node's reading holds of each line's light."""
        gates = np.abs(self.readout_filter.passing(Filters.of(notches.filters))) ** 2 / self._opened[:, None]
        return np.asarray(gates[notches.step, notches.photodiode].T)

    def nodes(self, transmission: Fields, notches: Notches) -> Floats:
        """As `hidden_power`, but as it is read: through notches."""
        return self._shares(self.hidden_power(transmission, self.lines) @ self.notch_gates(notches))

    def light(self, passed: Fields) -> Floats:
        """The light on each of `lines` after PM2, for what the input filter passes of each."""
        return _power(passed, self.transfer)

    def detected(self, power: Floats) -> Floats:
        """What the photodiodes make of the power at their ports."""
        droop = self.parameters.photodiode_droop
        return power * (1 - droop * power) if droop else power

    def read(self, settings: Settings) -> Floats:
        """Settings × photodiodes."""
        shares = np.empty((len(settings.rf_db), len(self.ports)))
        for rf_db in set(settings.rf_db.tolist()):
            model, steps = self.louder(rf_db), np.flatnonzero(settings.rf_db == rf_db)
            light = model.light(model.input_filter.passing(settings.inputs)[:, 0])
            gates = np.abs(model.readout_filter.passing(settings.readouts)) ** 2 / model._opened[:, None]
            for some in np.split(steps, range(_STEPS_AT_ONCE, len(steps), _STEPS_AT_ONCE)):
                lit = light[settings.input_number[some], :, None]
                shares[some] = (gates[settings.readout_number[some]] @ lit)[..., 0]
        return self._shares(shares)

    @cached_property
    def _opened(self) -> Floats:
        light = self.light(self.input_filter.loss.ravel())
        return np.broadcast_to(self.readout_filter.loss**2 @ light, len(self.ports))

    def _transfer_to(self, nodes: Ints) -> Complexes:
        known, lines = self.parameters, self.lines
        phase_rad = (known.dispersion_rad or 0) * lines**2 + on_lines(known.line_phase_rad, int(lines[-1]))
        sidebands = self._sidebands(known.m2, known.epsilon2 or 0, known.phi2_rad, known.theta_rad)
        return np.asarray((self.comb * np.exp(1j * phase_rad))[:, None] * sidebands[nodes - lines[:, None]])

    def _shares(self, of_the_open_power: Floats) -> Floats:
        return self.detected(of_the_open_power) / self.detected(np.ones(1))

    def _sidebands(self, depth: float, epsilon: float, phi_rad: float, delay_rad: float) -> Complexes:
        """A modulator's Fourier series, with negative orders counted from the end."""
        samples = 2 ** math.ceil(math.log2(2 * len(self.lines)))
        t = np.arange(samples) * (math.tau / samples) + delay_rad
        amplitude = 1 + (self.parameters.residual_am or 0) * np.cos(t)
        return np.fft.ifft(amplitude * np.exp(1j * depth * (np.cos(t) + epsilon * np.cos(2 * t + phi_rad))))

    def _shaper(self, known: FilterParameters, grid: Grid, ports: tuple[int, ...]) -> Shaper:
        laser_ghz = self.laser_ghz + self.parameters.laser_offset_ghz + known.offset_ghz
        return Shaper(known, grid, ports, laser_ghz - grid.laser_ghz, int(self.lines[-1]))


def _power(fields: Fields, transfer: Complexes) -> Floats:
    if np.isrealobj(fields):  # the paper's encoding, at half the cost
        parts = (fields @ np.ascontiguousarray(transfer).view(np.float64)) ** 2
    else:
        parts = np.ascontiguousarray(fields @ transfer).view(np.float64) ** 2
    return np.asarray(parts[..., ::2] + parts[..., 1::2])
