"""A scan as a figure: curves along one axis, a map over two, and panels for the rest."""

import math
from dataclasses import dataclass, replace

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure, SubFigure

from labelm.arrays import Floats
from labelm.optics import NODES, Model
from labelm.reports.axes import (
    BASELINE_DASHES,
    NO_ERRORS,
    bound_handle,
    draw_bounds,
    is_far_off,
    lay_out,
    score_label,
    score_scale,
)
from labelm.reports.setting_names import setting_text
from labelm.reports.style import (
    COLOURS,
    MARKERS,
    PALE,
    chosen_width,
    evenly,
    grid_columns,
    is_narrow,
    literal,
    new_figure,
    set_title,
)
from labelm.studies.scan_bounds import no_error_bounds
from labelm.studies.scan_file import Scan, are_numbers
from labelm.wording import BASELINE_NAMES

MOST_CURVES = len(COLOURS)
MOST_PANELS = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class _Bounded(Scan):
    bounds: Floats
    """What is drawn where there were no errors."""


def scan_figure(scan: Scan) -> Figure:
    """Returns a scan's figure. Its two longest axes are drawn; the others make panels with one scale."""
    return scans_figure([scan])


def scans_figure(scans: list[Scan]) -> Figure:
    """Returns one figure for scans of one shape, such as the same scan of several tasks."""
    bounded = [_Bounded(**vars(scan), bounds=no_error_bounds(scan)) for scan in scans]
    rows, columns = _shape(len(_panels(bounded[0])))
    across = 2 if columns == 1 and len(scans) > 1 and not is_narrow() else 1
    down = math.ceil(len(scans) / across)
    width = chosen_width() or across * (2.8 + 3.4 * columns)
    panel_height = 2.3 if chosen_width() else 2.8
    figure = Figure(figsize=(width, down * (0.8 + panel_height * rows)), layout="constrained")
    for scan, part in zip(bounded, figure.subfigures(down, across, squeeze=False).flat, strict=False):
        _draw_scan(part, scan)
    return figure


def comb_figure(model: Model) -> Figure:
    """Returns the figure of the comb after the first modulator, without and with its second harmonic."""
    figure = new_figure(f"The comb at m₁ = {model.parameters.m1:g} rad", 3.4, simulated=True)
    plots = figure.subplots(1, 2, sharey=True)
    for plot, each in zip(plots, (model.changed(epsilon=0), model), strict=True):
        plot.bar(NODES, 100 * each.comb_power(NODES), color=COLOURS[0])
        known = each.parameters
        harmonic = (
            f"ε = {known.epsilon:g}, Φ = {known.phi_rad:g} rad" if known.epsilon else "no second harmonic"
        )
        plot.set_title(harmonic)
        plot.set_xlabel("line k")
    plots[0].set_ylabel("share of the laser's power (%)")
    return figure


def _draw_scan(figure: SubFigure, scan: _Bounded) -> None:
    panels = _panels(scan)
    rows, columns = _shape(len(panels))
    plots: list[Axes] = []
    _, first_panel = panels[0]
    is_map = len(scan.axes) > 1 and min(first_panel.mean.shape) > MOST_CURVES
    for number, (title, panel) in enumerate(panels, 1):
        plot = figure.add_subplot(rows, columns, number, sharey=plots[0] if plots else None)
        plots.append(plot)
        plot.set_title(title)
        if is_map:
            mesh = _draw_map(plot, panel, _colour_scale(scan))
        else:
            _draw_curves(plot, panel, _logarithmic_floor(scan))
    if is_map:
        # On a logarithmic scale, the points with no errors lie below the end.
        beyond = "min" if scan.higher_is_better or _logarithmic_floor(scan) else "max"
        figure.colorbar(mesh, ax=plots, label=score_label(scan.metric), extend=beyond)
    else:
        handles, labels = plots[0].get_legend_handles_labels()
        if _logarithmic_floor(scan) and np.isfinite(scan.bounds).any():
            handles = [*handles, bound_handle()]
            labels = [*labels, NO_ERRORS.replace(": ", ":\n")]
        if is_narrow():
            plots[-1].legend(handles, labels, loc="upper center", bbox_to_anchor=(0.42, -0.28), ncols=2)
        else:
            plots[columns - 1].legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    title = f"{literal(scan.name, 40)} (SIMULATED)"
    if not scan.complete:
        title += f", partial ({scan.finished} of {scan.mean.size} points)"
    left_out = scan.mean.size // first_panel.mean.size - len(panels)
    if left_out:
        title += f", {left_out} more panels not shown"
    set_title(figure, title)


