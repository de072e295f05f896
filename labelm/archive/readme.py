"""The archive's README: what it holds, how to replay it, the methods, and each table's columns."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from labelm.archive.columns import TABLES, explained

_MOST_LISTED_COLUMNS = 12


@dataclass(frozen=True)
class Member:
    """What the README says of one session or scan."""

    stem: str
    kind: str
    simulated: bool
    methods: Sequence[tuple[str, str]]
    """Each fact's name, and its value."""
    software: dict[str, str]
    replay_options: Sequence[str] | None = None
    """What `labelm replay` needs beside the file, or None if there is nothing to replay."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    """By table."""
    reading_unit: str = ""


def readme(members: Sequence[Member], code_files: Sequence[str], warnings: Sequence[str]) -> str:
    """Returns the README, in Markdown."""
    blocks = [
        "# Data of a photonic extreme learning machine",
        _what_is_simulated(members),
        *_contents(code_files),
    ]
    blocks += [*_replay(members, has_code=bool(code_files)), *(f"Note: {_plain(each)}" for each in warnings)]
    blocks.append("## Methods")
    for member in members:
        facts = [(_plain(name), _plain(value)) for name, value in member.methods]
        blocks += [f"### {_plain(member.stem)} ({member.kind})", _table(("Fact", "Value"), facts)]
    return "\n\n".join([*blocks, *_columns(members)]) + "\n"


def _what_is_simulated(members: Sequence[Member]) -> str:
    simulated = sum(member.simulated for member in members)
    if simulated == len(members):
        return "**All of this is SIMULATED. No real light was measured.**"
    some = f"**SIMULATED: {simulated} of these {len(members)} files.** " if simulated else ""
    return f"{some}The methods below say where each one's readings come from."


def _contents(code_files: Sequence[str]) -> list[str]:
    rows = [
        ("`sessions/`", "one HDF5 file for each run, with its data, settings, raw readings and results"),
        ("`tables/`", "the same as CSV files, in a folder for each run"),
        ("`configs/`", "each run's settings, with every default filled in"),
        ("`requirements.txt`", "the versions of the packages"),
        *((f"`{_plain(file)}`", "the authors' own code") for file in code_files),
    ]
    return [
        _table(("Path", "Content"), rows),
        "Of the bench's settings, these files hold the physics and the instruments' identities. They hold no "
        "driver's options or messages, no addresses and no folders. The readings are unchanged. "
        "A table that a config names is not included. The rows that were used of it are in the session.",
    ]


def _replay(members: Sequence[Member], *, has_code: bool) -> list[str]:
    commands = [
        shlex.join(["labelm", "replay", f"sessions/{member.stem}.h5", *member.replay_options])
        for member in members
        if member.replay_options is not None
    ]
    pythons = ", ".join(sorted({member.software.get("python", "3") for member in members}))
    blocks = [
        "## Replay",
        f"This archive was written by labelm {version('labelm')}, and the runs used Python {pythons}. "
        "labelm is not on PyPI. Get its source, unpack this archive, and run these in the archive's folder. "
        "A replay needs no instrument. It analyses the raw readings again, and says whether the stored "
        "results come out.",
        "\n".join(["```console", "pip install -r requirements.txt PATH/TO/labelm", *commands, "```"]),
        "`labelm report sessions/NAME.h5` draws the figures.",
    ]
    return [*blocks, "A replay runs the authors' own code. Read it first."] if has_code else blocks


def _columns(members: Sequence[Member]) -> list[str]:
    blocks = [
        "## Columns",
        "The CSV files are UTF-8, with commas and decimal points. An empty cell has no value. "
        "Text that a spreadsheet would run as a formula has an apostrophe before it.",
    ]
    units = " or ".join(sorted({member.reading_unit for member in members if member.reading_unit}))
    for table in dict.fromkeys(table for member in members for table in member.columns):
        columns = dict.fromkeys(column for member in members for column in member.columns.get(table, ()))
        rows = [(_listed(names), meaning) for meaning, names in explained(table, columns, units).items()]
        about = f": {TABLES[table]}" if table in TABLES else ""
        blocks += [f"### {table}.csv{about}", _table(("Column", "Meaning"), rows)]
    return blocks


def _listed(columns: list[str]) -> str:
    names = ["`" + re.sub(r"[`|\s]", " ", column) + "`" for column in columns]
    return ", ".join(names) if len(names) <= _MOST_LISTED_COLUMNS else f"{names[0]} … {names[-1]}"


def _table(header: tuple[str, str], rows: Sequence[tuple[str, str]]) -> str:
    return "\n".join(f"| {first} | {second} |" for first, second in [header, ("---", "---"), *rows])


def _plain(text: str) -> str:
    """A user's text must not become markup on a repository's page."""
    return re.sub(r"([\\`*<|]|\](?=\())", r"\\\1", " ".join(text.split()))
