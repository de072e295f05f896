"""A plan in plain values."""

from typing import Any

from labelm.experiment.design import feature_power
from labelm.lifecycle.planning import Plan
from labelm.machine import Machine
from labelm.optics import FAINT
from labelm.session import layout

_WORTH_A_BUDGET_S = 3600  # a search takes minutes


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
