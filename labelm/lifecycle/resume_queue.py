"""Finishing a stored queue: the session that stopped, and then the runs that waited behind it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from labelm.acquisition import Observer
from labelm.config import BenchConfig, Config, override, parse_overrides
from labelm.config.code import CODE_KEYS
from labelm.config.drivers import addresses
from labelm.errors import InputError
from labelm.lifecycle.connection import connecting
from labelm.lifecycle.files import refuse_unwritable
from labelm.lifecycle.planning import Plan, plan_config
from labelm.lifecycle.power_limit import LIMIT, overruling_its_file
from labelm.lifecycle.queue import check_before_running, rows_fingerprint, run_in_turn
from labelm.lifecycle.resume import bench_now, finish_session, resume
from labelm.lifecycle.stored_queue import SUFFIX, StoredQueue, queue_of
from labelm.lifecycle.trust import (
    code_as_named,
    named_access,
    refuse_untrusted_bench,
    refuse_untrusted_code,
)
from labelm.results import Summary
from labelm.safety.interrupts import stop_on_signals
from labelm.safety.locks import session_lock
from labelm.session import Session, flatten, restore_newest

_LEVEL = "bench.rf.power_dbm"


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
                    its = code_as_named(stopped.config, named)
                    finish_session(
                        stopped.path,
                        changes | its,
                        connection,
                        done,
                        accept_drift=accept_drift,
                        is_last=not plans,
                    )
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
    recipes = queue.recipes
    configs = queue.configs
    waiting = queue.waiting
    if not waiting:
        return {}
    before = configs[queue.latest.run if queue.latest else waiting[0]]
    now = bench_now(session, changes) if session else _first_bench(queue, before, changes)
    alike = {run: each.bench for run, each in enumerate(configs) if _share_a_unit(each.bench, before.bench)}
    carried = _carried_changes(before.bench, now, list(alike.values()), warn)
    plans = {}
    stored_rows = session and rows_fingerprint(session)
    for run in waiting:
        config = configs[run]
        rows = recipes[run].rows
        try:
            its = _without_old_options(config.bench, before.bench, now) | carried if run in alike else {}
            limits = [now.rf.max_power_dbm, config.bench.rf.max_power_dbm]
            if run in alike and (limits[0] != before.bench.rf.max_power_dbm or LIMIT in changes):
                its.setdefault(LIMIT, min((each for each in limits if each is not None), default=None))
            code = code_as_named(config, named)
            refuse_untrusted_code(config, "its config", code)
            config = override(config, its | code)
            if run in alike and ("bench" in changes or config.bench.origin.file == before.bench.origin.file):
                config = config.model_copy(update={"bench": config.bench.with_origin(now.origin)})
            if not queue.heading.dry_run:
                refuse_untrusted_bench(config.bench, "its config", named_access(now, changes))
            is_stored = session and rows and (rows, config.task) == (stored_rows, session.config.task)
            plans[run] = plan_config(config, task=session.task if session and is_stored else None)
            if rows_fingerprint(plans[run].rehearsed) != rows:
                raise InputError(
                    f"{config.task.file or config.task.dataset} has other rows than when the run was queued. "
                    "Put the old table back, or start the run anew with `labelm run`."
                )
        except InputError as error:
            raise InputError(f"{queue.path}, {config.name}: {error}") from error
    return plans


def _first_bench(queue: StoredQueue, config: Config, changes: dict[str, object]) -> BenchConfig:
    others = [key for key in changes if key.partition(".")[0] != "bench"]
    if others:
        raise InputError(f"--set: {others[0]} cannot change: a queued run keeps its settings.")
    bench = override(config, changes).bench
    if bench.is_real != config.bench.is_real:
        raise InputError(f"{queue.path}: cannot move between a real bench and a simulated one.")
    return overruling_its_file(bench) if LIMIT in changes else bench


def _share_a_unit(one: BenchConfig, other: BenchConfig) -> bool:
    if not one.is_real:
        return not other.is_real
    roles = one.blocks.keys() & other.blocks.keys()
    return any(addresses(one, role) & addresses(other, role) for role in roles)


def _carried_changes(
    before: BenchConfig, now: BenchConfig, queued: list[BenchConfig], warn: Callable[[str], None]
) -> dict[str, object]:
    """Returns what has changed on the bench since the queue was made, except what its runs sweep."""
    old = _settings(before)
    new = _settings(now)
    others = [_settings(bench) for bench in queued]
    swept = {key for each in others for key in each.keys() | old.keys() if each.get(key) != old.get(key)}
    changed = {key: new.get(key) for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    kept = sorted(changed.keys() & swept - {LIMIT})
    if kept:
        warn(f"The waiting runs keep their own {', '.join(kept)}, in which they differ.")
    gone = {f"bench.{role}.{name}" for role in now.blocks for name in _old_options(role, before, now)}
    carried = {key: value for key, value in changed.items() if key not in swept | gone}
    return carried | (now.model_level if carried and _LEVEL in swept else {})


def _old_options(role: str, before: BenchConfig, now: BenchConfig) -> set[str]:
    if role not in before.blocks or role not in now.blocks:
        return set()
    return before.blocks[role].options.keys() - now.blocks[role].options.keys()


def _without_old_options(bench: BenchConfig, before: BenchConfig, now: BenchConfig) -> dict[str, object]:
    """Another driver takes other options."""
    return {
        f"bench.{role}": instrument.model_dump(mode="json", exclude=_old_options(role, before, now))
        for role, instrument in bench.blocks.items()
    }


def _settings(bench: BenchConfig) -> dict[str, object]:
    flat = flatten("bench", bench.model_dump(mode="json"))
    return {path.replace("/", "."): value for path, value in flat.items()}
