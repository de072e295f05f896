"""A WaveShaper profile on the vendor's 1 GHz grid, its WSP text, and the rules that a unit enforces."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from labelm_drivers.errors import ProfileRefusedError

NARROWEST_BAND_GHZ = 10
CALIBRATED_RANGE_DB = 30.0
BLOCKS_ABOVE_DB = 40.0
BLOCKED_DB = 60.0
BLOCKED_FIELD = 10 ** (-50 / 20)  # what a block nominally lets through

# Rows that differ only in their frequency. A profile has thousands of rows, and a few dozen such runs.
_RUN = re.compile(r"[^\t\n]*+(?P<rest>.*\n)(?:[^\t\n]*+(?P=rest))*")

# The vendor's result codes.
_BAD_PORT = -29
_BAD_FREQUENCY = -30
_BAD_ATTENUATION = -31
_BAD_PROFILE = -32
_BAD_SPACING = -33
_NARROW_BAND = -34


@dataclass(frozen=True)
class FilterLimits:
    """What a unit reports of itself. Profiles cover `start_ghz` up to, but without, `stop_ghz`."""

    start_ghz: int
    stop_ghz: int
    port_count: int


@dataclass(frozen=True, eq=False)
class Profile:
    """Attenuation, output port and phase for each GHz from `start_ghz` upward. Port 0 blocks.

    Whole GHz, because a grid built from floats in THz gains or loses a row.
    """

    start_ghz: int
    attenuation_db: NDArray[np.float64]
    port: NDArray[np.int64]
    phase_rad: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """Left out, it is zero."""
    _fits: set[FilterLimits] = field(default_factory=set, init=False, repr=False)

    def __post_init__(self) -> None:
        # A profile is checked and turned into text only once, so its arrays must not change afterwards.
        if not len(self.phase_rad):
            object.__setattr__(self, "phase_rad", np.zeros(len(self.port)))
        for name in ("attenuation_db", "port", "phase_rad"):
            frozen = np.array(getattr(self, name))
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)

    @classmethod
    def uniform(cls, limits: FilterLimits, port: int, attenuation_db: float = 0.0) -> "Profile":
        """Returns the profile that sends the unit's whole range to one port."""
        rows = limits.stop_ghz - limits.start_ghz
        return cls(limits.start_ghz, np.full(rows, attenuation_db), np.full(rows, port))

    @classmethod
    def blocked(cls, limits: FilterLimits) -> "Profile":
        """Returns the profile that lets no light through."""
        return cls.uniform(limits, port=0, attenuation_db=BLOCKED_DB)

    @classmethod
    def from_wsp(cls, text: str) -> "Profile":
        """Parse WSP text, refusing what a unit would refuse to parse."""
        runs = list(_RUN.finditer(text.strip() + "\n"))
        try:
            table = np.array([run["rest"].split("\t")[1:] for run in runs], dtype=np.float64)
            if table.shape[1] != 3 or not np.isfinite(table).all() or (table[:, 2] % 1).any():
                raise ValueError("each row needs a frequency, an attenuation, a phase and a port")
            start_ghz = _start_ghz("".join(run[0].replace(run["rest"], "\n") for run in runs))
        except (ValueError, OverflowError) as error:
            raise ProfileRefusedError(_BAD_PROFILE, f"not WSP text: {error}") from error
        attenuation_db, phase_rad, port = np.repeat(table.T, [run[0].count("\n") for run in runs], axis=1)
        return cls(start_ghz, attenuation_db, port.astype(np.int64), phase_rad)

    @property
    def stop_ghz(self) -> int:
        """The frequency just beyond the last row."""
        return self.start_ghz + len(self.port)

    def over(self, earlier: "Profile") -> "Profile":
        """Returns `earlier`, with its rows replaced wherever this profile has any."""
        frequency_ghz = np.arange(earlier.start_ghz, earlier.stop_ghz)
        covered = (self.start_ghz <= frequency_ghz) & (frequency_ghz < self.stop_ghz)
        row = np.where(covered, frequency_ghz - self.start_ghz, 0)
        return Profile(
            earlier.start_ghz,
            np.where(covered, self.attenuation_db[row], earlier.attenuation_db),
            np.where(covered, self.port[row], earlier.port),
            np.where(covered, self.phase_rad[row], earlier.phase_rad),
        )

    @cached_property
    def wsp(self) -> str:
        """The text that the vendor's API and software read."""
        frequencies = _frequency_column(self.start_ghz, len(self.port))
        changes = np.flatnonzero(np.diff([self.port, self.attenuation_db, self.phase_rad]).any(axis=0)) + 1
        runs = []
        for first, end in pairwise([0, *changes.tolist(), len(self.port)]):
            # Adding 0.0 turns -0.0, which would be written with its sign, into 0.0.
            attenuation_db = self.attenuation_db[first] + 0.0
            phase_rad = self.phase_rad[first] % math.tau
            rest = f"\t{attenuation_db:.4f}\t{phase_rad:.4f}\t{int(self.port[first])}\n"
            runs.append(rest.join(frequencies[first:end]) + rest)
        return "".join(runs)

    def check(self, limits: FilterLimits) -> None:
        """Raise `ProfileRefusedError`, with the vendor's code, unless a unit with these limits takes it."""
        if limits in self._fits:
            return
        if not len(self.port) or not self.port.shape == self.attenuation_db.shape == self.phase_rad.shape:
            raise ProfileRefusedError(_BAD_PROFILE, "each row needs one attenuation, one phase and one port")
        if not np.isfinite(self.phase_rad).all():
            raise ProfileRefusedError(_BAD_PROFILE, "phase must be finite")
        if self.start_ghz < limits.start_ghz or self.stop_ghz > limits.stop_ghz + 1:
            span = f"{limits.start_ghz / 1000:.3f} to {limits.stop_ghz / 1000:.3f} THz"
            raise ProfileRefusedError(_BAD_FREQUENCY, f"frequencies outside the unit's range, {span}")
        if self.port.min() < 0 or self.port.max() > limits.port_count:
            raise ProfileRefusedError(_BAD_PORT, f"no such port: the unit has {limits.port_count}")
        if not 0 <= self.attenuation_db.min() <= self.attenuation_db.max() < np.inf:
            raise ProfileRefusedError(_BAD_ATTENUATION, "attenuation must be finite and not negative")
        band_starts = np.flatnonzero(np.diff(self.port, prepend=-1))
        widths_ghz = np.diff(band_starts, append=len(self.port))
        if (widths_ghz[self.port[band_starts] > 0] < NARROWEST_BAND_GHZ).any():
            raise ProfileRefusedError(
                _NARROW_BAND, f"a band sent to one port is under {NARROWEST_BAND_GHZ} GHz wide"
            )
        self._fits.add(limits)


@lru_cache(maxsize=4)
def _start_ghz(column: str) -> int:
    """Returns the first of these frequencies, which are given in THz, one on each line."""
    frequency_ghz = 1000 * np.array(column.splitlines(), dtype=np.float64)
    start_ghz = round(float(frequency_ghz[0]))
    if not np.abs(frequency_ghz - start_ghz - np.arange(len(frequency_ghz))).max() <= 1e-3:
        raise ProfileRefusedError(_BAD_SPACING, "frequencies must ascend in steps of 0.001 THz")
    return start_ghz


@lru_cache(maxsize=4)
def _frequency_column(start_ghz: int, rows: int) -> tuple[str, ...]:
    return tuple(f"{ghz / 1000:.3f}" for ghz in range(start_ghz, start_ghz + rows))
