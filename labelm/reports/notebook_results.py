"""A session's scores as Python shows them: as text at a prompt, and as HTML with a figure in a notebook."""

from base64 import b64encode
from html import escape

from labelm.reports.score_figures import summary_figure
from labelm.reports.style import house_style, rendered
from labelm.results import Summary
from labelm.wording import findings_lines, origin_banners


def results_text(heading: str, summary: Summary) -> str:
    """Returns the heading, any warnings, and the results as the terminal shows them."""
    warnings = [f"  {warning}" for warning in _warnings(summary)]
    return "\n".join([heading, *warnings, *(line for line, _ in findings_lines(summary))])


def results_html(heading: str, summary: Summary) -> str:
    """Returns the same, with the figure of the scores and the notes."""
    blocks = [f"<p>{escape(heading)}</p>"]
    blocks += [f"<p><strong>{escape(warning)}</strong></p>" for warning in _warnings(summary)]
    for line, is_headline in findings_lines(summary):
        style = "font-weight: bold" if is_headline else "margin-left: 2em"
        blocks.append(f'<div style="{style}">{escape(line)}</div>')
    if summary.results:
        blocks.append(_score_image(summary))
    blocks += [f"<p>Note: {escape(note)}</p>" for note in summary.notes]
    # These classes keep a notebook from reading a user's dollar signs as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "\n".join(blocks) + "</div>"


def _warnings(summary: Summary) -> list[str]:
    warnings = [] if summary.safe else ["The safe state was NOT confirmed. Check that the RF is off."]
    warnings += origin_banners(summary)
    if summary.results and not summary.complete:
        warnings.append("The session is not finished: these scores are of the rows so far.")
    return warnings


def _score_image(summary: Summary) -> str:
    """It is a PNG, since some notebook viewers drop an SVG inside an image tag."""
    with house_style():
        image = b64encode(rendered(summary_figure(summary), "png")).decode()
    alt = "The scores with their 95 % intervals, beside the baselines"
    return f'<img src="data:image/png;base64,{image}" alt="{alt}" width="760" style="max-width: 100%">'
