"""A session's life: run, resume, replay."""

from labelm.running.planning import plan_files
from labelm.running.replay import replay
from labelm.running.sitting import Job, UnfinishedError, resume, run_queue
from labelm.running.summary import Summary, outline

__all__ = ["Job", "Summary", "UnfinishedError", "outline", "plan_files", "replay", "resume", "run_queue"]
