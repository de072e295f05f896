"""Sorting sessions and scans into panels: one for each task and each setting that was swept for it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from labelm.arrays import Floats
from labelm.config import Config, full_key
from labelm.reports.setting_names import setting_text
from labelm.reports.style import literal
from labelm.session import flatten
from labelm.studies.scan_bounds import no_error_bounds, scan_config
from labelm.studies.scan_file import Scan, are_numbers

Settings = dict[str, Any]
"""By dotted key."""
Results = dict[str, dict[str, Any]]
"""A summary's `results`."""

MOST_SERIES = 4
_TASK_NAMES = {"nlc": "NLC", "narma10": "NARMA10"}
_NO_AXES = ("task.dataset", "task.file", "readout.modes", "training.tuned_on")
_NO_AXES_ENDINGS = ("optical_repartitions", "driver", "driver_folder", "emulated", "max_power_dbm")
_ADDRESS_ENDINGS = (".resource", ".resources", ".address", ".port", ".wsconfig", ".device")
_CALIBRATED_ENDINGS = ("laser_thz", "offset_ghz", "settle_ms")
_SCAN_MAY_DIFFER = ("seed", "training.repartitions", "training.acquire", "training.ridge")
_IDEAL_MODEL = tuple(f"bench.model.{name}" for name in ("m1", "m2", "epsilon", "phi_rad", "theta_rad"))


class Source(Enum):
    BENCH = "bench"
    EMULATOR = "emulated bench"
    CALIBRATED_TWIN = "calibrated twin"
    TWIN = "uncalibrated twin"
    IDEAL = "ideal model"

    @property
    def is_measured(self) -> bool:
        """Through drivers, and not on a model."""
        return self in (Source.BENCH, Source.EMULATOR)

    @classmethod
    def modelling(cls, settings: Settings) -> "Source":
        if settings["bench.model.ideal"]:
            return cls.IDEAL
        return cls.CALIBRATED_TWIN if settings["bench.model.calibrated"] else cls.TWIN


@dataclass(frozen=True, eq=False)
class Point:
    source: Source
    settings: Settings
    results: Results
    unused: frozenset[str] = frozenset()
    """The keys of the settings that had no bearing on it."""


@dataclass(frozen=True, eq=False)
class Series:
    """Points that differ only in the panel's setting, and in their source."""

    points: list[Point]
    scanned: list[list[Point]]
    """A curve from each scan that passes through them."""
    label: str = ""

    @property
    def curves(self) -> list[list[Point]]:
        by_source = ([point for point in self.points if point.source is source] for source in Source)
        return [*filter(None, by_source), *self.scanned]


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    key: str
    metric: str
    series: list[Series]
    modes: tuple[str, ...]

    @property
    def points(self) -> list[Point]:
        """Of the sessions."""
        return [point for series in self.series for point in series.points]


@dataclass
class Scanned:
    """A scan, and what is to be said of it beside the sessions."""

    scan: Scan
    is_drawn: bool = False
    unlike: set[str] = field(default_factory=set)
    """Keys in which it differs from sessions that it is drawn with."""

    @cached_property
    def settings(self) -> Settings:
        return settings_of(scan_config(self.scan))

    @cached_property
    def axes(self) -> dict[str, list[object]]:
        return {full_key(key): values for key, values in self.scan.axes.items()}

    @cached_property
    def _bounds(self) -> Floats:
        return no_error_bounds(self.scan)

    def differences(self, point: Point) -> set[str]:
        keys = (key for key in self.settings | point.settings if key not in self.axes and _is_axis(key))
        felt = (key for key in keys if not key.startswith("bench.") or key in _IDEAL_MODEL)
        return {key for key in felt if self.settings.get(key) != point.settings.get(key)}

    def curve(self, key: str, through: Point) -> list[Point]:
        """Along `key`, at the settings of that point. Empty if the scan is not there."""
        others = {other: through.settings.get(other) for other in self.axes if other != key}
        if (
            key not in self.axes
            or any(value not in self.axes[other] for other, value in others.items())
            or _task(self.settings | others) != _task(through.settings)
            or self.differences(through) - {*_SCAN_MAY_DIFFER, *_IDEAL_MODEL}
        ):
            return []
        scan, points = self.scan, []
        for number, value in enumerate(self.axes[key]):
            at = tuple(number if each == key else self.axes[each].index(others[each]) for each in self.axes)
            if np.isfinite(mean := float(scan.mean[at])):
                rivals = {name: float(grid[at]) for name, grid in scan.baselines.items()}
                bound = float(self._bounds[at])
                result = {"metric": scan.metric, "mean": mean, "same_rows": rivals, "bound": bound}
                result["interval"] = (mean, bound if mean == 0 else mean)
                points.append(Point(Source.IDEAL, {key: value}, {"digital": result}))
        return points


def settings_of(config: Config) -> Settings:
    flat = flatten("", config.model_dump(mode="json", exclude={"name", "notes", "tags"}))
    return {path[1:].replace("/", "."): value for path, value in flat.items()}


