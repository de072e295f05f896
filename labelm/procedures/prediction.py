"""Applying the weights of a session's first repartition to new rows."""

import math
from dataclasses import replace

import numpy as np

from labelm.acquisition import Analysis, Recording, Station
from labelm.arrays import Bools, Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.experiment.design import described, fit_encoders, last_check, set_up, stored_encoder
from labelm.experiment.hidden_layer import NodeReader, Trainer, measure_task, trainer_for
from labelm.experiment.in_light import LightJob, read_jobs
from labelm.learning import Goal, Readout, Repartitions, score
from labelm.learning.dependence import likely_dependence
from labelm.machine.machine import order_stream
from labelm.machine.scoring import by_row
from labelm.results import Findings, Result
from labelm.session import Session, Values, layout, task_values
from labelm.tasks import Task, is_known

_MOST_KEPT_ROWS = 5000  # enough to train linear weights again, in a few MB
_ROWS_LISTED = 10  # keeps a note to a line or two; the table of predictions marks them all


def refuse_unless_trained(session: Session) -> None:
    """Refuses a session that holds no machine for `prediction_inputs`."""
    if session.config.recorded_elsewhere:
        raise InputError(
            f"{session.path}: its nodes were recorded elsewhere, so labelm cannot read those of new rows. "
            "`labelm export` writes its weights."
        )
    has_weights = layout.TRAINED in session or layout.RULE_WITHOUT_WEIGHTS in session
    if not has_weights or layout.DESIGN not in session:
        raise InputError(
            f"{session.path}: holds no trained weights. Give the session of a finished `labelm run`. "
            "A procedure must measure with `parts.measure_task`, and call `parts.keep_weights`."
        )


def prediction_inputs(trained: Session, config: Config, task: Task, row_numbers: Ints) -> Values:
    """Returns what a prediction's session starts with, so that it stands alone.

    `task` holds the new rows, with NaN for a target that is not known.
    """
    source = Station(Recording(trained))
    setup = set_up(source)
    layer = measure_task(source, setup, fit_encoders(source, setup).each[:1])[0]
    encoding = setup.machine.encoding
    encoder = encoding.for_new_rows(layer.reader.encoder, setup.problem, task)
    trainer = trainer_for(setup, layer, setup.problem.repartitions[0])
    if "optical" in config.readout.modes and layout.FOR_LIGHT not in trained:
        trainer.train_for_light()  # it refuses a rule that has no weights
    each = trained.find(layout.TRAINED)
    design = trained.get(layout.DESIGN)
    rows = len(task.features)
    thinning = math.ceil(len(trainer.rows.target) / _MOST_KEPT_ROWS) if each else 1
    return {
        **task_values(task, design.nodes, encoder.mask_count),
        layout.ROW_NUMBERS: row_numbers,
        layout.TRAINED_IN: trained.path.name,
        layout.DESIGN: replace(design, probes=np.empty(0, np.int64)),
        layout.REPARTITIONS: Repartitions(np.zeros((1, rows), bool)),
        layout.ORDER: order_stream(config.seed).permutation(rows),
        layout.encoder(encoding.encoder_class, 0): encoder,
        layout.MODEL_CHECK.of(0): last_check(trained),
        layout.GOAL: setup.problem.goal,
        layout.READOUT: each and Readout(each.weights[0], each.intercept[0], each.rule[0], each.ridge[0]),
        layout.OPTICAL_WEIGHTS: trained.find(layout.FOR_LIGHT),
        layout.TRAINING_ROWS: trainer.rows[::thinning],
        layout.USUAL_MISS.of(0): trained.find(layout.USUAL_MISS.of(0)) or 0.0,
        layout.SENTINEL: trained.get(layout.SENTINEL),
        layout.BASELINE: trained.get(layout.BASELINE),
    }


