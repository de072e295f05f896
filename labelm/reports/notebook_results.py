"""A session's scores as Python shows them: as text at a prompt, and as HTML with a figure in a notebook."""

import json
from base64 import b64encode
from html import escape

from labelm.reports.page import SIMULATED
from labelm.reports.score_figures import summary_figure
from labelm.reports.style import house_style, rendered
from labelm.results import Summary
from labelm.wording import (
    METRIC_NAMES,
    RECORDED_ELSEWHERE,
    capacity_lines,
    capacity_text,
    evidence_text,
    headline_text,
    outputs_text,
    rivals_text,
    verdict_lines,
)

_MOST_LETTERS = 2000  # of what a procedure returned; the summary has it all


def results_text(heading: str, summary: Summary) -> str:
    """Returns the heading, then a line for each score and for what the procedure returned."""
    lines = _warnings(summary)
    for name, result in summary.results.items():
        line = f"{name} {METRIC_NAMES[result.metric]}: {headline_text(result)}"
        if result.outputs:
            line += f", the {outputs_text(result)}"
        rivals = rivals_text(result)
        lines.append(f"{line}; on the same rows: {rivals}" if rivals else line)
        lines += [f"  {each}" for each in verdict_lines(result)]
    lines += _capacity(summary) + _returned(summary)
    return "\n  ".join([heading, *lines])


def results_html(heading: str, summary: Summary) -> str:
    """Returns the scores as a table and a figure, what the procedure returned, and the notes."""
    blocks = [f"<p>{escape(heading)}</p>"]
    blocks += [f"<p><strong>{escape(warning)}</strong></p>" for warning in _warnings(summary)]
    if summary.results:
        blocks += [_score_table(summary), _score_image(summary)]
    blocks += [f"<p>{escape(line)}</p>" for line in _capacity(summary)]
    blocks += [f'<pre style="white-space: pre-wrap">{escape(text)}</pre>' for text in _returned(summary)]
    blocks += [f"<p>Note: {escape(note)}</p>" for note in summary.notes]
    # These classes keep a notebook from reading a user's dollar signs as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(blocks) + "</div>"


def _warnings(summary: Summary) -> list[str]:
    warnings = []
    if not summary.safe:
        warnings.append("The safe state was NOT confirmed. Check that the RF is off.")
    if summary.simulated:
        warnings.append(SIMULATED)
    if summary.recorded_elsewhere:
        warnings.append(RECORDED_ELSEWHERE)
    if summary.results and not summary.complete:
        warnings.append("The session is not finished: these scores are of the rows so far.")
    return warnings


def _capacity(summary: Summary) -> list[str]:
    if not summary.capacity:
        return []
    return [f"capacity: {capacity_text(summary.capacity)}", *capacity_lines(summary.capacity)]


def _returned(summary: Summary) -> list[str]:
    if summary.returned is None:
        return []
    text = json.dumps(summary.returned, ensure_ascii=False)
    if len(text) > _MOST_LETTERS:
        text = text[:_MOST_LETTERS] + "…"
    return [f"returned: {text}"]


def _score_table(summary: Summary) -> str:
    rows = [_table_row("th", ["", "Score", "On the same rows", "Evidence", "Verdict"])]
    for name, result in summary.results.items():
        label = f"{name} {METRIC_NAMES[result.metric]}"
        cells = [label, headline_text(result), rivals_text(result), evidence_text(result)]
        rows.append(_table_row("td", [*cells, ". ".join(verdict_lines(result))]))
    return "<table>" + "".join(rows) + "</table>"


def _table_row(tag: str, cells: list[str]) -> str:
    inner = "".join(f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"


def _score_image(summary: Summary) -> str:
    """It is a PNG, since some notebook viewers drop an SVG inside an image tag."""
    with house_style():
        figure = summary_figure(summary)
        image = b64encode(rendered(figure, "png")).decode()
    alt = "The scores with their 95 % intervals, beside the baselines"
    return f'<img src="data:image/png;base64,{image}" alt="{alt}" width="760" style="max-width: 100%">'
