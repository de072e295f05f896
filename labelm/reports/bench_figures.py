"""How the bench behaved: its drift, its use of time, and its calibration."""

from collections import defaultdict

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
    literal,
    new_figure,
    side_by_side,
    width_share,
)
from labelm.session import Session, Status, layout
from labelm.wording import duration_text, phase_name

_MOST_POINTS = 1000
_MOST_MARKERS = 60
_MOST_PHASES = 16


def drift_figure(session: Session, drift: Drift) -> Figure:
    figure = new_figure("Drift", 4.4, simulated=session.simulated)
    if is_narrow():
        figure.set_figheight(6.4)
    plots = figure.subplots(*((4, 1) if is_narrow() else (2, 2)), sharex=True, squeeze=False)
    light, depth, theta, laser = plots.flat
    unit, unit_s = _time_unit(session.log.time_s)
    time, pm1_db, pm2_db, theta_rad, laser_ghz = drift.time_s / unit_s, *drift.causes.T
    percent = 100 * (drift.open / drift.open[0] - 1)
    bench = session.config.bench
    names = ["analyser"] if bench.spectrometer else [f"port {port}" for port in bench.readout_filter.ports]
    curves = {
        light: dict(zip(names, percent.T, strict=False)),
        depth: {"PM1": pm1_db, "PM2": pm2_db, "trim": drift.trim_db},
        theta: {"left": theta_rad, "turned back": drift.turn_rad},
        laser: {"left": laser_ghz, "followed": drift.follow_ghz},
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
            at, [0.03] * len(at), "|", c=COLOURS[4], transform=light.get_xaxis_transform(), label="event"
        )
    light.set(title="the light", ylabel="open reading (%)")
    depth.set(title="the modulators' depths", ylabel="change (dB)")
    theta.set(title="the phase between them", ylabel="change of θ (rad)", xlabel=f"bench time ({unit})")
    laser.set(title="the laser against the filters", ylabel="change (GHz)", xlabel=f"bench time ({unit})")
    for plot in plots.flat:
        if len(curves[plot]) > 1:
            plot.legend(fontsize=7, ncols=3, columnspacing=0.8, handlelength=1.4)
    return figure


def time_by_phase(session: Session) -> dict[str, tuple[int, float, float]]:
    """Each phase's steps, its seconds of waiting for the optics, and its other seconds. Longest first."""
    steps = session.log.steps
    phases, phase = np.unique(steps["phase"], return_inverse=True)
    names = [phase_name(name.decode()) for name in phases] + ["failed or doubted"]
    phase[steps["status"] != Status.GOOD] = len(phases)
    other_s = np.maximum(np.diff(steps["time_s"], prepend=0.0) - steps["wait_s"], 0)
    sums = np.array([np.bincount(phase, each, len(names)) for each in (None, steps["wait_s"], other_s)])
    totals = defaultdict[str, np.ndarray](lambda: np.zeros(3))
    for name, its in zip(names, sums.T, strict=True):
        totals[name] += its
    ranked = sorted(totals.items(), key=lambda item: -item[1][1:].sum())
    return {name: (int(count), wait_s, rest_s) for name, (count, wait_s, rest_s) in ranked if count}


def time_figure(session: Session) -> Figure:
    phases = dict(list(time_by_phase(session).items())[:_MOST_PHASES])
    counts, wait_s, other_s = np.array(list(phases.values())).T
    unit, unit_s = _time_unit(session.log.time_s)
    figure = new_figure("Where the time went", 1.1 + 0.25 * len(phases), simulated=session.simulated)
    plot, places = figure.add_subplot(), range(len(phases))
    plot.barh(places, wait_s / unit_s, color=COLOURS[0], label="settling")
    rest = plot.barh(places, other_s / unit_s, left=wait_s / unit_s, color=COLOURS[4], label="all else")
    labels = [
        f"{duration_text(seconds)}, {count:,.0f} step{'s' * int(count != 1)}"
        for seconds, count in zip(wait_s + other_s, counts, strict=True)
    ]
    plot.bar_label(rest, labels, padding=4)
    plot.set_yticks(places, map(literal, phases))
    longest = (wait_s + other_s).max() / unit_s or 1
    plot.set(
        xlabel=f"bench time ({unit})",
        xlim=(0, (1.9 if is_narrow() else 1.35) * longest),
        ylim=(len(phases) - 0.4, -0.6),
    )
    legend_beside(figure)
    return figure


def fit_figure(session: Session) -> Figure:
    """A calibration's measured comb and hidden layer, against the fitted model."""
    figure = new_figure("The measured comb against the fit", 4.6, simulated=session.simulated)
    plots, lines = figure.subplots(2, sharex=True), (fit := session.get(layout.FIT)).line
    titles = {"comb": "after the first modulator", "hidden": "after both modulators"}
    for plot, (name, title) in zip(plots, titles.items(), strict=True):
        measured, fitted = (100 * getattr(fit, f"{name}_{what}") for what in ("measured", "fitted"))
        plot.vlines(lines, 0, measured, color=COLOURS[5], linewidth=10 * width_share(), label="measured")
        plot.plot(lines, fitted, "o", color="black", markersize=3.5, label="fitted", clip_on=False)
        plot.set(title=title, ylabel="power (% of the\nopen reading)", ylim=(0, None))
    plots[-1].set_xlabel(line_label(session))
    legend_beside(figure, *plots[0].get_legend_handles_labels())
    return figure


def settling_figure(session: Session) -> Figure:
    figure = new_figure("The filters' settle times", 2.7, simulated=session.simulated)
    plots = side_by_side(figure, 2, sharey=True)
    for plot, role in zip(plots, ("input_filter", "readout_filter"), strict=True):
        trials = session.get(layout.SETTLING.of(role))
        plot.plot(
            1000 * trials.wait_s, 100 * trials.error, "o", color=COLOURS[0], alpha=0.7, mew=0, label="trial"
        )
        plot.axvline(getattr(session.config.bench, role).settle_ms, color=GREY, ls="--", label="settle_ms")
        plot.set(title=role.replace("_", " "), xlabel="wait (ms)")
    plots[0].set_ylabel("error (% of the open reading)")
    legend_beside(figure, *plots[0].get_legend_handles_labels())
    return figure


def _time_unit(longest_s: float) -> tuple[str, int]:
    return ("s", 1) if longest_s < 300 else ("min", 60) if longest_s < 18_000 else ("h", 3600)
