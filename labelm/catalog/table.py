"""Many sessions as one tidy table of their settings and scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from labelm.catalog.entry import FACTS, Entry, cell_text
from labelm.reports import export_table


def write_table(entries: Sequence[Entry], folder: Path) -> Path:
    rows, settings = zip(*((row, e["settings"]) for e in entries for row in _rows(e)), strict=True)
    parts = [pd.DataFrame(list(map(_flat, part)), dtype=object) for part in (rows, settings)]
    return export_table(pd.concat(parts, axis=1), folder / "sessions.csv")


def _rows(entry: Entry) -> Iterator[dict[str, Any]]:
    """One for each readout. A session with no score still has one."""
    for mode, result in (entry["results"] or {None: {}}).items():
        low, high = result.get("interval", (None, None))
        score = {"mode": mode, "metric": result.get("metric"), "score": result.get("mean")}
        spread = {"interval_low": low, "interval_high": high}
        others = {k: v for k, v in result.items() if k not in ("metric", "mean", "interval", "same_rows")}
        rivals = {f"{name}_score": value for name, value in result.get("same_rows", {}).items()}
        yield {key: entry[key] for key in FACTS} | score | spread | others | rivals


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    return {key: cell_text(cell) if isinstance(cell, list) else cell for key, cell in row.items()}
