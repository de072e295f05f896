"""A session's life: run, resume, replay."""

from labelm.running.planning import plan_files, plan_new_rows
from labelm.running.replay import replay
from labelm.running.sitting import (
    Job,
    UnfinishedError,
    refuse_unless_new,
    refuse_unwritable,
    resume,
    run_queue,
)
from labelm.running.summary import Summary, outline

__all__ = [
    "Job",
    "Summary",
    "UnfinishedError",
    "outline",
    "plan_files",
    "plan_new_rows",
    "refuse_unless_new",
    "refuse_unwritable",
    "replay",
    "resume",
    "run_queue",
]
