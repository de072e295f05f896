"""A run that was planned earlier keeps the RF limit that its bench file states now."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from labelm.config import BenchConfig, addresses
from labelm.config.loading import stated_limit_dbm
from labelm.errors import InputError
from labelm.lifecycle.trust import files_in_working_folder, instruments_stated_in, is_near

LIMIT = "bench.rf.max_power_dbm"


def within_limit_now(bench: BenchConfig, warn: Callable[[str], None], *, on_twins: bool) -> BenchConfig:
    """Returns the bench with its file's limit, if that is lower. A limit is never raised."""
    files = _limiting_files(bench, on_twins)
    if bench.origin.file and not files and bench.is_real and not on_twins:
        warn(f"{bench.origin.file} is gone, so rf.max_power_dbm stays {bench.rf.max_power_dbm:g}.")
    for file in files:
        limit_dbm = stated_limit_dbm(file)
        if limit_dbm is None or limit_dbm in bench.origin.seen_limits_dbm:
            continue
        if bench.rf.power_dbm > limit_dbm:
            raise InputError(
                f"{file}: rf.max_power_dbm is now {limit_dbm:g}, below this run's rf.power_dbm "
                f"({bench.rf.power_dbm:g}). Nothing was sent for it. Start a new run at a lower level."
            )
        if bench.rf.max_power_dbm is None or limit_dbm < bench.rf.max_power_dbm:
            warn(f"{file}: rf.max_power_dbm is now {limit_dbm:g}, and this run keeps to that.")
            bench = bench.model_copy(update={"rf": bench.rf.model_copy(update={"max_power_dbm": limit_dbm})})
    return bench


def overruling_its_file(bench: BenchConfig) -> BenchConfig:
    """Returns the bench with a limit that the user has just given. It holds until the file changes."""
    limits_dbm = [stated_limit_dbm(file) for file in _limiting_files(bench, on_twins=not bench.is_real)]
    return bench.with_origin(replace(bench.origin, seen_limits_dbm=(None, *limits_dbm)))


def _limiting_files(bench: BenchConfig, on_twins: bool) -> list[Path]:
    """Returns the bench's own file, and the working folder's for that generator unless it is one of them.

    A session's file may be gone, or a colleague's. It may also name none.
    """
    file = bench.origin.file
    files = []
    if file and (is_near(file) or not on_twins) and os.path.isfile(file):  # noqa: PTH113 (never raises)
        files.append(file)
    is_just_given = bool(bench.origin.seen_limits_dbm)
    if on_twins or is_just_given or any(map(is_near, files)):
        return files
    nearby = instruments_stated_in(files_in_working_folder())
    return files + [path for path, stated in nearby if addresses(stated, "rf") & addresses(bench, "rf")]
