"""Fitting the first modulator to one trace of an analyser, with nothing else known of the bench."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.signal import correlate, find_peaks

from labelm.arrays import Floats, Ints
from labelm.optics.fitting import Fit, Observed, Refinement, Unknowns
from labelm.optics.grid import Grid
from labelm.optics.model import Model
from labelm.optics.noise import SIGMAS
from labelm.optics.parameters import PERFECT, USUAL_ERRORS, supported_values, without
from labelm.optics.search import as_shapes, depth_of, fits_to_shapes, with_intensity_modulator
from labelm.optics.survey_fit import effects_seen
from labelm.optics.traces import Trace, find_lines, line_powers, lines_within

_PRIORS = {
    name: USUAL_ERRORS[name]
    for name in ("m1", "epsilon", "im_swing_rad", "im_bias_rad", "weak_axis", "unmodulated")
}
_LEAST_ECHO = 0.02  # of the trace's overlap with itself: a comb with m1 = 0.3 gives twice this
_FINER = 8  # so many points for each sample, so that the spacing is found to 2 %
_RESOLUTIONS_A_SPACING = 6  # `line_powers` then takes its widest window, which holds a line of any width
_FAINTEST = 1e-4  # of the strongest line: fainter ones say little, and any analyser's floor is near
_FEWEST_LINES = 3
_LEAST_CONTRAST = 2.0  # of the lines over the light between them: less is a ripple on broadband light
_LINES_FOR_EFFECTS = 11  # fewer leave too little to tell seven further unknowns from m1
_TAIL = 0.002  # of the light: the comb's edges are where this much lies beyond them
_DEPTH_PER_WIDTH = 0.45  # those edges lie about a line and a tenth of m1 beyond ±m1
_LASER_DOUBT = 0.1  # of m1: a second harmonic of 5 % moves both edges by so many lines
_MUCH_WORSE = 1.5  # times the cost: an effect that only follows the noise gains far less
_UNEVEN = 0.02  # an analyser's response differs by 0.1 dB from line to line
_FLOOR = 0.005  # of the strongest line: what a line's skirts add to its neighbours


@dataclass(frozen=True, eq=False)
class Comb:
    """A trace, and the lines in it."""

    frequency_thz: Floats
    power: Floats
    """Linear, in any unit."""
    grid: Grid
    """Where the lines lie on the analyser's scale."""
    lines: Ints
    """From the first lit one to the last."""
    shares: Floats
    """Each of `lines`, as a share of them all."""


@dataclass(frozen=True, eq=False)
class CombFit:
    """What a trace says of the first modulator. The model's mirror image fits as well."""

    comb: Comb
    """With line 0 at the laser."""
    values: dict[str, Any]
    """The parameters that the trace supports, as they are written."""
    errors: dict[str, float]
    seen: list[str]
    fitted: Floats
    """The model's values for the comb's shares."""

    @property
    def misfit(self) -> float:
        """By how much the fit misses the lines, as a relative norm. The trace's noise counts too."""
        return float(np.linalg.norm(self.fitted - self.comb.shares) / np.linalg.norm(self.comb.shares))


