"""Scoring the points of a scan, side by side."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from labelm.learning import Tested
from labelm.machine import Machine, Problem, evaluate, scores_of
from labelm.optics import Model


class Scored(NamedTuple):
    """A point's number, and its score's mean and spread over the repartitions."""

    number: int
    mean: float
    std: float


@dataclass(frozen=True, eq=False)
class Trial:
    """One point of a scan. `number` is its place in the flattened grid."""

    number: int
    machine: Machine
    model: Model

    def evaluate(self, problem: Problem) -> Iterator[Tested]:
        """Yields what each repartition gives at this point."""
        return evaluate(self.machine, problem, self._fresh_model)

    def score(self, problem: Problem) -> Scored:
        """Returns the point's score."""
        scores = scores_of(problem, self.evaluate(problem))
        std = scores.std(ddof=1) if len(scores) > 1 else 0.0
        return Scored(self.number, float(scores.mean()), float(std))

    def hidden_units(self, problem: Problem) -> int:
        """Returns the width of the point's hidden layer."""
        model = self._fresh_model
        masks = self.machine.encoding.draft(problem, model).mask_count
        return masks * (
            self.machine.config.readout.node_count or len(self.machine.choose_nodes(problem, model))
        )

    def network_score(self, problem: Problem, units: int) -> float:
        """Returns the score of a digital network with this many hidden units."""
        encoding = self.machine.encoding
        tested = (
            Tested(each.test[None], encoding.network_outputs(problem, each, units, self.machine.rule)[None])
            for each in problem.repartitions
        )
        return float(np.mean(scores_of(problem, tested)))

    @property
    def _fresh_model(self) -> Model:
        """A copy, or every point of the grid would keep its matrices."""
        return replace(self.model)


def score_all(
    work: Iterator[Callable[[], Scored]], jobs: int, keep: Callable[[Scored], None], *, in_processes: bool
) -> None:
    """Scores the trials in any order. Each process costs a second and 100 MB, which threads do not."""
    backend = (
        parallel_config("loky", inner_max_num_threads=1) if in_processes else parallel_config("threading")
    )
    with threadpool_limits(1), backend:  # the matrices are too small to share among threads
        parallel = Parallel(jobs, return_as="generator_unordered", max_nbytes=None)
        results = parallel(delayed(score)() for score in work)
        try:
            for scored in results:
                keep(scored)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of work that Ctrl-C cancelled
                results.close()
