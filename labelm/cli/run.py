"""`run`, `resume` and `replay`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labelm.cli.options import RUNS, AcceptDrift, DryRun, Json, Out, Over, SessionFile, Set
from labelm.errors import LabelmError

if TYPE_CHECKING:
    from labelm.lifecycle import Summary
    from labelm.session import Session

Notify = Annotated[
    list[str] | None,
    typer.Option(
        "--notify", metavar="URL", help="Send a message to this Apprise address at the end, or at a stop."
    ),
]


def run(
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
    from labelm.cli.live import LiveView
    from labelm.cli.notify import Notifier
    from labelm.cli.queues import following, show_costs
    from labelm.lifecycle import plan_files, run_queue

    notifier = Notifier(notify or ())
    plans = plan_files(configs, overrides or (), over or ())
    show_costs(plans, dry_run)
    with following(", ".join(path.stem for path in configs), notifier, as_json) as done:
        run_queue(plans, out, LiveView(), done, dry_run=dry_run)


def resume(
    session: SessionFile,
    queue: Annotated[bool, typer.Option("--queue", help="Also start the runs that wait behind it.")] = False,
    skip: Annotated[
        bool, typer.Option("--skip", help="Leave the stopped session as it is, and start those that wait.")
    ] = False,
    overrides: Set = None,
    accept_drift: AcceptDrift = False,
    notify: Notify = None,
    as_json: Json = False,
) -> None:
    """Finish an interrupted session, in the same file.

    If an instrument has a new address, give it with --set, or name a bench file with --set bench=FILE.
    """
    from labelm import lifecycle
    from labelm.cli.live import LiveView
    from labelm.cli.notify import Notifier
    from labelm.cli.queues import following, show_costs
    from labelm.cli.results import offering_new_addresses
    from labelm.lifecycle.stored_queue import SUFFIX

    notifier = Notifier(notify or ())
    changes = overrides or ()
    with following(session.stem, notifier, as_json) as done, offering_new_addresses():
        if queue or skip or session.suffix == SUFFIX:
            lifecycle.resume_queue(
                session, changes, LiveView(), done, accept_drift=accept_drift, skip=skip, planned=show_costs
            )
        else:
            lifecycle.resume(session, changes, LiveView(), done, accept_drift=accept_drift)


def replay(
    session: SessionFile,
    overrides: Set = None,
    over: Over = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the replay as a new session.")] = None,
    as_json: Json = False,
) -> None:
    """Run a session again from its recorded readings.

    Says whether the stored results came out again. With --set, analyses the readings anew. With --over,
    does so at each point, and draws the curve.
    """
    from labelm import lifecycle
    from labelm.cli.results import finish, show_summary
    from labelm.cli.terminal import say
    from labelm.session import Session

    if over:
        _replay_over(session, overrides or [], over, out, as_json)
        return
    summary = lifecycle.replay(Session.read(session), overrides or (), out)
    if out:
        finish(summary, as_json)
    else:
        show_summary(summary, as_json)
    if summary["older_release"]:
        if not as_json:
            _show_older_release(summary)
        return
    if summary["differences"]:
        raise LabelmError(
            f"The stored results did NOT come out again. These differ: {', '.join(summary['differences'])}."
        )
    if as_json:
        return
    if summary["reproduced"]:
        say("The stored results came out again.")
    elif overrides:
        say("Analysed anew: nothing to compare with.")
    else:
        say("The session holds no results yet: nothing to compare with.")


def _show_older_release(summary: "Summary") -> None:
    from labelm.cli.results import show_figures
    from labelm.cli.terminal import say

    older = summary["older_release"]
    say(f"\nThat is today's analysis. labelm {older['version']} stored other results:", "bold")
    show_figures(older)
    say(f"These differ: {', '.join(summary['differences'])}.")
    if not older["has_checksums"]:
        say("The file has no checksums, so damage to it cannot be ruled out.")


def _replay_over(path: Path, overrides: list[str], over: list[str], out: Path | None, as_json: bool) -> None:
    from labelm import lifecycle
    from labelm.cli.results import show_summary
    from labelm.cli.terminal import nearby, say, stderr, stdout
    from labelm.reports.report import report_replays

    def shown() -> "Iterator[tuple[Session, Summary]]":
        for session, summary in lifecycle.replay_over(path, overrides, over, out):
            show_summary(summary, as_json)
            yield session, summary

    report = report_replays(path, shown(), out)
    say(f"\nReport: {nearby(report.path)}", to=stderr if as_json else stdout)
