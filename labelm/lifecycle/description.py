"""A plan in plain values, with what the faster ways would save on its task."""

from collections.abc import Iterator
from typing import Any

from labelm.config import override
from labelm.lifecycle.planning import Plan, plan_experiment
from labelm.optics import FAINT
from labelm.procedures.experiment import encoded_names, feature_power, make_goal
from labelm.procedures.experiment.design import probe_count
from labelm.procedures.experiment.masks import mask_facts, phase_refusal
from labelm.session import layout

_FEWER_NODES = 16


def describe(plan: Plan) -> dict[str, Any]:
    config, cost = plan.config, plan.cost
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
    } | (_of_an_experiment(plan) if layout.DESIGN in plan.inputs else {})


def _of_an_experiment(plan: Plan) -> dict[str, Any]:
    config, task, design = plan.config, plan.rehearsed.task, plan.rehearsed.get(layout.DESIGN)
    power = feature_power(config, design).tolist()
    notes = list(plan.notes)
    training_rows = int(design.is_training[0].sum())
    probes_save = (needed := probe_count(len(design.lines))) < training_rows
    masks = {}
    if masking := plan.rehearsed.find(layout.MASKING.of(0)):
        probes_save = not config.leans_on_phase
        masks = mask_facts(config, masking, design.nodes, make_goal(config, task))
        masks["mask_lines"] = masking.masks.lines.tolist()
        if refusal := phase_refusal(config):
            notes.append(f"Only --dry-run will run this. {refusal}")
    elif config.training.acquire == "all" and not probes_save:
        notes.append(
            f"Probe training would save nothing: it takes {needed} rows, of {training_rows} training rows."
        )
    return masks | {
        "source": task.source,
        "rows": len(task.target),
        "features": list(task.feature_names),
        "target": task.target_name,
        "kind": task.kind,
        "classes": list(task.classes),
        "training_rows": training_rows,
        "test_rows": int(design.is_test[0].sum()),
        "split": design.split.kind,
        "repartitions": len(design.is_training),
        "encoding": [
            {"name": name, "lines": lines, "power": share, "faint": share < FAINT}
            for name, lines, share in zip(
                encoded_names(config, task), design.lines.tolist(), power, strict=True
            )
        ],
        "nodes": design.nodes.tolist(),
        "faster": list(_faster_ways(plan, probes_save)),
        "notes": notes,
    }


def _faster_ways(plan: Plan, probes_save: bool) -> Iterator[dict[str, Any]]:
    ways = [[f"readout.nodes={_FEWER_NODES}"], ["readout.modes=optical"]]
    if probes_save:
        ways += [["training.acquire=probe"], ["training.acquire=probe", "readout.modes=optical"]]
    seen = [plan.config]
    for changes in ways:
        one_repartition = ["readout.optical_repartitions=1"] * (changes is not ways[0])
        config = override(plan.config, changes + one_repartition)
        if (
            config not in seen
            and (cost := plan_experiment(config, plan.rehearsed.task).cost).settles < plan.cost.settles
        ):
            yield {"set": " and ".join(changes), "settles": cost.settles, "bench_seconds": cost.bench_seconds}
        seen.append(config)
