"""`report`, `export` and `list`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelm.cli.options import RUNS, Json, SessionFile


class FigureFormat(StrEnum):
    pdf = "pdf"
    svg = "svg"


def report(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Sessions, calibrations or scans.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where it goes. Default: beside the file.")
    ] = None,
    figures: Annotated[FigureFormat | None, Option(help="Also save each figure, for a paper.")] = None,
    as_json: Json = False,
) -> None:
    """Make a self-contained HTML page of results.

    A session may be partial, or still running. Several sessions are compared.
    """
    from labelm.cli.terminal import say, say_json
    from labelm.reports import write_reports

    for made in write_reports(files, out, figures and figures.value):
        if as_json:
            paths = {"files": list(map(str, made.sources)), "figures": list(map(str, made.figures))}
            say_json({"report": str(made.path), "simulated": made.simulated} | paths)
            continue
        say(f"Report{' (SIMULATED)' * made.simulated}: {made.path}")
        if made.figures:
            say(f"Figures: {made.figures[0].parent}")


def export(
    session: SessionFile,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the files go. Default: a folder beside the session.")
    ] = None,
    step: Annotated[
        list[int] | None,
        Option(
            metavar="N", help="Also write this step's two filters; steps.csv lists the steps. Repeatable."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a session's tables as CSV, and filters as .wsp files.

    No file is ever overwritten.
    """
    from labelm.cli.terminal import say, say_json
    from labelm.reports import export_session
    from labelm.reports.opening import open_session

    opened = open_session(session)
    folder = out or session.with_name(f"{session.stem}-export")
    files = list(map(str, export_session(opened, folder, step or ())))
    simulated, complete = bool(opened.simulated), opened.state == "complete"
    if as_json:
        about = {"session": str(session), "simulated": simulated, "complete": complete}
        say_json(about | {"folder": str(folder), "files": files})
    else:
        say(f"{opened.config.name}{' (SIMULATED)' * simulated}{' (PARTIAL)' * (not complete)}", "bold")
        say("\n".join(files))


def list_files(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A folder of .h5 files.")] = RUNS,
    as_json: Json = False,
) -> None:
    """Show a folder's sessions and scans, with their state and scores."""
    from labelm.cli.terminal import say, say_json, stderr
    from labelm.reports import list_folder, scores_text

    entries = list(list_folder(folder))
    if not entries:
        say(f"{folder} holds no .h5 file.", to=stderr)
    names = [Path(entry["session"]).name.replace("\n", r"\n") for entry in entries]
    width = max(map(len, names), default=0)
    for name, entry in zip(names, entries, strict=True):
        if as_json:
            say_json(entry)
        elif "error" in entry:
            say(f"{name:{width}}  unreadable: {entry['error']}", "yellow")
        else:
            light = "SIMULATED" if entry["simulated"] else "real"
            detail = scores_text(entry)
            if not detail and not entry["complete"] and "settles" in entry:
                detail = f"{entry['settles']} of {entry['planned_settles']} settles"
            if (latest := Path(entry.get("latest_file", name))).suffix == ".new":
                detail += f" (in {latest.name} until the program that holds the file is closed)"
            say(f"{name:{width}}  {entry['kind']:11}  {entry['state']:11}  {light:9}  {detail}".rstrip())
