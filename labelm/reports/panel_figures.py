"""The figure of a campaign: in each panel, the bench's points on the twin's curve, and the baselines."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation, offset_copy

from labelm.arrays import Bools, Floats
from labelm.reports.axes import (
    BASELINE_DASHES,
    NO_ERRORS,
    bound_handle,
    draw_bounds,
    finish_score_axis,
    is_far_off,
    lay_out,
    score_scale,
)
from labelm.reports.panels import Panel, Point, Series, Source, ordering
from labelm.reports.style import (
    COLOURS,
    MODE_COLOURS,
    MODE_MARKERS,
    legend_below,
    literal,
    new_figure,
    panel_grid,
)
from labelm.results import Result
from labelm.wording import BASELINE_NAMES, score_text

_SERIES_COLOURS = (COLOURS[2], COLOURS[3], COLOURS[4], COLOURS[5])
_SERIES_MARKERS = "^Dv<"
_NEUTRAL = "0.2"
_GREY = "0.4"
_FILLS = {Source.BENCH: "full", Source.ELSEWHERE: "bottom", Source.EMULATOR: "left"}
_LINES = {Source.CALIBRATED_TWIN: "-", Source.TWIN: "-", Source.IDEAL: "-."}
# With each readout's own baselines, more lines than these could not be told apart. The table has all.
_BASELINES = {name: dashes for name, dashes in BASELINE_DASHES.items() if name != "same_rule"}
_COLOURED_BASELINES = "(coloured as their readout or series)"
_DODGE_POINTS = 4
_LABELS_IN_A_CELL = 8

Track = tuple[Floats, list[Result], str]
"""Places along the axis, the result at each, and a colour."""
Key = dict[str, Line2D]
"""The legend that all panels share."""


def panels_figure(panels: Sequence[Panel]) -> Figure:
    """Returns these panels as one figure, with one legend."""
    is_real = any(not point.source.is_simulated for panel in panels for point in panel.points)
    curves = [curve for panel in panels for series in panel.series for curve in series.curves]
    is_mixed = is_real and any(curve[0].source.is_simulated for curve in curves)
    figure = new_figure("Measured beside simulated" if is_mixed else "Scores", 1, simulated=not is_real)
    key: Key = {}
    for number, (plot, panel) in enumerate(zip(panel_grid(figure, len(panels)), panels, strict=True)):
        _draw_panel(plot, panel, key, is_real)
        letter = f"({chr(ord('a') + number)}) " if len(panels) > 1 else ""
        is_simulated = is_real and all(point.source.is_simulated for point in panel.points)
        plot.set_title(letter + panel.title + (" (SIMULATED)" if is_simulated else ""), wrap=True)
    labels = sorted(key, key=_place_in_the_legend)
    handles = [key[label] for label in labels]
    grid = plot.get_gridspec()
    if grid and grid.nrows * grid.ncols > len(panels) and len(labels) <= _LABELS_IN_A_CELL:
        spare = figure.add_subplot(grid[len(panels)])
        spare.set_axis_off()
        labels = [textwrap.fill(label, 26) for label in labels]
        spare.legend(handles, labels, loc="center left", bbox_to_anchor=(-0.2, 0.5)).set_in_layout(False)
    else:
        legend_below(figure, handles, labels)
    return figure


def _place_in_the_legend(label: str) -> int:
    """The scores come first, then the baselines, then the remarks."""
    if label == NO_ERRORS:
        return 3
    if label == _COLOURED_BASELINES:
        return 2
    return 1 if label.startswith("baseline") else 0


def _draw_panel(plot: Axes, panel: Panel, key: Key, marks_simulated: bool) -> None:
    values = [value for series in panel.series for value in series.values_of(panel.key)]
    distinct = {ordering(value): value for value in sorted(values, key=ordering)}
    places, is_continuous = lay_out(plot, "x", panel.key, list(distinct.values()))
    place = dict(zip(distinct, places, strict=True))
    is_one = len(panel.series) == 1
    tracks = [(series, mode) for series in panel.series for mode in panel.modes]
    baselines: list[Track] = []

    def place_of(point: Point) -> float:
        return float(place[ordering(point.settings.get(panel.key))])

    def along(curve: list[Point], mode: str) -> tuple[Floats, list[Result]]:
        points = sorted((point for point in curve if mode in point.results), key=place_of)
        return np.array([place_of(point) for point in points]), [point.results[mode] for point in points]

    for number, (series, mode) in enumerate(tracks):
        colour = MODE_COLOURS[mode] if is_one else _SERIES_COLOURS[number]
        marker = MODE_MARKERS[mode] if is_one else _SERIES_MARKERS[number]
        for curve_number, curve in enumerate(series.curves):
            x, results = along(curve, mode)
            if not results:
                continue
            slot = number
            slots = len(tracks)
            if not is_continuous:  # every source then has points, and each needs a place of its own
                slot = number * len(series.curves) + curve_number
                slots *= len(series.curves)
            shift = _DODGE_POINTS * (slot - (slots - 1) / 2)
            dodged = offset_copy(plot.transData, plot.get_figure(root=True), shift, units="points")

            source = curve[0].source
            is_scan = curve in series.scanned
            look = _look(source, marker, _has_points(series, source, is_scan, is_continuous), is_continuous)
            _draw_scores(plot, x, results, look | {"color": colour}, dodged, with_bars=not is_scan)

            name = f"{literal(mode)}, {source.value}" if is_one else source.value
            if marks_simulated and source.is_simulated:
                name += ", simulated"
            shown: dict[str, Any] = {**look, "color": colour if is_one else _NEUTRAL}
            key.setdefault(name, Line2D([], [], **shown))
            if panel.metric == "symbol_error_rate" and any(result.mean == 0 for result in results):
                key.setdefault(NO_ERRORS, bound_handle())
        if not is_one and mode in series.modes:
            plot.plot([], [], marker=marker, color=colour, markersize=4, linewidth=1, label=series.label)
        x, results = along(_curve_for_baselines(series, mode), mode)
        baselines.append((x, results, colour))
    _draw_baselines(plot, baselines, key)
    plot.update_datalim([(at, 1) for at in places], updatey=False)
    plot.margins(0.07 if is_continuous else 0.2, 0.09)
    finish_score_axis(plot, panel.metric)
    if not is_one:
        _legend_on_top(plot, len(panel.series), max(len(series.label) for series in panel.series))


def _curve_for_baselines(series: Series, mode: str) -> list[Point]:
    """Returns the longest. A scan's rows may be others, so its baselines serve only beside a lone session."""

    def length(curve: list[Point]) -> int:
        return sum(mode in point.results for point in curve)

    of_sessions = [curve for curve in series.curves if curve not in series.scanned and length(curve) > 1]
    return max(of_sessions or series.curves, key=length)


