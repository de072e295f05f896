"""The light that all twins share: what reaches each port, given their settings and the time."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from labelm.arrays import Floats
from labelm.clock import Clock
from labelm.config import FILTERS, BenchConfig, FilterModel
from labelm.optics import Fields, Model
from labelm.optics.shaper import Shaper
from labelm.twins.room import Room
from labelm_drivers import FilterLimits, Profile

C_BAND_GHZ = (191_250, 196_275)
_RIPPLED_LINES = 257
_MOST_DRIVE_DB = 20.0  # the amplifiers give no more than this above the level in the config


def true_optics(bench: BenchConfig, seed: int) -> tuple[Model, np.random.Generator]:
    """The twins' optics at rest, with the ripple that `seed` draws, and the rest of that random stream."""
    bench = bench.as_simulated()
    model = bench.model.effective()
    rng = np.random.default_rng([seed if bench.model.ripple_seed is None else bench.model.ripple_seed, 7])
    drawn: dict[str, object] = {}
    for role, ports in zip(FILTERS, ((1,), bench.readout_filter.ports), strict=True):
        known: FilterModel = getattr(model, role)
        ripple_db = rng.normal(0, known.ripple_db, (4, _RIPPLED_LINES))[np.array(ports) - 1]
        drawn[role] = known.model_copy(update={"line_loss_db": known.line_loss_db or ripple_db})
    if model.line_phase_rad is None and model.phase_ripple_rad:
        drawn["line_phase_rad"] = rng.normal(0, model.phase_ripple_rad, _RIPPLED_LINES)
    return bench.at_level(model.model_copy(update=drawn)), rng


class Glass:
    """Inside a simulated WaveShaper: it holds a profile, and takes time to move to the next."""

    def __init__(self, laser_ghz: float, port_count: int, settle_ms: float) -> None:
        start_ghz, stop_ghz = C_BAND_GHZ
        if not start_ghz < laser_ghz < stop_ghz:  # a unit for that laser's band
            start_ghz, stop_ghz = round(laser_ghz) - 2500, round(laser_ghz) + 2500
        self.limits = FilterLimits(start_ghz, stop_ghz, port_count)
        self.profile = self._before = Profile.blocked(self.limits)
        self._settle_s, self._loaded_s = settle_ms / 1000, -math.inf

    def load(self, profile: Profile, now_s: float) -> None:
        if len(profile.port) != len(self.profile.port) or profile.start_ghz != self.profile.start_ghz:
            profile = profile.over(self.profile)  # what an upload leaves out keeps its setting
        self._before, self.profile, self._loaded_s = self.profile, profile, now_s

    def at(self, now_s: float) -> tuple[Any, ...]:
        """The profile. While the glass moves, also the one before it and the share of the way left."""
        left_s = self._loaded_s + self._settle_s - now_s
        return (self.profile, self._before, left_s / self._settle_s) if left_s > 1e-6 else (self.profile,)


class Light:
    """`laser_on`, `pulled_ports`, `room` and its time are there to be changed, as a hand would."""

    def __init__(self, bench: BenchConfig, clock: Clock, seed: int) -> None:
        model = bench.as_simulated().model.effective()
        self.model = model
        self.clock = clock
        self.room_time_s = clock.now_s
        self.ports = bench.readout_filter.ports
        self.laser_on = True
        self.pulled_ports: set[int] = set()
        self.early_reads = 0
        self.rf_on = False
        self.rf_frequency_ghz = bench.rf.frequency_ghz
        self.rf_power_dbm = self._nominal_dbm = bench.rf.power_dbm
        self._at_rest, rng = true_optics(bench, seed)
        self.room = Room(model, rng)
        laser_ghz = bench.laser_thz * 1000 + model.laser_offset_ghz
        self.input_filter, self.readout_filter = (
            Glass(laser_ghz, port_count, stated.settle_ms if known.settle_ms is None else known.settle_ms)
            for port_count, stated, known in (
                (1, bench.input_filter, model.input_filter),
                (4, bench.readout_filter, model.readout_filter),
            )
        )
        self.loss = 10 ** (
            -(model.input_filter.insertion_loss_db + model.readout_filter.insertion_loss_db) / 10
        )
        self._optics = lru_cache(maxsize=2)(self._optics_uncached)
        self._hidden = lru_cache(maxsize=2)(self._hidden_uncached)
        self._gates = lru_cache(maxsize=64)(self._gates_uncached)

    def power(self) -> Floats:
        """The light at each port in use, for a laser of mean power 1."""
        now_s = self.clock.now_s()
        drift, brightness = self.room.at(self.room_time_s(), self.rf_on)
        drive_db = min(self.rf_power_dbm - self._nominal_dbm, _MOST_DRIVE_DB) if self.rf_on else -math.inf
        optics = self._optics(drive_db, drift, self.rf_frequency_ghz)
        first, second = self.input_filter.at(now_s), self.readout_filter.at(now_s)
        self.early_reads += len(first) + len(second) > 2
        power = self._gates(optics, *second) @ self._hidden(optics, *first)
        if self.pulled_ports:
            power *= [port not in self.pulled_ports for port in self.ports]
        return optics.detected(power * (brightness * self.laser_on)) * self.loss

    def _optics_uncached(self, drive_db: float, drift: tuple[float, ...], spacing_ghz: float) -> Model:
        rest = self._at_rest
        grids = {
            name: replace(getattr(rest, name), spacing_ghz=spacing_ghz)
            for name in ("input_grid", "readout_grid")
        }
        return replace(rest, **grids).louder(drive_db).moved(drift)

    def _hidden_uncached(self, optics: Model, *glass: Any) -> Floats:
        return optics.light(_passed(optics.input_filter, *glass)[0])

    def _gates_uncached(self, optics: Model, *glass: Any) -> Floats:
        return np.abs(_passed(optics.readout_filter, *glass)) ** 2


def _passed(shaper: Shaper, profile: Profile, before: Profile | None = None, way_left: float = 0) -> Fields:
    after = shaper.passing_profile(profile)
    return after + (shaper.passing_profile(before) - after) * way_left if before else after
