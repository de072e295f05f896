"""One line of the list: as JSON, as named cells, and in words. docs/outputs.md describes its fields."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any

from labelm.errors import UNSAFE
from labelm.wording import BASELINE_NAMES, counted, duration_text, score_text, value_text

Entry = dict[str, Any]

STOPPED = ("interrupted", "failed", "killed", "damaged")
QUEUE_STOPPED = "Its queue has stopped."
FACTS = (
    *("file", "name", "kind", "state", "simulated", "created", "tags", "notes", "settles"),
    *("planned_settles", "bench_seconds", "seconds_left", "stop_reason", "drift_accepted", "comb_drift_db"),
    *("safe", "recorded_elsewhere"),
)
USUAL_SCORES = ("digital", "optical", "best")
SCORES = ("metric", *USUAL_SCORES, "digital_balanced", "optical_balanced", "capacity", *BASELINE_NAMES)


def new_entry(path: Path | None, **facts: Any) -> Entry:
    """Returns an entry with these facts. It has every field, so that a script need not ask."""
    blank: Entry = {
        "session": str(path) if path else None,
        **dict.fromkeys(FACTS),
        "complete": False,
        "recorded_elsewhere": False,
        "has_plan": False,
        "activity": None,
        "silent": False,
        "waiting_for_light": False,
        "drift_accepted": False,
        "tags": [],
        "notes": "",
        "results": {},
        "headlines": "",
        "baselines": {},
        "settings": {},
        "best_at": {},
        "progress": None,
        "capacity": None,
        "resume": None,
        "danger": None,
        "units": [],
    }
    return blank | facts


def is_a_session(entry: Entry) -> bool:
    """Returns whether the entry has readings, unlike a scan, a waiting run or an unreadable file."""
    return entry["settles"] is not None


def score_keys(entry: Entry) -> dict[str, str]:
    """Returns the key by which each score is filtered and sorted, such as `score.two_layers`.

    A procedure's names are any text, so they are kept apart from the facts, baselines and settings.
    """
    keys: dict[str, str] = {}
    for name in entry["results"]:
        key = name if name in USUAL_SCORES else "score." + re.sub(r"\W+", "_", name.lower())
        while key in keys.values():
            key += "_"
        keys[name] = key
    return keys


def cells(entry: Entry) -> dict[str, Any]:
    """Returns all that an entry can be filtered and sorted by. A scan has the settings of its best score."""
    results = entry["results"]
    keys = score_keys(entry)
    scores = {f"{keys[name]}_balanced": result.get("balanced_accuracy") for name, result in results.items()}
    scores |= {keys[name]: result["mean"] for name, result in results.items()}
    metric = next((result["metric"] for result in results.values()), None)
    if entry["capacity"]:
        scores["capacity"] = entry["capacity"]["total"]
    facts = {key: entry[key] for key in FACTS}
    return {
        **entry["settings"],
        **entry["best_at"],
        **entry["baselines"],
        **scores,
        "metric": metric,
        **facts,
    }


def is_a_score(key: str) -> bool:
    """Returns whether this key of the `cells` is a score in the row's `metric`."""
    return key not in ("metric", "capacity") and (key in SCORES or key.startswith("score."))


def shown_text(row: dict[str, Any], key: str) -> str:
    """Returns one of a row's `cells` as the list shows it."""
    value = row.get(key)
    if value is not None and is_a_score(key):
        return score_text("accuracy" if key.endswith("_balanced") else row["metric"], value)
    return f"{value:.1f}" if value is not None and key == "capacity" else cell_text(value)


def last_active_s(entry: Entry) -> float:
    """Returns when a session took its last reading, or else when it was made."""
    return float(entry["last_reading_unix_s"] or datetime.fromisoformat(entry["created"]).timestamp())


def open_dangers(entries: list[Entry]) -> list[Entry]:
    """Returns the sessions that left a danger, latest first, unless a later one took over the same units."""
    at_a_bench = [entry for entry in entries if entry["units"] or entry["danger"]]
    taken_over: list[list[str]] = []
    dangers = []
    for entry in sorted(at_a_bench, key=last_active_s, reverse=True):
        if entry["danger"] and entry["units"] not in taken_over:
            dangers.append(entry)
        taken_over.append(entry["units"])
    return dangers


def cell_text(value: object) -> str:
    """Returns a value for a table's cell: a list without its brackets, and nothing for None."""
    items = value if isinstance(value, list) else [value]
    return ", ".join(value_text(item) for item in items if item is not None)


def progress_text(entry: Entry) -> str:
    """Returns the settles that count, of those needed. With no plan to finish, it is all that were taken."""
    if entry["has_plan"] and not entry["complete"]:
        return f"{entry['progress']['done']:,} of {counted(entry['progress']['needed'], 'settle')}"
    return counted(entry["settles"], "settle")


def detail_text(entry: Entry) -> str:
    """Returns what went wrong, and then how far the session has come. The scores are not part of it."""
    left_s = entry["seconds_left"]
    parts = [
        entry["danger"] and UNSAFE,
        entry.get("error") or entry["stop_reason"],
        entry["silent"] and f"SILENT for {duration_text(entry['idle_seconds'])}",
        "WAITING for the light" if entry["waiting_for_light"] else entry["activity"],
        entry["drift_accepted"] and "DRIFT ACCEPTED",
    ]
    if entry["state"] == "waiting":
        parts.append(f"{counted(entry['planned_settles'], 'settle')}, about {duration_text(left_s)}")
    elif is_a_session(entry) and not entry["complete"]:
        parts.append(progress_text(entry) + (f", {duration_text(left_s)} left" if left_s else ""))
    return "; ".join(part.removesuffix(".") for part in parts if part)
