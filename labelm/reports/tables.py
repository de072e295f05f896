"""A session as tables, for `labelm export` and `labelm.load`. Rows and steps count from 0, as in the file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from labelm.arrays import Floats, Ints
from labelm.config import FILTERS
from labelm.optics import CAUSES, LINES, NODES, Held
from labelm.reports.readings import (
    computed_rows,
    measured_rows,
    modes_with_results,
    output_names,
    own_measurements,
    predictions,
    read_drift,
    readout_weights,
)
from labelm.results import Findings
from labelm.session import Session, Status, layout
from labelm.tasks import Task
from labelm.tasks.capacity import polynomial_name
from labelm.wording import BASELINE_NAMES, node_names

Columns = dict[str, Any]


def session_tables(session: Session) -> dict[str, pd.DataFrame]:
    """Returns the tables that this session has, each under the name of the function that makes it."""
    makers = [_fit, _settling, _spectra, _readings, _arrays, _capacity, _components]
    if layout.REPARTITIONS in session:
        makers += [_rows, _hidden, _scores, _output_scores, _weights, _weight_filters]
    if not session.config.recorded_elsewhere:
        makers += [_drift, _steps, _events, _calls]
    made = {make.__name__.removeprefix("_"): make(session) for make in makers}
    return {name: _table(session, parts) for name, parts in made.items() if parts}


def rows_table(session: Session) -> pd.DataFrame:
    """Returns each row's features and target, with what was predicted for it."""
    return _table(session, _rows(session))


def filters_table(session: Session) -> pd.DataFrame:
    """Returns the filters that the steps cite, with a line for each filter's attenuation, phase and port."""
    filters = session.get(layout.LOG_TABLES[1])[: session.get(layout.LOG_COUNT)[1]]
    quantities = ("attenuation_db", "phase_rad", "port")
    values = np.stack([filters[name] for name in quantities], axis=1).reshape(-1, len(LINES))
    numbers = np.repeat(np.arange(len(filters)), len(quantities))
    columns: Columns = {"filter": numbers, "quantity": np.tile(quantities, len(filters))}
    columns |= {name: filters[name][numbers] for name in ("shift_ghz", "window_ghz")}
    columns |= {f"line{line:+d}": its for line, its in zip(LINES, values.T, strict=True)}
    return _table(session, [columns])


def labelled(task: Task, values: Floats) -> "pd.Series[Any]":
    """Returns targets or predictions in the table's own terms: class labels, or numbers."""
    if not task.classes:
        return pd.Series(values)
    codes = np.nan_to_num(values, nan=-1).astype(np.int64)
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(task.classes)))


def prediction_names(task: Task, mode: str) -> list[str]:
    """Returns the columns of the table `rows` that hold this mode's predictions."""
    if task.output_names is None:
        return [f"{mode}_prediction"]
    return [f"{mode}_prediction_{name}" for name in task.output_names]


def same_rows_column(rival: str) -> str:
    """Returns the column for a rival's score on a readout's test rows. The digital one has its own too."""
    return "digital_score_on_same_rows" if rival == "digital" else f"{rival}_score"


def _table(session: Session, parts: list[Columns]) -> pd.DataFrame:
    table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    return table.assign(**_marks(session))


def _marks(session: Session) -> dict[str, bool]:
    """Returns the columns that every table ends with, since it may be copied on alone."""
    state = session.state
    marks = {"recorded_elsewhere": True} if session.config.recorded_elsewhere else {}
    if state != "complete":
        marks["damaged" if state == "damaged" else "partial"] = True
    return marks | {"simulated": session.simulated}


def _rows(session: Session) -> list[Columns]:
    task = session.task
    place: Columns = {"row": np.arange(len(task.target))}
    found: Columns = {}
    if layout.ROW_NUMBERS in session:
        place = {"row_number": session.get(layout.ROW_NUMBERS)}
    else:
        drawn = session.get(layout.REPARTITIONS)
        found["split"] = np.select([drawn.is_training[0], drawn.is_test[0]], ["training", "test"], "unused")
    for mode in modes_with_results(session):
        predicted = predictions(session, mode)[0].reshape(task.target_columns.shape)
        for name, values in zip(prediction_names(task, mode), predicted.T, strict=True):
            found[name] = labelled(task, values)
        outputs = session.get(layout.TESTED.of(mode)).outputs.T
        names = [f"_{name}" for name in output_names(task)] if len(outputs) > 1 else [""]
        found |= {f"{mode}_output{name}": output for name, output in zip(names, outputs, strict=True)}
    if layout.OUTSIDE_RANGE in session:
        found["outside_range"] = session.get(layout.OUTSIDE_RANGE)
    given: list[tuple[str, Any]] = list(zip(task.feature_names, task.features.T, strict=True))
    if np.isfinite(task.target).any():
        for name, values in zip(task.target_names, task.target_columns.T, strict=True):
            given.append((name, labelled(task, values)))
    for name, values in given:
        while name in {*place, *found, *_marks(session)}:
            name += " (table)"
        place[name] = values
    return [place | found]