def _legend_on_top(plot: Axes, count: int, letters: int) -> None:
    """Puts the legend in room that is made for it above the data."""
    columns = min(max(32 // (letters + 4), 1), count)
    plot.legend(
        loc="upper center",
        ncols=columns,
        fontsize="small",
        handlelength=1.2,
        handletextpad=0.4,
        columnspacing=0.8,
        labelspacing=0.2,
        borderaxespad=0,
    )
    scale = plot.yaxis.get_transform()
    low, high = scale.transform(np.array(plot.get_ylim()))
    top = high + 0.09 * math.ceil(count / columns) * (high - low)
    ticks = [tick for tick in plot.get_yticks() if plot.get_ylim()[0] <= tick <= plot.get_ylim()[1]]
    plot.set_yticks(ticks)
    plot.set_ylim(top=float(scale.inverted().transform(np.array([top]))[0]))


def _has_points(series: Series, source: Source, is_scan: bool, is_continuous: bool) -> bool:
    """A model is a bare curve beside measured points, and has points of its own where there are none."""
    is_alone = not any(point.source.is_measured for point in series.points)
    return source.is_measured or not is_continuous or (is_alone and not is_scan)


def _look(source: Source, marker: str, has_points: bool, is_continuous: bool) -> dict[str, Any]:
    if not has_points:
        marker = ""
    elif source is Source.IDEAL and not is_continuous:
        marker = "_"
    return {
        "linestyle": _LINES.get(source, "") if is_continuous else "",
        "linewidth": 1.1,
        "marker": marker,
        "fillstyle": _FILLS.get(source, "none"),
        "markersize": 4.5,
        "markeredgewidth": 0.9,
        "zorder": 3 if source.is_measured else 2,
    }


def _draw_scores(
    plot: Axes,
    x: Floats,
    results: list[Result],
    look: dict[str, Any],
    dodged: Any,
    *,
    with_bars: bool,
) -> None:
    metric = results[0].metric
    mean = score_scale(metric) * np.array([result.mean for result in results])
    low, high = score_scale(metric) * np.array([result.interval for result in results]).T
    is_bound = (mean == 0) & (metric == "symbol_error_rate")
    shown = np.where(is_bound, np.nan, mean)
    plot.update_datalim(np.column_stack([x, np.where(is_bound, high, mean)]))
    if not look["marker"]:
        lone = _is_lone(shown)
        plot.plot(x[lone], shown[lone], "_", color=look["color"], markersize=12, transform=dodged)
    plot.plot(x, shown, **look, transform=dodged)
    if look["marker"] and with_bars:
        at = x[~is_bound]
        ends = (low[~is_bound], high[~is_bound])
        plot.vlines(at, *ends, color=look["color"], linewidth=0.9, alpha=0.7, transform=dodged)
        plot.update_datalim(np.column_stack([np.tile(at, 2), np.concatenate(ends)]))
    is_main = bool(look["marker"])
    draw_bounds(plot, x[is_bound], high[is_bound], look["color"], transform=dodged, is_faint=not is_main)


def _draw_baselines(plot: Axes, tracks: list[Track], key: Key) -> None:
    """In grey where all agree on one, and otherwise in the colour of the points whose rows it shares."""
    every = [result for _, results, _ in tracks for result in results]
    metric = every[0].metric
    for name, dashes in _BASELINES.items():
        having = [(x, _rival(results, name), results, colour) for x, results, colour in tracks]
        pairs: set[tuple[float, float]] = set()
        for x, scores, _, _ in having:
            is_scored = scores >= 0
            pairs.update(zip(x[is_scored], scores[is_scored], strict=True))
        if not pairs:
            continue
        if all(is_far_off(name, _rival([each], name)[0], each.interval) for each in every):
            values = [value for _, value in pairs]
            arrow = "↓" if metric == "accuracy" else "↑"
            best = max(values) if metric == "accuracy" else min(values)
            text = f"{arrow} {BASELINE_NAMES[name]}: {score_text(metric, best)}"
            plot.annotate(text, (0.02, 0.015), xycoords="axes fraction", size="small", color=_GREY)
            continue
        # Over a twin's solid line, which would hide a baseline that scores as well as it does.
        look: dict[str, Any] = {"linestyle": dashes, "linewidth": 1, "zorder": 2.5}
        key.setdefault(f"baseline: {BASELINE_NAMES[name]}", Line2D([], [], color=_GREY, **look))
        is_shared = len(dict(pairs)) == len(pairs)
        if not is_shared:
            key.setdefault(_COLOURED_BASELINES, Line2D([], [], linestyle=""))
        for x, scores, results, colour in having:
            is_bound = (scores == 0) & (metric == "symbol_error_rate")
            shown = score_scale(metric) * np.where(is_bound, math.nan, scores)
            look["color"] = _GREY if is_shared else colour
            plot.plot(x, shown, **look)
            for at, value in zip(x[_is_lone(shown)], shown[_is_lone(shown)], strict=True):
                around = plot.figure.dpi_scale_trans + ScaledTranslation(at, value, cast(Any, plot.transData))
                plot.add_artist(Line2D([-0.15, 0.15], [0, 0], transform=around, **look))
            if is_bound.any():
                key.setdefault(NO_ERRORS, bound_handle())
                bounds = np.array([_no_error_bound(result) for result in results])
                draw_bounds(plot, x[is_bound], bounds[is_bound], look["color"], is_faint=True)


def _rival(results: list[Result], name: str) -> Floats:
    return np.array([result.rivals.get(name, np.nan) for result in results])


def _is_lone(values: Floats) -> Bools:
    """Returns which values have no neighbour, and so no line to show them."""
    padded = np.isnan(np.r_[np.nan, values, np.nan])
    return np.asarray(padded[:-2] & ~padded[1:-1] & padded[2:])


def _no_error_bound(result: Result) -> float:
    """Returns Clopper and Pearson's bound for the same rows. A scan has no count of them, but its bound."""
    rows = result.independent_rows or result.test_rows
    if rows:
        return float(1 - 0.025 ** (1 / rows))
    return result.interval[1]
