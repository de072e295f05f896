"""What the page shows, in the words that it shows. The browser only lays it out."""

import re
import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from labelm.catalog import (
    STOPPED,
    USUAL_SCORES,
    Entry,
    cell_text,
    cells,
    detail_text,
    is_a_session,
    is_condition,
    keys_of,
    last_active_s,
    open_dangers,
    select,
    sorted_by,
)
from labelm.errors import UNSAFE
from labelm.procedures import Experiment, procedure_class
from labelm.serve.board import Board, Look
from labelm.wording import (
    METRIC_NAMES,
    capacity_lines,
    capacity_text,
    caveat_text,
    duration_text,
    evidence_text,
    rivals_text,
    score_text,
    verdict_lines,
)

View = dict[str, Any]

_USUAL_KIND = f"{Experiment.kind} · "  # it goes without saying
_NEWS_S = 24 * 3600
_MOST_TABS = 8
_MOST_WAITING = 8
_MOST_COLUMNS = 3
_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_SIGN = re.compile(r"\s*(!=|<=|>=|[=<>~])\s*")
_SILENT = (
    "The process is alive, but takes no readings. It may be computing, waiting for an answer at its "
    "terminal, or hung. To start it afresh, press Ctrl-C there, and run the command that it prints."
)
_IDLE = "The bench is still open in Python, and its RF may be on."


def live_view(board: Board, file: str | None) -> View:
    """Of this file, or else of the run that is going on, or else of the one that was last."""
    look, now_s = board.look(), time.time()
    sessions = sorted(
        filter(is_a_session, look.entries), key=lambda e: (e["state"] == "running", last_active_s(e))
    )
    sessions.reverse()
    watched = next((entry for entry in sessions if entry["file"] == file), sessions[0] if sessions else None)
    news = [
        e
        for e in sessions
        if e["state"] == "running" or (e["state"] in STOPPED and now_s - last_active_s(e) < _NEWS_S)
    ]
    return {
        "dangers": [{"file": e["file"], "text": e["danger"]} for e in open_dangers(look.entries)],
        "folder": str(board.folder),
        "problem": look.problem,
        "unread": look.unread,
        "tabs": [_heading(entry) for entry in news[:_MOST_TABS]],
        "queues": _queues(look),
        "run": watched and _run(watched, board.close_up(look, watched)),
    }


def matching(look: Look, query: str, sort: str | None) -> list[Entry]:
    """The search box holds words and conditions. Double quotes keep spaces."""
    tight = '"'.join(part if n % 2 else _SIGN.sub(r"\1", part) for n, part in enumerate(query.split('"')))
    terms = [re.sub("^#(?=.)", "tags=", term.replace('"', "")) for term in _TERM.findall(tight)]
    words = [term for term in terms if not is_condition(term)]
    return select(look.entries, filter(is_condition, terms), words, sort or "-created")


def table_view(look: Look, query: str, sort: str | None, most: int) -> View:
    """Beside the scores are the key that is sorted by, and the settings that tell these sessions apart."""
    entries = [entry for entry in matching(look, query, sort) if entry["file"]]
    shown, key = entries[:most], sorted_by(look.entries, sort)
    columns = list(dict.fromkeys([*([key] if key else []), *_telling(shown)]))[:_MOST_COLUMNS]
    return {
        "all": sum(bool(entry["file"]) for entry in look.entries),
        "matching": len(entries),
        "keys": sorted(keys_of(map(cells, look.entries))),
        "columns": columns,
        "rows": [_row(entry, columns) for entry in shown],
    }


def _heading(entry: Entry) -> View:
    state = "silent" if entry["silent"] else entry["state"]
    mood = "stopped" if state in (*STOPPED, "unreadable") or entry["danger"] else state
    return {key: entry[key] for key in ("file", "name", "simulated")} | {"state": state, "mood": mood}


def _run(entry: Entry, close_up: View) -> View:
    settles, planned, left_s = entry["settles"], entry["planned_settles"], entry["seconds_left"]
    has_plan = entry["has_plan"] and not entry["complete"]
    read_s = entry["last_reading_unix_s"]
    facts = {
        "Phase": None if entry["complete"] else close_up.get("phase"),
        "Settles": f"{settles:,} of {planned:,}" if has_plan else f"{settles:,}",
        "Time left": None if left_s is None else duration_text(left_s),
        "Bench time": duration_text(entry["bench_seconds"]) if left_s is None else None,
        "Last reading": "none yet" if read_s is None else f"{_age_text(time.time() - read_s)} ago",
    }
    return (
        close_up
        | _heading(entry)
        | {
            "about": " · ".join(
                filter(None, [entry["kind"], entry["file"], *(f"#{t}" for t in entry["tags"])])
            ),
            "notes": entry["notes"],
            "settles": settles,
            "share": settles / max(planned, 1) if has_plan else None,
            "facts": [pair for pair in facts.items() if pair[1]],
            "alarm": _alarm(entry),
            "drift_accepted": entry["drift_accepted"],
            "score": _score(entry, close_up["score"]),
        }
    )


