"""Printing. Users' text is never taken for markup or control codes, and a closed terminal stops no run."""

import errno
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.text import Text

from labelm.errors import LabelmError

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True  # Rich would exit


stdout = _Console(markup=False, highlight=False, emoji=False)
stderr = _Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], text), style)


def say(what: RenderableType = "", style: str = "", *, to: Console = stdout) -> None:
    """Text is left for the terminal to wrap, so that a path or a command can be copied whole."""
    with _printing(vital=to is stdout):
        to.print(
            plain(what, style) if isinstance(what, str) else what, soft_wrap=isinstance(what, str | Text)
        )


def warn(text: str) -> None:
    say(text, "yellow", to=stderr)


def complain(text: str) -> None:
    say(text, "bold red", to=stderr)


def say_json(value: object) -> None:
    with _printing(vital=True):
        print(json.dumps(value, allow_nan=False), flush=True)


@contextmanager
def _printing(*, vital: bool) -> Iterator[None]:
    """Nobody misses what a closed terminal or pipe does not show. But a file of results must be whole."""
    try:
        yield
    except OSError as error:
        if vital and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise LabelmError(
                f"The output cannot be written ({error.strerror}). Make room for it."
            ) from error
