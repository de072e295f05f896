"""Finishing a stored queue: the session that stopped, and then the runs that waited behind it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from labelm.acquisition import Observer
from labelm.config import BenchConfig, Config, override, parse_overrides
from labelm.config.code import CODE_KEYS
from labelm.config.drivers import addresses
from labelm.config.loading import LEVEL, Document, dotted
from labelm.errors import InputError
from labelm.folders import refuse_unwritable
from labelm.lifecycle.connection import connecting
from labelm.lifecycle.planning import Plan, plan_config
from labelm.lifecycle.power_limit import LIMIT
from labelm.lifecycle.queue import check_before_running, rows_fingerprint, run_in_turn
from labelm.lifecycle.resume import bench_now, changed_bench, finish_session, resume
from labelm.lifecycle.stored_queue import SUFFIX, StoredQueue, queue_of
from labelm.lifecycle.trust import code_as_named, named_access, refuse_untrusted_bench, refuse_untrusted_code
from labelm.results import Summary
from labelm.safety.interrupts import stop_on_signals
from labelm.safety.locks import session_lock
from labelm.session import Session, restore_newest

_ABSENT = object()


@stop_on_signals()
def resume_queue(
    path: Path,
    overrides: Sequence[str],
    observer: Observer,
    done: Callable[[Summary], None],
    *,
    accept_drift: bool = False,
    skip: bool = False,
    planned: Callable[[list[Plan], bool], None] = lambda plans, dry_run: None,
) -> None:
    """Finishes the stopped session of a queue, and runs those that wait behind it.

    `path` is any session of the queue, or its file. With `skip`, the stopped session is left as it is.
    `planned` is told the waiting runs, and whether they are dry, once all are checked and before any starts.
    """
    queue = queue_of(path.absolute())
    if not queue:
        if not skip:
            resume(path, overrides, observer, done, accept_drift=accept_drift)
        observer.warn(f"No run waits behind it: its folder holds no {SUFFIX} file that names it.")
        return
    with session_lock(queue.path):
        queue = StoredQueue.read(queue.path)
        for mark in queue.marks.values():  # a session may have been finished in the rescue folder
            restore_newest(queue.session_of(mark))
        latest = queue.latest
        dry_run = queue.heading.dry_run
        changes = {key: value for key, value in parse_overrides(overrides).items() if key not in CODE_KEYS}
        typed = [each for text in overrides for each in parse_overrides([text]).items()]
        named = [(key, str(name)) for key, name in typed if key in CODE_KEYS]
        session = Session.read(queue.session_of(latest)) if latest else None
        plans = _waiting_plans(queue, session, changes, named, observer.warn)
        check_before_running(plans.values(), dry_run=dry_run)
        refuse_unwritable("--queue", queue.path.parent)
        if not plans:
            observer.warn(f"No run waits in {queue.path}.")
        planned(list(plans.values()), dry_run)
        with queue.keeping_why_it_stops(), connecting(observer) as connection:
            for run, stopped in _stopped(queue, path):
                if not skip:
                    its = changes | code_as_named(stopped.config, named)
                    summary = finish_session(stopped.path, its, connection, accept_drift)
                    done(summary if plans else connection.end_after(summary))
                queue.mark(run, stopped.path, connection.relay.warn, is_over=True)
            run_in_turn(plans, queue.path.parent, queue, connection, done, dry_run=dry_run)
        queue.remove_if_over()


def _stopped(queue: StoredQueue, asked: Path) -> Iterator[tuple[int, Session]]:
    """Yields the session that the queue stopped at, and one that was skipped if the user names it."""
    for mark in list(queue.marks.values()):
        if queue.is_there(mark) and (not mark.is_over or mark.session == asked.name):
            session = Session.read(queue.session_of(mark))
            if not mark.is_over or session.state != "complete":
                yield mark.run, session


def _waiting_plans(
    queue: StoredQueue,
    session: Session | None,
    changes: dict[str, object],
    named: list[tuple[str, str]],
    warn: Callable[[str], None],
) -> dict[int, Plan]:
    """Returns the plan of each waiting run. Those on the stopped `session`'s bench follow its changes."""
    recipes = queue.recipes
    waiting = queue.waiting
    if not waiting:
        return {}
    first = recipes[queue.latest.run if queue.latest else waiting[0]].as_queued
    before = first.bench
    now = bench_now(session, changes) if session else changed_bench(first, changes, queue.path)
    queued = [_dump(each.config.bench) for each in recipes if _share_a_unit(each.config.bench, before)]
    wanted = dotted({"bench": _dump(now)})
    carried = dotted({"bench": _carried(_dump(before), _dump(now), queued)})
    kept = [key for key in wanted if carried.get(key) != wanted[key] and key != LIMIT]
    if kept:
        warn(f"The waiting runs keep their own {', '.join(kept)}, in which they differ.")
    plans = {}
    for run in waiting:
        config = recipes[run].as_queued
        try:
            code = code_as_named(config, named)
            refuse_untrusted_code(config, "its config", code)
            config = override(config, code)
            if _share_a_unit(config.bench, before):
                config = _moved(config, before, now, queued, changes)
            if not queue.heading.dry_run:
                refuse_untrusted_bench(config.bench, "its config", named_access(now, changes))
            plans[run] = _plan_with_rows(config, recipes[run].rows, session)
        except InputError as error:
            raise InputError(f"{queue.path}, {config.name}: {error}") from error
    return plans


