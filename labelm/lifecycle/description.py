"""A plan in plain values, with what the faster ways would save on its task."""

from collections.abc import Iterator
from typing import Any

from labelm.config import override
from labelm.experiment.design import feature_power
from labelm.lifecycle.planning import Plan, plan_experiment
from labelm.machine import Machine
from labelm.optics import FAINT
from labelm.session import layout

_FEWER_NODES = 16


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
        "includes_uploads": cost.includes_uploads,
        "faster": [],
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
    training_rows = len(drawn[0].training)
    probes = encoding.probe_count(task)
    probes_save = probes is None or probes < training_rows
    if config.training.acquire == "all" and not probes_save and plan.procedure.trains:
        notes.append(
            f"Probe training would save nothing: it takes {probes} rows, of {training_rows} training rows."
        )
    has_faster_ways = plan.procedure.trains and not plan.procedure.is_users_code
    suggests_probes = probes_save and not encoding.takes_rows_from_the_model
    return {
        **(plan.sizes.as_json() if plan.sizes else {}),
        "source": task.source,
        "rows": len(task.target),
        "features": list(task.feature_names),
        "target": task.target_name,
        "kind": task.kind,
        "classes": list(task.classes),
        "training_rows": training_rows,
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
        "faster": list(_faster_ways(plan, suggests_probes)) if has_faster_ways else [],
        "notes": notes,
    }


def _faster_ways(plan: Plan, probes_save: bool) -> Iterator[dict[str, Any]]:
    ways = [[f"readout.nodes={_FEWER_NODES}"], ["readout.modes=optical"]]
    if probes_save:
        ways += [["training.acquire=probe"], ["training.acquire=probe", "readout.modes=optical"]]
    seen = [plan.config]
    for changes in ways:
        one_repartition = [] if changes is ways[0] else ["readout.optical_repartitions=1"]
        config = override(plan.config, changes + one_repartition)
        if config in seen or ("optical" in config.readout.modes and not config.bench.has_photodiodes):
            continue
        cost = plan_experiment(config, plan.rehearsed.task).cost
        if cost.settles < plan.cost.settles:
            yield {"set": " and ".join(changes), "settles": cost.settles, "bench_seconds": cost.bench_seconds}
        seen.append(config)
