"""The capacity that so many rows prove, on the ideal model and on the twins. Means over five seeds."""

import numpy as np
from common import CONFIGS, arguments, row

from labelm.config import load_config
from labelm.learning.capacity import capacities
from labelm.machine import Machine, Problem
from labelm.optics import NODES
from labelm.studies.twin_layer import twin_layer
from labelm.tables import load_task

ROWS = (128, 256, 512, 1024, 4096)


def total(settings: dict[str, object], *, on_twins: bool) -> float:
    config = load_config(CONFIGS / "capacity.yaml", settings)
    task = load_task(config.task, config.seed)
    model = config.bench.ideal([])
    encoder = Machine.of(config).encoding.fit(Problem.of(config, task, 1), 0, model, NODES)
    fields = encoder.fields(encoder.inputs(task.features))[:, 0]
    hidden = twin_layer(config.bench, config.seed, fields) if on_twins else model.hidden_power(fields, NODES)
    return capacities(task.features, hidden, task.is_test).capacity.sum()


arguments(__doc__)
row("Machine (simulated)", *(f"{rows:,} rows" for rows in ROWS))
for name, settings, on_twins in (
    ("ideal, d = 1, amplitude", {"encoding.repeat": 1, "encoding.scale": "amplitude"}, False),
    ("ideal, d = 2", {}, False),
    ("twins, d = 2", {}, True),
):
    totals = [
        [total(settings | {"task.rows": rows, "seed": seed}, on_twins=on_twins) for seed in range(5)]
        for rows in ROWS
    ]
    row(name, *(f"{mean:.1f}" for mean in np.mean(totals, axis=1)))
