"""What the benchmarks share. Every figure that they print is simulated or emulated."""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from labelm.acquisition import Observer
from labelm.config.model import ModelConfig
from labelm.lifecycle import Plan, plan_files, run_queue
from labelm.studies import Progress
from labelm.studies.scan import empty_scan, fill_scan
from labelm.studies.scan_file import Scan
from labelm.studies.scan_plan import ScanPlan

CONFIGS = Path(__file__).parents[1] / "configs"
TASKS = ("iris", "wine", "banknote", "nlc")
Summary = dict[str, Any]
"""What `--json` prints for a session."""


def arguments(description: str | None, **defaults: int | str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--banknote", type=Path, help="the Banknote file; default: the cached download")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def plan(task: str, settings: Mapping[str, object], banknote: Path | None = None) -> Plan:
    file = {"task.file": str(banknote)} if task == "banknote" and banknote else {}
    return plan_files([CONFIGS / f"{task}.yaml"], {**settings, **file})[0]


def first_day(seed: int) -> dict[str, object]:
    """Returns the settings for the default twins, and a belief about them that is as wrong as a first day's.

    The depths are believed 5 to 20 % off, the filters' widths 10 to 30 %, θ anything, and ε zero.
    """
    rng = np.random.default_rng([seed, *b"first day"])
    truth = ModelConfig()
    settings: dict[str, object] = {
        "twin.theta_rad": truth.theta_rad,
        "model.theta_rad": rng.uniform(-np.pi, np.pi),
        "twin.epsilon": truth.epsilon,
        "model.epsilon": 0.0,
    }
    for key, true_value, least, most in (
        ("m1", truth.m1, 0.05, 0.2),
        ("m2", truth.m2, 0.05, 0.2),
        ("input_filter.width_ghz", truth.input_filter.width_ghz, 0.1, 0.3),
        ("readout_filter.width_ghz", truth.readout_filter.width_ghz, 0.1, 0.3),
    ):
        error = float(rng.choice([-1, 1]) * rng.uniform(least, most))
        settings[f"twin.{key}"] = true_value
        settings[f"model.{key}"] = true_value * (1 + error)
    return settings


def run(job: Plan, folder: Path | None = None) -> Summary:
    summaries = []
    with tempfile.TemporaryDirectory() as scratch:
        run_queue([job], folder or Path(scratch), Observer(), summaries.append)
    return summaries[0].as_json()


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_scan(plan: ScanPlan, progress: Progress | None = None, *, jobs: int = -1) -> Scan:
    """A whole scan, in memory. `jobs` is joblib's: −1 for all cores."""
    scan = empty_scan(plan)
    fill_scan(plan, scan, None, progress, jobs=jobs)
    return scan
