"""A WaveShaper profile on the vendor's 1 GHz grid, its WSP text, and the rules that a unit enforces."""

import io
import math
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
        if not text.strip():
            raise ProfileRefusedError(_BAD_PROFILE, "the profile is empty")
        try:
            table = np.loadtxt(io.StringIO(text), delimiter="\t", ndmin=2, comments=None)
        except ValueError as error:
            raise ProfileRefusedError(_BAD_PROFILE, f"not WSP text: {error}") from error
        if table.shape[1] != 4 or not np.isfinite(table).all() or (table[:, 3] % 1).any():
            raise ProfileRefusedError(
                _BAD_PROFILE, "each row needs a frequency, an attenuation, a phase and a port"
            )
        frequency_ghz = table[:, 0] * 1000
        start_ghz = round(frequency_ghz[0])
        if np.abs(frequency_ghz - start_ghz - np.arange(len(table))).max() > 1e-3:
            raise ProfileRefusedError(_BAD_SPACING, "frequencies must ascend in steps of 0.001 THz")
        return cls(start_ghz, table[:, 1], table[:, 3].astype(np.int64), table[:, 2])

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
        if self._in_narrow_band().any():
            raise ProfileRefusedError(
                _NARROW_BAND, f"a band sent to one port is under {NARROWEST_BAND_GHZ} GHz wide"
            )
        self._fits.add(limits)

    def without_narrow_bands(self) -> "Profile":
        """Returns the profile with each band blocked that is too narrow to be sent."""
        narrow = self._in_narrow_band()
        return Profile(
            self.start_ghz,
            np.where(narrow, BLOCKED_DB, self.attenuation_db),
            np.where(narrow, 0, self.port),
            self.phase_rad,
        )

    def _in_narrow_band(self) -> NDArray[np.bool_]:
        edges = np.flatnonzero(np.diff(self.port)) + 1
        widths = np.diff(np.concatenate([[0], edges, [len(self.port)]]))
        return np.repeat(widths < NARROWEST_BAND_GHZ, widths) & (self.port > 0)


@lru_cache(maxsize=4)
def _frequency_column(start_ghz: int, rows: int) -> tuple[str, ...]:
    return tuple(f"{ghz / 1000:.3f}" for ghz in range(start_ghz, start_ghz + rows))
