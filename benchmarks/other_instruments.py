"""The SIMULATED generator, filters and photodiodes of another lab."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from other_properties import Properties
from other_room import Room
from scipy.special import erf

from labelm.clock import Clock
from labelm_drivers import FilterLimits, Identity, Photodiodes, Profile, RFGenerator, WaveShaper

if TYPE_CHECKING:
    from other_bench import OtherBench

LINES = np.arange(-31, 32)  # at the deepest modulation, the lines beyond hold under 1e-12 of the light
READ_S = 0.02
POWER_DBM = -5.0  # the generator's level at which the depths hold: the default of a config

_BAND_GHZ = (191_250, 196_275)
_LATE_S = 0.6  # a late upload has not begun to act when the usual wait is over
_GAINS = np.array([1.0, 0.87, 1.09, 0.93])


class _Simulated:
    simulated = True

    def connect(self) -> Identity:
        return Identity("another lab", f"simulated {type(self).__name__}", serial="")

    def close(self) -> None:
        pass


class Generator(_Simulated, RFGenerator):
    def __init__(self, room: Room, clock: Clock, frequency_ghz: float, max_power_dbm: float) -> None:
        super().__init__(max_power_dbm=max_power_dbm)
        self.on = False
        self.frequency_ghz = frequency_ghz
        self.power_dbm = POWER_DBM
        self._room = room
        self._clock = clock

    def is_on(self) -> bool:
        return self.on

    def settings(self) -> dict[str, object]:
        return {"frequency_ghz": self.frequency_ghz, "power_dbm": self.power_dbm}

    def _configure(self, frequency_ghz: float, power_dbm: float) -> None:
        self.frequency_ghz = frequency_ghz
        self.power_dbm = power_dbm

    def _change_level(self, frequency_ghz: float, power_dbm: float) -> None:
        self.power_dbm = power_dbm

    def _set_output(self, on: bool) -> None:
        self._room.warm(self._clock.now_s(), self.on)
        self.on = on


@lru_cache(maxsize=16)
def _spot(laser_ghz: float, spacing_ghz: float, width_ghz: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows of a profile that each line's Gaussian spot falls on, and its share on each."""
    centres = (laser_ghz - _BAND_GHZ[0] + LINES * spacing_ghz)[:, None]
    reach = math.ceil(2 * width_ghz) + 1  # all but 3e-6 of the spot
    rows = np.rint(centres).astype(int) + np.arange(-reach, reach + 2)
    shares = np.diff(erf((rows - 0.5 - centres) * 2 * math.sqrt(math.log(2)) / width_ghz))
    shares /= shares.sum(axis=1, keepdims=True)
    return np.clip(rows[:, :-1], 0, _BAND_GHZ[1] - _BAND_GHZ[0] - 1), shares


