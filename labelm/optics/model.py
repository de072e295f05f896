"""The one optical model, from the laser to the photodiodes.

Twins, fits, scans, plans and the checks of a run all use it. A new effect is a field of `Parameters`, with
its bounds and `Traits`, and its line in `Model`. Its default must leave the light as it is. It is then a key
of the config's `model` and `twin`, an axis of `scan`, and a figure that `calibrate` fits and writes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from labelm.arrays import Complexes, Floats, Ints
from labelm.optics.grid import Grid
from labelm.optics.lines import NODES, SPAN
from labelm.optics.notches import Notches
from labelm.optics.setting import Filters, Settings
from labelm.optics.shaper import Fields, FilterParameters, PerNode, Shaper, on_lines
from labelm.values import Number, Ordinary, Section, Traits

CAUSES = ("pm1_db", "pm2_db", "theta_rad", "laser_ghz")
"""The ways in which a bench drifts. A drift is an array over these."""

_BESSEL_TAIL = 26  # J_k(m) is below 1e-12 this many orders beyond m
_STEPS_AT_ONCE = 4096  # bounds the memory of `read` to some tens of megabytes
_WEAK_DEPTH = 1 / 3  # lithium niobate's r13 over its r33
_NUDGE = 1e-3  # in dB, rad and GHz: far above rounding, and far below any curvature


class Parameters(Section):
    """The numbers that describe a bench's optics.

    PM1 adds the phase m1·(cos t + ε·cos(2t+Φ)), and PM2 the like at t+θ. Line k goes as exp(−ikt).
    An intensity modulator ahead of PM1 multiplies the field by cos((bias + swing·cos(t+δ))/2).
    """

    # The defaults are the paper's. The usual errors are estimates for typical parts.
    m1: Annotated[Number, Field(ge=0, le=80), Traits(usual_error=0.5, in_ideal_model=True)] = 7.87
    """Depth of the first modulator."""
    m2: Annotated[Number, Field(ge=0, le=20), Traits(usual_error=0.3, in_ideal_model=True)] = 2.18
    """Depth of the second modulator."""
    epsilon: Annotated[
        Number, Field(ge=0, le=0.5), Traits(usual_error=0.05, digits=4, phase="phi_rad", in_ideal_model=True)
    ] = 0.0471
    """Strength of the second harmonic on the first modulator."""
    phi_rad: Annotated[Number, Traits(digits=4, mirrored="from pi", is_angle=True, in_ideal_model=True)] = (
        1.31
    )
    """Phase of that harmonic."""
    theta_rad: Annotated[
        Number, Traits(usual_error=0.5, mirrored="negated", is_angle=True, in_ideal_model=True)
    ] = 0.0
    """RF phase between the two modulators."""
    im_swing_rad: Annotated[
        Number,
        Field(ge=0, le=10),
        Traits(usual_error=0.5, phase="im_phase_rad", in_ideal_model=True, only_if_seen=True),
    ] = 0.0
    """How far the RF swings the phase between an intensity modulator's arms. 0 is no such modulator."""
    im_phase_rad: Annotated[
        Number, Traits(digits=4, mirrored="from pi", is_angle=True, in_ideal_model=True)
    ] = 0.0
    """Its RF phase δ against PM1. The comb is flattest at 0 and π."""
    im_bias_rad: Annotated[
        Number, Traits(usual_error=0.3, is_angle=True, in_ideal_model=True, only_if_seen=True)
    ] = 1.5708
    """The phase between its arms with the RF off. π/2 is quadrature."""
    epsilon2: Annotated[
        Number | None, Field(ge=0, le=0.5), Ordinary(0.015), Traits(usual_error=0.02, phase="phi2_rad")
    ] = None
    """Strength of the second harmonic on the second modulator."""
    phi2_rad: Annotated[Number, Traits(digits=5, mirrored="from pi", is_angle=True)] = 0.0
    """Phase of that harmonic."""
    compression1: Annotated[
        Number | None, Field(ge=0, le=0.9), Ordinary(0.3), Traits(usual_error=0.5, digits=5)
    ] = None
    """With 0.3, m1 follows the generator by 0.7 dB for each dB."""
    compression2: Annotated[
        Number | None, Field(ge=0, le=0.9), Ordinary(0.05), Traits(usual_error=0.5, digits=5)
    ] = None
    """The same for m2."""
    residual_am: Annotated[
        Number | None, Field(ge=-0.2, le=0.2), Ordinary(0.01), Traits(usual_error=0.02, mirrored="negated")
    ] = None
    """The share by which each modulator also modulates the field's amplitude."""
    weak_axis: Annotated[Number, Field(ge=0, le=0.5), Traits(usual_error=0.03, only_if_seen=True)] = 0.0
    """The share of the light on the modulators' other axis, which has a third of the depth."""
    unmodulated: Annotated[Number, Field(ge=0, le=0.5), Traits(usual_error=0.05, only_if_seen=True)] = 0.0
    """The share of the comb's light that no modulator acts on."""
    amplifier_saturation: Annotated[Number, Field(ge=0, le=1), Traits(usual_error=0.3, only_if_seen=True)] = (
        0.0
    )
    """Of an optical amplifier after the input filter: 0 is linear, and 1 holds its output."""
    amplifier_reserve_db: Annotated[
        Number, Field(ge=0, le=60), Traits(usual_error=2.0, digits=2, only_if_seen=True)
    ] = 30.0
    """The most gain that it adds as the input filter closes."""
    broadband: Annotated[Number, Field(ge=0, le=0.5), Traits(usual_error=0.02, only_if_seen=True)] = 0.0
    """The share of the light, with both filters open, that this amplifier spreads over the whole band."""
    dispersion_rad: Annotated[
        Number | None, Ordinary(-0.0015), Traits(usual_error=0.005, digits=5, mirrored="negated")
    ] = None
    """Between the modulators, line k gains this phase times k²."""
    line_phase_rad: Annotated[
        PerNode | None, Traits(usual_error=0.04, digits=3, mirrored="negated", per_line=True)
    ] = None
    """The measured phase, besides that, of lines −15…15. Replaces the phase ripple."""
    photodiode_droop: Annotated[
        Number | None, Field(ge=0, le=0.5), Ordinary(0.005), Traits(usual_error=0.01)
    ] = None
    """The share of its gain that a photodiode has lost at full light."""
    laser_offset_ghz: Annotated[Number, Field(ge=-1000, le=1000), Traits(believed="never")] = 0.0
    """How far above laser_thz the laser really is."""
    input_filter: FilterParameters = FilterParameters()
    readout_filter: FilterParameters = FilterParameters(width_ghz=8.0)


