"""Calibrate SIMULATED benches with hidden parameters, and print the errors and how well they are stated.

--where twins takes labelm's own twins, which share their physics with the fit. --where others takes the first
of the benches in benches.py, in an ordinary room. The truth is then the mean while the RF was on.
--where emulator times the steps of a short run after a calibration, through the real drivers. An upload takes
0.66 s, and the light is steady 50 ms later. That takes about 12 minutes a bench, so give --benches 1.
"""

import math
import tempfile
from pathlib import Path

import numpy as np
from benches import BENCHES
from common import arguments, plan, run
from other_bench import NO_FAULT, using

from labelm.config import load_bench
from labelm.emulator import Emulator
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


def in_standard_errors(summary: dict, truth: dict[str, float]) -> dict[str, float]:
    apart = {name: summary["model"][name] - truth[name] for name in ("m1", "m2", "epsilon", "theta_rad")}
    apart["theta_rad"] = math.remainder(apart["theta_rad"], math.tau)
    return {
        "m1, %": 100 * apart["m1"] / truth["m1"],
        "m2, %": 100 * apart["m2"] / truth["m2"],
        "epsilon": apart["epsilon"],
        **{
            f"{name}, in standard errors": each / summary["uncertainty"][name] for name, each in apart.items()
        },
        "settles, besides the settle time's": summary["settles"] - summary["settle_time_settles"],
        "settles for the settle time": summary["settle_time_settles"],
        "refused": bool(summary["refusal"]),
    }


def on_another_bench(number: int, folder: Path) -> dict[str, float]:
    parts = list(BENCHES.values())[number]
    drifts = []

    def watch(bench):
        if bench.rf.on:
            drift = bench.room.drift(bench.clock.now_s(), rf_on=True)
            drifts.append((drift.pm1_db, drift.pm2_db, drift.theta_rad))
        return NO_FAULT

    with using(parts, number, watch):
        summary = run(plan_calibration(load_bench(None, parts.told | {"seed": number}), Path()), folder)
    pm1_db, pm2_db, theta_rad = np.mean(drifts, axis=0)
    truth = {
        "m1": parts.m1 * 10 ** (pm1_db / 20),
        "m2": parts.m2 * 10 ** (pm2_db / 20),
        "epsilon": parts.epsilon,
        "theta_rad": (parts.theta_rad + theta_rad) * (-1 if parts.reversed_phase else 1),
    }
    has_effect = {
        name: getattr(parts, name) > 0 for name in ("amplifier_saturation", "broadband", "weak_axis")
    }
    return in_standard_errors(summary, truth) | {
        "the laser, GHz": 1000 * (summary["laser_thz"] - parts.laser_thz)
        - (parts.laser_offset_ghz + parts.input_offset_ghz),
        "misfit, %": 100 * summary["misfit"],
        "effects named that are not there": sum(
            name in summary["effects"] and not is_there for name, is_there in has_effect.items()
        ),
        "effects missed": sum(
            name not in summary["effects"] and is_there for name, is_there in has_effect.items()
        ),
    }


def on_twins(seed: int, folder: Path) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    truth = {name: rng.uniform(*span) for name, span in RANGES.items()}
    hidden = {f"model.{name}": value for name, value in truth.items()} | {"model.ripple_seed": 1000 + seed}
    summary = run(plan_calibration(load_bench(None, hidden), Path()), folder)
    write_bench_file(Session.read(Path(summary["session"])), folder / "bench.yaml")
    model = summary["model"]
    laser_miss_ghz = 193_414.5 + truth["laser_offset_ghz"] - 1000 * summary["laser_thz"]
    aligned = hidden | {"laser_thz": summary["laser_thz"], "model.laser_offset_ghz": laser_miss_ghz}
    aligned["readout_filter.offset_ghz"] = model["readout_filter"]["offset_ghz"]
    quick = {"readout.modes": "digital", "training.repartitions": 1, "task.rows": 40}
    true, twin = (
        Session.read(Path(run(plan("iris", quick | bench), folder)["session"])).contents["hidden/power"]
        for bench in (aligned, {"bench": str(folder / "bench.yaml"), "twin": {}})
    )
    return in_standard_errors(summary, truth) | {
        "the laser, GHz": laser_miss_ghz,
        "Iris's hidden layer, %": 100 * np.linalg.norm(twin - true) / np.linalg.norm(true),
    }


def on_the_emulator(seed: int, folder: Path) -> dict[str, float]:
    quick = {f"twin.{role}.settle_ms": 50 for role in ("input_filter", "readout_filter")}
    with Emulator(load_bench(None, quick).bench, upload_s=0.66, timeout_s=5, seed=seed) as emulator:
        summary = run(plan_calibration(load_bench(None, {"bench": emulator.bench}), Path()), folder)
        write_bench_file(Session.read(Path(summary["session"])), folder / "bench.yaml")
        while_calibrating = emulator.counts()["early_reads"]
        short = {"bench": str(folder / "bench.yaml"), "readout.modes": "digital", "task.rows": 10}
        steps = Session.read(Path(run(plan("iris", short), folder)["session"])).log.steps
        early_reads = emulator.counts()["early_reads"] - while_calibrating
    return {
        "settle_ms": max(each["proposed_ms"] for each in summary["settle"].values()),
        "a row's step, s": float(np.diff(steps["time_s"])[steps["phase"][1:] == b"hidden"].mean()),
        "early reads": early_reads,
    }


options = arguments(__doc__, benches=20, where="twins")
errors = {"twins": on_twins, "others": on_another_bench, "emulator": on_the_emulator}[options.where]
found = []
for seed in range(options.benches):
    with tempfile.TemporaryDirectory() as scratch:
        found.append(errors(seed, Path(scratch)))
print(f"The worst, and the r.m.s., of {options.benches} simulated benches:")
for name in found[0]:
    values = np.array([each[name] for each in found], float)
    print(f"  {name}: {np.abs(values).max():.3g}, {np.sqrt(np.mean(values**2)):.3g}")
