"""`export`: tables, filters and archives."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelm.archive import write_archive
from labelm.catalog import Entry, entries_of
from labelm.catalog.table import write_table
from labelm.cli.options import Json
from labelm.cli.selection import Search, Sort, Tag, Where, selected
from labelm.cli.terminal import say, say_json, warn
from labelm.errors import InputError
from labelm.reports import export_session
from labelm.session import Session


def command(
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
    if archive and (out or step):
        raise InputError("--archive holds every table and filter, and takes neither --out nor --step.")
    if archive:
        _export_archive(selected(entries_of(paths), where, tag, search, sort), archive, as_json)
    elif len(paths) == 1 and not (paths[0].is_dir() or where or tag or search or sort):
        _export_one(paths[0], out, step or [], as_json)
    elif step:
        raise InputError("--step: name one session, with no filter.")
    else:
        _export_many(selected(entries_of(paths), where, tag, search, sort), out, as_json)


def _export_one(session: Path, out: Path | None, steps: list[int], as_json: bool) -> None:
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
        if opened.config.recorded_elsewhere:
            simulated_mark = " (recorded elsewhere)"
        partial_mark = "" if complete else " (PARTIAL)"
        say(f"{opened.config.name}{simulated_mark}{partial_mark}", "bold")
        say("\n".join(files))


def _readable(entries: list[Entry]) -> list[Entry]:
    for entry in entries:
        if "error" in entry:
            warn(f"Left out: {entry['session']}: {entry['error']}")
    readable = [entry for entry in entries if entry["session"] and "error" not in entry]
    if not readable:
        raise InputError("There is no session to export. `labelm list` takes the same filters.")
    return readable


def _export_archive(entries: list[Entry], path: Path, as_json: bool) -> None:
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


def _export_many(entries: list[Entry], out: Path | None, as_json: bool) -> None:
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


def _states(entries: list[Entry]) -> dict[str, bool]:
    """Returns whether any of the sessions is simulated, and whether all are complete."""
    return {
        "simulated": any(entry["simulated"] for entry in entries),
        "complete": all(entry["complete"] for entry in entries),
    }


def _count_text(entries: list[Entry]) -> str:
    simulated = sum(entry["simulated"] for entry in entries)
    partial = sum(not entry["complete"] for entry in entries)
    return f"Sessions: {len(entries)}, of which {simulated} SIMULATED and {partial} partial"
