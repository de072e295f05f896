"""A scan beside a plain loop over scikit-learn's Ridge, with the same fixed λ and repartitions.

python benchmarks/scan_speed.py [--task TASK] [--banknote FILE] [--sample POINTS] [--jobs CORES]

The scan's time includes checking every point and starting the workers. The target is for like work, and so
leaves out the scan's baselines, which the loop does not compute. Imports count on neither side.
It is judged by elapsed time, with all cores open to both, so run this on an idle machine. The ratio of CPU
times holds on a busy one too.
The plain loop runs on a random sample of the grid, and its time is scaled to the whole.
"""

import argparse
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.svm import SVC  # noqa: F401 (imported before the clock starts)

from labelm import limits
from labelm.config import Config, override
from labelm.config.sweeps import grid_points, parse_axes
from labelm.learning import Goal, Scaling
from labelm.machine import Problem
from labelm.optics import FeatureLines, place
from labelm.studies.scan import run_scan
from labelm.studies.scan_plan import plan_scan
from labelm.tables import load_task
from labelm.tasks import Task

RIDGE = 1e-6
AXES = parse_axes(["model.m1=1:12:40", "model.m2=0:4:40"], limits.SCAN_POINTS)
LEAST_RATIO, MOST_MB = 60, 500


def plain_score(config: Config, task: Task, splits: np.ndarray) -> float:
    lines = place(
        np.arange(len(task.feature_names)), config.encoding.repeat, "central", config.bench.expected
    )
    fields = FeatureLines(lines).fields(Scaling.fit(task.features).apply(task.features))
    hidden, goal = config.bench.ideal().hidden_power(fields), Goal.of(task)
    wanted, scores = goal.encode(task.target), []
    for rows in splits:
        outputs = Ridge(alpha=RIDGE).fit(hidden[rows], wanted[rows]).predict(hidden[~rows])
        predicted = goal.decide(outputs.reshape(-1, goal.outputs))
        scores.append(goal.score(goal.loss(predicted, task.target[~rows]).mean()))
    return float(np.mean(scores))


def clocks() -> np.ndarray:
    """Returns elapsed and CPU seconds. This scan's workers are threads, so the latter include them."""
    return np.array([time.perf_counter(), time.process_time()])


def peak_mb(process: int) -> float:
    """The peak resident memory of a process and its children, added up. Linux only."""
    with suppress(OSError, IndexError):
        own_kb = int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0])
        others = (path for path in Path("/proc").glob("[0-9]*/stat") if parent_of(path) == process)
        return own_kb * 1024 / 1e6 + sum(peak_mb(int(path.parent.name)) for path in others)
    return 0.0


def parent_of(stat: Path) -> int | None:
    with suppress(OSError):
        return int(stat.read_text().rpartition(")")[2].split()[1])
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["iris", "wine", "banknote", "nlc"], default="iris")
    parser.add_argument("--banknote", type=Path, help="a copy of the banknote file; default: the download")
    parser.add_argument("--sample", type=int, default=80, help="points that the plain loop scores, of 1600")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    file = arguments.banknote if arguments.task == "banknote" else None
    config = Config.model_validate(
        {"task": {"dataset": arguments.task, "file": file}, "training": {"ridge": RIDGE}}
    )
    task = load_task(config.task, config.seed)

    start = clocks()
    scored: list[np.ndarray] = []
    scan = run_scan(plan_scan(config, AXES), lambda *_: scored.append(clocks()), jobs=arguments.jobs)
    points_s = scored[-1] - start
    scan_s = clocks() - start
    memory_mb = peak_mb(os.getpid())

    points = list(grid_points(AXES))
    sample = np.random.default_rng(0).choice(len(points), arguments.sample, replace=False)
    configs = [override(config, points[n]) for n in sample]
    splits = Problem.of(config, task, config.training.repartitions).repartitions.is_training
    start = clocks()
    plain = [plain_score(each, task, splits) for each in configs]
    plain_s = (clocks() - start) * len(points) / len(sample)

    ratios = plain_s / points_s
    difference = np.abs(scan.mean.flat[sample] - plain).max()
    print(f"{arguments.task} (SIMULATED), 40 x 40 points, 100 repartitions, {os.cpu_count()} cores")
    print("             elapsed      CPU")
    for name, (elapsed, cpu), remark in (
        ("scan", points_s, f"s, with --jobs {arguments.jobs}"),
        ("+ baselines", scan_s, "s"),
        ("plain loop", plain_s, f"s, scaled from {len(sample)} of {len(points)} points"),
        ("ratio", ratios, f"(target: at least {LEAST_RATIO}, elapsed)"),
    ):
        print(f"{name + ':':12} {elapsed:7.1f} {cpu:8.1f} {remark}")
    print(f"scores:      differ by at most {difference:.1e}")
    memory = f"{memory_mb:.0f} MB in all processes" if memory_mb else "not measured on this system"
    print(f"peak memory: {memory} (target: under {MOST_MB} MB)")
    sys.exit(int(ratios[0] < LEAST_RATIO or difference > 1e-9 or memory_mb >= MOST_MB))


if __name__ == "__main__":
    main()
