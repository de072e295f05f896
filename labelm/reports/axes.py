"""The two axes of a sweep or a scan: a setting, and a score."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator, NullFormatter
from matplotlib.transforms import Affine2D

from labelm.arrays import Floats
from labelm.reports.setting_names import axis_label, tick_text
from labelm.reports.style import evenly
from labelm.studies.scan_file import are_numbers
from labelm.wording import METRIC_NAMES

BASELINE_DASHES: dict[str, Any] = {
    "linear": (0, (5, 2)),
    "same_rule": (0, (9, 3)),
    "no_mixing": (0, (9, 2, 2, 2)),
    "network": (0, (1, 1.5)),
    "svm": (0, (5, 1.5, 1, 1.5, 1, 1.5)),
    "majority": (0, (2, 4)),
    "mean": (0, (2, 4)),
    "last_value": (0, (2, 1)),
}
_FAR_OFF = 0.1  # of an accuracy or an NRMSE; about the height of a usual panel
_MOST_NAMED_TICKS = 12
_MOST_LEVEL_LETTERS = 30  # more than these, side by side, would overlap
_MOST_EXACT_TICKS = 8
NO_ERRORS = "no errors: 95 % upper bound"
BOUND_MARKER = Path(
    [(-0.4, 0), (0.4, 0), (0, 0), (0, -1), (-0.3, -0.6), (0, -1), (0.3, -0.6)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
"""A bar at the bound, and an arrow down from it."""
_UNITS = {"accuracy": " (%)", "nrmse": " (target's s.d. = 1)"}


def lay_out(plot: Axes, side: str, key: str, values: list[object]) -> tuple[Floats, bool]:
    """Labels and scales one side. Returns the values' places, and whether a line may join them."""
    axis = plot.xaxis if side == "x" else plot.yaxis
    axis.set_label_text(axis_label(key))
    if not are_numbers(values):
        named = evenly(len(values), _MOST_NAMED_TICKS)
        names = [tick_text(values[place]) for place in named]
        axis.set_ticks(named, names)
        if side == "x" and sum(map(len, names)) > _MOST_LEVEL_LETTERS:
            axis.set_tick_params(rotation=30)
        return np.arange(len(values), dtype=np.float64), False
    places = np.array(values, dtype=np.float64)
    steps = np.diff(np.sort(places))
    spans_decades = places.min() > 0 and places.max() >= 100 * places.min()
    if spans_decades and steps.max() > 2 * steps.min():
        plot.set(**{f"{side}scale": "log"})
    elif len(places) <= _MOST_EXACT_TICKS and len(steps) and steps.min() >= np.ptp(places) / 10 > 0:
        axis.set_ticks(places, [re.sub("^-", "−", tick_text(value)) for value in values])
    elif all(isinstance(value, int) for value in values):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return places, True


def score_scale(metric: str) -> int:
    """Returns the factor by which a score is shown: an accuracy is in per cent."""
    return 100 if metric == "accuracy" else 1


def score_label(metric: str) -> str:
    """Returns the label of a score's axis, with its unit."""
    return METRIC_NAMES[metric] + _UNITS.get(metric, "")


def draw_bounds(
    plot: Axes, x: Floats, bounds: Floats, colour: str, *, is_faint: bool = False, **more: Any
) -> None:
    """Draws the upper bounds of points with no errors, which a logarithmic axis has no place for."""
    if len(x):
        look: dict[str, Any] = {"markersize": 12 if is_faint else 17, "alpha": 0.5 if is_faint else 1}
        plot.plot(x, bounds, ls="", marker=BOUND_MARKER, color=colour, fillstyle="none", **look, **more)
        plot.update_datalim(np.column_stack([x, bounds / 1.6]))


def bound_handle() -> Line2D:
    """Returns the legend's entry for what `draw_bounds` draws."""
    centred = BOUND_MARKER.transformed(Affine2D().translate(0, 0.5))
    return Line2D([], [], ls="", marker=centred, color="0.2", fillstyle="none", markersize=8, label=NO_ERRORS)


def finish_score_axis(plot: Axes, metric: str) -> None:
    """Labels and scales the score's axis. Call it once all is drawn."""
    plot.set_ylabel(score_label(metric))
    plot.grid(axis="y")
    if metric == "symbol_error_rate" and plot.dataLim.y1 > 0:
        plot.set_yscale("log")
        low, high = np.log10([plot.dataLim.minposy, plot.dataLim.y1])
        plot.set_ylim(10 ** np.floor(low), 10 ** min(np.floor(high) + 1, 0))
        plot.yaxis.set_minor_formatter(NullFormatter())
    else:
        plot.autoscale_view()


def is_far_off(baseline: str, score: float, interval: Sequence[float]) -> bool:
    """Returns whether this is a constant guess that is so much worse that it would only squeeze a figure."""
    if baseline == "majority":
        return not score > interval[0] - _FAR_OFF
    return baseline == "mean" and not score < interval[1] + _FAR_OFF
