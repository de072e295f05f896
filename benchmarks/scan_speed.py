"""How long a scan takes for each point, with a fixed λ and with `auto`.

python benchmarks/scan_speed.py [--task TASK] [--banknote FILE] [--points COUNT]

It gives CPU time on one core, which holds on a busy machine too. A large scan shares that among all cores.
"""

import argparse
import time
from pathlib import Path

from common import run_scan
from sklearn.svm import SVC  # noqa: F401 (imported before the clock starts)

from labelm import limits
from labelm.config import Config
from labelm.config.sweeps import parse_axes
from labelm.studies.scan_plan import ScanPlan, plan_scan


def seconds(plan: ScanPlan) -> tuple[float, float]:
    """Returns the CPU time of the scan's points, and that of its baselines."""
    clock = [time.process_time()]
    run_scan(plan, lambda *_: clock.append(time.process_time()), jobs=1)
    return clock[-1] - clock[0], time.process_time() - clock[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["iris", "wine", "banknote", "nlc"], default="iris")
    parser.add_argument("--banknote", type=Path, help="a copy of the banknote file; default: the download")
    parser.add_argument("--points", type=int, default=6, help="on each of the two axes")
    arguments = parser.parse_args()
    task = {"dataset": arguments.task, "file": arguments.banknote if arguments.task == "banknote" else None}
    count = arguments.points
    axes = parse_axes([f"model.m1=1:12:{count}", f"model.m2=0:4:{count}"], limits.SCAN_POINTS)

    print(f"{arguments.task} (SIMULATED), {count} x {count} points, 100 repartitions")
    for ridge in (1e-6, "auto"):
        plan = plan_scan(Config.model_validate({"task": task, "training": {"ridge": ridge}}), axes)
        points_s, baselines_s = seconds(plan)
        point_ms = 1000 * points_s / plan.points
        print(f"ridge {ridge}: {point_ms:.1f} ms a point, and {baselines_s:.1f} s for the baselines")


if __name__ == "__main__":
    main()
