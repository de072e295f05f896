"""How the bench behaved: its drift, and its calibration."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelm.arrays import Floats
from labelm.reports.readings import Drift
from labelm.reports.style import (
    COLOURS,
    GREY,
    MARKERS,
    evenly,
    legend_below,
    legend_on_top,
    plot_grid,
    session_figure,
)
from labelm.session import Session, layout

_MOST_POINTS = 1000
_MOST_MARKERS = 60


def drift_figure(session: Session, drift: Drift) -> Figure:
    """Returns the figure of the light's power and of each cause of drift, against bench time."""
    figure = session_figure(session, "Drift")
    light, depth, theta, laser = plot_grid(figure, 4)
    light.set(title="power with both filters open", ylabel="change (%)")
    depth.set(title="depth of each modulator", ylabel="change (dB)")
    theta.set(title="RF phase between the modulators, θ", ylabel="change (rad)")
    laser.set(title="laser frequency against the filters", ylabel="change (GHz)")
    pm1_db, pm2_db, theta_rad, laser_ghz = drift.causes.T
    percent = 100 * (drift.open / drift.open[0] - 1)
    bench = session.config.bench
    names = ["analyser"] if bench.spectrometer else [f"port {port}" for port in bench.readout_filter.ports]
    curves = {
        light: dict(zip(names, percent.T, strict=False)),
        depth: {"first": pm1_db, "second": pm2_db, "RF trim": drift.trim_db},
        theta: {"remaining drift": theta_rad, "correction": drift.turn_rad},
        laser: {"remaining drift": laser_ghz, "shift of the filters": drift.follow_ghz},
    }
    for plot, by_label in curves.items():
        _draw_curves(plot, drift.time_s / 60, by_label)
        plot.set_xlabel("bench time (min)")
        legend_on_top(plot)
    return figure


def _draw_curves(plot: Axes, time: Floats, by_label: dict[str, Floats]) -> None:
    """A long run's curves are thinned out, but each keeps its largest value."""
    for (label, values), colour, marker in zip(by_label.items(), COLOURS, MARKERS, strict=False):
        known = np.flatnonzero(np.isfinite(values))
        if len(known):
            shown = np.union1d(known[evenly(len(known), _MOST_POINTS)], [np.nanargmax(np.abs(values))])
            every = 1 + len(shown) // _MOST_MARKERS
            plot.plot(
                time[shown], values[shown], c=colour, marker=marker, markevery=every, ms=2.5, label=label
            )


def settling_figure(session: Session) -> Figure:
    """Returns the figure of each filter's error against the wait, as a calibration measured it."""
    figure = session_figure(session, "Settling of the filters")
    roles = [role for role in session.config.bench.filters if layout.SETTLING.of(role) in session]
    for plot, role in zip(plot_grid(figure, len(roles)), roles, strict=True):
        trials = session.get(layout.SETTLING.of(role))
        plot.plot(1000 * trials.wait_s, 100 * trials.error, "o", color=COLOURS[0], label="trial")
        stated_ms = getattr(session.config.bench, role).settle_ms
        plot.axvline(stated_ms, color=GREY, ls="--", label="wait before calibrating")
        plot.axvline(1000 * trials.proposed_s, color=COLOURS[1], ls=":", label="proposed wait")
        plot.set(title=role.replace("_", " "), xlabel="wait (ms)", ylabel="error (% of the\nfull comb)")
    legend_below(figure)
    return figure
