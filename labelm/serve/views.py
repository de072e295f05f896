"""What the page shows, in the words that it shows. The browser only lays it out."""

import re
import time
from datetime import datetime
from itertools import groupby

from labelm.catalog.entry import (
    QUEUE_STOPPED,
    STOPPED,
    Entry,
    cells,
    detail_text,
    is_a_session,
    last_active_s,
    open_dangers,
    progress_text,
    score_keys,
    shown_text,
)
from labelm.catalog.query import full_key, is_condition, select
from labelm.errors import UNSAFE
from labelm.procedures import procedure_class
from labelm.reports.axes import axis_label
from labelm.serve.board import Board, Look
from labelm.serve.glance import glance, score_so_far
from labelm.serve.workers import View, Workers
from labelm.wording import BASELINE_NAMES, METRIC_NAMES, counted, duration_text

_DAY_S = 24 * 3600
_MOST_TABS = 8
_MOST_WAITING = 8
_MOST_SETTINGS = 3  # more columns would not fit on a laptop's screen
_FIRST_COLUMNS = {"name": "session", "state": "state", "created": "started"}
_SCORE_COLUMNS = {"digital": "digital", "optical": "optical", "linear": BASELINE_NAMES["linear"]}
_LETTERS_OF_NOTES = 200
_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_SIGN = re.compile(r"\s*(!=|<=|>=|[=<>~])\s*")
_DATE_AND_TIME = re.compile(r"(\d{4}-\d+-\d+) +(\d+:\d)")
_SILENT = (
    "The process is alive, but takes no readings. It may be computing, waiting for an answer at its "
    "terminal, or hung. To start it afresh, press Ctrl-C there, and run the command that it prints."
)
_IDLE = "The bench is still open in Python, and its RF may be on."


def live_view(board: Board, workers: Workers, file: str | None) -> View:
    """Returns the live view of this file, or else of the latest running one, or of the one that read last."""
    look = board.look()
    sessions = sorted(filter(is_a_session, look.entries), key=_precedence, reverse=True)
    chosen = [entry for entry in sessions if entry["file"] == file] or sessions
    waiting = [entry for entry in look.entries if entry["state"] == "waiting"]
    return {
        "dangers": [{"file": entry["file"], "text": entry["danger"]} for entry in open_dangers(look.entries)],
        "folder": str(board.folder),
        "problem": look.problem,
        "unread": look.unread,
        "tabs": [_heading(entry) for entry in sessions if _is_news(entry)][:_MOST_TABS],
        "queues": [_queue(list(runs)) for _, runs in groupby(waiting, lambda entry: entry["queue"])],
        "run": _run(chosen[0], workers) if chosen else None,
    }


def matching(look: Look, query: str, sort: str | None) -> list[Entry]:
    """Returns the files that meet the search box's words and conditions. A run that waits has no file."""
    terms = _terms(query)
    words = [term for term in terms if not is_condition(term)]
    found = select(look.entries, filter(is_condition, terms), words, sort or "-created")
    return [entry for entry in found if entry["file"]]


def table_view(look: Look, query: str, sort: str | None, most: int) -> View:
    """Returns the table of sessions, with columns for the sort key and the settings that tell them apart."""
    found = matching(look, query, sort)
    sort_key = full_key((sort or "created").removeprefix("-"), map(cells, look.entries))
    settings = _differing_settings(found[:most])
    headings = _FIRST_COLUMNS | _SCORE_COLUMNS
    further = settings[:_MOST_SETTINGS]
    if sort_key not in (*headings, *further):
        further = [sort_key, *further[: _MOST_SETTINGS - 1]]
    headings |= {key: BASELINE_NAMES.get(key) or axis_label(key) for key in further}
    return {
        "all": sum(bool(entry["file"]) for entry in look.entries),
        "matching": [entry["file"] for entry in found],
        "unreadable": [entry["file"] for entry in found if "error" in entry],
        "sort_key": sort_key,
        "headings": list(headings.items()),
        "rows": [_row(entry, [*_SCORE_COLUMNS, *further]) for entry in found[:most]],
    }


def _is_news(entry: Entry) -> bool:
    has_stopped_today = entry["state"] in STOPPED and time.time() - last_active_s(entry) < _DAY_S
    return has_stopped_today or entry["state"] == "running"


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
    facts = {key: entry[key] for key in ("file", "name", "kind", "tags", "simulated", "recorded_elsewhere")}
    return facts | {"state": state, "mood": mood}