def _age_text(seconds: float) -> str:
    return duration_text(max(seconds, 0)) if seconds < 2 * _NEWS_S else f"{seconds / _NEWS_S:.0f} days"


def _alarm(entry: Entry) -> View | None:
    if entry["danger"]:
        found = entry["danger"].removeprefix(f"{UNSAFE}. ")
        stop = f"\nSTOPPED: {entry['stop_reason']}" if entry["stop_reason"] else ""
        return {"title": UNSAFE, "text": found + stop, "command": entry["resume"]}
    if entry["silent"]:
        text = _SILENT if entry["has_plan"] else _IDLE
        return {"title": f"SILENT for {_age_text(entry['idle_seconds'])}", "text": text}
    if entry["state"] in STOPPED:
        return {
            "title": f"STOPPED: {entry['state']}",
            "text": entry["stop_reason"],
            "command": entry["resume"],
        }
    return None


def _score(entry: Entry, found: View | None) -> View:
    if found is None or "error" in found:
        return {"scores": [], "text": found["error"] if found else "Analysing the rows so far…"}
    scores = []
    for mode, result in found["results"].items():
        metric, beside, caveat = result["metric"], rivals_text(result), caveat_text(result)
        details = [f"On the same rows: {beside}"] if beside else []
        details += [evidence_text(result)] if "interval" in result else []
        details += verdict_lines(result)
        label = f"{mode} {METRIC_NAMES[metric]}" + (f" ({caveat})" if caveat else "")
        scores.append({"label": label, "value": score_text(metric, result["mean"]), "details": details})
    capacity = entry["capacity"]
    if capacity:
        scores.append(
            {"label": "capacity", "value": capacity_text(capacity), "details": capacity_lines(capacity)}
        )
    if "settles" not in found:
        return {"scores": scores, "text": "" if scores else "This session has no score."}
    so_far = f"PARTIAL: from the first {found['settles']:,} settles."
    return {"scores": scores, "text": so_far if scores else "Too few rows have been measured for a score."}


def _queues(look: Look) -> list[View]:
    queues = []
    for _, its in groupby((e for e in look.entries if e["state"] == "waiting"), lambda entry: entry["queue"]):
        runs = list(its)
        bench_s = sum(run["seconds_left"] for run in runs)
        queues.append(
            {
                "title": f"{len(runs)} waiting, {duration_text(bench_s)} of bench time",
                "command": runs[0]["resume"],
                "runs": [
                    _heading(run) | {"text": detail_text(run | {"stop_reason": None})}
                    for run in runs[:_MOST_WAITING]
                ],
                "more": max(len(runs) - _MOST_WAITING, 0),
            }
        )
    return queues


def _telling(entries: Sequence[Entry]) -> list[str]:
    """Those that differ, in the config's order. Sessions that lack a setting do not make it differ."""
    firsts: dict[str, object] = {}
    differing = set()
    for entry in entries:
        if not procedure_class(entry["kind"]).trains:
            continue
        for key, value in entry["settings"].items():
            if firsts.setdefault(key, value) != value:
                differing.add(key)
    return sorted((key for key in firsts if key in differing), key=lambda key: key.startswith("bench."))


def _row(entry: Entry, columns: list[str]) -> View:
    values = cells(entry)
    metric = values["metric"]
    capacity = [{"name": "capacity", "value": capacity_text(entry["capacity"])}] if entry["capacity"] else []
    return _heading(entry) | {
        "kind": entry["kind"],
        "about": " · ".join(filter(None, [entry["kind"], entry["file"]])).removeprefix(_USUAL_KIND),
        "is_session": is_a_session(entry),
        "created": (entry["created"] or "")[:16].replace("T", " "),
        "tags": entry["tags"],
        "notes": entry["notes"][:200],
        "detail": detail_text(entry),
        "metric": METRIC_NAMES.get(metric),
        "scores": {
            key: score_text(metric, values[key])
            for key in ("digital", "optical", "best", "linear")
            if metric and values.get(key) is not None
        },
        "own_scores": capacity
        + [
            {"name": name, "value": score_text(metric, result["mean"]), "caveat": result.get("caveat")}
            for name, result in entry["results"].items()
            if name not in USUAL_SCORES
        ],
        "caveats": {mode: result.get("caveat") for mode, result in entry["results"].items()},
        "cells": [cell_text(values.get(key)) for key in columns],
    }