@dataclass(frozen=True, eq=False)
class Model:
    """The optics of one bench: what light a setting gives on each line, and what the photodiodes read.

    Powers are shares of the laser's, and readings are shares of a photodiode's open reading.
    """

    parameters: Parameters
    laser_ghz: float
    """As the bench file states it. The grids also hold each filter's `offset_ghz`."""
    input_grid: Grid
    readout_grid: Grid
    ports: tuple[int, ...]

    def with_parameters(self, parameters: Parameters) -> "Model":
        """Returns the model of the same lines and ports with other parameters."""
        return replace(self, parameters=parameters)

    def changed(self, **changes: Any) -> "Model":
        """Returns a copy with these values, unvalidated. Lists over the lines may have any odd length."""
        return self.with_parameters(self.parameters.model_copy(update=changes))

    def louder(self, generator_db: float) -> "Model":
        """Returns the model at a higher RF level, which reaches each modulator through its own amplifier."""
        if not generator_db:
            return self
        pm1_db, pm2_db = generator_db * self.rf_slopes[:2]
        return self.moved([pm1_db, pm2_db, 0, 0])

    def moved(self, drift: Any) -> "Model":
        """Returns the model after a drift, which is an array over `CAUSES`."""
        pm1_db, pm2_db, theta_rad, laser_ghz = map(float, drift)
        known = self.parameters
        return self.changed(
            m1=known.m1 * 10 ** (pm1_db / 20),
            m2=known.m2 * 10 ** (pm2_db / 20),
            residual_am=(known.residual_am or 0.0) * 10 ** (pm1_db / 20),
            im_swing_rad=known.im_swing_rad * 10 ** (pm1_db / 20),
            theta_rad=known.theta_rad + theta_rad,
            laser_offset_ghz=known.laser_offset_ghz + laser_ghz,
        )

    def slopes(self, of: Any) -> Floats:
        """Returns the derivatives of the array `of(model)` by each of `CAUSES`, along a new first axis."""
        nudges = _NUDGE * np.eye(len(CAUSES))
        return np.array([(of(self.moved(nudge)) - of(self.moved(-nudge))) / (2 * _NUDGE) for nudge in nudges])

    @property
    def rf_slopes(self) -> Floats:
        """The drift that 1 dB more at the generator makes."""
        known = self.parameters
        return np.array([1 - (known.compression1 or 0), 1 - (known.compression2 or 0), 0, 0])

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
        return self._comb(1.0)

    @cached_property
    def transfer(self) -> Complexes:
        """The matrix, lines × lines, from the input filter's field transmission to the field after PM2.

        Like `comb`, it is for light on the modulators' own axis, and leaves the amplifier out.
        """
        return self._transfer(1.0)

    @cached_property
    def input_filter(self) -> Shaper:
        """The optics of the filter between the modulators."""
        return self._shaper(self.parameters.input_filter, self.input_grid, (1,))

    @cached_property
    def readout_filter(self) -> Shaper:
        """The optics of the filter before the photodiodes."""
        return self._shaper(self.parameters.readout_filter, self.readout_grid, self.ports)

    @cached_property
    def slot_transfer(self) -> Complexes:
        """The matrix from the input filter's slots, through its crosstalk and losses, to PM2's output."""
        return np.asarray(self.input_filter.crosstalk() * self.input_filter.loss @ self.transfer)

    def comb_power(self, lines: Ints) -> Floats:
        """Returns the power on these lines after PM1."""
        return np.asarray(np.abs(self.comb[lines - self.lines[0]]) ** 2)

    @cached_property
    def whole_comb(self) -> Floats:
        """The power on each of `lines` after PM1, with the light that is modulated less or not."""
        own_axis = np.abs(self.comb) ** 2
        others = (share * (np.abs(self._comb(depth)) ** 2 - own_axis) for share, depth in self._other_parts)
        return np.asarray(own_axis + sum(others))

    def hidden_power(self, transmission: Fields, nodes: Ints = NODES) -> Floats:
        """Returns the light on `nodes` after PM2, for the input filter's field transmission, … × `LINES`."""
        columns = nodes - self.lines[0]
        if self._other_parts or self.parameters.amplifier_saturation:
            return self.light(self.passed(transmission))[..., columns]
        return _power(self.input_filter.slots(transmission), self.slot_transfer[:, columns])

    def nodes(self, transmission: Fields, notches: Notches) -> Floats:
        """Returns `hidden_power` as it is read: through notches."""
        filters = Filters.of(notches.filters)
        read = (notches.step, notches.photodiode)
        gates = np.abs(self.readout_filter.passing(filters)[read]) ** 2
        power = self.hidden_power(transmission, self.lines) @ gates.T
        if self.parameters.broadband:
            broadband = self.broadband(self.passed(transmission))
            power += broadband[..., None] * self.readout_filter.broadband(filters)[read]
        return self._shares(power / self._opened[notches.photodiode])

    def passed(self, transmission: Fields) -> Fields:
        """Returns what the input filter passes of each of `lines`, for this wanted transmission."""
        shaper = self.input_filter
        return shaper.slots(transmission) @ shaper.crosstalk() * shaper.loss.ravel()

    def light(self, passed: Fields) -> Floats:
        """Returns the light on each of `lines` after PM2, for what the input filter passes of each."""
        own_axis = _power(passed, self.transfer)
        light = own_axis + sum(
            share * (_power(passed, each) - own_axis) for share, each in self._other_transfers
        )
        if self.parameters.amplifier_saturation:
            light *= self._gain(passed)[..., None]
        return light

    def broadband(self, passed: Fields) -> Floats:
        """Returns the light that is spread over the whole band, in the same unit as `light`."""
        share = self.parameters.broadband
        return self._gain(passed) * share / (1 - share)

    def detected(self, power: Floats) -> Floats:
        """Returns what the photodiodes make of the power at their ports."""
        droop = self.parameters.photodiode_droop
        return power * (1 - droop * power) if droop else power

    def read(self, settings: Settings) -> Floats:
        """Returns the readings at these settings, settings × photodiodes."""
        shares = np.empty((len(settings.rf_db), len(self.ports)))
        for rf_db in set(settings.rf_db.tolist()):
            model = self.louder(rf_db)
            steps = np.flatnonzero(settings.rf_db == rf_db)
            passed = model.input_filter.passing(settings.inputs)[:, 0]
            light = model.light(passed)
            gates = np.abs(model.readout_filter.passing(settings.readouts)) ** 2
            for some in np.split(steps, range(_STEPS_AT_ONCE, len(steps), _STEPS_AT_ONCE)):
                lit = light[settings.input_number[some], :, None]
                shares[some] = (gates[settings.readout_number[some]] @ lit)[..., 0]
            if self.parameters.broadband:
                broadband = model.broadband(passed)[settings.input_number[steps], None]
                let_through = model.readout_filter.broadband(settings.readouts)
                shares[steps] += broadband * let_through[settings.readout_number[steps]]
            shares[steps] /= model._opened
        return self._shares(shares)

    @cached_property
    def _opened(self) -> Floats:
        passed = self.input_filter.loss.ravel()
        power = self.readout_filter.loss**2 @ self.light(passed)
        if self.parameters.broadband:
            power = power + self.broadband(passed)
        return np.broadcast_to(power, len(self.ports))

    @property
    def _other_parts(self) -> list[tuple[float, float]]:
        """The light that is off the modulators' own axis: each part's share of it, and of the depths."""
        parts = (self.parameters.weak_axis, _WEAK_DEPTH), (self.parameters.unmodulated, 0.0)
        return [(share, depth) for share, depth in parts if share]

    @cached_property
    def _other_transfers(self) -> list[tuple[float, Complexes]]:
        return [(share, self._transfer(depth)) for share, depth in self._other_parts]

    def _gain(self, passed: Fields) -> Floats:
        """The amplifier's gain, over that with the input filter open."""
        known = self.parameters
        load = known.broadband + (1 - known.broadband) * (np.abs(passed) ** 2 @ self.whole_comb)
        return amplifier_gain(load, known.amplifier_saturation, known.amplifier_reserve_db)

    def _comb(self, of_the_depth: float) -> Complexes:
        known = self.parameters
        carving = (known.im_bias_rad, of_the_depth * known.im_swing_rad, known.im_phase_rad)
        return self._sidebands(of_the_depth, known.m1, known.epsilon, known.phi_rad, 0.0, carving)[self.lines]

    def _transfer(self, of_the_depth: float) -> Complexes:
        known = self.parameters
        lines = self.lines
        phase_rad = on_lines(known.line_phase_rad, int(lines[-1]))
        phase_rad += (known.dispersion_rad or 0) * lines**2
        sidebands = self._sidebands(
            of_the_depth, known.m2, known.epsilon2 or 0, known.phi2_rad, known.theta_rad
        )
        # Row p holds the orders k − p. A view of overlapping windows needs no copy.
        orders = sidebands[np.arange(1 - len(lines), len(lines))]
        into_pm2 = self._comb(of_the_depth) * np.exp(1j * phase_rad)
        return np.asarray(into_pm2[:, None] * sliding_window_view(orders, len(lines))[::-1])

    def _sidebands(self, of_the_depth: float, depth: float, *shape: Any) -> Complexes:
        samples = 2 ** math.ceil(math.log2(2 * len(self.lines)))
        residual_am = of_the_depth * (self.parameters.residual_am or 0)
        return _fourier_series(samples, residual_am, of_the_depth * depth, *shape)

    def _shares(self, of_the_open_power: Floats) -> Floats:
        return self.detected(of_the_open_power) / self.detected(np.ones(1))

    def _shaper(self, known: FilterParameters, grid: Grid, ports: tuple[int, ...]) -> Shaper:
        laser_ghz = self.laser_ghz + self.parameters.laser_offset_ghz + known.offset_ghz
        return Shaper(known, grid, ports, laser_ghz - grid.laser_ghz, int(self.lines[-1]))


