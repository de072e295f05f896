"""From config files to plans. Everything that can be refused is refused here, before any instrument."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelm import limits
from labelm.config import Overrides, full_key, load_config, parse_overrides
from labelm.config.sweeps import grid_points, parse_axes
from labelm.errors import InputError
from labelm.experiment import Plan, PredictionPlan, make_plan, plan_prediction
from labelm.running.changes import changed_config
from labelm.session import Session, read_task, refusing_damage
from labelm.tables import HINT_KEYS, load_task, read_rows


def plan_files(paths: Sequence[Path], overrides: Overrides = (), over: Iterable[str] = ()) -> list[Plan]:
    """One plan for each config, or for each of its points in a sweep."""
    axes, changes = parse_axes(over, limits.SWEEP_POINTS), parse_overrides(overrides)
    plans = []
    for path in paths:
        sweeps_rf = "bench.rf.power_dbm" in map(full_key, axes)
        level = load_config(path, changes).bench.model_level if sweeps_rf else {}
        for point in grid_points(axes):
            config = load_config(path, changes | level | parse_overrides(point))
            label = "".join(f" {key.rpartition('.')[2]}={value}" for key, value in point.items())
            config = config.model_copy(update={"name": (config.name + label)[-200:]})
            try:
                plans.append(make_plan(config, load_task(config.task, config.seed)))
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
    return plans


def plan_new_rows(session: Path, table: Path, overrides: Overrides = (), *, dry_run: bool) -> PredictionPlan:
    trained = Session.read(session)
    if trained.kind != "experiment" or "results/for_light" not in trained:
        raise InputError(f"{session}: holds no trained weights. Give the session of a finished `labelm run`.")
    before = trained.latest_config
    changes = {
        "name": f"{before.name}-predict"[-200:],
        "readout.modes": ["optical" if "optical" in before.readout.modes else "digital"],
        "readout.optical_repartitions": 1,
    } | parse_overrides(overrides)
    if "bench.rf.power_dbm" in changes and "bench" not in changes:
        changes = before.bench.model_level | changes
    why = (
        "the weights were trained with it. "
        "`predict` can change name, readout.modes, the bench and the table's form"
    )
    free = (
        "name",
        "readout.modes",
        "readout.optical_repartitions",
        "bench.",
        *(f"task.{key}" for key in HINT_KEYS),
    )
    config = changed_config(
        before, changes, lambda key: key.startswith(free) and not key.endswith(".ports"), why
    )
    if trained.simulated and config.bench.is_real and not config.bench.emulated and not dry_run:
        raise InputError(
            f"{session}: was trained on simulated light. Add --dry-run, or train on the bench first."
        )
    task = read_task(trained)
    given = [key for key in HINT_KEYS if f"task.{key}" in changes]
    new = read_rows(table, task.feature_names, task.target_name, task.classes, config.task, given)
    target = np.full(len(new.features), np.nan) if new.target is None else new.target
    task = replace(task, source=str(table.resolve()), features=new.features, target=target, notes=new.notes)
    with refusing_damage(session):
        return plan_prediction(trained, config, task, np.asarray(new.row_numbers))
