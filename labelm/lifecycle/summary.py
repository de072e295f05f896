"""Running a session's procedure, and summing up what it found."""

from collections import Counter
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from labelm.acquisition import Analysis, History, NotRecordedError, Recording, Station
from labelm.lifecycle.own_code import code_notes
from labelm.optics import CAUSES
from labelm.procedures import Procedure
from labelm.results import Summary
from labelm.session import Session, Slot, Values, layout
from labelm.session.entries import RESUME
from labelm.session.safety import recorded_danger


def run_procedure(procedure: Procedure, source: Recording, analysis: Analysis, *, complete: bool) -> Summary:
    """Goes through the procedure, puts its results in the session, and returns their summary."""
    try:
        with threadpool_limits(1):  # on matrices this small, threads only get in each other's way
            procedure.run(Station(source), analysis)
    except NotRecordedError as error:
        analysis.notes.append(
            str(error) or f"The {procedure.kind} is not finished, so there are no results yet."
        )
    return keep_results(analysis, source, complete=complete)


def keep_results(analysis: Analysis, source: Recording, *, complete: bool) -> Summary:
    """Puts the results in the session, in place of any earlier ones, and returns their summary."""
    session = source.session
    summary = outline(session, complete=complete) | analysis.found
    if analysis.scores or analysis.found.computed_rows is not None:  # it has set out to train
        results = {name: each.result for name, each in analysis.scores.items()}
        baselines = next((each.same_rows for each in results.values()), {})
        split = session.get(layout.REPARTITIONS).split.kind
        summary = summary.changed(split=split, results=results, baselines=baselines)
    summary = summary.changed(notes=(*task_notes(session), *analysis.notes))
    if not session.config.recorded_elsewhere:
        summary = _with_drift(summary, session, source.history)
    summary = summary.changed(notes=(*summary.notes, *code_notes(session)), analysed_by=version("labelm"))
    text = summary.as_stored()
    session.put({layout.RESULTS: None, **analysis.stored, **_score_arrays(analysis), layout.SUMMARY: text})
    return summary


def task_notes(session: Session) -> list[str]:
    """Returns what the user should know of the table and its split, once the rows have been split."""
    drawn = session.find(layout.REPARTITIONS)
    return [*session.task.notes, *drawn.split.notes] if drawn else []


def _score_arrays(analysis: Analysis) -> Values:
    arrays: dict[Slot[Any], object] = {}
    for name, each in analysis.scores.items():
        arrays[layout.TESTED.of(name)] = layout.Tested(
            each.predicted, each.first_outputs, each.by_repartition
        )
        arrays |= {layout.RIVAL_SCORE.of(name, rival): scores for rival, scores in each.same_rows.items()}
    return arrays


def _with_drift(summary: Summary, session: Session, history: History) -> Summary:
    """Returns the summary with the largest drift that was left after the trim, and notes on it."""
    drift = np.array([state.drift for state in history.states.values()]).reshape(-1, len(CAUSES))
    trim_db = session.log.steps["trim_db"]
    drift_db = float(history.meter.size_db(drift).max()) if drift.any() else 0.0
    notes = []
    if drift_db > session.config.bench.faults.drift_db and not history.corrects:
        notes.append(
            f"The comb drifted from the one trained on, by as much as {drift_db:.2f} dB of RF level would. "
            "Scores, above all optical ones, may have suffered."
        )
    if history.states and not history.corrects:
        notes.append(
            "The run had no model that fits, so it corrected only the light's power and the dark levels."
        )
    if any(event.kind == "accepted" for event in session.log.events):
        notes.append(
            "This was not the comb that was trained on, and --accept-drift went on. Scores may have suffered."
        )
    largest = {
        name: max(values.tolist(), key=abs, default=0.0) for name, values in zip(CAUSES, drift.T, strict=True)
    }
    return summary.changed(
        comb_drift_db=drift_db,
        drift=largest,
        trim_db=max(np.nan_to_num(trim_db).tolist(), key=abs, default=0.0),
        notes=(*summary.notes, *notes),
    )


def outline(session: Session, *, complete: bool) -> Summary:
    """Returns the part of a summary that needs no analysis."""
    summary = Summary(
        session=session.path,
        name=session.config.name,
        kind=session.kind,
        simulated=session.simulated,
        complete=complete,
        safe=recorded_danger(session) is None,
        settles=session.log.settles,
        bench_seconds=round(session.log.time_s, 3),
        events=Counter(event.kind for event in session.log.events if event.kind != RESUME),
    )
    if session.stopped_by:
        summary = summary.changed(stopped_by=session.stopped_by)
    task = session.find(layout.TASK)
    if task and task.node_names:
        summary = summary.changed(recorded_elsewhere=True, recorded_nodes=len(task.node_names))
    return summary.changed(rows=len(task.features), features=tuple(task.feature_names)) if task else summary
