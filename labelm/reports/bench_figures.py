"""How the bench behaved: its drift, and its calibration."""

import math

import numpy as np
from matplotlib.figure import Figure

from labelm.reports.line_figures import line_label
from labelm.reports.readings import Drift
from labelm.reports.style import (
    COLOURS,
    GREY,
    MARKERS,
    evenly,
    is_narrow,
    legend_beside,
    session_figure,
    side_by_side,
    width_share,
)
from labelm.session import Session, layout

_MOST_POINTS = 1000
_MOST_MARKERS = 60


def drift_figure(session: Session, drift: Drift) -> Figure:
    figure = session_figure(session, "Drift", 4.4)
    if is_narrow():
        figure.set_figheight(7)
    plots = figure.subplots(*((4, 1) if is_narrow() else (2, 2)), sharex=True, squeeze=False)
    light, depth, theta, laser = plots.flat
    unit, unit_s = _time_unit(session.log.time_s)
    time, pm1_db, pm2_db, theta_rad, laser_ghz = drift.time_s / unit_s, *drift.causes.T
    percent = 100 * (drift.open / drift.open[0] - 1)
    bench = session.config.bench
    names = ["analyser"] if bench.spectrometer else [f"port {port}" for port in bench.readout_filter.ports]
    curves = {
        light: dict(zip(names, percent.T, strict=False)),
        depth: {"first": pm1_db, "second": pm2_db, "RF trim": drift.trim_db},
        theta: {"remaining drift": theta_rad, "correction": drift.turn_rad},
        laser: {"remaining drift": laser_ghz, "shift of the filters": drift.follow_ghz},
    }
    for plot, its in curves.items():
        for (label, values), colour, marker in zip(its.items(), COLOURS, MARKERS, strict=False):
            if len(known := np.flatnonzero(np.isfinite(values))):
                shown = np.union1d(known[evenly(len(known), _MOST_POINTS)], [np.nanargmax(np.abs(values))])
                every = 1 + len(shown) // _MOST_MARKERS
                plot.plot(
                    time[shown],
                    values[shown],
                    color=colour,
                    marker=marker,
                    markevery=every,
                    ms=2.5,
                    lw=1,
                    label=label,
                )
    if events := session.log.events:
        at = [events[number].time_s / unit_s for number in evenly(len(events), _MOST_POINTS)]
        light.plot(
            at,
            [0.03] * len(at),
            "|",
            c=COLOURS[4],
            transform=light.get_xaxis_transform(),
            label="logged event",
        )
    light.set(title="power with both filters open", ylabel="change (%)")
    depth.set(title="depth of each modulator", ylabel="change (dB)")
    theta.set(title="RF phase between the modulators, θ", ylabel="change (rad)")
    laser.set(title="laser frequency against the filters", ylabel="change (GHz)")
    for plot in plots[-1]:
        plot.set_xlabel(f"bench time ({unit})")
    for plot in plots.flat:
        count = len(plot.get_lines())
        columns = 3 if plot is depth else 2
        low, high = plot.get_ylim()
        plot.set_ylim(top=high + 0.2 * math.ceil(count / columns) * (high - low))  # room for the legend
        plot.legend(
            loc="upper left",
            fontsize="small",
            ncols=columns,
            columnspacing=0.8,
            handlelength=1.4,
            borderpad=0,
        )
    return figure


def fit_figure(session: Session) -> Figure:
    """A calibration's measured comb and hidden layer, against the fitted model."""
    figure = session_figure(session, "The comb against the fit", 4.6)
    plots, lines = figure.subplots(2, sharex=True), (fit := session.get(layout.FIT)).line
    titles = {"comb": "after the first modulator", "hidden": "after both modulators"}
    for plot, (name, title) in zip(plots, titles.items(), strict=True):
        measured, fitted = (100 * getattr(fit, f"{name}_{what}") for what in ("measured", "fitted"))
        plot.vlines(lines, 0, measured, color=COLOURS[5], linewidth=10 * width_share(), label="measured")
        plot.plot(lines, fitted, "o", color="black", markersize=3.5, label="fitted", clip_on=False)
        plot.set(title=title, ylabel="power (% of the\nfull comb)", ylim=(0, None))
    plots[-1].set_xlabel(line_label(session))
    legend_beside(figure, *plots[0].get_legend_handles_labels())
    return figure


def settling_figure(session: Session) -> Figure:
    figure = session_figure(session, "Settling of the filters", 2.7)
    roles = [role for role in session.config.bench.filters if layout.SETTLING.of(role) in session]
    plots = side_by_side(figure, len(roles), sharey=True)
    for plot, role in zip(plots, roles, strict=True):
        trials = session.get(layout.SETTLING.of(role))
        plot.plot(
            1000 * trials.wait_s, 100 * trials.error, "o", color=COLOURS[0], alpha=0.7, mew=0, label="trial"
        )
        plot.axvline(
            getattr(session.config.bench, role).settle_ms,
            color=GREY,
            ls="--",
            label="wait before calibrating",
        )
        plot.axvline(1000 * trials.proposed_s, color=COLOURS[1], ls=":", label="proposed wait")
        plot.set(title=role.replace("_", " "), xlabel="wait (ms)", ylabel="error (% of the\nfull comb)")
    legend_beside(figure, *plots[0].get_legend_handles_labels())
    return figure


def _time_unit(longest_s: float) -> tuple[str, int]:
    return ("s", 1) if longest_s < 300 else ("min", 60) if longest_s < 18_000 else ("h", 3600)
