"""`predict`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.live import LiveView
from labelm.cli.options import RUNS, AcceptDrift, DryRun, Json, Out, SessionFile, Set
from labelm.cli.results import finish, offering_new_addresses, offering_resume
from labelm.lifecycle import plan_new_rows, run_queue


class Mode(StrEnum):
    """The readouts that `predict --mode` takes."""

    optical = "optical"
    digital = "digital"


def command(
    session: SessionFile,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="New rows, with the features trained on.")],
    mode: Annotated[
        list[Mode] | None,
        typer.Option(help="The readout. Default: optical, if the session had it. Repeatable."),
    ] = None,
    dry_run: DryRun = False,
    accept_drift: AcceptDrift = False,
    overrides: Set = None,
    out: Out = RUNS,
    as_json: Json = False,
) -> None:
    """Apply a session's trained weights to new rows.

    Runs on the bench that the session names, unless --dry-run or --set bench=FILE says otherwise.
    """
    modes = [f"readout.modes={','.join(mode)}"] if mode else []
    plan = plan_new_rows(session, table, [*(overrides or ()), *modes], dry_run=dry_run)
    with offering_resume(as_json), offering_new_addresses():
        done = partial(finish, as_json=as_json)
        run_queue([plan], out, LiveView(), done, dry_run=dry_run, accept_drift=accept_drift)
