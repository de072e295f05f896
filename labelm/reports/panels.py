"""Sorting sessions and scans into panels: one for each task and each setting that was swept for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from labelm.arrays import Floats
from labelm.config import Config, full_key
from labelm.reports.axes import ordering, setting_text
from labelm.reports.panel_figures import Curve, Panel, Source
from labelm.reports.scan_figures import scan_curve
from labelm.reports.style import literal
from labelm.results import Result
from labelm.session import flatten
from labelm.studies.scan_bounds import no_error_bounds, scan_config
from labelm.studies.scan_file import Scan, are_numbers
from labelm.wording import value_text

Settings = dict[str, Any]
"""By dotted key."""
Results = dict[str, Result]
"""A summary's `results`."""

_MOST_SERIES = 4
_COLOURS_OF_MODES = {
    "digital": 0,
    "optical": 1,
}  # series, and the scores that a procedure names, take the next
_MOST_NAMED_SETTINGS = 3
_TASK_NAMES = {"nlc": "NLC", "narma10": "NARMA10"}
_NO_AXES = ("task.dataset", "task.file", "readout.modes", "training.tuned_on", "bench.spectrometer.port")
_NO_AXES_ENDINGS = ("optical_repartitions", "driver", "emulated", "max_power_dbm")
_CALIBRATED_ENDINGS = ("laser_thz", "offset_ghz", "settle_ms")
_SCAN_MAY_DIFFER = ("seed", "training.repartitions", "training.acquire", "training.ridge")
_IDEAL_MODEL = tuple(f"bench.model.{name}" for name in ("m1", "m2", "epsilon", "phi_rad", "theta_rad"))


@dataclass(frozen=True, eq=False)
class Point:
    """The scores at one choice of settings, from a session or its twin."""

    source: Source
    settings: Settings
    results: Results
    unused: frozenset[str] = frozenset()
    """The keys of the settings that had no bearing on it."""


@dataclass(frozen=True, eq=False)
class Series:
    """Points that differ only in the panel's setting, and in their source."""

    points: list[Point]
    scanned: list[Curve]
    """A curve from each scan that passes through them."""

    def values_of(self, key: str) -> list[Any]:
        """Returns this setting's value at each point, and along each scan."""
        scanned = [value for curve in self.scanned for value in curve.values]
        return [point.settings.get(key) for point in self.points] + scanned


@dataclass(frozen=True, eq=False)
class Sweep:
    """A task's series along the setting `key`, as many as one panel can tell apart."""

    title: str
    key: str
    metric: str
    series: dict[str, Series]
    """By the settings that tell them apart."""

    @property
    def points(self) -> list[Point]:
        """The points of all series."""
        return [point for series in self.series.values() for point in series.points]


@dataclass
class Scanned:
    """A scan, and what is to be said of it beside the sessions."""

    scan: Scan
    is_drawn: bool = False
    unlike: set[str] = field(default_factory=set)
    """Keys in which it differs from sessions that it is drawn with."""

    @cached_property
    def settings(self) -> Settings:
        """The scan's config, by dotted key."""
        return settings_of(scan_config(self.scan))

    @cached_property
    def axes(self) -> dict[str, list[object]]:
        """The values that were scanned, by their full key."""
        return {full_key(key): values for key, values in self.scan.axes.items()}

    @cached_property
    def _bounds(self) -> Floats:
        return no_error_bounds(self.scan)

    def differences(self, point: Point) -> set[str]:
        """Returns the keys in which the scan differs from this point, of those that the ideal model feels."""
        keys = (key for key in self.settings | point.settings if key not in self.axes and _is_axis(key))
        felt = (key for key in keys if not key.startswith("bench.") or key in _IDEAL_MODEL)
        return {key for key in felt if self.settings.get(key) != point.settings.get(key)}

    def curve(self, key: str, through: Point) -> Curve | None:
        """Returns the curve along `key` at that point's settings, if the scan passes there."""
        others = {other: through.settings.get(other) for other in self.axes if other != key}
        if (
            key not in self.axes
            or any(value not in self.axes[other] for other, value in others.items())
            or _task(self.settings | others) != _task(through.settings)
            or self.differences(through) - {*_SCAN_MAY_DIFFER, *_IDEAL_MODEL}
        ):
            return None
        positions = {other: self.axes[other].index(value) for other, value in others.items()}
        curve = scan_curve(replace(self.scan, axes=self.axes), self._bounds, positions)
        # A bar is a confidence interval, and a scan has none.
        return replace(curve, source=Source.IDEAL, interval=np.array([curve.mean, curve.mean]))


