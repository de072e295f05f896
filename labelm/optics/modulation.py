"""The two phase modulators: the comb that the first makes, and the way the second mixes its lines."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import jv

from labelm.arrays import Complexes, Floats, Ints
from labelm.optics.lines import NODES, SPAN

_POWERS_OF_I = np.array([1, 1j, -1, -1j])
# J_k(m) is below 1e-12 this many orders beyond m.
_BESSEL_TAIL = 26


@dataclass(frozen=True)
class Modulation:
    """PM1 adds the phase m1·cos t + ε·m1·cos(2t+Φ), PM2 adds m2·cos(t+θ). Line k goes as exp(−ikt)."""

    m1: float
    m2: float
    epsilon: float = 0.0
    phi_rad: float = 0.0
    theta_rad: float = 0.0

    def louder(self, rf_change_db: float) -> "Modulation":
        """One generator drives both modulators, so both depths follow its amplitude."""
        factor = 10 ** (rf_change_db / 20)
        return replace(self, m1=self.m1 * factor, m2=self.m2 * factor)

    @cached_property
    def lines(self) -> Ints:
        """Every line that carries light, and at least those that a filter names."""
        span = max(SPAN, math.ceil(self.m1 * (1 + 2 * abs(self.epsilon)) + self.m2) + _BESSEL_TAIL)
        return np.arange(-span, span + 1)

    @cached_property
    def comb(self) -> Complexes:
        """The field on each of `lines` after PM1, for a laser of power 1."""
        fundamental = _sidebands(self.m1, 0.0, self.lines)
        harmonic = np.zeros_like(fundamental)
        even = self.lines % 2 == 0
        harmonic[even] = _sidebands(self.epsilon * self.m1, self.phi_rad, self.lines[even] // 2)
        return np.asarray(np.convolve(fundamental, harmonic, mode="same"), dtype=np.complex128)

    @cached_property
    def mixer(self) -> Complexes:
        """PM2 as a matrix over `lines`: the field after it is `field @ mixer`."""
        reach = len(self.lines) - 1
        sidebands = _sidebands(self.m2, self.theta_rad, np.arange(-reach, reach + 1))
        return sidebands[self.lines[None, :] - self.lines[:, None] + reach]

    def comb_power(self, lines: Ints) -> Floats:
        return np.asarray(np.abs(self.comb[lines - self.lines[0]]) ** 2)

    def hidden_power(self, amplitude: Floats, nodes: Ints = NODES) -> Floats:
        """Power on `nodes` after PM2, for the input filter's field transmission (… × `LINES`)."""
        on_lines = amplitude[..., np.clip(self.lines, -SPAN, SPAN) + SPAN]
        transfer = self.comb[:, None] * self.mixer[:, nodes - self.lines[0]]
        power: Floats = (on_lines @ transfer.real) ** 2 + (on_lines @ transfer.imag) ** 2
        return power


def _sidebands(depth: float, phase_rad: float, orders: Ints) -> Complexes:
    """The Jacobi–Anger expansion of exp(i·depth·cos(t + phase))."""
    return np.asarray(_POWERS_OF_I[orders % 4] * jv(orders, depth) * np.exp(-1j * orders * phase_rad))
