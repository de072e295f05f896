"""Printing. Users' text is never taken for markup or control codes.

All of it goes through one thread, so that a terminal that is closed, or stalled by Ctrl-S, holds up no run.
"""

import errno
import json
import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from labelm.errors import LabelmError
from labelm.safety.worker import Worker, finish_within

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True  # Rich would exit


stdout = _Console(markup=False, highlight=False, emoji=False)
stderr = _Console(markup=False, highlight=False, emoji=False, stderr=True)
_printer = Worker()
_unwritten: list[OSError] = []


def plain(text: str, style: str = "") -> Text:
    """Returns the text with each control code written out as its escape."""
    return Text(_CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], text), style)


def say(what: RenderableType = "", style: str = "", *, to: Console = stdout) -> None:
    """Prints. Text is left for the terminal to wrap, so that a path or a command can be copied whole."""
    shown = plain(what, style) if isinstance(what, str) else what
    later(partial(to.print, shown, soft_wrap=isinstance(shown, Text)), vital=to is stdout)


def warn(text: str) -> None:
    """Prints a warning on standard error."""
    say(text, "yellow", to=stderr)


def complain(text: str) -> None:
    """Prints a failure on standard error."""
    say(text, "bold red", to=stderr)


def say_json(value: object) -> None:
    """Prints a value as one line of JSON."""
    later(partial(print, json.dumps(value, allow_nan=False), flush=True), vital=True)


def later(show: Callable[[], object], *, vital: bool = False) -> None:
    """Calls `show` in the printing thread.

    Nobody misses what a closed terminal or pipe does not show. But a file of results must be whole,
    so a full disk is reported by `flush` if the output is `vital`.
    """

    def attempt() -> None:
        try:
            show()
        except OSError as error:
            if vital and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                _unwritten.append(error)

    _printer.submit(attempt)


def redraw(live: Live, view: RenderableType) -> None:
    """Shows a new frame, unless a stalled terminal has not yet taken the last one."""

    def draw() -> None:
        live.start()
        live.update(view, refresh=True)

    if _printer.is_free:
        later(draw)


def flush(within_s: float = math.inf) -> bool:
    """Waits for the printing, and returns whether all was printed within this time."""
    last_call = _printer.submit(lambda: None)  # it ends after all that was submitted before
    is_done = finish_within([last_call], within_s)
    if _unwritten:
        reason = _unwritten[0].strerror
        _unwritten.clear()
        raise LabelmError(f"The output cannot be written ({reason}). Make room for it.")
    return is_done


def nearby(path: Path | str) -> str:
    """Returns the path from the working folder if it lies inside it, and otherwise as it is."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)
