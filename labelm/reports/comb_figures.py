"""A comb against its fit, on a dB axis and with the residuals: of a calibration, and of a saved trace."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelm.arrays import Floats, Ints
from labelm.reports.line_figures import decibels, line_label
from labelm.reports.style import (
    COLOURS,
    GREY,
    house_style,
    legend_below,
    literal,
    new_figure,
    rendered,
    session_figure,
)
from labelm.session import Session, layout

if TYPE_CHECKING:  # it needs scipy.signal, which a report would wait for
    from labelm.optics.trace_fit import CombFit

_FLOOR_DB = -55
_FAINT = 0.003  # of the strongest line: in dB, the residuals of fainter ones are noise and dwarf the others
_HEIGHTS = (2.5, 1)  # of a comb's plot, and of its residuals'


def fit_figure(session: Session) -> Figure:
    """Returns the figure of a calibration's measured comb and hidden layer, against the fitted model."""
    figure = session_figure(session, "The comb against the fit", 6.2)
    plots = figure.subplots(4, sharex=True, height_ratios=2 * _HEIGHTS)
    fit = session.get(layout.FIT)
    _draw_fit(plots[0], plots[1], fit.line, fit.comb_measured, fit.comb_fitted)
    _draw_fit(plots[2], plots[3], fit.line, fit.hidden_measured, fit.hidden_fitted)
    plots[0].set_title("after the first modulator")
    plots[2].set_title("after both modulators")
    plots[3].set_xlabel(line_label(session))
    legend_below(figure)
    return figure


def save_trace_figure(fit: "CombFit", name: str, path: Path) -> None:
    """Saves the trace of this name, its lines and their fit, as a png."""
    comb = fit.comb
    place = (1000 * comb.frequency_thz - comb.grid.laser_ghz) / comb.grid.spacing_ghz
    peaks = np.interp(comb.lines, place, comb.power)
    with house_style():
        title = f"{literal(name, 60)} against the fit, which misses by {fit.misfit:.1%}"
        figure = new_figure(title, "", 4.2)
        plot, residuals = figure.subplots(2, sharex=True, height_ratios=_HEIGHTS)
        plot.plot(place, decibels(comb.power / peaks.sum(), _FLOOR_DB), color=GREY, lw=0.5, label="trace")
        _draw_fit(plot, residuals, comb.lines, comb.shares, fit.fitted)
        label = f"line k ({comb.grid.spacing_ghz:.4g} GHz apart)"
        residuals.set(xlabel=label, xlim=(comb.lines[0] - 3, comb.lines[-1] + 3))
        legend_below(figure)
        path.write_bytes(rendered(figure, "png"))


def _draw_fit(plot: Axes, residuals: Axes, lines: Ints, measured: Floats, fitted: Floats) -> None:
    measured_db = decibels(measured, _FLOOR_DB)
    fitted_db = decibels(fitted, _FLOOR_DB)
    plot.plot(lines, measured_db, "o", color=COLOURS[5], markersize=5, label="measured")
    plot.plot(lines, fitted_db, "o", color="black", markersize=2, label="fitted")
    plot.set_ylabel("power (dB,\nfull comb = 0)")
    is_lit = measured > _FAINT * measured.max()
    residuals.axhline(0, color=GREY, linewidth=0.8)
    residuals.plot(lines[is_lit], (measured_db - fitted_db)[is_lit], "o", color=COLOURS[1], markersize=2.5)
    residuals.set_ylabel("residual (dB),\ntop 25 dB")
