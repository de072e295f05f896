"""A session's life: plan, run, resume, replay."""

from labelm.lifecycle.analyse import analyse
from labelm.lifecycle.planning import (
    Plan,
    describe,
    plan_calibration,
    plan_config,
    plan_experiment,
    plan_files,
    plan_new_rows,
)
from labelm.lifecycle.queue import run_queue
from labelm.lifecycle.replay import replay, replay_over
from labelm.lifecycle.resume import resume
from labelm.lifecycle.resume_queue import resume_queue
from labelm.lifecycle.sitting import UnfinishedError
from labelm.lifecycle.summary import outline

__all__ = [
    "Plan",
    "UnfinishedError",
    "analyse",
    "describe",
    "outline",
    "plan_calibration",
    "plan_config",
    "plan_experiment",
    "plan_files",
    "plan_new_rows",
    "replay",
    "replay_over",
    "resume",
    "resume_queue",
    "run_queue",
]
