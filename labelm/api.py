"""labelm from Python: run a config, and load a session as arrays and DataFrames."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labelm import lifecycle, reports
from labelm.arrays import Floats, Ints
from labelm.config import Config, Overrides, load_analysis, load_bench, load_config, parse_overrides
from labelm.config.importing import refuse_while_importing
from labelm.errors import InputError
from labelm.lifecycle import Plan, UnfinishedError
from labelm.lifecycle.by_hand import OpenBench
from labelm.notebook_view import NotebookView, logger
from labelm.procedures.own import Function, OwnProcedure
from labelm.reports.notebook_results import results_html, results_text
from labelm.reports.opening import summarise
from labelm.reports.tables import labelled, session_tables
from labelm.results import Summary
from labelm.safety.interrupts import stop_on_signals
from labelm.session import Session, layout
from labelm.tables.given_arrays import task_of_arrays
from labelm.tasks import Task

File = str | PathLike[str]
Source = File | Mapping[str, Any]
"""A YAML file, or what it would hold."""
Data = tuple[Any, Any]
"""(x, y): the features and the target, each an array, a list, a DataFrame or a Series."""


@dataclass(frozen=True, eq=False)
class Results:
    """A session, in memory. Without a task, its `features`, `target` and `hidden` are empty."""

    path: Path
    simulated: bool
    state: str
    """complete, running, interrupted, failed, killed or damaged."""
    summary: dict[str, Any] = field(repr=False)
    """What `--json` prints. For a partial session, the results of the rows so far."""
    config: dict[str, Any] = field(repr=False)
    tables: dict[str, pd.DataFrame] = field(repr=False)
    """What `labelm export` writes, by the files' names."""
    arrays: dict[str, Any] = field(repr=False)
    """What `bench.store` kept, by name."""
    features: pd.DataFrame = field(repr=False, default_factory=pd.DataFrame)
    """Rows × features, unscaled, in the table's order."""
    target: "pd.Series[Any] | pd.DataFrame" = field(repr=False, default_factory=pd.Series)
    """Class labels, or numbers. Several outputs are a DataFrame, with a column for each."""
    hidden: Floats = field(repr=False, default_factory=lambda: np.empty((0, 0)))
    """Rows × nodes, as a fraction of the open-filter reading. NaN where a row was not measured.

    Nodes that were recorded elsewhere keep their own unit, and have no `lines`.
    """
    lines: Ints = field(repr=False, default_factory=lambda: np.empty(0, np.int64))
    """The line k of each node."""

    def __repr__(self) -> str:
        heading = f"Results(path={self.path!r}, simulated={self.simulated}, state={self.state!r})"
        return results_text(heading, Summary.model_validate(self.summary))

    def _repr_html_(self) -> str:
        """A notebook shows this in place of the text."""
        summary = Summary.model_validate(self.summary)
        return results_html(f"{summary.name}: {self.state}, in {self.path}", summary)


@stop_on_signals()
def run(
    config: Source,
    overrides: Overrides = (),
    *,
    data: Data | None = None,
    procedure: Function | None = None,
    dry_run: bool = False,
    out: File = "runs",
) -> Results:
    """Do what `labelm run` does: run a config into a new session in `out`, and leave its report.

    `overrides` is a dict such as `{"encoding.repeat": 2}`, or texts as typed after `--set`.
    `data=(x, y)` takes the place of task.file or task.dataset.
    With a `procedure` of your own, `config` may be just a bench.
    Raises InputError before any instrument is touched, and LabelmError if the bench or the disk fails.
    """
    folder = Path(out).absolute()
    planned = _plan(config, overrides, procedure, data)
    with _to_the_end() as summaries:
        lifecycle.run_queue([planned], folder, NotebookView(), summaries.append, dry_run=dry_run)
    return load(summaries[0].session)


def analyse(
    config: Source,
    overrides: Overrides = (),
    *,
    data: Data | None = None,
    hidden: Any = None,
    out: File = "runs",
) -> Results:
    """Do what `labelm analyse` does: score a hidden layer that was recorded elsewhere.

    `hidden` is rows × nodes, in any unit, and goes with `data=(x, y)`. There, x may be None.
    Without `hidden`, the config's task.hidden names the nodes.
    """
    refuse_while_importing()
    changes = _changes(overrides, data)
    if hidden is not None:
        if data is None:
            raise InputError("hidden is given without its target. Add data=(x, y), where x may be None.")
        changes["task.hidden"] = "hidden"
    loaded, task = _with_data(load_analysis(_source(config), changes), data, hidden)
    path = lifecycle.analyse(loaded, Path(out).absolute(), task).session
    _leave_report(path)
    return load(path)


