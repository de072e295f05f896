"""The part of the optical model that is a WaveShaper: its blur, its leak and its losses."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field

from labelm.arrays import Bools, Complexes, Floats
from labelm.optics.grid import Grid
from labelm.optics.setting import Filters
from labelm.values import Number, Section, Traits
from labelm_drivers.profile import BLOCKS_ABOVE_DB, Profile

PerNode = Annotated[tuple[Number, ...], Field(min_length=31, max_length=31)]
Fields = Floats | Complexes

# A run uses a few dozen filter shapes, and the twins blur with only two grids at a time.
_crosstalk = lru_cache(maxsize=64)(Grid.crosstalk)
_blur = lru_cache(maxsize=8)(Grid.blur)


class FilterParameters(Section):
    """The ways in which a WaveShaper differs from what it is told."""

    width_ghz: Annotated[Number, Field(ge=0, le=40), Traits(usual_error=3.0, digits=2, perfect=0.0)] = 12.0
    """Full width of the Gaussian that blurs the profile."""
    offset_ghz: Annotated[Number, Field(ge=-50, le=50), Traits(digits=2, believed="never")] = 0.0
    """How far above the truth the filter's own frequency scale reads."""
    attenuation_error: Annotated[
        Number,
        Field(ge=-0.5, le=0.5),
        Traits(usual_error=0.05, digits=4, only_if_seen=True, believed="once calibrated"),
    ] = 0.0
    """0.05 makes 10 dB into 10.5 dB."""
    rad_per_db: Annotated[
        Number, Field(ge=-0.2, le=0.2), Traits(usual_error=0.01, mirrored="negated", only_if_seen=True)
    ] = 0.0
    """The phase that comes with each dB of attenuation."""
    reversed_phase: Annotated[bool, Traits(believed="never")] = False
    """The filter takes phase with the other sign."""
    line_loss_db: Annotated[
        tuple[PerNode, ...] | None,
        Traits(usual_error=0.15, digits=3, per_line=True, believed="once calibrated"),
    ] = None
    """Measured losses of lines −15…15, one list for each port in use. Replaces the ripple."""
    step_db: Annotated[Number, Field(ge=0), Traits(perfect=0.0)] = 0.01
    """The steps in which the filter attenuates."""
    block_db: Annotated[
        Number, Field(ge=10), Traits(usual_error=5.0, digits=1, perfect=1000.0, only_if_seen=True)
    ] = 50.0
    """What a block attenuates."""


_PER_LINE = frozenset(
    name
    for name, field in FilterParameters.model_fields.items()
    if any(isinstance(mark, Traits) and mark.per_line for mark in field.metadata)
)


