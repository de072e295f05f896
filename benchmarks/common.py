"""What the benchmarks share. Every figure that they print is simulated or emulated."""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path

from labelm.acquisition import Observer
from labelm.lifecycle import Plan, Summary, plan_files, run_queue

CONFIGS = Path(__file__).parents[1] / "configs"
TASKS = ("iris", "wine", "banknote", "nlc")


def arguments(description: str | None, **defaults: int | str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--banknote", type=Path, help="the Banknote file; default: the cached download")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def plan(task: str, settings: Mapping[str, object], banknote: Path | None = None) -> Plan:
    file = {"task.file": str(banknote)} if task == "banknote" and banknote else {}
    return plan_files([CONFIGS / f"{task}.yaml"], {**settings, **file})[0]


def run(job: Plan, folder: Path | None = None) -> Summary:
    summaries: list[Summary] = []
    with tempfile.TemporaryDirectory() as scratch:
        run_queue([job], folder or Path(scratch), Observer(), summaries.append)
    return summaries[0]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
