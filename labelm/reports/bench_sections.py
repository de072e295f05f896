"""The parts of a report on the bench: its drift, its faults, its use of time and its settings."""

import json
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from labelm.machine.used_settings import used_settings
from labelm.reports.bench_figures import drift_figure
from labelm.reports.own_sections import source_blocks
from labelm.reports.page import Block, Chart, Listing, Sections, Table
from labelm.reports.readings import Drift, read_drift
from labelm.session import Session, Status, layout
from labelm.wording import PHASE_PURPOSES, duration_text, phase_name, value_text

_MOST_EVENTS = 100
_MOST_PHASES = 30
_USUAL_POWER_CHANGE = 0.02  # a free-running laser wanders this far, and a sentence says enough of that


def bench_sections(session: Session) -> tuple[Sections, Sections]:
    """Returns a few sentences on how the bench behaved, and the sections behind them, to be folded."""
    if session.config.recorded_elsewhere:
        return {}, {"Your own code": source_blocks(session), "Settings": _provenance(session)}
    drift = read_drift(session)
    brief: list[Block] = [_drift_text(drift)] if drift else []
    brief.append(_faults_text(session) if len(session.log) else "No step has been taken.")
    folded: Sections = {
        "Drift": [_drift_chart(session, drift)] if drift else [],
        "Faults and warnings": _events(session),
        "Where the time went": _time(session),
        "Procedure": source_blocks(session),
        "Settings and instruments": _provenance(session),
    }
    return {"The bench": brief}, folded


def settings_used_by(session: Session) -> dict[str, Any]:
    """Returns the settings that had a bearing on this session, as the list shows them."""
    return used_settings(session.config, on_twins=session.on_twins, has_task=layout.TASK in session)


def _power_change(drift: Drift) -> float:
    """Returns the largest change on any photodiode, as a share of its first reading."""
    return float(np.abs(drift.open / drift.open[0] - 1).max())


def _drift_text(drift: Drift) -> str:
    if len(drift.time_s) < 2:
        return "Drift is unknown: the bench's state was measured only once."
    change = f"The power changed by at most {100 * _power_change(drift):.2f} %, which is divided out."
    if not np.isfinite(drift.comb_db[1:]).any():
        return f"{change} The comb's drift was not measured."
    if drift.comb_is_steady:
        return f"{change} No other drift stood out of the noise."
    return (
        f"{change} After any corrections, drift moved the nodes at most as far as "
        f"{np.nanmax(drift.comb_db):.3f} dB of RF level would."
    )


def _drift_chart(session: Session, drift: Drift) -> Chart:
    caption = (
        f"The run paused {len(drift.time_s):,} times to measure the bench against its first state. "
        "Changes of the power are divided out of the readings. The other drifts are those that remained "
        "after labelm's corrections, which are drawn beside them. It corrects the RF level, θ (by a ramp of "
        "phase on the input filter), and the frequency of both filters."
    )
    is_telling = not drift.comb_is_steady or _power_change(drift) > _USUAL_POWER_CHANGE
    return Chart(
        "drift", partial(drift_figure, session, drift), caption, is_wide=True, is_on_the_page=is_telling
    )


def _faults_text(session: Session) -> str:
    status = session.log.steps["status"]
    unused = {
        "gave no reading": Status.FAILED,
        "may have been spoilt by a fault": Status.DOUBTED,
        "are damaged in the file": Status.DAMAGED,
    }
    counts = {why: int((status == each).sum()) for why, each in unused.items()}
    steps = ", ".join(f"{count:,} that {why}" for why, count in counts.items() if count)
    kinds = Counter(event.kind for event in session.log.events)
    events = ", ".join(f"{kind} ({count})" for kind, count in kinds.items())
    sentences = [f"Logged events: {events}."] if events else []
    if steps:
        sentences.append(f"Steps that were not used: {steps}.")
    return " ".join(sentences) or "No fault was logged."


def _events(session: Session) -> list[Block]:
    events = session.log.events
    if not events:
        return []
    rows = [(f"{event.time_s:.1f}", event.step, event.kind, event.text) for event in events[-_MOST_EVENTS:]]
    blocks: list[Block] = [Table(("Bench time (s)", "Step", "Kind", "What happened"), rows)]
    if len(events) > _MOST_EVENTS:
        blocks.append(f"These are the last {_MOST_EVENTS} events; labelm export writes all.")
    return blocks


def time_by_phase(session: Session) -> pd.DataFrame:
    """Returns each phase's `steps`, its `wait_s` for the filters, and its `other_s`. The longest is first."""
    steps = session.log.steps
    phases, phase = np.unique(steps["phase"], return_inverse=True)
    names = np.array([phase_name(name.decode()) for name in phases])[phase]
    other_s = np.maximum(np.diff(steps["time_s"], prepend=0.0) - steps["wait_s"], 0)
    table = pd.DataFrame({"steps": 1, "wait_s": steps["wait_s"], "other_s": other_s})
    totals = table.groupby(np.where(steps["status"] == Status.GOOD, names, "not used")).sum()
    return totals.iloc[np.argsort(-(totals.wait_s + totals.other_s).to_numpy())]


def _time(session: Session) -> list[Block]:
    if not len(session.log):
        return []
    phases = list(time_by_phase(session).itertuples())
    purposes = PHASE_PURPOSES if layout.DESIGN in session else {}  # a user's own phases may have any name
    rows = [
        (
            f"{name}: {purposes[name]}" if name in purposes else name,
            f"{steps:,}",
            duration_text(wait_s),
            duration_text(other_s),
        )
        for name, steps, wait_s, other_s in phases[:_MOST_PHASES]
    ]
    remark = "Other time goes to uploads, readings, warming up and retries."
    if len(phases) > _MOST_PHASES:
        remark += f" These are the longest {_MOST_PHASES} of {len(phases)} phases."
    return [Table(("Phase", "Steps", "Waiting for the filters", "Other time"), rows), remark]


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
    settings = "\n".join(f"{key}: {value_text(value)}" for key, value in settings_used_by(session).items())
    return [
        Table((), rows),
        Listing("Settings that this session used", settings),
        Listing("The config, without the lab's options and paths", session.get(layout.CONFIG)),
        Listing("Software", versions),
    ]
