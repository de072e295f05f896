"""`run`: experiments, one after another."""

from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.live import LiveView
from labelm.cli.notify import Notifier
from labelm.cli.options import RUNS, DryRun, Json, Notify, Out, Over, Set
from labelm.cli.queues import following, show_costs
from labelm.lifecycle import plan_files, run_queue


def command(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="Config files, run in turn.")],
    dry_run: DryRun = False,
    overrides: Set = None,
    over: Over = None,
    out: Out = RUNS,
    notify: Notify = None,
    as_json: Json = False,
) -> None:
    """Run experiments, each into a new session file.

    All configs are checked before the first starts, and the RF stays on between them.
    """
    notifier = Notifier(notify or ())
    plans = plan_files(configs, overrides or (), over or ())
    show_costs(plans, dry_run)
    with following(", ".join(path.stem for path in configs), notifier, as_json) as done:
        run_queue(plans, out, LiveView(), done, dry_run=dry_run)
