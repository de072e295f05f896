"""Running a session's procedure, and summing up what it found."""

import json
from collections import Counter
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from labelm.acquisition import Bench, NotRecordedError, Recording
from labelm.lifecycle.own_code import code_notes
from labelm.optics import CAUSES
from labelm.procedures import Procedure
from labelm.session import Session, layout
from labelm.session.safety import recorded_danger

Summary = dict[str, Any]
"""What `--json` prints for a session."""


def run_procedure(procedure: Procedure, bench: Bench, source: Recording, *, complete: bool) -> Summary:
    """Goes through the procedure, puts its results in the session, and returns their summary."""
    try:
        with threadpool_limits(1):  # on matrices this small, threads only get in each other's way
            facts = procedure.run(bench) or {}
    except NotRecordedError as error:
        facts = {}
        bench.note(str(error) or f"The {procedure.kind} is not finished, so there are no results yet.")
    return keep_results(bench, source, facts, complete=complete)


def keep_results(bench: Bench, source: Recording, facts: Summary, *, complete: bool) -> Summary:
    """Puts the bench's results in the session, in place of any earlier ones, and returns their summary."""
    drift, notes = _drift(source)
    notes += code_notes(source.session)
    summary = outline(source.session, complete=complete) | bench.facts | facts | drift
    summary["notes"] = bench.notes + notes
    summary["analysed_by"] = version("labelm")
    del summary["session"]  # a file's path is the lab's own affair, and changes when it is moved
    text = json.dumps(summary, allow_nan=False)
    source.session.put({layout.RESULTS: None, **bench.results, layout.SUMMARY: text})
    return {"session": str(source.session.path), **json.loads(text)}


def _drift(source: Recording) -> tuple[Summary, list[str]]:
    """Returns the largest drift that was left after the trim, and notes on it."""
    drift = np.array([state.drift for state in source.states.values()]).reshape(-1, len(CAUSES))
    trim_db = source.log.steps["trim_db"]
    drift_db = float(source.meter.size_db(drift).max()) if drift.any() else 0.0
    notes = []
    if drift_db > source.session.config.bench.faults.drift_db and not source.corrects:
        notes.append(
            f"The comb drifted from the one trained on, by as much as {drift_db:.2f} dB of RF level would. "
            "Scores, above all optical ones, may have suffered."
        )
    if source.states and not source.corrects:
        notes.append(
            "The run had no model that fits, so it corrected only the light's power and the dark levels."
        )
    if any(event.kind == "accepted" for event in source.log.events):
        notes.append(
            "This was not the comb that was trained on, and --accept-drift went on. Scores may have suffered."
        )
    largest = {
        name: max(values.tolist(), key=abs, default=0.0) for name, values in zip(CAUSES, drift.T, strict=True)
    }
    return {
        "comb_drift_db": drift_db,
        "drift": largest,
        "trim_db": max(np.nan_to_num(trim_db).tolist(), key=abs, default=0.0),
    }, notes


def outline(session: Session, *, complete: bool) -> Summary:
    """Returns the part of a summary that needs no analysis."""
    summary: Summary = {
        "session": str(session.path),
        "name": session.config.name,
        "kind": session.kind,
        "simulated": session.simulated,
        "complete": complete,
        "safe": recorded_danger(session) is None,
    }
    task = session.find(layout.TASK)
    if task:
        summary |= {"rows": len(task.features), "features": list(task.feature_names)}
    return summary | {
        "settles": session.log.settles,
        "bench_seconds": round(session.log.time_s, 3),
        "events": dict(Counter(event.kind for event in session.log.events)),
    }
