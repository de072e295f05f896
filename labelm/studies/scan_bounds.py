"""What follows from a scan's config: its public copy, and the upper bound of a point with no errors."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from labelm.arrays import Floats
from labelm.config import Config, full_key, override, parse_yaml, to_yaml
from labelm.config.public import config_paths, public_choice, public_config
from labelm.errors import InputError
from labelm.learning import score
from labelm.machine import Problem
from labelm.session.public import without_folders
from labelm.studies.scan_file import Scan
from labelm.tables import load_task

_COUNTING = ("task.rows", "training.train_fraction", "training.repartitions", "training.split")


def scan_config(scan: Scan) -> Config:
    """Returns the config whose settings the scan's axes change."""
    try:
        return Config.model_validate(parse_yaml(scan.config, f"{scan.name}, /config"))
    except ValueError as error:
        raise InputError(f"The scan {scan.name} holds a config that this labelm does not take.") from error


def public_scan(scan: Scan) -> Scan:
    """Returns the scan as it may leave the lab."""
    config = scan_config(scan)
    axes = {
        key: [public_choice(full_key(key), values, index) for index in range(len(values))]
        for key, values in scan.axes.items()
    }
    notes = tuple(without_folders(note, config_paths(config)) for note in scan.notes)
    return replace(scan, config=to_yaml(public_config(config)), axes=axes, notes=notes)


def no_error_bounds(scan: Scan) -> Floats:
    """The top of the 95 % interval where a point, or a baseline there, has no errors. Elsewhere NaN."""
    bounds = np.full(scan.mean.shape, np.nan)
    if scan.metric != "symbol_error_rate":
        return bounds

    @cache
    def bound(counting: tuple[tuple[str, object], ...]) -> float:
        # Only this task has symbols, and naming it keeps any file of the scan's from being opened.
        config = override(scan_config(scan), dict(counting) | {"task.dataset": "nlc"})
        problem = Problem.of(config, load_task(config.task, config.seed), config.training.repartitions)
        target = problem.task.target
        tests = [each.test for each in problem.repartitions]
        faultless = [target[rows] for rows in tests]
        found = score(problem.goal, target, tests, faultless, problem.repartitions.split.dependence)
        return found.interval[1]

    for at in np.argwhere((np.array([scan.mean, *scan.baselines.values()]) == 0).any(axis=0)):
        settings = scan.settings_at(tuple(at))
        with suppress(InputError):  # the scores can still be shown, on a linear axis
            bounds[tuple(at)] = bound(
                tuple(each for each in settings.items() if full_key(each[0]) in _COUNTING)
            )
    return bounds
