"""The one optical model that all twins share: what reaches each port, given their settings and the time."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from labelm.arrays import Floats
from labelm.clock import Clock
from labelm.config import BenchConfig
from labelm.optics import Modulation
from labelm.twins.filter_optics import FilterOptics

# The amplifiers give no more than this above the level in the config.
_MOST_DRIVE_DB = 20.0


class Light:
    """`laser_on` and `pulled_ports` are there to be changed, as a hand at the bench would."""

    def __init__(self, bench: BenchConfig, clock: Clock, seed: int) -> None:
        self.model = bench.model.effective()
        self.clock = clock
        self.ports = bench.readout_filter.ports
        self.laser_on = True
        self.pulled_ports: set[int] = set()
        self.early_reads = 0
        self.rf_on = False
        self.rf_frequency_ghz = bench.rf.frequency_ghz
        self.rf_power_dbm = bench.rf.power_dbm
        rng = np.random.default_rng([seed if bench.model.ripple_seed is None else bench.model.ripple_seed, 7])
        self.input_filter = FilterOptics(bench, bench.input_filter, self.model.input_filter, (1,), rng)
        self.readout_filter = FilterOptics(
            bench, bench.readout_filter, self.model.readout_filter, self.ports, rng
        )
        self._drift_phase_rad = rng.uniform(0, 2 * math.pi)
        self._nominal, self._nominal_dbm = bench.modulation, bench.rf.power_dbm

    def power(self) -> Floats:
        """The light at each port in use, for a laser of mean power 1."""
        now_s = self.clock.now_s()
        self.early_reads += not (
            self.input_filter.is_settled(now_s) and self.readout_filter.is_settled(now_s)
        )
        modulation = self._modulation(now_s)
        where = (int(modulation.lines[-1]), self.rf_frequency_ghz, now_s)
        hidden = (modulation.comb * self.input_filter.field(*where)[0]) @ modulation.mixer
        power: Floats = self.readout_filter.field(*where) ** 2 @ (hidden.real**2 + hidden.imag**2)
        if self.pulled_ports:
            power *= [port not in self.pulled_ports for port in self.ports]
        phase_rad = 2 * math.pi * now_s / self.model.laser_drift_period_s + self._drift_phase_rad
        return power * (self.laser_on * (1 + self.model.laser_drift * math.sin(phase_rad)))

    def _modulation(self, now_s: float) -> Modulation:
        hours = now_s / 3600
        drive_db = self.rf_power_dbm - self._nominal_dbm + self.model.rf_drift_db_per_hour * hours
        # Drift moves in steps far below the noise, so that the Bessel sums can be kept between readings.
        return _driven(
            self._nominal,
            round(min(drive_db, _MOST_DRIVE_DB), 4) if self.rf_on else -math.inf,
            round(self.model.theta_drift_rad_per_hour * hours, 4),
        )


@lru_cache(maxsize=8)
def _driven(nominal: Modulation, drive_db: float, theta_change_rad: float) -> Modulation:
    return replace(nominal.louder(drive_db), theta_rad=nominal.theta_rad + theta_change_rad)
