"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

RUNS = Path("runs")

ConfigFile = Annotated[Path, Argument(metavar="CONFIG", help="A config file.")]
BenchFile = Annotated[Path, Argument(metavar="CONFIG", help="A config, or a bench file.")]
SessionFile = Annotated[Path, Argument(metavar="SESSION", help="A session's .h5 file.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, such as training.ridge=1e-6. Repeatable."),
]
Over = Annotated[
    list[str] | None,
    Option("--over", metavar="KEY=VALUES", help="Sweep a setting over 1,2,3 or FROM:TO:POINTS. Repeatable."),
]
Out = Annotated[Path, Option("--out", metavar="DIR", help="Where new files go.")]
Json = Annotated[
    bool, Option("--json", help="Print one JSON object a line; progress goes to standard error.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Simulate the instruments, and open no connection.")]
AcceptDrift = Annotated[
    bool, Option("--accept-drift", help="Go on even if the comb is not the one trained on.")
]
Notify = Annotated[
    list[str] | None,
    Option(
        "--notify", metavar="URL", help="Send a message to this Apprise address at the end, or at a stop."
    ),
]
Jobs = Annotated[int | None, Option(min=1, help="How many cores to use. Default: all.")]
