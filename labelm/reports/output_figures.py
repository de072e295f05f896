"""The outputs on the test rows: against each other, and against the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labelm.arrays import Floats, Ints
from labelm.reports.readings import modes_with_results, output_names, output_sizes, predictions
from labelm.reports.style import (
    COLOURS,
    GREY,
    MARKERS,
    MODE_COLOURS,
    evenly,
    legend_below,
    letters_in,
    literal,
    plot_grid,
    room_inches,
    session_figure,
)
from labelm.session import Session, layout
from labelm.tasks import SYMBOLS, Task
from labelm.wording import counted

MOST_POINTS = 1200
MOST_SCORES = 3  # more panels than this do not fit side by side

_MOST_NUMBERED_CLASSES = 10
_MOST_TICKS = 20
_DARK_CELL_PERCENT = 55  # black text cannot be read on a darker blue
_DOTS: dict[str, Any] = {"markersize": 4, "alpha": 0.65, "markeredgewidth": 0}
_MOST_TARGETS = 6  # two rows of panels


def agreement_figure(session: Session) -> Figure:
    """Returns the figure of the optical outputs against the digital ones."""
    figure = session_figure(session, "Optical against digital", 3.3)
    plot = figure.add_subplot()
    draw_agreement(plot, session)
    digital, optical = paired_outputs(session)
    plot.set_title(f"r.m.s. difference {np.sqrt(np.mean((optical - digital) ** 2)):.3g}")
    return figure


def paired_outputs(session: Session) -> tuple[Floats, Floats]:
    """Returns the digital and the optical outputs of the rows that have both, over their `output_sizes`."""
    digital, optical = (session.get(layout.TESTED.of(mode)).outputs for mode in ("digital", "optical"))
    both = np.isfinite(digital + optical).all(axis=1)
    sizes = output_sizes(session)
    return digital[both] / sizes, optical[both] / sizes


def draw_agreement(plot: Axes, session: Session) -> None:
    """Draws each row's optical output against its digital one."""
    task = session.task
    digital, optical = paired_outputs(session)
    names = output_names(task)
    shown = evenly(len(digital), max(MOST_POINTS // len(names), 1))
    digital = digital[shown]
    optical = optical[shown]
    if 1 < len(names) <= len(COLOURS):
        for name, x, y, colour, marker in zip(names, digital.T, optical.T, COLOURS, MARKERS, strict=False):
            plot.plot(x, y, marker, color=colour, label=literal(name, 16), **_DOTS)
        plot.legend(title="output for", loc="upper left")
    else:
        plot.plot(digital.ravel(), optical.ravel(), "o", color=COLOURS[0], **_DOTS)
    _draw_diagonal(plot)
    plot.set(xlabel=f"digital output{_unit(task)}", ylabel=f"optical output{_unit(task)}")


def confusion_figure(session: Session) -> Figure:
    """Returns a confusion matrix for each mode."""
    task = session.task
    modes = modes_with_results(session)[:MOST_SCORES]
    figure = session_figure(session, "Confusion matrix" if task.classes else "Symbol errors")
    plots = plot_grid(figure, len(modes))
    figure.set_figheight(figure.get_figheight() * np.clip(len(task.classes) / 6, 0.75, 1.4))
    for plot, mode in zip(plots, modes, strict=True):
        counts = confusion(task, predictions(session, mode))
        _draw_confusion(plot, task, counts)
        plot.set_title(f"{literal(mode)}, {counted(counts.sum(), 'prediction')}")
    if len(task.classes) > _MOST_NUMBERED_CLASSES:
        figure.colorbar(plot.images[0], ax=plot, label="share of the true class (%)", shrink=0.9)
    return figure


def regression_figure(session: Session) -> Figure:
    """Returns the predictions against the truth. Each target has a plot in its own unit, with all modes."""
    task = session.task
    names = task.target_names
    shown = evenly(len(names), _MOST_TARGETS)
    some = f", {len(shown)} of {len(names)} outputs" if len(shown) < len(names) else ""
    figure = session_figure(session, f"Predictions{some}")
    for plot, number in zip(plot_grid(figure, len(shown)), shown, strict=True):
        true = task.target_columns[:, number]
        for mode in modes_with_results(session)[:MOST_SCORES]:
            predicted = predictions(session, mode)[0].reshape(len(true), -1)[:, number]
            rows = np.flatnonzero(np.isfinite(predicted + true))
            rows = rows[evenly(len(rows), MOST_POINTS)]
            plot.plot(true[rows], predicted[rows], "o", c=MODE_COLOURS[mode], label=literal(mode), **_DOTS)
        _draw_diagonal(plot)
        plot.set(xlabel=f"true {literal(names[number])}", ylabel="predicted")
    legend_below(figure)
    return figure


def confusion(task: Task, predicted: Floats) -> Ints:
    """Returns the counts over all repartitions: true class × predicted class."""
    values = np.arange(len(task.classes)) if task.classes else np.array(SYMBOLS)
    true = np.searchsorted(values, task.target)
    counts = np.zeros((len(values), len(values)), np.int64)
    for each in predicted:
        tested = np.isfinite(each + task.target)
        np.add.at(counts, (true[tested], np.searchsorted(values, each[tested])), 1)
    return counts


def decisions_figure(session: Session) -> Figure:
    """Returns the figure of how near one output comes to the thresholds between classes or symbols."""
    task = session.task
    modes = modes_with_results(session)[:MOST_SCORES]
    figure = session_figure(session, "Decision thresholds")
    values = range(2) if task.classes else SYMBOLS
    thresholds = [0] if task.classes else np.array(SYMBOLS[1:]) - 1  # halfway between the symbols
    for plot, mode in zip(plot_grid(figure, len(modes)), modes, strict=True):
        output = session.get(layout.TESTED.of(mode)).outputs[:, 0]
        edges = np.histogram_bin_edges(output[np.isfinite(output)], 60)
        for value, name, colour in zip(values, _decision_names(task), COLOURS, strict=False):
            counts = np.histogram(output[np.isfinite(output) & (task.target == value)], edges)[0]
            plot.stairs(counts, edges, fill=True, color=colour, alpha=0.7, label=name)
        for threshold in thresholds:
            plot.axvline(threshold, color="0.3", linestyle="--", linewidth=0.8)
        plot.set(title=literal(mode), xlabel=f"output{_unit(task)}", ylabel="number of rows")
        plot.locator_params(axis="y", integer=True)
    legend_below(figure, title="true class" if task.classes else "symbol sent")
    return figure


def _draw_confusion(plot: Axes, task: Task, counts: Ints) -> None:
    percent = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    plot.imshow(percent, "Blues", vmin=0, vmax=100, aspect="auto")
    if len(counts) <= _MOST_NUMBERED_CLASSES:
        size = "medium" if len(counts) < 7 else "small"
        for true, guess in np.argwhere(counts):
            colour = "white" if percent[true, guess] > _DARK_CELL_PERCENT else "black"
            plot.text(guess, true, f"{counts[true, guess]}", ha="center", va="center", c=colour, size=size)
    ticks = evenly(len(counts), _MOST_TICKS)
    names = np.take(_decision_names(task), ticks).tolist()
    crowded = len(names) * max(map(len, names)) > letters_in(room_inches(plot)) - 8
    plot.set_xticks(ticks, names, rotation=90 if crowded else 0)
    plot.set_yticks(ticks, names)
    plot.set(xlabel="predicted", ylabel="true")
    plot.spines[:].set_visible(True)


def _draw_diagonal(plot: Axes) -> None:
    ends = plot.dataLim.intervalx.copy()
    plot.plot(ends, ends, color=GREY, linewidth=0.8)


def _decision_names(task: Task) -> list[str]:
    return [literal(name, 14) for name in task.classes] or [f"{symbol:+g}" for symbol in SYMBOLS]


def _unit(task: Task) -> str:
    """One output is in its target's own unit, which only the user knows."""
    return " / its target's s.d." if task.output_names else ""
