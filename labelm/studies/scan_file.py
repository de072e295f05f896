"""A scan's results, what follows from them, and the HDF5 file that keeps them."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from labelm.arrays import Floats
from labelm.config import Config, full_key, override, parse_stored_yaml, to_yaml
from labelm.config.public import config_paths, public_choice, public_config
from labelm.config.sweeps import Axes
from labelm.errors import InputError
from labelm.learning import score
from labelm.machine import Problem
from labelm.safety.locks import session_lock
from labelm.session import (
    Contents,
    Session,
    SessionFile,
    altered_keys,
    free_path,
    header,
    read_contents,
)
from labelm.session.public import without_folders
from labelm.session.session import HoldsAScanError
from labelm.session.upgrade import upgrade
from labelm.session.used_settings import ideal_settings
from labelm.tables import load_task
from labelm.tasks.capacity import HIGHEST_DEGREE
from labelm.wording import BASELINE_NAMES, METRIC_NAMES, score_text, value_text

_LEVEL = 0.01  # the same rule on the same inputs in other units can differ by this share of a score
_COUNTING = ("task.rows", "training.train_fraction", "training.repartitions", "training.split")


@dataclass(frozen=True, eq=False)
class Scan:
    """Simulated scores over a grid. Each array has one dimension for each of `axes`, in their order.

    `mean` and `std` are over the repartitions, and NaN at points that were never scored.
    `baselines` holds each baseline's mean score on the same rows, in the same shape.
    `config` is the YAML text of the settings that the axes change.
    """

    name: str
    config: str
    metric: str
    axes: Axes
    mean: Floats
    std: Floats
    baselines: dict[str, Floats]
    notes: tuple[str, ...] = ()
    capacity: dict[str, Floats] = field(default_factory=dict)
    """Where `mean` is the total capacity: `components`, and `by_degree` with the degrees as last axis."""

    @cached_property
    def base(self) -> Config:
        """The config whose settings the axes change."""
        try:
            return Config.model_validate(parse_stored_yaml(self.config, f"{self.name}, /config"))
        except ValueError as error:
            raise InputError(
                f"The scan {self.name} holds a config that this labelm does not take."
            ) from error

    @property
    def finished(self) -> int:
        """How many points have a score."""
        return int(np.isfinite(self.mean).sum())

    @property
    def complete(self) -> bool:
        """Whether every point has a score."""
        return self.finished == self.mean.size

    @property
    def higher_is_better(self) -> bool:
        """Whether the metric is an accuracy, and not an error."""
        return self.metric in ("accuracy", "capacity")

    @property
    def best(self) -> tuple[int, ...] | None:
        """The index of the best score. It was picked on test rows, and so flatters."""
        if not self.finished:
            return None
        flat = np.nanargmax(self.mean) if self.higher_is_better else np.nanargmin(self.mean)
        return tuple(map(int, np.unravel_index(flat, self.mean.shape)))

    @property
    def shown_baselines(self) -> dict[str, Floats]:
        """The baselines to print and draw. `no_mixing` is one only if it beats the linear rule somewhere."""
        shown = dict(self.baselines)
        if "no_mixing" in shown:
            lead = shown["no_mixing"] - shown["linear"]
            if not self.higher_is_better:
                lead = -lead
            if not (lead > _LEVEL * shown["linear"]).any():
                del shown["no_mixing"]
        return shown

    @property
    def used_settings(self) -> dict[str, Any]:
        """The settings that bear on the scores, by their full keys. That of an axis has all its values."""
        settings = ideal_settings(self.base)
        if not (self.std > 0).any():  # its split may have given only one, whatever was asked for
            settings.pop("training.repartitions", None)
        return settings | {full_key(key): values for key, values in self.axes.items()}

    def text_at(self, index: tuple[int, ...]) -> str:
        """Returns a point's score, with any spread over repartitions, or what its capacity is made of."""
        score = score_text(self.metric, self.mean[index])
        if not self.capacity:
            return (
                f"{score} (spread {score_text(self.metric, self.std[index])})" if self.std[index] else score
            )
        parts = np.trim_zeros(np.nan_to_num(self.capacity["by_degree"][index]), "b")
        degrees = " + ".join(f"{part:.1f}" for part in parts) or "0"
        return f"{score} (by degree {degrees}; rank {self.capacity['components'][index]:.0f})"

    def rivals_at(self, index: tuple[int, ...]) -> str:
        """Returns the name and score of each baseline that this point has."""
        return ", ".join(
            f"{BASELINE_NAMES[name]} {score_text(self.metric, scores[index])}"
            for name, scores in self.shown_baselines.items()
            if np.isfinite(scores[index])
        )

    def settings_at(self, index: tuple[int, ...]) -> dict[str, object]:
        """Returns each axis's value at this point of the grid."""
        return {key: values[at] for (key, values), at in zip(self.axes.items(), index, strict=True)}


