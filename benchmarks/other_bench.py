"""Other labs' benches, SIMULATED, with physics that is written apart from labelm's model and its twins.

The light goes: laser, PM1, input filter, an optional amplifier, fibre, PM2, readout filter, photodiodes.
Some effects are here because labelm's model lacks them. Do not share code with it.

    with using(properties, seed):
        summary = run(plan("iris", properties.told))
"""

import math
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from unittest import mock

import numpy as np
from scipy.special import erf

from labelm.clock import Clock
from labelm_drivers import FilterLimits, Identity, Photodiodes, Profile, RFGenerator, WaveShaper

LINES = np.arange(-31, 32)  # at the deepest modulation, the lines beyond hold under 1e-12 of the light
READ_S = 0.02
POWER_DBM = -5.0  # the generator's level at which the depths hold: the default of a config

_BAND_GHZ = (191_250, 196_275)
_RF_PHASE = np.arange(128) * math.tau / 128
_TO_TIME = np.exp(-1j * np.outer(LINES, _RF_PHASE))
_TO_LINES = _TO_TIME.conj().T / len(_RF_PHASE)
_RAD_PER_M_GHZ2 = -21.7e-9 * math.tau**2 / 2  # standard fibre, whose β2 is −21.7 ps²/km
_ETALON_GHZ_PER_K = -1.3  # the fringes of fused silica
_MOST_EXTRA_GAIN = 10.0  # an optical amplifier that holds its output runs out of gain
_MOST_DRIVE_DB = 6.0  # the RF amplifiers give no more than this above their usual level
_LATE_S = 0.6  # a late upload has not begun to act when the usual wait is over
_GAINS = np.array([1.0, 0.87, 1.09, 0.93])
_ROOM_TICK_S = 0.25  # in this time the room moves a depth by 1e-4 dB at most, and θ by 5e-5 rad
_LASER_GRAIN_GHZ = 0.002  # this moves a notch's reading by under 1e-4


@dataclass(frozen=True)
class Etalon:
    """Two stray reflections. `echo` is the share of the field that comes round again."""

    echo: float
    period_ghz: float
    phase_rad: float = 0.0


@dataclass(frozen=True)
class Properties:
    """The truth about a bench. The defaults are the parts of labelm's ordinary room."""

    frequency_ghz: float = 16.9686
    laser_thz: float = 193.4145
    ports: tuple[int, ...] = (1, 2)

    m1: float = 7.87
    m2: float = 2.18
    theta_rad: float = 0.0
    epsilon: float = 0.0471
    phi_rad: float = 1.31
    epsilon2: float = 0.015
    phi2_rad: float = 0.0
    compression1: float = 0.3
    compression2: float = 0.05
    residual_am: float = 0.01
    weak_axis: float = 0.0
    """The share of the light on the modulators' other axis, which has a third of the depth."""

    laser_offset_ghz: float = 0.0
    fibre_m: float = 12.0
    """The length between the modulators. It disperses; θ drifts as in any ordinary room."""
    phase_ripple_rad: float = 0.04
    etalon_before_pm2: Etalon | None = None
    etalon_after_pm2: Etalon | None = None
    amplifier_saturation: float = 0.0
    """Of an amplifier after the input filter: 0 is linear, 0.5 is half saturated and 1 holds its output."""
    broadband: float = 0.0
    """The share of that amplifier's output, with the input filter open, that is spread over the C band."""

    input_width_ghz: float = 12.0
    readout_width_ghz: float = 8.0
    input_offset_ghz: float = 0.0
    readout_offset_ghz: float = 0.0
    reversed_phase: bool = False
    attenuation_error: float = 0.0
    """With 0.1, a filter gives 33 dB for 30."""
    attenuation_bend: float = 0.0
    """With 0 that error is the same share of every attenuation. With 1 the share grows from nothing."""
    rad_per_db: float = 0.0
    block_db: float = 50.0
    ripple_db: float = 0.1
    upload_scatter_db: float = 0.0
    """The r.m.s. by which each line's loss differs from one upload to the next, in each filter."""
    settle_s: float = 0.5
    late_uploads: float = 0.0
    """The share of the readout filter's uploads that are not yet in force when they are read."""

    light_v: float = 2.0
    """What the first photodiode reads with both filters open."""
    dark_v: tuple[float, ...] = (0.004, -0.003, 0.006, 0.002)
    rail_v: float = 5.0
    droop: float = 0.005
    """The share of its gain that a photodiode has lost at full light."""
    noise: float = 0.001
    """The r.m.s. of one reading, as a share of it."""
    noise_floor_v: float = 2e-5
    daq_step_v: float = 0.0
    """One step of the converter, which also has half a step of noise."""
    spikes: float = 0.0
    """The share of the readings in which one photodiode gains 5 to 40 % of the full comb."""

    room: float = 1.0
    """The size of every change with time: 1 is an ordinary room, and 0 a still one."""

    @property
    def told(self) -> dict[str, object]:
        """The only settings that a config is given."""
        return {
            "bench.rf.frequency_ghz": self.frequency_ghz,
            "bench.laser_thz": self.laser_thz,
            "bench.readout_filter.ports": list(self.ports),
        }


