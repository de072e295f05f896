"""A scan as a figure: curves along one axis, a map over two, and panels for the rest."""

import math
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from labelm.arrays import Floats
from labelm.optics import NODES, Model
from labelm.reports.style import COLOURS, MARKERS, PALE, evenly, literal, new_figure
from labelm.studies.scan_file import Scan, are_numbers, value_text
from labelm.wording import BASELINE_NAMES, METRIC_NAMES

MOST_CURVES = len(COLOURS)
MOST_PANELS = 12

_UNITS = {"db": "dB", "dbm": "dBm", "ghz": "GHz", "thz": "THz", "rad": "rad"}
_LABELS = {
    "m1": "m₁ (rad)",
    "m2": "m₂ (rad)",
    "epsilon": "ε",
    "phi_rad": "Φ (rad)",
    "theta_rad": "θ (rad)",
    "repeat": "d",
    "ridge": "λ",
    "snr_db": "SNR (dB)",
    "power_dbm": "RF level (dBm)",
    "width_ghz": "input filter's width (GHz)",
}


def scan_figure(scan: Scan) -> Figure:
    """The two longest axes are drawn; the others make panels, which share one scale."""
    return scans_figure([scan])


def scans_figure(scans: list[Scan]) -> Figure:
    """Scans of one shape, such as the same scan of several tasks."""
    rows, columns = _shape(len(_panels(scans[0])))
    across = 2 if columns == 1 and len(scans) > 1 else 1
    down = math.ceil(len(scans) / across)
    figure = Figure(figsize=(across * (2.8 + 3.4 * columns), down * (0.8 + 2.8 * rows)), layout="constrained")
    for scan, part in zip(scans, figure.subfigures(down, across, squeeze=False).flat, strict=False):
        _draw_scan(part, scan)
    return figure


def comb_figure(model: Model) -> Figure:
    """The comb after the first modulator, without and with its second harmonic."""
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


