"""Apply the weights of a session's first repartition to new rows."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from labelm import limits
from labelm.arrays import Bools, Floats, Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.experiment.design import Design, encoded_names
from labelm.experiment.hidden_layer import Notches, hidden_steps, measure_hidden
from labelm.experiment.optical import OpticalWeights, read_in_light
from labelm.experiment.plan import light_batches
from labelm.experiment.results import Outcome, by_row
from labelm.learning import Goal, Readout, score
from labelm.measuring import Cost, Recording, Sentinel, cost_of
from labelm.session import Contents, Session, flatten, read_task, task_contents
from labelm.tasks import Task


@dataclass(frozen=True, eq=False)
class PredictionPlan:
    config: Config
    cost: Cost
    contents: Contents

    def new_session(self, *, dry_run: bool) -> Session:
        contents = self.contents | self.cost.empty_log(self.config.bench)
        return Session.new("prediction", self.config, contents, dry_run=dry_run)


def plan_prediction(trained: Session, config: Config, task: Task, row_numbers: Ints) -> PredictionPlan:
    """`task` holds the new rows, with NaN for a target that is not known. The new session stands alone."""
    rows = len(task.features)
    order = np.random.default_rng([config.seed, 4]).permutation(rows)
    design = trained.get("decisions/design", Design)
    design = replace(design, is_training=np.zeros((1, rows), bool), order=order, probes=np.empty(0, np.int64))
    goal, for_light = Goal.of(read_task(trained)), trained.get("results/for_light", OpticalWeights)
    weights, intercept, rule, ridge = (
        trained[f"results/trained/{key}"][0] for key in ("weights", "intercept", "rule", "ridge")
    )

    encoding, scaled = design.encoding(config), design.scaling.apply(task.features)
    notches, modes = Notches(design.nodes, config.bench.readout_filter.ports), config.readout.modes
    if (
        rows * (len(notches.filters) * ("digital" in modes) + goal.outputs * ("optical" in modes))
        > limits.RUN_STEPS
    ):
        raise InputError(
            f"{task.source}: {rows:,} rows would take over {limits.RUN_STEPS:,} steps. Split the table."
        )
    batches = [hidden_steps(encoding, notches, scaled, order)] if "digital" in modes else []
    if "optical" in modes:
        batches += light_batches(encoding, notches, scaled, goal.outputs, for_light.anchors.shape[2], [order])

    decisions = {
        "design": design,
        "goal": goal,
        "readout": Readout(weights, intercept, rule, ridge),
        "optical_weights": for_light,
        "sentinel": trained.get("decisions/sentinel", Sentinel),
        "trained_comb": Recording(trained).trained_comb,
    }
    contents = task_contents(task, design.nodes) | flatten("decisions", decisions)
    contents |= {"data/row_number": row_numbers, "@trained_in": trained.path.name}
    return PredictionPlan(config, cost_of(config.bench, batches), contents)


def run_prediction(meter: Recording) -> Outcome:
    session = meter.session
    config, task = session.config, read_task(session)
    design, goal = session.get("decisions/design", Design), session.get("decisions/goal", Goal)
    encoding, scaled = design.encoding(config), design.scaling.apply(task.features)
    notches = Notches(design.nodes, config.bench.readout_filter.ports)

    outputs: dict[str, Floats] = {}
    if "digital" in config.readout.modes:
        measure_hidden(meter, encoding, notches, scaled, design.order)
        outputs["digital"] = session.get("decisions/readout", Readout).outputs(session["hidden/power"])
    if "optical" in config.readout.modes:
        weights = session.get("decisions/optical_weights", OpticalWeights)
        for found in read_in_light(meter, encoding, notches, weights, scaled, [design.order]):
            outputs["optical"] = by_row(task, found.rows, found.outputs)

    outside = np.abs(design.scaling.unclipped(task.features) - scaled) > 1e-9
    arrays: dict[str, object] = {"outside_range": outside.any(axis=1)}
    results = {}
    for mode, values in outputs.items():
        rows = np.flatnonzero(np.isfinite(values).all(axis=1))
        predicted = goal.decide(values[rows])
        arrays[mode] = {"outputs": values, "predicted": by_row(task, rows, predicted)}
        if len(rows) and np.isfinite(task.target).all():
            results[mode] = asdict(score(goal, task.target, [rows], [predicted]))
    notes = [*task.notes, *_range_notes(encoded_names(config, task), outside, session["data/row_number"])]
    if results:
        notes.append("The score counts every row of this table, also any that the weights were trained on.")
    facts = {
        "trained_in": session["@trained_in"],
        "results": results,
        "outside_range": int(outside.any(axis=1).sum()),
    }
    return Outcome(facts, arrays, notes)


def _range_notes(names: tuple[str, ...], outside: Bools, row_numbers: Ints) -> list[str]:
    notes = []
    for name, column in zip(names, outside.T, strict=True):
        if rows := row_numbers[column].tolist():
            listed = ", ".join(map(str, rows[:10])) + (
                f" and {len(rows) - 10} more" if len(rows) > 10 else ""
            )
            notes.append(f"{name} is outside the range trained on, and was clipped to it, in row {listed}.")
    return notes