@dataclass(frozen=True)
class Fault:
    """What is wrong with a bench at one moment. The default is nothing."""

    light: float = 1.0
    """The share of the laser's power that is left."""
    pm1_db: float = 0.0
    pm2_db: float = 0.0
    theta_rad: float = 0.0
    laser_ghz: float = 0.0
    swapped_photodiodes: bool = False
    clips_at: float = math.inf
    """Readings go no higher than this share of `light_v`, and the driver does not notice."""


NO_FAULT = Fault()
BROKEN = {
    "no light": Fault(light=0.0),
    "no RF on PM1": Fault(pm1_db=-math.inf),
    "no RF on PM2": Fault(pm2_db=-math.inf),
    "no RF": Fault(pm1_db=-math.inf, pm2_db=-math.inf),
    "swapped photodiodes": Fault(swapped_photodiodes=True),
    "clipping": Fault(clips_at=0.6),
}

_TWELVE_BITS_V = 20 / 2**12
_FLAWS = {
    "plain": {},
    "wide filters": {"input_width_ghz": 20.0, "readout_width_ghz": 10.0},
    "1 % noise": {"noise": 0.01},
    "3 % noise": {"noise": 0.03},
    "12-bit DAQ": {"daq_step_v": _TWELVE_BITS_V, "light_v": 1.0},
    "half-saturated EDFA": {"amplifier_saturation": 0.5, "broadband": 0.01},
    "constant-power EDFA": {"amplifier_saturation": 1.0, "broadband": 0.03},
    "weak axis": {"weak_axis": 0.05},
    "data-sheet filters": {
        "attenuation_error": 0.1,
        "rad_per_db": 0.02,
        "block_db": 35.0,
        "upload_scatter_db": 0.05,
    },
    "a little of each": {
        "input_width_ghz": 16.0,
        "readout_width_ghz": 9.0,
        "noise": 0.003,
        "daq_step_v": 20 / 2**16,
        "amplifier_saturation": 0.2,
        "broadband": 0.005,
        "weak_axis": 0.02,
        "attenuation_error": 0.03,
        "rad_per_db": 0.005,
        "block_db": 40.0,
        "upload_scatter_db": 0.01,
    },
    "spikes": {"spikes": 1 / 300},
    "late uploads": {"late_uploads": 1 / 100},
}


def _on_a_first_day(number: int, flaws: dict[str, float]) -> Properties:
    """Returns the paper's bench with these flaws, its depths 2 to 5 % off, and any θ."""
    rng = np.random.default_rng([number, *b"first day"])
    off = rng.uniform(0.02, 0.05, 2) * rng.choice([-1, 1], 2)
    paper = Properties(**flaws)
    return replace(
        paper,
        m1=paper.m1 * float(1 + off[0]),
        m2=paper.m2 * float(1 + off[1]),
        theta_rad=rng.uniform(-math.pi, math.pi),
    )


DESIGN_BENCHES: dict[str, Properties] = {
    name: _on_a_first_day(number, flaws) for number, (name, flaws) in enumerate(_FLAWS.items())
}


