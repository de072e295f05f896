"""The parts from which a procedure builds a learning machine. labelm's own experiment uses no others.

docs/python.md describes them for users. Each checks its arguments, calls one step of `labelm.experiment` or
`labelm.machine`, and keeps what that returns with the bench's results.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labelm.acquisition import Analysis, Bench, Station, unwrapped
from labelm.acquisition.arguments import checked_name
from labelm.arrays import Floats
from labelm.errors import InputError
from labelm.experiment import design, in_light
from labelm.experiment import hidden_layer as nodes
from labelm.experiment.hidden_layer import HiddenLayer
from labelm.learning import Readout, Repartition
from labelm.machine import Encoder, GivenFields, Predictor, Problem, scoring
from labelm.results import Findings
from labelm.session import layout

__all__ = [
    "HiddenLayer",
    "Readout",
    "Repartition",
    "digital_outputs",
    "fit_encoders",
    "hidden_layer",
    "keep_weights",
    "measure_task",
    "read_in_light",
    "repartitions",
    "scaled_features",
    "score",
    "train",
]


def repartitions(bench: Bench) -> list[Repartition]:
    """Returns the config's repartitions of its task. Each has the row numbers `training` and `test`."""
    _, _, setup = _with_a_task("repartitions", bench)
    return list(setup.problem.repartitions)


def scaled_features(bench: Bench, repartition: Repartition | None = None) -> Floats:
    """Returns rows × features in [0, 1], after `task.components`.

    The ranges are those of the repartition's training rows. Without one, they are those that can serve all.
    """
    station, _, setup = _with_a_task("scaled_features", bench)
    problem = setup.problem
    number = None if repartition is None else repartition.number
    return problem.scaling(station.config.task.components, number).apply(problem.task.features)


def fit_encoders(bench: Bench) -> list[Encoder]:
    """Returns the config's encoder for each repartition. They are all one, unless the encoding learns."""
    station, analysis, setup = _with_a_task("fit_encoders", bench)
    encoders = design.fit_encoders(station, setup)
    analysis.found |= Findings(sizes=encoders.sizes)
    analysis.notes += encoders.notes
    if encoders.each[0].learnt_from is not None:
        analysis.claims = analysis.claims or {}
    return encoders.each


def measure_task(bench: Bench, encoders: Sequence[Encoder]) -> list[HiddenLayer]:
    """Returns the task's hidden layer for each repartition. Those that share an encoder share a layer."""
    station, analysis, setup = _with_a_task("measure_task", bench)
    if not _is_list_of(encoders, Encoder) or not encoders:
        raise InputError("`measure_task` takes what `fit_encoders` returns. For fields, use `hidden_layer`.")
    layers = nodes.measure_task(station, setup, encoders)
    analysis.found |= Findings(computed_rows=len(layers[0].computed))
    analysis.notes += layers[0].notes
    return layers


def hidden_layer(
    bench: Bench, fields: ArrayLike, rows: Iterable[int] | None = None, *, name: str = "layer"
) -> HiddenLayer:
    """Measures the 31 nodes of all fields, or some `rows`. Give rows × lines or rows × masks × lines."""
    station, analysis = _unwrapped("hidden_layer", bench)
    return nodes.measure_fields(station, fields, rows, name, analysis.claims)


def train(bench: Bench, layer: HiddenLayer, repartition: Repartition) -> Predictor:
    """Trains the config's rule on the repartition's training rows of this layer.

    The result's `outputs(nodes)` gives rows × outputs. That of a linear rule has `weights` and `intercept`.
    """
    station, analysis, setup = _with_a_task("train", bench)
    _check_layer_and_repartition("train", layer, repartition)
    station.announce("training")
    weights = nodes.train(setup, layer, repartition)
    analysis.trainings.add(weights, layer.rows.power, repartition)
    return weights


def digital_outputs(bench: Bench, layer: HiddenLayer, repartition: Repartition, weights: Predictor) -> Floats:
    """Returns test rows × outputs, by what `train` has returned. The weights follow a bench that moved."""
    _, analysis, setup = _with_a_task("digital_outputs", bench)
    _check_layer_and_repartition("digital_outputs", layer, repartition)
    analysis.trainings.check_weights(weights, repartition.number)
    return nodes.digital_outputs(setup, layer, repartition, weights)


def keep_weights(bench: Bench, layers: Sequence[HiddenLayer], trained: Sequence[Predictor]) -> None:
    """Keeps each repartition's weights with the results. With those, `predict` can take new rows."""
    station, analysis, setup = _with_a_task("keep_weights", bench)
    _check_can_predict(analysis, layers, trained)
    readouts = [each for each in trained if isinstance(each, Readout)]
    if len(readouts) < len(trained):
        analysis.stored[layout.RULE_WITHOUT_WEIGHTS] = station.config.training.rule
        return
    analysis.stored[layout.TRAINED] = layout.Trained(
        weights=np.array([each.weights for each in readouts]),
        intercept=np.array([each.intercept for each in readouts]),
        ridge=np.array([each.ridge for each in readouts]),
        rule=tuple(each.rule for each in readouts),
    )
    trainer = nodes.trainer_for(setup, layers[0], setup.problem.repartitions[0])
    analysis.stored[layout.FOR_LIGHT] = in_light.weights_for_light([trainer])


