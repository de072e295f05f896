"""Scores beside their baselines: of one session, or of several."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelm.reports.axes import is_far_off, score_label, score_scale
from labelm.reports.style import MODE_COLOURS, MODE_MARKERS, letters_in, literal, new_figure
from labelm.results import Result, Summary
from labelm.wording import BASELINE_NAMES, score_text, summary_marks

SCORES_CAPTION = "Bars are 95 % confidence intervals. Below a score are other methods, on the same test rows."

Scores = Sequence[tuple[str, str, Result]]
"""Each score's label and mode, and the score. All have the same metric."""


def baselines_of(result: Result) -> dict[str, Result]:
    """Returns each rival's score on the result's test rows, with its own interval if that is known."""
    intervals = result.same_rows_intervals
    return {
        name: Result(metric=result.metric, mean=mean, interval=intervals.get(name, (mean, mean)))
        for name, mean in result.rivals.items()
    }


def summary_figure(summary: Summary) -> Figure:
    """Returns the figure of one session's scores."""
    scores = [(name, name, result) for name, result in summary.results.items()]
    return scores_figure("Scores", summary_marks(summary), scores)


def scores_figure(title: str, marks: str, scores: Scores) -> Figure:
    """Returns the figure of these scores, which is as high as they need."""
    figure = new_figure(title, marks)
    lines = draw_scores(figure.add_subplot(), scores, letters_in(0.5 * figure.get_figwidth()))
    figure.set_figheight(0.8 + 0.155 * lines)
    return figure


def draw_scores(plot: Axes, scores: Scores, letters: int = 24) -> float:
    """Draws a line for each score and for each of its baselines. Returns their height, in lines of text."""
    labels = {}
    place = 0.0
    for label, mode, result in scores:
        scale = score_scale(result.metric)
        text = textwrap.fill(f"{literal(label, 100)}: {score_text(result.metric, result.mean)}", letters)
        half_height = (text.count("\n") + 1) / 2
        place += 0.5 + half_height
        labels[place] = (text, MODE_COLOURS[mode])
        plot.plot(
            scale * np.array(result.interval), [place] * 2, c=MODE_COLOURS[mode], linewidth=4, alpha=0.3
        )
        plot.plot(scale * result.mean, place, MODE_MARKERS[mode], c=MODE_COLOURS[mode], markersize=6)
        place += half_height
        for name, baseline in baselines_of(result).items():
            if not is_far_off(name, baseline.mean, result.interval):
                labels[place + 0.5] = (BASELINE_NAMES[name], "0.3")
                along = scale * np.insert(baseline.interval, 1, baseline.mean)
                plot.plot(along, [place + 0.5] * 3, color="0.4", marker="o", markevery=[1])
                place += 1
    plot.set_yticks(list(labels), [text for text, _ in labels.values()])
    for shown, (_, colour) in zip(plot.get_yticklabels(), labels.values(), strict=True):
        shown.set_color(colour)
    plot.set(ylim=(place + 0.3, 0), xlabel=score_label(result.metric))
    plot.tick_params(axis="y", length=0)
    plot.grid(axis="x")
    return place
