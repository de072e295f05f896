"""The entries of runs that wait in a stored queue."""

from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path

from labelm.catalog.entry import STOPPED, Entry, new_entry
from labelm.lifecycle.stored_queue import waiting_in
from labelm.safety.locks import is_being_written
from labelm.wording import command_line


def with_waiting(entries: list[Entry], folders: list[Path], may_read: Callable[[Path], bool]) -> list[Entry]:
    """They come last. The command that resumes the session before them also starts them."""
    sessions = {entry["session"]: entry for entry in entries}
    waiting = [entry for folder in folders for entry in _waiting(folder, sessions, may_read)]
    for entry in waiting:
        if entry["resume"] and (before := sessions.get(entry["behind"])) and before["resume"]:
            sessions[entry["behind"]] = before | {"resume": entry["resume"]}
    return [*sessions.values(), *waiting]


def _waiting(folder: Path, sessions: dict[str, Entry], may_read: Callable[[Path], bool]) -> Iterator[Entry]:
    for (queue, behind), runs in groupby(waiting_in(folder), lambda run: (run.queue, run.behind)):
        if not may_read(queue):
            continue
        # To ask holds a free lock for a moment, so a queue that is about to be resumed is not asked.
        has_stopped = sessions.get(str(behind), {}).get("state") in STOPPED or not is_being_written(queue)
        command = command_line("labelm", "resume", str((behind or queue).absolute()), "--queue")
        for run in runs:
            yield new_entry(
                None,
                name=run.name,
                state="waiting",
                has_plan=True,
                simulated=run.simulated,
                planned_settles=run.settles,
                seconds_left=run.bench_seconds,
                behind=behind and str(behind),
                queue=str(queue),
                stop_reason="Its queue has stopped." if has_stopped else None,
                resume=command if has_stopped else None,
            )
