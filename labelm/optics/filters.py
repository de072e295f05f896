"""A filter as the experiment thinks of it: an attenuation and a port for each line."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from labelm.arrays import Floats, Ints
from labelm.optics.lines import LINES
from labelm_drivers.profile import BLOCKED_DB


@dataclass(frozen=True, eq=False)
class Filter:
    """Both arrays run over `LINES`; frequencies beyond take the outermost line's setting. Port 0 blocks.

    Each line owns a slot one RF spacing wide. To find out where the lines really are, `shift_ghz` moves
    all slots, and `window_ghz` passes only that much of the middle of each.
    """

    attenuation_db: Floats
    port: Ints
    shift_ghz: float = 0.0
    window_ghz: float = np.inf

    @classmethod
    def passing(cls, port: ArrayLike, transmission: ArrayLike = 1.0) -> "Filter":
        """Send this share of each line's power to its port. Either may be one value for all lines."""
        ports = np.broadcast_to(port, LINES.shape).astype(np.int64)
        share = np.where(ports > 0, np.asarray(transmission, dtype=np.float64), 0.0)
        return cls(-10 * np.log10(np.clip(share, 10 ** (-BLOCKED_DB / 10), 1.0)) + 0.0, ports)

    @classmethod
    def notches(cls, port_of_line: dict[int, int]) -> "Filter":
        """Pass only these lines, each to its port."""
        return cls.passing([port_of_line.get(line, 0) for line in LINES.tolist()])

    def transmission(self, port: int) -> Floats:
        """The share of each line's power that is meant to reach `port`."""
        return np.where(self.port == port, 10 ** (-self.attenuation_db / 10), 0.0)

    @cached_property
    def _content(self) -> tuple[bytes, bytes, float, float]:
        return self.attenuation_db.tobytes(), self.port.tobytes(), self.shift_ghz, self.window_ghz

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Filter) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)


BLOCKED = Filter.passing(0)
OPEN = Filter.passing(1)