class Shaper(_Simulated, WaveShaper):
    """A programmable filter. `ports` are those that have a fibre."""

    def __init__(
        self,
        truth: Properties,
        clock: Clock,
        *,
        port_count: int,
        ports: tuple[int, ...],
        width_ghz: float,
        offset_ghz: float,
        parts: np.random.Generator,
        scatter: np.random.Generator,
        late_uploads: float = 0.0,
    ) -> None:
        self.uploads = 0
        self._late_uploads = late_uploads
        self._truth = truth
        self._clock = clock
        self._limits = FilterLimits(*_BAND_GHZ, port_count)
        self._ports = np.array(ports)
        self._width_ghz = width_ghz
        self._offset_ghz = offset_ghz
        self._scatter = scatter
        self._ripple = 10 ** (parts.normal(0, truth.ripple_db / 20, (4, len(LINES)))[self._ports - 1])
        self._loss = self._ripple
        self._profile = Profile.blocked(self._limits)
        self._before = self._profile
        self._settled_s = -math.inf
        self._bands = lru_cache(maxsize=64)(self._bands_of)
        self._blurred = lru_cache(maxsize=64)(self._blurred_of)

    @property
    def limits(self) -> FilterLimits:
        return self._limits

    def _upload(self, profile: Profile) -> None:
        if (profile.start_ghz, profile.stop_ghz) != _BAND_GHZ:
            profile = profile.over(self._profile)
        self._before = self._profile
        self._profile = profile
        self._settled_s = self._clock.now_s() + self._truth.settle_s
        self.uploads += 1
        if self._late_uploads and self._scatter.random() < self._late_uploads:
            self._settled_s += _LATE_S
        if self._truth.upload_scatter_db:
            scatter_db = self._scatter.normal(0, self._truth.upload_scatter_db, self._ripple.shape)
            self._loss = self._ripple * 10 ** (scatter_db / 20)

    def _state(self, now_s: float) -> tuple[int, float]:
        """Returns the count of uploads, and the share of the way to the last that is still to go."""
        left_s = self._settled_s - now_s
        return self.uploads, min(left_s / self._truth.settle_s, 1.0) if left_s > 1e-6 else 0.0

    def _passing(self, way_left: float, laser_ghz: float, spacing_ghz: float) -> tuple[np.ndarray, ...]:
        """Returns the field transmission, ports × lines, and each port's share of broadband light."""
        fields = self._blurred(self._profile, laser_ghz, spacing_ghz)
        broadband = self._bands(self._profile)[2]
        if way_left:
            fields = fields + way_left * (self._blurred(self._before, laser_ghz, spacing_ghz) - fields)
            broadband = broadband + way_left * (self._bands(self._before)[2] - broadband)
        return fields * self._loss, broadband

    def _bands_of(self, profile: Profile) -> tuple[np.ndarray, ...]:
        """Returns the widths of the bands of equal rows, their fields at each port, and the mean power."""
        truth = self._truth
        differs = profile.port[1:] != profile.port[:-1]
        differs |= profile.attenuation_db[1:] != profile.attenuation_db[:-1]
        differs |= profile.phase_rad[1:] != profile.phase_rad[:-1]
        edges = np.concatenate([[0], differs.nonzero()[0] + 1, [len(profile.port)]])
        firsts = edges[:-1]
        widths = edges[1:] - firsts

        asked_db = np.rint(profile.attenuation_db[firsts] * 100) / 100  # a unit's step is 0.01 dB
        error = truth.attenuation_error * (1 + truth.attenuation_bend * (asked_db / 30 - 1))
        made_db = np.minimum(asked_db * (1 + error), truth.block_db)
        phase_rad = profile.phase_rad[firsts] * (-1 if truth.reversed_phase else 1)
        made = np.exp(made_db * (-math.log(10) / 20) + 1j * (phase_rad + truth.rad_per_db * made_db))
        is_sent = (profile.port[firsts] == self._ports[:, None]) & (asked_db <= 40)  # more is a block
        fields = np.where(is_sent, made, 10 ** (-truth.block_db / 20))
        return widths, fields, np.abs(fields) ** 2 @ widths / len(profile.port)

    def _blurred_of(self, profile: Profile, laser_ghz: float, spacing_ghz: float) -> np.ndarray:
        widths, fields, _ = self._bands(profile)
        rows, shares = _spot(laser_ghz + self._offset_ghz, spacing_ghz, self._width_ghz)
        under_spots = fields.repeat(widths, axis=1).take(rows, axis=1)
        parts = shares[:, None] @ under_spots.view(float).reshape(*under_spots.shape, 2)
        return parts.view(complex)[..., 0, 0]


class Detectors(_Simulated, Photodiodes):
    integration_s = READ_S
    full_scale = 10.0

    def __init__(self, bench: "OtherBench", count: int, rng: np.random.Generator) -> None:
        truth = bench.properties
        self._bench = bench
        self._count = count
        self._read_until_s = -math.inf
        self._rng = rng
        self._gains_v = truth.light_v * _GAINS[:count]
        self._dark_v = np.array(truth.dark_v[:count])
        self._floor_v = math.hypot(truth.noise_floor_v, truth.daq_step_v / 2)

    @property
    def channel_count(self) -> int:
        return self._count

    def _acquire(self) -> np.ndarray:
        bench = self._bench
        truth = bench.properties
        if bench.clock.now_s() > self._read_until_s:
            bench.settles += 1
        fault = bench.fault(bench) if callable(bench.fault) else bench.fault
        power = bench.power(fault)
        draws = self._rng.standard_normal((2, self._count))
        volts = self._gains_v * power * (1 - truth.droop * power) * (1 + truth.noise * draws[0])
        volts += self._dark_v + self._floor_v * draws[1]
        if truth.spikes and self._rng.random() < truth.spikes:
            volts[self._rng.integers(self._count)] += truth.light_v * self._rng.uniform(0.05, 0.4)
        volts = np.minimum(volts, min(truth.rail_v, fault.clips_at * truth.light_v))
        if truth.daq_step_v:
            volts = np.rint(volts / truth.daq_step_v) * truth.daq_step_v
        bench.readings += 1
        bench.clock.sleep_until(bench.clock.now_s() + READ_S)
        self._read_until_s = bench.clock.now_s()
        return volts[::-1] if fault.swapped_photodiodes else volts
