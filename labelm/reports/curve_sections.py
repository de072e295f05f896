"""The part of a report that draws scores against settings, measured beside simulated."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from labelm.errors import LabelmError
from labelm.reports.page import Block, Chart
from labelm.reports.panel_figures import Panel, panels_figure
from labelm.reports.panels import Point, Results, Scanned, Sweep, arrange, modelled_by, panels_of
from labelm.reports.style import WIDE_INCHES
from labelm.studies.scan_file import Scan
from labelm.wording import marks_text

TwinOf = Callable[[Point], Results]

_PANELS_A_FIGURE = 9
_MOST_SWEEPS = 18
_MOST_TWINS = 100
_CAPTION = (
    "Bars are 95 % confidence intervals. The marks at one value stand side by side. Baselines are computed "
    "without light, and have the colour of the points whose test rows they share, or are grey."
)
_OF_TWINS = " A twin's curve joins dry runs with the same settings and rows, on each session's own model."
_OF_SCANS = " A scan that passes through the sessions is drawn as the ideal model: see Settings that differ."


def curve_blocks(
    points: Sequence[Point], scans: Sequence[Scan], twin_of: TwinOf | None = None
) -> tuple[list[Block], set[Point]]:
    """Returns the figures with their remarks, and the points that are in them."""
    sweeps = arrange(points, list(map(Scanned, scans)))[:_MOST_SWEEPS]
    drawn = {point for sweep in sweeps for point in sweep.points}
    remarks = _add_twins(sweeps, twin_of) if twin_of else []
    has_twins = any(point not in drawn for sweep in sweeps for point in sweep.points)
    caption = _CAPTION + (_OF_TWINS if has_twins else "") + (_OF_SCANS if scans else "")
    panels = [panel for sweep in sweeps for panel in panels_of(sweep)]
    charts = []
    for number, first in enumerate(range(0, len(panels), _PANELS_A_FIGURE), 1):
        draw = partial(_figure, panels[first : first + _PANELS_A_FIGURE])
        charts.append(Chart("panels" if number == 1 else f"panels-{number}", draw, caption, WIDE_INCHES))
    return [*charts, *remarks], drawn


def _figure(panels: list[Panel]) -> Figure:
    """In a figure with any real light, each panel that has none says so."""
    is_real = {
        each: any(its.source and not its.source.is_simulated for its in each.curves) for each in panels
    }
    if not any(is_real.values()):
        return panels_figure("Scores", marks_text(simulated=True), panels)
    marked = [replace(each, title=each.title + marks_text(simulated=not is_real[each])) for each in panels]
    return panels_figure("Scores", "", marked)


def _add_twins(sweeps: list[Sweep], twin_of: TwinOf) -> list[str]:
    """Adds a dry run for each point of a series that is all measured. Returns remarks on any that failed."""
    every = [series for sweep in sweeps for series in sweep.series.values()]
    measured = [series for series in every if all(point.source.is_measured for point in series.points)]
    wanted = dict.fromkeys(point for series in measured for point in series.points)
    if len(wanted) > _MOST_TWINS:
        return [f"No twin is drawn for over {_MOST_TWINS} sessions. Add their dry runs to the files."]
    twins = {}
    failures = []
    for point in wanted:
        try:
            twins[point] = Point(modelled_by(point.settings), point.settings, twin_of(point))
        except LabelmError as error:
            failures.append(f"A simulated point is left out, since its dry run stopped: {error}")
    for series in measured:
        series.points.extend([twins[point] for point in series.points if point in twins])
    return list(dict.fromkeys(failures))
