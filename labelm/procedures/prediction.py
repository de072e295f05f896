"""Applying the weights of a session's first repartition to new rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from labelm import parts
from labelm.acquisition import Bench, Recording
from labelm.arrays import Bools, Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.learning import Readout, Repartitions, score
from labelm.learning.dependence import likely_dependence
from labelm.machine import Machine, Predictor
from labelm.parts.design import describe_encoder, stored_encoder
from labelm.parts.light_readout import LightJob, logged_outputs, measure_in_light
from labelm.parts.model_check import last_check
from labelm.parts.nodes import NodeReader
from labelm.parts.remeasuring import (
    measured_again,
    rows_to_measure_again,
    spot_check,
    spot_check_rows,
    spot_check_tolerance,
)
from labelm.parts.response import measure_response
from labelm.parts.scores import by_row
from labelm.parts.setup import order_stream, setup_of
from labelm.parts.training import Trainer, latest_training_rows, outputs_by_state
from labelm.parts.weight_set import WeightSet, filters_for
from labelm.session import Session, Values, layout, task_values
from labelm.session.layout import TrainingRows
from labelm.tasks import Task, is_known

_MOST_KEPT_ROWS = 5000  # enough to train linear weights again, in a few MB
_ROWS_LISTED = 10


def refuse_unless_trained(session: Session) -> None:
    """Refuses a session that holds no machine for `prediction_inputs`."""
    has_weights = layout.TRAINED in session or layout.RULE_WITHOUT_WEIGHTS in session
    if not has_weights or layout.DESIGN not in session:
        raise InputError(
            f"{session.path}: holds no trained weights. Give the session of a finished `labelm run`."
        )


def prediction_inputs(trained: Session, config: Config, task: Task, row_numbers: Ints) -> Values:
    """Returns what a prediction's session starts with, so that it stands alone.

    `task` holds the new rows, with NaN for a target that is not known.
    """
    source = Bench(Recording(trained))
    setup = setup_of(source)
    layer = parts.measure_task(source, parts.fit_encoders(source)[:1])[0]
    encoding = setup.machine.encoding
    encoder = encoding.for_new_rows(layer.reader.encoder, setup.problem, task)
    trainer = Trainer.of_the_config(layer.reader)
    training = latest_training_rows(layer, setup.problem.repartitions[0], trainer.rule)
    if "optical" in config.readout.modes and layout.FOR_LIGHT not in trained:
        trainer.train_for_light(training)  # it refuses a rule that has no weights
    each = trained.find(layout.TRAINED)
    design = trained.get(layout.DESIGN)
    rows = len(task.features)
    return {
        **task_values(task, design.nodes, encoder.mask_count),
        layout.ROW_NUMBERS: row_numbers,
        layout.TRAINED_IN: trained.path.name,
        layout.DESIGN: replace(design, probes=np.empty(0, np.int64)),
        layout.REPARTITIONS: Repartitions(np.zeros((1, rows), bool)),
        layout.ORDER: order_stream(config.seed).permutation(rows),
        layout.encoder(encoding.encoder_class, 0): encoder,
        layout.MODEL_CHECK.of(0): last_check(source),
        layout.GOAL: setup.problem.goal,
        layout.READOUT: each and Readout(each.weights[0], each.intercept[0], each.rule[0], each.ridge[0]),
        layout.OPTICAL_WEIGHTS: trained.find(layout.FOR_LIGHT),
        layout.TRAINING_ROWS: _thinned(training) if each else training,
        layout.USUAL_MISS.of(0): trained.find(layout.USUAL_MISS.of(0)) or 0.0,
        layout.SENTINEL: trained.get(layout.SENTINEL),
        layout.BASELINE: trained.get(layout.BASELINE),
    }


def prediction(bench: Bench) -> None:
    """Reads the new rows in the config's modes, and scores those that have a target."""
    config = bench.config
    task = bench.task
    encoder = stored_encoder(bench)
    assert encoder is not None
    reader = NodeReader.of_the_design(bench, encoder)
    describe_encoder(bench, encoder, reader.notches.nodes)
    trainer = Trainer.of_the_config(reader)
    training = bench.find(layout.TRAINING_ROWS)
    trained_for = bench.find(layout.OPTICAL_WEIGHTS) or bench.get(layout.TRAINING_ROWS)
    bench.hold_at(trained_for.drift)

    outputs: dict[str, Floats | None] = {}
    if "digital" in config.readout.modes:
        outputs["digital"] = _digital_outputs(trainer, training)
    if "optical" in config.readout.modes:
        outputs["optical"] = _optical_outputs(trainer, training)
    results = {}
    for mode, values in outputs.items():
        result = None if values is None else _keep_and_score(bench, mode, values)
        if result:
            results[mode] = result

    is_outside = encoder.scaling.is_outside(task.features)
    bench.store(layout.OUTSIDE_RANGE, is_outside.any(axis=1))
    names = Machine.of(config).encoding.input_names(task)
    for note in _range_notes(names, is_outside, bench.get(layout.ROW_NUMBERS), clips=encoder.scaling.clips):
        bench.note(note)
    if results:
        bench.note("The score counts every row that has a target, also any that the weights were trained on.")
    if config.task.steps_ahead:
        bench.note(
            f"A row stands for the window that ends in it, and is predicted {config.task.steps_ahead} ahead "
            "(task.horizon)."
        )
    bench.facts.update(
        trained_in=bench.get(layout.TRAINED_IN),
        results=results,
        outside_range=int(is_outside.any(axis=1).sum()),
    )


