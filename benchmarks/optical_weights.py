"""Optical against digital on the same rows, over many seeds of 5 repartitions, and against RF drift."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import TASKS, arguments, plan, row, run
from joblib import Parallel, delayed

from labelm.config import override
from labelm.procedures.experiment import plan_prediction
from labelm.session import Session, layout

FIVE = {"training.repartitions": 5, "readout.optical_repartitions": 5}
DRIFTS_DB = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
options = arguments(__doc__, seeds=20, drift_seeds=5)


def scores(task: str, seed: int) -> tuple[float, float]:
    summary = run(plan(task, FIVE | {"seed": seed}, options.banknote))
    optical = summary["results"]["optical"]
    return optical["mean"], optical["same_rows"]["digital"]


def after_drift(task: str, seed: int) -> list[float]:
    """Train, change the RF level, and predict the test rows in light."""
    with tempfile.TemporaryDirectory() as scratch:
        planned = plan(
            task, {"seed": seed, "training.repartitions": 1, "readout.modes": "digital"}, options.banknote
        )
        trained = Session.read(Path(run(planned, Path(scratch))["session"]))
        test = np.flatnonzero(~planned.rehearsed.get(layout.DESIGN).is_training[0])
        rows = replace(planned.task, features=planned.task.features[test], target=planned.task.target[test])
        found = []
        for drift_db in DRIFTS_DB:
            level = {"model.at_power_dbm": -5, "rf.power_dbm": -5 + drift_db, "faults.drift_db": 10}
            config = override(planned.config, level | {"readout.modes": "optical"})
            found.append(run(plan_prediction(trained, config, rows, test + 1))["results"]["optical"]["mean"])
    return found


def text(task: str, score: float) -> str:
    return f"{score:.3g}" if task == "nlc" else f"{100 * score:.2f} %"


row("Task (simulated)", "Optical", "Digital, same rows")
for task in TASKS:
    found = Parallel(-1)(delayed(scores)(task, seed) for seed in range(options.seeds))
    row(task, *(text(task, score) for score in np.mean(found, axis=0)))

row("Optical score after RF drift of", *(f"{drift_db} dB" for drift_db in DRIFTS_DB))
for task in TASKS:
    found = Parallel(-1)(delayed(after_drift)(task, seed) for seed in range(options.drift_seeds))
    row(task, *(text(task, score) for score in np.mean(found, axis=0)))
