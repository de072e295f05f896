"""Scores, each beside its baselines on the same rows, and the arrays that a session keeps of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labelm.acquisition import Bench
from labelm.arrays import Floats, Ints
from labelm.errors import InputError
from labelm.learning import Goal, Repartition, baseline, baseline_names
from labelm.learning import score as score_predictions
from labelm.learning.baselines import most_rows
from labelm.learning.differences import paired_difference
from labelm.learning.scoring import each_score
from labelm.learning.verdict import ALSO_TO_BEAT, verdict
from labelm.machine.controls import control, no_mixing, no_mixing_is_new
from labelm.parts.layer import HiddenLayer
from labelm.parts.setup import Setup, setup_of
from labelm.session import layout


def score(
    bench: Bench,
    outputs: Sequence[ArrayLike],
    name: str = "digital",
    *,
    layers: Sequence[HiddenLayer] | None = None,
) -> dict[str, Any] | None:
    """Scores the first repartitions' test rows, and keeps that beside the baselines, under this name.

    Give an array for each repartition, over its test rows or over all rows: rows × outputs, or a prediction
    for each row. With the `layers` that these came from, one for each repartition, the machine with no
    mixing and a digital network of their width are baselines too.
    Returns what the summary has in `results`, or None while planning.
    """
    setup = setup_of(bench)
    problem = setup.problem
    goal = problem.goal
    target = problem.task.target
    slot = layout.TESTED.of(_checked_name(bench, name))
    tested, tested_outputs = _tested(bench, name, outputs)
    if layers is not None:
        _check_layers(name, layers, len(outputs), len(target))
    if bench.planning or not tested:
        return None
    bench.announce("baselines")
    repartitions = [
        replace(repartition, training=_rows_seen(setup, repartition, layers))
        for repartition in list(problem.repartitions)[: len(tested)]
    ]
    rivals, rows_of_rivals = _rivals(bench, repartitions, layers)
    digital = bench.results.get(layout.TESTED.of("digital"))
    if name == "optical" and isinstance(digital, layout.Tested) and len(digital.predicted) >= len(tested):
        rivals = rivals | {"digital": list(digital.predicted)}

    predicted = [goal.decide(each) for each in tested_outputs]
    same_rows = {}
    guesses = {}
    for rival, by_repartition in rivals.items():
        guesses[rival] = [guess[rows] for guess, rows in zip(by_repartition, tested, strict=False)]
        scores = each_score(goal, target, tested, guesses[rival])
        bench.store(layout.RIVAL_SCORE.of(name, rival), scores)
        same_rows[rival] = float(scores.mean())
    table = [by_row(len(target), rows, values) for rows, values in zip(tested, predicted, strict=True)]
    first_outputs = by_row(len(target), tested[0], tested_outputs[0])
    bench.store(
        slot, layout.Tested(np.array(table), first_outputs, each_score(goal, target, tested, predicted))
    )

    found = score_predictions(goal, target, tested, predicted, problem.repartitions.split.dependence)
    result = found.as_result(problem.task.target_names) | {
        "same_rows": same_rows,
        "baseline_rows": rows_of_rivals,
        **_comparisons(setup, tested, predicted, guesses, layers),
    }
    bench.facts.setdefault("results", {})[name] = result
    bench.facts["baselines"] = bench.facts.get("baselines") or same_rows
    bench.facts["split"] = problem.repartitions.split.kind
    return result


def by_row(count: int, rows: Ints, values: Floats) -> Floats:
    """Returns the values in the order of a table of this many rows, with NaN for the other rows."""
    table = np.full((count, *values.shape[1:]), np.nan)
    table[rows] = values
    return table


def _comparisons(
    setup: Setup,
    tested: list[Ints],
    predicted: list[Floats],
    guesses: dict[str, list[Floats]],
    layers: Sequence[HiddenLayer] | None,
) -> dict[str, Any]:
    """Returns the paired differences from the best linear rule and from no mixing, with the verdict."""
    problem = setup.problem
    target = problem.task.target
    dependence = problem.repartitions.split.dependence
    differences = {
        rival: paired_difference(problem.goal, target, tested, predicted, guesses[rival], dependence)
        for rival in ("linear", *ALSO_TO_BEAT)
        if rival in guesses
    }
    encoder = layers[0].reader.encoder if layers else None
    speaks_of_light = encoder is not None and not encoder.is_users_code
    sentence = verdict(differences, speaks_of_light=speaks_of_light)
    comparisons = {"versus_linear": differences["linear"].as_result() | {"verdict": sentence}}
    if encoder and "no_mixing" in differences:
        is_new = no_mixing_is_new(setup.machine, problem, encoder)
        comparisons["versus_no_mixing"] = differences["no_mixing"].as_result() | {"is_new": is_new}
    return comparisons


def _checked_name(bench: Bench, name: str) -> str:
    bench.check_name(name)
    if name in layout.NAMES_IN_RESULTS or name in bench.facts.get("results", {}):
        raise InputError(f"A score cannot be named {name!r}, since that name is taken. Give another `name`.")
    return name


def _check_layers(name: str, layers: Sequence[HiddenLayer], repartitions: int, rows: int) -> None:
    are_layers = isinstance(layers, list | tuple) and all(isinstance(each, HiddenLayer) for each in layers)
    if not are_layers or len(layers) < repartitions or any(len(each.inputs) != rows for each in layers):
        raise InputError(
            f"{name}: `layers` takes a list with a layer of all {rows} rows for each repartition that is "
            f"scored. If they share one, give [layer] * {repartitions}."
        )


def _tested(bench: Bench, name: str, given: Sequence[ArrayLike]) -> tuple[list[Ints], list[Floats]]:
    """Returns each repartition's test rows and their outputs. Only a partial replay may lack some."""
    problem = setup_of(bench).problem
    if not isinstance(given, list | tuple) or len(given) > len(problem.repartitions):
        raise InputError(
            f"{name}: `score` takes a list with an array for each repartition, up to "
            f"{len(problem.repartitions)}. For the first alone, give [outputs]."
        )
    tested = []
    tested_outputs = []
    for repartition, values in zip(problem.repartitions, given, strict=False):
        outputs = _test_outputs(name, values, problem.goal, repartition, len(problem.task.target))
        is_known = np.isfinite(outputs).all(axis=1)
        if bench.can_measure and not is_known.all():
            raise InputError(
                f"{name}: test row {repartition.test[~is_known][0]} has no finite output. "
                "A score counts every test row."
            )
        if not is_known.any():
            bench.note(f"The {name} result is left out: too few test rows were measured.")
            return [], []
        tested.append(repartition.test[is_known])
        tested_outputs.append(outputs[is_known])
    return tested, tested_outputs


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
            f"the task has {goal.outputs} outputs, but `score` got {' × '.join(map(str, np.shape(given)))}."
        )
    return values


