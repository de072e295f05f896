"""Sorting sessions and scans into panels: one for each task and each setting that was swept for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from labelm.config import full_key
from labelm.config.public import all_settings
from labelm.reports.axes import ordering, setting_text
from labelm.reports.panel_figures import Curve, Panel, Source
from labelm.reports.scan_figures import scan_curve
from labelm.reports.score_figures import baselines_of
from labelm.reports.style import literal
from labelm.results import Result
from labelm.studies.scan_file import Scan, are_numbers, no_error_bounds
from labelm.wording import value_text

Settings = dict[str, Any]
"""By dotted key."""
Results = dict[str, Result]
"""A summary's `scores`."""

_MOST_SERIES = 4
_COLOURS_OF_MODES = {"digital": 0, "capacity": 0, "optical": 1}
_FIRST_FREE_COLOUR = 2  # for series, and for the scores that a procedure names
_MOST_NAMED_SETTINGS = 3
_TASK_NAMES = {"nlc": "NLC", "narma10": "NARMA10"}
_NO_AXES = ("task.dataset", "task.file", "readout.modes", "training.tuned_on", "bench.spectrometer.port")
_NO_AXES_ENDINGS = ("optical_repartitions", "driver", "emulated", "max_power_dbm")
_CALIBRATED_ENDINGS = ("laser_thz", "offset_ghz", "settle_ms")
_SCAN_MAY_DIFFER = ("seed", "training.repartitions", "training.acquire", "training.ridge")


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


class Scanned:
    """A scan, as it is drawn beside sessions."""

    def __init__(self, scan: Scan) -> None:
        self.scan = replace(scan, axes={full_key(key): values for key, values in scan.axes.items()})
        self._settings = all_settings(scan.base)
        self._bounds = no_error_bounds(scan)

    def curve(self, key: str, through: Point, differing: list[str]) -> Curve | None:
        """Returns the curve along `key` at that point's settings, if the scan passes there.

        Its model and its training may be a little unlike the point's, but not in the keys `differing`.
        """
        axes = self.scan.axes
        others = {other: through.settings.get(other) for other in axes if other != key}
        keys = {*self._settings, *through.settings} - {*through.unused, *_SCAN_MAY_DIFFER}
        must_agree = {each for each in keys if _is_axis(each) and not each.startswith("bench.")}
        must_agree = must_agree.union(differing).difference(axes)
        if (
            key not in axes
            or any(value not in axes[other] for other, value in others.items())
            or _task(self._settings | others) != _task(through.settings)
            or any(self._settings.get(each) != through.settings.get(each) for each in must_agree)
        ):
            return None
        positions = {other: axes[other].index(value) for other, value in others.items()}
        # A bar is a confidence interval, and a scan has none.
        curve = scan_curve(replace(self.scan, std=0 * self.scan.std), self._bounds, positions)
        return replace(curve, source=Source.IDEAL, baselines={})


def modelled_by(settings: Settings) -> Source:
    """Returns the kind of twin that a dry run with these settings uses."""
    if settings["bench.model.ideal"]:
        return Source.IDEAL
    return Source.CALIBRATED_TWIN if settings["bench.model.calibrated"] else Source.TWIN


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
    scanned_mode = "capacity" if sweep.metric == "capacity" else "digital"
    modes = [mode for point in sweep.points for mode in point.results]
    curves: dict[str, list[Curve]] = defaultdict(list)
    for mode in dict.fromkeys([*modes, scanned_mode]):
        for place, (label, series) in enumerate(sweep.series.items(), _FIRST_FREE_COLOUR):
            scanned = series.scanned if mode == scanned_mode else []
            for each in [*_curves(series.points, sweep.key, mode), *scanned]:
                if len(sweep.series) == 1 and mode in _COLOURS_OF_MODES:
                    curves[sweep.title].append(replace(each, label=mode, colour=_COLOURS_OF_MODES[mode]))
                else:
                    curves[f"{sweep.title}, {literal(mode)}"].append(replace(each, label=label, colour=place))
    return [Panel(title, sweep.metric, sweep.key, its) for title, its in curves.items()]


def _curves(points: list[Point], key: str, mode: str) -> list[Curve]:
    """Returns one readout's curve from each source. The longest has the baselines."""
    by_source: dict[Source, list[tuple[Any, Result]]] = defaultdict(list)
    for point in sorted(points, key=lambda point: ordering(point.settings.get(key))):
        if mode in point.results:
            by_source[point.source].append((point.settings.get(key), point.results[mode]))
    curves: list[Curve] = []
    for source in sorted(by_source, key=lambda source: (-len(by_source[source]), list(Source).index(source))):
        rivals = defaultdict(list)
        for value, result in [] if curves else by_source[source]:
            for name, baseline in baselines_of(result).items():
                rivals[name].append((value, baseline))
        # With each readout's own baselines, more lines could not be told apart. The table has all.
        baselines = {name: _curve(source, scores) for name, scores in rivals.items() if name != "same_rule"}
        curves.append(replace(_curve(source, by_source[source]), baselines=baselines))
    return curves


def _curve(source: Source, scores: list[tuple[Any, Result]]) -> Curve:
    mean = np.array([result.mean for _, result in scores])
    interval = np.transpose([result.interval for _, result in scores])
    return Curve("", 0, source, [value for value, _ in scores], mean, interval)


def _sweeps(points: list[Point], scans: Sequence[Scanned]) -> Iterator[tuple[str, list[Series]]]:
    """Yields, again and again, the setting along which the most points that are still left lie on curves."""
    differing = _differing(points)
    left = set(points)
    keys = dict.fromkeys([*differing, *(key for each in scans for key in each.scan.axes if _is_axis(key))])
    along = {key: _series_along(key, points, differing, scans) for key in keys}

    def merit(key: str) -> tuple[int, bool, bool, int]:
        covered = [point for series in along[key] for point in series.points if point in left]
        values = [value for series in along[key] for value in series.values_of(key)]
        numbers = [value for value in values if value is not None]
        return len(covered), key != "seed", are_numbers(numbers), len(set(map(value_text, values)))

    while along:
        key = max(along, key=merit)
        chosen = [series for series in along.pop(key) if not left.isdisjoint(series.points)]
        if not chosen:
            return
        for series in chosen:
            left.difference_update(series.points)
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
        curves = [scanned.curve(key, group[0], differing) for scanned in scans]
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
        return {key for key in keys if _varies([each.settings.get(key) for each in some])}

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
