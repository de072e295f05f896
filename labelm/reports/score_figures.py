"""Scores beside their baselines: of one session, of several, and along a sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from labelm.reports.style import GREY, MODE_COLOURS
from labelm.wording import BASELINE_NAMES, METRIC_NAMES, score_text

Result = dict[str, Any]
"""One mode's entry in a summary's `results`."""

_MODE_MARKERS = {"digital": "o", "optical": "s"}
_BASELINE_MARKERS = {"linear": "x", "svm": "^", "majority": "|", "last_value": "d", "digital": "o"}


def draw_scores(plot: Axes, scores: Sequence[tuple[str, str, Result]]) -> None:
    """One line for each (label, mode, result). All have the same metric."""
    metric = scores[0][2]["metric"]
    scale = _scale(metric)
    for place, (_, mode, result) in enumerate(scores):
        mean, colour = scale * result["mean"], MODE_COLOURS[mode]
        plot.plot(scale * np.array(result["interval"]), [place] * 2, color=colour, linewidth=4, alpha=0.3)
        plot.plot(mean, place, _MODE_MARKERS[mode], color=colour, markersize=7)
        text = score_text(metric, result["mean"])
        plot.annotate(text, (mean, place), (0, 7), textcoords="offset points", ha="center", weight="bold")
    for name, marker in _BASELINE_MARKERS.items():
        values = scale * np.array([_baseline(result, name) for *_, result in scores])
        if np.isfinite(values).any() and (name != "majority" or _is_near_majority(scores)):
            places, label = np.arange(len(scores)) + 0.24, BASELINE_NAMES[name]
            plot.plot(values, places, marker, color="0.25", fillstyle="none", markersize=5.5, label=label)
    plot.set_yticks(range(len(scores)), [label for label, *_ in scores])
    plot.set(ylim=(len(scores) - 0.45, -0.65), xlabel=_label(metric))
    plot.margins(x=0.08)
    plot.tick_params(axis="y", length=0)
    plot.grid(axis="x")
    if plot.get_legend_handles_labels()[0]:
        plot.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, handletextpad=0, columnspacing=0.6)


def draw_sweep(plot: Axes, setting: str, points: Sequence[tuple[float, dict[str, Result]]]) -> None:
    """Scores against one setting. Each point is its value and a summary's `results`."""
    points = sorted(points, key=lambda point: point[0])
    x, firsts = [value for value, _ in points], [next(iter(results.values())) for _, results in points]
    metric = firsts[0]["metric"]
    scale = _scale(metric)
    for mode, colour in MODE_COLOURS.items():
        found = [(at, each[mode]["mean"], *each[mode]["interval"]) for at, each in points if mode in each]
        if found:
            at, mean, low, high = np.array(found).T
            plot.plot(at, scale * mean, marker=_MODE_MARKERS[mode], color=colour, label=mode)
            plot.vlines(at, scale * low, scale * high, color=colour, linewidth=4, alpha=0.3)
    for name, dashes in (("linear", "--"), ("svm", ":")):
        values = [scale * _baseline(result, name) for result in firsts]
        plot.plot(x, values, dashes, marker=_BASELINE_MARKERS[name], color=GREY, label=BASELINE_NAMES[name])
    if metric == "symbol_error_rate":
        plot.set_yscale("symlog", linthresh=1e-4, linscale=0.4)  # so that no errors at all can be shown
        plot.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        plot.set_ylim(0, 1)
    if min(x) > 0 and max(x) >= 100 * min(x):
        plot.set_xscale("log")
    plot.set(xlabel=setting, ylabel=_label(metric))
    plot.grid()
    plot.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _is_near_majority(scores: Sequence[tuple[str, str, Result]]) -> bool:
    """Far below every score, the commonest class would only squeeze the rest of the figure."""
    return any(_baseline(result, "majority") > result["interval"][0] - 0.1 for *_, result in scores)


def _baseline(result: Result, name: str) -> float:
    return float(result.get("same_rows", {}).get(name, np.nan))


def _scale(metric: str) -> int:
    return 100 if metric == "accuracy" else 1


def _label(metric: str) -> str:
    units = {"accuracy": "%", "symbol_error_rate": "errors per symbol", "nrmse": "target's spread = 1"}
    return f"{METRIC_NAMES[metric]} ({units[metric]})"
