"""A scan as panels: curves along one axis or a map over two, and a panel for each value of the rest."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from labelm.arrays import Floats
from labelm.optics import NODES, Model
from labelm.reports.axes import ordering, score_scale, setting_text
from labelm.reports.panel_figures import Curve, Map, Panel, panels_figure
from labelm.reports.style import COLOURS, evenly, literal, new_figure
from labelm.studies.scan_file import Scan, are_numbers, no_error_bounds
from labelm.wording import counted, marks_text

_MOST_PANELS = 12


def scan_figure(*scans: Scan) -> Figure:
    """Returns the figure of a scan, or of the same scan of several tasks."""
    panels = [panel for scan in scans for panel in _panels(scan, is_named=len(scans) > 1)]
    title = ", ".join(literal(scan.name, 40) for scan in scans)
    left_out = sum(math.prod(sorted(scan.mean.shape)[:-2]) for scan in scans) - len(panels)
    if left_out:
        title += f", {counted(left_out, 'more panel')} not shown"
    state = "complete" if all(scan.complete for scan in scans) else "partial"
    return panels_figure(title, marks_text(simulated=True, state=state), panels)


def scan_curve(scan: Scan, bounds: Floats, positions: dict[str, int]) -> Curve:
    """Returns the curve along the one axis that `positions` lacks, with its standard deviation as a band.

    `bounds` is what `no_error_bounds` gives for the scan.
    """
    (values,) = (values for key, values in scan.axes.items() if key not in positions)
    order = sorted(range(len(values)), key=lambda place: ordering(values[place]))
    at = tuple(positions.get(key, order) for key in scan.axes)

    def curve(mean: Floats, std: Floats | float) -> Curve:
        high = np.where((mean == 0) & np.isfinite(bounds[at]), bounds[at], mean + std)
        band = np.clip([mean - std, high], 0, 1 if scan.metric == "accuracy" else np.inf)
        return Curve("", 0, None, [values[place] for place in order], mean, band)

    baselines = {name: curve(scores[at], 0) for name, scores in scan.shown_baselines.items()}
    return replace(curve(scan.mean[at], scan.std[at]), baselines=baselines)


def comb_figure(model: Model) -> Figure:
    """Returns the figure of the comb after the first modulator, without and with its second harmonic."""
    figure = new_figure(f"The comb at m₁ = {model.parameters.m1:g} rad", marks_text(simulated=True), 3.4)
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


def _panels(scan: Scan, *, is_named: bool) -> list[Panel | Map]:
    """The two longest axes are drawn. They make a map if there are too few colours for the shorter."""
    bounds = no_error_bounds(scan)
    drawn = sorted(scan.axes, key=lambda key: len(scan.axes[key]), reverse=True)[:2]
    *across, along = sorted(drawn, key=lambda key: (len(scan.axes[key]), are_numbers(scan.axes[key])))
    others = [key for key in scan.axes if key not in drawn]
    shape = [len(scan.axes[key]) for key in others]
    panels: list[Panel | Map] = []
    for number in evenly(math.prod(shape), _MOST_PANELS):
        positions = dict(zip(others, map(int, np.unravel_index(number, shape)), strict=True))
        names = [literal(scan.name)] if is_named else []
        names += [setting_text(key, scan.axes[key][place]) for key, place in positions.items()]
        title = ", ".join(names)
        if across and len(scan.axes[across[0]]) > len(COLOURS):
            axes = {key: values for key, values in scan.axes.items() if key not in others}
            mean = scan.mean[tuple(positions.get(key, slice(None)) for key in scan.axes)]
            panels.append(
                Map(title, scan.metric, axes, mean, _colour_scale(scan, bounds), scan.higher_is_better)
            )
            continue
        curves = _family(scan, bounds, positions, across[0] if across else None)
        coloured = [replace(curve, label=label, colour=n) for n, (label, curve) in enumerate(curves)]
        panels.append(Panel(title, scan.metric, along, coloured))
    return panels


def _family(
    scan: Scan, bounds: Floats, positions: dict[str, int], key: str | None
) -> list[tuple[str, Curve]]:
    """Returns a labelled curve for each value of `key`. Without one, a capacity has one for each degree."""
    if key:
        return [
            (setting_text(key, value), scan_curve(scan, bounds, positions | {key: place}))
            for place, value in enumerate(scan.axes[key])
        ]
    parts = {"total" if scan.capacity else "digital": scan.mean}
    if scan.capacity:
        by_degree = scan.capacity["by_degree"]
        parts |= {f"degree {degree}": by_degree[..., degree - 1] for degree in (1, 2, 3)}
        parts["higher degrees"] = scan.mean - np.nansum(by_degree[..., :3], axis=-1)
    return [(label, scan_curve(replace(scan, mean=part), bounds, positions)) for label, part in parts.items()]


def _colour_scale(scan: Scan, bounds: Floats) -> Normalize:
    """The worst twentieth of the points share one colour, or a corner at chance would hide all else."""
    scores = score_scale(scan.metric) * scan.mean[np.isfinite(scan.mean)]
    if not scores.size:
        return Normalize(0, 1)
    rates = np.where(scan.mean == 0, bounds, scan.mean)
    if scan.metric == "symbol_error_rate" and (rates > 0).any():
        return LogNorm(10 ** np.floor(np.log10(np.nanmin(rates))), np.nanmax(rates))
    low, high = np.percentile(scores, (5, 100) if scan.higher_is_better else (0, 95))
    return Normalize(low, high)
