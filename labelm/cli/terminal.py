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
    return Text(_CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], text), style)


def say(what: RenderableType = "", style: str = "", *, to: Console = stdout) -> None:
    """Text is left for the terminal to wrap, so that a path or a command can be copied whole."""
    shown = plain(what, style) if isinstance(what, str) else what
    later(partial(to.print, shown, soft_wrap=isinstance(shown, Text)), vital=to is stdout)


def warn(text: str) -> None:
    say(text, "yellow", to=stderr)


def complain(text: str) -> None:
    say(text, "bold red", to=stderr)


def say_json(value: object) -> None:
    later(partial(print, json.dumps(value, allow_nan=False), flush=True), vital=True)


def later(show: Callable[[], object], *, vital: bool = False) -> None:
    """Nobody misses what a closed terminal or pipe does not show. But a file of results must be whole."""

    def attempt() -> None:
        try:
            show()
        except OSError as error:
            if vital and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
                _unwritten.append(error)

    _printer.submit(attempt)


def redraw(live: Live, view: RenderableType) -> None:
    """Frames that a stalled terminal has not yet taken are dropped."""

    def draw() -> None:
        live.start()
        live.update(view, refresh=True)

    if _printer.is_free:
        later(draw)


def flush(within_s: float = math.inf) -> bool:
    """Whether all has been printed by then."""
    is_done = finish_within([_printer.submit(int)], within_s)
    if _unwritten:
        reason = _unwritten[0].strerror
        _unwritten.clear()
        raise LabelmError(f"The output cannot be written ({reason}). Make room for it.")
    return is_done


def nearby(path: Path | str) -> str:
    """From the working directory, where the path lies inside it."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):
        return str(path)
