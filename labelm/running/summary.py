"""Run a session's procedure, and sum up what it found."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

from labelm.calibration import run_calibration
from labelm.experiment import Outcome, run_experiment, run_prediction
from labelm.measuring import Recording
from labelm.session import Session

Summary = dict[str, Any]
"""What `--json` prints for a session."""

PROCEDURES: dict[str, Callable[[Recording], Outcome]] = {
    "experiment": run_experiment,
    "calibration": run_calibration,
    "prediction": run_prediction,
}


def conclude(meter: Recording, *, complete: bool) -> Summary:
    """Go through the procedure, and put its results in the session."""
    session = meter.session
    with threadpool_limits(1):  # on matrices this small, threads only get in each other's way
        outcome = PROCEDURES[session.kind](meter)
    drift_db = float(meter.drift_db().max(initial=0.0))
    notes = list(outcome.notes)
    if drift_db > session.config.bench.faults.drift_db:
        notes.append(
            f"The comb drifted from the one trained on, by as much as {drift_db:.2f} dB of RF level would. "
            "Scores, above all optical ones, may have suffered."
        )
    summary = (
        outline(session, complete=complete) | outcome.facts | {"comb_drift_db": drift_db, "notes": notes}
    )
    text = json.dumps(summary, allow_nan=False)
    session.put({"results": outcome.arrays | {"summary": text}})
    return dict(json.loads(text))


def outline(session: Session, *, complete: bool) -> Summary:
    """The part of a summary that needs no analysis."""
    summary: Summary = {
        "session": str(session.path),
        "name": session.config.name,
        "kind": session.kind,
        "simulated": session.simulated,
        "complete": complete,
    }
    if "data/features" in session.contents:
        summary |= {"rows": len(session["data/features"]), "features": list(session["data/feature_names"])}
    return summary | {
        "settles": len(session.log),
        "bench_seconds": round(session.log.time_s, 3),
        "events": dict(Counter(event.kind for event in session.log.events)),
    }
