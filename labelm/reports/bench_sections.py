"""The parts of a report on the bench: its drift, its faults, its use of time and its settings."""

import json
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelm.arrays import Floats
from labelm.reports.own_sections import source_blocks
from labelm.reports.page import Block, Chart, Listing, Sections, Table
from labelm.reports.readings import Drift, read_drift
from labelm.reports.style import (
    COLOURS,
    GREY,
    MARKERS,
    WIDE_INCHES,
    evenly,
    legend_below,
    legend_on_top,
    plot_grid,
    session_figure,
)
from labelm.session import Session, Status, layout
from labelm.session.used_settings import used_settings
from labelm.wording import counted

_MOST_EVENTS = 100
_USUAL_POWER_CHANGE = 0.02  # a free-running laser wanders this far, and a sentence says enough of that
_MOST_POINTS = 1000
_MOST_MARKERS = 60


def bench_sections(session: Session) -> tuple[Sections, Sections]:
    """Returns a few sentences on how the bench behaved, and the sections behind them, to be folded."""
    if session.config.recorded_elsewhere:
        return {}, {"Your own code": source_blocks(session), "Settings": _provenance(session)}
    drift = read_drift(session)
    brief: list[Block] = [_drift_text(drift)] if drift and session.state == "complete" else []
    unused = int((session.log.steps["status"] != Status.GOOD).sum())
    if unused:
        brief.append(f"Not used, as failed, spoilt or damaged: {counted(unused, 'step')}.")
    folded: Sections = {
        "Drift": [_drift_chart(session, drift)] if drift else [],
        f"Faults and other events ({len(session.log.events):,})": _events(session),
        "Procedure": source_blocks(session),
        "Settings and instruments": _provenance(session),
    }
    return {"The bench": brief}, folded


def _power_change(drift: Drift) -> float:
    """Returns the largest change on any photodiode, as a share of its first reading."""
    return float(np.abs(drift.open / drift.open[0] - 1).max())


def _drift_text(drift: Drift) -> str:
    if len(drift.time_s) < 2:
        return "Drift is unknown: the bench's state was measured only once."
    percent = 100 * _power_change(drift)
    change = f"In the readings that were used, the power changed by at most {percent:.2f} %."
    if not np.isfinite(drift.comb_db[1:]).any():
        return f"{change} The comb's drift was not measured."
    if drift.comb_is_steady:
        return f"{change} No other drift stood out of the noise."
    return (
        f"{change} After any corrections, drift moved the nodes at most as far as "
        f"{np.nanmax(drift.comb_db):.3f} dB of RF level would."
    )


def _drift_chart(session: Session, drift: Drift) -> Chart:
    caption = (
        f"The run paused {counted(len(drift.time_s), 'time')} to measure the bench against its first state. "
        "Changes of the power are divided out of the readings. The other drifts are those that remained "
        "after labelm's corrections, which are drawn beside them. It corrects the RF level, θ (by a ramp of "
        "phase on the input filter), and the frequency of both filters."
    )
    is_telling = not drift.comb_is_steady or _power_change(drift) > _USUAL_POWER_CHANGE
    return Chart("drift", partial(drift_figure, session, drift), caption, WIDE_INCHES, is_telling)


def _events(session: Session) -> list[Block]:
    events = session.log.events
    rows = [(f"{event.time_s:.1f}", event.step, event.kind, event.text) for event in events[-_MOST_EVENTS:]]
    remark = f"These are the last {len(rows)}; labelm export writes all." if len(rows) < len(events) else ""
    return [Table(("Bench time (s)", "Step", "Kind", "What happened"), rows), remark]


def _provenance(session: Session) -> list[Block]:
    task = session.find(layout.TASK)
    origins = {
        "Started": session.get(layout.CREATED),
        "Notes": session.config.notes,
        "Tags": ", ".join(session.config.tags),
        "Data": task and task.source,
        "Weights from": session.find(layout.TRAINED_IN),
        "Replay of": session.find(layout.REPLAY_OF),
    }
    rows = [(label, text) for label, text in origins.items() if text]
    for sitting in session.sittings[:1]:
        for role, instrument in json.loads(sitting.instruments).items():
            rows.append((role.replace("_", " "), " ".join(filter(None, instrument["identity"].values()))))
    return [
        Table((), rows),
        Listing.of("Settings that this session used", used_settings(session)),
        Listing("The config, without the lab's options and paths", session.get(layout.CONFIG)),
        Listing.of("Software", session.get(layout.SOFTWARE)),
    ]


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
