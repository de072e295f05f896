"""`list`: what a folder holds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from rich.cells import cell_len, set_cell_size
from typer import Argument, Option

from labelm.catalog import Entry, Index
from labelm.catalog.entry import USUAL_SCORES, cells, detail_text, open_dangers, shown_text
from labelm.catalog.query import full_key
from labelm.cli.options import RUNS, Json
from labelm.cli.selection import Search, Sort, Tag, Where, selected
from labelm.cli.terminal import say, say_json, stderr, stdout

_IN_EACH_LINE = ("file", "name", "kind", "state", "simulated", "created", "tags", *USUAL_SCORES)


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
        key = sort and full_key(sort.removeprefix("-"), map(cells, found))
        rows = [_row(entry, None if key in _IN_EACH_LINE else key) for entry in entries]
        say("\n".join([*_aligned(rows), *_queue_commands(entries)]))


def _row(entry: Entry, sort_key: str | None) -> list[str]:
    """Returns a line's columns. What went wrong stands before any score."""
    light = {True: "SIMULATED", False: "real", None: ""}[entry["simulated"]]
    if entry["recorded_elsewhere"]:
        light = "recorded elsewhere"
    sorted_by = sort_key and f"{sort_key}={shown_text(cells(entry), sort_key)}"
    detail = "; ".join(filter(None, [sorted_by, detail_text(entry), entry["headlines"]]))
    detail = " ".join([detail, *(f"#{tag}" for tag in entry["tags"])]).lstrip()
    if str(entry.get("latest_file")).endswith(".new"):
        detail += f" (in {Path(entry['latest_file']).name} until the program that holds the file is closed)"
    columns = [entry["file"] or entry["name"], entry["kind"] or "", entry["state"], light, detail]
    return [text.replace("\n", r"\n") for text in columns]


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for *columns, detail in rows:
        yield "  ".join([*map(set_cell_size, columns, widths), detail]).rstrip()


def _queue_commands(entries: list[Entry]) -> Iterator[str]:
    """The terminal that printed them when the queue stopped may be long gone."""
    stopped = (entry["resume"] for entry in entries if entry["state"] == "waiting" and entry["resume"])
    for command in dict.fromkeys(stopped):
        yield f"\nA queue has stopped. To finish it:\n  {command}"


def _has_a_later_copy(entry: Entry) -> bool:
    """Returns whether the session went on in its spare file, or in the rescue folder."""
    latest = entry.get("latest_file")
    return latest is not None and Path(latest) != Path(entry["session"]).absolute()
