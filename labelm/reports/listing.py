"""What the files in a folder are, from what they store. Nothing is analysed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from labelm.errors import InputError
from labelm.reports.opening import open_file, summarise
from labelm.session import Session, newest
from labelm.studies.scan_file import Scan
from labelm.wording import METRIC_NAMES, caveat_text, score_text

Entry = dict[str, Any]


def list_folder(folder: Path) -> Iterator[Entry]:
    """In the order of the names, which begin with the date."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Name the one that holds your .h5 files.")
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".h5", ".hdf5") and path.is_file():
            try:
                if isinstance(opened := open_file(path), Scan):
                    entry = _of_scan(opened)
                else:
                    with opened.suspected():
                        entry = _of_session(opened)
            except InputError as error:
                entry = {"state": "unreadable", "error": str(error).removeprefix(f"{path}: ")}
            yield {"session": str(path), "kind": None, "simulated": None, "results": {}} | entry


def scores_text(entry: Entry) -> str:
    return ", ".join(
        f"{mode} {METRIC_NAMES[result['metric']]} {score_text(result['metric'], result['mean'])}"
        + (f" ({result['caveat']})" if "caveat" in result else "")
        for mode, result in entry["results"].items()
    )


def _of_session(session: Session) -> Entry:
    summary = summarise(session, analyse=False)
    return {key: summary[key] for key in ("name", "kind", "state", "complete", "settles")} | {
        "simulated": session.simulated,
        "latest_file": str(newest(session.path)),
        "planned_settles": session.expected_steps,
        "results": {
            mode: _result(result["metric"], result["mean"], caveat_text(result))
            for mode, result in summary.get("results", {}).items()
        },
    }


def _of_scan(scan: Scan) -> Entry:
    return {
        "name": scan.name,
        "kind": "scan",
        "state": "complete" if scan.complete else "partial",
        "complete": scan.complete,
        "simulated": True,
        "results": {"best": _result(scan.metric, scan.mean[scan.best])} if scan.best else {},
    }


def _result(metric: str, mean: float, caveat: str = "") -> dict[str, object]:
    if metric not in METRIC_NAMES or not np.isfinite(mean):
        raise ValueError("a score is not one")
    return {"metric": metric, "mean": float(mean)} | ({"caveat": caveat} if caveat else {})