def _hidden(session: Session) -> list[Columns]:
    nodes = session.task.nodes
    if nodes is not None:
        return [{"row": np.arange(len(nodes))} | _by_line(session, nodes.T)]
    if layout.DESIGN not in session:
        return []
    power = session.get(layout.HIDDEN)
    source = np.select(
        [measured_rows(session), computed_rows(session)], ["measured", "computed"], "not measured"
    )
    return [{"row": np.arange(len(power)), "source": source} | _by_line(session, power.T)]


def _scores(session: Session) -> list[Columns]:
    parts = []
    for mode in modes_with_results(session):
        scores = session.get(layout.TESTED.of(mode)).score
        if scores is None:
            continue
        columns: Columns = {"mode": mode, "repartition": range(len(scores))}
        columns |= {"metric": session.task.metric, "score": scores}
        for rival in BASELINE_NAMES:
            slot = layout.RIVAL_SCORE.of(mode, rival)
            if slot in session:
                columns[same_rows_column(rival)] = session.get(slot)
        parts.append(columns)
    return parts


def _output_scores(session: Session) -> list[Columns]:
    """With several targets, each has a line for each mode."""
    parts = []
    for mode, result in (session.summary or Findings()).results.items():
        for name, output in result.outputs.items():
            low, high = output.interval
            about = {"mode": [mode], "output": name, "metric": result.metric}
            parts.append(about | {"score": output.mean, "std": output.std, "low": low, "high": high})
    return parts


def _weights(session: Session) -> list[Columns]:
    parts = []
    for mode, (weights, intercept) in readout_weights(session).items():
        names = _names_of_outputs(session, weights.shape[2])
        about = {
            "mode": mode,
            "repartition": np.repeat(range(len(weights)), len(names)),
            "output": names * len(weights),
            "intercept": intercept.ravel(),
        }
        parts.append(about | _by_line(session, [node.ravel() for node in weights.swapaxes(0, 1)]))
    return parts


def _names_of_outputs(session: Session, count: int) -> tuple[str, ...]:
    """A procedure may put other outputs in light than the task's. Those are numbered."""
    names = output_names(session.task)
    return names if len(names) == count else tuple(map(str, range(count)))


def _weight_filters(session: Session) -> list[Columns]:
    filters = session.find(layout.WEIGHT_FILTERS)
    if not filters:
        return []
    passed = np.nonzero(filters.port)
    repartition, number, line = passed
    weights = session.get(layout.OPTICAL_WEIGHTS)
    names = _names_of_outputs(session, weights.weights.shape[2])
    if weights.factors:  # no filter then belongs to one output
        names = tuple(f"settle {number}" for number in range(weights.factors.filters.shape[1]))
    masks = filters.port.shape[1] // len(names)
    output, mask = np.divmod(number, masks)
    columns: Columns = {"repartition": repartition, "output": np.take(names, output), "mask": mask}
    columns["line"] = LINES[line]
    columns["port"] = filters.port[passed]
    columns["attenuation_db"] = filters.attenuation_db[passed]
    return [columns]


def _drift(session: Session) -> list[Columns]:
    drift = read_drift(session)
    if drift is None:
        return []
    columns = {"time_s": drift.time_s, "comb_drift_db": drift.comb_db} | _by_port(session, "open", drift.open)
    held = {"trim_db": drift.trim_db, "follow_ghz": drift.follow_ghz, "turn_rad": drift.turn_rad}
    return [columns | dict(zip(CAUSES, drift.causes.T, strict=True)) | held]