def _shape(panels: int) -> tuple[int, int]:
    columns = 1 if is_narrow() else grid_columns(panels)
    return math.ceil(panels / columns), columns


def _section(scan: _Bounded, positions: dict[str, int]) -> _Bounded:
    """The part of a scan at these positions along some of its axes."""
    index = tuple(positions.get(key, slice(None)) for key in scan.axes)
    return replace(
        scan,
        axes={key: values for key, values in scan.axes.items() if key not in positions},
        mean=scan.mean[index],
        std=scan.std[index],
        bounds=scan.bounds[index],
        baselines={name: scores[index] for name, scores in scan.baselines.items()},
        capacity={name: values[index] for name, values in scan.capacity.items()},
    )


def _draw_map(plot: Axes, scan: _Bounded, scale: Normalize) -> QuadMesh:
    """A scan over two axes. Bright is good, and grey was not scored."""
    (x_key, x_values), (y_key, y_values) = scan.axes.items()
    x, _ = lay_out(plot, "x", x_key, x_values)
    y, _ = lay_out(plot, "y", y_key, y_values)
    scores = _shown(scan, scan.mean)[np.ix_(np.argsort(x), np.argsort(y))].T
    if isinstance(scale, LogNorm):
        scores = np.maximum(scores, scale.vmin or 0.0)
    colours = colormaps["viridis" if scan.higher_is_better else "viridis_r"].with_extremes(bad=PALE)
    x_edges = _edges(np.sort(x), plot.xaxis)
    y_edges = _edges(np.sort(y), plot.yaxis)
    return plot.pcolormesh(x_edges, y_edges, scores, cmap=colours, norm=scale, rasterized=True)


def _draw_curves(plot: Axes, scan: _Bounded, logarithmic_floor: float | None) -> None:
    """A scan over one axis, or over two with a curve for each value of the shorter one."""
    *others, along = sorted(scan.axes, key=lambda key: (len(scan.axes[key]), are_numbers(scan.axes[key])))
    curves = _degrees(scan) if scan.capacity else [("mean ± s.d.", scan)]
    for key in others:
        curves = [(_setting(scan, key, n), _section(scan, {key: n})) for n in range(len(scan.axes[key]))]
    x = lay_out(plot, "x", along, scan.axes[along])[0]
    order = np.argsort(x)
    joined = are_numbers(scan.axes[along])
    for number, (label, curve) in enumerate(curves):
        mean = _shown(scan, curve.mean)[order]
        std = _shown(scan, curve.std)[order]
        low = np.maximum(mean - std, 0)
        high = np.minimum(mean + std, 100 if scan.metric == "accuracy" else np.inf)
        colour = COLOURS[number]
        marker = MARKERS[number]
        at = x[order]
        if not joined:  # side by side, so that none hides another
            at = at + 0.08 * (number - (len(curves) - 1) / 2)
        if logarithmic_floor:
            bounds = curve.bounds[order]
            draw_bounds(plot, at[mean == 0], bounds[mean == 0], colour)
            low = np.maximum(low, logarithmic_floor)
            mean, low, high = np.where(mean == 0, np.nan, [mean, low, high])
        plot.plot(at, mean, "-" if joined else " ", color=colour, marker=marker, markersize=3.5, label=label)
        if joined:
            plot.fill_between(at, low, high, color=colour, alpha=0.15, linewidth=0)
        else:
            plot.vlines(at, low, high, color=colour)
    _draw_baselines(plot, scan, [curve for _, curve in curves], x, logarithmic_floor)
    if logarithmic_floor:
        plot.set_yscale("log")
        plot.set_ylim(min(logarithmic_floor, 10 ** np.floor(np.log10(plot.dataLim.minposy))), 1)
    plot.set_ylabel(score_label(scan.metric))
    plot.grid(alpha=0.25)


