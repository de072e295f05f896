"""The entries of files and of waiting runs, from what is stored. Nothing is analysed or changed."""

import json
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from labelm.catalog.entry import QUEUE_STOPPED, STOPPED, Entry, new_entry
from labelm.config import Config, full_key
from labelm.errors import InputError
from labelm.lifecycle.resume_command import resume_command
from labelm.lifecycle.stored_queue import StoredQueue, queues_in
from labelm.procedures import procedure_class
from labelm.results import Findings, Result
from labelm.safety.locks import is_being_written
from labelm.session import Session, layout, newest, read_contents
from labelm.session.entries import Doing
from labelm.session.headway import activity_text, headway, seconds_left, settle_prices_s
from labelm.session.safety import danger_of
from labelm.session.used_settings import used_settings
from labelm.studies.scan_file import Scan, public_scan, session_or_scan, settings_text
from labelm.wording import PHASE_PURPOSES, headlines, scores_text

_KILLED = "The process ended without warning: it was killed, or the PC went down."
# A running session is called silent when it has read nothing for the sum of those that apply.
_SILENT_AFTER_S = 30
_SILENT_AFTER_STEPS = 10
_ANALYSIS_S = 600


def read_entry(path: Path) -> Entry:
    """Returns the entry of a session or a scan."""
    opened = session_or_scan(path)
    try:
        entry = _of_scan(opened, path) if isinstance(opened, Scan) else _of_session(opened, path)
        return dict(json.loads(json.dumps(entry, allow_nan=False)))  # as the cache will give it back
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: damaged, or not written by labelm ({error}).") from error


def _of_session(session: Session, path: Path) -> Entry:
    state = session.state
    summary = session.summary or Findings()
    events = session.log.events
    stop = next((event.text for event in reversed(events) if event.kind == "stop"), None)
    reasons = {"killed": _KILLED, "damaged": f"Damaged: {', '.join(session.damage)}."}
    refusal = summary.refusal if state == "complete" else None
    so_far = headway(session)
    procedure = procedure_class(session.kind)
    can_resume = state in STOPPED and procedure.can_resume(session)
    resume = (
        resume_command(str(session.path), session.config, None, from_any_folder=True) if can_resume else None
    )
    danger = danger_of(session, state)
    read_s = session.log.steps["unix_time_s"]
    has_time_left = procedure.has_plan and state != "complete"
    return new_entry(
        path,
        **_of_config(session.config, used_settings(session)),
        **_scores(summary),
        **(_of_a_running_session(session, procedure.has_plan) if state == "running" else {}),
        has_plan=procedure.has_plan,
        kind=session.kind,
        state="refused" if refusal else state,
        complete=state == "complete",
        safe=None if state == "running" else danger is None,
        danger=danger,
        units=_units(session),
        simulated=session.simulated,
        recorded_elsewhere=session.config.recorded_elsewhere,
        created=_local(session.get(layout.CREATED)),
        latest_file=str(newest(session.path)),
        settles=session.log.settles,
        planned_settles=session.expected_steps,
        progress={"done": so_far.done, "needed": so_far.needed},
        seconds_left=round(seconds_left(session), 1) if has_time_left else None,
        last_reading_unix_s=float(read_s[read_s > 0][-1]) if (read_s > 0).any() else None,  # 0 if damaged
        bench_seconds=round(session.log.time_s, 3),
        stop_reason=reasons.get(state, stop) if state in STOPPED else refusal,
        resume=resume,
        drift_accepted=any(event.kind == "accepted" for event in events),
        comb_drift_db=summary.comb_drift_db,
        baselines=summary.baselines,
    )


def _scores(found: Findings, doubt: str = "") -> Entry:
    return {
        "results": {
            name: result.as_json() | ({"caveat": each.caveat} if each.caveat else {})
            for (name, result), each in zip(found.results.items(), headlines(found, doubt), strict=False)
        },
        "capacity": found.capacity and found.capacity.as_json(),
        "headlines": scores_text(found, doubt),
    }


