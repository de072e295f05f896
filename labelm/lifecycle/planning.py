"""From config files to plans. Everything that can be refused is refused here, before any instrument."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from labelm import limits
from labelm.acquisition import Analysis, Cost, Rehearsal, Station
from labelm.acquisition.detectors import with_the_quicker_detector
from labelm.config import BenchConfig, Config, Overrides, parse_overrides
from labelm.config.campaigns import configs_of
from labelm.config.own_modules import Sources, loading_afresh
from labelm.config.sweeps import parse_axes
from labelm.errors import InputError
from labelm.experiment.design import feature_power
from labelm.learning import Repartitions
from labelm.lifecycle.changes import changed_config, find_moved_code, with_level_kept
from labelm.lifecycle.own_code import load_code
from labelm.lifecycle.power_limit import within_limit_now
from labelm.lifecycle.summary import task_notes
from labelm.lifecycle.trust import named_access, refuse_untrusted_bench, refuse_untrusted_code
from labelm.machine import Machine
from labelm.optics import FAINT, NODES
from labelm.procedures import Calibration, Capacity, Experiment, OwnProcedure, Prediction, Procedure, Start
from labelm.procedures.base import Function
from labelm.procedures.prediction import refuse_unless_trained
from labelm.results import MaskSizes
from labelm.session import Session, Values, empty_log, layout, task_values
from labelm.tables import HINT_KEYS, load_task, read_rows
from labelm.tasks import Task

_WORTH_A_BUDGET_S = 3600  # a search takes minutes


@dataclass(frozen=True, eq=False)
class Plan:
    """A procedure that has been rehearsed on the model."""

    config: Config
    procedure: Procedure
    rehearsed: Session
    """What the rehearsal left, for describing the plan. It is never written."""
    inputs: Values
    """What the run's session starts with: the `Start`'s inputs, and the choices that need no reading."""
    cost: Cost
    notes: list[str]
    code: Sources
    """The user's files as they were rehearsed. The run compiles this text, since they may be edited."""
    sizes: MaskSizes | None
    refusal_of_a_real_run: str | None
    """Why it may run only on twins, if that is so."""

    @classmethod
    def of(cls, procedure: Procedure, start: Start, code: Sources | None = None) -> "Plan":
        """Rehearses the procedure, and returns its plan. `code` has the user's files read so far."""
        config = start.config
        log = empty_log(len(config.bench.read_ports))
        session = Session.new(procedure.kind, config, log, start.inputs, dry_run=True)
        rehearsal = Rehearsal(session)
        station = Station(rehearsal)
        analysis = Analysis()
        with loading_afresh(code) as loading, threadpool_limits(1):
            load_code(procedure, config)
            procedure.run(station, analysis)
        return cls(
            config=config,
            procedure=procedure,
            rehearsed=session,
            inputs={**start.inputs, **station.early_decisions},
            cost=rehearsal.cost,
            notes=[*task_notes(session), *analysis.notes],
            code=loading.sources,
            sizes=analysis.found.sizes,
            refusal_of_a_real_run=station.refusal_of_a_real_run,
        )

    def within_limit_now(self, warn: Callable[[str], None], *, dry_run: bool) -> "Plan":
        """Returns the plan under the RF limit that its bench file states now, or refuses it."""
        before = self.config.bench
        bench = within_limit_now(before, warn, on_twins=dry_run or not before.is_real)
        refuse_levels_above_limit(self.rehearsed, self.procedure, bench, self.code)
        return replace(self, config=self.config.model_copy(update={"bench": bench}))

    def new_session(self, *, dry_run: bool) -> Session:
        """Returns the session for a run of this plan. It is not on the disk yet."""
        cost = self.cost
        log = empty_log(len(self.config.bench.read_ports), cost.logged_steps, cost.filters, cost.settles)
        values = {**self.inputs, layout.PLANNED_STEPS: cost.for_the_session}
        return Session.new(self.procedure.kind, self.config, log, values, dry_run=dry_run)


def refuse_levels_above_limit(
    session: Session, procedure: Procedure, bench: BenchConfig, code: Sources
) -> None:
    """Rehearses a user's procedure again if this bench's limit is lower, since it may set its own levels."""
    planned = session.config.bench
    limit_dbm = bench.rf.max_power_dbm
    is_lower = limit_dbm is not None and (
        planned.rf.max_power_dbm is None or limit_dbm < planned.rf.max_power_dbm
    )
    if is_lower and procedure.is_users_code:
        limited = planned.model_copy(update={"rf": bench.rf})
        inputs = dict(task_values(session.task, NODES)) if layout.TASK in session else {}
        inputs[layout.REPARTITIONS] = session.find(layout.REPARTITIONS)
        inputs[layout.OWN_DECISIONS] = session.get(layout.OWN_DECISIONS)
        Plan.of(procedure, Start(session.config.model_copy(update={"bench": limited}), inputs), code)


def plan_config(config: Config, function: Function | None = None, task: Task | None = None) -> Plan:
    """Returns the plan of `function`, or of the config's procedure, or else of the experiment.

    The task is loaded, unless it is given.
    """
    if task is None and config.has_task:
        task = load_task(config.task, config.seed)
    is_own = bool(function or config.procedure)
    nodes = len(NODES) if is_own else config.readout.node_count or len(NODES)
    bench, notes = with_the_quicker_detector(config.bench, nodes)
    config = config.model_copy(update={"bench": bench})
    if function or config.procedure:
        own = OwnProcedure.of(function) if function else OwnProcedure.named(config.procedure or "")
        plan = Plan.of(own, own.prepare(config, task))
    else:
        assert task is not None
        plan = plan_experiment(config, task)
    return replace(plan, notes=[*plan.notes, *notes])


