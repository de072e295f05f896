"""Apply the weights of a session's first repartition to new rows."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from labelm.acquisition import Bench, Recording
from labelm.arrays import Bools, Floats, Ints
from labelm.config import Config
from labelm.learning import Readout, Split, score
from labelm.learning.splits import find_dependence
from labelm.procedures.experiment.design import encoded_names
from labelm.procedures.experiment.machine import Machine
from labelm.procedures.experiment.model_check import last_check
from labelm.procedures.experiment.optical import read_in_light
from labelm.procedures.experiment.procedure import Experiment
from labelm.procedures.experiment.results import by_row, own_up
from labelm.procedures.experiment.training import (
    PROOF_TOLERANCE,
    measured_again,
    moved,
    proof_miss,
    proof_rows,
    rows_to_measure_again,
    spread_of,
    train_on,
)
from labelm.session import Session, Values, layout, task_values
from labelm.tasks import Task

_MOST_KEPT_ROWS = 5000
_MOVED_DB = 0.005


def prediction_inputs(trained: Session, config: Config, task: Task, row_numbers: Ints) -> Values:
    """`task` holds the new rows, with NaN for a target that is not known. The new session stands alone."""
    source, rows = Experiment(Bench(Recording(trained))), len(task.features)
    order = np.random.default_rng([config.seed, 4]).permutation(rows)
    design = replace(
        source.machine.design,
        is_training=np.zeros((1, rows), bool),
        order=order,
        probes=order[:0],
        split=Split(),
    )
    each, whole = trained.get(layout.TRAINED), source.training_rows(0)
    some = slice(None, None, -(-len(whole.target) // _MOST_KEPT_ROWS))
    return {
        **task_values(task, design.nodes, config.encoding.masks),
        layout.MASKING.of(0): source.machine.masking,
        layout.MODEL_CHECK.of(0): last_check(source.bench),
        layout.ROW_NUMBERS: row_numbers,
        layout.TRAINED_IN: trained.path.name,
        layout.DESIGN: design,
        layout.GOAL: source.machine.goal,
        layout.READOUT: Readout(each.weights[0], each.intercept[0], each.rule[0], each.ridge[0]),
        layout.OPTICAL_WEIGHTS: trained.get(layout.FOR_LIGHT),
        layout.TRAINING_ROWS: replace(
            whole,
            scaled=whole.scaled[some],
            target=whole.target[some],
            hidden=whole.hidden[some],
            together=None if whole.together is None else whole.together[some],
        ),
        layout.USUAL_MISS.of(0): trained.find(layout.USUAL_MISS.of(0)) or 0.0,
        layout.SENTINEL: trained.get(layout.SENTINEL),
        layout.BASELINE: trained.get(layout.BASELINE),
    }


def prediction(bench: Bench) -> dict[str, Any]:
    task, machine = bench.task, Machine.on(bench, bench.get(layout.GOAL))
    design, training = machine.design, bench.find(layout.TRAINING_ROWS)
    scaled, facts = machine.scaled, own_up(machine)
    outputs: dict[str, Floats] = {}
    bench.hold_at(bench.get(layout.OPTICAL_WEIGHTS).drift)
    if "digital" in bench.config.readout.modes:
        outputs["digital"] = _digital_outputs(machine, training, scaled)
    if "optical" in bench.config.readout.modes:
        weights = bench.get(layout.OPTICAL_WEIGHTS)
        for found in read_in_light(machine, weights, lambda _: training, [design.order]):
            outputs["optical"] = by_row(task, found.rows, found.outputs)
            facts |= {"retrainings": found.retrainings, "anchor_miss": found.misses[-1]}

    outside = np.abs(design.scaling.unclipped(task.features) - scaled) > 1e-9
    bench.store(layout.OUTSIDE_RANGE, outside.any(axis=1))
    results = {}
    for mode, values in outputs.items():
        rows = np.flatnonzero(np.isfinite(values).all(axis=1))
        predicted = machine.goal.decide(values[rows])
        bench.store(layout.TESTED.of(mode), layout.Tested(by_row(task, rows, predicted), values))
        if (known := np.isfinite(task.target[rows])).any():
            scored, every = task.take(rows[known]), np.arange(known.sum())
            its_score = score(
                machine.goal, scored.target, [every], [predicted[known]], find_dependence(scored)[0]
            )
            results[mode] = asdict(its_score)
    names = encoded_names(bench.config, task)
    for note in (*task.notes, *_range_notes(names, outside, bench.get(layout.ROW_NUMBERS))):
        bench.note(note)
    if results:
        bench.note("The score counts every row that has a target, also any that the weights were trained on.")
    if ahead := bench.config.task.steps_ahead:
        bench.note(
            f"A row stands for the window that ends in it, and is predicted {ahead} ahead (task.horizon)."
        )
    outside_range = int(outside.any(axis=1).sum())
    return facts | {
        "trained_in": bench.get(layout.TRAINED_IN),
        "results": results,
        "outside_range": outside_range,
    }


def _digital_outputs(machine: Machine, rows: layout.TrainingRows | None, scaled: Floats) -> Floats:
    """A few training rows prove that the machine is as it was. If it is not, it is trained again."""
    bench, readout, corrected = machine.bench, machine.bench.get(layout.READOUT), None
    if rows:
        which = bench.decide("proof rows", lambda: proof_rows(rows))
        miss = proof_miss(machine, rows, "proof", which)
        # Rows that the model gave were never more exact than its check asked.
        failing = check.tolerance if (check := last_check(bench)) and check.accepted else PROOF_TOLERANCE
        if np.isfinite(miss) and not bench.planning and bench.decide("proof miss", lambda: miss) > failing:
            which = bench.decide("rows measured again", lambda: rows_to_measure_again(machine, rows))
            corrected = measured_again(machine, rows, "retraining", which)
            bench.note(f"Training rows read {miss:.1%} off, so the weights were retrained on {len(which)}.")
    order = machine.design.order
    layer = machine.measure("hidden", scaled, order, is_kept=True)[0][np.argsort(order)]
    drifts = layer.drift[layer.step >= 0]
    if rows and len(drifts) and (corrected or bench.size_db(drifts.mean(axis=0)) > _MOVED_DB):
        there = moved(machine, corrected or rows, drifts.mean(axis=0))
        readout = train_on(machine, replace(there, spread=spread_of(drifts)), robust=True)
    return readout.outputs(layer.power)


def _range_notes(names: tuple[str, ...], outside: Bools, row_numbers: Ints) -> list[str]:
    notes = []
    for name, column in zip(names, outside.T, strict=True):
        if rows := row_numbers[column].tolist():
            listed = ", ".join(map(str, rows[:10])) + (
                f" and {len(rows) - 10} more" if len(rows) > 10 else ""
            )
            notes.append(f"{name} is outside the range trained on, and was clipped to it, in row {listed}.")
    return notes
