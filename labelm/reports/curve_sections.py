"""The part of a report that draws scores against settings, measured beside simulated."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from labelm.errors import LabelmError
from labelm.reports.page import Block, Chart
from labelm.reports.panel_figures import panels_figure
from labelm.reports.panels import Panel, Point, Results, Scanned, Source, arrange
from labelm.studies.scan_file import Scan

TwinOf = Callable[[Point], Results]

_PANELS_A_FIGURE = 9
_MOST_FIGURES = 4
_MOST_TWINS = 100


def curve_blocks(
    points: Sequence[Point], scans: Sequence[Scan], twin_of: TwinOf | None = None
) -> tuple[list[Block], set[Point]]:
    """Returns the figures with their remarks, and the points that are in them."""
    scanned = list(map(Scanned, scans))
    found = arrange(points, scanned)
    panels = found[: _PANELS_A_FIGURE * _MOST_FIGURES]
    remarks = list(map(_of_a_scan, scanned))
    if len(found) > len(panels):
        remarks.append(f"{len(found) - len(panels)} more panels are not drawn. Give fewer sessions.")
    drawn = {point for panel in panels for point in panel.points}
    twins: dict[Point, Point] = {}
    if twin_of:
        twins, failures = _twins(panels, twin_of)
        panels = [_with_twins(panel, twins) for panel in panels]
        remarks += failures
    charts = []
    for number, first in enumerate(range(0, len(panels), _PANELS_A_FIGURE), 1):
        some = panels[first : first + _PANELS_A_FIGURE]
        name = "panels" if number == 1 else f"panels-{number}"
        charts.append(Chart(name, partial(panels_figure, some), _caption(some, bool(twins)), is_wide=True))
    return [*charts, *remarks], drawn


def _twins(panels: list[Panel], twin_of: TwinOf) -> tuple[dict[Point, Point], list[str]]:
    """Returns a dry run for each measured point whose series has none, and remarks on any that failed."""
    wanted = dict.fromkeys(
        point
        for panel in panels
        for series in panel.series
        if all(each.source.is_measured for each in series.points)
        for point in series.points
    )
    if len(wanted) > _MOST_TWINS:
        return {}, [f"No twin is drawn for over {_MOST_TWINS} sessions. Add their dry runs to the files."]
    twins = {}
    failures = []
    for point in wanted:
        try:
            twins[point] = Point(Source.modelling(point.settings), point.settings, twin_of(point))
        except LabelmError as error:
            failures.append(f"A simulated point is left out, since its dry run stopped: {error}")
    return twins, list(dict.fromkeys(failures))


def _with_twins(panel: Panel, twins: dict[Point, Point]) -> Panel:
    extended = []
    for series in panel.series:
        added = [twins[point] for point in series.points if point in twins]
        extended.append(replace(series, points=series.points + added))
    return replace(panel, series=extended)


def _caption(panels: list[Panel], has_twins: bool) -> str:
    text = "Bars are 95 % confidence intervals."
    if any(len(panel.series) * len(panel.modes) > 1 for panel in panels):
        text += " Points are moved a little sideways, so that none hides another."
    if has_twins:
        text += (
            " The twin is the simulated bench. Its curve joins dry runs with the same settings and rows, "
            "on each session's own model."
        )
    text += (
        " Baselines are computed without light. Each has the colour of the points whose test rows it shares, "
        "or is grey if it is the same for all."
    )
    results = [point.results for panel in panels for point in panel.points]
    both = [each for each in results if {"digital", "optical"} <= set(each)]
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