def _steps(session: Session) -> list[Columns]:
    steps = session.log.steps
    phases, phase = np.unique(steps["phase"], return_inverse=True)
    columns: Columns = {
        "step": np.arange(len(steps)),
        "phase": pd.Categorical.from_codes(phase, pd.Index([name.decode() for name in phases])),
        "row": steps["row"],
        "part": steps["part"],
        "status": pd.Categorical.from_codes(steps["status"], pd.Index([s.name.lower() for s in Status])),
        "rf_on": steps["rf_on"].astype(bool),
    }
    columns |= {name: steps[name] for name in (*FILTERS, "reference", "wait_s", "time_s", "unix_time_s")}
    columns |= {name: steps[name] for name in ("rf_dbm", *Held._fields)}
    columns |= _by_port(session, "reading", steps["reading"])
    columns |= {name: steps[name] for name in ("readings", "settles", "sweep")}
    return [columns | _by_port(session, "spread", steps["spread"])]


def _events(session: Session) -> list[Columns]:
    events = session.log.events
    fields = ("step", "time_s", "unix_time_s", "kind", "text")
    return [{field: [getattr(event, field) for event in events] for field in fields}]


def _calls(session: Session) -> list[Columns]:
    rows = [
        {"step": event.step, "time_s": event.time_s, "unix_time_s": event.unix_time_s} | call._asdict()
        for event, call in session.log.calls
    ]
    return [{field: [row[field] for row in rows] for field in rows[0]}] if rows else []


def _fit(session: Session) -> list[Columns]:
    fit = session.find(layout.FIT)
    return [vars(fit)] if fit else []


def _capacity(session: Session) -> list[Columns]:
    found = session.find(layout.CAPACITIES)
    if found is None:
        return []
    names = list(map(polynomial_name, found.degrees))
    return [{"target": names, "degree": found.degrees.sum(axis=1), "capacity": found.capacity}]


def _components(session: Session) -> list[Columns]:
    found = session.find(layout.CAPACITIES)
    if found is None:
        return []
    variances = {"variance": found.variance, "noise_variance": found.noise_variance}
    numbers = np.arange(1, len(found.variance) + 1)
    return [{"component": numbers, **variances, "above_noise": found.variance > found.noise_bar}]


def _settling(session: Session) -> list[Columns]:
    found = {role: session.find(layout.SETTLING.of(role)) for role in FILTERS}
    return [{"filter": role, "wait_s": its.wait_s, "error": its.error} for role, its in found.items() if its]


def _spectra(session: Session) -> list[Columns]:
    found = [each for each in own_measurements(session) if each.spectrum is not None]
    if not found:
        return []
    power = np.array([each.spectrum for each in found])
    by_line = {f"line{line:+d}": its for line, its in zip(NODES, power.T, strict=True)}
    return [_about(session, np.array([each.steps[0] for each in found])) | by_line]


def _readings(session: Session) -> list[Columns]:
    found = [each for each in own_measurements(session) if each.spectrum is None]
    if not found:
        return []
    steps = np.concatenate([each.steps for each in found])
    shares = _by_port(session, "share", np.vstack([each.shares for each in found]))
    return [_about(session, steps) | {"part": session.log.steps["part"][steps]} | shares]


def _about(session: Session, steps: Ints) -> Columns:
    logged = session.log.steps[steps]
    place = {
        "name": [phase.decode() for phase in logged["phase"].tolist()],
        "row": logged["row"],
        "step": steps,
    }
    return place | {name: logged[name] for name in ("time_s", "rf_dbm")}


def _arrays(session: Session) -> list[Columns]:
    """One line for each value. Axes after the first are flattened into `column`."""
    parts = []
    for name, values in session.get(layout.ARRAYS).items():
        row, column = np.divmod(np.arange(values.size), max(values[:1].size, 1))
        columns: Columns = {"name": name, "row": row, "column": column, "value": values.real.ravel() * 1.0}
        if np.iscomplexobj(values):
            columns["imaginary"] = values.imag.ravel()
        parts.append(columns)
    return parts


def _by_line(session: Session, columns: Iterable[Floats]) -> Columns:
    columns = list(columns)
    if session.config.recorded_elsewhere:
        return {f"node:{name}": its for name, its in zip(session.task.node_names or (), columns, strict=True)}
    names = node_names(session.get(layout.HIDDEN_LINES), session.get(layout.HIDDEN_MASKS))
    if len(names) != len(columns):  # a procedure's own layer has every node, under each of its masks
        mask, node = np.divmod(np.arange(len(columns)), len(NODES))
        names = node_names(NODES[node], mask)
    return dict(zip(names, columns, strict=True))


def _by_port(session: Session, name: str, readings: Floats) -> Columns:
    ports = session.config.bench.read_ports
    return {f"{name}_port{port}": values for port, values in zip(ports, readings.T, strict=True)}
