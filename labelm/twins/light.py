"""The light that all twins share: what reaches each port, given their settings and the time."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from labelm.arrays import Floats
from labelm.clock import Clock
from labelm.config import FILTERS, BenchConfig, FilterConfig, FilterModel
from labelm.optics import Fields, Model
from labelm.optics.grid import band_around
from labelm.optics.shaper import Shaper
from labelm.twins.room import Room
from labelm_drivers import FilterLimits, Profile

_RIPPLED_LINES = 257  # more than the widest comb has
_READOUT_PORTS = 4  # ripple is drawn for all of them, so that a port's does not depend on which are in use
_PARTS_STREAM = 7  # the random stream of the ripple and the room
_ANALYSER_PORT_STREAM = 9  # that of the ripple on the way to the analyser
_SETTLED_S = 1e-6  # less time than this is only the clock's rounding
_MOST_DRIVE_DB = 20.0  # the amplifiers give no more than this above the level in the config


def true_optics(bench: BenchConfig, seed: int) -> tuple[Model, np.random.Generator]:
    """Returns the twins' optics at rest, with the ripple that `seed` draws, and the rest of that stream."""
    bench = bench.as_simulated()
    model = bench.model.effective()
    ripple_seed = seed if bench.model.ripple_seed is None else bench.model.ripple_seed
    rng = np.random.default_rng([ripple_seed, _PARTS_STREAM])
    drawn: dict[str, object] = {}
    for role, ports in zip(FILTERS, ((1,), bench.readout_filter.ports), strict=True):
        known: FilterModel = getattr(model, role)
        ripple_db = rng.normal(0, known.ripple_db, (_READOUT_PORTS, _RIPPLED_LINES))[np.array(ports) - 1]
        drawn[role] = known.model_copy(update={"line_loss_db": known.line_loss_db or ripple_db})
    if model.line_phase_rad is None and model.phase_ripple_rad:
        drawn["line_phase_rad"] = rng.normal(0, model.phase_ripple_rad, _RIPPLED_LINES)
    return bench.at_level(model.model_copy(update=drawn)), rng


class GlassState(NamedTuple):
    """What a filter's glass does at one moment."""

    profile: Profile
    before: Profile | None = None
    """The profile that it is still moving away from, if any."""
    way_left: float = 0.0
    """The share of that move that is yet to come."""


class Glass:
    """The inside of a simulated WaveShaper. It holds a profile, and takes time to move to the next."""

    def __init__(self, laser_ghz: float, port_count: int, settle_ms: float) -> None:
        self.limits = FilterLimits(*band_around(laser_ghz), port_count)
        self.profile = Profile.blocked(self.limits)
        self._before = self.profile
        self._settle_s = settle_ms / 1000
        self._loaded_s = -math.inf

    def load(self, profile: Profile, now_s: float) -> None:
        """Starts the move to this profile."""
        if len(profile.port) != len(self.profile.port) or profile.start_ghz != self.profile.start_ghz:
            profile = profile.over(self.profile)  # what an upload leaves out keeps its setting
        self._before = self.profile
        self.profile = profile
        self._loaded_s = now_s

    def at(self, now_s: float) -> GlassState:
        """Returns where the glass is at this time."""
        left_s = self._loaded_s + self._settle_s - now_s
        if left_s > _SETTLED_S:
            return GlassState(self.profile, self._before, left_s / self._settle_s)
        return GlassState(self.profile)


