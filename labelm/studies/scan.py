"""Running a scan: every point's score, the baselines, and a file that keeps up with them."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from labelm.config import to_yaml
from labelm.learning import Scaling, baseline
from labelm.learning.repartitions import solves_together
from labelm.learning.scoring import each_score
from labelm.safety.interrupts import shielded
from labelm.studies.mask_trials import MaskTrial, Table
from labelm.studies.scan_file import Scan, rewrite_scan
from labelm.studies.scan_plan import ScanPlan
from labelm.studies.trials import Rows, Scored, Trial, score_all
from labelm.wording import BASELINE_NAMES

Progress = Callable[[int, int], None]
"""Told how many points are done, and of how many."""

MOST_SVM_ROWS = 150_000
"""With more training rows than this in all repartitions, the SVM would take longer than most scans."""
FITS_WORTH_PROCESSES = 2000
_FITS_A_TRAINING = 300
_SAVE_EVERY_S = 30


def empty_scan(plan: ScanPlan) -> Scan:
    """NaN everywhere, for `fill_scan`."""
    shape = tuple(map(len, plan.axes.values()))
    baselines, notes = _baselines(plan)
    return Scan(
        name=plan.config.name,
        config=to_yaml(plan.config.model_dump(mode="json")),
        metric=plan.metric,
        axes=plan.axes,
        mean=np.full(shape, np.nan),
        std=np.full(shape, np.nan),
        baselines={name: np.full(shape, np.nan) for name in baselines},
        notes=(*plan.notes, *notes),
    )


def run_scan(plan: ScanPlan, progress: Progress | None = None, *, jobs: int = -1) -> Scan:
    """A whole scan, in memory. `jobs` is joblib's: −1 for all cores."""
    scan = empty_scan(plan)
    fill_scan(plan, scan, None, progress, jobs=jobs)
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


def _work(plan: ScanPlan) -> Iterator[Callable[[], Scored]]:
    for group in plan.groups:
        task, splits = plan.rows_of(group)
        table = Table(task, group.goal, splits)
        yield from (partial(trial.score, table) for trial in group.trials if isinstance(trial, MaskTrial))
        if group.config.encoding.has_masks:
            continue
        scaling = Scaling.fit(task.features[splits.split.scaled_on], group.config.task.components)
        rows = Rows(scaling.apply(task.features), task.target, group.goal, splits)
        yield from (partial(trial.score, rows) for trial in group.trials if isinstance(trial, Trial))


def _fill_baselines(plan: ScanPlan, scan: Scan) -> None:
    for group in plan.groups:
        task, splits = plan.rows_of(group)
        pairs = list(zip(splits.training, splits.tests, strict=True))
        for name in scan.baselines.keys() & group.baseline_rows.keys():
            predicted = baseline(name, task, group.goal, splits.split, pairs)
            mean = each_score(group.goal, task.target, splits.tests, predicted).mean()
            scan.baselines[name].flat[[trial.number for trial in group.trials]] = mean
        networks: dict[object, float] = {}
        for trial in group.trials:
            if isinstance(trial, MaskTrial):
                if (key := (trial.units(), trial.rule)) not in networks:
                    networks[key] = trial.network_score(Table(task, group.goal, splits))
                scan.baselines["network"].flat[trial.number] = networks[key]


def _single_fits(plan: ScanPlan) -> int:
    """Fits that are made one by one run mostly in Python, where threads would wait for each other."""
    return sum(
        group.repartitions * (_FITS_A_TRAINING if group.config.encoding.method == "trained" else 1)
        for group in plan.groups
        for each in group.trials
        if not (group.are_plain and solves_together(group.goal, each.rule, each.ridge, each.robust))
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
            rows
            for each in plan.groups
            if (rows := each.baseline_rows.get(name, np.inf)) < each.training_rows
        ]
        if cut:
            notes.append(f"The {BASELINE_NAMES[name]} is trained on only {min(cut):,} rows.")
    if any(group.config.encoding.has_masks for group in plan.groups):
        names.insert(1, "network")
    return names, notes
