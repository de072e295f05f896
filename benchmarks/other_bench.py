"""Other labs' benches, SIMULATED, with physics that is written apart from labelm's model and its twins.

The light goes: laser, an optional intensity modulator, PM1, input filter, an optional amplifier, fibre, PM2,
readout filter, photodiodes. Some effects are here because labelm's model lacks them.
Do not share code with it.

    with using(properties, seed):
        summary = run(plan("iris", properties.told))
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from unittest import mock

import numpy as np
from other_instruments import LINES, POWER_DBM, Detectors, Generator, Shaper
from other_properties import (
    BEYOND_THE_MODEL,
    BROKEN,
    DESIGN_BENCHES,
    NO_FAULT,
    OTHER_COMBS,
    Etalon,
    Fault,
    MachZehnder,
    Properties,
    random_bench,
)
from other_room import Drift, Room

from labelm.clock import Clock

__all__ = [
    "BEYOND_THE_MODEL",
    "BROKEN",
    "DESIGN_BENCHES",
    "NO_FAULT",
    "OTHER_COMBS",
    "POWER_DBM",
    "Etalon",
    "Fault",
    "MachZehnder",
    "OtherBench",
    "Properties",
    "Shaper",
    "random_bench",
    "using",
]

_RF_PHASE = np.arange(128) * math.tau / 128
_TO_TIME = np.exp(-1j * np.outer(LINES, _RF_PHASE))
_TO_LINES = _TO_TIME.conj().T / len(_RF_PHASE)
_RAD_PER_M_GHZ2 = -21.7e-9 * math.tau**2 / 2  # standard fibre, whose β2 is −21.7 ps²/km
_ETALON_GHZ_PER_K = -1.3  # the fringes of fused silica
_MOST_DRIVE_DB = 6.0  # the RF amplifiers give no more than this above their usual level
_LASER_GRAIN_GHZ = 0.002  # this moves a notch's reading by under 1e-4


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
        shares = np.array(
            [1 - properties.weak_axis - properties.unmodulated, properties.weak_axis, properties.unmodulated]
        )
        self._axis_shares = shares[shares > 0]
        self._axis_depths = np.array([[1], [1 / 3], [0]])[shares > 0]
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
        gain = 1 / max(1 + truth.amplifier_saturation * (load - 1), 1 / truth.most_extra_gain)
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
        if truth.mach_zehnder:
            pm1 = pm1 * self._two_arms(drive1, truth.mach_zehnder)
        encoded = (_soliton(truth.soliton_lines) if truth.soliton_lines else pm1 @ _TO_LINES) * written
        into_pm2 = (encoded * before_pm2) @ _TO_TIME
        if truth.kerr_rad:
            into_pm2 = into_pm2 * np.exp(1j * truth.kerr_rad * np.abs(into_pm2) ** 2)
        mixed = (into_pm2 * pm2) @ _TO_LINES
        light = self._axis_shares @ np.abs(mixed * after_pm2) ** 2
        into_amplifier = float((self._axis_shares @ np.abs(encoded) ** 2).sum())
        return np.abs(gates) ** 2 @ light, into_amplifier, broadband

    def _modulator(self, drive: float, depth: float, epsilon: float, phi: float, t: np.ndarray) -> np.ndarray:
        """Returns what a modulator multiplies the field by, axes × moments of one RF period."""
        fundamental = drive * self._axis_depths * np.cos(t)
        harmonic = drive * epsilon * self._axis_depths * np.cos(2 * t + phi)
        return (1 + self.properties.residual_am * fundamental) * np.exp(1j * depth * (fundamental + harmonic))

    def _two_arms(self, drive: float, modulator: MachZehnder) -> np.ndarray:
        """Returns the sum of the fields of two arms in push-pull, over that at quadrature."""
        swing_rad = drive * self._axis_depths * modulator.swing_rad
        apart_rad = modulator.bias_rad + swing_rad * np.cos(_RF_PHASE + modulator.ahead_rad)
        return (np.exp(0.5j * apart_rad) + np.exp(-0.5j * apart_rad)) / math.sqrt(2)

    def _paths_of(self, fringes_ghz: float, spacing_ghz: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the field transmission of the fibres before and after PM2, for each line."""
        truth = self.properties
        lines_ghz = LINES * spacing_ghz
        fibre = np.exp(1j * (_RAD_PER_M_GHZ2 * truth.fibre_m * lines_ghz**2 + self._phase_ripple_rad))
        before = _fringes(truth.etalon_before_pm2, lines_ghz + fringes_ghz)
        return fibre * before, _fringes(truth.etalon_after_pm2, lines_ghz + fringes_ghz)


def _soliton(width_lines: float) -> np.ndarray:
    field = 1 / np.cosh(LINES / width_lines)
    return field[None] / np.linalg.norm(field)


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
