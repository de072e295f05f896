"""Running a scan: every point's score, the baselines, and a file that keeps up with them."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from labelm.config import to_yaml
from labelm.config.own_modules import loading_afresh
from labelm.learning import baseline
from labelm.learning.scoring import each_score
from labelm.machine import Problem
from labelm.machine.controls import CONTROLS
from labelm.safety.interrupts import shielded
from labelm.studies import Progress
from labelm.studies.scan_file import Scan, rewrite_scan
from labelm.studies.scan_plan import ScanPlan
from labelm.studies.trials import Scored, Trial, score_all
from labelm.tasks.capacity import HIGHEST_DEGREE
from labelm.wording import BASELINE_NAMES

MOST_SVM_ROWS = 150_000
"""With more training rows than this in all repartitions, the SVM would take longer than most scans."""
FITS_WORTH_PROCESSES = 5000
"""These take about as long as starting the processes does."""
_FITS_A_TRAINING = 3000  # training masks takes at least this many steps, each about as long as a fit
_FITS_A_CAPACITY = 200  # measured: a point of capacity takes as long as so many fits on Iris
_SAVE_EVERY_S = 30


def empty_scan(plan: ScanPlan) -> Scan:
    """Returns the plan's scan with NaN at every point, for `fill_scan`."""
    shape = tuple(map(len, plan.axes.values()))
    baselines, notes = ([], []) if plan.is_of_capacity else _baselines(plan)
    capacity = {"by_degree": np.full((*shape, HIGHEST_DEGREE), np.nan), "components": np.full(shape, np.nan)}
    return Scan(
        name=plan.config.name,
        config=to_yaml(plan.config.model_dump(mode="json")),
        metric=plan.metric,
        axes=plan.axes,
        mean=np.full(shape, np.nan),
        std=np.full(shape, np.nan),
        baselines={name: np.full(shape, np.nan) for name in baselines},
        notes=(*plan.notes, *notes),
        capacity=capacity if plan.is_of_capacity else {},
    )


def fill_scan(
    plan: ScanPlan, scan: Scan, path: Path | None = None, progress: Progress | None = None, *, jobs: int = -1
) -> None:
    """Fill in the scan's arrays. However this ends, they and the file at `path` hold the finished points."""
    done = 0
    saved_s = time.monotonic()

    def keep(scored: Scored) -> None:
        nonlocal done, saved_s
        number, mean, std, capacity = scored
        if capacity:
            at = np.unravel_index(number, scan.mean.shape)
            scan.capacity["by_degree"][at][: len(capacity.by_degree)] = capacity.by_degree
            scan.capacity["components"][at] = capacity.components
        scan.std.flat[number] = std
        scan.mean.flat[number] = mean  # last, since it marks the point as finished
        done += 1
        if progress:
            progress(done, plan.points)
        if path and time.monotonic() > saved_s + _SAVE_EVERY_S:
            with shielded(), suppress(OSError):  # the last save reports a failure that lasts
                rewrite_scan(scan, path)
            saved_s = time.monotonic()

    try:
        score_all(_trials(plan), plan.code, jobs if _fits(plan) > FITS_WORTH_PROCESSES else 1, keep)
        if scan.baselines:
            with loading_afresh(plan.code):
                _fill_baselines(plan, scan)
    finally:
        if path:
            with shielded():
                rewrite_scan(scan, path)


def _trials(plan: ScanPlan) -> Iterator[tuple[Trial, Problem]]:
    for group in plan.groups:
        problem = plan.problem_of(group)
        yield from ((trial, problem) for trial in group.trials)


def _fill_baselines(plan: ScanPlan, scan: Scan) -> None:
    for group in plan.groups:
        problem = plan.problem_of(group)
        task = problem.task
        pairs = [(each.training, each.test) for each in problem.repartitions]
        tests = [each.test for each in problem.repartitions]
        for name in scan.baselines.keys() & group.baseline_rows.keys():
            predicted = baseline(name, task, problem.goal, problem.repartitions.split, pairs)
            mean = each_score(problem.goal, task.target, tests, predicted).mean()
            scan.baselines[name].flat[[trial.number for trial in group.trials]] = mean
        for trial in group.trials:
            config = trial.config
            for name in CONTROLS:
                units = trial.hidden_units(problem) if name == "network" else 0
                encoding = config.encoding if name == "no_mixing" else None
                key = (name, units, encoding, config.training.rule)
                score = problem.remembered(key, partial(trial.control_score, name, problem, units))
                scan.baselines[name].flat[trial.number] = score


def _fits(plan: ScanPlan) -> int:
    """Returns the scan's work, as a number of fits of the output weights."""
    if plan.is_of_capacity:
        return plan.points * _FITS_A_CAPACITY
    return sum(
        group.repartitions * (_FITS_A_TRAINING if trial.machine.encoding.trains_on_the_model else 1)
        for group in plan.groups
        for trial in group.trials
    )


def _baselines(plan: ScanPlan) -> tuple[list[str], list[str]]:
    """Their names, and notes on them."""
    names = list(dict.fromkeys(name for group in plan.groups for name in group.baseline_rows))
    notes = []
    if (
        sum(each.repartitions * min(each.training_rows, each.baseline_rows["svm"]) for each in plan.groups)
        > MOST_SVM_ROWS
    ):
        names.remove("svm")
        notes.append("The SVM baseline is left out, as too slow for this many rows and repartitions.")
    for name in names:
        cut = [
            group.baseline_rows[name]
            for group in plan.groups
            if group.baseline_rows.get(name, np.inf) < group.training_rows
        ]
        if cut:
            notes.append(f"The {BASELINE_NAMES[name]} is trained on only {min(cut):,} rows.")
    names[1:1] = CONTROLS
    return names, notes