def _rows_seen(setup: Setup, repartition: Repartition, layers: Sequence[HiddenLayer] | None) -> Ints:
    """An encoder that learns has seen all its training rows, however few of them were measured."""
    if layers is None or setup.machine.encoding.learns:
        return repartition.training
    return layers[repartition.number].known(repartition.training)


def _rivals(
    bench: Bench, repartitions: list[Repartition], layers: Sequence[HiddenLayer] | None
) -> tuple[dict[str, list[Floats]], dict[str, float]]:
    """Returns each baseline's predictions by repartition and row, and its training rows if it got fewer.

    A baseline is trained once for a repartition, and serves every score.
    """
    setup = setup_of(bench)
    problem = setup.problem
    task = problem.task
    machine = setup.machine
    pairs = [(each.training, each.test) for each in repartitions]
    split = problem.repartitions.split
    # A baseline's key is its name, and what else it depends on.
    methods: dict[tuple[Any, ...], Callable[[], list[Floats]]] = {}
    for name in baseline_names(task):
        methods[name,] = partial(baseline, name, task, problem.goal, split, pairs)
    methods["same_rule",] = partial(control, "same_rule", machine, problem, repartitions, 0)
    if layers:
        units = layers[0].reader.columns
        encoders = [layer.reader.encoder for layer in layers]
        methods["network", units] = partial(control, "network", machine, problem, repartitions, units)
        methods["no_mixing", *encoders] = partial(no_mixing, machine, problem, repartitions, encoders)

    rivals = {}
    for (name, *needs), predict in methods.items():
        known: list[Floats] = problem.remembered((name, *needs, repartitions[0].training.tobytes()), list)
        try:
            if len(known) < len(repartitions):
                guesses = zip(repartitions, predict(), strict=True)
                known[:] = [by_row(len(task.target), each.test, guess) for each, guess in guesses]
            rivals[name] = known
        except InputError as error:  # a user's rule may suit the nodes alone
            note = f"The baseline {name} is left out, since the rule fails on its inputs. {error}"
            if note not in bench.notes:
                bench.note(note)
    features = task.features.shape[1]
    most = {name: most_rows(name, features, len(rivals[name]), problem.goal.targets) for name in rivals}
    training_rows = max(len(each.training) for each in repartitions)
    return rivals, {name: rows for name, rows in most.items() if rows < training_rows}
