"""Scores against settings, in panels. Sweeps of sessions, scans and the study are all drawn here."""

import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import NullFormatter

from labelm.arrays import Floats
from labelm.reports.axes import is_far_off, lay_out, ordering, score_label, score_scale
from labelm.reports.style import (
    COLOURS,
    MARKERS,
    PALE,
    legend_below,
    legend_on_top,
    new_figure,
    plot_grid,
    room_inches,
    wrap,
)
from labelm.wording import BASELINE_NAMES, value_text

BOUND_MARKER = Path(
    [(-0.4, 0), (0.4, 0), (0, 0), (0, -1), (-0.3, -0.6), (0, -1), (0.3, -0.6)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
"""A bar at the bound, and an arrow down from it."""
_BASELINES: dict[str, Any] = {
    # name: its marker and its dashes
    "linear": ("x", (0, (5, 2))),
    "same_rule": ("2", (0, (9, 3))),
    "no_mixing": ("*", (0, (9, 2, 2, 2))),
    "network": ("+", (0, (1, 1.5))),
    "svm": ("1", (0, (5, 1.5, 1, 1.5, 1, 1.5))),
    "majority": ("_", (0, (2, 4))),
    "mean": ("_", (0, (2, 4))),
    "last_value": ("3", (0, (2, 1))),
}
_GREY = "0.35"
_DODGE = 0.045  # of the axis: about the width of a marker
_MOST_MARKERS = 16  # on a scan's curve

Look = dict[str, Any]
"""The properties of a line."""
_IN_THE_KEY: Look = {"color": _GREY}
_UNJOINED: Look = {"linestyle": ""}
_BOUND: Look = {"marker": BOUND_MARKER, "markersize": 16, "fillstyle": "none", "linestyle": ""}


class Source(Enum):
    """What gave a score: a bench, or one of the ways to simulate it."""

    BENCH = "bench"
    ELSEWHERE = "recorded elsewhere"
    EMULATOR = "emulated bench, simulated"
    CALIBRATED_TWIN = "calibrated twin, simulated"
    TWIN = "uncalibrated twin, simulated"
    IDEAL = "ideal model, simulated"

    @property
    def is_simulated(self) -> bool:
        """Whether labelm made up the light."""
        return self not in (Source.BENCH, Source.ELSEWHERE)

    @property
    def is_measured(self) -> bool:
        """Whether it was read through drivers, and not from a model."""
        return self in (Source.BENCH, Source.EMULATOR)


_LOOKS: dict[Source | None, Look] = {
    Source.BENCH: {"linestyle": "", "markersize": 4.5, "zorder": 3},
    Source.ELSEWHERE: {"linestyle": "", "markersize": 4.5, "zorder": 3, "fillstyle": "bottom"},
    Source.EMULATOR: {"linestyle": "", "markersize": 4.5, "zorder": 3, "fillstyle": "left"},
    Source.CALIBRATED_TWIN: {"linestyle": "-", "markersize": 3.5, "fillstyle": "none"},
    Source.TWIN: {"linestyle": "-", "markersize": 3.5, "fillstyle": "none"},
    Source.IDEAL: {"linestyle": "-.", "markersize": 2},
    None: {"linestyle": "-", "markersize": 3},
}


@dataclass(frozen=True, eq=False)
class Curve:
    """Scores along a setting. Each array has an entry for each of the setting's `values`, or NaN."""

    label: str
    colour: int
    """Its place in `COLOURS`. Curves of one label have one colour, and differ in their source."""
    source: Source | None
    """None in a scan's own figure, which has no other source."""
    values: list[Any]
    mean: Floats
    interval: Floats
    """2 × values: the ends of a bar, or of a scan's band. Above an error rate of 0 is its 95 % bound."""
    baselines: dict[str, "Curve"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Panel:
    """One plot of curves against the setting `key`."""

    title: str
    metric: str
    key: str
    curves: list[Curve]


@dataclass(frozen=True, eq=False)
class Map:
    """One plot of a score over two settings. Bright is good, and grey was not scored."""

    title: str
    metric: str
    axes: dict[str, list[Any]]
    mean: Floats
    scale: Normalize
    higher_is_better: bool


def panels_figure(title: str, marks: str, panels: Sequence[Panel | Map]) -> Figure:
    """Returns these panels as one figure. Each names its own colours, and one legend the kinds of line."""
    figure = new_figure(title, marks)
    key: dict[str, Look] = {}
    for plot, panel, letter in zip(
        plot_grid(figure, len(panels)), panels, string.ascii_lowercase, strict=False
    ):
        room = room_inches(plot)
        wrap(plot.set_title(f"({letter}) {panel.title}" if len(panels) > 1 else panel.title), room)
        if isinstance(panel, Map):
            _draw_map(plot, panel)
        else:
            key |= _draw_panel(plot, panel)
        wrap(plot.xaxis.label, room)
    if key:
        labels = sorted(key, key=lambda label: ":" in label)  # the sources come first
        legend_below(figure, [Line2D([], [], label=label, **key[label] | _IN_THE_KEY) for label in labels])
    return figure


def _draw_panel(plot: Axes, panel: Panel) -> dict[str, Look]:
    """Draws each curve and baseline beside the others. Returns the kinds of line, by their labels."""
    values = {ordering(value): value for curve in panel.curves for value in curve.values}
    order = sorted(values)
    places, is_continuous = lay_out(plot, "x", panel.key, [values[each] for each in order])
    key: dict[str, Look] = {}
    slots: dict[object, dict[Curve, Look]] = defaultdict(dict)
    for curve in panel.curves:
        look = _LOOKS[curve.source] | {"color": COLOURS[curve.colour], "marker": MARKERS[curve.colour]}
        # Along a number, a twin's curve passes through its own bench's points.
        slots[curve.colour if is_continuous else curve][curve] = look
        if curve.source:
            key[curve.source.value] = look | {"marker": "o"}
        for name, (marker, dashes) in _BASELINES.items():
            baseline = curve.baselines.get(name)
            if baseline and not is_far_off(name, baseline.mean, curve.interval):
                look = {"marker": marker, "linestyle": dashes, "linewidth": 0.6, "zorder": 2.5}
                key[f"baseline: {BASELINE_NAMES[name]}"] = look
                slot = slots[name, value_text(baseline.values), baseline.mean.tobytes()]
                is_shared = bool(slot) or len(panel.curves) == 1
                slot.clear()
                slot[baseline] = look | {"color": _GREY if is_shared else COLOURS[curve.colour]}

    scale = plot.xaxis.get_transform()
    even = scale.transform(places)
    span = np.ptp(even) or 1.0
    dodge = min(_DODGE * span, 0.75 * np.diff(even).min(initial=span) / len(slots))
    for rank, slot in enumerate(slots.values()):
        for curve, look in slot.items():
            is_band = curve.source is None and is_continuous
            shift = 0 if is_band else dodge * (rank - (len(slots) - 1) / 2)
            x = scale.inverted().transform(even[[order.index(ordering(its)) for its in curve.values]] + shift)
            _draw_curve(plot, panel.metric, x, curve, look if is_continuous else look | _UNJOINED)
    if any(line.get_marker() is BOUND_MARKER for line in plot.lines):
        key["no errors: 95 % upper bound"] = _BOUND | {"markersize": 9}
    _finish_score_axis(plot, panel.metric)
    labels = {curve.colour: curve.label for curve in panel.curves if curve.label}
    if labels:
        legend_on_top(
            plot, [Line2D([], [], c=COLOURS[n], marker=MARKERS[n], label=labels[n]) for n in labels]
        )
    return key


def _draw_curve(plot: Axes, metric: str, x: Floats, curve: Curve, look: Look) -> None:
    """A logarithmic axis has no place for an error rate of 0, so that is drawn as its upper bound."""
    is_bound = (curve.mean == 0) & (metric == "symbol_error_rate")
    mean, low, high = score_scale(metric) * np.where(is_bound, np.nan, [curve.mean, *curve.interval])
    plot.plot(x, mean, markevery=1 if curve.source else 1 + len(x) // _MOST_MARKERS, **look)
    if is_bound.any():
        plot.plot(x[is_bound], curve.interval[1, is_bound], **look | _UNJOINED)
        plot.plot(x[is_bound], curve.interval[1, is_bound], color=look["color"], **_BOUND)
    if curve.source is None and look["linestyle"]:
        plot.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)
    else:
        plot.vlines(x, low, high, color=look["color"], linewidth=look.get("linewidth", 1), alpha=0.7)


def _finish_score_axis(plot: Axes, metric: str) -> None:
    """An error rate gets whole decades, with room for the arrow below a bound."""
    plot.set_ylabel(score_label(metric))
    plot.grid(axis="y")
    if metric == "capacity":
        plot.set_ylim(0, 1.05 * plot.get_ylim()[1])
    drawn = np.concatenate([line.get_ydata() for line in plot.lines])
    if metric == "symbol_error_rate" and (drawn > 0).any():
        plot.set_yscale("log")
        low, high = np.floor(np.log10([drawn[drawn > 0].min() / 1.6, plot.dataLim.y1]))
        plot.set_ylim(10**low, 10 ** min(high + 1, 0))
        plot.yaxis.set_minor_formatter(NullFormatter())


def _draw_map(plot: Axes, panel: Map) -> None:
    (x_key, x_values), (y_key, y_values) = panel.axes.items()
    x, _ = lay_out(plot, "x", x_key, x_values)
    y, _ = lay_out(plot, "y", y_key, y_values)
    scores = score_scale(panel.metric) * panel.mean[np.ix_(np.argsort(x), np.argsort(y))].T
    is_logarithmic = isinstance(panel.scale, LogNorm)
    if is_logarithmic:  # the points with no errors lie below its end
        scores = np.maximum(scores, panel.scale.vmin or 0.0)
    colours = colormaps["viridis" if panel.higher_is_better else "viridis_r"].with_extremes(bad=PALE)
    x_edges = _edges(np.sort(x), plot.xaxis)
    y_edges = _edges(np.sort(y), plot.yaxis)
    mesh = plot.pcolormesh(x_edges, y_edges, scores, cmap=colours, norm=panel.scale, rasterized=True)
    beyond = "min" if panel.higher_is_better or is_logarithmic else "max"
    plot.figure.colorbar(mesh, label=score_label(panel.metric), extend=beyond, pad=0.03, fraction=0.07)


def _edges(centres: Floats, axis: Axis) -> Floats:
    """Halfway between the points, on the axis's own scale."""
    even = axis.get_transform().transform(centres)
    padded = np.concatenate([[2 * even[0] - even[1]], even, [2 * even[-1] - even[-2]]])
    return np.asarray(axis.get_transform().inverted().transform((padded[1:] + padded[:-1]) / 2))