def plan(
    config: Source, overrides: Overrides = (), *, data: Data | None = None, procedure: Function | None = None
) -> dict[str, Any]:
    """Return what `labelm plan --json` prints."""
    return lifecycle.describe(_plan(config, overrides, procedure, data))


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
    return load(summaries[0].session)


def replay(path: File, overrides: Overrides = (), *, procedure: Function | None = None) -> Results:
    """Do what `labelm replay` does. The summary has `reproduced` and `differences`."""
    session = Session.read(Path(path))
    summary = lifecycle.replay(session, _changes(overrides), function=procedure)
    return _results(session, summary.changed(state=session.state))


def bench(
    config: Source | None = None,
    overrides: Overrides = (),
    *,
    data: Data | None = None,
    dry_run: bool = False,
    out: File = "runs",
) -> OpenBench:
    """Connect, check and switch on the bench, to use it by hand. Its session goes into `out`."""
    refuse_while_importing()
    source = None if config is None else _source(config)
    changes = _changes(overrides, data) | {"procedure": "by hand"}
    loaded, task = _with_data(load_bench(source, changes), data)
    view = NotebookView(shows_progress=False)
    return OpenBench(loaded, Path(out).absolute(), view, dry_run=dry_run, task=task)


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
                "target": _target(task),
            }
            if task.nodes is None:
                rows |= {"hidden": session.get(layout.HIDDEN), "lines": session.get(layout.HIDDEN_LINES)}
            else:
                rows["hidden"] = task.nodes
        return Results(
            path=session.path,
            simulated=session.simulated,
            state=summary.state,
            summary=summary.as_json(),
            config=session.config.model_dump(mode="json"),
            tables=session_tables(session),
            arrays=session.get(layout.ARRAYS),
            **rows,
        )


def _target(task: Task) -> "pd.Series[Any] | pd.DataFrame":
    if task.output_names:
        return pd.DataFrame(task.target, columns=list(task.output_names))
    return labelled(task, task.target).rename(task.target_name)


def _plan(config: Source, overrides: Overrides, function: Function | None, data: Data | None) -> Plan:
    refuse_while_importing()
    changes = _changes(overrides, data)
    if function is None:
        loaded = load_config(_source(config), changes)
    elif callable(function):
        loaded = load_bench(_source(config), changes | {"procedure": OwnProcedure.of(function).name})
    else:
        raise InputError(f"procedure is {function!r}. Pass a function, which is called with the bench.")
    loaded, task = _with_data(loaded, data)
    return lifecycle.plan_config(loaded, function, task)


def _with_data(config: Config, data: Data | None, hidden: Any = None) -> tuple[Config, Task | None]:
    """Returns the task of the arrays, if there are any, and the config that names their target."""
    if data is None:
        return config, None
    task, task_config = task_of_arrays(data, config.task, config.seed, hidden)
    return config.model_copy(update={"task": task_config}), task


@contextmanager
def _to_the_end() -> Iterator[list[Summary]]:
    """Gives a list for the run's summary, and leaves a report whether the run ends or stops."""
    summaries: list[Summary] = []
    try:
        yield summaries
    except UnfinishedError as error:
        path = error.summary.session
        _leave_report(path)
        note = error.loss or f"All that was measured is saved. `labelm resume` finishes {path}"
        if isinstance(error.__cause__, KeyboardInterrupt):  # it must stop a loop that catches LabelmError
            error.__cause__.args = (note,)
            raise error.__cause__ from None
        error.add_note(note)
        raise
    _leave_report(summaries[0].session)


def _leave_report(path: Path) -> None:
    try:
        reports.leave_report(path)
    except Exception as error:  # the caller must still get the results
        logger.warning("No report was written (%s).", error)


def _source(config: Source) -> Path | dict[str, Any]:
    if not isinstance(config, Mapping | str | PathLike):
        raise InputError(f"The config is a {type(config).__name__}. Give a YAML file's path, or a dict.")
    return dict(_plain(config)) if isinstance(config, Mapping) else Path(config)


def _changes(overrides: Overrides, data: Data | None = None) -> dict[str, object]:
    """Returns the overrides by their full keys. With `data`, they set the config's own table aside."""
    changes = parse_overrides([overrides] if isinstance(overrides, str) else _plain(overrides))
    if data is None:
        return changes
    for key in ("task.file", "task.dataset"):
        if changes.get(key) not in (None, "arrays"):
            raise InputError(f"Both data and {key} are given. Remove one of the two.")
    return changes | {"task.dataset": "arrays", "task.file": None}


def _plain(value: Any) -> Any:
    """A loop over `np.linspace` gives NumPy's numbers, which the config does not take."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
