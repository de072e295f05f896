"""How outputs are learnt from nodes. labelm's rules, a user's own and kept weights all fill in `Rule`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Goal, Readout, Repartition, RuleName, TrainingSet, robustness_penalty, train
from labelm.learning.light_noise import light_penalty
from labelm.learning.ridge import fit_ridges
from labelm.learning.rules import check_rule
from labelm.machine.problem import Problem
from labelm.optics import Fields
from labelm.optics.noise import Noise


class Predictor(Protocol):
    """What a rule has learnt. A linear one is a `Readout`, and only that can go into light."""

    def outputs(self, hidden: Floats) -> Floats:
        """Returns rows × outputs, for rows × nodes."""


@dataclass(frozen=True, eq=False)
class WholeLayer:
    """The nodes of all a problem's rows, from which each repartition takes its own training rows."""

    problem: Problem
    hidden: Floats
    inputs: Fields
    variance: Floats | None = None
    """For each node, that of a reading about a computed row. None if all were measured."""

    def training_set(self, rows: Ints) -> TrainingSet:
        """Returns these rows."""
        return self.problem.training_set(rows, self.hidden[rows], self.inputs[rows], self.variance)


class Rule(ABC):
    """A way to learn outputs from nodes."""

    most_rows: ClassVar[int | None] = None
    """More training rows than this would gain it nothing."""

    @abstractmethod
    def train(self, rows: TrainingSet, goal: Goal, light_noise: Noise | None = None) -> Predictor:
        """Returns what is learnt from these rows alone.

        For weights that are to go into light, give `light_noise`, which is that of the photodiodes.
        Only `BuiltInRule` uses it.
        """

    def train_each(
        self, layer: WholeLayer, repartitions: Sequence[Repartition], light_noise: Noise | None = None
    ) -> Iterator[Predictor]:
        """Yields what `train` gives for each of these repartitions."""
        for each in repartitions:
            rows = layer.training_set(self.enough_of(each.training))
            yield self.train(rows, layer.problem.goal, light_noise)

    def check(self, goal: Goal) -> None:  # noqa: B027 (most rules can tell only by trying)
        """Refuses a goal that the rule cannot learn."""

    def enough_of(self, rows: Ints) -> Ints:
        """Returns as many of these training rows as the rule has a use for, evenly spread."""
        if self.most_rows is None:
            return rows
        return rows[:: max(math.ceil(len(rows) / self.most_rows), 1)]

    def for_other_units(self) -> "Rule":
        """Returns the same rule without the settings that were chosen for the light's nodes."""
        return self


@dataclass(frozen=True)
class BuiltInRule(Rule):
    """Ridge, linear discriminant analysis, logistic regression, or the best of those."""

    name: RuleName
    ridge: float | None
    """λ, or None to choose it on the training rows."""

    def train(self, rows: TrainingSet, goal: Goal, light_noise: Noise | None = None) -> Readout:
        """Returns the weights. Those that will meet errors which the rows lack are trained to bear them."""
        is_robust = light_noise is not None or rows.variance is not None
        penalty = _error_penalty(rows, goal, light_noise) if is_robust else None
        return train(rows, goal, self.name, self.ridge, robust=is_robust, error_penalty=penalty)

    def train_each(
        self, layer: WholeLayer, repartitions: Sequence[Repartition], light_noise: Noise | None = None
    ) -> Iterator[Predictor]:
        """Plain ridge fits repartitions of one size side by side, if all rows count alike and stand alone."""
        problem = layer.problem
        goal = problem.goal
        is_ridge = self.name == "ridge" or not goal.classes
        has_no_penalty = layer.variance is None and light_noise is None
        all_count_alike = not goal.balanced and goal.targets == 1
        all_stand_alone = problem.repartitions.split.together(repartitions[0].training) is None
        have_one_size = len({len(each.training) for each in repartitions}) == 1
        if not (is_ridge and has_no_penalty and all_count_alike and all_stand_alone and have_one_size):
            return super().train_each(layer, repartitions, light_noise)
        is_training = problem.repartitions.is_training[[each.number for each in repartitions]]
        return fit_ridges(layer.hidden, goal.encode(problem.task.target), is_training, self.ridge)

    def check(self, goal: Goal) -> None:
        """Refuses a rule that tells classes apart, if the task has none."""
        check_rule(self.name, goal)

    def for_other_units(self) -> Rule:
        """Returns the same rule with λ left to be chosen."""
        return replace(self, ridge=None)


def _error_penalty(rows: TrainingSet, goal: Goal, light_noise: Noise | None) -> Floats:
    """Returns nodes × nodes: what the errors that these rows do not show would cost any weights."""
    variance = np.zeros(rows.hidden.shape[1]) if rows.variance is None else rows.variance
    penalty = np.diag(len(rows.hidden) * variance)
    if light_noise is None:
        return penalty
    wanted = goal.encode(rows.target)
    wanted = wanted / goal.output_sizes(wanted)
    others = penalty + robustness_penalty(rows.hidden)
    return penalty + light_penalty(rows.hidden, wanted, others, float(light_noise.sigma(1.0)))