def arrange(points: Sequence[Point], scans: Sequence[Scanned] = ()) -> list[Panel]:
    """A point that lies on no curve is in no panel."""
    by_task = defaultdict(list)
    for point in points:
        by_task[_task(point.settings), next(iter(point.results.values()))["metric"]].append(point)
    return [
        panel
        for ((title, *_), metric), its in by_task.items()
        for key, series in sorted(_sweeps(its, scans), key=lambda sweep: sweep[0])
        for panel in _panels(title, key, metric, series, _differing(its))
    ]


def _sweeps(points: list[Point], scans: Sequence[Scanned]) -> Iterator[tuple[str, list[Series]]]:
    """Again and again, the setting along which the most points that are still left lie on curves."""
    differing, left = _differing(points), set(points)
    keys = dict.fromkeys([*differing, *(key for each in scans for key in each.axes if _is_axis(key))])
    along = {key: _series_along(key, points, differing, scans) for key in keys}

    def merit(key: str) -> tuple[int, bool, bool, int]:
        covered = [point for series in along[key] for point in series.points if point in left]
        values = [point.settings.get(key) for series in along[key] for c in series.curves for point in c]
        return len(covered), key != "seed", are_numbers(values), len(set(map(_text, values)))

    while along and merit(key := max(along, key=merit))[0]:
        chosen = [series for series in along.pop(key) if not left.isdisjoint(series.points)]
        left.difference_update(*(series.points for series in chosen))
        for first in (series.points[0] for series in chosen):
            for each in (each for each in scans if each.curve(key, first)):
                each.is_drawn = True
                each.unlike |= each.differences(first)
        yield key, chosen


def _series_along(
    key: str, points: list[Point], differing: list[str], scans: Sequence[Scanned]
) -> list[Series]:
    groups = defaultdict(list)
    for point in points:
        groups[tuple(_text(point.settings.get(other)) for other in differing if other != key)].append(point)
    found = [
        Series(its, [curve for each in scans if (curve := each.curve(key, its[0]))])
        for its in groups.values()
    ]
    return [
        series
        for series in found
        if len({_text(point.settings.get(key)) for curve in series.curves for point in curve}) > 1
    ]


def _panels(task: str, key: str, metric: str, series: list[Series], differing: list[str]) -> Iterator[Panel]:
    """Colour tells the readouts apart if there is one series, and otherwise the series."""
    others = [other for other in differing if other != key]
    series = sorted(series, key=lambda each: [ordering(each.points[0].settings.get(o)) for o in others])
    for first in range(0, len(series), MOST_SERIES):
        some = series[first : first + MOST_SERIES]
        varying = [o for o in others if len({_text(each.points[0].settings.get(o)) for each in some}) > 1]
        fixed = _settings_text(some[0].points[0], [other for other in others if other not in varying])
        title = f"{task}, {fixed}" if fixed else task
        some = [replace(each, label=_settings_text(each.points[0], varying)) for each in some]
        present = {mode for each in some for curve in each.curves for p in curve for mode in p.results}
        modes = tuple(mode for mode in ("digital", "optical") if mode in present)
        alone = sorted(present - set(modes))  # scores that a procedure has named
        if len(some) == 1 and modes:
            yield Panel(title, key, metric, some, modes)
        else:
            alone = [*modes, *alone]
        for name in alone:
            yield Panel(f"{title}, {literal(name)}", key, metric, some, (name,))


def ordering(value: object) -> tuple[int, float, str]:
    """Numbers first, in their order."""
    return (0, value, "") if isinstance(value, int | float) else (1, 0, _text(value))


def _differing(points: list[Point]) -> list[str]:
    """A bench and a twin differ in their bench block as a matter of course, so that counts within each."""
    keys = [key for key in dict.fromkeys(key for point in points for key in point.settings) if _is_axis(key)]
    keys = [key for key in keys if any(key not in point.unused for point in points)]

    def among(some: list[Point]) -> set[str]:
        return {key for key in keys if any(p.settings.get(key) != some[0].settings.get(key) for p in some)}

    found = {key for key in among(points) if not key.startswith("bench.")}
    for source in Source:
        its = among([point for point in points if point.source is source])
        # The model changes no light on a bench. Where it differs, the bench was calibrated again.
        if source.is_measured and (model := {key for key in its if key.startswith("bench.model.")}):
            its = {key for key in its - model if not key.endswith(_CALIBRATED_ENDINGS)}
        found |= its
    return [key for key in keys if key in found]


def _is_axis(key: str) -> bool:
    return not (
        key in _NO_AXES
        or key.startswith("bench.faults.")
        or key.endswith(_NO_AXES_ENDINGS + _ADDRESS_ENDINGS)
    )


def _task(settings: Settings) -> tuple[str, ...]:
    """Its title, and then what tells it from another of that title."""
    if dataset := settings.get("task.dataset"):
        return (_TASK_NAMES.get(dataset, dataset.title()),)
    file = str(settings.get("task.file"))
    return literal(PureWindowsPath(file).stem), file


def _settings_text(point: Point, keys: list[str]) -> str:
    more = ", …" if len(keys) > 3 else ""
    return ", ".join(setting_text(key, point.settings.get(key)) for key in keys[:3]) + more


def _text(value: object) -> str:
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
