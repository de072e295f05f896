"""`analyse`."""

from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.options import RUNS, Json, Out, Set
from labelm.cli.results import finish
from labelm.config import load_analysis
from labelm.lifecycle import analyse


def command(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A config with task.hidden.")],
    overrides: Set = None,
    out: Out = RUNS,
    as_json: Json = False,
) -> None:
    """Score a hidden layer that was recorded with other software.

    It needs no bench, and leaves a session and a report. For more: labelm manual analyse
    """
    finish(analyse(load_analysis(config, overrides or ()), out), as_json)
