"""Sittings at the bench: new sessions, one after the other, or an old one resumed."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Protocol

from labelm.config import Config, Overrides, make_drivers, to_yaml
from labelm.errors import INTERRUPTED, InputError, LabelmError
from labelm.measuring import Bench, Observer, Relay, Runner, Watch, relayed
from labelm.running.changes import changed_config
from labelm.running.summary import Summary, conclude, outline
from labelm.safety.interrupts import shielded
from labelm.session import Session, Status

# How an instrument is reached, and how patiently, may change between sittings. What it does may not.
_FIXED_ON_RESUME = (
    "bench.laser_thz",
    "bench.rf.frequency_ghz",
    "bench.rf.power_dbm",
    "bench.input_filter.offset_ghz",
    "bench.readout_filter.offset_ghz",
    "bench.readout_filter.ports",
)


class Job(Protocol):
    """A planned experiment, calibration or prediction."""

    @property
    def config(self) -> Config: ...

    def new_session(self, *, dry_run: bool) -> Session: ...


class UnfinishedError(LabelmError):
    """A sitting ended early. Its session is valid, and can be resumed."""

    def __init__(self, session: Session, cause: BaseException) -> None:
        interrupted = isinstance(cause, KeyboardInterrupt)
        reason = "Interrupted." if interrupted else str(cause)
        if isinstance(cause, OSError):
            reason = session.unwritable(cause)
        elif not interrupted and not isinstance(cause, LabelmError):
            reason = f"Unexpected {type(cause).__name__}: {cause}"
        super().__init__(reason)
        self.session = session
        self.has_readings = bool((session.log.steps["status"] == Status.GOOD).any())
        self.exit_status = INTERRUPTED if interrupted else 1
        self.summary = outline(session, complete=False) | {"error": reason}


def run_queue(
    jobs: Sequence[Job],
    out: Path,
    observer: Observer,
    done: Callable[[Summary], None],
    *,
    dry_run: bool = False,
    accept_drift: bool = False,
) -> None:
    """Jobs that follow each other on the same instruments share one connection, and the RF stays on."""
    for job in jobs:
        if job.config.bench.is_real and not dry_run:
            make_drivers(job.config.bench)  # a lab's own driver is checked before the first run starts
    refuse_unwritable("--out", out)
    waiting, out = [job.config.name for job in jobs], out.absolute()
    observer = Relay(observer)
    try:
        for _, (first, *others) in groupby(jobs, lambda job: _connection(job.config, dry_run)):
            config = first.config
            bench = Bench.of(config.bench, on_twins=dry_run or not config.bench.is_real, seed=config.seed)
            with bench.connected(config.bench, observer):
                for job in (first, *others):
                    bench.check_suits(job.config.bench)
                    session = job.new_session(dry_run=dry_run)
                    if bench.is_emulated:
                        session.mark_emulated()
                    name = session.config.name + ("-simulated" if session.simulated else "")
                    with ExitStack() as file:
                        file.enter_context(session.created_in(out, name))
                        del waiting[0]
                        summary = _sit(session, file, bench, observer, accept_drift)
                    done(summary)
    finally:
        if 0 < len(waiting) < len(jobs):
            observer.warn(f"Not started: {', '.join(waiting)}.")
        observer.close()


def resume(
    path: Path,
    overrides: Overrides,
    observer: Observer,
    done: Callable[[Summary], None],
    *,
    accept_drift: bool = False,
) -> None:
    with Session.reopened(path) as session:
        if session.state == "complete" and session.summary:
            done(session.summary | {"session": str(session.path)})
            return
        if "@replay_of" in session.contents:
            raise InputError(
                f"{path}: is a replay. Resume the session that it came from, {session['@replay_of']}."
            )
        why = "a resumed session keeps its settings; only the instruments' addresses and timing can change"
        fixed = (*_FIXED_ON_RESUME, "bench.model.") if session.on_twins else _FIXED_ON_RESUME
        config = changed_config(
            session.latest_config,
            overrides,
            lambda key: key.startswith("bench.") and not key.startswith(fixed),
            why,
        )
        if config.bench.is_real != session.config.bench.is_real:
            raise InputError(f"{path}: cannot move between a real bench and a simulated one.")
        session.config = config
        bench = Bench.of(
            config.bench, on_twins=session.on_twins, seed=config.seed, start_s=session.log.time_s
        )
        with relayed(observer) as relay, bench.connected(config.bench, relay):
            _refuse_other_instruments(session, bench)
            bench.check_suits(config.bench)
            with ExitStack() as file:
                file.enter_context(session.writing())
                summary = _sit(session, file, bench, relay, accept_drift)
            done(summary)


def refuse_unless_new(option: str, path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{option}: {path} is already there, and is never replaced. Name a new file.")
    refuse_unwritable(option, path.parent)


def refuse_unwritable(option: str, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not tempfile, which on Windows retries a refusal for hours.
        (probe := folder / f".labelm-{os.getpid()}").touch()
        probe.unlink()
    except OSError as error:
        raise InputError(
            f"{option}: cannot write in {folder} ({error.strerror}). Name another folder."
        ) from error


def _sit(session: Session, file: ExitStack, bench: Bench, observer: Relay, accept_drift: bool) -> Summary:
    """Closes `file` before anything is said of the session, since closing may move it."""
    runner = Runner(bench, session.config.bench, session.log, observer)
    session.warn = observer.warn
    try:
        session.set_state("running")
        session.contents["log/steps@reading_unit"] = bench.photodiodes.unit
        session.put({f"sittings/{session.sittings}": _describe(session.config, bench)})
        watch = Watch(session, runner, accept_drift=accept_drift)
        observer.begin(watch.progress)
        summary = conclude(watch, complete=True)
        session.set_state("complete")
        file.close()
    except (Exception, KeyboardInterrupt) as cause:
        with shielded():
            error = UnfinishedError(session, cause)
            with suppress(OSError), file:
                session.set_state("interrupted" if isinstance(cause, KeyboardInterrupt) else "failed")
                session.log.add_event("stop", str(error), runner.time_s)
            error.summary["session"] = str(session.path)
        raise error from cause
    finally:
        observer.end()
    observer.catch_up()
    return summary | {"session": str(session.path)}


def _describe(config: Config, bench: Bench) -> dict[str, str]:
    return {
        "bench": to_yaml(config.bench.model_dump(mode="json")),
        "instruments": json.dumps(bench.snapshot(), default=str),
    }


def _connection(config: Config, dry_run: bool) -> object:
    bench = config.bench
    if dry_run or not bench.is_real:
        return object()
    return bench.rf.max_power_dbm, [(each.driver, each.options) for each in bench.instruments.values()]


def _refuse_other_instruments(session: Session, bench: Bench) -> None:
    for role, before in json.loads(session.contents.get("sittings/0/instruments", "{}")).items():
        then, now = before["identity"], asdict(bench.identities[role])
        if (then["model"], then["serial"]) != (now["model"], now["serial"]):
            raise LabelmError(
                f"This is not the session's bench: {role} was {then['model']} {then['serial']}, "
                f"and is now {now['model']} {now['serial']}. Connect that unit, or start a new run."
            )
