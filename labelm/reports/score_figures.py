"""Scores beside their baselines: of one session, or of several."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelm.reports.axes import is_far_off, score_label, score_scale
from labelm.reports.style import MODE_COLOURS, MODE_MARKERS, is_narrow, legend_below, literal, new_figure
from labelm.results import Result, Summary
from labelm.wording import BASELINE_NAMES, score_text

_BASELINE_MARKERS = {
    "linear": "x",
    "same_rule": "+",
    "no_mixing": "v",
    "network": "s",
    "svm": "^",
    "majority": "|",
    "mean": "|",
    "last_value": "d",
    "digital": "o",
}


def summary_figure(summary: Summary) -> Figure:
    """Returns the figure of one session's scores."""
    title = "Scores (recorded elsewhere)" if summary.recorded_elsewhere else "Scores"
    scores = [(name, name, result) for name, result in summary.results.items()]
    return scores_figure(title, scores, simulated=summary.simulated, state=summary.state)


def scores_figure(
    title: str, scores: Sequence[tuple[str, str, Result]], *, simulated: bool, state: str = "complete"
) -> Figure:
    """Returns the figure with a line for each (label, mode, result). All have the same metric."""
    letters = 16 if is_narrow() else 60
    wrapped = [(textwrap.fill(literal(label, 80), letters), mode, result) for label, mode, result in scores]
    lines = max(label.count("\n") + 1 for label, *_ in wrapped)
    row_inches = max(0.52, 0.16 * lines)  # a line of text takes 0.14 inches
    figure = new_figure(title, 1.2 + row_inches * len(scores), simulated=simulated, state=state)
    draw_scores(figure.add_subplot(), wrapped)
    return figure


def draw_scores(plot: Axes, scores: Sequence[tuple[str, str, Result]]) -> None:
    """Draws one line for each (label, mode, result). All have the same metric."""
    _, _, first_result = scores[0]
    metric = first_result.metric
    scale = score_scale(metric)
    for place, (_, mode, result) in enumerate(scores):
        mean = scale * result.mean
        colour = MODE_COLOURS[mode]
        plot.plot(scale * np.array(result.interval), [place] * 2, color=colour, linewidth=4, alpha=0.3)
        plot.plot(mean, place, MODE_MARKERS[mode], color=colour, markersize=7)
        text = score_text(metric, result.mean)
        plot.annotate(text, (mean, place), (0, 7), textcoords="offset points", ha="center", weight="bold")
    intervals = np.transpose([result.interval for *_, result in scores])
    for name, marker in _BASELINE_MARKERS.items():
        values = np.array([result.rivals.get(name, np.nan) for *_, result in scores])
        if np.isfinite(values).any() and not is_far_off(name, values, intervals):
            places = np.arange(len(scores)) + 0.24
            label = BASELINE_NAMES[name]
            plot.plot(
                scale * values, places, marker, color="0.25", fillstyle="none", markersize=5.5, label=label
            )
    plot.set_yticks(range(len(scores)), [label for label, *_ in scores])
    plot.set(ylim=(len(scores) - 0.45, -0.65), xlabel=score_label(metric))
    plot.margins(x=0.15 if is_narrow() else 0.08)
    plot.tick_params(axis="y", length=0)
    plot.grid(axis="x")
    handles, labels = plot.get_legend_handles_labels()
    figure = plot.get_figure(root=True)
    if handles and figure and is_narrow():
        legend_below(figure, handles, labels, handlelength=1, handletextpad=0.3, columnspacing=0.8)
    elif handles:
        plot.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, handletextpad=0, columnspacing=0.6)


def scores_caption(results: Sequence[Result]) -> str:
    """Returns what to say under a figure of these results."""
    caption = "Bars are 95 % confidence intervals."
    if any(result.same_rows for result in results):
        caption += " The marks below a bar are what other methods score on the same test rows."
    return caption