def _draw_scan(figure: SubFigure, scan: Scan) -> None:
    panels = _panels(scan)
    rows, columns = _shape(len(panels))
    plots: list[Axes] = []
    is_map = len(scan.axes) > 1 and min(panels[0][1].mean.shape) > MOST_CURVES
    for number, (title, panel) in enumerate(panels, 1):
        plots.append(plot := figure.add_subplot(rows, columns, number, sharey=plots[0] if plots else None))
        plot.set_title(title)
        if is_map:
            mesh = _draw_map(plot, panel, _colour_scale(scan))
        else:
            _draw_curves(plot, panel, _logarithmic_floor(scan))
    if is_map:
        # On a logarithmic scale, the points with no errors lie below the end.
        beyond = "min" if scan.higher_is_better or _logarithmic_floor(scan) else "max"
        figure.colorbar(mesh, ax=plots, label=_score_label(scan), extend=beyond)
    else:
        handles, labels = plots[0].get_legend_handles_labels()
        plots[columns - 1].legend(handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    title = f"{literal(scan.name, 40)} (SIMULATED)"
    if not scan.complete:
        title += f", partial ({scan.finished} of {scan.mean.size} points)"
    if left_out := scan.mean.size // panels[0][1].mean.size - len(panels):
        title += f", {left_out} more panels not shown"
    figure.suptitle(title, x=0.008, ha="left", weight="bold", size=10)


def _shape(panels: int) -> tuple[int, int]:
    columns = min(panels, 2 if panels == 4 else 3)
    return math.ceil(panels / columns), columns


def _section(scan: Scan, positions: dict[str, int]) -> Scan:
    """The part of a scan at these positions along some of its axes."""
    index = tuple(positions.get(key, slice(None)) for key in scan.axes)
    return replace(
        scan,
        axes={key: values for key, values in scan.axes.items() if key not in positions},
        mean=scan.mean[index],
        std=scan.std[index],
        baselines={name: scores[index] for name, scores in scan.baselines.items()},
    )


def _draw_map(plot: Axes, scan: Scan, scale: Normalize) -> QuadMesh:
    """A scan over two axes. Bright is good, and grey was not scored."""
    (x_key, x_values), (y_key, y_values) = scan.axes.items()
    x, y = _lay_out(plot, "x", x_key, x_values), _lay_out(plot, "y", y_key, y_values)
    scores = _shown(scan, scan.mean)[np.ix_(np.argsort(x), np.argsort(y))].T
    if isinstance(scale, LogNorm):
        scores = np.maximum(scores, scale.vmin or 0.0)
    colours = colormaps["viridis" if scan.higher_is_better else "viridis_r"].with_extremes(bad=PALE)
    x_edges, y_edges = _edges(np.sort(x), plot.xaxis), _edges(np.sort(y), plot.yaxis)
    return plot.pcolormesh(x_edges, y_edges, scores, cmap=colours, norm=scale, rasterized=True)


def _draw_curves(plot: Axes, scan: Scan, logarithmic_floor: float | None) -> None:
    """A scan over one axis, or over two with a curve for each value of the shorter one."""
    *others, along = sorted(scan.axes, key=lambda key: (len(scan.axes[key]), are_numbers(scan.axes[key])))
    curves = [("mean ± spread", scan)]
    for key in others:
        curves = [(_setting(scan, key, n), _section(scan, {key: n})) for n in range(len(scan.axes[key]))]
    x = _lay_out(plot, "x", along, scan.axes[along])
    order, joined = np.argsort(x), are_numbers(scan.axes[along])
    for number, (label, curve) in enumerate(curves):
        mean, std = _shown(scan, curve.mean)[order], _shown(scan, curve.std)[order]
        low, high = (
            np.maximum(mean - std, 0),
            np.minimum(mean + std, 100 if scan.higher_is_better else np.inf),
        )
        colour, marker = COLOURS[number], MARKERS[number]
        at = x[order] + (0 if joined else 0.08 * (number - (len(curves) - 1) / 2))
        plot.plot(at, mean, "-" if joined else " ", color=colour, marker=marker, markersize=3.5, label=label)
        if joined:
            plot.fill_between(at, low, high, color=colour, alpha=0.15, linewidth=0)
        else:
            plot.vlines(at, low, high, color=colour)
    for name, dashes in zip(scan.baselines, ("--", ":", "-.", (0, (1, 4))), strict=False):
        if name == "majority" and not (scan.baselines[name] > scan.mean - 0.1).any():
            continue  # so far below, it would only squeeze the curves
        distinct = {curve.baselines[name].tobytes(): curve.baselines[name] for _, curve in curves}
        for number, scores in enumerate(distinct.values()):
            colour = "0.3" if len(distinct) < len(curves) or len(curves) == 1 else COLOURS[number]
            label = "_" if number else BASELINE_NAMES[name]
            plot.plot(
                x[order],
                _shown(scan, scores)[order],
                linestyle=dashes,
                color=colour,
                linewidth=1,
                label=label,
            )
    if logarithmic_floor:
        plot.set_yscale("symlog", linthresh=logarithmic_floor, linscale=0.4)  # which can show zero errors
        plot.set_ylim(0, 1)
    plot.set_ylabel(_score_label(scan))
    plot.grid(alpha=0.25)


def _colour_scale(scan: Scan) -> Normalize:
    """The worst twentieth of the points share one colour, or a corner at chance would hide all else."""
    scores = _shown(scan, scan.mean[np.isfinite(scan.mean)])
    if not scores.size:
        return Normalize(0, 1)
    if floor := _logarithmic_floor(scan):
        return LogNorm(max(floor, scores.min()), scores.max())
    low, high = np.percentile(scores, (5, 100) if scan.higher_is_better else (0, 95))
    return Normalize(low, high)


def _score_label(scan: Scan) -> str:
    return METRIC_NAMES[scan.metric] + " (%)" * scan.higher_is_better


def _axis_label(key: str) -> str:
    last = literal(key.rpartition(".")[2])
    name, _, unit = last.rpartition("_")
    return _LABELS.get(last) or (f"{name} ({_UNITS[unit]})" if unit in _UNITS else last).replace("_", " ")


def _panels(scan: Scan) -> list[tuple[str, Scan]]:
    drawn = sorted(scan.axes, key=lambda key: -len(scan.axes[key]))[:2]
    keys = [key for key in scan.axes if key not in drawn]
    shape = [len(scan.axes[key]) for key in keys]
    panels = []
    for number in evenly(math.prod(shape), MOST_PANELS):
        at = dict(zip(keys, map(int, np.unravel_index(number, shape)), strict=True))
        panels.append((", ".join(_setting(scan, *pair) for pair in at.items()), _section(scan, at)))
    return panels


def _setting(scan: Scan, key: str, position: int) -> str:
    name, _, unit = _axis_label(key).partition(" (")
    return f"{name} = {literal(value_text(scan.axes[key][position]))} {unit[:-1]}".strip()


def _shown(scan: Scan, scores: Floats) -> Floats:
    return scores * (100 if scan.higher_is_better else 1)


def _logarithmic_floor(scan: Scan) -> float | None:
    """For error rates that span decades, the power of ten below the least that is not zero."""
    errors = scan.mean[scan.mean > 0]
    if scan.metric != "symbol_error_rate" or not errors.size or errors.max() < 10 * errors.min():
        return None
    return float(10 ** np.floor(np.log10(errors.min())))


def _lay_out(plot: Axes, side: str, key: str, values: list[object]) -> Floats:
    """Label and scale one side of the plot, and give the values' places along it."""
    axis = plot.xaxis if side == "x" else plot.yaxis
    axis.set_label_text(_axis_label(key))
    if not are_numbers(values):
        named = evenly(len(values), 12)
        names = [literal(value_text(values[place])) for place in named]
        axis.set_ticks(named, names)
        if side == "x" and sum(map(len, names)) > 36:
            axis.set_tick_params(rotation=30)
        return np.arange(len(values), dtype=np.float64)
    places = np.array(values, dtype=np.float64)
    steps = np.diff(np.sort(places))
    if places.min() > 0 and places.max() >= 100 * places.min() and steps.max() > 2 * steps.min():
        plot.set(**{f"{side}scale": "log"})
    elif all(isinstance(value, int) for value in values):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return places


def _edges(centres: Floats, axis: Axis) -> Floats:
    """Halfway between the points, on the axis's own scale."""
    even = axis.get_transform().transform(centres)
    padded = np.concatenate([[2 * even[0] - even[1]], even, [2 * even[-1] - even[-2]]])
    return np.asarray(axis.get_transform().inverted().transform((padded[1:] + padded[:-1]) / 2))
