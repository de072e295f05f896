"""Running a scan: every point's score, the baselines, and a file that keeps up with them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from labelm.config import to_yaml
from labelm.learning import Goal, Rule, Scaling, linear_baseline, score, svm_baseline
from labelm.learning.baselines import SVM_ROWS
from labelm.learning.repartitions import solves_together
from labelm.safety.interrupts import shielded
from labelm.studies.scan_file import Scan, rewrite_scan
from labelm.studies.scan_plan import ScanPlan
from labelm.studies.trials import Rows, Scored, Trial, score_all

Progress = Callable[[int, int], None]
"""Told how many points are done, and of how many."""

MOST_SVM_ROWS = 150_000
"""With more training rows than this in all repartitions, the SVM would take longer than most scans."""
FITS_WORTH_PROCESSES = 2000
_SAVE_EVERY_S = 30


def empty_scan(plan: ScanPlan) -> Scan:
    """NaN everywhere, for `fill_scan`."""
    shape = tuple(map(len, plan.axes.values()))
    baselines, notes = ["linear", "svm"], plan.notes
    if _svm_rows(plan) > MOST_SVM_ROWS:
        baselines.remove("svm")
        notes += ("The SVM baseline is left out, as too slow for this many rows and repartitions.",)
    return Scan(
        name=plan.config.name,
        config=to_yaml(plan.config.model_dump(mode="json")),
        metric=plan.metric,
        axes=plan.axes,
        mean=np.full(shape, np.nan),
        std=np.full(shape, np.nan),
        baselines={name: np.full(shape, np.nan) for name in baselines},
        notes=notes,
    )


def run_scan(plan: ScanPlan, *, jobs: int = -1) -> Scan:
    """A whole scan, in memory. `jobs` is joblib's: −1 for all cores."""
    scan = empty_scan(plan)
    fill_scan(plan, scan, jobs=jobs)
    return scan


def fill_scan(
    plan: ScanPlan, scan: Scan, path: Path | None = None, progress: Progress | None = None, *, jobs: int = -1
) -> None:
    """Fill in the scan's arrays. However this ends, they and the file at `path` hold the finished points."""
    done, saved_s = 0, time.monotonic()

    def keep(scored: Scored) -> None:
        nonlocal done, saved_s
        number, mean, std = scored
        scan.std.flat[number], scan.mean.flat[number] = std, mean  # the mean marks the point as finished
        done += 1
        if progress:
            progress(done, plan.points)
        if path and time.monotonic() > saved_s + _SAVE_EVERY_S:
            with shielded(), suppress(OSError):  # the last save reports a failure that lasts
                rewrite_scan(scan, path)
            saved_s = time.monotonic()

    try:
        score_all(_work(plan), jobs, keep, in_processes=_single_fits(plan) > FITS_WORTH_PROCESSES)
        _fill_baselines(plan, scan)
    finally:
        if path:
            with shielded():
                rewrite_scan(scan, path)


def _work(plan: ScanPlan) -> Iterator[tuple[Rows, Trial]]:
    for group in plan.groups:
        task, splits = plan.rows_of(group)
        scaled = Scaling.fit(task.features, group.config.task.components).apply(task.features)
        rows = Rows(scaled, task.target, Goal.of(task), splits)
        yield from ((rows, trial) for trial in group.trials)


def _fill_baselines(plan: ScanPlan, scan: Scan) -> None:
    for group in plan.groups:
        task, splits = plan.rows_of(group)
        goal, pairs = Goal.of(task), list(zip(splits.training, splits.tests, strict=True))
        problem = task.features, task.target, goal, pairs
        numbers: dict[Rule, list[int]] = defaultdict(list)
        for trial in group.trials:
            numbers[trial.rule].append(trial.number)
        found = [("linear", numbers[rule], linear_baseline(*problem, rule)) for rule in numbers]
        if "svm" in scan.baselines:
            found.append(("svm", [trial.number for trial in group.trials], svm_baseline(*problem)))
        for name, points, predicted in found:
            scan.baselines[name].flat[points] = score(goal, task.target, list(splits.tests), predicted).mean


def _single_fits(plan: ScanPlan) -> int:
    """Fits that are made one by one run mostly in Python, where threads would wait for each other."""
    fits = 0
    for group in plan.groups:
        goal = Goal.of(plan.load(group.config.task, group.config.seed))
        singly = sum(not solves_together(goal, each.rule, each.ridge, each.robust) for each in group.trials)
        fits += singly * group.config.repartitions
    return fits


def _svm_rows(plan: ScanPlan) -> float:
    return sum(
        config.repartitions
        * min(len(plan.load(config.task, config.seed).target) * config.training.train_fraction, SVM_ROWS)
        for config in (group.config for group in plan.groups)
    )
