"""What a machine is to learn: a task, its goal, and the repartitions that it is judged on."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from labelm import limits
from labelm.arrays import Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.learning import Goal, Repartitions, Scaling, Split, TrainingSet, choose_split
from labelm.optics import Fields
from labelm.tasks import Task

Result = TypeVar("Result")

FEWEST_TRAINING_ROWS = 5  # one for each fold of a cross-validation
_PAPERS_TASKS = ("iris", "wine", "banknote", "nlc")


@dataclass(frozen=True, eq=False)
class Problem:
    """A task with its repartitions. It remembers what is made from them, which a scan's points share."""

    task: Task
    goal: Goal
    repartitions: Repartitions
    _memory: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config, task: Task, count: int) -> "Problem":
        """Returns the config's problem, with this many repartitions if its split has several."""
        split = make_split(config, task)
        return cls(task, make_goal(config, task, split), draw_repartitions(config, task, split, count))

    def remembered(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """Returns what `make` gives, and calls it only once for this key."""
        if key not in self._memory:
            self._memory[key] = make()
        return cast(Result, self._memory[key])

    def scaling(self, components: int | None, repartition: int | None = None) -> Scaling:
        """Returns the scaling of one repartition's training rows, or else the one that serves them all."""
        if repartition is None:
            rows = np.arange(len(self.task.features))[self.repartitions.split.scaled_on]
        else:
            rows = self.repartitions[repartition].training
        most = min(len(rows), self.task.features.shape[1])
        if (components or 0) > most:
            raise InputError(f"task.components is {components}, but the table allows {most}. Lower it.")
        key = ("scaling", components, repartition)
        return self.remembered(key, lambda: Scaling.fit(self.task.features, components, rows))

    def training_set(
        self, rows: Ints, hidden: Floats, inputs: Fields | None = None, variance: Floats | None = None
    ) -> TrainingSet:
        """Returns these `rows` of the task. `hidden` and `inputs` hold those rows alone."""
        together = self.repartitions.split.together(rows)
        return TrainingSet(hidden, self.task.target[rows], together, inputs, variance)


def make_goal(config: Config, task: Task, split: Split) -> Goal:
    """Returns what is to be predicted, and how the classes weigh."""
    balanced = config.training.class_weights == "balanced"
    if balanced and not task.classes:
        raise InputError("training.class_weights is balanced, but this task has no classes. Remove it.")
    goal = Goal.of(task, balanced)
    return goal if split.is_test is None else goal.tested_on(task.target[split.is_test])


def make_split(config: Config, task: Task) -> Split:
    """Returns the kind of split that suits the task. The paper's tasks keep the paper's."""
    is_the_papers = config.task.dataset in _PAPERS_TASKS
    training = config.training
    split = choose_split(task, training.split, training.train_fraction, detect=not is_the_papers)
    if split.is_test is None or not split.is_test.any() or task.kind != "regression":
        return split
    if not np.ptp(task.target[split.is_test], axis=0).all():
        raise InputError(
            f"The target has one value in all test rows of this {split.kind} split, so there is no spread "
            "to judge the errors by. Test on more rows."
        )
    return split


def draw_repartitions(config: Config, task: Task, split: Split, count: int) -> Repartitions:
    """Returns this many repartitions, or the only one of a split that is fixed or in time."""
    rows = len(task.target)
    fraction = config.training.train_fraction
    if split.is_test is None and rows * count > limits.REPARTITIONED_ROWS:
        raise InputError(
            f"training.repartitions is {count}, and with {rows:,} rows that is over the "
            f"limit of {limits.REPARTITIONED_ROWS:,} rows in all. Lower it, or task.rows."
        )
    repartitions = Repartitions(split.draw(task, fraction, count, config.seed), split)
    training = repartitions.is_training.sum(axis=1).min()
    if training < FEWEST_TRAINING_ROWS or not repartitions.is_test.any(axis=1).all():
        cause = "The split" if split.kind == "fixed" else f"training.train_fraction is {fraction:g}, which"
        complaint = (
            f"{cause} leaves {training} of {rows} rows to train on. "
            f"It takes {FEWEST_TRAINING_ROWS} to train and 1 to test: change it, or add rows."
        )
        raise InputError(" ".join([complaint, *split.notes]))
    return repartitions


def fingerprint(features: Floats) -> str:
    """Returns a short text by which to know these rows. It forgives another machine's rounding."""
    return hashlib.sha256(np.ascontiguousarray(features, "<f4").tobytes()).hexdigest()[:16]


def tuning_notes(config: Config, problem: Problem) -> Iterator[str]:
    """Yields whether `labelm tune` may have seen the test rows, if it wrote this config."""
    if not config.training.tuned_on:
        return
    training_rows = fingerprint(problem.task.features[problem.repartitions[0].training])
    if len(problem.repartitions) == 1 and config.training.tuned_on == training_rows:
        yield "These settings were tuned on the training rows; the search saw no test row."
    else:
        yield (
            "These settings were tuned, and the search may have seen some of these test rows: "
            "the score can be too good."
        )
