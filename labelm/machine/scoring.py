"""Scoring a machine's outputs beside its baselines on the same rows. It needs no bench."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labelm.arrays import Floats, Ints
from labelm.errors import InputError
from labelm.learning import Goal, Repartition, baseline, baseline_names
from labelm.learning import score as score_predictions
from labelm.learning.baselines import most_rows
from labelm.learning.differences import ALSO_TO_BEAT, paired_difference, verdict
from labelm.learning.scoring import each_score
from labelm.machine.controls import control, no_mixing, no_mixing_is_new
from labelm.machine.encoding import Encoder
from labelm.machine.machine import Machine
from labelm.machine.problem import Problem
from labelm.results import Result
from labelm.wording import counted

KnownBaselines = dict[Hashable, list[Floats]]
"""Predictions by repartition and row, under the baseline's name and all else that they depend on."""


@dataclass(frozen=True, eq=False)
class Origin:
    """The hidden layer that one repartition's outputs came from, as far as the controls must match it."""

    encoder: Encoder
    units: int
    training: Ints
    """The training rows that the machine has seen."""


@dataclass(frozen=True, eq=False)
class Baselines:
    """What can be had without the light."""

    predicted: dict[str, list[Floats]]
    """By name, then by repartition and row."""
    fewer_rows: dict[str, float]
    """The training rows of those that did not get all."""
    speaks_of_light: bool
    """Whether labelm's own encoder made the fields, so that the controls hold all the computer's work."""
    no_mixing_is_new: bool
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Scored:
    """A score, with all that stands beside it."""

    result: Result
    by_repartition: Floats
    predicted: Floats
    """Repartitions × rows, NaN where a row was not tested."""
    first_outputs: Floats
    """Rows × outputs, of the first repartition."""
    same_rows: dict[str, Floats]
    """Each baseline's score in each repartition."""


def score(outputs: Sequence[Floats], problem: Problem, rivals: Baselines) -> Scored:
    """Scores the first repartitions, beside the baselines on the same rows.

    `outputs` has an array for each, as `checked_outputs` gives them. A row with NaN was not measured.
    """
    goal = problem.goal
    target = problem.task.target
    dependence = problem.repartitions.split.dependence
    tested = []
    known_outputs = []
    for repartition, values in zip(problem.repartitions, outputs, strict=False):
        is_known = np.isfinite(values).all(axis=1)
        tested.append(repartition.test[is_known])
        known_outputs.append(values[is_known])
    predicted = [goal.decide(each) for each in known_outputs]
    guesses = {
        name: [guess[rows] for guess, rows in zip(by_repartition, tested, strict=False)]
        for name, by_repartition in rivals.predicted.items()
    }
    same_rows = {name: each_score(goal, target, tested, guess) for name, guess in guesses.items()}
    result = score_predictions(goal, target, tested, predicted, dependence, problem.task.target_names)
    result = result.changed(
        same_rows={name: float(scores.mean()) for name, scores in same_rows.items()},
        same_rows_intervals={
            name: score_predictions(goal, target, tested, guess, dependence).interval
            for name, guess in guesses.items()
        },
        baseline_rows=rivals.fewer_rows,
    )
    versus = {
        name: paired_difference(goal, target, tested, predicted, guesses[name], dependence)
        for name in ("linear", *ALSO_TO_BEAT)
        if name in guesses
    }
    if "linear" in versus:  # nodes that were recorded elsewhere may come with no features
        sentence = verdict(versus, goal.metric, speaks_of_light=rivals.speaks_of_light)
        result = result.changed(versus_linear=versus["linear"].changed(verdict=sentence))
    if "no_mixing" in versus:
        result = result.changed(versus_no_mixing=versus["no_mixing"].changed(is_new=rivals.no_mixing_is_new))
    return Scored(
        result=result,
        by_repartition=each_score(goal, target, tested, predicted),
        predicted=np.array(list(map(partial(by_row, len(target)), tested, predicted))),
        first_outputs=by_row(len(target), tested[0], known_outputs[0]),
        same_rows=same_rows,
    )


