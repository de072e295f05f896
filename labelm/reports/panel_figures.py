"""Scores against settings, in panels. Sweeps of sessions, scans and the study are all drawn here."""

import string
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import Affine2D, ScaledTranslation

from labelm.arrays import Bools, Floats
from labelm.reports.axes import is_far_off, lay_out, ordering, score_label, score_scale
from labelm.reports.style import (
    COLOURS,
    MARKERS,
    PALE,
    chosen_width,
    legend_below,
    legend_on_top,
    new_figure,
    panel_grid,
)
from labelm.wording import BASELINE_NAMES

BOUND_MARKER = Path(
    [(-0.4, 0), (0.4, 0), (0, 0), (0, -1), (-0.3, -0.6), (0, -1), (0.3, -0.6)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
"""A bar at the bound, and an arrow down from it."""
_BASELINE_DASHES: dict[str, Any] = {
    "linear": (0, (5, 2)),
    "same_rule": (0, (9, 3)),
    "no_mixing": (0, (9, 2, 2, 2)),
    "network": (0, (1, 1.5)),
    "svm": (0, (5, 1.5, 1, 1.5, 1, 1.5)),
    "majority": (0, (2, 4)),
    "mean": (0, (2, 4)),
    "last_value": (0, (2, 1)),
}
_GREY = "0.35"
_DODGE = 0.03  # of the axis: about the width of a marker
_LETTERS_AN_INCH = 13  # of a title
_WIDTH_OF_MAPS_INCHES = 13  # three in a row, each with its colour bar


class Source(Enum):
    """What gave a score: a bench, or one of the ways to simulate it."""

    BENCH = "bench"
    ELSEWHERE = "recorded elsewhere"
    EMULATOR = "emulated bench"
    CALIBRATED_TWIN = "calibrated twin"
    TWIN = "uncalibrated twin"
    IDEAL = "ideal model"

    @property
    def is_simulated(self) -> bool:
        """Whether labelm made up the light."""
        return self not in (Source.BENCH, Source.ELSEWHERE)

    @property
    def is_measured(self) -> bool:
        """Whether it was read through drivers, and not from a model."""
        return self in (Source.BENCH, Source.EMULATOR)


_LOOKS: dict[Source | None, dict[str, Any]] = {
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
    """2 × values: the ends of a bar, or of a scan's band."""
    bound: Floats
    """The 95 % upper bound of an error rate of 0, which a logarithmic axis has no place for."""
    baselines: dict[str, Floats]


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


def panels_figure(
    title: str, panels: Sequence[Panel | Map], *, simulated: bool, state: str = "complete"
) -> Figure:
    """Returns these panels as one figure. Each names its own colours, and one legend the kinds of line."""
    figure = new_figure(title, 1, simulated=simulated, state=state)
    if not chosen_width() and len(panels) > 2 and isinstance(panels[0], Map):
        figure.set_figwidth(_WIDTH_OF_MAPS_INCHES)
    plots = panel_grid(figure, len(panels))
    for plot, panel, letter in zip(plots, panels, string.ascii_lowercase, strict=False):
        letters = int(_LETTERS_AN_INCH * plot.bbox.width / figure.dpi)
        plot.set_title(
            textwrap.fill(f"({letter}) {panel.title}" if len(panels) > 1 else panel.title, letters)
        )
        if isinstance(panel, Map):
            _draw_map(plot, panel)
        else:
            _draw_panel(plot, panel, letters)

    curves = [curve for panel in panels if isinstance(panel, Panel) for curve in panel.curves]
    key = _key(figure, {curve.source for curve in curves}, simulated=simulated)
    if key:
        legend_below(figure, list(key.values()), list(key))
    return figure


def _key(figure: Figure, sources: set[Source | None], *, simulated: bool) -> dict[str, Line2D]:
    """Returns the legend's entries for the sources, and for the baselines and bounds that were drawn."""
    key = {}
    for source in Source:
        if source in sources:
            mark = ", simulated" if source.is_simulated and not simulated else ""
            key[source.value + mark] = Line2D([], [], color=_GREY, marker="o", lw=1.1, **_LOOKS[source])
    drawn = {line.get_gid() for plot in figure.axes for line in plot.lines}
    for name, dashes in _BASELINE_DASHES.items():
        if name in drawn:
            key[f"baseline: {BASELINE_NAMES[name]}"] = Line2D([], [], color=_GREY, ls=dashes, lw=1)
    if "bound" in drawn:
        centred = BOUND_MARKER.transformed(Affine2D().translate(0, 0.5))
        key["no errors: 95 % upper bound"] = Line2D(
            [], [], color=_GREY, ls="", marker=centred, mfc="none", ms=8
        )
    return key


def _draw_panel(plot: Axes, panel: Panel, letters: int) -> None:
    values = {ordering(value): value for curve in panel.curves for value in curve.values}
    order = sorted(values)
    places, is_continuous = lay_out(plot, "x", panel.key, [values[each] for each in order])
    place_of = dict(zip(order, places, strict=True))
    along = {curve: np.array([place_of[ordering(value)] for value in curve.values]) for curve in panel.curves}
    measured = [curve for curve in panel.curves if curve.source and curve.source.is_measured]

    # Along a number, a twin's curve passes through its own bench's points. Elsewhere each has its own place.
    slots = {curve: (curve.colour, 0 if is_continuous else n) for n, curve in enumerate(panel.curves)}
    ranks = sorted(set(slots.values()))
    for curve, x in along.items():
        is_band = curve.source is None and is_continuous
        shift = 0 if is_band else _DODGE * (ranks.index(slots[curve]) - (len(ranks) - 1) / 2)
        at = _shifted(plot.xaxis, x, places, shift)
        look = _LOOKS[curve.source] | {"color": COLOURS[curve.colour], "marker": MARKERS[curve.colour]}
        if not is_continuous:
            look["linestyle"] = ""
        shown = _draw_line(plot, panel.metric, at, curve.mean, curve.bound, look | {"linewidth": 1.1})
        ends = np.where(np.isnan(shown), np.nan, score_scale(panel.metric) * curve.interval)
        if is_band:
            plot.fill_between(at, *ends, color=look["color"], alpha=0.15, linewidth=0)
        elif curve in measured or not measured:
            plot.vlines(at, *ends, color=look["color"], linewidth=0.9, alpha=0.7)
    _draw_baselines(plot, panel.metric, along)

    plot.margins(0.07 if is_continuous else 0.2, 0.05)
    if len(places) == 1:  # or points that were moved apart would fill the axis
        plot.set_xlim(places[0] - 0.5, places[0] + 0.5)
    _finish_score_axis(plot, panel.metric)
    colours = {curve.label: curve.colour for curve in panel.curves if curve.label}
    handles = [
        Line2D([], [], c=COLOURS[n], marker=MARKERS[n], ms=4, label=text) for text, n in colours.items()
    ]
    if handles:
        widest = max(map(len, colours)) + 2  # with its marker, in letters of the larger title
        legend_on_top(plot, max(letters // widest, 1), handles)


def _shifted(axis: Axis, x: Floats, places: Floats, share: float) -> Floats:
    """Returns x, moved by this share of the span of all places, on the axis's own scale."""
    scale = axis.get_transform()
    span = np.ptp(scale.transform(places)) or 1.0
    return np.asarray(scale.inverted().transform(scale.transform(x) + share * span))


def _draw_line(
    plot: Axes, metric: str, x: Floats, scores: Floats, bound: Floats, look: dict[str, Any]
) -> Floats:
    """Draws the scores, and returns them as drawn. No errors at all are drawn as their upper bound."""
    is_bound = (scores == 0) & (metric == "symbol_error_rate")
    shown = score_scale(metric) * np.where(is_bound, np.nan, scores)
    plot.plot(x, shown, **look)
    if is_bound.any():
        arrow: dict[str, Any] = {
            "marker": BOUND_MARKER,
            "markersize": 14,
            "fillstyle": "none",
            "gid": "bound",
        }
        plot.plot(x[is_bound], bound[is_bound], linestyle="", color=look["color"], **arrow)
    return shown


def _draw_baselines(plot: Axes, metric: str, along: dict[Curve, Floats]) -> None:
    """Each is grey where all curves agree on it, and otherwise has the colour of its own curve."""
    for name, dashes in _BASELINE_DASHES.items():
        having = {curve: curve.baselines[name] for curve in along if name in curve.baselines}
        if all(is_far_off(name, scores, curve.interval) for curve, scores in having.items()):
            continue
        points = {
            (x, score)
            for curve, scores in having.items()
            for x, score in zip(along[curve], scores, strict=True)
            if np.isfinite(score)
        }
        is_shared = len(dict(points)) == len(points)
        for curve, scores in having.items():
            x = along[curve]
            colour = _GREY if is_shared else COLOURS[curve.colour]
            # Over a twin's solid line, which would hide a baseline that scores as well as it does.
            look: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 1, "zorder": 2.5}
            shown = _draw_line(plot, metric, x, scores, curve.bound, look | {"gid": name})
            for lone in np.flatnonzero(_is_lone(shown)):
                middle = ScaledTranslation(x[lone], shown[lone], cast(Any, plot.transData))
                plot.add_artist(
                    Line2D([-0.15, 0.15], [0, 0], transform=plot.figure.dpi_scale_trans + middle, **look)
                )


def _is_lone(values: Floats) -> Bools:
    """Returns which values have no neighbour, and so no line to show them."""
    padded = np.isnan(np.r_[np.nan, values, np.nan])
    return np.asarray(padded[:-2] & ~padded[1:-1] & padded[2:])


def _finish_score_axis(plot: Axes, metric: str) -> None:
    """An error rate gets whole decades, with room for the arrow below a bound."""
    plot.set_ylabel(score_label(metric))
    plot.grid(axis="y")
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
