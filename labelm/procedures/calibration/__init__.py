"""Measuring the bench with its own filters and photodiodes."""

from labelm.procedures.calibration.bench_file import write_bench_file
from labelm.procedures.calibration.procedure import calibration

__all__ = ["calibration", "write_bench_file"]
