"""labelm from Python: run a config, and load a session as arrays and DataFrames."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelm.arrays import Floats, Ints
from labelm.config import Overrides
from labelm.measuring import Observer
from labelm.reports import leave_report
from labelm.reports.opening import open_session, summarise
from labelm.reports.tables import labelled, session_tables
from labelm.running import Summary, UnfinishedError, plan_files, run_queue
from labelm.safety.interrupts import stop_on_signals
from labelm.session import read_task, refusing_damage

_logger = logging.getLogger("labelm")


@dataclass(frozen=True, eq=False)
class Results:
    """A session, in memory. A calibration has no rows, so its `features`, `target` and `hidden` are empty."""

    path: Path
    simulated: bool
    state: str
    """complete, running, interrupted, failed or killed."""
    summary: Summary = field(repr=False)
    """What `--json` prints. For a partial session, the results of the rows so far."""
    config: dict[str, Any] = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    """What `labelm export` writes, by the files' names."""
    features: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    """Rows × features, unscaled, in the table's order."""
    target: "pd.Series[Any]" = field(repr=False, default_factory=pd.Series)
    """Class labels, or numbers."""
    hidden: Floats = field(repr=False, default_factory=lambda: np.empty((0, 0)))
    """Rows × nodes, as a fraction of the open-filter reading. NaN where a row was not measured."""
    lines: Ints = field(repr=False, default_factory=lambda: np.empty(0, np.int64))
    """The line k of each node."""


@stop_on_signals()
def run(
    config: str | PathLike[str],
    overrides: Overrides = (),
    *,
    dry_run: bool = False,
    out: str | PathLike[str] = "runs",
) -> Results:
    """Do what `labelm run` does: run a config file into a new session in `out`, and leave its report.

    `overrides` is a dict such as `{"encoding.repeat": 2}`, or texts as typed after `--set`.
    Raises InputError before any instrument is touched, and LabelmError if the bench or the disk fails.
    """
    summaries: list[Summary] = []
    folder, plans = Path(out).absolute(), plan_files([Path(config)], _plain(overrides))
    try:
        run_queue(plans, folder, _Logging(), summaries.append, dry_run=dry_run)
    except UnfinishedError as error:
        _leave_report(path := Path(error.summary["session"]))
        note = f"All that was measured is saved. `labelm resume` finishes {path}"
        if isinstance(error.__cause__, KeyboardInterrupt):  # it must stop a loop that catches LabelmError
            error.__cause__.args = (note,)
            raise error.__cause__ from None
        error.add_note(note)
        raise
    _leave_report(path := Path(summaries[0]["session"]))
    return load(path)


def load(path: str | PathLike[str]) -> Results:
    """Read a session, which may be partial or still running. The file is left as it is."""
    session = open_session(Path(path))
    with refusing_damage(session.path):
        summary, rows = summarise(session), dict[str, Any]()
        if session.kind != "calibration":
            task = read_task(session)
            rows = {
                "features": pd.DataFrame(task.features, columns=list(task.feature_names)),
                "target": labelled(task, task.target).rename(task.target_name),
                "hidden": session["hidden/power"],
                "lines": session["hidden/line"],
            }
        config, tables = session.config.model_dump(mode="json"), session_tables(session)
        return Results(session.path, session.simulated, summary["state"], summary, config, tables, **rows)


class _Logging(Observer):
    def warn(self, text: str) -> None:
        _logger.warning(text)


def _leave_report(path: Path) -> None:
    try:
        leave_report(path)
    except Exception as error:  # the caller must still get the results
        _logger.warning("No report was written (%s).", error)


def _plain(overrides: Overrides) -> Overrides:
    """A loop over `np.linspace` gives NumPy's numbers, which the config does not take."""
    if isinstance(overrides, Mapping):
        return {k: v.tolist() if isinstance(v, np.generic | np.ndarray) else v for k, v in overrides.items()}
    return [overrides] if isinstance(overrides, str) else overrides
