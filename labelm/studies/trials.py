"""Scoring the points of a scan. Worker processes import this, so it needs nothing but the pure packages."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits

from labelm.arrays import Bools, Floats
from labelm.learning import Goal, Rule
from labelm.learning.repartitions import repartition_scores
from labelm.learning.selection import informative_nodes
from labelm.optics import NODES, Encoding, Grid, Modulation

WORTH_WORKERS_S = 2.0
"""Starting the worker processes takes most of a second, so a scan that is shorter than this does without."""
_BATCH_S = 0.15

Scored = tuple[int, float, float]
"""A point's number, and its score's mean and spread."""


@dataclass(frozen=True, eq=False)
class Rows:
    """What many points share: the scaled features, the target and the repartitions."""

    scaled: Floats
    target: Floats
    goal: Goal
    is_training: Bools


@dataclass(frozen=True, eq=False)
class Trial:
    """One point's settings. `number` is its place in the flattened grid."""

    number: int
    modulation: Modulation
    encoding: Encoding
    grid: Grid
    input_width_ghz: float
    nodes: int
    rule: Rule
    ridge: float | None
    robust: bool

    def score(self, rows: Rows) -> Scored:
        amplitude = np.sqrt(self.encoding.line_transmission(rows.scaled))
        if self.input_width_ghz:
            amplitude = amplitude @ self.grid.crosstalk(self.input_width_ghz)
        # A copy, or every point of the grid would hold on to its matrices.
        hidden = replace(self.modulation).hidden_power(amplitude)
        if self.nodes < len(NODES):
            hidden = hidden[:, informative_nodes(hidden[rows.is_training[0]], self.nodes)]
        each = repartition_scores(
            hidden, rows.target, rows.goal, self.rule, self.ridge, rows.is_training, robust=self.robust
        )
        return self.number, float(each.mean()), float(each.std(ddof=1)) if len(each) > 1 else 0.0


def score_all(
    work: Iterator[tuple[Rows, Trial]], count: int, jobs: int, keep: Callable[[Scored], None]
) -> None:
    """Score `count` trials, in any order. The first ones are scored here, which tells how long one takes."""
    with threadpool_limits(1):  # the matrices are too small to share among threads
        start_s = time.perf_counter()
        for done, (rows, trial) in enumerate(work, 1):
            keep(trial.score(rows))
            each_s = (time.perf_counter() - start_s) / done
            is_timed = done * each_s > _BATCH_S / 3
            if is_timed and (count - done) * each_s > WORTH_WORKERS_S and effective_n_jobs(jobs) > 1:
                _score_in_workers(work, max(round(_BATCH_S / each_s), 1), jobs, keep)


def _score_in_workers(
    work: Iterator[tuple[Rows, Trial]], batch_size: int, jobs: int, keep: Callable[[Scored], None]
) -> None:
    def batches() -> Iterator[object]:
        for rows, pairs in groupby(work, lambda pair: pair[0]):
            trials = (trial for _, trial in pairs)
            while batch := list(islice(trials, batch_size)):
                yield delayed(_score_batch)(rows, batch)

    with parallel_config("loky", inner_max_num_threads=1):
        results = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)(batches())
        try:
            for batch in results:
                for scored in batch:
                    keep(scored)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of work that Ctrl-C cancelled
                results.close()


def _score_batch(rows: Rows, trials: list[Trial]) -> list[Scored]:
    return [trial.score(rows) for trial in trials]