def _draw_baselines(
    plot: Axes, scan: _Bounded, curves: list[_Bounded], x: Floats, logarithmic_floor: float | None
) -> None:
    """A baseline is grey, unless each of several curves has its own."""
    order = np.argsort(x)
    for name, dashes in BASELINE_DASHES.items():
        if name not in scan.shown_baselines:
            continue
        pairs = zip(scan.baselines[name].flat, scan.mean.flat, strict=True)
        if all(is_far_off(name, score, (mean, mean)) for score, mean in pairs):
            continue
        distinct = {curve.baselines[name].tobytes(): curve.baselines[name] for curve in curves}
        for number, scores in enumerate(distinct.values()):
            colour = "0.3" if len(distinct) < len(curves) or len(curves) == 1 else COLOURS[number]
            label = "_" if number else BASELINE_NAMES[name]  # a legend leaves out "_"
            shown = _shown(scan, scores)[order]
            if logarithmic_floor:
                bounds = curves[number].bounds[order]
                draw_bounds(plot, x[order][shown == 0], bounds[shown == 0], colour, is_faint=True)
                shown = np.where(shown == 0, np.nan, shown)
            plot.plot(x[order], shown, linestyle=dashes, color=colour, linewidth=1, label=label)


def _degrees(scan: _Bounded) -> list[tuple[str, _Bounded]]:
    """Returns the total capacity and its parts, each as a scan of its own."""
    by_degree = scan.capacity["by_degree"]
    parts = {f"degree {degree}": by_degree[..., degree - 1] for degree in (1, 2, 3)}
    parts["higher degrees"] = scan.mean - np.nansum(by_degree[..., :3], axis=-1)
    return [("total", scan), *((label, replace(scan, mean=part)) for label, part in parts.items())]


def _colour_scale(scan: _Bounded) -> Normalize:
    """The worst twentieth of the points share one colour, or a corner at chance would hide all else."""
    scores = _shown(scan, scan.mean[np.isfinite(scan.mean)])
    if not scores.size:
        return Normalize(0, 1)
    floor = _logarithmic_floor(scan)
    if floor:
        return LogNorm(max(floor, scores.min()), scores.max())
    low, high = np.percentile(scores, (5, 100) if scan.higher_is_better else (0, 95))
    return Normalize(low, high)


def _panels(scan: _Bounded) -> list[tuple[str, _Bounded]]:
    drawn = sorted(scan.axes, key=lambda key: -len(scan.axes[key]))[:2]
    keys = [key for key in scan.axes if key not in drawn]
    shape = [len(scan.axes[key]) for key in keys]
    panels = []
    for number in evenly(math.prod(shape), MOST_PANELS):
        at = dict(zip(keys, map(int, np.unravel_index(number, shape)), strict=True))
        title = ", ".join(_setting(scan, key, position) for key, position in at.items())
        panels.append((title, _section(scan, at)))
    return panels


def _setting(scan: _Bounded, key: str, position: int) -> str:
    return setting_text(key, scan.axes[key][position])


def _shown(scan: _Bounded, scores: Floats) -> Floats:
    return scores * score_scale(scan.metric)


def _logarithmic_floor(scan: _Bounded) -> float | None:
    """For error rates that span decades or reach zero, the power of ten below the least that is drawn."""
    errors = np.concatenate([scan.mean[scan.mean > 0], scan.bounds[scan.mean == 0]])
    if scan.metric != "symbol_error_rate" or not errors.size or np.isnan(errors).any():
        return None
    if errors.max() < 10 * errors.min() and not (scan.mean == 0).any():
        return None
    return float(10 ** np.floor(np.log10(errors.min())))


def _edges(centres: Floats, axis: Axis) -> Floats:
    """Halfway between the points, on the axis's own scale."""
    even = axis.get_transform().transform(centres)
    padded = np.concatenate([[2 * even[0] - even[1]], even, [2 * even[-1] - even[-2]]])
    return np.asarray(axis.get_transform().inverted().transform((padded[1:] + padded[:-1]) / 2))
