"""`report`: results as a page."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelm.cli.options import Json
from labelm.cli.terminal import say, say_json, stderr
from labelm.reports import write_reports
from labelm.reports.style import parse_width


class FigureFormat(StrEnum):
    """The formats in which `report --figures` saves."""

    pdf = "pdf"
    svg = "svg"
    png = "png"


def command(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Sessions, calibrations or scans.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where it goes. Default: beside the file.")
    ] = None,
    figures: Annotated[FigureFormat | None, Option(help="Also save each figure, for a paper.")] = None,
    width: Annotated[
        str | None, Option("--width", help="The figures' printed width: single, double, or such as 85mm.")
    ] = None,
    twin: Annotated[bool, Option(help="Draw the simulated bench's curve under measured sweeps.")] = True,
    as_json: Json = False,
) -> None:
    """Make a self-contained HTML page of results.

    A session may be partial, or still running. Several sessions are compared.
    """

    def simulating(name: str) -> None:
        if not as_json:
            say(f"Simulating the twin of {name}", to=stderr)

    inches = None if width is None else parse_width(width)
    for made in write_reports(
        files, out, figures and figures.value, inches, with_twins=twin, simulating=simulating
    ):
        if as_json:
            paths = {"files": list(map(str, made.sources)), "figures": list(map(str, made.figures))}
            say_json({"report": str(made.path), "simulated": made.simulated} | paths)
            continue
        mark = " (SIMULATED)" if made.simulated else ""
        say(f"Report{mark}: {made.path}")
        if made.figures:
            say(f"Figures: {made.figures[0].parent}")
