"""Finishing a session that was stopped."""

import json
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from labelm.acquisition import Instruments, Observer
from labelm.config import BenchConfig, Config, Overrides, parse_overrides
from labelm.errors import InputError, LabelmError
from labelm.lifecycle.changes import changed_config, find_moved_code, procedure_of, with_level_kept
from labelm.lifecycle.connection import Connection, connecting
from labelm.lifecycle.own_code import checked_code
from labelm.lifecycle.planning import refuse_levels_above_limit
from labelm.lifecycle.power_limit import within_limit_now
from labelm.lifecycle.sitting import sit
from labelm.lifecycle.stored_queue import queue_of
from labelm.lifecycle.trust import named_access, refuse_untrusted_bench, remember
from labelm.procedures.base import Function
from labelm.results import Summary
from labelm.safety.interrupts import stop_on_signals
from labelm.session import Session, layout

_FIXED = ("bench.rf.frequency_ghz", "bench.readout_filter.ports", "bench.spectrometer.port")
# A trained machine is held by its references, so a new calibration may bring new values of these.
_FIXED_WITHOUT_A_MACHINE = (
    "bench.laser_thz",
    "bench.rf.power_dbm",
    "bench.input_filter.offset_ghz",
    "bench.readout_filter.offset_ghz",
)


@stop_on_signals()
def resume(
    path: Path,
    overrides: Overrides,
    observer: Observer,
    done: Callable[[Summary], None],
    *,
    accept_drift: bool = False,
    function: Function | None = None,
) -> None:
    """Finishes a stopped session in its own file, and gives its summary to `done`."""
    with connecting(observer) as connection:
        done(connection.end_after(finish_session(path, overrides, connection, accept_drift, function)))
    queue = queue_of(path)
    if queue:
        for mark in list(queue.marks.values()):
            if mark.session == path.name and not mark.is_over:
                queue.mark(mark.run, path, observer.warn, is_over=True)


def finish_session(
    path: Path,
    overrides: Overrides,
    connection: Connection,
    accept_drift: bool,
    function: Function | None = None,
) -> Summary:
    """Finishes a stopped session over this connection, and returns its summary."""
    with Session.reopened(path) as session:
        if session.config.recorded_elsewhere:
            mend = "`labelm replay --out DIR` analyses it again."
            raise InputError(
                f"{path}: its nodes were recorded elsewhere, so there is no run to resume. {mend}"
            )
        changes = parse_overrides(overrides)
        if session.state == "complete" and session.summary:
            find_moved_code(session, changes)
            changes.pop("procedure", None)
            bench_now(session, changes)  # or its results would pass for those of another setting
            return session.summary
        source = session.find(layout.REPLAY_OF)
        if source:
            raise InputError(f"{path}: is a replay. Resume the session that it came from, {source}.")
        procedure = procedure_of(session, changes, function)
        code = checked_code(procedure, session.config)
        config = bench_now(session, changes)
        if not session.on_twins:
            refuse_untrusted_bench(config, path, named_access(config, changes))
            remember(config)
        config = within_limit_now(config, connection.relay.warn, on_twins=session.on_twins)
        refuse_levels_above_limit(session, procedure, config, code)
        instruments = connection.to(
            config, on_twins=session.on_twins, seed=session.config.seed, start_s=session.log.time_s
        )
        _refuse_other_instruments(session, instruments)
        instruments.check_suits(config)
        if session.damage:
            connection.relay.warn(f"Damaged, and to be made again: {', '.join(session.damage)}.")
        with ExitStack() as file:
            file.enter_context(session.writing())
            return sit(procedure, session, file, instruments, config, connection.relay, accept_drift, code)


def bench_now(session: Session, changes: dict[str, object]) -> BenchConfig:
    """Returns the bench of the last sitting with these changes. Refuses any that the readings rest on."""
    fixed = _FIXED if layout.DESIGN in session else _FIXED + _FIXED_WITHOUT_A_MACHINE
    before = session.latest_config
    return changed_bench(before, with_level_kept(before, changes), session.path, fixed)


def changed_bench(
    config: Config, changes: Overrides, source: Path, fixed: Collection[str] = ()
) -> BenchConfig:
    """Returns a stored config's bench with these changes. Refuses others, and any of `fixed` keys."""
    why = "a stored run keeps its settings; only how the bench is reached and held can change"
    changed = changed_config(config, changes, lambda key: key.startswith("bench.") and key not in fixed, why)
    if changed.bench.is_real != config.bench.is_real:
        raise InputError(f"{source}: cannot move between a real bench and a simulated one.")
    return changed.bench


def _refuse_other_instruments(session: Session, instruments: Instruments) -> None:
    for role, before in json.loads(session.sittings[0].instruments if session.sittings else "{}").items():
        then = before["identity"]
        if role not in instruments.identities:
            raise LabelmError(
                f"This is not the session's bench: it has no {role}. Add it, or start a new run."
            )
        now = asdict(instruments.identities[role])
        if (then["model"], then["serial"]) != (now["model"], now["serial"]):
            raise LabelmError(
                f"This is not the session's bench: {role} was {then['model']} {then['serial']}, "
                f"and is now {now['model']} {now['serial']}. Connect that unit, or start a new run."
            )
