"""The report of one session: its result first, then the way there, then how the bench behaved."""

import json
from collections import Counter

import numpy as np

from labelm.lifecycle import Summary
from labelm.procedures import procedure_class
from labelm.reports.bench_figures import drift_figure, fit_figure, settling_figure, time_figure
from labelm.reports.capacity_sections import capacity_headlines, capacity_sections
from labelm.reports.experiment_sections import experiment_sections
from labelm.reports.own_sections import own_sections
from labelm.reports.page import SIMULATED, Block, Chart, Headline, Listing, Page, Sections, Table
from labelm.reports.readings import read_drift
from labelm.session import Session, Status, layout
from labelm.session.safety import danger_of
from labelm.wording import (
    METRIC_NAMES,
    caveat_text,
    duration_text,
    evidence_text,
    rivals_text,
    score_text,
    verdict_lines,
)

MODEL_NAMES = {
    "m1": "m₁ (rad)",
    "m2": "m₂ (rad)",
    "epsilon": "ε",
    "phi_rad": "Φ (rad)",
    "theta_rad": "θ (rad)",
}

_MOST_EVENTS = 100


def session_page(session: Session, summary: Summary) -> Page:
    """Returns the report's page. It has a section for each thing that the session holds."""
    findings = (
        capacity_sections(session) | experiment_sections(session, summary) | own_sections(session, summary)
    )
    bench: Sections = {
        "Drift": _drift(session),
        "Faults": _faults(session),
        "Time": _time(session),
        "Settings and instruments": _provenance(session),
    }
    danger = danger_of(session, summary["state"])
    return Page(
        dangers=[danger] if danger else [],
        title=session.config.name,
        subtitle=_subtitle(session, summary),
        banners=[SIMULATED] * session.simulated + _warnings(session, summary),
        headlines=_scores(summary) + capacity_headlines(summary) + _fitted_model(summary),
        notes=[note for note in summary["notes"] if note != summary.get("refusal")],
        sections=findings | _calibration_sections(session, summary) | bench,
    )


def _subtitle(session: Session, summary: Summary) -> str:
    parts = [f"{session.kind.capitalize()} on {'a simulated' if session.simulated else 'the real'} bench"]
    if "rows" in summary:
        parts.append(f"{summary['rows']:,} rows, {len(summary['features'])} features")
    parts.append(f"{summary['settles']:,} settles in {duration_text(summary['bench_seconds'])}")
    return " · ".join([*parts, session.path.name])


def _warnings(session: Session, summary: Summary) -> list[str]:
    if summary["complete"]:
        return [f"No bench file was written. {summary['refusal']}"] if summary.get("refusal") else []
    procedure = procedure_class(session.kind)
    good = session.log.done.total()
    state = "is still running" if summary["state"] == "running" else f"stopped early ({summary['state']})"
    text = f"PARTIAL: this session {state}, with {good:,} of {session.expected_steps:,} planned settles."
    if summary.get("results"):
        text += " Its scores rest on the rows measured so far."
    elif session.summary is None and good and procedure.may_analyse_unasked(session):
        text += " The command labelm report analyses what it has."
    can_resume = summary["state"] != "running" and procedure.can_resume(session)
    return [text + (" The command labelm resume finishes it." if can_resume else "")]


def _scores(summary: Summary) -> list[Headline]:
    headlines = []
    for mode, result in summary.get("results", {}).items():
        metric, rivals, caveat = result["metric"], rivals_text(result), caveat_text(result)
        details = [caveat[:1].upper() + caveat[1:]] if caveat else []
        details.append(evidence_text(result))
        if rivals:
            details += ["Baselines on the same rows:", rivals]
        details += [line[0].upper() + line[1:] for line in verdict_lines(result)]
        name = mode.capitalize() if mode in ("digital", "optical") else mode  # a user's name stays as it is
        label = f"{name} {METRIC_NAMES[metric]}"
        headlines.append(Headline(label, score_text(metric, result["mean"]), details))
    return headlines


def _fitted_model(summary: Summary) -> list[Headline]:
    return [
        Headline(label, f"{summary['model'][name]:.4f}", [f"± {summary['uncertainty'][name]:.2g}"])
        for name, label in MODEL_NAMES.items()
        if "model" in summary
    ]


def _calibration_sections(session: Session, summary: Summary) -> Sections:
    if layout.FIT not in session:
        return {}
    fit = "Each line's power, read through a notch, and what the fitted model gives for that reading."
    settling = "Each trial reads this long after a change of the filter, and again once it has settled."
    return {
        "Findings": [Table((), [[finding] for finding in summary["findings"]])],
        "Comb": [Chart("fit", fit_figure(session), fit)],
        "Settling": [Chart("settling", settling_figure(session), settling)],
    }


def _drift(session: Session) -> list[Block]:
    if (drift := read_drift(session)) is None:
        return []
    caption = (
        f"From {len(drift.time_s):,} references. Every reading is divided by the latest open reading. "
        f"After the trim, the bench was at most {np.nanmax(drift.comb_db, initial=0):.3f} dB "
        "of RF level from its baseline."
    )
    return [Chart("drift", drift_figure(session, drift), caption)]


def _faults(session: Session) -> list[Block]:
    events, status = session.log.events, session.log.steps["status"]
    failed, doubted = (int((status == each).sum()) for each in (Status.FAILED, Status.DOUBTED))
    if not (events or failed or doubted):
        return ["None: no step failed, was tried again or came into doubt."]
    counts = ", ".join(f"{count} × {kind}" for kind, count in Counter(e.kind for e in events).items())
    text = (
        f"Events: {counts or 'none'}. Steps left unused: {failed} that failed, {doubted} that were doubted."
    )
    if len(events) > _MOST_EVENTS:
        text += f" These are the last {_MOST_EVENTS} events; labelm export writes all."
    rows = [(f"{e.time_s:.1f}", e.step, e.kind, e.text) for e in events[-_MOST_EVENTS:]]
    return [text, Table(("Bench time (s)", "Step", "Kind", "What happened"), rows)]


def _time(session: Session) -> list[Block]:
    if not len(session.log):
        return ["No step has been taken."]
    caption = "Settling is the wait for the filters. All else is uploads, readings, warming up and retries."
    return [Chart("time", time_figure(session), caption)]


def _provenance(session: Session) -> list[Block]:
    task = session.find(layout.TASK)
    origins = {
        "Started": session.get(layout.CREATED),
        "Notes": session.config.notes,
        "Tags": ", ".join(session.config.tags),
        "Data": task and task.source,
        "Weights from": session.find(layout.TRAINED_IN),
        "Replay of": session.find(layout.REPLAY_OF),
    }
    rows = [(label, text) for label, text in origins.items() if text]
    for sitting in session.sittings[:1]:
        for role, instrument in json.loads(sitting.instruments).items():
            rows.append((role, " ".join(filter(None, instrument["identity"].values()))))
    versions = "\n".join(f"{name} {version}" for name, version in session.get(layout.SOFTWARE).items())
    return [Table((), rows), Listing("Config", session.get(layout.CONFIG)), Listing("Software", versions)]
