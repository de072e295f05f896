"""Optical against digital on the same rows, over many seeds of 5 repartitions."""

import numpy as np
from common import TASKS, arguments, plan, row, run
from joblib import Parallel, delayed

FIVE = {"training.repartitions": 5, "readout.optical_repartitions": 5}
options = arguments(__doc__, seeds=10)


def scores(task: str, seed: int) -> tuple[float, float]:
    summary = run(plan(task, FIVE | {"seed": seed}, options.banknote))
    optical = summary["results"]["optical"]
    return optical["mean"], optical["same_rows"]["digital"]


def text(task: str, score: float) -> str:
    return f"{score:.3g}" if task == "nlc" else f"{100 * score:.2f} %"


row("Task (simulated)", "Optical", "Digital, same rows")
for task in TASKS:
    found = Parallel(-1)(delayed(scores)(task, seed) for seed in range(options.seeds))
    row(task, *(text(task, score) for score in np.mean(found, axis=0)))