def _plan_with_rows(config: Config, rows: str | None, session: Session | None) -> Plan:
    """Returns the plan for the rows with this fingerprint. If the session has them, no table is read."""
    has_them = session and rows and (rows, config.task) == (rows_fingerprint(session), session.config.task)
    plan = plan_config(config, task=session.task if session and has_them else None)
    if rows_fingerprint(plan.rehearsed) != rows:
        raise InputError(
            f"{config.task.file or config.task.dataset} has other rows than when the run was queued. "
            "Put the old table back, or start the run anew with `labelm run`."
        )
    return plan


def _share_a_unit(one: BenchConfig, other: BenchConfig) -> bool:
    if not one.is_real:
        return not other.is_real
    roles = one.blocks.keys() & other.blocks.keys()
    return any(addresses(one, role) & addresses(other, role) for role in roles)


def _moved(
    config: Config, before: BenchConfig, now: BenchConfig, queued: list[Document], changes: dict[str, object]
) -> Config:
    """Returns a waiting run's config, on the bench that the user's `changes` have made of `before`."""
    own = config.bench
    bench = _carried(_dump(own), _dump(now), queued)
    its = {"bench": bench, LEVEL: bench["rf"]["power_dbm"]}
    if bench != _dump(own) and len({each["rf"]["power_dbm"] for each in queued}) > 1:
        its |= now.model_level
    if now.rf.max_power_dbm != before.rf.max_power_dbm or LIMIT in changes:
        limits_dbm = now.rf.max_power_dbm, bench["rf"]["max_power_dbm"]
        its[LIMIT] = min((each for each in limits_dbm if each is not None), default=None)
    moved = override(config, its)
    origin = now.origin if "bench" in changes or own.origin.file == before.origin.file else own.origin
    return moved.model_copy(update={"bench": moved.bench.with_origin(origin)})


def _carried(own: Any, now: Any, queued: list[Any]) -> Any:
    """Returns a block or a value as it is `now`. What the `queued` runs differ in stays a run's `own`."""
    if all(each == own for each in queued):
        return now
    if not (isinstance(own, dict) and isinstance(now, dict)):
        return own
    carried = {}
    for key in own | now:
        theirs = [each.get(key, _ABSENT) for each in queued if isinstance(each, dict)]
        carried[key] = _carried(own.get(key, _ABSENT), now.get(key, _ABSENT), theirs)
    return {key: value for key, value in carried.items() if value is not _ABSENT}


def _dump(bench: BenchConfig) -> Document:
    return bench.model_dump(mode="json")