def plan_experiment(config: Config, task: Task, repartitions: Repartitions | None = None) -> Plan:
    """Returns the plan of labelm's own procedure for a task. It draws the repartitions if not given."""
    procedure = Capacity() if config.task.is_capacity else Experiment()
    start = procedure.prepare(config, task)
    return Plan.of(procedure, Start(start.config, {**start.inputs, layout.REPARTITIONS: repartitions}))


def plan_calibration(config: Config, bench_file: Path) -> Plan:
    """Returns the plan of a calibration that is to be written to this bench file."""
    calibration = Calibration()
    return Plan.of(calibration, calibration.prepare(config, bench_file))


def plan_files(paths: Sequence[Path], overrides: Overrides = (), over: Iterable[str] = ()) -> list[Plan]:
    """Returns one plan for each config, or for each of its points in a sweep or a campaign."""
    axes = parse_axes(over, limits.SWEEP_POINTS)
    changes = parse_overrides(overrides)
    plans = []
    for path in paths:
        for config in configs_of(path, changes, axes):
            try:
                plans.append(plan_config(config))
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
    return plans


def plan_new_rows(session: Path, table: Path, overrides: Overrides = (), *, dry_run: bool) -> Plan:
    """Returns the plan for predicting a table's rows with the machine that a session has trained."""
    trained = Session.read(session)
    refuse_unless_trained(trained)
    given_changes = parse_overrides(overrides)
    refuse_untrusted_code(trained.config, session, {*given_changes, "procedure"})
    find_moved_code(trained, given_changes)
    before = trained.latest_config
    changes = {
        "name": f"{before.name}-predict"[-200:],
        "readout.modes": ["optical" if "optical" in before.readout.modes else "digital"],
        "readout.optical_repartitions": 1,
    } | with_level_kept(before, given_changes)
    why = (
        "the weights were trained with it. "
        "`predict` can change name, readout.modes, the bench and the table's form"
    )
    free = (
        "name",
        "readout.modes",
        "readout.optical_repartitions",
        "bench.",
        *(f"task.{key}" for key in HINT_KEYS),
    )
    config = changed_config(
        before, changes, lambda key: key.startswith(free) and not key.endswith(".ports"), why
    )
    if trained.simulated and config.bench.is_real and not config.bench.emulated and not dry_run:
        raise InputError(
            f"{session}: was trained on simulated light. Add --dry-run, or train on the bench first."
        )
    if not dry_run:
        refuse_untrusted_bench(config.bench, session, named_access(config.bench, parse_overrides(overrides)))
    given = [key for key in HINT_KEYS if f"task.{key}" in changes]
    task, row_numbers = read_rows(table, trained.task, config.task, given)
    prediction = Prediction()
    with trained.suspected():
        with loading_afresh() as loading:
            start = prediction.prepare(config, trained, task, row_numbers)
        return Plan.of(prediction, start, loading.sources)


def describe(plan: Plan) -> dict[str, Any]:
    """Returns what `labelm plan --json` prints."""
    config = plan.config
    cost = plan.cost
    return {
        "name": config.name,
        "source": config.procedure,
        "simulated": config.bench.emulated or not config.bench.is_real,
        "phases": cost.phases,
        "settles": cost.settles,
        "bench_seconds": cost.bench_seconds,
        "longest_seconds": cost.longest_seconds,
        "includes_uploads": cost.includes_uploads,
        "notes": [],
    } | (_of_an_experiment(plan) if layout.DESIGN in plan.rehearsed else {})


def _of_an_experiment(plan: Plan) -> dict[str, Any]:
    config = plan.config
    task = plan.rehearsed.task
    design = plan.rehearsed.get(layout.DESIGN)
    drawn = plan.rehearsed.get(layout.REPARTITIONS)
    encoding = Machine.of(config).encoding
    power = feature_power(config.bench.expected, design).tolist()
    notes = list(plan.notes)
    if plan.refusal_of_a_real_run:
        notes.append(f"Only --dry-run will run this. {plan.refusal_of_a_real_run}")
    is_built_in = plan.procedure.trains and not plan.procedure.is_users_code
    if is_built_in and plan.cost.bench_seconds > _WORTH_A_BUDGET_S and not config.training.tuned_on:
        notes.append("`labelm tune CONFIG --budget 1h` finds the best machine that an hour has time for.")
    return {
        **(plan.sizes.as_json() if plan.sizes else {}),
        "source": task.source,
        "rows": len(task.target),
        "features": list(task.feature_names),
        "target": task.target_name,
        "kind": task.kind,
        "classes": list(task.classes),
        "training_rows": len(drawn[0].training),
        "test_rows": len(drawn[0].test),
        "split": drawn.split.kind,
        "repartitions": len(drawn),
        "encoding": [
            {"name": name, "lines": lines, "power": share, "faint": share < FAINT}
            for name, lines, share in zip(
                encoding.input_names(task), design.lines.tolist(), power, strict=True
            )
        ],
        "nodes": design.nodes.tolist(),
        "notes": notes,
    }