def _units(session: Session) -> list[str]:
    """The model and serial number of each instrument, which tell one bench from another."""
    if session.on_twins or layout.REPLAY_OF in session or not session.sittings:
        return []
    identities = [each["identity"] for each in json.loads(session.sittings[-1].instruments).values()]
    return sorted(f"{identity['model']} {identity['serial']}".strip() for identity in identities)


def _of_a_running_session(session: Session, has_plan: bool) -> Entry:
    """Returns what it is doing, or why it waits, and whether it has been silent for too long."""
    doing, text, _ = session.log.activity
    activity = text if doing is Doing.WAITING else activity_text(session)
    is_analysing = has_plan and session.log.settles >= session.expected_steps
    patience_s: float = _SILENT_AFTER_S + (_ANALYSIS_S if is_analysing else 0)
    if has_plan:
        patience_s += _SILENT_AFTER_STEPS * max(settle_prices_s(session).values())
    if doing is Doing.WARMING_UP:
        patience_s += session.latest_config.bench.rf.warm_up_s
    first_step = session.sittings[-1].first_step if session.sittings else 0
    last_read_s = float(session.log.steps["unix_time_s"][first_step:].max(initial=0))
    idle_s = max(time.time() - (last_read_s or newest(session.path).stat().st_mtime), 0)
    return {
        "activity": PHASE_PURPOSES.get(activity, activity),
        "waiting_for_light": doing is Doing.WAITING,
        "idle_seconds": round(idle_s, 1),
        "silent": bool(idle_s > patience_s),
    }


def _of_scan(scan: Scan, path: Path) -> Entry:
    facts = _of_config(scan.base, scan.used_settings)
    facts["name"] = scan.name
    if scan.best:
        mean = scan.mean[scan.best]
        best = Result(metric=scan.metric, mean=mean, interval=(mean, mean))
        place = settings_text(public_scan(scan).settings_at(scan.best))  # exported tables have the caveat
        doubt = f"at {place}" + ("" if scan.capacity else ", picked by its test score")
        facts |= _scores(Findings(results={"best": best}), doubt)
        facts["best_at"] = {full_key(key): value for key, value in scan.settings_at(scan.best).items()}
        del facts["results"]["best"]["interval"]
    return new_entry(
        path,
        **facts,
        kind="scan",
        state="complete" if scan.complete else "partial",
        complete=scan.complete,
        simulated=True,
        created=_local(read_contents(path)[layout.CREATED.path]),
    )


def _of_config(config: Config, settings: dict[str, Any]) -> Entry:
    return {"name": config.name, "notes": config.notes, "tags": config.tags, "settings": settings}


def _local(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().isoformat(timespec="seconds")


def with_waiting(entries: list[Entry], folders: list[Path], may_read: Callable[[Path], bool]) -> list[Entry]:
    """Returns the entries, and then the waiting runs. The session before those gets their resume command."""
    sessions = {entry["session"]: entry for entry in entries}
    queues = [queue for folder in folders for queue in queues_in(folder) if may_read(queue.path)]
    waiting = [entry for queue in queues for entry in _waiting(queue, sessions)]
    for entry in waiting:
        before = sessions.get(entry["behind"])
        if entry["resume"] and before and before["resume"]:
            sessions[entry["behind"]] = before | {"resume": entry["resume"]}
    return [*sessions.values(), *waiting]


def _waiting(queue: StoredQueue, sessions: dict[str, Entry]) -> Iterator[Entry]:
    latest = queue.latest
    behind = queue.session_of(latest) if latest else None
    stop: Entry = {}
    # To ask holds a free lock for a moment, so a queue that is about to be resumed is not asked.
    if sessions.get(str(behind), {}).get("state") in STOPPED or not is_being_written(queue.path):
        path = str((behind or queue.path).absolute())
        stop["resume"] = resume_command(path, None, queue, from_any_folder=True)
        stop["stop_reason"] = f"{QUEUE_STOPPED} {queue.stop_reason}".strip()
    for number in queue.waiting:
        run = queue.heading.runs[number]
        yield new_entry(
            None,
            name=run.name,
            state="waiting",
            has_plan=True,
            simulated=run.simulated,
            planned_settles=run.settles,
            seconds_left=run.bench_seconds,
            behind=behind and str(behind),
            queue=str(queue.path),
            **stop,
        )
