"""Running plans into new sessions, one after the other. A single run is a queue of one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np

from labelm.acquisition import Observer
from labelm.config import make_drivers
from labelm.config.importing import loading_drivers
from labelm.errors import InputError, LabelmError
from labelm.folders import refuse_another_disk, refuse_unwritable, rescue_folder
from labelm.lifecycle.connection import Connection, connecting
from labelm.lifecycle.planning import Plan
from labelm.lifecycle.sitting import sit
from labelm.lifecycle.stored_queue import SUFFIX, Recipe, Run, StoredQueue
from labelm.lifecycle.trust import remember
from labelm.machine.problem import fingerprint
from labelm.results import Summary
from labelm.safety.interrupts import stop_on_signals
from labelm.safety.locks import session_lock
from labelm.session import Session, free_path, layout

_MOST_NAMED = 10


@stop_on_signals()
def run_queue(
    plans: Sequence[Plan],
    out: Path,
    observer: Observer,
    done: Callable[[Summary], None],
    *,
    dry_run: bool = False,
    accept_drift: bool = False,
) -> None:
    """Runs each plan into a new session in `out`, and gives its summary to `done`.

    Several plans are stored there as a queue, until the last is done.
    """
    check_before_running(plans, dry_run=dry_run)
    refuse_unwritable("--out", out)
    out = out.absolute()
    with _stored(plans, out, dry_run) as queue, connecting(observer) as connection:
        numbered = dict(enumerate(plans))
        run_in_turn(numbered, out, queue, connection, done, dry_run=dry_run, accept_drift=accept_drift)


def check_before_running(plans: Iterable[Plan], *, dry_run: bool) -> None:
    """Refuses any plan that the bench must not or cannot run, before the first one starts."""
    left_behind: set[tuple[str, str]] = set()
    for plan in plans:
        plan.within_limit_now(lambda text: None, dry_run=dry_run)  # the run says so when it starts
        if plan.config.bench.is_real and not dry_run:
            if plan.refusal_of_a_real_run:
                raise InputError(f"{plan.config.name}: {plan.refusal_of_a_real_run} Nothing was sent.")
            _refuse_inherited_values(plan, left_behind)
            left_behind |= _values_set_by(plan)
            with loading_drivers(plan.config.bench):
                make_drivers(plan.config.bench)
            remember(plan.config.bench)


def _values_set_by(plan: Plan) -> set[tuple[str, str]]:
    """Returns each further instrument and member that the run sets."""
    blocks = plan.config.bench.instruments
    at_start = {(instrument, name) for instrument, block in blocks.items() for name in block.set_at_start}
    calls = [call for _, call in plan.rehearsed.log.calls]
    return at_start | {(call.instrument, call.name) for call in calls if call.action == "set"}


def _refuse_inherited_values(plan: Plan, left_behind: set[tuple[str, str]]) -> None:
    blocks = plan.config.bench.instruments
    for instrument, name in sorted(left_behind):
        if instrument in blocks and name not in blocks[instrument].set_at_start:
            raise InputError(
                f"{plan.config.name} would start with {instrument}.{name} as an earlier run leaves it. "
                f"Add {name} to instruments.{instrument}.set_at_start. Nothing was sent."
            )


def run_in_turn(
    plans: Mapping[int, Plan],
    out: Path,
    queue: StoredQueue | None,
    connection: Connection,
    done: Callable[[Summary], None],
    *,
    dry_run: bool,
    accept_drift: bool = False,
) -> None:
    """Runs the plans over one connection. They are numbered by their place in the queue."""
    waiting = [plan.config.name for plan in plans.values()]
    relay = connection.relay

    def mark(number: int, session: Path, *, is_over: bool = False) -> None:
        if queue:
            queue.mark(number, session, relay.warn, is_over=is_over)

    def mark_stop(number: int, session: Session) -> None:
        """The session may have been rescued, and the queue must then be found beside it."""
        if session.path.parent != out.resolve() and session.path.parent != out:
            mark(number, session.path)

    def create(number: int, session: Session, file: ExitStack) -> None:
        """Once a queue is under way, a folder that has dropped out does not end it."""
        create_in = partial(session.created_in, name=session.config.name, chosen=partial(mark, number))
        try:
            if queue:
                refuse_another_disk(out, queue.disk)
            file.enter_context(create_in(out))
        except (OSError, LabelmError) as error:
            why = f"{out} cannot be written ({error.strerror})." if isinstance(error, OSError) else str(error)
            if not queue or len(waiting) == len(plans):
                raise LabelmError(why) from error
            try:
                file.enter_context(create_in(rescue_folder()))
            except (OSError, LabelmError):
                raise LabelmError(f"{why} Nor can {rescue_folder()}.") from error
            relay.warn(f"{why} This run goes into {session.path}.")

    try:
        for number, planned in plans.items():
            plan = planned.within_limit_now(relay.warn, dry_run=dry_run)
            bench = plan.config.bench
            units = connection.to(bench, on_twins=dry_run or not bench.is_real, seed=plan.config.seed)
            units.check_suits(bench)
            session = plan.new_session(dry_run=dry_run)
            if units.is_emulated:
                session.mark_emulated()
                bench = session.config.bench
            with ExitStack() as stop, ExitStack() as file:
                create(number, session, file)
                stop.callback(mark_stop, number, session)
                del waiting[0]
                summary = sit(plan.procedure, session, file, units, bench, relay, accept_drift, plan.code)
                stop.pop_all()
            done(summary if waiting else connection.end_after(summary))
            mark(number, session.path, is_over=True)
    finally:
        if 0 < len(waiting) < len(plans):
            more = f" and {len(waiting) - _MOST_NAMED} more" if len(waiting) > _MOST_NAMED else ""
            relay.warn(f"Not started: {', '.join(waiting[:_MOST_NAMED])}{more}.")


def rows_fingerprint(session: Session) -> str | None:
    """Returns a short text that changes with the session's rows, or None if it has no task."""
    if layout.TASK not in session:
        return None
    return fingerprint(np.column_stack([session.task.features, session.task.target]))


@contextmanager
def _stored(plans: Sequence[Plan], out: Path, dry_run: bool) -> Iterator[StoredQueue | None]:
    if len(plans) < 2:
        yield None
        return
    runs = []
    recipes = []
    for plan in plans:
        config = plan.config
        is_simulated = dry_run or config.bench.emulated or not config.bench.is_real
        runs.append(Run(config.name, plan.cost.settles, plan.cost.bench_seconds, is_simulated))
        recipes.append(Recipe(config, rows_fingerprint(plan.rehearsed), config.bench.origin.file_name))
    queue = StoredQueue.new(free_path(out, runs[0].name, SUFFIX), runs, recipes, dry_run=dry_run)
    with session_lock(queue.path):
        if queue.path.exists():
            raise LabelmError(f"{queue.path} has just been made by another process. Start again.")
        queue.write()
        try:
            with queue.keeping_why_it_stops():
                yield queue
        finally:
            if len(queue.waiting) == len(runs):  # nothing began, so the same command starts it all again
                with suppress(OSError):
                    queue.path.unlink()
