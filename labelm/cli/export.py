"""`export`: tables, filters and archives."""

from dataclasses import asdict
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
from labelm.reports.opening import summarise
from labelm.session import Session
from labelm.wording import summary_marks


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
    if not archive and len(paths) == 1 and not (paths[0].is_dir() or where or tag or search or sort):
        _export_one(paths[0], out, step or [], as_json)
        return
    if step:
        raise InputError("--step: name one session, with no filter.")
    entries = _readable(selected(entries_of(paths), where, tag, search, sort))
    sessions = [Path(entry["session"]) for entry in entries]
    written, lines = _archive(sessions, archive) if archive else _table(entries, out)
    simulated = sum(entry["simulated"] for entry in entries)
    partial = sum(not entry["complete"] for entry in entries)
    if as_json:
        states = {"simulated": bool(simulated), "complete": not partial}
        say_json({"sessions": list(map(str, sessions))} | states | written)
    else:
        say(f"Sessions: {len(entries)}, of which {simulated} SIMULATED and {partial} partial", "bold")
        say("\n".join(lines))


def _export_one(path: Path, out: Path | None, steps: list[int], as_json: bool) -> None:
    session = Session.read(path)
    folder = out or path.with_name(f"{path.stem}-export")
    files = list(map(str, export_session(session, folder, steps)))
    summary = summarise(session, analyse=False)
    if as_json:
        about = {"session": str(path), "simulated": summary.simulated, "complete": summary.complete}
        say_json(about | {"folder": str(folder), "files": files})
    else:
        say(summary.name + summary_marks(summary), "bold")
        say("\n".join(files))


def _readable(entries: list[Entry]) -> list[Entry]:
    for entry in entries:
        if "error" in entry:
            warn(f"Left out: {entry['session']}: {entry['error']}")
    readable = [entry for entry in entries if entry["session"] and "error" not in entry]
    if not readable:
        raise InputError("There is no session to export. `labelm list` takes the same filters.")
    return readable


def _archive(sessions: list[Path], path: Path) -> tuple[dict[str, object], list[str]]:
    """Writes the archive, and returns what to say of it in JSON and in the terminal."""
    written = write_archive(sessions, path)
    for warning in written.warnings:
        warn(warning)
    lines = [f"Archive: {path}", "These files in it are yours, unchanged. Look them over first:"]
    lines += [f"  {pattern}: {content}" for pattern, content in written.own_files.items()]
    return {"archive": str(path)} | asdict(written), lines


def _table(entries: list[Entry], out: Path | None) -> tuple[dict[str, object], list[str]]:
    """Writes the sessions' table, and returns what to say of it in JSON and in the terminal."""
    first = Path(entries[0]["session"])
    folder = out or first.with_name(f"{first.stem}-and-{len(entries) - 1}-more-export")
    files = [str(write_table(entries, folder))]
    return {"folder": str(folder), "files": files}, files
