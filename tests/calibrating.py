"""Short ways to calibrate a bench, for the tests."""

from pathlib import Path

from lab import opened, run
from labelm.config import load_bench
from labelm.lifecycle import plan_calibration
from labelm.procedures.calibration import write_bench_file


def calibrate(settings, folder, observer=None):
    return run(plan_calibration(load_bench(None, settings), Path("b.yaml")), folder, observer)


def written(summary, folder):
    write_bench_file(opened(summary), folder / "b.yaml")
    return load_bench(folder / "b.yaml").bench