@dataclass(frozen=True, eq=False)
class Shaper:
    """A filter's optics: from what it is told, to its field transmission on lines −span…span."""

    parameters: FilterParameters
    grid: Grid
    ports: tuple[int, ...]
    laser_off_ghz: float
    span: int

    def passing(self, filters: Filters) -> Fields:
        """Returns the field transmission, filters × ports × lines."""
        passed: Any = _passing(filters, *self._key)
        return cast(Fields, passed * self.loss)

    def broadband(self, filters: Filters) -> Floats:
        """Returns the share of light from all over the band that reaches each port, filters × ports."""
        return _broadband(filters, *self._key)

    def broadband_of_profile(self, profile: Profile) -> Floats:
        """Returns the same for any profile of the unit's whole range."""
        is_sent = profile.port == np.array(self.ports)[:, None]
        made = self._made(profile.attenuation_db, np.zeros(1), is_sent)
        return np.asarray(np.mean(np.abs(made) ** 2, axis=1))

    def without_loss(self, filters: Filters) -> Fields:
        """Returns what `passing` would, if no line had a loss of its own."""
        is_sent = filters.port[:, None] == np.array(self.ports)[:, None]
        slots = self._made(filters.attenuation_db[:, None], filters.phase_rad[:, None], is_sent) - self._leak
        passed = np.empty((*slots.shape[:2], 2 * self.span + 1), slots.dtype)
        for shift_ghz, window_ghz in set(zip(filters.shift_ghz, filters.window_ghz, strict=True)):
            alike = (filters.shift_ghz == shift_ghz) & (filters.window_ghz == window_ghz)
            passed[alike] = np.tensordot(slots[alike], self.crosstalk(shift_ghz, window_ghz), 1)
        return cast(Fields, passed + self._leak)

    def passing_profile(self, profile: Profile) -> Fields:
        """Returns the field transmission, ports × lines, for any profile of the unit's whole range."""
        rows_ghz, weights = _blur(self.grid, self.parameters.width_ghz, self.span, self.laser_off_ghz)
        rows = rows_ghz - profile.start_ghz
        if rows[0, 0] < 0 or rows[-1, -1] >= len(profile.port):
            in_range = np.clip(rows, 0, len(profile.port) - 1)
            weights = weights * (rows == in_range)
            rows = in_range
        first = rows[0, 0]
        stop = rows[-1, -1] + 1
        is_sent = profile.port[first:stop] == np.array(self.ports)[:, None]
        made = self._made(profile.attenuation_db[first:stop], profile.phase_rad[first:stop], is_sent)
        return np.asarray((made.take(rows - first, axis=1) * weights).sum(axis=2) * self.loss)

    def crosstalk(self, shift_ghz: float = 0.0, window_ghz: float = math.inf) -> Floats:
        """Returns slots × lines: how much of each slot's field each line gets."""
        return _crosstalk(
            self.grid, self.parameters.width_ghz, self.span, self.laser_off_ghz, shift_ghz, window_ghz
        )

    def slots(self, wanted: Fields) -> Fields:
        """Returns what the slots make of these field transmissions, which are within the calibrated range."""
        known = self.parameters
        made = np.conj(wanted) if known.reversed_phase else wanted
        if known.attenuation_error:
            made = made * np.maximum(np.abs(made), self._leak) ** known.attenuation_error
        if known.rad_per_db:
            made_db = -20 * np.log10(np.maximum(np.abs(made), self._leak))
            made = made * np.exp(1j * known.rad_per_db * made_db)
        return made

    @cached_property
    def loss(self) -> Floats:
        """The share of each line's field that its own loss leaves, for each port."""
        loss_db = self.parameters.line_loss_db
        return 10 ** (-on_lines(None if loss_db is None else loss_db[: len(self.ports)], self.span) / 20)

    @property
    def _key(self) -> tuple[Any, ...]:
        """All that makes this filter, but for its lines' own losses."""
        stated = tuple(item for item in vars(self.parameters).items() if item[0] not in _PER_LINE)
        return stated, self.grid, self.ports, self.laser_off_ghz, self.span

    @property
    def _leak(self) -> float:
        return float(10 ** (-self.parameters.block_db / 20))

    def _made(self, attenuation_db: Floats, phase_rad: Floats, is_sent: Bools) -> Fields:
        step_db = self.parameters.step_db
        if step_db:
            attenuation_db = np.rint(attenuation_db / step_db) * step_db
        wanted: Fields = np.exp(attenuation_db * (-math.log(10) / 20))
        if phase_rad.any():
            wanted = wanted * np.exp(1j * phase_rad)
        return np.where(is_sent & (attenuation_db <= BLOCKS_ABOVE_DB), self.slots(wanted), self._leak)


@lru_cache(maxsize=8)
def _passing(filters: Filters, stated: tuple[tuple[str, Any], ...], *rest: Any) -> Fields:
    """Fits ask for the same filters again and again, while other parts of the model change."""
    return Shaper(FilterParameters.model_construct(**dict(stated)), *rest).without_loss(filters)


@lru_cache(maxsize=4)
def _broadband(filters: Filters, stated: tuple[tuple[str, Any], ...], *rest: Any) -> Floats:
    shaper = Shaper(FilterParameters.model_construct(**dict(stated)), *rest)
    is_sent = filters.port[:, None] == np.array(shaper.ports)[:, None]
    power = np.abs(shaper._made(filters.attenuation_db[:, None], np.zeros(1), is_sent)) ** 2
    in_the_windows = np.minimum(filters.window_ghz / shaper.grid.spacing_ghz, 1)
    return np.asarray(power @ shaper.grid.shares_of_the_band() * in_the_windows[:, None])


def on_lines(values: Any, span: int) -> Floats:
    """Returns … × lines −span…span from … × the central lines, with zeros beyond."""
    given = np.asarray(0.0 if values is None else values, np.float64)
    result = np.zeros((*given.shape[:-1], 2 * span + 1))
    if given.ndim:
        middle = given.shape[-1] // 2
        reach = min(middle, span)
        result[..., span - reach : span + reach + 1] = given[..., middle - reach : middle + reach + 1]
    return result
