"""The commands, and how each way of failing becomes one message and an exit status."""

import atexit
import gc
import glob
import io
import math
import os
import sys
from importlib import import_module, metadata
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from labelm.cli.terminal import complain, flush
from labelm.errors import INTERRUPTED, LabelmError
from labelm.safety.interrupts import is_stopping, stop_on_signals, until_stopped

_LAST_WORDS_S = 3  # how long a stalled terminal may delay the end, after a request to stop
# Python looks for garbage after every 700 new objects. Imports and a log make millions, and keep them.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
atexit.register(gc.freeze)  # or Python takes its libraries apart at the end, for a fifth of a short command

COMMANDS = {
    "init": "Write the example configs.",
    "manual": "Read the manual. It needs no internet.",
    "plan": "Check a config, and show its steps and bench time.",
    "run": "Run experiments, each into a new session file.",
    "resume": "Finish an interrupted session, in the same file.",
    "replay": "Run a session again from its recorded readings.",
    "analyse": "Score a hidden layer that was recorded with other software.",
    "scan": "Score a grid of settings on the ideal model.",
    "study": "Redraw the paper's simulation study on the ideal model.",
    "tune": "Find the best settings for this bench, in a simulation of it.",
    "predict": "Apply a session's trained weights to new rows.",
    "report": "Make a self-contained HTML page of results.",
    "export": "Write a session's tables as CSV, and filters as .wsp files.",
    "list": "Show a folder's sessions and scans, and the runs that wait.",
    "serve": "Show a folder's sessions in a browser, live.",
    "check": "Connect, identify, and prove with light that the bench works.",
    "monitor": "Show live readings, for aligning the bench.",
    "calibrate": "Measure the bench, and write a new bench file.",
    "emulate": "Serve a simulated bench, over the instruments' own protocols.",
}
"""Each command's line in `labelm --help`. The command is the function `command` of labelm/cli/NAME.py."""


class _Commands(TyperGroup):
    """Lists every command, but imports only the one that is called, so that `labelm --help` is quick."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, line in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=line))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, listed, rest = super().resolve_command(ctx, args)
        if listed is None:  # a shell is completing a misspelt command
            return name, None, rest
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name)(import_module(f"labelm.cli.{name}").command)
        return name, typer.main.get_command(alone), rest


app = typer.Typer(cls=_Commands, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"labelm {metadata.version('labelm')}")
        raise typer.Exit


@app.callback()
def _labelm(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Run a photonic extreme learning machine on an optics bench, or on a simulation of it.

    Start with: labelm init, then labelm run iris.yaml. For more: labelm manual
    """


def main(arguments: list[str] | None = None) -> None:
    """Runs the command that `arguments` or the command line names, and exits with its status."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected, on Windows, it would have no Greek letters
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = _expanded(sys.argv[1:]) if arguments is None else arguments
    with until_stopped(), stop_on_signals():
        try:
            app(words, prog_name="labelm")
        except (LabelmError, OSError) as error:
            _complain(error)
        finally:
            _finish_printing()
    _finish_printing(is_stopped=True)
    sys.exit(INTERRUPTED)


def _complain(error: Exception) -> NoReturn:
    complain(str(error))
    sys.exit(error.exit_status if isinstance(error, LabelmError) else 1)


def _finish_printing(*, is_stopped: bool = False) -> None:
    """Wait for the terminal, now that the bench is safe, but not for long after a request to stop."""
    try:
        if not flush(_LAST_WORDS_S if is_stopped or is_stopping() else math.inf):
            os._exit(INTERRUPTED)  # Python would wait for the terminal too
    except LabelmError as error:
        try:
            _complain(error)
        finally:
            _finish_printing()


def _expanded(words: list[str]) -> list[str]:
    """Windows' shells leave * and ? to the program. Unlike typer, this takes brackets as part of a name."""
    if sys.platform != "win32":
        return words
    expanded = []
    for word in map(os.path.expanduser, words):
        matches = []
        if "*" in word or "?" in word:
            matches = sorted(glob.glob(word.replace("[", "[[]")))  # noqa: PTH207 (the pattern may be absolute)
        expanded += matches or [word]
    return expanded
