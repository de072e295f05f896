"""Scoring the points of a scan, side by side."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from labelm.config import Config
from labelm.config.own_modules import Sources, loading_afresh
from labelm.errors import InputError
from labelm.learning.capacity import capacities
from labelm.learning.scoring import each_score
from labelm.machine import Machine, Problem, Simulation, evaluate, scores_of
from labelm.machine.controls import control, no_mixing
from labelm.optics import Model
from labelm.results import CapacityResult


class Scored(NamedTuple):
    """A point's number, and its score's mean and spread over the repartitions."""

    number: int
    mean: float
    std: float
    capacity: CapacityResult | None = None
    """As a summary has it, for a scan of the capacity."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One point of a scan. `number` is its place in the flattened grid."""

    number: int
    config: Config
    """Points that differ only in the optics share one. `model` has those."""
    model: Model

    @property
    def machine(self) -> Machine:
        """A new one, which takes the user's code from the loading that is open."""
        return Machine.of(self.config)

    def score(self, problem: Problem) -> Scored:
        """Returns the point's score."""
        bench = Simulation.of_the_model(self._fresh_model)
        scores = scores_of(problem, evaluate(self.machine, problem, bench))
        std = scores.std(ddof=1) if len(scores) > 1 else 0.0
        return Scored(self.number, float(scores.mean()), float(std))

    def hidden_units(self, problem: Problem) -> int:
        """Returns the width of the point's hidden layer."""
        machine = self.machine
        model = self._fresh_model
        key = ("masks", self.config.encoding)
        masks = problem.remembered(key, lambda: machine.encoding.draft(problem, model).mask_count)
        return masks * (self.config.readout.node_count or len(machine.choose_nodes(problem, model)))

    def control_score(self, name: str, problem: Problem, units: int) -> float:
        """Returns the score of a matched control, or NaN if a user's rule suits the nodes alone."""
        machine = self.machine
        repartitions = list(problem.repartitions)
        try:
            if name == "no_mixing":
                # Masks are left untrained, since no training makes a line's power depend on the row.
                model = self._fresh_model
                encoders = machine.encoders(problem, model, machine.choose_nodes(problem, model), effort=0.0)
                predicted = no_mixing(machine, problem, repartitions, encoders)
            else:
                predicted = control(name, machine, problem, repartitions, units)
        except InputError:
            return np.nan
        tests = [each.test for each in repartitions]
        return float(each_score(problem.goal, problem.task.target, tests, predicted).mean())

    @property
    def _fresh_model(self) -> Model:
        """A copy, or every point of the grid would keep its matrices."""
        return replace(self.model)


class CapacityTrial(Trial):
    """A point whose score is the machine's capacity."""

    def score(self, problem: Problem) -> Scored:
        """Returns the total, with what it is made of."""
        model = self._fresh_model
        features = problem.task.features
        nodes = self.machine.choose_nodes(problem, model)
        encoder = self.machine.encoding.fit(problem, 0, model, nodes)
        hidden = encoder.hidden_layer(
            encoder.inputs(features), lambda fields: model.hidden_power(fields, nodes)
        )
        found = capacities(features, hidden, problem.repartitions.is_test[0]).as_result(hidden.shape[1])
        return Scored(self.number, found.total, 0.0, found)


def score_all(
    trials: Iterator[tuple[Trial, Problem]], code: Sources, jobs: int, keep: Callable[[Scored], None]
) -> None:
    """Scores the trials in any order, in `jobs` processes. `code` holds the user's files as first read."""
    # The matrices are too small to share among threads.
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(jobs, return_as="generator_unordered", max_nbytes=None)
        results = parallel(delayed(_score)(trial, problem, code) for trial, problem in trials)
        try:
            for scored in results:
                keep(scored)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of work that Ctrl-C cancelled
                results.close()


def _score(trial: Trial, problem: Problem, code: Sources) -> Scored:
    with loading_afresh(code):
        return trial.score(problem)
