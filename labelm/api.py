"""labelm from Python: run a config, and load a session as arrays and DataFrames."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelm import lifecycle
from labelm.arrays import Floats, Ints
from labelm.config import Overrides, load_bench, load_config, parse_overrides
from labelm.config.importing import refuse_while_importing
from labelm.errors import InputError
from labelm.lifecycle import Plan, Summary, UnfinishedError
from labelm.lifecycle.by_hand import OpenBench
from labelm.notebook_view import NotebookView, logger
from labelm.procedures.own import Function, OwnProcedure
from labelm.reports import leave_report
from labelm.reports.opening import summarise
from labelm.reports.tables import labelled, session_tables
from labelm.safety.interrupts import stop_on_signals
from labelm.session import Session, layout

File = str | PathLike[str]
Source = File | Mapping[str, Any]
"""A YAML file, or what it would hold."""


@dataclass(frozen=True, eq=False)
class Results:
    """A session, in memory. Without a task, its `features`, `target` and `hidden` are empty."""

    path: Path
    simulated: bool
    state: str
    """complete, running, interrupted, failed, killed or damaged."""
    summary: Summary = field(repr=False)
    """What `--json` prints. For a partial session, the results of the rows so far."""
    config: dict[str, Any] = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    """What `labelm export` writes, by the files' names."""
    arrays: dict[str, Any] = field(repr=False)
    """What `bench.store` kept, by name."""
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
    config: Source,
    overrides: Overrides = (),
    *,
    procedure: Function | None = None,
    dry_run: bool = False,
    out: File = "runs",
) -> Results:
    """Do what `labelm run` does: run a config into a new session in `out`, and leave its report.

    `overrides` is a dict such as `{"encoding.repeat": 2}`, or texts as typed after `--set`.
    With a `procedure` of your own, `config` may be just a bench.
    Raises InputError before any instrument is touched, and LabelmError if the bench or the disk fails.
    """
    folder, planned = Path(out).absolute(), _plan(config, overrides, procedure)
    with _to_the_end() as summaries:
        lifecycle.run_queue([planned], folder, NotebookView(), summaries.append, dry_run=dry_run)
    return load(summaries[0]["session"])


def plan(config: Source, overrides: Overrides = (), *, procedure: Function | None = None) -> dict[str, Any]:
    """What `labelm plan --json` prints."""
    return lifecycle.describe(_plan(config, overrides, procedure))


@stop_on_signals()
def resume(
    path: File, overrides: Overrides = (), *, procedure: Function | None = None, accept_drift: bool = False
) -> Results:
    """Do what `labelm resume` does."""
    refuse_while_importing()
    with _to_the_end() as summaries:
        lifecycle.resume(
            Path(path),
            _changes(overrides),
            NotebookView(),
            summaries.append,
            accept_drift=accept_drift,
            function=procedure,
        )
    return load(summaries[0]["session"])


def replay(path: File, overrides: Overrides = (), *, procedure: Function | None = None) -> Results:
    """Do what `labelm replay` does. The summary has `reproduced` and `differences`."""
    session = Session.read(Path(path))
    summary = lifecycle.replay(session, _changes(overrides), function=procedure)
    return _results(session, summary | {"state": session.state})


def bench(
    config: Source | None = None, overrides: Overrides = (), *, dry_run: bool = False, out: File = "runs"
) -> OpenBench:
    """Connect, check and switch on the bench, to use it by hand. Its session goes into `out`."""
    refuse_while_importing()
    loaded = load_bench(
        None if config is None else _source(config), _changes(overrides) | {"procedure": "by hand"}
    )
    return OpenBench(loaded, Path(out).absolute(), NotebookView(shows_progress=False), dry_run=dry_run)


def load(path: File) -> Results:
    """Read a session, which may be partial or still running. The file is left as it is."""
    session = Session.read(Path(path))
    return _results(session, summarise(session))


def _results(session: Session, summary: Summary) -> Results:
    with session.suspected():
        rows: dict[str, Any] = {}
        if layout.TASK in session:
            task = session.task
            rows = {
                "features": pd.DataFrame(task.features, columns=list(task.feature_names)),
                "target": labelled(task, task.target).rename(task.target_name),
                "hidden": session.get(layout.HIDDEN),
                "lines": session.get(layout.HIDDEN_LINES),
            }
        config, tables, arrays = (
            session.config.model_dump(mode="json"),
            session_tables(session),
            session.get(layout.ARRAYS),
        )
        return Results(
            session.path, session.simulated, summary["state"], summary, config, tables, arrays, **rows
        )


def _plan(config: Source, overrides: Overrides, function: Function | None) -> Plan:
    refuse_while_importing()
    if function is None:
        return lifecycle.plan_config(load_config(_source(config), _changes(overrides)))
    if not callable(function):
        raise InputError(f"procedure is {function!r}. Pass a function, which is called with the bench.")
    loaded = load_bench(_source(config), _changes(overrides) | {"procedure": OwnProcedure.of(function).name})
    return lifecycle.plan_config(loaded, function)


@contextmanager
def _to_the_end() -> Iterator[list[Summary]]:
    summaries: list[Summary] = []
    try:
        yield summaries
    except UnfinishedError as error:
        _leave_report(path := Path(error.summary["session"]))
        note = f"All that was measured is saved. `labelm resume` finishes {path}"
        if isinstance(error.__cause__, KeyboardInterrupt):  # it must stop a loop that catches LabelmError
            error.__cause__.args = (note,)
            raise error.__cause__ from None
        error.add_note(note)
        raise
    _leave_report(Path(summaries[0]["session"]))


def _leave_report(path: Path) -> None:
    try:
        leave_report(path)
    except Exception as error:  # the caller must still get the results
        logger.warning("No report was written (%s).", error)


def _source(config: Source) -> Path | dict[str, Any]:
    if not isinstance(config, Mapping | str | PathLike):
        raise InputError(f"The config is a {type(config).__name__}. Give a YAML file's path, or a dict.")
    return dict(_plain(config)) if isinstance(config, Mapping) else Path(config)


def _changes(overrides: Overrides) -> dict[str, object]:
    return parse_overrides([overrides] if isinstance(overrides, str) else _plain(overrides))


def _plain(value: Any) -> Any:
    """A loop over `np.linspace` gives NumPy's numbers, which the config does not take."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, PathLike):
        return fspath(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