def settings_text(settings: dict[str, object]) -> str:
    """Returns settings as they would be typed, with commas between them."""
    return ", ".join(f"{key}={value_text(value, 4)}" for key, value in settings.items())


def are_numbers(values: list[object]) -> bool:
    """Returns whether all the values are numbers. True and false are none."""
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


def write_scan(scan: Scan, folder: Path) -> Path:
    """Write a new file in the folder."""
    path = free_path(folder, f"{scan.name}-scan-simulated")
    with session_lock(path):
        rewrite_scan(scan, path)
    return path


def rewrite_scan(scan: Scan, path: Path) -> None:
    """Bring a scan's file up to date in one step, so that it is whole whenever the process dies."""
    SessionFile(path, header("scan", simulated=True) | scan_contents(scan), sync=False).close()


def scan_contents(scan: Scan) -> Contents:
    """Returns all that a scan's file holds beside its header."""
    return {
        "name": scan.name,
        "config": scan.config,
        "metric": scan.metric,
        "notes": scan.notes,
        "axes/keys": tuple(scan.axes),
        **{f"axes/{number}": _storable(values) for number, values in enumerate(scan.axes.values())},
        "mean": scan.mean,
        "std": scan.std,
        **{f"baselines/{name}": scores for name, scores in scan.baselines.items()},
        **{f"capacity/{name}": values for name, values in scan.capacity.items()},
    }


def read_scan(path: Path) -> Scan:
    """Returns the scan in this file. Refuses one that is damaged."""
    contents = read_contents(path)
    try:
        altered = altered_keys(contents)
        if altered:
            raise ValueError(f"/{altered[0]} does not match its checksum")
        upgrade(contents)
        return _rebuild(contents)
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}: a damaged scan ({error}). Copy it again from its source.") from error


def session_or_scan(path: Path) -> Session | Scan:
    """Returns what the file holds, for the commands that take both."""
    try:
        return Session.read(path)
    except HoldsAScanError:
        return read_scan(path)


def _storable(values: list[object]) -> object:
    if are_numbers(values) and np.array(values).dtype.kind in "if":  # a huge whole number is neither
        return np.array(values)
    return tuple(map(json.dumps, values))


def _rebuild(contents: Contents) -> Scan:
    stored = {str(key): contents[f"axes/{number}"] for number, key in enumerate(contents["axes/keys"])}
    axes = {
        key: list(map(json.loads, values)) if isinstance(values, tuple) else list(values.tolist())
        for key, values in stored.items()
    }
    shape = tuple(map(len, axes.values()))
    if contents["metric"] not in METRIC_NAMES or not shape or 0 in shape:
        raise ValueError("it has no metric or no axes")

    def grid(key: str, more_axes: tuple[int, ...] = ()) -> Floats:
        if np.shape(contents[key]) != (*shape, *more_axes):
            raise ValueError(f"/{key} does not match the axes")
        return np.asarray(contents[key], dtype=np.float64)

    baselines = [name for name in BASELINE_NAMES if f"baselines/{name}" in contents]
    capacity = {}
    if contents["metric"] == "capacity":
        capacity["by_degree"] = grid("capacity/by_degree", (HIGHEST_DEGREE,))
        capacity["components"] = grid("capacity/components")
    return Scan(
        name=str(contents["name"]),
        config=str(contents["config"]),
        metric=contents["metric"],
        axes=axes,
        mean=grid("mean"),
        std=grid("std"),
        baselines={name: grid(f"baselines/{name}") for name in baselines},
        notes=tuple(map(str, contents["notes"])),
        capacity=capacity,
    )


def public_scan(scan: Scan) -> Scan:
    """Returns the scan as it may leave the lab."""
    axes = {
        key: [public_choice(full_key(key), values, index) for index in range(len(values))]
        for key, values in scan.axes.items()
    }
    notes = tuple(without_folders(note, config_paths(scan.base)) for note in scan.notes)
    return replace(scan, config=to_yaml(public_config(scan.base)), axes=axes, notes=notes)


def no_error_bounds(scan: Scan) -> Floats:
    """The top of the 95 % interval where a point, or a baseline there, has no errors. Elsewhere NaN."""
    bounds = np.full(scan.mean.shape, np.nan)
    if scan.metric != "symbol_error_rate":
        return bounds

    @cache
    def bound(counting: tuple[tuple[str, object], ...]) -> float:
        # Only this task has symbols, and naming it keeps any file of the scan's from being opened.
        config = override(scan.base, dict(counting) | {"task.dataset": "nlc"})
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
