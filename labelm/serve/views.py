"""What the page shows, in the words that it shows. The browser only lays it out."""

import re
import time
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from labelm.catalog import (
    QUEUE_STOPPED,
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
    progress_text,
    select,
    sorted_by,
)
from labelm.errors import UNSAFE
from labelm.procedures import Experiment, procedure_class
from labelm.results import Findings
from labelm.serve.board import Board, Look
from labelm.wording import (
    METRIC_NAMES,
    duration_text,
    headlines,
    score_text,
)

View = dict[str, Any]

_USUAL_KIND = f"{Experiment.kind} · "  # it goes without saying
_DAY_S = 24 * 3600
_NEWS_S = _DAY_S  # a stopped run keeps its tab for so long
_MOST_TABS = 8
_MOST_WAITING = 8
_MOST_COLUMNS = 3
_LETTERS_OF_NOTES = 200
_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_SIGN = re.compile(r"\s*(!=|<=|>=|[=<>~])\s*")
_DATE_AND_TIME = re.compile(r"(\d{4}-\d+-\d+) +(\d+:\d)")
_SILENT = (
    "The process is alive, but takes no readings. It may be computing, waiting for an answer at its "
    "terminal, or hung. To start it afresh, press Ctrl-C there, and run the command that it prints."
)
_IDLE = "The bench is still open in Python, and its RF may be on."


def live_view(board: Board, file: str | None) -> View:
    """Returns the live view of this file, or else of the latest running one, or of the one that read last."""
    look = board.look()
    now_s = time.time()
    sessions = sorted(filter(is_a_session, look.entries), key=_precedence, reverse=True)
    chosen = [entry for entry in sessions if entry["file"] == file] or sessions
    watched = chosen[0] if chosen else None
    news = [entry for entry in sessions if _is_news(entry, now_s)]
    return {
        "dangers": [{"file": entry["file"], "text": entry["danger"]} for entry in open_dangers(look.entries)],
        "folder": str(board.folder),
        "problem": look.problem,
        "unread": look.unread,
        "tabs": [_heading(entry) for entry in news[:_MOST_TABS]],
        "queues": _queues(look),
        "run": watched and _run(watched, board.close_up(look, watched)),
    }


def matching(look: Look, query: str, sort: str | None) -> list[Entry]:
    """Returns the files that meet the search box's words and conditions. A run that waits has no file."""
    terms = _terms(query)
    words = [term for term in terms if not is_condition(term)]
    found = select(look.entries, filter(is_condition, terms), words, sort or "-created")
    return [entry for entry in found if entry["file"]]


def table_view(look: Look, query: str, sort: str | None, most: int) -> View:
    """Returns the table of sessions, with columns for the sort key and the settings that tell them apart."""
    entries = matching(look, query, sort)
    shown = entries[:most]
    sort_key = sorted_by(look.entries, sort)
    keys = [sort_key] if sort_key else []
    keys += _differing_settings(shown)
    columns = list(dict.fromkeys(keys))[:_MOST_COLUMNS]
    return {
        "all": sum(bool(entry["file"]) for entry in look.entries),
        "matching": [entry["file"] for entry in entries],
        "unreadable": [entry["file"] for entry in entries if "error" in entry],
        "keys": sorted(keys_of(map(cells, look.entries))),
        "columns": columns,
        "rows": [_row(entry, columns) for entry in shown],
    }


def _is_news(entry: Entry, now_s: float) -> bool:
    if entry["state"] in STOPPED:
        return now_s - last_active_s(entry) < _NEWS_S
    return bool(entry["state"] == "running")


def _precedence(entry: Entry) -> tuple[bool, float, str]:
    """Runs that are going on keep their order, whichever of them has read last."""
    if entry["state"] == "running":
        return True, datetime.fromisoformat(entry["created"]).timestamp(), entry["file"]
    return False, last_active_s(entry), entry["file"]


def _terms(query: str) -> list[str]:
    """Spaces part the terms, except in double quotes, around a sign, and between a date and its time."""
    parts = query.split('"')
    unquoted = parts[::2]
    parts[::2] = [_DATE_AND_TIME.sub(r"\1T\2", _SIGN.sub(r"\1", part)) for part in unquoted]
    terms = [term.replace('"', "") for term in _TERM.findall('"'.join(parts))]
    return [re.sub("^#(?=.)", "tags=", term) for term in terms]


def _heading(entry: Entry) -> View:
    state = mood = entry["state"]
    if entry["silent"] or entry["waiting_for_light"]:
        state = "silent" if entry["silent"] else "waiting for the light"
        mood = "held-up"
    if state in (*STOPPED, "refused", "unreadable") or entry["danger"]:
        mood = "stopped"
    return {key: entry[key] for key in ("file", "name", "simulated", "recorded_elsewhere")} | {
        "state": state,
        "mood": mood,
    }


