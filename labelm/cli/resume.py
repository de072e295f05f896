"""`resume`: the rest of a session, or of its queue."""

from typing import Annotated

import typer

from labelm import lifecycle
from labelm.cli.live import LiveView
from labelm.cli.notify import Notifier
from labelm.cli.options import AcceptDrift, Json, Notify, SessionFile, Set
from labelm.cli.queues import following, show_costs
from labelm.cli.results import offering_new_addresses
from labelm.lifecycle.stored_queue import SUFFIX


def command(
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
    notifier = Notifier(notify or ())
    changes = overrides or ()
    with following(session.stem, notifier, as_json) as done, offering_new_addresses():
        if queue or skip or session.suffix == SUFFIX:
            lifecycle.resume_queue(
                session, changes, LiveView(), done, accept_drift=accept_drift, skip=skip, planned=show_costs
            )
        else:
            lifecycle.resume(session, changes, LiveView(), done, accept_drift=accept_drift)
