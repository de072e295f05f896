"""Many sessions as one tidy table of their settings and scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from labelm.catalog.entry import FACTS, Entry, cell_text
from labelm.reports import export_table

_FOR_A_BASELINE = {"same_rows": "score", "baseline_rows": "training_rows"}


def write_table(entries: Sequence[Entry], folder: Path) -> Path:
    rows, settings = zip(*((row, e["settings"]) for e in entries for row in _rows(e)), strict=True)
    parts = [pd.DataFrame(list(map(_flat, part)), dtype=object) for part in (rows, settings)]
    return export_table(pd.concat(parts, axis=1), folder / "sessions.csv")


def _rows(entry: Entry) -> Iterator[dict[str, Any]]:
    """One for each readout. A session with no score still has one."""
    for mode, result in (entry["results"] or {None: {}}).items():
        row = {key: entry[key] for key in FACTS}
        row |= {"mode": mode, "metric": result.get("metric"), "score": result.get("mean")}
        result = dict(result) | {f"capacity_{key}": its for key, its in (entry["capacity"] or {}).items()}
        result |= {f"versus_linear_{key}": value for key, value in result.pop("versus_linear", {}).items()}
        for key, value in result.items():
            if key.endswith("interval"):
                row |= dict(zip((f"{key}_low", f"{key}_high"), value or (None, None), strict=False))
            elif isinstance(value, dict):
                row |= {f"{name}_{_FOR_A_BASELINE.get(key, key)}": its for name, its in value.items()}
            elif key != "mean":
                row[key] = value
        yield row


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    return {key: cell_text(cell) if isinstance(cell, list) else cell for key, cell in row.items()}
