"""A sitting is one run or one resume of a session. However it ends, the session is kept."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from typing import Any

from labelm.acquisition import Analysis, Instruments, Live, OtherSettingError, RefusalError, Relay, Runner
from labelm.config import BenchConfig, to_yaml
from labelm.config.own_modules import Sources
from labelm.errors import INTERRUPTED, LabelmError, Stop
from labelm.lifecycle.own_code import keeping_code
from labelm.lifecycle.summary import keep_results, outline, run_procedure
from labelm.procedures import Procedure
from labelm.results import Summary
from labelm.safety.interrupts import shielded
from labelm.session import Session, Slot, Status, layout, newest
from labelm.session.entries import RESUME
from labelm.session.safety import PENDING


class UnfinishedError(LabelmError):
    """A sitting ended early. Its session is valid, and can be resumed unless there is a `loss`."""

    def __init__(self, session: Session, cause: BaseException) -> None:
        if isinstance(cause, KeyboardInterrupt):
            super().__init__("Interrupted.", Stop.INTERRUPTED)
            self.exit_status = INTERRUPTED
        elif isinstance(cause, OSError):
            super().__init__(session.unwritable(cause), Stop.DISK)
        elif isinstance(cause, LabelmError):
            super().__init__(str(cause), cause.stop)
        else:
            super().__init__(f"Unexpected {type(cause).__name__}: {cause}")
        self.session = session
        self.has_readings = bool((session.log.steps["status"] == Status.GOOD).any())
        self.summary = outline(session, complete=False).changed(error=str(self), stopped_by=self.stop)

    @property
    def loss(self) -> str | None:
        """What to tell the user if the session is on no disk, so that there is nothing to resume."""
        is_kept = os.path.exists(newest(self.session.path))  # noqa: PTH110 (never raises)
        return None if is_kept else "THE SESSION IS LOST: no folder could be written."


@contextmanager
def sitting(
    session: Session,
    file: ExitStack,
    instruments: Instruments,
    config: BenchConfig,
    observer: Relay,
    accept_drift: bool = False,
) -> Iterator[Live]:
    """Yields the live bench for one sitting, and records in the session how that ends.

    `config` says how the instruments are driven. The procedure sees the session's own, in every sitting.
    Closes `file` before anything is said of the session, since closing may move it.
    """
    runner = Runner(instruments, config, session.log, observer)
    before = {slot: copy(session.find(slot)) for slot in (layout.STATE, layout.STOPPED_BY, layout.SAFETY)}

    def moved(why: str) -> None:
        instruments.record_safety_in(session.path)
        observer.warn(why)

    session.warn = moved
    instruments.record_safety_in(session.path)
    number = len(session.sittings)
    slot = layout.SITTING.of(number)
    no_sitting: dict[Slot[Any], object] = {slot: None, layout.CODE.of(number): None}
    is_new = number == 0
    is_trained = layout.BASELINE in session
    try:
        session.set_state("running")
        snapshot = json.dumps(instruments.snapshot(), default=str)
        bench_yaml = to_yaml(config.model_dump(mode="json"))
        record = layout.Sitting(bench_yaml, snapshot, len(session.log), bench_file=config.origin.file_name)
        session.put(
            {
                slot: record,
                layout.READING_UNIT: instruments.reading_unit,
                layout.SAFETY: PENDING if instruments.guardian else None,
            }
        )
        if not is_new:
            session.log.add_event(RESUME, "The run was resumed.", runner.time_s)
        live = Live(session, runner, accept_drift=accept_drift)
        observer.begin(live.progress)
        yield live
        session.set_state("complete")
        file.close()
    except (Exception, KeyboardInterrupt, SystemExit) as cause:
        with shielded():
            if isinstance(cause, RefusalError | OtherSettingError) and (is_trained or not is_new):
                with suppress(OSError), file:  # a bench that is refused leaves all as it was
                    session.put(before | (no_sitting if isinstance(cause, RefusalError) else {}))
                if is_new:
                    session.path.unlink(missing_ok=True)
                raise
            error = UnfinishedError(session, cause)
            with suppress(OSError), file:
                session.set_state(
                    "interrupted" if isinstance(cause, KeyboardInterrupt) else "failed", error.stop
                )
                session.log.add_event("stop", str(error), runner.time_s)
            error.summary = error.summary.changed(session=session.path)
        raise error from cause
    finally:
        observer.end()
    observer.catch_up()


def sit(
    procedure: Procedure,
    session: Session,
    file: ExitStack,
    instruments: Instruments,
    config: BenchConfig,
    observer: Relay,
    accept_drift: bool,
    code: Sources,
) -> Summary:
    """Runs the procedure in one sitting, and returns its summary.

    `code` has the user's files as they were planned or checked. The other arguments are those of `sitting`.
    """
    slot = layout.CODE.of(len(session.sittings))
    with (
        sitting(session, file, instruments, config, observer, accept_drift) as live,
        keeping_code(session, slot, procedure, code, observer.warn),
    ):
        analysis = Analysis()
        try:
            summary = run_procedure(procedure, live, analysis, complete=True)
        except BaseException:
            has_results = analysis.stored or analysis.scores or analysis.notes
            if procedure.is_users_code and has_results:  # looking at it will not run it
                with shielded(), suppress(OSError):
                    keep_results(analysis, live, complete=False)
            raise
    return summary.changed(session=session.path)