def random_bench(seed: int) -> Properties:
    """Returns a bench that has each flaw by chance, at any size up to that of the design's benches."""
    rng = np.random.default_rng([seed, *b"random bench"])

    def sometimes(chance: float, **flaw: object) -> dict[str, object]:
        return flaw if rng.random() < chance else {}

    def angle() -> float:
        return rng.uniform(-math.pi, math.pi)

    def etalon() -> Etalon:
        return Etalon(rng.uniform(0.005, 0.03), rng.uniform(25, 250), angle())  # 0.1 to 0.5 dB of fringes

    frequency_ghz = round(rng.uniform(14, 20), 4)
    light_v = rng.uniform(1, 4)
    return Properties(
        frequency_ghz=frequency_ghz,
        laser_thz=round(rng.uniform(192.5, 195), 4),
        ports=[(1, 2), (1, 2), (1, 2), (1, 2, 3), (1, 2, 3, 4)][rng.integers(5)],
        m1=rng.uniform(4, 10),
        m2=rng.uniform(1.2, 3),
        theta_rad=angle(),
        epsilon=rng.uniform(0, 0.08),
        phi_rad=angle(),
        epsilon2=rng.uniform(0, 0.03),
        phi2_rad=angle(),
        compression1=rng.uniform(0.05, 0.5),
        compression2=rng.uniform(0, 0.2),
        residual_am=rng.uniform(-0.02, 0.02),
        laser_offset_ghz=rng.uniform(-1.5, 1.5),
        input_offset_ghz=rng.uniform(-1, 1),
        readout_offset_ghz=rng.uniform(-1, 1),
        input_width_ghz=rng.uniform(10, 20),
        readout_width_ghz=rng.uniform(7, 10),
        reversed_phase=bool(rng.integers(2)),
        settle_s=rng.uniform(0.3, 0.5),
        light_v=light_v,
        dark_v=tuple(rng.normal(0, 0.01, 4).tolist()),
        noise_floor_v=10 ** rng.uniform(-5, -3.7),
        **sometimes(0.5, noise=0.001 * 30 ** rng.random()),
        **sometimes(0.3, daq_step_v=20 / 2 ** int(rng.choice([12, 14, 16]))),
        **sometimes(0.4, amplifier_saturation=rng.uniform(0.1, 1), broadband=rng.uniform(0.002, 0.03)),
        **sometimes(0.5, weak_axis=rng.uniform(0.005, 0.05)),
        **sometimes(
            0.6,
            attenuation_error=rng.uniform(-0.1, 0.1),
            attenuation_bend=rng.random(),
            rad_per_db=rng.uniform(-0.02, 0.02),
            block_db=rng.uniform(35, 50),
            upload_scatter_db=0.005 * 10 ** rng.random(),
        ),
        **sometimes(0.3, etalon_before_pm2=etalon()),
        **sometimes(0.3, etalon_after_pm2=etalon()),
        **sometimes(0.3, droop=rng.uniform(0.01, 0.05)),
        **sometimes(0.25, fibre_m=rng.uniform(25, 100)),
    )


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


