"""The time that `plan` gives, beside the time that the run then takes. All is SIMULATED.

Each bench is calibrated, and then run from cold. The table has 1,500 rows, 12 features and 6 classes.
"""

import re
import tempfile
from pathlib import Path

import numpy as np
from common import arguments, first_day, plan, row, run
from faults import quickly
from sklearn.datasets import make_classification

from labelm.config import load_bench
from labelm.lifecycle import plan_calibration
from labelm.procedures.calibration import write_bench_file
from labelm.session import Session

IN_LIGHT = {"readout.modes": "optical"}
TRAINED = IN_LIGHT | {"encoding.method": "trained"}
PROBES = IN_LIGHT | {"training.acquire": "probe"}
CASES = {
    "table, one trained mask": ("table", TRAINED),
    "table, two trained masks": ("table", TRAINED | {"encoding.masks": 2}),
    "banknote, a trained mask": ("banknote", TRAINED),
    "table, probes": ("table", PROBES),
    "banknote, probes": ("banknote", PROBES),
    "iris, the defaults": ("iris", {}),
}


def calibrated(room: str, seed: int, folder: Path) -> dict[str, object]:
    twin = {"twin.ripple_seed": seed} | ({} if room == "still" else {"twin.room": room})
    config = load_bench(None, first_day(seed) | twin | {"seed": 1000 + seed})
    summary = run(plan_calibration(config, Path()), folder)
    file = folder / f"{room}-{seed}.yaml"
    write_bench_file(Session.read(Path(summary["session"])), file)
    return {"bench": str(file), "seed": seed}


def table(folder: Path) -> dict[str, object]:
    features, classes = make_classification(1500, 12, n_informative=8, n_classes=6, random_state=0)
    names = ",".join([*(f"x{number}" for number in range(12)), "y"])
    np.savetxt(folder / "t.csv", np.column_stack([features, classes]), "%g", ",", header=names, comments="")
    return {"task.file": str(folder / "t.csv"), "task.kind": "classification"}


options = arguments(__doc__, seeds=3, cases=".", where="still,ordinary")
row(
    "Case (simulated)", "Room", "Planned, min", "At most, min", "Taken, min", "Taken over planned", "Overruns"
)
with tempfile.TemporaryDirectory() as scratch:
    for room in options.where.split(","):
        benches = [calibrated(room, seed, Path(scratch)) for seed in range(options.seeds)]
        for case in (case for case in CASES if re.search(options.cases, case)):
            task, settings = CASES[case]
            settings = settings | (table(Path(scratch)) if task == "table" else {})
            plans = [plan(task, settings | bench, options.banknote) for bench in benches]
            with quickly():
                taken_s = np.array([run(each)["bench_seconds"] for each in plans])
            planned_s = np.array([each.cost.bench_seconds for each in plans])
            longest_s = np.array([each.cost.longest_seconds for each in plans])
            minutes = (f"{each.mean() / 60:.1f}" for each in (planned_s, longest_s, taken_s))
            ratios = ", ".join(f"{each:.2f}" for each in taken_s / planned_s)
            row(case, room, *minutes, ratios, int((taken_s > longest_s).sum()))
