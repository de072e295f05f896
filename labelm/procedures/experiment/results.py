"""Scores, each beside its baselines on the same rows, and the arrays that a session keeps of them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import baseline, baseline_names, score
from labelm.learning.baselines import most_rows
from labelm.learning.scoring import each_score
from labelm.procedures.experiment.machine import Machine
from labelm.procedures.experiment.masks import mask_facts, mask_note, network_predictions
from labelm.session import layout
from labelm.tasks import Task


@dataclass(frozen=True, eq=False)
class Tests:
    """For each repartition, the test rows and their outputs (rows × outputs)."""

    rows: list[Ints]
    outputs: list[Floats]


def tabulate(
    machine: Machine, training: list[Ints], digital: Tests | None, optical: Tests | None
) -> dict[str, Any]:
    """The summary's `results` and `baselines`. The arrays behind them are stored."""
    bench, task, goal, split = machine.bench, machine.bench.task, machine.goal, machine.design.split
    modes = {mode: tests for mode, tests in (("digital", digital), ("optical", optical)) if tests}
    if not modes:
        return {"results": {}, "baselines": {}}
    # Each baseline is trained once for a repartition, and serves both readouts.
    count = max(len(tests.rows) for tests in modes.values())
    tested = list(map(np.flatnonzero, machine.design.is_test[:count]))
    pairs = list(zip(training, tested, strict=False))
    guesses = {name: baseline(name, task, goal, split, pairs) for name in baseline_names(task)}
    if machine.masking:
        guesses["network"] = [_network(machine.following(n), pair) for n, pair in enumerate(pairs)]
    most = {name: most_rows(name, task.features.shape[1], count) for name in guesses}

    results: dict[str, Any] = {}
    for mode, tests in modes.items():
        rivals = {name: _on_rows(task, tested, guess, tests.rows) for name, guess in guesses.items()}
        if mode == "optical" and digital:
            rivals["digital"] = _on_rows(
                task, digital.rows, list(map(goal.decide, digital.outputs)), tests.rows
            )
        predicted = [goal.decide(outputs) for outputs in tests.outputs]
        scores = {name: each_score(goal, task.target, tests.rows, guess) for name, guess in rivals.items()}
        results[mode] = asdict(score(goal, task.target, tests.rows, predicted, split.dependence)) | {
            "same_rows": {name: float(each.mean()) for name, each in scores.items()},
            "baseline_rows": {name: rows for name, rows in most.items() if rows < max(map(len, training))},
        }
        table = np.array([by_row(task, *pair) for pair in zip(tests.rows, predicted, strict=True)])
        outputs = by_row(task, tests.rows[0], tests.outputs[0])
        own = each_score(goal, task.target, tests.rows, predicted)
        bench.store(layout.TESTED.of(mode), layout.Tested(table, outputs, own))
        for name, each in scores.items():
            bench.store(layout.RIVAL_SCORE.of(mode, name), each)
    return {"results": results, "baselines": next(iter(results.values()))["same_rows"]}


def own_up(machine: Machine) -> dict[str, Any]:
    """Say what the computer does before the optics. Returns the same for the summary."""
    if not machine.masking:
        return {}
    facts = mask_facts(machine.bench.config, machine.masking, machine.design.nodes, machine.goal)
    machine.bench.note(mask_note(facts))
    return facts


def _network(machine: Machine, pair: tuple[Ints, Ints]) -> Floats:
    bench, together = machine.bench, machine.design.split.together(pair[0])
    units = bench.config.encoding.masks * len(machine.design.nodes)
    return network_predictions(bench.config, bench.task, machine.goal, machine.scaling, units, pair, together)


def by_row(task: Task, rows: Ints, values: Floats) -> Floats:
    """In the table's order, with NaN for the other rows."""
    table = np.full((len(task.target), *values.shape[1:]), np.nan)
    table[rows] = values
    return table


def _on_rows(task: Task, rows: list[Ints], values: list[Floats], wanted: list[Ints]) -> list[Floats]:
    """For each repartition of `wanted`, the values of those rows."""
    return [by_row(task, its, each)[some] for its, each, some in zip(rows, values, wanted, strict=False)]
