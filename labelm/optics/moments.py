"""The modulators' depths without a fit, from the width of the spectrum.

A phase modulator of depth m gives a line's light a variance of m²/2 over the lines. So a filter whose
transmission is a parabola reads a depth in one settle. Both modulators together have the squared depth
m1² + m2² + 2·m1·m2·cos θ, and a ramp of phase on the input filter adds its slope to θ. Three slopes therefore
give θ and m1² + m2², and one line alone gives m2.

Every figure is a ratio of one detector's readings, so its gain drops out.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import jv

from labelm.arrays import Floats
from labelm.optics.lines import LINES, SPAN
from labelm.optics.setting import OPEN, Filter

Read = Callable[[Filter, ArrayLike], float]
"""Reads the light, less the dark level, for an input filter and the readout filter's power transmission."""

QUARTER_TURN = math.pi / 2
_DIMMED = 0.2  # about what a parabola passes of the lines that count most
_ASIDE = 10  # lines: further parabolas would add noise, and nearer ones would differ too little
_MOST_LEAK = 0.22  # of a line's field, on each neighbour: at 0.25, a blur can no longer be cancelled
_LEAST_CONTRAST = 0.1  # filters of 8 to 25 GHz give over 0.6, unless an amplifier evens it out
_DARK = 0.03  # of a line's due: the widest filters still pass four times this
_LEAST_SWING = 0.2  # rad²: what θ must do to the squared depth, or it is lost in the noise


@dataclass(frozen=True)
class Depths:
    """What the modulators do, in rad."""

    m1: float
    m2: float
    theta_rad: float | None = None
    """Its sign is the input filter's own. None where the two modulators do not act together."""