def modelled_by(settings: Settings) -> Source:
    """Returns the kind of twin that a dry run with these settings uses."""
    if settings["bench.model.ideal"]:
        return Source.IDEAL
    return Source.CALIBRATED_TWIN if settings["bench.model.calibrated"] else Source.TWIN


def settings_of(config: Config) -> Settings:
    """Returns a config's settings by dotted key, without its name, notes and tags."""
    flat = flatten("", config.model_dump(mode="json", exclude={"name", "notes", "tags"}))
    return {path[1:].replace("/", "."): value for path, value in flat.items()}


def arrange(points: Sequence[Point], scans: Sequence[Scanned] = ()) -> list[Sweep]:
    """Returns the sweeps among these points. A point that lies on no curve is in none."""
    by_task = defaultdict(list)
    for point in points:
        first_result = next(iter(point.results.values()))
        by_task[_task(point.settings), first_result.metric].append(point)
    found: list[Sweep] = []
    for (task, metric), task_points in by_task.items():
        sweeps = dict(_sweeps(task_points, scans))
        for key in sorted(sweeps):
            found += _in_groups(task[0], key, metric, sweeps[key], _differing(task_points))
    return found


def panels_of(sweep: Sweep) -> list[Panel]:
    """Colour tells the readouts apart if there is one series. Otherwise each readout has a panel."""
    modes = dict.fromkeys(mode for point in sweep.points for mode in point.results)
    if any(series.scanned for series in sweep.series.values()):
        modes["digital"] = None
    curves: dict[str, list[Curve]] = defaultdict(list)
    for mode in modes:
        for colour, (label, series) in enumerate(sweep.series.items(), len(_COLOURS_OF_MODES)):
            its = _curves(series, sweep.key, mode)
            if len(sweep.series) == 1 and mode in _COLOURS_OF_MODES:
                curves[sweep.title] += [
                    replace(each, label=mode, colour=_COLOURS_OF_MODES[mode]) for each in its
                ]
            else:
                title = f"{sweep.title}, {literal(mode)}"
                curves[title] += [replace(each, label=label, colour=colour) for each in its]
    return [Panel(title, sweep.metric, sweep.key, its) for title, its in curves.items()]


def _curves(series: Series, key: str, mode: str) -> list[Curve]:
    """Returns one readout's curve from each source. The longest of the sessions' has the baselines."""
    curves = []
    for source in Source:
        points = [point for point in series.points if point.source is source and mode in point.results]
        if points:
            points.sort(key=lambda point: ordering(point.settings.get(key)))
            values = [point.settings.get(key) for point in points]
            curves.append(_curve(source, values, [point.results[mode] for point in points]))
    longest = max(curves, key=lambda curve: len(curve.values), default=None)
    if mode == "digital":
        curves += series.scanned
    return [curve if curve is longest else replace(curve, baselines={}) for curve in curves]


def _curve(source: Source, values: list[Any], results: list[Result]) -> Curve:
    mean = np.array([result.mean for result in results])
    interval = np.transpose([result.interval for result in results])
    rows = np.array([result.independent_rows or result.test_rows for result in results])
    bound = np.where(mean == 0, interval[1], 1 - 0.025 ** (1 / rows))  # Clopper and Pearson's
    # With each readout's own baselines, more lines could not be told apart. The table has all.
    names = {name for result in results for name in result.rivals} - {"same_rule"}
    baselines = {name: np.array([result.rivals.get(name, np.nan) for result in results]) for name in names}
    return Curve("", 0, source, values, mean, interval, bound, baselines)


