"""A file's entry, from what it stores. Nothing is analysed, and the file is left as it is."""

import json
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from labelm.catalog.entry import STOPPED, Entry, new_entry
from labelm.config import Config, parse_stored_yaml
from labelm.errors import InputError
from labelm.lifecycle.resume_command import resume_command
from labelm.procedures import procedure_class
from labelm.results import Findings, Result
from labelm.session import Session, layout, newest, read_contents
from labelm.session.headway import headway, seconds_left, settle_prices_s
from labelm.session.safety import danger_of
from labelm.session.used_settings import used_settings
from labelm.studies.scan_file import Scan, session_or_scan
from labelm.wording import caveat_text, scores_text

_KILLED = "The process ended without warning: it was killed, or the PC went down."
# A running session is called silent when it has read nothing for the sum of those that apply.
_SILENT_AFTER_S = 30
_SILENT_AFTER_STEPS = 10
_ANALYSIS_S = 600


def read_entry(path: Path) -> tuple[Entry, Session | None]:
    """Returns the file's entry, and also its session unless it is a scan."""
    opened = session_or_scan(path)
    try:
        entry = _of_scan(opened, path) if isinstance(opened, Scan) else _of_session(opened, path)
        as_json = json.loads(json.dumps(entry, allow_nan=False))  # as the cache will give it back
        return as_json, opened if isinstance(opened, Session) else None
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: damaged, or not written by labelm ({error}).") from error


def _of_session(session: Session, path: Path) -> Entry:
    state = session.state
    summary = session.summary or Findings()
    events = session.log.events
    sittings = session.sittings
    first_step = sittings[-1].first_step if sittings else 0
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
    return new_entry(
        path,
        **_of_config(session.config, used_settings(session)),
        **_pace(session, state, procedure.has_plan, first_step),
        has_plan=procedure.has_plan,
        kind=session.kind,
        state="refused" if refusal else state,
        complete=state == "complete",
        safe=None if state == "running" else danger is None,
        danger=danger,
        units=_units(session, sittings),
        simulated=session.simulated,
        recorded_elsewhere=session.config.recorded_elsewhere,
        created=_local(session.get(layout.CREATED)),
        latest_file=str(newest(session.path)),
        settles=session.log.settles,
        planned_settles=session.expected_steps,
        progress={"done": so_far.done, "needed": so_far.needed},
        waiting_for_light=state == "running" and so_far.is_waiting_for_light,
        bench_seconds=round(session.log.time_s, 3),
        stop_reason=reasons.get(state, stop) if state in STOPPED else refusal,
        resume=resume,
        drift_accepted=any(event.kind == "accepted" for event in events),
        comb_drift_db=summary.comb_drift_db,
        results={mode: _with_caveat(result) for mode, result in summary.results.items()},
        capacity=summary.capacity and summary.capacity.as_json(),
        headlines=scores_text(summary),
        baselines=summary.baselines,
    )


def _units(session: Session, sittings: list[layout.Sitting]) -> list[str]:
    """The model and serial number of each instrument, which tell one bench from another."""
    if session.on_twins or layout.REPLAY_OF in session or not sittings:
        return []
    identities = [each["identity"] for each in json.loads(sittings[-1].instruments).values()]
    return sorted(f"{identity['model']} {identity['serial']}".strip() for identity in identities)


def _pace(session: Session, state: str, has_plan: bool, first_step: int) -> Entry:
    """The time left is bench time, which twins do not wait for."""
    steps = session.log.steps
    lately = steps[first_step:]
    read_s = steps["unix_time_s"][steps["unix_time_s"] > 0]  # a damaged step has no time
    pace: Entry = {"last_reading_unix_s": float(read_s[-1]) if len(read_s) else None}
    if state != "complete" and has_plan:
        pace["seconds_left"] = round(seconds_left(session), 1)
    if state == "running":
        patience_s: float = _SILENT_AFTER_S
        if has_plan:
            patience_s += _SILENT_AFTER_STEPS * max(settle_prices_s(session).values())
        if session.log.settles >= session.expected_steps and has_plan:
            patience_s += _ANALYSIS_S
        if (lately["unix_time_s"] > 0).any():
            active_s = pace["last_reading_unix_s"]
        else:
            active_s = newest(session.path).stat().st_mtime
            patience_s += session.latest_config.bench.rf.warm_up_s
        idle_s = max(time.time() - active_s, 0)
        pace |= {"idle_seconds": round(idle_s, 1), "silent": bool(idle_s > patience_s)}
    return pace


def _of_scan(scan: Scan, path: Path) -> Entry:
    stored = Config.model_validate(parse_stored_yaml(scan.config, f"{path}, /config"))
    facts = _of_config(stored, scan.used_settings)
    facts["name"] = scan.name
    if scan.best:
        mean = scan.mean[scan.best]
        best = Result(metric=scan.metric, mean=mean, interval=(mean, mean))
        facts["results"] = {
            "best": {key: its for key, its in _with_caveat(best).items() if key != "interval"}
        }
        facts["headlines"] = scores_text(Findings(results={"best": best}))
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


def _with_caveat(result: Result) -> dict[str, Any]:
    caveat = caveat_text(result)
    return result.as_json() | ({"caveat": caveat} if caveat else {})
