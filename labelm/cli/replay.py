"""`replay`: a session again, from its readings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from labelm import lifecycle
from labelm.cli.options import Json, Over, SessionFile, Set
from labelm.cli.results import finish, show_figures, show_summary
from labelm.cli.terminal import nearby, say, stderr, stdout
from labelm.errors import LabelmError
from labelm.reports.report import report_replays
from labelm.results import OlderRelease, Summary
from labelm.session import Session


def command(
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
    if over:
        _replay_over(session, overrides or [], over, out, as_json)
        return
    summary = lifecycle.replay(Session.read(session), overrides or (), out)
    if out:
        finish(summary, as_json)
    else:
        show_summary(summary, as_json)
    if summary.older_release:
        if not as_json:
            _show_older_release(summary.older_release, summary.differences or ())
        return
    if summary.differences:
        raise LabelmError(
            f"The stored results did NOT come out again. These differ: {', '.join(summary.differences)}."
        )
    if as_json:
        return
    if summary.reproduced:
        say("The stored results came out again.")
    elif overrides:
        say("Analysed anew: nothing to compare with.")
    else:
        say("The session holds no results yet: nothing to compare with.")


def _show_older_release(older: OlderRelease, differences: tuple[str, ...]) -> None:
    say(f"\nThat is today's analysis. labelm {older.version} stored other results:", "bold")
    show_figures(older)
    say(f"These differ: {', '.join(differences)}.")
    if not older.has_checksums:
        say("The file has no checksums, so damage to it cannot be ruled out.")


def _replay_over(path: Path, overrides: list[str], over: list[str], out: Path | None, as_json: bool) -> None:
    def shown() -> Iterator[tuple[Session, Summary]]:
        for session, summary in lifecycle.replay_over(path, overrides, over, out):
            show_summary(summary, as_json)
            yield session, summary

    report = report_replays(path, shown(), out)
    say(f"\nReport: {nearby(report.path)}", to=stderr if as_json else stdout)
