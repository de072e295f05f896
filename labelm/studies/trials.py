"""Scoring the points of a scan. Worker processes import this, so it needs nothing but the pure packages."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from labelm.arrays import Complexes, Floats
from labelm.learning import Goal, Rule
from labelm.learning.repartitions import Splits, repartition_scores, solves_together
from labelm.learning.selection import informative_nodes, quadratic_coefficients, quadratic_terms
from labelm.learning.shared_terms import SharedTerms
from labelm.optics import LINES, SPAN, Encoding, Model
from labelm.optics.masks import node_lines

Scored = tuple[int, float, float]
"""A point's number, and its score's mean and spread."""


@dataclass(frozen=True, eq=False)
class Rows:
    """What many points share: the scaled features, the target and the repartitions."""

    scaled: Floats
    target: Floats
    goal: Goal
    splits: Splits
    _shared: dict[str, SharedTerms] = field(default_factory=dict)

    def shared_terms(self, encoding: Encoding) -> SharedTerms:
        """Every node is a quadratic form in the features' amplitudes, whatever the optics and the lines."""
        if encoding.scale not in self._shared:
            terms = quadratic_terms(np.sqrt(encoding.transmission(self.scaled)))
            self._shared[encoding.scale] = SharedTerms(terms, self.target, self.goal, self.splits)
        return self._shared[encoding.scale]


@dataclass(frozen=True, eq=False)
class Trial:
    """One point's settings. `number` is its place in the flattened grid."""

    number: int
    model: Model
    encoding: Encoding
    nodes: int | None
    """None for all that are lit."""
    rule: Rule
    ridge: float | None
    robust: bool

    def score(self, rows: Rows) -> Scored:
        return scored(self.number, self._scores(rows, self._fields()))

    def _scores(self, rows: Rows, fields: Complexes) -> Floats:
        nodes = self.nodes or fields.shape[1]
        if (
            self.ridge is not None
            and nodes == fields.shape[1]
            and solves_together(rows.goal, self.rule, self.ridge, self.robust)
            and SharedTerms.pay_off(math.comb(len(fields) + 1, 2), nodes, rows.splits)
        ):
            return rows.shared_terms(self.encoding).scores(quadratic_coefficients(fields), self.ridge)
        amplitude = np.sqrt(self.encoding.transmission(rows.scaled))
        real, imaginary = (part[0] + amplitude @ part[1:] for part in (fields.real, fields.imag))
        hidden = real**2 + imaginary**2
        if nodes < fields.shape[1]:
            hidden = hidden[:, informative_nodes(hidden[rows.splits.training[0]], nodes)]
        return repartition_scores(
            hidden, rows.target, rows.goal, self.rule, self.ridge, rows.splits, robust=self.robust
        )

    def _fields(self) -> Complexes:
        """The field at each node from the lines that carry no feature, then from each feature's lines."""
        carries = (self.encoding.lines[..., None] == LINES).any(axis=1) & (np.abs(LINES) < SPAN)
        parts = np.vstack([~carries.any(axis=0), carries]).astype(np.float64)
        model = replace(self.model)  # a copy, or every point of the grid would keep its matrices
        return model.hidden_fields(parts, node_lines(model, self.nodes))


def scored(number: int, each: Floats) -> Scored:
    return number, float(each.mean()), float(each.std(ddof=1)) if len(each) > 1 else 0.0


def score_all(
    work: Iterator[Callable[[], Scored]], jobs: int, keep: Callable[[Scored], None], *, in_processes: bool
) -> None:
    """Score the trials in any order. Each process costs a second and 100 MB, which threads do not."""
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