class OtherBench:
    """Four simulated instruments on one light path. `seed` fixes the parts, and `day` the room and noise.

    `fault` is a `Fault`, or a function of this bench that gives one for each reading. It may be changed.
    """

    def __init__(
        self,
        properties: Properties,
        clock: Clock,
        seed: int = 0,
        *,
        day: int = 0,
        max_power_dbm: float = 100.0,
        fault: "Fault | Callable[[OtherBench], Fault]" = NO_FAULT,
    ) -> None:
        self.properties = properties
        self.clock = clock
        self.fault = fault
        self.readings = 0
        self.settles = 0
        """How many readings have followed a wait."""
        parts = np.random.default_rng([seed, *b"parts"])
        weather = np.random.default_rng([seed, day, *b"room"])
        noises = np.random.default_rng([seed, day, int(clock.now_s()), *b"noise"]).spawn(3)
        self.room = Room(properties.room, clock.now_s(), weather)
        self.rf = Generator(self.room, clock, properties.frequency_ghz, max_power_dbm)
        self.input_filter = Shaper(
            properties,
            clock,
            port_count=1,
            ports=(1,),
            width_ghz=properties.input_width_ghz,
            offset_ghz=properties.input_offset_ghz,
            parts=parts,
            scatter=noises[0],
        )
        self.readout_filter = Shaper(
            properties,
            clock,
            port_count=4,
            ports=properties.ports,
            width_ghz=properties.readout_width_ghz,
            offset_ghz=properties.readout_offset_ghz,
            parts=parts,
            scatter=noises[1],
            late_uploads=properties.late_uploads,
        )
        self.photodiodes = Detectors(self, len(properties.ports), noises[2])

        self._phase_ripple_rad = parts.normal(0, properties.phase_ripple_rad, len(LINES))
        axes = 2 if properties.weak_axis else 1
        self._axis_shares = np.array([1 - properties.weak_axis, properties.weak_axis])[:axes]
        self._axis_depths = np.array([[1], [1 / 3]])[:axes]
        self._paths = lru_cache(maxsize=1)(self._paths_of)
        self._at_ports = lru_cache(maxsize=1)(self._at_ports_of)

    def power(self, fault: Fault = NO_FAULT) -> np.ndarray:
        """Returns the light at each photodiode now, as a share of that with both filters open."""
        truth = self.properties
        rf = self.rf
        now_s = self.clock.now_s()
        drive_db = min(rf.power_dbm - POWER_DBM, _MOST_DRIVE_DB) if rf.on else -math.inf
        comb, into_amplifier, broadband = self._at_ports(
            self.room.drift(now_s, rf.on),
            fault,
            drive_db,
            rf.frequency_ghz,
            self.input_filter._state(now_s),
            self.readout_filter._state(now_s),
        )
        laser = (1 - truth.broadband) * self.room.brightness(now_s) * fault.light
        load = laser * into_amplifier + truth.broadband
        gain = 1 / max(1 + truth.amplifier_saturation * (load - 1), 1 / _MOST_EXTRA_GAIN)
        return comb * (gain * laser) + broadband * (gain * truth.broadband)

    def _at_ports_of(
        self,
        drift: Drift,
        fault: Fault,
        drive_db: float,
        spacing_ghz: float,
        input_state: tuple[int, float],
        readout_state: tuple[int, float],
    ) -> tuple[np.ndarray, float, np.ndarray]:
        """Returns the comb's light at the ports and at the amplifier, and the ports' broadband shares."""
        truth = self.properties
        off_ghz = truth.laser_offset_ghz + drift.laser_ghz + fault.laser_ghz
        laser_ghz = 1000 * truth.laser_thz + round(off_ghz / _LASER_GRAIN_GHZ) * _LASER_GRAIN_GHZ
        fringes_ghz = round(off_ghz - _ETALON_GHZ_PER_K * drift.warmer_k, 3)
        before_pm2, after_pm2 = self._paths(fringes_ghz, spacing_ghz)
        drive1 = 10 ** ((drive_db * (1 - truth.compression1) + drift.pm1_db + fault.pm1_db) / 20)
        drive2 = 10 ** ((drive_db * (1 - truth.compression2) + drift.pm2_db + fault.pm2_db) / 20)
        theta_rad = truth.theta_rad + drift.theta_rad + fault.theta_rad

        written, _ = self.input_filter._passing(input_state[1], laser_ghz, spacing_ghz)
        gates, broadband = self.readout_filter._passing(readout_state[1], laser_ghz, spacing_ghz)
        pm1 = self._modulator(drive1, truth.m1, truth.epsilon, truth.phi_rad, _RF_PHASE)
        pm2 = self._modulator(drive2, truth.m2, truth.epsilon2, truth.phi2_rad, _RF_PHASE + theta_rad)
        encoded = (pm1 @ _TO_LINES) * written
        mixed = ((encoded * before_pm2) @ _TO_TIME * pm2) @ _TO_LINES
        light = self._axis_shares @ np.abs(mixed * after_pm2) ** 2
        into_amplifier = float((self._axis_shares @ np.abs(encoded) ** 2).sum())
        return np.abs(gates) ** 2 @ light, into_amplifier, broadband

    def _modulator(self, drive: float, depth: float, epsilon: float, phi: float, t: np.ndarray) -> np.ndarray:
        """Returns what a modulator multiplies the field by, axes × moments of one RF period."""
        fundamental = drive * self._axis_depths * np.cos(t)
        harmonic = drive * epsilon * self._axis_depths * np.cos(2 * t + phi)
        return (1 + self.properties.residual_am * fundamental) * np.exp(1j * depth * (fundamental + harmonic))

    def _paths_of(self, fringes_ghz: float, spacing_ghz: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the field transmission of the fibres before and after PM2, for each line."""
        truth = self.properties
        lines_ghz = LINES * spacing_ghz
        fibre = np.exp(1j * (_RAD_PER_M_GHZ2 * truth.fibre_m * lines_ghz**2 + self._phase_ripple_rad))
        before = _fringes(truth.etalon_before_pm2, lines_ghz + fringes_ghz)
        return fibre * before, _fringes(truth.etalon_after_pm2, lines_ghz + fringes_ghz)


def _fringes(etalon: Etalon | None, frequency_ghz: np.ndarray) -> np.ndarray:
    if etalon is None:
        return np.ones(len(frequency_ghz))
    round_trip_rad = math.tau * frequency_ghz / etalon.period_ghz + etalon.phase_rad
    return 1 / (1 - etalon.echo * np.exp(1j * round_trip_rad))


@contextmanager
def using(
    properties: Properties, seed: int = 0, fault: Fault | Callable[[OtherBench], Fault] = NO_FAULT
) -> Iterator[list[OtherBench]]:
    """Makes labelm's dry runs meet this bench, and gives a list that gains the bench of each run.

    The photodiodes are on the ports that the config names. The config's seed picks the day.
    """
    made: list[OtherBench] = []

    def make(config, clock: Clock, day: int = 0) -> OtherBench:
        wired = replace(properties, ports=tuple(config.readout_filter.ports))
        limit = {} if config.rf.max_power_dbm is None else {"max_power_dbm": config.rf.max_power_dbm}
        made.append(OtherBench(wired, clock, seed, day=day, fault=fault, **limit))
        return made[-1]

    with mock.patch("labelm.acquisition.instruments.SimulatedBench", make):
        yield made
