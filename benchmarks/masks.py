"""Scores and settles with masks, as means over seeds. All is SIMULATED.

The still room has the default twins, uncalibrated, and a first day's belief about them. In the ordinary room
each seed's bench is calibrated, and then run from cold: the run knows the calibration, while the twins stay
the bench that was calibrated. --readouts optical leaves out the digital readout, which takes longer.
"""

import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from common import Summary, arguments, first_day, plan, row, run

from labelm.acquisition.drift import model_text
from labelm.config import load_bench
from labelm.lifecycle import plan_calibration
from labelm.machine import controls
from labelm.machine import mask_encodings as masks
from labelm.machine import scoring as results
from labelm.procedures.calibration import write_bench_file
from labelm.session import Session
from labelm.wording import score_text

TRAINED = {"encoding.method": "trained"}
# Where settles count, each readout has a run of its own.
APART = ("digital", "optical")
TOGETHER = ("digital,optical",)
CASES = {
    "banknote, trained, 1 mask": ("banknote", TRAINED, APART),
    "digits, trained, 1 mask": ("digits", TRAINED, APART),
    "mnist, trained, 1 mask": ("mnist", TRAINED, APART),
    "digits, trained, 1 mask, 3 settles": ("digits", TRAINED | {"readout.settles": 3}, ("optical",)),
    "mnist, trained, 1 mask, 3 settles": ("mnist", TRAINED | {"readout.settles": 3}, ("optical",)),
    "mnist, trained, 3 masks, a settle each": (
        "mnist",
        TRAINED | {"encoding.masks": 3, "readout.settles": 1},
        ("optical",),
    ),
    "nlc, trained, 1 mask": (
        "nlc",
        TRAINED | {"task.rows": 20_000, "training.train_fraction": 0.25},
        ("optical",),
    ),
    "mnist, trained, 4 masks": ("mnist", TRAINED | {"encoding.masks": 4}, APART),
    "digits, random, 8 masks": (
        "digits",
        {"encoding.method": "random", "encoding.masks": 8, "training.repartitions": 5},
        TOGETHER,
    ),
}


@cache
def bench_in(room: str, seed: int) -> dict[str, object]:
    """Returns the settings that a user of that bench would have."""
    if room == "still":
        return first_day(seed)
    folder = Path(scratch.name, f"{room}-{seed}")
    config = load_bench(
        None, first_day(seed) | {"twin.room": room, "twin.ripple_seed": seed, "seed": 1000 + seed}
    )
    summary = run(plan_calibration(config, Path()), folder)
    write_bench_file(Session.read(Path(summary["session"])), folder / "bench.yaml")
    return {"bench": str(folder / "bench.yaml")}


def remembered(function: Callable[..., Any], key: Callable[..., object]) -> Callable[..., Any]:
    """Baselines and masks take longer than most runs, and are often the same for the next one."""
    known: dict[str, Any] = {}

    def once(*problem: Any) -> Any:
        if (its := joblib.hash(key(*problem))) not in known:
            start_s = time.process_time()
            known[its] = function(*problem)
            seconds[function.__name__] = max(seconds[function.__name__], time.process_time() - start_s)
        return known[its]

    return once


def summaries(case: str, room: str, seed: int) -> dict[str, Summary]:
    """By readout."""
    task, settings, runs = CASES[case]
    settings = settings | {"seed": seed} | ({"task.file": options.mnist} if task == "mnist" else {})
    found = {}
    settings |= bench_in(room, seed)
    for modes in (modes for modes in runs if re.search(options.readouts, modes)):
        summary = run(plan(task, settings | {"readout.modes": modes}, options.banknote))
        scores = {mode: result["mean"] for mode, result in summary["results"].items()}
        print(case, room, seed, scores, summary["settles"], summary["baselines"], file=sys.stderr, flush=True)
        found |= dict.fromkeys(modes.split(","), summary)
    return found


options = arguments(__doc__, mnist="mnist.npz", seeds=5, cases=".", where="still,ordinary", readouts=".")
scratch = tempfile.TemporaryDirectory()
seconds: dict[str, float] = defaultdict(float)
results.baseline = remembered(results.baseline, lambda name, task, _, __, pairs: (name, task.features, pairs))
controls.trained_network = remembered(controls.trained_network, lambda *problem: problem)
masks.learn_masks = remembered(masks.learn_masks, lambda *its: (its[:4], model_text(its[4]), its[5:]))
row(
    "Case (simulated)",
    "Room",
    "Readout",
    "Score",
    "Each",
    "Linear",
    "Network",
    "SVM",
    "Settles",
    "Training, CPU s",
)
for case in (case for case in CASES if re.search(options.cases, case)):
    for room in options.where.split(","):
        seconds.clear()
        found = [summaries(case, room, seed) for seed in range(options.seeds)]
        for mode in found[0]:
            scores = [each[mode]["results"][mode] for each in found]
            metric, own = scores[0]["metric"], [each["mean"] for each in scores]
            rivals = [
                np.mean([each["same_rows"][name] for each in scores]) for name in ("linear", "network", "svm")
            ]
            settles = [each[mode]["settles"] for each in found]
            row(
                case,
                room,
                mode,
                f"{np.mean(own):.4g}",
                ", ".join(score_text(metric, each) for each in own),
                *(score_text(metric, each) for each in rivals),
                f"{np.mean(settles):,.0f} (at most {max(settles):,})",
                f"{seconds['learn_masks']:.0f}",
            )
