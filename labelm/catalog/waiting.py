"""The entries of runs that wait in a stored queue."""

from collections.abc import Callable, Iterator
from pathlib import Path

from labelm.catalog.entry import QUEUE_STOPPED, STOPPED, Entry, new_entry
from labelm.lifecycle.resume_command import resume_command
from labelm.lifecycle.stored_queue import StoredQueue, queues_in
from labelm.safety.locks import is_being_written


def with_waiting(entries: list[Entry], folders: list[Path], may_read: Callable[[Path], bool]) -> list[Entry]:
    """Returns the entries, and then the waiting runs. The session before those gets their resume command."""
    sessions = {entry["session"]: entry for entry in entries}
    queues = [queue for folder in folders for queue in queues_in(folder) if may_read(queue.path)]
    waiting = [entry for queue in queues for entry in _waiting(queue, sessions)]
    for entry in waiting:
        before = sessions.get(entry["behind"])
        if entry["resume"] and before and before["resume"]:
            sessions[entry["behind"]] = before | {"resume": entry["resume"]}
    return [*sessions.values(), *waiting]


def _waiting(queue: StoredQueue, sessions: dict[str, Entry]) -> Iterator[Entry]:
    latest = queue.latest
    behind = queue.session_of(latest) if latest else None
    stop: Entry = {}
    # To ask holds a free lock for a moment, so a queue that is about to be resumed is not asked.
    if sessions.get(str(behind), {}).get("state") in STOPPED or not is_being_written(queue.path):
        path = str((behind or queue.path).absolute())
        stop["resume"] = resume_command(path, None, queue, from_any_folder=True)
        stop["stop_reason"] = f"{QUEUE_STOPPED} {queue.stop_reason}".strip()
    for number in queue.waiting:
        run = queue.heading.runs[number]
        yield new_entry(
            None,
            name=run.name,
            state="waiting",
            has_plan=True,
            simulated=run.simulated,
            planned_settles=run.settles,
            seconds_left=run.bench_seconds,
            behind=behind and str(behind),
            queue=str(queue.path),
            **stop,
        )
