"""`run`, `resume` and `replay`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.options import RUNS, AcceptDrift, DryRun, Json, Out, Over, SessionFile, Set
from labelm.errors import LabelmError


def run(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="Config files, run in turn.")],
    dry_run: DryRun = False,
    overrides: Set = None,
    over: Over = None,
    out: Out = RUNS,
    as_json: Json = False,
) -> None:
    """Run experiments, each into a new session file.

    All configs are checked before the first starts, and the RF stays on between them.
    """
    from labelm.cli.live import LiveView
    from labelm.cli.results import finish, offering_resume
    from labelm.cli.terminal import say, stderr
    from labelm.lifecycle import plan_files, run_queue
    from labelm.wording import bench_time_text

    plans = plan_files(configs, overrides or (), over or ())
    for plan in plans:
        if plan.config.bench.is_real and not dry_run:  # now, while stopping costs nothing
            time = bench_time_text(plan.cost.bench_seconds, plan.cost.includes_uploads)
            say(f"{plan.config.name}: {plan.cost.settles} settles, about {time}", to=stderr)
            for note in plan.notes:
                say(f"Note: {note}", to=stderr)
    with offering_resume(as_json):
        run_queue(plans, out, LiveView(), partial(finish, as_json=as_json), dry_run=dry_run)


def resume(
    session: SessionFile, overrides: Set = None, accept_drift: AcceptDrift = False, as_json: Json = False
) -> None:
    """Finish an interrupted session, in the same file.

    If an instrument has a new address, give it with --set, or name a bench file with --set bench=FILE.
    """
    from labelm import lifecycle
    from labelm.cli.live import LiveView
    from labelm.cli.results import finish, offering_new_addresses, offering_resume

    with offering_resume(as_json), offering_new_addresses():
        done = partial(finish, as_json=as_json)
        lifecycle.resume(session, overrides or (), LiveView(), done, accept_drift=accept_drift)


def replay(
    session: SessionFile,
    overrides: Set = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the replay as a new session.")] = None,
    as_json: Json = False,
) -> None:
    """Run a session again from its recorded readings.

    Says whether the stored results came out again. With --set, analyses the readings anew.
    """
    from labelm import lifecycle
    from labelm.cli.results import finish, show_summary
    from labelm.cli.terminal import say
    from labelm.session import Session

    summary = lifecycle.replay(Session.read(session), overrides or (), out)
    (finish if out else show_summary)(summary, as_json)
    if summary["differences"]:
        raise LabelmError(
            f"The stored results did NOT come out again. These differ: {', '.join(summary['differences'])}."
        )
    if not as_json:
        nothing = "Analysed anew" if overrides else "The session holds no results yet"
        say(
            "The stored results came out again."
            if summary["reproduced"]
            else f"{nothing}: nothing to compare with."
        )
