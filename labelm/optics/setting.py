"""All that can be set at the bench: each line's attenuation, phase and port in both filters, and the RF."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from labelm.arrays import Complexes, Floats, Ints
from labelm.optics.lines import LINES
from labelm_drivers.profile import BLOCKED_DB

RF_OFF = -math.inf
_FAINTEST = 10 ** (-BLOCKED_DB / 10)
_ROUNDING = 1e-3  # in dB, rad and GHz: well below what a filter resolves


@dataclass(frozen=True, eq=False)
class Filter:
    """What one filter is told to do with each line.

    The arrays run over `LINES`; frequencies beyond take the outermost line's setting. Port 0 blocks.

    Each line owns a slot one RF spacing wide. To find out where the lines really are, `shift_ghz` moves
    all slots, and `window_ghz` passes only that much of the middle of each.
    """

    attenuation_db: Floats
    port: Ints
    phase_rad: Floats = field(default_factory=lambda: np.zeros(len(LINES)))
    shift_ghz: float = 0.0
    window_ghz: float = math.inf

    def __post_init__(self) -> None:
        """A filter is known by its content and shared between steps, so that must never change."""
        for array in (self.attenuation_db, self.port, self.phase_rad):
            array.flags.writeable = False

    @classmethod
    def passing(cls, port: ArrayLike, transmission: ArrayLike = 1.0, phase_rad: ArrayLike = 0.0) -> "Filter":
        """Returns a filter that sends this share of each line's power to its port.

        Each argument is an array over `LINES`, or one value for all of them.
        """
        ports = np.broadcast_to(port, LINES.shape).astype(np.int64)
        share = np.where(ports > 0, np.asarray(transmission, dtype=np.float64), 0.0)
        return cls(_attenuation_db(share), ports, np.zeros(len(LINES)) + np.asarray(phase_rad))

    @classmethod
    def notches(cls, port_of_line: dict[int, int]) -> "Filter":
        """Returns a filter that passes only these lines, each to its port."""
        return cls.passing([port_of_line.get(line, 0) for line in LINES.tolist()])

    @classmethod
    def writing(cls, transmissions: Floats | Complexes) -> list["Filter"]:
        """Returns an input filter for each of these field transmissions, … × `LINES`."""
        flat = transmissions.reshape(-1, len(LINES))
        pairs = zip(_attenuation_db(np.abs(flat) ** 2), np.angle(flat), strict=True)
        return [cls(attenuation_db, OPEN.port, phase_rad) for attenuation_db, phase_rad in pairs]

    def transmission(self, port: int) -> Floats:
        """Returns the share of each line's power that is meant to reach `port`."""
        return np.where(self.port == port, 10 ** (-self.attenuation_db / 10), 0.0)

    def is_like(self, other: "Filter") -> bool:
        """Returns whether the two are equal but for another machine's rounding."""
        turned = np.angle(np.exp(1j * (self.phase_rad - other.phase_rad)))
        apart = np.hstack([self.attenuation_db - other.attenuation_db, turned, self.port - other.port])
        mine = (self.shift_ghz, self.window_ghz)
        theirs = (other.shift_ghz, other.window_ghz)
        return bool(np.abs(apart).max() < _ROUNDING and np.allclose(mine, theirs, rtol=0, atol=_ROUNDING))

    @cached_property
    def _content(self) -> tuple[bytes, float, float]:
        arrays = self.attenuation_db.tobytes() + self.port.tobytes() + self.phase_rad.tobytes()
        return arrays, self.shift_ghz, self.window_ghz

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Filter) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)


class Setting(NamedTuple):
    """All that is set on the bench for one reading."""

    input_filter: Filter
    readout_filter: Filter
    rf_db: float = 0.0
    """Above the bench's `rf.power_dbm`, or `RF_OFF`."""
    wait_s: float | None = None
    """In place of the filters' settle time."""


class Held(NamedTuple):
    """What is added to every setting, to hold a drifting bench where it was."""

    trim_db: float = 0.0
    """To the RF level."""
    follow_ghz: float = 0.0
    """To every frequency of both filters."""
    turn_rad: float = 0.0
    """To the input filter's phase, for each line further up. It acts as a change of θ."""

    def applied(self, wanted: Filter, role: str) -> Filter:
        """Returns what the filter of this role is sent in place of `wanted`."""
        turn_rad = self.turn_rad if role == "input_filter" else 0.0
        phase_rad = wanted.phase_rad + turn_rad * LINES
        return replace(wanted, phase_rad=phase_rad, shift_ghz=wanted.shift_ghz + self.follow_ghz)


@dataclass(frozen=True, eq=False)
class Filters:
    """Several filters: the fields of `Filter`, each with a first axis."""

    attenuation_db: Floats
    port: Ints
    phase_rad: Floats
    shift_ghz: Floats
    window_ghz: Floats

    @classmethod
    def of(cls, filters: Sequence[Filter]) -> "Filters":
        """Returns these filters, stacked."""
        return cls(*(np.array([getattr(each, part.name) for each in filters]) for part in fields(Filter)))

    def each(self) -> list[Filter]:
        """Returns the filters one by one."""
        shifts_ghz = self.shift_ghz.tolist()
        windows_ghz = self.window_ghz.tolist()
        return list(map(Filter, self.attenuation_db, self.port, self.phase_rad, shifts_ghz, windows_ghz))


@dataclass(frozen=True, eq=False)
class Settings:
    """Several settings, with each filter held once, for the model to work on together."""

    inputs: Filters
    readouts: Filters
    input_number: Ints
    readout_number: Ints
    rf_db: Floats

    @classmethod
    def of(cls, settings: Sequence[Setting]) -> "Settings":
        """Returns these settings, stacked."""
        inputs, readouts, rf_db, _ = zip(*settings, strict=True)
        first, input_number = numbered(inputs)
        second, readout_number = numbered(readouts)
        return cls(Filters.of(first), Filters.of(second), input_number, readout_number, np.array(rf_db))


def numbered(filters: Sequence[Filter]) -> tuple[list[Filter], Ints]:
    """Returns each filter once, and the place among those of each of `filters`."""
    # Most are the very same object, and comparing identities is far quicker than comparing contents.
    objects = {id(each): each for each in filters}
    distinct: dict[Filter, int] = {}
    places = {key: distinct.setdefault(each, len(distinct)) for key, each in objects.items()}
    return list(distinct), np.array([places[id(each)] for each in filters], np.int64)


def _attenuation_db(share: Floats) -> Floats:
    return np.asarray(-10 * np.log10(np.clip(share, _FAINTEST, 1.0)) + 0.0)


BLOCKED = Filter.passing(0)
OPEN = Filter.passing(1)
