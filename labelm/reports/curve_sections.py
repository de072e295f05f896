"""The part of a report that draws scores against settings, measured beside simulated."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from labelm.errors import LabelmError
from labelm.reports.page import Block, Chart
from labelm.reports.panel_figures import Panel, panels_figure
from labelm.reports.panels import Point, Results, Scanned, Sweep, arrange, modelled_by, panels_of
from labelm.studies.scan_file import Scan

TwinOf = Callable[[Point], Results]

_PANELS_A_FIGURE = 9
_MOST_SWEEPS = 18
_MOST_TWINS = 100


def curve_blocks(
    points: Sequence[Point], scans: Sequence[Scan], twin_of: TwinOf | None = None
) -> tuple[list[Block], set[Point]]:
    """Returns the figures with their remarks, and the points that are in them."""
    scanned = list(map(Scanned, scans))
    found = arrange(points, scanned)
    sweeps = found[:_MOST_SWEEPS]
    remarks = list(map(_of_a_scan, scanned))
    if len(found) > len(sweeps):
        remarks.append(f"{len(found) - len(sweeps)} more sweeps are not drawn. Give fewer sessions.")
    drawn = {point for sweep in sweeps for point in sweep.points}
    twins: dict[Point, Point] = {}
    if twin_of:
        twins, failures = _twins(sweeps, twin_of)
        remarks += failures
    panels = [panel for sweep in sweeps for panel in panels_of(_with_twins(sweep, twins))]
    caption = _caption(drawn, has_twins=bool(twins))
    charts = []
    for number, first in enumerate(range(0, len(panels), _PANELS_A_FIGURE), 1):
        draw = partial(_figure, panels[first : first + _PANELS_A_FIGURE])
        charts.append(Chart("panels" if number == 1 else f"panels-{number}", draw, caption, is_wide=True))
    return [*charts, *remarks], drawn


def _figure(panels: list[Panel]) -> Figure:
    """In a figure with any real light, each panel that has none says so."""
    simulated = {
        panel: {each.source.is_simulated for each in panel.curves if each.source} for panel in panels
    }
    if all(map(all, simulated.values())):
        return panels_figure("Scores", panels, simulated=True)
    marked = [
        replace(each, title=f"{each.title} (SIMULATED)") if all(simulated[each]) else each for each in panels
    ]
    title = "Measured beside simulated" if any(map(any, simulated.values())) else "Scores"
    return panels_figure(title, marked, simulated=False)


def _twins(sweeps: list[Sweep], twin_of: TwinOf) -> tuple[dict[Point, Point], list[str]]:
    """Returns a dry run for each measured point whose series has none, and remarks on any that failed."""
    wanted = dict.fromkeys(
        point
        for sweep in sweeps
        for series in sweep.series.values()
        if all(each.source.is_measured for each in series.points)
        for point in series.points
    )
    if len(wanted) > _MOST_TWINS:
        return {}, [f"No twin is drawn for over {_MOST_TWINS} sessions. Add their dry runs to the files."]
    twins = {}
    failures = []
    for point in wanted:
        try:
            twins[point] = Point(modelled_by(point.settings), point.settings, twin_of(point))
        except LabelmError as error:
            failures.append(f"A simulated point is left out, since its dry run stopped: {error}")
    return twins, list(dict.fromkeys(failures))


def _with_twins(sweep: Sweep, twins: dict[Point, Point]) -> Sweep:
    extended = {}
    for label, series in sweep.series.items():
        added = [twins[point] for point in series.points if point in twins]
        extended[label] = replace(series, points=series.points + added)
    return replace(sweep, series=extended)


def _caption(points: set[Point], *, has_twins: bool) -> str:
    text = (
        "Bars are 95 % confidence intervals. Points that would hide each other are moved a little sideways."
    )
    if has_twins:
        text += (
            " The twin is the simulated bench. Its curve joins dry runs with the same settings and rows, "
            "on each session's own model."
        )
    text += (
        " Baselines are computed without light. Each has the colour of the points whose test rows it shares, "
        "or is grey if it is the same for all."
    )
    both = [point.results for point in points if {"digital", "optical"} <= set(point.results)]
    if any(each["optical"].test_rows < each["digital"].test_rows for each in both):
        text += " The optical readout was tested on fewer rows than the digital one."
    return text


def _of_a_scan(scanned: Scanned) -> str:
    name = scanned.scan.name
    if not scanned.is_drawn:
        return (
            f"The scan {name} is only on its own page: it has no curve along a panel's setting that passes "
            "through these sessions' task and other settings."
        )
    unlike = (
        f", and differs from the sessions in {', '.join(sorted(scanned.unlike))}" if scanned.unlike else ""
    )
    return f"The ideal model's curve is from the scan {name}. It is simulated and digital{unlike}."
