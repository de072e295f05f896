"""Many sessions as one table of their settings and scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from labelm.catalog.entry import FACTS, Entry, cell_text, score_keys
from labelm.config.public import public_name, public_settings
from labelm.reports import export_table
from labelm.reports.tables import same_rows_column
from labelm.session.public import WITHHELD, unlabelled

Row = dict[str, Any]
UNREADABLE = "cannot be read; `labelm list` says why"


def write_table(entries: Sequence[Entry], folder: Path) -> Path:
    """Writes a line for each readout of each session, with all that is stored of its score."""
    lines = [(entry, row) for entry in entries for row in _by_readout(entry)]
    return _write(lines, folder / "sessions.csv")


def write_list(entries: Sequence[Entry], folder: Path) -> Path:
    """Writes a line for each file, with the figures that the list shows. An unreadable one is marked."""
    return _write([(entry, _as_listed(entry)) for entry in entries], folder / "session-list.csv")


def public_entry(entry: Entry) -> Entry:
    """Returns the entry with those of its facts and settings that may leave the lab."""
    name = entry["name"] and public_name(entry["name"], entry["settings"])
    return entry | {
        "name": name,
        "file": entry["file"] if name == entry["name"] else unlabelled(Path(entry["file"]).name),
        "stop_reason": entry["stop_reason"] and WITHHELD,
        "settings": public_settings(entry["settings"]),
    }


def _write(lines: list[tuple[Entry, Row]], path: Path) -> Path:
    entries = [public_entry(entry) for entry, _ in lines]
    facts = [{key: entry[key] for key in FACTS} for entry in entries]
    scores = [row for _, row in lines]
    settings = [entry["settings"] for entry in entries]
    parts = [pd.DataFrame(list(map(_flat, part)), dtype=object) for part in (facts, scores, settings)]
    return export_table(pd.concat(parts, axis=1), path)


def _as_listed(entry: Entry) -> Row:
    row: Row = {"error": UNREADABLE if "error" in entry else None, "metric": None}
    for name, key in score_keys(entry).items():
        result = entry["results"][name]
        key = key.replace("score.", "own_")
        row["metric"] = result["metric"]
        row[f"{key}_score"] = result["mean"]
        row |= _bounds(f"{key}_interval", result.get("interval"))
        row |= {f"{key}_{fact}": result.get(fact) for fact in ("balanced_accuracy", "test_rows", "caveat")}
    if entry["capacity"]:
        row["capacity_total"] = entry["capacity"]["total"]
    return row | {f"{name}_baseline_score": score for name, score in entry["baselines"].items()}


def _by_readout(entry: Entry) -> Iterator[Row]:
    """Yields a row for each readout. A session with no score still has one row."""
    for mode, result in (entry["results"] or {None: {}}).items():
        row = {"mode": mode, "metric": result.get("metric"), "score": result.get("mean")}
        figures = dict(result) | {f"capacity_{key}": its for key, its in (entry["capacity"] or {}).items()}
        for versus in ("versus_linear", "versus_no_mixing"):
            figures |= {f"{versus}_{key}": its for key, its in figures.pop(versus, {}).items()}
        figures |= {same_rows_column(name): its for name, its in figures.pop("same_rows", {}).items()}
        intervals = figures.pop("same_rows_intervals", {})
        figures |= {f"{name}_baseline_interval": its for name, its in intervals.items()}
        figures |= {f"{name}_training_rows": its for name, its in figures.pop("baseline_rows", {}).items()}
        figures |= {f"output_{name}_score": its["mean"] for name, its in figures.pop("outputs", {}).items()}
        for key, value in figures.items():
            if key.endswith("interval"):
                row |= _bounds(key, value)
            elif key != "mean":
                row[key] = value
        yield row


def _bounds(name: str, interval: list[float] | None) -> Row:
    low, high = interval or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def _flat(row: Row) -> Row:
    return {key: cell_text(cell) if isinstance(cell, list) else cell for key, cell in row.items()}