def _run(entry: Entry, workers: Workers) -> View:
    done = entry["progress"]["done"]
    lost = entry["settles"] - done
    is_under_way = entry["has_plan"] and not entry["complete"]
    is_waiting = entry["waiting_for_light"]
    read_s = entry["last_reading_unix_s"]
    facts = {
        "Now": not is_waiting and entry["activity"],
        "Measured": progress_text(entry),
        "Lost to faults": is_under_way and lost and counted(lost, "settle"),
        "Bench time": not entry["seconds_left"] and duration_text(entry["bench_seconds"]),
        "Time left": not is_waiting and entry["seconds_left"] and duration_text(entry["seconds_left"]),
        "Last reading": read_s and f"{_age_text(time.time() - read_s)} ago",
    }
    lacks_scores = not entry["complete"] and not entry["results"]
    can_score = procedure_class(entry["kind"]).scores_while_unfinished
    return {
        **workers.latest(glance, entry),
        **(workers.latest(score_so_far, entry) if lacks_scores and can_score else {}),
        **_heading(entry),
        **{key: entry[key] for key in ("notes", "settles", "drift_accepted")},
        "share": done / max(entry["progress"]["needed"], 1) if is_under_way else None,
        "facts": [(label, text) for label, text in facts.items() if text and not entry["recorded_elsewhere"]],
        "alarm": _alarm(entry),
    }


def _age_text(seconds: float) -> str:
    return duration_text(max(seconds, 0)) if seconds < 2 * _DAY_S else f"{seconds / _DAY_S:.0f} days"


def _alarm(entry: Entry) -> View | None:
    if entry["danger"]:
        found = entry["danger"].removeprefix(f"{UNSAFE}. ")
        stop = f"\nSTOPPED: {entry['stop_reason']}" if entry["stop_reason"] else ""
        return {"title": UNSAFE, "text": found + stop, "command": entry["resume"]}
    if entry["silent"]:
        text = _SILENT if entry["has_plan"] else _IDLE
        return {"title": f"SILENT for {_age_text(entry['idle_seconds'])}", "text": text}
    if entry["waiting_for_light"]:
        return {"title": "WAITING for the light", "text": entry["activity"]}
    if entry["state"] == "refused":
        return {"title": "REFUSED: no bench file was written", "text": entry["stop_reason"]}
    if entry["state"] in STOPPED:
        return {"title": "STOPPED", "text": entry["stop_reason"], "command": entry["resume"]}
    return None


def _queue(runs: list[Entry]) -> View:
    bench_s = sum(run["seconds_left"] for run in runs)
    shown = runs[:_MOST_WAITING]
    return {
        "title": f"{len(runs)} waiting, {duration_text(bench_s)} of bench time",
        "command": runs[0]["resume"],
        "reason": (runs[0]["stop_reason"] or "").removeprefix(QUEUE_STOPPED).strip(),
        "runs": [_heading(run) | {"text": detail_text(run | {"stop_reason": None})} for run in shown],
        "more": len(runs) - len(shown),
    }


def _differing_settings(entries: list[Entry]) -> list[str]:
    """Returns their keys, in the config's order. Sessions that lack a setting do not make it differ."""
    firsts: dict[str, object] = {}
    differing = set()
    for entry in entries:
        if procedure_class(entry["kind"]).trains:
            settings = entry["settings"]
            differing |= {key for key, value in settings.items() if firsts.setdefault(key, value) != value}
    return sorted((key for key in firsts if key in differing), key=lambda key: key.startswith("bench."))


def _row(entry: Entry, columns: list[str]) -> View:
    """A score that has no column is named in the row, and none is shown without its caveat."""
    values = cells(entry)
    keys = score_keys(entry)
    caveats = {key: entry["results"][name].get("caveat") for name, key in keys.items()}
    if entry["capacity"]:
        keys["capacity"] = "capacity"
    return _heading(entry) | {
        "is_session": is_a_session(entry),
        "created": (entry["created"] or "")[: len("2026-03-01T08:20")].replace("T", " "),
        "notes": entry["notes"][:_LETTERS_OF_NOTES],
        "detail": detail_text(entry),
        "metric": METRIC_NAMES.get(values["metric"]),
        "own_scores": [
            {"name": name, "value": shown_text(values, key), "caveat": caveats.get(key)}
            for name, key in keys.items()
            if key not in columns
        ],
        "cells": [{"value": shown_text(values, key), "caveat": caveats.get(key)} for key in columns],
    }