def checked_outputs(
    name: str, given: Sequence[ArrayLike], problem: Problem, *, may_lack_rows: bool = False
) -> list[Floats]:
    """Returns test rows × outputs for each of the first repartitions, or refuses them under this `name`.

    Each array is over the test rows or over all rows, and holds outputs or predictions. A test row with NaN
    is refused, unless the readings `may_lack_rows`.
    """
    if not isinstance(given, list | tuple) or len(given) > len(problem.repartitions):
        raise InputError(
            f"{name}: `score` takes a list with an array for each repartition, up to "
            f"{len(problem.repartitions)}. For the first alone, give [outputs]."
        )
    checked = []
    for repartition, values in zip(problem.repartitions, given, strict=False):
        outputs = _test_outputs(name, values, problem.goal, repartition, len(problem.task.target))
        is_known = np.isfinite(outputs).all(axis=1)
        if not may_lack_rows and not is_known.all():
            raise InputError(
                f"{name}: test row {repartition.test[~is_known][0]} has no finite output. "
                "A score counts every test row."
            )
        checked.append(outputs)
    return checked


def baselines(
    machine: Machine, problem: Problem, count: int, origins: Sequence[Origin], known: KnownBaselines
) -> Baselines:
    """Returns the baselines of the first `count` repartitions. Those that `known` lacks are added to it.

    With `origins`, one for each repartition, they include a digital network and the machine with no mixing.
    """
    task = problem.task
    repartitions = list(problem.repartitions)[:count]
    if origins:
        repartitions = [replace(each, training=origins[each.number].training) for each in repartitions]
    predicted = {}
    notes = []
    for (name, *needs), predict in _methods(machine, problem, repartitions, origins).items():
        key = (name, *needs, repartitions[0].training.tobytes())
        try:
            if len(known.get(key, ())) < count:
                guesses = zip(repartitions, predict(), strict=True)
                known[key] = [by_row(len(task.target), each.test, guess) for each, guess in guesses]
            predicted[name] = known[key]
        except InputError as error:  # a user's rule may suit the nodes alone
            notes.append(f"The baseline {name} is left out, since the rule fails on its inputs. {error}")

    features = task.features.shape[1]
    most = {name: most_rows(name, features, len(predicted[name]), problem.goal.targets) for name in predicted}
    training_rows = max(len(each.training) for each in repartitions)
    return Baselines(
        predicted=predicted,
        fewer_rows={name: rows for name, rows in most.items() if rows < training_rows},
        speaks_of_light=bool(origins) and not origins[0].encoder.is_users_code,
        no_mixing_is_new="no_mixing" in predicted and no_mixing_is_new(machine, problem, origins[0].encoder),
        notes=notes,
    )


def by_row(count: int, rows: Ints, values: Floats) -> Floats:
    """Returns the values in the order of a table of this many rows, with NaN for the other rows."""
    table = np.full((count, *values.shape[1:]), np.nan)
    table[rows] = values
    return table


def _methods(
    machine: Machine, problem: Problem, repartitions: list[Repartition], origins: Sequence[Origin]
) -> dict[tuple[Any, ...], Callable[[], list[Floats]]]:
    """Returns what makes each baseline's predictions, under its name and what else those depend on."""
    pairs = [(each.training, each.test) for each in repartitions]
    split = problem.repartitions.split
    methods: dict[tuple[Any, ...], Callable[[], list[Floats]]] = {}
    for name in baseline_names(problem.task):
        methods[name,] = partial(baseline, name, problem.task, problem.goal, split, pairs)
    methods["same_rule",] = partial(control, "same_rule", machine, problem, repartitions, 0)
    if origins:
        units = origins[0].units
        encoders = [each.encoder for each in origins]
        methods["network", units] = partial(control, "network", machine, problem, repartitions, units)
        methods["no_mixing", *encoders] = partial(no_mixing, machine, problem, repartitions, encoders)
    return methods


def _test_outputs(name: str, given: ArrayLike, goal: Goal, repartition: Repartition, rows: int) -> Floats:
    try:
        values = np.array(given, np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: `score` takes numbers. A class is its number in task.target.") from error
    if len(values) == rows:
        values = values[repartition.test]
    if values.ndim == 1 and goal.classes:
        if not np.isin(values, range(goal.classes)).all():
            raise InputError(
                f"{name}: a prediction is a class's number, from 0 to {goal.classes - 1}. "
                "Give outputs as rows × outputs."
            )
        values = goal.encode(values)
    elif values.ndim == 1:
        values = values[:, None]
    if values.shape != (len(repartition.test), goal.outputs):
        raise InputError(
            f"{name}: repartition {repartition.number} has {len(repartition.test)} test rows of {rows}, and "
            f"the task has {counted(goal.outputs, 'output')}, but "
            f"`score` got {' × '.join(map(str, np.shape(given)))}."
        )
    return values
