"""The command that finishes a stopped session or queue, for the terminal, the list and the page alike."""

from contextlib import suppress

from labelm.config import Config
from labelm.config.code import analysis_code
from labelm.errors import InputError
from labelm.lifecycle.stored_queue import StoredQueue
from labelm.lifecycle.trust import far_code
from labelm.wording import command_line


def resume_command(
    path: str, config: Config | None, queue: StoredQueue | None, *, from_any_folder: bool
) -> str:
    """Returns the command for a session or a queue's file. It includes the runs that wait.

    `resume` runs code from outside the working folder only if the command names it.
    """
    words = ["labelm", "resume", path]
    configs = [config] if config else []
    if queue and queue.waiting:
        words.append("--queue")
        over = {mark.run for mark in queue.marks.values() if mark.is_over}
        with suppress(InputError):  # the command itself will say what is wrong with the file
            configs += [each.config for run, each in enumerate(queue.recipes) if run not in over]
    code_in = analysis_code if from_any_folder else far_code
    settings = [f"{key}={name}" for each in configs for key, name in code_in(each).items()]
    for setting in dict.fromkeys(settings):
        words += ["--set", setting]
    return command_line(*words)
