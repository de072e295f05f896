"""What the commands that only compute share: their folder, and their bar of progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from labelm.cli.terminal import plain, say, stderr
from labelm.errors import InputError

_LINE_EVERY_S = 5


@contextmanager
def writing_in(out: Path) -> Iterator[None]:
    """Refuses a folder that cannot be written. The first write comes before the work, so none is lost."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"--out: cannot write in the folder {out} ({error.strerror}). Name another."
        ) from error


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
