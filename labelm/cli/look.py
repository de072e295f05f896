"""`report`, `export` and `list`."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from labelm.cli.options import RUNS, Json
from labelm.errors import InputError

if TYPE_CHECKING:
    from labelm.catalog import Entry

_WHERE_HELP = "Only those where this holds, such as snr_db=24 or 'digital>0.95'. Repeatable."
Where = Annotated[list[str] | None, Option(metavar="CONDITION", help=_WHERE_HELP)]
Tag = Annotated[list[str] | None, Option(metavar="WORD", help="Only those with this tag. Repeatable.")]
Search = Annotated[
    list[str] | None, Option(metavar="TEXT", help="Only those with this in a name, tag or note. Repeatable.")
]
Sort = Annotated[str | None, Option(metavar="KEY", help="Sort by a setting or score; -KEY descends.")]


class FigureFormat(StrEnum):
    """The formats in which `report --figures` saves."""

    pdf = "pdf"
    svg = "svg"
    png = "png"


def report(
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
    from labelm.cli.terminal import say, say_json, stderr
    from labelm.reports import write_reports
    from labelm.reports.style import parse_width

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


def export(
    paths: Annotated[list[Path], Argument(metavar="SESSION...", help="Sessions, or folders of them.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the files go. Default: a folder beside the session.")
    ] = None,
    step: Annotated[
        list[int] | None,
        Option(
            metavar="N", help="Also write this step's two filters; steps.csv lists the steps. Repeatable."
        ),
    ] = None,
    archive: Annotated[
        Path | None, Option(metavar="FILE.zip", help="Write all that a data repository needs, in one file.")
    ] = None,
    where: Where = None,
    tag: Tag = None,
    search: Search = None,
    sort: Sort = None,
    as_json: Json = False,
) -> None:
    """Write a session's tables as CSV, and filters as .wsp files.

    Several sessions, or a folder, give one table of their settings and scores. No file is ever overwritten.
    """
    from labelm.catalog import entries_of

    if archive and (out or step):
        raise InputError("--archive holds every table and filter, and takes neither --out nor --step.")
    if archive:
        _export_archive(_selected(entries_of(paths), where, tag, search, sort), archive, as_json)
    elif len(paths) == 1 and not (paths[0].is_dir() or where or tag or search or sort):
        _export_one(paths[0], out, step or [], as_json)
    elif step:
        raise InputError("--step: name one session, with no filter.")
    else:
        _export_many(_selected(entries_of(paths), where, tag, search, sort), out, as_json)


def list_files(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A folder of .h5 files.")] = RUNS,
    where: Where = None,
    tag: Tag = None,
    search: Search = None,
    sort: Sort = None,
    subfolders: Annotated[bool, Option(help="Whether to look in subfolders too.")] = True,
    as_json: Json = False,
) -> None:
    """Show a folder's sessions and scans, with their state and scores, and the runs that wait."""
    from labelm.catalog import Index, open_dangers, why_none
    from labelm.cli.terminal import say, say_json, stderr, stdout

    index = Index(folder, subfolders=subfolders)
    found = index.entries()
    outdated = [entry for entry in found if _has_a_later_copy(entry)]
    if outdated:
        from labelm.session import restore_newest

        for entry in outdated:
            restore_newest(Path(entry["session"]))
        found = index.entries()
    for entry in open_dangers(found):  # whatever the filters leave
        say(f"{entry['danger']}\n  after {entry['file']}\n", "bold red", to=stderr if as_json else stdout)
    entries = _selected(found, where, tag, search, sort)
    if not found:
        say(f"{folder} holds no .h5 file.", to=stderr)
    elif not entries:
        say(f"Nothing in {folder} matches. {why_none(found, _conditions(where, tag))}".strip(), to=stderr)
    elif as_json:
        for entry in entries:
            say_json(entry)
    else:
        say("\n".join([*_lines(entries, found, sort), *_queue_commands(entries)]))


def _selected(entries: "list[Entry]", where: Where, tags: Tag, search: Search, sort: Sort) -> "list[Entry]":
    from labelm.catalog import select

    return select(entries, _conditions(where, tags), search or (), sort)


def _conditions(where: Where, tags: Tag) -> list[str]:
    return [*(where or ()), *(f"tags={tag}" for tag in tags or ())]


