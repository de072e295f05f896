"""From config files to plans. Everything that can be refused is refused here, before any instrument."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from labelm import limits
from labelm.config import Overrides, load_config, parse_overrides
from labelm.config.sweeps import grid_points, parse_axes
from labelm.errors import InputError
from labelm.experiment import Plan, make_plan
from labelm.tables import load_task


def plan_files(paths: Sequence[Path], overrides: Overrides = (), over: Iterable[str] = ()) -> list[Plan]:
    """One plan for each config, or for each of its points in a sweep."""
    axes, changes = parse_axes(over, limits.SWEEP_POINTS), parse_overrides(overrides)
    plans = []
    for path in paths:
        for point in grid_points(axes):
            config = load_config(path, changes | parse_overrides(point))
            label = "".join(f" {key.rpartition('.')[2]}={value}" for key, value in point.items())
            config = config.model_copy(update={"name": (config.name + label)[-200:]})
            try:
                plans.append(make_plan(config, load_task(config.task, config.seed)))
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
    return plans
