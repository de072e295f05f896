"""Training rows from the model, as far as it is good enough, and as few measured ones as make up for it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.experiment.design import checked_model
from labelm.experiment.hidden_layer.layer import HiddenLayer
from labelm.machine import KeptWeights, Problem
from labelm.session import layout

# Errors of the outputs that cost no score, as shares of their spread. Training leaves a margin between
# classes, but none around a number.
_HARMLESS_FOR_CLASSES = 0.15
_HARMLESS_FOR_NUMBERS = 0.03
_FIRST_ROWS = 16  # these give the error to a fifth
_WORTH_MORE_ROWS = 0.8  # twice the rows must bring the error down to this share
_ROWS_PER_NODE = 10  # more do not improve weights that were trained elsewhere


def fill_in_from_the_model(
    layer: HiddenLayer,
    problem: Problem,
    check: layout.ModelCheck,
    training: Ints,
    measure: Callable[[Ints], None],
    *,
    tells_the_user: bool,
) -> Ints:
    """Returns the training rows that need no readings. It computes them, if the model is good enough."""
    station = layer.reader.station
    rule = layer.reader.encoder.rule
    model = "the model, which was fitted to further readings and" if check.is_fitted else "the model, which"
    misses = f"misses the bench by {check.error:.1%}"
    if check.accepted:
        needed = 0
        verdict = ""
    elif isinstance(rule, KeptWeights):  # it comes with weights, which need only be corrected
        needed, verdict = _measure_while_it_helps(layer, problem, rule, check, training, measure)
    else:
        needed = len(training)
        verdict = f", over {check.tolerance:.0%}"

    if needed:
        text = (
            f"Even when fitted, the model {misses}{verdict}. So the weights rest on {needed} measured "
            "training rows. `labelm calibrate` may help."
        )
    else:
        rows = np.sort(training[~layer.is_known[training]])
        modelled = _modelled(layer, check, rows)
        layer.fill_in(rows, modelled, (station.noise.sigma(modelled) ** 2).mean(axis=0))
        text = (
            f"{len(rows)} training rows were computed, not measured, by {model} {misses}{verdict}. "
            "Every test row was measured."
        )
    if tells_the_user and not station.planning:
        layer.notes.append(text)
        if needed:
            station.warn(text, "model")
    return training[needed:]


def _measure_while_it_helps(
    layer: HiddenLayer,
    problem: Problem,
    rule: KeptWeights,
    check: layout.ModelCheck,
    training: Ints,
    measure: Callable[[Ints], None],
) -> tuple[int, str]:
    """Returns how many measured rows the weights rest on, or 0 if the model's do as well, and why in words.

    Each round doubles the rows. Its new ones test the weights that the earlier ones gave, or at first those
    from the model's rows. The first repartition decides for all.
    """
    station = layer.reader.station
    is_a_number = problem.goal.kind == "regression"
    harmless = _HARMLESS_FOR_NUMBERS if is_a_number else _HARMLESS_FOR_CLASSES
    most = min(_ROWS_PER_NODE * layer.reader.columns, len(training))
    enough = rule.enough_of(training)

    def output_error(earlier: Ints, fresh: Ints) -> float:
        """Returns how far the fresh rows' outputs are off beyond their noise, as a share of their spread."""
        drift = layer.rows[fresh].last_drift
        rows = earlier if len(earlier) else enough
        hidden = layer.at(drift, rows) if len(earlier) else _modelled(layer, check, rows, drift)
        weights = rule.train(problem.training_set(rows, hidden, layer.inputs[rows]), problem.goal)
        read = layer.at(drift, fresh)
        missed = weights.outputs(read) - rule.former_outputs(layer.inputs[fresh])
        from_noise = station.noise.sigma(read) ** 2 @ weights.weights**2
        variance = float(rule.former_outputs(layer.inputs[enough]).var(axis=0).mean())
        excess = float(np.mean(missed**2 - from_noise))
        return math.sqrt(max(excess, 0.0) / max(variance, 1e-24))

    errors: list[float] = []
    count = 0
    while count < most:
        earlier, fresh = np.split(training[: min(max(2 * count, _FIRST_ROWS), most)], [count])
        count += len(fresh)
        measure(fresh)
        error = partial(output_error, earlier, fresh)
        errors.append(station.decide(layout.DECISION.of(f"error of the outputs on {count} rows"), error))
        if errors[-1] <= harmless or (len(errors) > 2 and errors[-1] > _WORTH_MORE_ROWS * errors[-2]):
            break

    verdict = f", which moves the outputs by {errors[0]:.0%} of their spread"
    have_helped = errors[0] > harmless and (len(errors) == 1 or errors[-1] < errors[0])
    if have_helped or count == len(training):
        return count, verdict + (f", and by {errors[-1]:.0%} once corrected" if len(errors) > 1 else "")
    # The outputs' error goes with the nodes', so this is the miss that these weights bear, within reason.
    tolerance = check.error * float(np.clip(harmless / max(errors[0], 1e-9), 1, 2))
    station.decide(layout.MODEL_CHECK.of(2), lambda: replace(check, tolerance=tolerance))
    return 0, verdict


def _modelled(
    layer: HiddenLayer, check: layout.ModelCheck, rows: Ints, drift: Floats | None = None
) -> Floats:
    model = checked_model(layer.reader.station, check)
    return layer.reader.modelled(model if drift is None else model.moved(drift), layer.inputs[rows])
