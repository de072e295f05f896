"""Calibrate twins with random hidden parameters, and print the worst errors."""

import math
import tempfile
from pathlib import Path

import numpy as np
from common import arguments, plan, run

from labelm.config import load_bench
from labelm.lifecycle import plan_calibration
from labelm.procedures.calibration import write_bench_file
from labelm.session import Session

RANGES = {
    "m1": (4, 10),
    "m2": (1, 3),
    "epsilon": (0, 0.1),
    "phi_rad": (-np.pi, np.pi),
    "theta_rad": (-np.pi, np.pi),
    "laser_offset_ghz": (-100, 100),
    "readout_filter.offset_ghz": (-2.5, 2.5),
    "input_filter.attenuation_error": (-0.05, 0.05),
    "readout_filter.attenuation_error": (-0.05, 0.05),
}


def errors(seed: int, folder: Path) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    truth = {name: rng.uniform(*span) for name, span in RANGES.items()}
    hidden = {f"model.{name}": value for name, value in truth.items()} | {"model.ripple_seed": 1000 + seed}
    summary = run(plan_calibration(load_bench(None, hidden), Path()), folder)
    write_bench_file(Session.read(Path(summary["session"])), summary, folder / "bench.yaml")
    model = summary["model"]
    laser_miss_ghz = 193_414.5 + truth["laser_offset_ghz"] - 1000 * summary["laser_thz"]
    aligned = hidden | {"laser_thz": summary["laser_thz"], "model.laser_offset_ghz": laser_miss_ghz}
    aligned["readout_filter.offset_ghz"] = model["readout_filter"]["offset_ghz"]
    quick = {"readout.modes": "digital", "training.repartitions": 1, "task.rows": 40}
    true, twin = (
        Session.read(Path(run(plan("iris", quick | bench), folder)["session"])).contents["hidden/power"]
        for bench in (aligned, {"bench": str(folder / "bench.yaml"), "twin": {}})
    )
    return {
        "laser, GHz": laser_miss_ghz,
        "m1, %": 100 * (model["m1"] / truth["m1"] - 1),
        "m2, %": 100 * (model["m2"] / truth["m2"] - 1),
        **{
            f"{name}, in standard errors": (model[name] - truth[name]) / summary["uncertainty"][name]
            for name in ("m1", "m2", "epsilon")
        },
        "theta, in standard errors": math.remainder(model["theta_rad"] - truth["theta_rad"], math.tau)
        / summary["uncertainty"]["theta_rad"],
        "epsilon": model["epsilon"] - truth["epsilon"],
        "Iris's hidden layer, %": 100 * np.linalg.norm(twin - true) / np.linalg.norm(true),
        "settles, besides the settle time's": summary["settles"] - summary["settle_time_settles"],
        "settles for the settle time": summary["settle_time_settles"],
        "refused": bool(summary["refusal"]),
    }


options = arguments(__doc__, benches=20)
found = []
for seed in range(options.benches):
    with tempfile.TemporaryDirectory() as scratch:
        found.append(errors(seed, Path(scratch)))
print(f"The worst, and the r.m.s., of {options.benches} simulated benches:")
for name in found[0]:
    values = np.array([each[name] for each in found], float)
    print(f"  {name}: {np.abs(values).max():.3g}, {np.sqrt(np.mean(values**2)):.3g}")