def read_in_light(
    bench: Bench, layers: Sequence[HiddenLayer], weights: Sequence[object] | None = None
) -> list[Floats]:
    """Returns the test rows' outputs, read in light, for as many repartitions as there are layers.

    Each is test rows × outputs. A layer needs only its training rows. Without `weights`, the config's rule
    trains them. Otherwise give one for each layer: what `train` returns, a `Readout`, or nodes × outputs.
    """
    station, analysis, setup = _with_a_task("read_in_light", bench)
    most = len(setup.problem.repartitions)
    if not _is_list_of(layers, HiddenLayer) or len(layers) > most:
        raise InputError(
            f"`read_in_light` takes a list with a layer for each repartition, up to {most}. "
            "It takes layers from `hidden_layer` or `measure_task`."
        )
    if not layers:
        return []
    if weights is not None and (not _is_list_of(weights, object) or len(weights) != len(layers)):
        raise InputError(f"`read_in_light` has {len(layers)} layers. Give `weights` as a list of as many.")
    for number, its_weights in enumerate(weights or ()):
        analysis.trainings.check_weights(its_weights, number)
    found = in_light.read_in_light(station, setup, layers, weights, analysis.responses)
    analysis.notes += found.notes
    if found.read:
        analysis.stored.setdefault(layout.CONSTANTS, np.array([each.constants for each in found.read]))
        retrainings = sum(each.retrainings for each in found.read)
        analysis.found |= Findings(retrainings=analysis.found.retrainings + retrainings)
    return found.outputs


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
    station, analysis, setup = _with_a_task("score", bench)
    problem = setup.problem
    if checked_name(name) in layout.NAMES_IN_RESULTS or name in analysis.scores:
        raise InputError(f"A score cannot be named {name!r}, since that name is taken. Give another `name`.")
    tested = scoring.checked_outputs(name, outputs, problem, may_lack_rows=station.lacks_readings)
    analysis.trainings.check_outputs(name, tested, problem.repartitions)
    origins = [] if layers is None else _origins(name, layers, problem, len(tested))
    if station.planning or not tested:
        return None
    if any(np.isnan(each).any(axis=1).all() for each in tested):
        analysis.notes.append(f"The {name} result is left out: too few test rows were measured.")
        return None

    station.announce("baselines")
    rivals = scoring.baselines(setup.machine, problem, len(tested), origins, analysis.baselines)
    digital = analysis.scores.get("digital")
    if name == "optical" and digital and len(digital.predicted) >= len(tested):
        rivals = replace(rivals, predicted=rivals.predicted | {"digital": list(digital.predicted)})
    analysis.notes += [note for note in rivals.notes if note not in analysis.notes]
    analysis.scores[name] = scoring.score(tested, problem, rivals)
    return analysis.scores[name].result.as_json()


def _origins(name: str, layers: Sequence[HiddenLayer], problem: Problem, count: int) -> list[scoring.Origin]:
    """Returns what the controls need of the layers of the first `count` repartitions."""
    rows = len(problem.task.target)
    are_layers = _is_list_of(layers, HiddenLayer) and all(len(each.inputs) == rows for each in layers)
    if not are_layers or len(layers) < count:
        raise InputError(
            f"{name}: `layers` takes a list with a layer of all {rows} rows for each repartition that is "
            f"scored. If they share one, give [layer] * {count}."
        )
    origins = []
    for layer, repartition in zip(layers[:count], problem.repartitions, strict=False):
        layer.claim_for(repartition.number)
        encoder = layer.reader.encoder
        # An encoder that learns has seen all its training rows, however few of them were measured.
        seen = layer.known(repartition.training) if encoder.learnt_from is None else repartition.training
        origins.append(scoring.Origin(encoder, layer.reader.columns, seen))
    return origins


def _unwrapped(function: str, bench: Bench) -> tuple[Station, Analysis]:
    if not isinstance(bench, Bench):
        raise InputError(f"`{function}` takes the bench first, and got {type(bench).__name__}.")
    return unwrapped(bench)


def _with_a_task(function: str, bench: Bench) -> tuple[Station, Analysis, design.Setup]:
    station, analysis = _unwrapped(function, bench)
    analysis.setup = analysis.setup or design.set_up(station)
    return station, analysis, analysis.setup


def _check_layer_and_repartition(function: str, layer: object, repartition: object) -> None:
    if not isinstance(layer, HiddenLayer):
        raise InputError(
            f"`{function}` needs a layer, and got {type(layer).__name__}. Give what `hidden_layer` returns, "
            "or one entry of what `measure_task` returns, and not its `power`."
        )
    if not isinstance(repartition, Repartition):
        raise InputError(
            f"`{function}` needs a repartition, and got {type(repartition).__name__}. Give one entry of "
            "what `repartitions` returns."
        )


def _check_can_predict(
    analysis: Analysis, layers: Sequence[HiddenLayer], trained: Sequence[Predictor]
) -> None:
    """`predict` measures with the config's encoder, and trains by its rule whenever the bench has moved."""
    mend = "`predict` can use no others. Keep those with `bench.store`."
    if not _is_list_of(layers, HiddenLayer) or not layers or type(layers[0].reader.encoder) is GivenFields:
        raise InputError(f"`keep_weights` takes the layers of `measure_task`. {mend}")
    needs = "`keep_weights` takes a list of what `train` gave for each of its layers, from repartition 0 on."
    if not _is_list_of(trained, object) or not trained:
        raise InputError(needs)
    for number, (layer, weights) in enumerate(zip(layers, trained, strict=False)):
        if not analysis.trainings.has(weights, layer.rows.power, number):
            raise InputError(f"{needs} {mend}")


def _is_list_of(given: object, kind: type) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(each, kind) for each in given)
