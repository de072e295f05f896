"""The paper's simulation study, as scans on the ideal model."""

from pathlib import Path

import numpy as np

from labelm.config import Config, override
from labelm.config.sweeps import Axes
from labelm.studies.scan_plan import ScanPlan, plan_scan
from labelm.tables import load_task

TASKS = {"iris": "Iris", "wine": "Wine", "banknote": "Banknote", "nlc": "NLC"}
MOST_M1 = 12.0
MOST_M2 = 4.0


def plan_study(
    dataset: str, points: int, repartitions: int, banknote: Path | None = None
) -> dict[str, ScanPlan]:
    """One task's scans, by the figure that they belong to. `points` is how many values of m1 they take."""
    settings = {"name": TASKS[dataset], "training.repartitions": repartitions}
    settings["task.file"] = banknote if dataset == "banknote" else None
    config = override(Config.model_validate({"task": {"dataset": dataset}}), settings)
    order = list(range(1, len(load_task(config.task, config.seed).feature_names) + 1))
    m1 = _spaced(MOST_M1, points + 1)[1:]  # at 0 there is no comb
    m2 = _spaced(MOST_M2, max(points // 4, 1) + 1)
    topics: dict[str, Axes] = {
        "maps": {"encoding.repeat": [1, 2, 3], "model.m1": m1, "model.m2": m2},
        "order": {
            "encoding.order": [order, order[1:] + order[:1]],
            "encoding.repeat": [1, 2],
            "model.m1": m1,
        },
        "m2": {"encoding.repeat": [1, 2, 3], "model.m2": _spaced(MOST_M2, max(points // 2, 3) + 1)},
        "crosstalk": {"encoding.repeat": [1, 2, 3], "model.input_filter.width_ghz": [0, 4, 8, 12, 16, 20]},
    }
    if dataset == "nlc":
        topics["snr"] = {"encoding.repeat": [1, 2, 3], "task.snr_db": list(range(8, 33, 4))}
    return {topic: plan_scan(config, axes) for topic, axes in topics.items()}


def _spaced(last: float, count: int) -> list[object]:
    return list(np.linspace(0, last, count).round(6).tolist())