def _sweeps(points: list[Point], scans: Sequence[Scanned]) -> Iterator[tuple[str, list[Series]]]:
    """Yields, again and again, the setting along which the most points that are still left lie on curves."""
    differing = _differing(points)
    left = set(points)
    keys = dict.fromkeys([*differing, *(key for each in scans for key in each.axes if _is_axis(key))])
    along = {key: _series_along(key, points, differing, scans) for key in keys}

    def merit(key: str) -> tuple[int, bool, bool, int]:
        covered = [point for series in along[key] for point in series.points if point in left]
        values = [value for series in along[key] for value in series.values_of(key)]
        return len(covered), key != "seed", are_numbers(values), len(set(map(value_text, values)))

    while along:
        key = max(along, key=merit)
        chosen = [series for series in along.pop(key) if not left.isdisjoint(series.points)]
        if not chosen:
            return
        for series in chosen:
            left.difference_update(series.points)
            for scanned in scans:
                if scanned.curve(key, series.points[0]):
                    scanned.is_drawn = True
                    scanned.unlike |= scanned.differences(series.points[0])
        yield key, chosen


def _series_along(
    key: str, points: list[Point], differing: list[str], scans: Sequence[Scanned]
) -> list[Series]:
    groups = defaultdict(list)
    for point in points:
        other_values = tuple(value_text(point.settings.get(other)) for other in differing if other != key)
        groups[other_values].append(point)
    found = []
    for group in groups.values():
        curves = [scanned.curve(key, group[0]) for scanned in scans]
        series = Series(group, [curve for curve in curves if curve])
        if _varies(series.values_of(key)):
            found.append(series)
    return found


def _varies(values: list[Any]) -> bool:
    return len(set(map(value_text, values))) > 1


def _in_groups(
    task: str, key: str, metric: str, series: list[Series], differing: list[str]
) -> Iterator[Sweep]:
    others = [other for other in differing if other != key]

    def by_settings(each: Series) -> list[tuple[int, float, str]]:
        return [ordering(each.points[0].settings.get(other)) for other in others]

    series = sorted(series, key=by_settings)
    for first in range(0, len(series), _MOST_SERIES):
        some = series[first : first + _MOST_SERIES]
        settings = [each.points[0].settings for each in some]
        varying = [other for other in others if _varies([each.get(other) for each in settings])]
        fixed = _settings_text(some[0].points[0], [other for other in others if other not in varying])
        title = f"{task}, {fixed}" if fixed else task
        labelled = {_settings_text(each.points[0], varying): each for each in some}
        if len(labelled) < len(some):  # they differ only in what a label has no room for
            labelled = {
                f"{number}: {_settings_text(each.points[0], varying)}": each
                for number, each in enumerate(some, 1)
            }
        yield Sweep(title, key, metric, labelled)


def _differing(points: list[Point]) -> list[str]:
    """A bench and a twin differ in their bench block as a matter of course, so that counts within each."""
    keys = list(dict.fromkeys(key for point in points for key in point.settings))
    keys = [key for key in keys if _is_axis(key) and any(key not in point.unused for point in points)]

    def among(some: list[Point]) -> set[str]:
        return {
            key for key in keys if any(each.settings.get(key) != some[0].settings.get(key) for each in some)
        }

    found = {key for key in among(points) if not key.startswith("bench.")}
    for source in Source:
        within = among([point for point in points if point.source is source])
        # The model changes no light on a bench. Where it differs, the bench was calibrated again.
        of_the_model = {key for key in within if key.startswith("bench.model.")}
        if source.is_measured and of_the_model:
            within = {key for key in within - of_the_model if not key.endswith(_CALIBRATED_ENDINGS)}
        found |= within
    return [key for key in keys if key in found]


def _is_axis(key: str) -> bool:
    return not (key in _NO_AXES or key.startswith("bench.faults.") or key.endswith(_NO_AXES_ENDINGS))


def _task(settings: Settings) -> tuple[str, ...]:
    """Returns the task's title, and then what tells it from another of that title."""
    dataset = settings.get("task.dataset")
    if dataset:
        return (_TASK_NAMES.get(dataset, dataset.title()),)
    file = str(settings.get("task.file"))
    return literal(PureWindowsPath(file).stem), file


def _settings_text(point: Point, keys: list[str]) -> str:
    more = ", …" if len(keys) > _MOST_NAMED_SETTINGS else ""
    return ", ".join(setting_text(key, point.settings.get(key)) for key in keys[:_MOST_NAMED_SETTINGS]) + more