class Light:
    """The light on the simulated bench, from the laser to the photodiodes' fibres.

    `laser_on`, `pulled_ports`, `turned`, `room` and its time are there to be changed, as a hand would.
    """

    def __init__(self, bench: BenchConfig, clock: Clock, seed: int) -> None:
        model = bench.as_simulated().model.effective()
        self.model = model
        self.clock = clock
        self.room_time_s = clock.now_s
        self.ports = bench.readout_filter.ports
        self.laser_on = True
        self.pulled_ports: set[int] = set()
        self.turned: dict[str, float] = {}
        """Parameters of the model that have new values."""
        self.early_reads = 0
        self.rf_on = False
        self.rf_frequency_ghz = bench.rf.frequency_ghz
        self.rf_power_dbm = bench.rf.power_dbm
        self._nominal_dbm = bench.rf.power_dbm
        self._at_rest, rng = true_optics(bench, seed)
        self.room = Room(model, rng)
        laser_ghz = bench.laser_thz * 1000 + model.laser_offset_ghz
        self.input_filter = Glass(laser_ghz, 1, _settle_ms(bench.input_filter, model.input_filter))
        self.readout_filter = Glass(
            laser_ghz, _READOUT_PORTS, _settle_ms(bench.readout_filter, model.readout_filter)
        )
        loss_db = model.input_filter.insertion_loss_db + model.readout_filter.insertion_loss_db
        self.loss = 10 ** (-loss_db / 10)
        self._analyser_port = (
            bench.spectrometer.port if bench.spectrometer and bench.has_readout_filter else None
        )
        ripple_seed = seed if model.ripple_seed is None else model.ripple_seed
        ripple = np.random.default_rng([ripple_seed, _ANALYSER_PORT_STREAM])
        self._analyser_ripple_db = ripple.normal(0, model.readout_filter.ripple_db, (1, _RIPPLED_LINES))
        if not bench.has_readout_filter:
            loss_db = model.input_filter.insertion_loss_db
        self.open_w = 1e-3 * 10 ** (((bench.laser_power_dbm or 0.0) - loss_db) / 10)
        """What reaches the analyser through open filters, from a laser of laser_power_dbm or 1 mW."""
        self._analyser_gates = lru_cache(maxsize=2)(self._analyser_gates_uncached)
        # A row keeps its optics and its input filter while the same few dozen notches come round.
        self._optics = lru_cache(maxsize=2)(self._optics_uncached)
        self._hidden = lru_cache(maxsize=2)(self._hidden_uncached)
        self._gates = lru_cache(maxsize=64)(self._gates_uncached)

    def power(self) -> Floats:
        """Returns the light at each photodiode's port, for a laser of mean power 1."""
        optics, light, second = self._before_the_readout_filter()
        power = self._gates(optics, second) @ light
        if optics.parameters.broadband:
            power = self._with_broadband(power, optics, second)
        if self.pulled_ports:
            power *= [port not in self.pulled_ports for port in self.ports]
        return optics.detected(power) * self.loss

    def spectrum(self) -> tuple[Floats, Floats]:
        """Returns each line's true frequency in GHz, and its light at the analyser as a share of `open_w`."""
        optics, light, second = self._before_the_readout_filter()
        port = self._analyser_port
        if port is not None:
            light = light * self._analyser_gates(optics, second) * (port not in self.pulled_ports)
        laser_ghz = optics.laser_ghz + optics.parameters.laser_offset_ghz
        return laser_ghz + optics.lines * self.rf_frequency_ghz, light

    def _before_the_readout_filter(self) -> tuple[Model, Floats, GlassState]:
        """Returns the optics as they are now, the light on each line, and the readout filter's state."""
        now_s = self.clock.now_s()
        drift, brightness = self.room.at(self.room_time_s(), self.rf_on)
        drive_db = min(self.rf_power_dbm - self._nominal_dbm, _MOST_DRIVE_DB) if self.rf_on else -math.inf
        optics = self._optics(drive_db, drift, self.rf_frequency_ghz, **self.turned)
        first = self.input_filter.at(now_s)
        second = self.readout_filter.at(now_s)
        if first.before is not None or second.before is not None:
            self.early_reads += 1
        if not self.laser_on:
            brightness = 0.0
        return optics, self._hidden(optics, first) * brightness, second

    def _analyser_gates_uncached(self, optics: Model, glass: GlassState) -> Floats:
        shaper = optics.readout_filter
        parameters = shaper.parameters.model_copy(update={"line_loss_db": self._analyser_ripple_db})
        shaper = replace(shaper, parameters=parameters, ports=(self._analyser_port or 1,))
        return np.asarray(np.abs(_passed(shaper, glass)[0]) ** 2)

    def _with_broadband(self, power: Floats, optics: Model, second: GlassState) -> Floats:
        """The analyser gets none of it, since that has a floor of its own."""
        first = self.input_filter.at(self.clock.now_s())
        broadband = optics.broadband(_passed(optics.input_filter, first)[0])
        let_through = optics.readout_filter.broadband_of_profile(second.profile)
        return (power + broadband * let_through) * (1 - optics.parameters.broadband)

    def _optics_uncached(
        self, drive_db: float, drift: tuple[float, ...], spacing_ghz: float, **turned: float
    ) -> Model:
        tuned = replace(
            self._at_rest.changed(**turned),
            input_grid=replace(self._at_rest.input_grid, spacing_ghz=spacing_ghz),
            readout_grid=replace(self._at_rest.readout_grid, spacing_ghz=spacing_ghz),
        )
        return tuned.louder(drive_db).moved(drift)

    def _hidden_uncached(self, optics: Model, glass: GlassState) -> Floats:
        return optics.light(_passed(optics.input_filter, glass)[0])

    def _gates_uncached(self, optics: Model, glass: GlassState) -> Floats:
        return np.abs(_passed(optics.readout_filter, glass)) ** 2


def _settle_ms(stated: FilterConfig, true: FilterModel) -> float:
    return stated.settle_ms if true.settle_ms is None else true.settle_ms


def _passed(shaper: Shaper, glass: GlassState) -> Fields:
    after = shaper.passing_profile(glass.profile)
    if glass.before is None:
        return after
    return after + (shaper.passing_profile(glass.before) - after) * glass.way_left