def prediction(station: Station, analysis: Analysis) -> None:
    """Reads the new rows in the config's modes, and scores those that have a target."""
    config = station.config
    setup = set_up(station)
    task = setup.problem.task
    encoder = stored_encoder(station.session)
    assert encoder is not None
    reader = NodeReader.of_the_design(station, encoder)
    encoders = described(setup, [encoder], reader.notches.nodes)
    analysis.found |= Findings(sizes=encoders.sizes)
    analysis.notes += encoders.notes
    goal = setup.problem.goal
    training = station.find(layout.TRAINING_ROWS)
    trainer = Trainer(reader, setup.machine.rule_for(encoder), goal, training) if training else None
    trained_for = station.find(layout.OPTICAL_WEIGHTS) or station.get(layout.TRAINING_ROWS)
    station.hold_at(trained_for.drift)

    outputs: dict[str, Floats] = {}
    if "digital" in config.readout.modes:
        corrected, notes = _corrected_if_changed(trainer) if trainer else (None, [])
        analysis.notes += notes
        outputs["digital"] = _digital_outputs(reader, trainer, corrected, setup.order)
    if "optical" in config.readout.modes:
        station.require_photodiodes()
        job = LightJob(reader, goal, trainer, encoder.inputs(task.features), setup.order)
        for read in read_jobs([job], station.get(layout.OPTICAL_WEIGHTS), analysis.responses):
            analysis.found |= Findings(retrainings=read.retrainings, anchor_miss=read.anchor_miss)
            outputs["optical"] = read.outputs

    results = {}
    for mode, values in outputs.items():
        rows = np.flatnonzero(np.isfinite(values).all(axis=1))
        predicted = by_row(len(values), rows, goal.decide(values[rows]))
        analysis.stored[layout.TESTED.of(mode)] = layout.Tested(predicted, values)
        with_a_target = rows[is_known(task.target[rows])]
        if len(with_a_target):
            results[mode] = _score(goal, task.take(with_a_target), predicted[with_a_target])

    scaling = encoder.scaling
    is_outside = scaling.is_outside(task.features)
    analysis.stored[layout.OUTSIDE_RANGE] = is_outside.any(axis=1)
    names = setup.machine.encoding.input_names(task)
    analysis.notes += _range_notes(names, is_outside, station.get(layout.ROW_NUMBERS), clips=scaling.clips)
    if results:
        analysis.notes.append(
            "The score counts every row that has a target, also any that the weights were trained on."
        )
    if config.task.steps_ahead:
        analysis.notes.append(
            f"A row stands for the window that ends in it, and is predicted {config.task.steps_ahead} ahead "
            "(task.horizon)."
        )
    analysis.found |= Findings(
        trained_in=station.get(layout.TRAINED_IN),
        results=results,
        outside_range=int(is_outside.any(axis=1).sum()),
    )


def _digital_outputs(
    reader: NodeReader, trainer: Trainer | None, corrected: Trainer | None, order: Ints
) -> Floats:
    """The machine is trained again if it has changed, if the bench has moved, or if it has no weights."""
    station = reader.station
    inputs = reader.encoder.inputs(station.task.features, order)
    read = reader.measure("hidden", inputs, order, is_kept=True)[np.argsort(order)]
    if trainer and (corrected or read.drift.any()):
        return (corrected or trainer).outputs_by_state(read)
    if trainer and layout.READOUT not in station.session:
        return trainer.train().outputs(read.power)
    return station.get(layout.READOUT).outputs(read.power)


def _corrected_if_changed(trainer: Trainer) -> tuple[Trainer | None, list[str]]:
    """A few training rows show whether the machine is as it was. If not, returns all anew, with a note."""
    station = trainer.reader.station
    named = layout.DECISION.of
    which = station.decide(named("proof rows"), trainer.spot_check_rows)
    miss = trainer.spot_check("proof", which)
    if not np.isfinite(miss) or station.planning:
        return None, []
    tolerance = station.decide(named("proof tolerance"), lambda: trainer.spot_check_tolerance(which))
    if station.decide(named("proof miss"), lambda: miss) <= tolerance:
        return None, []
    which = station.decide(named("rows measured again"), trainer.rows_to_measure_again)
    note = f"Training rows read {miss:.1%} off, so the weights were retrained on {len(which)}."
    return trainer.measured_again("retraining", which), [note]


def _score(goal: Goal, scored: Task, predicted: Floats) -> Result:
    rows = [np.arange(len(predicted))]
    dependence = likely_dependence(scored)
    return score(
        goal.tested_on(scored.target), scored.target, rows, [predicted], dependence, scored.target_names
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
