"""A file's entry, from what it stores. Nothing is analysed, and the file is left as it is."""

import json
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from labelm.catalog.entry import STOPPED, Entry, new_entry
from labelm.config import parse_yaml
from labelm.config.loading import full_key
from labelm.errors import InputError
from labelm.procedures import procedure_class
from labelm.reports.opening import session_or_scan
from labelm.session import Session, flatten, layout, newest, read_contents
from labelm.session.safety import danger_of
from labelm.studies.scan_file import Scan
from labelm.wording import METRIC_NAMES, caveat_text, command_line

_KILLED = "The process ended without warning: it was killed, or the PC went down."
_SILENT_AFTER_S = 30
_SILENT_AFTER_STEPS = 10
_ANALYSIS_S = 600


def read_entry(path: Path) -> tuple[Entry, Session | None]:
    """Also the session, if it is one."""
    opened = session_or_scan(path)
    try:
        entry = _of_scan(opened, path) if isinstance(opened, Scan) else _of_session(opened, path)
        return json.loads(json.dumps(entry, allow_nan=False)), opened if isinstance(opened, Session) else None
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"{path}: damaged, or not written by labelm ({error}).") from error


def _of_session(session: Session, path: Path) -> Entry:
    state, summary, events = session.state, session.summary or {}, session.log.events
    stop = next((event.text for event in reversed(events) if event.kind == "stop"), None)
    reasons = {"killed": _KILLED, "damaged": f"Damaged: {', '.join(session.damage)}."}
    unused = set() if layout.TASK in session else {"task", "encoding", "training", "readout"}
    procedure = procedure_class(session.kind)
    can_resume = state in STOPPED and procedure.can_resume(session)
    danger = danger_of(session, state)
    return new_entry(
        path,
        **_of_config(session.config.model_dump(mode="json", exclude=unused)),
        **_pace(session, state, procedure.has_plan),
        has_plan=procedure.has_plan,
        kind=session.kind,
        state=state,
        complete=state == "complete",
        safe=None if state == "running" else danger is None,
        danger=danger,
        units=_units(session),
        simulated=session.simulated,
        created=_local(session.get(layout.CREATED)),
        latest_file=str(newest(session.path)),
        settles=session.log.settles,
        planned_settles=session.expected_steps,
        bench_seconds=round(session.log.time_s, 3),
        stop_reason=reasons.get(state, stop) if state in STOPPED else None,
        resume=command_line("labelm", "resume", str(session.path)) if can_resume else None,
        drift_accepted=any(event.kind == "accepted" for event in events),
        comb_drift_db=summary.get("comb_drift_db"),
        results={mode: _checked(result) for mode, result in summary.get("results", {}).items()},
        capacity=summary.get("capacity"),
        baselines=dict(summary.get("baselines", {})),
    )


def _units(session: Session) -> list[str]:
    """The model and serial number of each instrument, which tell one bench from another."""
    if session.on_twins or layout.REPLAY_OF in session or not session.sittings:
        return []
    identities = [each["identity"] for each in json.loads(session.sittings[-1].instruments).values()]
    return sorted(f"{identity['model']} {identity['serial']}".strip() for identity in identities)


def _pace(session: Session, state: str, has_plan: bool) -> Entry:
    """The time left is by the wall clock while it runs, and else by the bench's, which on twins differs."""
    steps, sittings = session.log.steps, session.sittings
    steps, since = steps[is_timed := steps["unix_time_s"] > 0], sittings[-1].first_step if sittings else 0
    lately = steps[is_timed[:since].sum() :]
    times_s = lately["unix_time_s"] if state == "running" and len(lately) > 1 else steps["time_s"]
    step_s = float(times_s[-1] - times_s[0]) / (len(times_s) - 1) if len(times_s) > 1 else None
    pace: Entry = {"last_reading_unix_s": float(steps["unix_time_s"][-1]) if len(steps) else None}
    if step_s is not None and state != "complete" and has_plan:
        pace["seconds_left"] = round(max(step_s, 0) * (session.expected_steps - session.log.settles), 1)
    if state == "running":
        patience_s: float = _SILENT_AFTER_S
        if has_plan and step_s:
            patience_s += _SILENT_AFTER_STEPS * step_s
        if session.log.settles >= session.expected_steps and has_plan:
            patience_s += _ANALYSIS_S
        if len(lately):
            active_s = pace["last_reading_unix_s"]
        else:
            active_s = newest(session.path).stat().st_mtime
            patience_s += session.latest_config.bench.rf.warm_up_s
        idle_s = max(time.time() - active_s, 0)
        pace |= {"idle_seconds": round(idle_s, 1), "silent": bool(idle_s > patience_s)}
    return pace


def _of_scan(scan: Scan, path: Path) -> Entry:
    config = _of_config(parse_yaml(scan.config, f"{path}, /config") or {})
    best = {"best": _checked({"metric": scan.metric, "mean": scan.mean[scan.best]})} if scan.best else {}
    return new_entry(
        path,
        **config | {"name": scan.name},
        kind="scan",
        state="complete" if scan.complete else "partial",
        complete=scan.complete,
        simulated=True,
        created=_local(read_contents(path)[layout.CREATED.path]),
        results=best,
    ) | {"settings": config["settings"] | {full_key(key): values for key, values in scan.axes.items()}}


def _of_config(config: dict[str, Any]) -> Entry:
    """Settings are keyed as `--set` takes them. Those that are not set are left out."""
    about = {
        "name": config.pop("name", None),
        "notes": config.pop("notes", ""),
        "tags": config.pop("tags", []),
    }
    return about | {"settings": {key[1:].replace("/", "."): v for key, v in flatten("", config).items()}}


def _local(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().isoformat(timespec="seconds")


def _checked(result: dict[str, Any]) -> dict[str, Any]:
    if result["metric"] not in METRIC_NAMES:
        raise ValueError("a score is not one")
    caveat = caveat_text(result)
    return result | {"mean": float(result["mean"])} | ({"caveat": caveat} if caveat else {})
