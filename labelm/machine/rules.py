"""How outputs are learnt from nodes. labelm's rules, a user's own and kept weights all fill in `Rule`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Goal, Readout, RuleName, robustness_penalty, train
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
class TrainingSet:
    """The rows that a rule learns from."""

    hidden: Floats
    """Rows × nodes."""
    target: Floats
    """For each row, its class's number or its values."""
    together: Ints | None = None
    """Rows that share a number stay in one fold of any cross-validation."""
    inputs: Fields | None = None
    """The rows as their encoder takes them. Only `KeptWeights` needs these."""
    variance: Floats | None = None
    """For each node, that of a reading about computed rows. None if they were measured."""

    @classmethod
    def of(
        cls,
        problem: Problem,
        rows: Ints,
        hidden: Floats,
        inputs: Fields | None = None,
        variance: Floats | None = None,
    ) -> "TrainingSet":
        """Returns these `rows` of the problem's task. `hidden` and `inputs` hold those rows alone."""
        together = problem.repartitions.split.together(rows)
        return cls(hidden, problem.task.target[rows], together, inputs, variance)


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

    def train_together(self, problem: Problem, hidden: Floats) -> Iterator[Predictor] | None:
        """Returns what `train` gives for each repartition of measured rows, if there is a quicker way."""
        return None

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
        return train(
            rows.hidden,
            rows.target,
            goal,
            self.name,
            self.ridge,
            robust=is_robust,
            error_penalty=_error_penalty(rows, goal, light_noise) if is_robust else None,
            together=rows.together,
        )

    def train_together(self, problem: Problem, hidden: Floats) -> Iterator[Predictor] | None:
        """Plain ridge can stack repartitions of one size, if every row counts alike and stands alone."""
        goal = problem.goal
        subsets = [each.training for each in problem.repartitions]
        is_ridge = self.name == "ridge" or not goal.classes
        is_plain = is_ridge and not goal.balanced and goal.targets == 1
        stands_alone = problem.repartitions.split.together(subsets[0]) is None
        if not is_plain or not stands_alone or len(set(map(len, subsets))) > 1:
            return None
        return fit_ridges(hidden, goal.encode(problem.task.target), np.array(subsets), self.ridge)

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