def _lines(entries: "list[Entry]", found: "list[Entry]", sort: Sort) -> Iterator[str]:
    from labelm.catalog import cell_text, cells, detail_text, sorted_by
    from labelm.wording import scores_text

    key = sorted_by(found, sort)
    names = [entry["file"] or entry["name"] for entry in entries]
    width = max(map(len, names))
    for name, entry in zip(names, entries, strict=True):
        light = {True: "SIMULATED", False: "real", None: ""}[entry["simulated"]]
        parts = [f"{key}={cell_text(cells(entry).get(key))}" if key else "", scores_text(entry)]
        detail = "; ".join(filter(None, [*parts, detail_text(entry)]))
        detail = " ".join([detail, *(f"#{tag}" for tag in entry["tags"])]).lstrip()
        if _is_in_a_spare(entry):
            detail += (
                f" (in {Path(entry['latest_file']).name} until the program that holds the file is closed)"
            )
        line = f"{name:{width}}  {entry['kind'] or '':11}  {entry['state']:11}  {light:9}  {detail}"
        if "error" in entry:
            line = f"{name:{width}}  unreadable: {entry['error']}"
        yield line.rstrip().replace("\n", r"\n")


def _queue_commands(entries: "list[Entry]") -> Iterator[str]:
    """The terminal that printed them when the queue stopped may be long gone."""
    stopped = (entry["resume"] for entry in entries if entry["state"] == "waiting" and entry["resume"])
    for command in dict.fromkeys(stopped):
        yield f"\nA queue has stopped. To finish it:\n  {command}"


def _has_a_later_copy(entry: "Entry") -> bool:
    """Returns whether the session went on in its spare file, or in the rescue folder."""
    latest = entry.get("latest_file")
    return latest is not None and Path(latest) != Path(entry["session"]).absolute()


def _is_in_a_spare(entry: "Entry") -> bool:
    return str(entry.get("latest_file")).endswith(".new")


def _export_one(session: Path, out: Path | None, steps: list[int], as_json: bool) -> None:
    from labelm.cli.terminal import say, say_json
    from labelm.reports import export_session
    from labelm.session import Session

    opened = Session.read(session)
    folder = out or session.with_name(f"{session.stem}-export")
    files = list(map(str, export_session(opened, folder, steps)))
    simulated = bool(opened.simulated)
    complete = opened.state == "complete"
    if as_json:
        about = {"session": str(session), "simulated": simulated, "complete": complete}
        say_json(about | {"folder": str(folder), "files": files})
    else:
        simulated_mark = " (SIMULATED)" if simulated else ""
        partial_mark = "" if complete else " (PARTIAL)"
        say(f"{opened.config.name}{simulated_mark}{partial_mark}", "bold")
        say("\n".join(files))


def _readable(entries: "list[Entry]") -> "list[Entry]":
    from labelm.cli.terminal import warn

    for entry in entries:
        if "error" in entry:
            warn(f"Left out: {entry['session']}: {entry['error']}")
    readable = [entry for entry in entries if entry["session"] and "error" not in entry]
    if not readable:
        raise InputError("There is no session to export. `labelm list` takes the same filters.")
    return readable


def _export_archive(entries: "list[Entry]", path: Path, as_json: bool) -> None:
    from labelm.archive import write_archive
    from labelm.cli.terminal import say, say_json, warn

    entries = _readable(entries)
    sessions = [entry["session"] for entry in entries]
    written = write_archive(list(map(Path, sessions)), path)
    for warning in written.warnings:
        warn(warning)
    if as_json:
        about = {"archive": str(path), "sessions": sessions, **_states(entries)}
        say_json(
            about | {"files": written.files, "own_files": written.own_files, "warnings": written.warnings}
        )
        return
    say(_count_text(entries), "bold")
    say(f"Archive: {path}")
    say("These files in it are yours, and unchanged. Look them over before you publish it:")
    width = max(map(len, written.own_files))
    for pattern, content in written.own_files.items():
        say(f"  {pattern:{width}}  {content}")


def _export_many(entries: "list[Entry]", out: Path | None, as_json: bool) -> None:
    from labelm.catalog.table import write_table
    from labelm.cli.terminal import say, say_json

    entries = _readable(entries)
    first, *others = (Path(entry["session"]) for entry in entries)
    folder = out or first.with_name(f"{first.stem}-and-{len(others)}-more-export")
    file = write_table(entries, folder)
    if as_json:
        sessions = [entry["session"] for entry in entries]
        say_json({"sessions": sessions, **_states(entries), "folder": str(folder), "files": [str(file)]})
    else:
        say(_count_text(entries), "bold")
        say(str(file))


def _states(entries: "list[Entry]") -> dict[str, bool]:
    """Returns whether any of the sessions is simulated, and whether all are complete."""
    return {
        "simulated": any(entry["simulated"] for entry in entries),
        "complete": all(entry["complete"] for entry in entries),
    }


def _count_text(entries: "list[Entry]") -> str:
    simulated = sum(entry["simulated"] for entry in entries)
    partial = sum(not entry["complete"] for entry in entries)
    return f"Sessions: {len(entries)}, of which {simulated} SIMULATED and {partial} partial"