@dataclass(frozen=True)
class Gauge:
    """What must be known of the filters, to turn readings into depths. The defaults are perfect filters."""

    centre: float = 0.0
    """The laser's place among the lines."""
    exponent: float = 1.0
    """Asked for a transmission, the readout filter gives that to this power."""
    ramp_passes: float = 1.0
    """What the input filter's blur leaves of the light, under a ramp of a quarter turn a line."""

    @classmethod
    def measured(cls, read: Read, light: float, exponent: float) -> "Gauge":
        """Measures the rest in three settles. `light` is the reading with both filters open."""
        below, above = (cls(exponent=exponent).parabola(side * _ASIDE, SPAN) for side in (-1, 1))
        centre = (read(OPEN, below) - read(OPEN, above)) / light * SPAN**2 / (4 * _ASIDE)
        return cls(centre, exponent, ramp_passes=read(_ramp(QUARTER_TURN), 1.0) / light)

    def parabola(self, centre: float, reach: float) -> Floats:
        """Returns the transmission over `LINES` that is 0 at `centre`, and 1 from `reach` lines away."""
        away = np.abs(LINES - centre) / reach
        is_near = away < 1.5  # further out there is only an amplifier's broadband light
        return np.asarray(is_near * np.minimum(away, 1) ** (2 / self.exponent))

    def joint(self, read: Read, light: float, near: Depths, turn_rad: float) -> float:
        """Reads the squared depth of both modulators, with θ turned by 0 or by a quarter turn either way."""
        reach = _reach(near.m1 + near.m2)
        passed = light * (self.ramp_passes if turn_rad else 1.0)
        return 2 * reach**2 * read(_ramp(turn_rad), self.parabola(self.centre, reach)) / passed

    def first_depth(self, read: Read, light: float, near: Depths) -> float:
        """Reads m1 in one settle, on the input filter. An amplifier after that filter falsifies it."""
        reach = _reach(1.5 * near.m1)  # room for a knob to be turned up
        share = read(Filter.passing(1, self.parabola(self.centre, reach)), 1.0) / light
        return reach * math.sqrt(2 * max(share, 0.0))

    def strongest_line(self, m1: float) -> int:
        """Returns the brightest line after the first modulator, on the side that leaves PM2 more room."""
        order = int(np.abs(jv(np.arange(SPAN // 2), m1)).argmax())
        return round(self.centre) + (-order if self.centre > 1 else order)

    def only(self, line: int) -> Filter:
        """Returns the input filter that passes one line, with the blur onto its neighbours cancelled.

        Their fields would interfere with the line's in the second modulator, and falsify m2.
        """
        leak = float(np.clip((1 - math.sqrt(self.ramp_passes)) / 2, 0, _MOST_LEAK))
        ratio = 2 * leak / (1 - 2 * leak + math.sqrt(1 - 4 * leak))  # solves the blur's recurrence
        return Filter.writing((-ratio) ** np.abs(LINES - line))[0]

    def line_light(self, read: Read, line: int) -> float:
        """Reads what one line alone gives, without an amplifier's broadband light."""
        return read(self.only(line), np.abs(LINES - line) < _reach(0.0))

    def second_depth(self, read: Read, line: int, line_light: float, near_m2: float) -> float:
        """Reads m2 in one settle, from the light of one line."""
        reach = near_m2 + 2.5  # a tight parabola passes more of the one line's little light
        share = read(self.only(line), self.parabola(line, reach)) / line_light
        return reach * math.sqrt(2 * max(share, 0.0))

    def depths(self, read: Read, light: float, before: Depths) -> Depths:
        """Measures the depths in five settles. `before` is a rough guess, which only sizes the parabolas."""
        plain, ahead, behind = (self.joint(read, light, before, turn * QUARTER_TURN) for turn in (0, 1, -1))
        both = (ahead + behind) / 2
        swing = complex(plain - both, (behind - ahead) / 2)

        # The swing, which is 2·m1·m2, gives rough depths. They are enough to find a bright line.
        summed, apart = (math.sqrt(max(both + sign * abs(swing), 0.0)) for sign in (1, -1))
        near_m2 = (summed - apart) / 2 if before.m1 > before.m2 else before.m2
        near_m1 = math.sqrt(max(both - near_m2**2, 0.0))
        line = self.strongest_line(near_m1)
        line_light = self.line_light(read, line)
        # If that line is dark, the two were taken for each other, as when the first modulator has no RF.
        is_lit = line_light / light > _DARK * jv(line - round(self.centre), near_m1) ** 2
        m2 = self.second_depth(read, line, line_light, near_m2) if is_lit else near_m1
        m1 = math.sqrt(max(both - m2**2, 0.0))
        is_felt = m1 * m2 > 0 and abs(swing) > max(m1 * m2, _LEAST_SWING, both / 20)  # noise gives less
        return Depths(m1, m2, float(np.angle(swing)) if is_felt else None)


def readout_exponent(read: Read, light: float) -> float | None:
    """Measures `Gauge.exponent` in one settle. It is None if the detector does not follow the filter."""
    dimmed = read(OPEN, _DIMMED) / light if light else 0.0
    is_a_filter = _DIMMED**1.3 < dimmed < _DIMMED**0.7  # three times a data sheet's error
    return math.log(dimmed, _DIMMED) if is_a_filter else None


def offset_from_the_slots(read: Read, spacing_ghz: float) -> float:
    """Measures in three settles how far the lines lie above the middles of the input filter's slots, in GHz.

    With slots of alternating sign, the filter is dark at their borders. It is 0 where that does not show.
    """
    shifts = np.array([0, 1, -1]) / 3
    light = np.array([read(replace(_ramp(math.pi), shift_ghz=each * spacing_ghz), 1.0) for each in shifts])
    wave = light @ np.exp(1j * math.tau * shifts) / (light.sum() or 1.0)
    if 2 * abs(wave) < _LEAST_CONTRAST:
        return 0.0
    return float(np.angle(wave)) / math.tau * spacing_ghz


def _ramp(slope_rad: float) -> Filter:
    return Filter.passing(1, 1.0, slope_rad * LINES % math.tau)


def _reach(depth: float) -> float:
    """Returns how many lines from the laser a comb of this depth ends, with room for it to grow."""
    return max(1.3 * depth + 3, 16.0)