def _run(entry: Entry, close_up: View) -> View:
    settles = entry["settles"]
    done = entry["progress"]["done"]
    left_s = None if entry["waiting_for_light"] else entry["seconds_left"]
    has_plan = entry["has_plan"] and not entry["complete"]
    read_s = entry["last_reading_unix_s"]
    is_reading = entry["state"] == "running" and not entry["waiting_for_light"]
    facts = {
        "Phase": None if entry["complete"] else close_up.get("phase"),
        "Settles": progress_text(entry),
        "Lost to faults": f"{settles - done} settles" if has_plan and settles > done else None,
        "Time left": None if left_s is None else duration_text(left_s),
        "Bench time": duration_text(entry["bench_seconds"]) if left_s is None else None,
        "Last reading": "none yet" if read_s is None else f"{_age_text(time.time() - read_s)} ago",
    }
    if entry["recorded_elsewhere"]:
        facts = {}
    tags = [f"#{tag}" for tag in entry["tags"]]
    return {
        **close_up,
        **_heading(entry),
        "about": " · ".join(filter(None, [entry["kind"], entry["file"], *tags])),
        "notes": entry["notes"],
        "settles": settles,
        "share": done / max(entry["progress"]["needed"], 1) if has_plan else None,
        "facts": [(label, text) for label, text in facts.items() if text],
        "alarm": _alarm(entry, close_up),
        "recovery": close_up.get("light") if is_reading else None,
        "drift_accepted": entry["drift_accepted"],
        "score": _score(close_up["score"]),
    }


def _age_text(seconds: float) -> str:
    return duration_text(max(seconds, 0)) if seconds < 2 * _DAY_S else f"{seconds / _DAY_S:.0f} days"


def _alarm(entry: Entry, close_up: View) -> View | None:
    if entry["danger"]:
        found = entry["danger"].removeprefix(f"{UNSAFE}. ")
        stop = f"\nSTOPPED: {entry['stop_reason']}" if entry["stop_reason"] else ""
        return {"title": UNSAFE, "text": found + stop, "command": entry["resume"]}
    if entry["silent"]:
        text = _SILENT if entry["has_plan"] else _IDLE
        return {"title": f"SILENT for {_age_text(entry['idle_seconds'])}", "text": text}
    if entry["waiting_for_light"]:
        return {"title": "WAITING for the light", "text": close_up.get("light")}
    if entry["state"] == "refused":
        return {"title": "REFUSED: no bench file was written", "text": entry["stop_reason"]}
    if entry["state"] in STOPPED:
        return {
            "title": f"STOPPED: {entry['state']}",
            "text": entry["stop_reason"],
            "command": entry["resume"],
        }
    return None


def _score(answer: View | None) -> View:
    if answer is None or "error" in answer:
        return {"scores": [], "text": answer["error"] if answer else "Analysing the rows so far…"}
    scores = []
    for each in headlines(answer["found"]):
        label = f"{each.label} ({each.caveat})" if each.caveat else each.label
        scores.append({"label": label, "value": each.value, "details": each.lines})
    if "settles" not in answer:
        return {"scores": scores, "text": ""}
    so_far = f"PARTIAL: from the first {answer['settles']:,} settles."
    return {"scores": scores, "text": so_far if scores else "Too few rows have been measured for a score."}


def _queues(look: Look) -> list[View]:
    queues = []
    waiting = [entry for entry in look.entries if entry["state"] == "waiting"]
    for _, of_one_queue in groupby(waiting, lambda entry: entry["queue"]):
        runs = list(of_one_queue)
        bench_s = sum(run["seconds_left"] for run in runs)
        queues.append(
            {
                "title": f"{len(runs)} waiting, {duration_text(bench_s)} of bench time",
                "command": runs[0]["resume"],
                "reason": (runs[0]["stop_reason"] or "").removeprefix(QUEUE_STOPPED).strip(),
                "runs": [
                    _heading(run) | {"text": detail_text(run | {"stop_reason": None})}
                    for run in runs[:_MOST_WAITING]
                ],
                "more": max(len(runs) - _MOST_WAITING, 0),
            }
        )
    return queues


def _differing_settings(entries: Sequence[Entry]) -> list[str]:
    """Returns their keys, in the config's order. Sessions that lack a setting do not make it differ."""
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
    capacity = headlines(Findings(capacity=entry["capacity"]))
    own_scores = [{"name": each.label, "value": each.value} for each in capacity]
    for name, result in entry["results"].items():
        if name not in USUAL_SCORES:
            value = score_text(metric, result["mean"])
            own_scores.append({"name": name, "value": value, "caveat": result.get("caveat")})
    return _heading(entry) | {
        "kind": entry["kind"],
        "about": " · ".join(filter(None, [entry["kind"], entry["file"]])).removeprefix(_USUAL_KIND),
        "is_session": is_a_session(entry),
        "created": (entry["created"] or "")[: len("2026-03-01T08:20")].replace("T", " "),
        "tags": entry["tags"],
        "notes": entry["notes"][:_LETTERS_OF_NOTES],
        "detail": detail_text(entry),
        "metric": METRIC_NAMES.get(metric),
        "scores": {
            key: score_text(metric, values[key])
            for key in ("digital", "optical", "best", "linear")
            if metric and values.get(key) is not None
        },
        "own_scores": own_scores,
        "caveats": {mode: result.get("caveat") for mode, result in entry["results"].items()},
        "cells": [cell_text(values.get(key)) for key in columns],
    }
