"""Scores, each beside its baselines on the same rows, and the arrays that a session keeps of them."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from labelm.acquisition import Bench
from labelm.arrays import Floats, Ints
from labelm.learning import Goal, linear_baseline, score, svm_baseline
from labelm.session import layout
from labelm.tasks import Task


@dataclass(frozen=True, eq=False)
class Tests:
    """For each repartition, the test rows and their outputs (rows × outputs)."""

    rows: list[Ints]
    outputs: list[Floats]


def tabulate(
    bench: Bench, task: Task, training: list[Ints], digital: Tests | None, optical: Tests | None
) -> dict[str, Any]:
    """The summary's `results` and `baselines`. The arrays behind them are stored."""
    goal, rule, results = Goal.of(task), bench.config.training.rule, dict[str, Any]()
    for mode, tests in (("digital", digital), ("optical", optical)):
        if tests is None:
            continue
        predicted = [goal.decide(outputs) for outputs in tests.outputs]
        splits = list(zip(training, tests.rows, strict=False))
        rivals = {
            "linear": linear_baseline(task.features, task.target, goal, splits, rule),
            "svm": svm_baseline(task.features, task.target, goal, splits),
        }
        if mode == "optical" and digital:
            tables = map(partial(by_row, task), digital.rows, digital.outputs)
            rivals["digital"] = [
                goal.decide(table[rows]) for table, rows in zip(tables, tests.rows, strict=False)
            ]
        results[mode] = asdict(score(goal, task.target, tests.rows, predicted))
        results[mode]["same_rows"] = {
            name: score(goal, task.target, tests.rows, guess).mean for name, guess in rivals.items()
        }
        table = np.array([by_row(task, *pair) for pair in zip(tests.rows, predicted, strict=True)])
        outputs, each_score = (
            by_row(task, tests.rows[0], tests.outputs[0]),
            partial(_each_score, task, goal, tests.rows),
        )
        bench.store(layout.TESTED.of(mode), layout.Tested(table, outputs, each_score(predicted)))
        for name, guess in rivals.items():
            bench.store(layout.RIVAL_SCORE.of(mode, name), each_score(guess))
    baselines = next(iter(results.values()))["same_rows"] if results else {}
    return {"results": results, "baselines": baselines}


def by_row(task: Task, rows: Ints, values: Floats) -> Floats:
    """In the table's order, with NaN for the other rows."""
    table = np.full((len(task.target), *values.shape[1:]), np.nan)
    table[rows] = values
    return table


def _each_score(task: Task, goal: Goal, rows: list[Ints], predicted: list[Floats]) -> Floats:
    losses = [goal.loss(guess, task.target[its]).mean() for its, guess in zip(rows, predicted, strict=True)]
    return goal.score(np.array(losses))