def amplifier_gain(load: Floats, saturation: float, reserve_db: float) -> Floats:
    """Returns an optical amplifier's gain at this input power. Both are 1 with the input filter open."""
    return np.asarray(1 / np.maximum(1 + saturation * (load - 1), 10 ** (-reserve_db / 10)))


@lru_cache(maxsize=512)  # most steps of a fit leave the modulators as they are
def _fourier_series(
    samples: int,
    residual_am: float,
    depth: float,
    epsilon: float,
    phi_rad: float,
    delay_rad: float,
    carving: tuple[float, float, float] = (0.0, 0.0, 0.0),
) -> Complexes:
    """A modulator's field on each order, with negative orders counted from the end.

    `carving` is the bias, the swing and the RF phase of an intensity modulator ahead of it.
    """
    t = np.arange(samples) * (math.tau / samples) + delay_rad
    bias_rad, swing_rad, ahead_rad = carving
    amplitude = np.cos((bias_rad + swing_rad * np.cos(t + ahead_rad)) / 2)
    amplitude /= math.sqrt(amplitude @ amplitude / samples)  # its mean loss is part of the photodiodes' gains
    amplitude *= 1 + residual_am * np.cos(t)
    return np.fft.ifft(amplitude * np.exp(1j * depth * (np.cos(t) + epsilon * np.cos(2 * t + phi_rad))))


def _power(fields: Fields, transfer: Complexes) -> Floats:
    if np.isrealobj(fields):  # the paper's encoding, at half the cost
        parts = (fields @ np.ascontiguousarray(transfer).view(np.float64)) ** 2
    else:
        parts = np.ascontiguousarray(fields @ transfer).view(np.float64) ** 2
    return np.asarray(parts[..., ::2] + parts[..., 1::2])
