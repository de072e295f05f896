"""`report`: results as a page."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelm.cli.options import Json
from labelm.cli.terminal import say, say_json, stderr
from labelm.reports import write_report
from labelm.reports.style import parse_width
from labelm.wording import marks_text

FigureFormat = StrEnum("FigureFormat", ["pdf", "svg", "png"])


def command(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Sessions, calibrations or scans.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where it goes. Default: beside the file.")
    ] = None,
    figures: Annotated[FigureFormat | None, Option(help="Also save each figure, for a paper.")] = None,
    width: Annotated[
        str | None, Option("--width", help="The figures' printed width: single, double, or such as 85mm.")
    ] = None,
    title: Annotated[bool, Option(help="Give saved figures their titles. SIMULATED always stays.")] = True,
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
    made = write_report(files, out, with_twins=twin, simulating=simulating)
    saved = made.save_figures(figures, inches, with_titles=title) if figures else []
    if as_json:
        paths = {"files": list(map(str, files)), "figures": list(map(str, saved))}
        say_json({"report": str(made.path), "simulated": made.simulated} | paths)
        return
    say(f"Report{marks_text(simulated=made.simulated)}: {made.path}")
    if saved:
        say(f"Figures: {saved[0].parent}")
