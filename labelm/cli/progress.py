"""The bar of progress of the commands that only compute."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from labelm.cli.terminal import plain, say, stderr

_LINE_EVERY_S = 5


@contextmanager
def showing_progress(title: str, things: str) -> Iterator[Callable[[int, int], None]]:
    """Gives the function that shows progress: a bar on a terminal, and a line now and then elsewhere."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    bar = Progress(*columns, TimeRemainingColumn(), console=stderr, transient=True, redirect_stdout=False)
    task = bar.add_task(f"{plain(title)} (SIMULATED)", total=None)
    next_line_s = time.monotonic() + 1

    def show(done: int, total: int) -> None:
        nonlocal next_line_s
        bar.update(task, completed=done, total=total)
        if not stderr.is_terminal and time.monotonic() > next_line_s:
            next_line_s = time.monotonic() + _LINE_EVERY_S
            say(f"{title} (SIMULATED): {done} of {total} {things}", to=stderr)

    with bar if stderr.is_terminal else nullcontext():
        yield show
