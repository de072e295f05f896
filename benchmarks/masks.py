"""Scores and settles with masks, as means over seeds. All is SIMULATED.

The still room has the default twins, uncalibrated. In the ordinary room each seed's bench is calibrated, and
then run from cold: the run knows the calibration, while the twins stay the bench that was calibrated.
"""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from common import arguments, plan, row, run

from labelm.acquisition import Instruments
from labelm.config import load_bench
from labelm.lifecycle import Summary, plan_calibration
from labelm.procedures.calibration import write_bench_file
from labelm.procedures.experiment import masks, results
from labelm.session import Session
from labelm.wording import score_text

TRAINED = {"encoding.method": "trained"}
# Where settles count, each readout has a run of its own.
APART, TOGETHER = ("digital", "optical"), ("digital,optical",)
CASES = {
    "banknote, trained, 1 mask": ("banknote", TRAINED, APART),
    "digits, trained, 1 mask": ("digits", TRAINED, APART),
    "mnist, trained, 1 mask": ("mnist", TRAINED, APART),
    "nlc, trained, 1 mask": (
        "nlc",
        TRAINED | {"task.rows": 20_000, "training.train_fraction": 0.25},
        ("optical",),
    ),
    "mnist, trained, 4 masks": ("mnist", TRAINED | {"encoding.masks": 4}, TOGETHER),
    "digits, random, 8 masks": (
        "digits",
        {"encoding.method": "random", "encoding.masks": 8, "training.repartitions": 5},
        TOGETHER,
    ),
}


@contextmanager
def bench_in(room: str, seed: int, folder: Path) -> Iterator[dict[str, object]]:
    """Gives the settings that a user of that bench would have."""
    if room == "still":
        yield {}
        return
    config = load_bench(None, {"model.room": room, "model.ripple_seed": seed, "seed": 1000 + seed})
    summary = run(plan_calibration(config, Path()), folder)
    write_bench_file(Session.read(Path(summary["session"])), summary, folder / "bench.yaml")
    twins = Instruments.of

    def true_twins(bench, **options):
        return twins(bench.model_copy(update={"model": config.bench.model}), **options)

    with mock.patch.object(Instruments, "of", true_twins):
        yield {"bench": str(folder / "bench.yaml")}


def remembered(name, task, goal, split, pairs, baseline=results.baseline, known={}):  # noqa: B006
    """The baselines do not depend on the room or the readout, and take longer than the runs."""
    key = name, task.features[:50].tobytes(), *(rows.tobytes() for rows, _ in pairs)
    if key not in known:
        known[key] = baseline(name, task, goal, split, pairs)
    return known[key]


def timed(*problem, learn=masks.learn_masks):
    start_s = time.process_time()
    masking = learn(*problem)
    training_s.append(time.process_time() - start_s)
    return masking


def summaries(case: str, room: str, seed: int) -> dict[str, Summary]:
    """By readout."""
    task, settings, runs = CASES[case]
    settings = settings | {"seed": seed} | ({"task.file": options.mnist} if task == "mnist" else {})
    found = {}
    with tempfile.TemporaryDirectory() as folder, bench_in(room, seed, Path(folder)) as bench:
        for modes in runs:
            summary = run(plan(task, settings | bench | {"readout.modes": modes}, options.banknote))
            found |= dict.fromkeys(modes.split(","), summary)
    return found


options = arguments(__doc__, mnist="mnist.npz", seeds=5, cases=".", where="still,ordinary")
results.baseline, masks.learn_masks = remembered, timed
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
        training_s = [0.0]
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
                f"{max(training_s):.0f}",
            )
