"""The training rules on the default twins, through whole dry runs. Every figure is SIMULATED.

python benchmarks/rules.py [--banknote FILE] [--rule RULE ...] [--task TASK ...]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from common import Summary

from labelm.acquisition import Observer
from labelm.config import Config, override
from labelm.lifecycle import plan_experiment, run_queue
from labelm.tables import load_task

TARGETS = {"iris": 0.97, "wine": 0.975, "banknote": 0.996, "nlc": 0.0007}
NLC = {"task.rows": 20_000, "task.snr_db": 24, "encoding.repeat": 3}


def dry_run(settings: dict[str, object]) -> Summary:
    config = override(Config.model_validate({"task": {"dataset": "iris"}}), settings)
    summaries = []
    with TemporaryDirectory() as folder:
        plan = plan_experiment(config, load_task(config.task, config.seed))
        run_queue([plan], Path(folder), Observer(), summaries.append, dry_run=True)
    return summaries[0].as_json()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--banknote", type=Path, help="a copy of the banknote file; default: the download")
    parser.add_argument("--task", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--rule", nargs="+", default=["ridge", "lda", "logistic", "auto"])
    parser.add_argument("--optical", type=int, default=100, help="repartitions read in light; NLC: a tenth")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    print(f"SIMULATED, seed {arguments.seed}. Accuracy; for nlc, symbol error rate. Targets are for auto.")
    print(f"{'task':9} {'rule':9} {'digital':>8} {'optical':>8} {'linear':>8} {'svm':>8} {'seconds':>8}")
    for task in arguments.task:
        settings: dict[str, object] = {"task.dataset": task, "seed": arguments.seed}
        settings["readout.optical_repartitions"] = arguments.optical
        if task == "nlc":
            settings |= NLC | {"readout.optical_repartitions": max(arguments.optical // 10, 1)}
        if task == "banknote":
            settings["task.file"] = arguments.banknote
        for rule in ["auto"] if task == "nlc" else arguments.rule:
            start_s = time.perf_counter()
            summary = dry_run(settings | {"training.rule": rule})
            scores = {mode: result["mean"] for mode, result in summary["results"].items()}
            rivals = summary["baselines"]["linear"], summary["baselines"]["svm"]
            figures = " ".join(f"{v:8.5f}" for v in (*scores.values(), *rivals))
            line = f"{task:9} {rule:9} {figures} {time.perf_counter() - start_s:8.1f}"
            if rule == "auto":
                sign = -1 if task == "nlc" else 1
                met = {mode: sign * (score - TARGETS[task]) >= 0 for mode, score in scores.items()}
                verdicts = (f"{mode} {'met' if is_met else 'MISSED'}" for mode, is_met in met.items())
                line += f"  target {TARGETS[task]}: {', '.join(verdicts)}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
