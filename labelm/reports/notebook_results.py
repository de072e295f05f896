"""A session's scores as Python shows them: as text at a prompt, and as HTML with a figure in a notebook."""

from base64 import b64encode
from html import escape

from labelm.reports.score_figures import SCORES_CAPTION, summary_figure
from labelm.reports.style import NARROW_INCHES, house_style, rendered
from labelm.results import Summary
from labelm.wording import banners, findings_lines


def results_text(heading: str, summary: Summary) -> str:
    """Returns the heading, any warnings, the results and the notes, as the terminal shows them."""
    warnings = [] if summary.safe else ["The safe state was NOT confirmed. Check that the RF is off."]
    lines = [f"  {warning}" for warning in warnings + banners(summary)]
    lines += [line for line, _ in findings_lines(summary)]
    lines += [f"Note: {note}" for note in summary.notes]
    return "\n".join([heading, *lines])


def results_html(heading: str, summary: Summary) -> str:
    """Returns the same, with the figure of the scores."""
    text = results_text(heading, summary)
    html = f'<pre style="white-space: pre-wrap">{escape(text)}</pre>'  # where $ is no mathematics
    if not summary.results:
        return html
    with house_style(NARROW_INCHES):  # some notebook viewers drop an SVG inside an image tag
        image = b64encode(rendered(summary_figure(summary), "png")).decode()
    return f'{html}<img src="data:image/png;base64,{image}" alt="{SCORES_CAPTION}">'