def _digital_outputs(trainer: Trainer, training: TrainingRows | None) -> Floats:
    """The machine is trained again if it has changed, or if the bench has moved."""
    reader = trainer.reader
    bench = reader.bench
    corrected = _corrected_if_changed(reader, training) if training else None
    order = setup_of(bench).order
    inputs = reader.encoder.inputs(bench.task.features, order)
    read = reader.measure("hidden", inputs, order, is_kept=True)[np.argsort(order)]
    if training and (corrected or read.drift.any()):
        return outputs_by_state(trainer, corrected or training, read)
    predictor: Predictor | None = bench.find(layout.READOUT)
    if predictor is None:  # a rule that has no weights to keep
        predictor = trainer.train(bench.get(layout.TRAINING_ROWS))
    return predictor.outputs(read.power)


def _corrected_if_changed(reader: NodeReader, training: TrainingRows) -> TrainingRows | None:
    """A few training rows show whether the machine is as it was. If it is not, more are measured."""
    bench = reader.bench
    which = bench.decide("proof rows", lambda: spot_check_rows(training))
    miss = spot_check(reader, training, "proof", which)
    if not np.isfinite(miss) or bench.planning:
        return None
    tolerance = bench.decide("proof tolerance", lambda: spot_check_tolerance(reader, training, which))
    if bench.decide("proof miss", lambda: miss) <= tolerance:
        return None
    which = bench.decide("rows measured again", lambda: rows_to_measure_again(reader, training))
    corrected = measured_again(reader, training, "retraining", which)
    bench.note(f"Training rows read {miss:.1%} off, so the weights were retrained on {len(which)}.")
    return corrected


def _optical_outputs(trainer: Trainer, training: TrainingRows | None) -> Floats | None:
    reader = trainer.reader
    bench = reader.bench
    trained = bench.get(layout.OPTICAL_WEIGHTS)
    response = measure_response(reader, trained.bright, "response")
    if response is None:
        return None
    filters = bench.decide(layout.WEIGHT_FILTERS, lambda: filters_for(reader, trained, response))
    weights = WeightSet.of(reader, "0", trained, filters, 0, trained.drift)
    inputs = reader.encoder.inputs(bench.task.features)
    bench.require_photodiodes()
    job = LightJob(weights, trainer, lambda: training, response, inputs, setup_of(bench).order)
    measure_in_light(job)
    read = logged_outputs(job)
    if read is None:
        return None
    bench.facts.update(retrainings=read.retrainings, anchor_miss=read.anchor_miss)
    return read.outputs


def _keep_and_score(bench: Bench, mode: str, outputs: Floats) -> dict[str, Any] | None:
    task = bench.task
    goal = setup_of(bench).problem.goal
    rows = np.flatnonzero(np.isfinite(outputs).all(axis=1))
    predicted = goal.decide(outputs[rows])
    bench.store(layout.TESTED.of(mode), layout.Tested(by_row(len(outputs), rows, predicted), outputs))
    has_target = is_known(task.target[rows])
    if not has_target.any():
        return None
    scored = task.take(rows[has_target])
    dependence = likely_dependence(scored)
    goal = goal.tested_on(scored.target)
    found = score(goal, scored.target, [np.arange(has_target.sum())], [predicted[has_target]], dependence)
    return found.as_result(task.target_names)


def _thinned(training: TrainingRows) -> TrainingRows:
    some = slice(None, None, math.ceil(len(training.target) / _MOST_KEPT_ROWS))
    return replace(
        training,
        inputs=training.inputs[some],
        target=training.target[some],
        hidden=training.hidden[some],
        together=None if training.together is None else training.together[some],
    )


def _range_notes(names: tuple[str, ...], is_outside: Bools, row_numbers: Ints, *, clips: bool) -> list[str]:
    clipped = ", and was clipped to it," if clips else ""
    notes = []
    for name, column in zip(names, is_outside.T, strict=True):
        rows = row_numbers[column].tolist()
        listed = ", ".join(map(str, rows[:_ROWS_LISTED]))
        if len(rows) > _ROWS_LISTED:
            listed += f" and {len(rows) - _ROWS_LISTED} more"
        if rows:
            notes.append(f"{name} is outside the range trained on{clipped} in row {listed}.")
    return notes
