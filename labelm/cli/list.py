"""`list`: what a folder holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from labelm.catalog import (
    Entry,
    Index,
    cell_text,
    cells,
    detail_text,
    open_dangers,
    sorted_by,
)
from labelm.cli.options import RUNS, Json
from labelm.cli.selection import Search, Sort, Tag, Where, selected
from labelm.cli.terminal import say, say_json, stderr, stdout


def command(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A folder of .h5 files.")] = RUNS,
    where: Where = None,
    tag: Tag = None,
    search: Search = None,
    sort: Sort = None,
    subfolders: Annotated[bool, Option(help="Whether to look in subfolders too.")] = True,
    as_json: Json = False,
) -> None:
    """Show a folder's sessions and scans, with their state and scores, and the runs that wait."""
    index = Index(folder, subfolders=subfolders)
    found = index.entries()
    outdated = [entry for entry in found if _has_a_later_copy(entry)]
    if outdated:
        from labelm.session import restore_newest  # noqa: PLC0415 (HDF5 is slow to load)

        for entry in outdated:
            restore_newest(Path(entry["session"]))
        found = index.entries()
    for entry in open_dangers(found):  # whatever the filters leave
        say(f"{entry['danger']}\n  after {entry['file']}\n", "bold red", to=stderr if as_json else stdout)
    entries = selected(found, where, tag, search, sort)
    if not found:
        say(f"{folder} holds no .h5 file.", to=stderr)
    elif not entries:
        say(f"Nothing in {folder} matches.", to=stderr)
    elif as_json:
        for entry in entries:
            say_json(entry)
    else:
        say("\n".join([*_lines(entries, found, sort), *_queue_commands(entries)]))


def _lines(entries: list[Entry], found: list[Entry], sort: Sort) -> Iterator[str]:
    key = sorted_by(found, sort)
    names = [entry["file"] or entry["name"] for entry in entries]
    width = max(map(len, names))
    for name, entry in zip(names, entries, strict=True):
        light = {True: "SIMULATED", False: "real", None: ""}[entry["simulated"]]
        if entry["recorded_elsewhere"]:
            light = "recorded elsewhere"
        parts = [f"{key}={cell_text(cells(entry).get(key))}" if key else "", entry["headlines"]]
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


def _queue_commands(entries: list[Entry]) -> Iterator[str]:
    """The terminal that printed them when the queue stopped may be long gone."""
    stopped = (entry["resume"] for entry in entries if entry["state"] == "waiting" and entry["resume"])
    for command in dict.fromkeys(stopped):
        yield f"\nA queue has stopped. To finish it:\n  {command}"


def _has_a_later_copy(entry: Entry) -> bool:
    """Returns whether the session went on in its spare file, or in the rescue folder."""
    latest = entry.get("latest_file")
    return latest is not None and Path(latest) != Path(entry["session"]).absolute()


def _is_in_a_spare(entry: Entry) -> bool:
    return str(entry.get("latest_file")).endswith(".new")