def find_comb(frequency_thz: Floats, power: Floats) -> Comb | None:
    """Returns the comb in a trace, whose frequencies rise, or None if it holds none. Line 0 is any line."""
    span_thz = (float(frequency_thz[0]), float(frequency_thz[-1]))
    even_thz, step_thz = np.linspace(*span_thz, _FINER * len(power), retstep=True)
    watts = 1e-3 * power / power.max()
    even = np.interp(even_thz, frequency_thz, watts - np.median(watts))
    # A comb lies on itself again when it is moved by one spacing.
    overlap = correlate(even, even, method="fft")[len(even) - 1 :][: len(even) // _FEWEST_LINES]
    echoes, _ = find_peaks(overlap, prominence=_LEAST_ECHO * overlap[0])
    if not len(echoes):
        return None
    guess = Grid(1000 * float(frequency_thz[power.argmax()]), 1000 * float(echoes[0] * step_thz))
    trace = Trace.of(frequency_thz, watts, span_thz, guess.spacing_ghz / _RESOLUTIONS_A_SPACING)
    grid = find_lines(trace, guess)
    if grid is None:
        return None
    lines = lines_within(trace, grid)
    on_lines = line_powers(trace, grid, lines)
    noise = -on_lines.min()  # only noise makes a line negative
    lit = np.flatnonzero(on_lines > max(_FAINTEST * on_lines.max(), 3 * noise))
    peaks, valleys = (
        np.interp(grid.frequency_ghz(lines[lit]) + off_ghz, trace.frequency_ghz, trace.watts)
        for off_ghz in (0, grid.spacing_ghz / 2)
    )
    if len(lit) < _FEWEST_LINES or peaks.sum() < _LEAST_CONTRAST * valleys.sum():
        return None
    comb = slice(lit[0], lit[-1] + 1)
    return Comb(frequency_thz, power, grid, lines[comb], as_shapes(on_lines[comb]))


def fit_comb(comb: Comb) -> CombFit:
    """Returns the best fit. Each line near the comb's middle is tried as the laser's."""
    grid = comb.grid
    shares = comb.shares
    sigma = np.hypot(_UNEVEN * shares, _FLOOR * shares.max())

    def lines_of(model: Model) -> Ints:
        return comb.lines - round((model.laser_ghz - grid.laser_ghz) / grid.spacing_ghz)

    def predict(model: Model) -> Floats:
        return as_shapes(np.interp(lines_of(model), model.lines, model.whole_comb))

    low, high = np.interp([_TAIL, 1 - _TAIL], np.cumsum(shares.clip(min=0)), comb.lines + 0.5).tolist()
    # The variance gives the closer depth, unless an intensity modulator favours one side.
    depths = (depth_of(shares, comb.lines), _DEPTH_PER_WIDTH * max(high - low - 2, 1))
    is_wide = len(shares) >= _LINES_FOR_EFFECTS
    priors = _PRIORS if is_wide else {name: _PRIORS[name] for name in ("m1", "epsilon")}
    middle = (low + high) / 2
    starts = []
    lasers = comb.lines[np.abs(comb.lines - middle) < 1.5 + _LASER_DOUBT * depths[1]]
    for laser_ghz, m1 in itertools.product(grid.frequency_ghz(lasers).tolist(), depths):
        plain = Model(PERFECT, laser_ghz, grid, grid, (1,)).changed(m1=m1, epsilon=0.0)
        starts += [plain, with_intensity_modulator(plain, 0.0)] if is_wide else [plain]
    rough = min(
        fits_to_shapes(starts, shares, sigma, predict, priors), key=lambda fit: fit.misses @ fit.misses
    ).model

    def refined(left_out: Collection[str]) -> Fit:
        start = without(rough, left_out)
        kept = {name: error for name, error in priors.items() if name not in left_out}
        return Refinement(start, Observed(shares, sigma, predict), Unknowns.parameters(start, kept)).solve()

    # The errors allow for every effect: one spectrum of few lines may not tell them apart.
    full = refined(left_out=())
    errors = full.errors(comb.lines)
    is_seen = effects_seen(starts[0], full.model, errors)
    final = full
    left_out: list[str] = []
    for name in [name for name in is_seen if not is_seen[name]]:
        # A swing and a bias may stand in for each other, so that neither stands out and both are needed.
        fewer = refined([*left_out, name])
        is_seen[name] = fewer.cost > _MUCH_WORSE * full.cost + SIGMAS**2 / 2
        if not is_seen[name]:
            left_out.append(name)
            final = fewer
    errors["m1"] = math.hypot(errors["m1"], final.model.parameters.m1 - full.model.parameters.m1)
    values = supported_values(final.model, priors, errors)
    return CombFit(
        comb=replace(comb, grid=Grid(rough.laser_ghz, grid.spacing_ghz), lines=lines_of(rough)),
        values=values,
        errors={name: error for name, error in errors.items() if name in values},
        seen=[name for name in is_seen if is_seen[name]],
        fitted=final.fitted,
    )
