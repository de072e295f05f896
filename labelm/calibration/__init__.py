"""Measuring the bench with its own filters and photodiodes."""

from labelm.calibration.bench_file import write_bench_file
from labelm.calibration.procedure import CalibrationPlan, run_calibration

__all__ = ["CalibrationPlan", "run_calibration", "write_bench_file"]
