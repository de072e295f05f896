"""Finishing a stored queue: the session that stopped, and then the runs that waited behind it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from labelm.acquisition import Observer
from labelm.config import BenchConfig, Config, override, parse_overrides
from labelm.config.drivers import addresses
from labelm.errors import InputError
from labelm.lifecycle.connection import connecting
from labelm.lifecycle.files import refuse_unwritable
from labelm.lifecycle.planning import Plan, plan_config
from labelm.lifecycle.queue import check_before_running, rows_fingerprint, run_in_turn
from labelm.lifecycle.resume import bench_now, finish_session, resume
from labelm.lifecycle.stored_queue import SUFFIX, StoredQueue, queue_of
from labelm.lifecycle.summary import Summary
from labelm.procedures.own import is_near
from labelm.safety.interrupts import stop_on_signals
from labelm.safety.locks import session_lock
from labelm.session import Session, flatten
from labelm_drivers import DRIVERS

_LEVEL, _LIMIT = "bench.rf.power_dbm", "bench.rf.max_power_dbm"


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
    """`path` is any session of the queue, or its file. With `skip`, the stopped session is left as it is.

    `planned` is told the waiting runs, and whether they are dry, once all are checked and before any starts.
    """
    if not (queue := queue_of(path.absolute())):
        if not skip:
            resume(path, overrides, observer, done, accept_drift=accept_drift)
        observer.warn(f"No run waits behind it: its folder holds no {SUFFIX} file that names it.")
        return
    with session_lock(queue.path):
        queue = StoredQueue.read(queue.path)
        changes, latest, dry_run = parse_overrides(overrides), queue.latest, queue.heading.dry_run
        changes.pop("procedure", None)
        named = [str(name) for text in overrides if (name := parse_overrides([text]).get("procedure"))]
        session = Session.read(queue.session_of(latest)) if latest else None
        plans = _waiting_plans(queue, session, changes, named, observer.warn)
        check_before_running(plans.values(), dry_run=dry_run)
        refuse_unwritable("--queue", queue.path.parent)
        planned(list(plans.values()), dry_run)
        with connecting(observer) as connection:
            for run, stopped in _stopped(queue, path):
                if not skip:
                    name = stopped.config.procedure
                    its = {"procedure": _trusted_procedure(name, named, stopped.path)} if name else {}
                    finish_session(stopped.path, changes | its, connection, done, accept_drift=accept_drift)
                queue.mark(run, stopped.path, connection.relay.warn, is_over=True)
            run_in_turn(plans, queue.path.parent, queue, connection, done, dry_run=dry_run)


def far_procedures(queue: StoredQueue) -> list[str]:
    """Those still to be run that `resume_queue` takes only if the user names them."""
    over = {mark.run for mark in queue.marks.values() if mark.is_over}
    names = (each.config.get("procedure") for run, each in enumerate(queue.recipes) if run not in over)
    return [name for name in dict.fromkeys(map(str, filter(None, names))) if not is_near(name)]


def _stopped(queue: StoredQueue, asked: Path) -> Iterator[tuple[int, Session]]:
    """The session that the queue stopped at, and one that was skipped if the user names it."""
    for mark in list(queue.marks.values()):
        if queue.is_there(mark) and (not mark.is_over or mark.session == asked.name):
            session = Session.read(queue.session_of(mark))
            if not mark.is_over or session.state != "complete":
                yield mark.run, session


def _waiting_plans(
    queue: StoredQueue,
    session: Session | None,
    changes: dict[str, object],
    named: list[str],
    warn: Callable[[str], None],
) -> dict[int, Plan]:
    recipes = queue.recipes
    try:
        configs = [Config.model_validate(recipe.config) for recipe in recipes]
    except ValidationError as error:
        raise InputError(f"{queue.path}: holds a config that this labelm does not take.") from error
    if not (waiting := queue.waiting):
        return {}
    before = configs[queue.latest.run if queue.latest else waiting[0]]
    now = bench_now(session, changes) if session else _first_bench(queue, before, changes)
    trusted_folder = now.driver_folder if session and not session.on_twins else None
    if {"bench", "bench.driver_folder"} & changes.keys():
        trusted_folder = now.driver_folder
    alike = {run: each.bench for run, each in enumerate(configs) if _share_a_unit(each.bench, before.bench)}
    carried = _carried_changes(before.bench, now, list(alike.values()), warn)
    plans, stored_rows = {}, session and rows_fingerprint(session)
    for run in waiting:
        config, rows = configs[run], recipes[run].rows
        try:
            its = _without_old_options(config.bench, before.bench, now) | carried if run in alike else {}
            limits = [now.rf.max_power_dbm, config.bench.rf.max_power_dbm]
            if run in alike and (limits[0] != before.bench.rf.max_power_dbm or _LIMIT in changes):
                its.setdefault(_LIMIT, min((each for each in limits if each is not None), default=None))
            if config.procedure:
                its["procedure"] = _trusted_procedure(config.procedure, named, None)
            config = override(config, its)
            if not queue.heading.dry_run:
                _refuse_far_drivers(config.bench, trusted_folder)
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
    if others := [key for key in changes if key.partition(".")[0] != "bench"]:
        raise InputError(f"--set: {others[0]} cannot change: a queued run keeps its settings.")
    bench = override(config, changes).bench
    if bench.is_real != config.bench.is_real:
        raise InputError(f"{queue.path}: cannot move between a real bench and a simulated one.")
    return bench


def _share_a_unit(one: BenchConfig, other: BenchConfig) -> bool:
    if not one.is_real:
        return not other.is_real
    return any(addresses(one, role) & addresses(other, role) for role in one.instruments)


def _carried_changes(
    before: BenchConfig, now: BenchConfig, queued: list[BenchConfig], warn: Callable[[str], None]
) -> dict[str, object]:
    """What has changed on the bench since the queue was made, except for settings that its runs sweep."""
    old, new, others = _settings(before), _settings(now), list(map(_settings, queued))
    swept = {key for each in others for key in each.keys() | old.keys() if each.get(key) != old.get(key)}
    changed = {key: new.get(key) for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    if kept := sorted(changed.keys() & swept - {_LIMIT}):
        warn(f"The waiting runs keep their own {', '.join(kept)}, in which they differ.")
    gone = {f"bench.{role}.{name}" for role in now.instruments for name in _old_options(role, before, now)}
    carried = {key: value for key, value in changed.items() if key not in swept | gone}
    return carried | (now.model_level if carried and _LEVEL in swept else {})


def _old_options(role: str, before: BenchConfig, now: BenchConfig) -> set[str]:
    return before.instruments[role].options.keys() - now.instruments[role].options.keys()


def _without_old_options(bench: BenchConfig, before: BenchConfig, now: BenchConfig) -> dict[str, object]:
    """Another driver takes other options."""
    return {
        f"bench.{role}": instrument.model_dump(mode="json", exclude=_old_options(role, before, now))
        for role, instrument in bench.instruments.items()
    }


def _settings(bench: BenchConfig) -> dict[str, object]:
    flat = flatten("bench", bench.model_dump(mode="json"))
    return {path.replace("/", "."): value for path, value in flat.items()}


def _trusted_procedure(name: str, named: list[str], session: Path | None) -> str:
    """A queue may be someone else's, so a file that it names is run only from the working folder."""
    same = [each for each in named if Path(each).resolve() == Path(name)]
    moved = [each for each in named if Path(each).name == Path(name.replace("\\", "/")).name]
    if same or moved:
        return (same or moved)[0]
    if is_near(name):
        return name
    raise InputError(
        f"{f'{session}: ' if session else ''}names a procedure outside this folder, {name}. "
        "If you trust that file, name it yourself with --set procedure=file.py:function."
    )


def _refuse_far_drivers(bench: BenchConfig, trusted: Path | None) -> None:
    folder = bench.driver_folder
    is_used = bench.is_real and any(each.driver not in DRIVERS for each in bench.instruments.values())
    if is_used and folder and folder != trusted and not folder.resolve().is_relative_to(Path.cwd().resolve()):
        raise InputError(
            f"names drivers outside this folder, in {folder}. If you trust them, resume from that folder."
        )
