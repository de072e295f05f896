"""The commands, and how each way of failing becomes one message and an exit status."""

import gc
import glob
import io
import math
import os
import sys
from typing import Annotated, NoReturn

import typer

from labelm.cli import (
    bench,
    calibrate,
    emulate,
    examples,
    look,
    manual,
    plan,
    predict,
    run,
    scan,
    serve,
    study,
    tune,
)
from labelm.errors import INTERRUPTED, LabelmError
from labelm.safety.interrupts import is_stopping, stop_on_signals, until_stopped

_LAST_WORDS_S = 3  # how long a stalled terminal may delay the end, after a request to stop
# Python looks for garbage after every 700 new objects. Imports and a log make millions, and keep them.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(examples.init)
app.command()(manual.manual)
app.command()(plan.plan)
app.command()(run.run)
app.command()(run.resume)
app.command()(run.replay)
app.command()(scan.scan)
app.command()(study.study)
app.command()(tune.tune)
app.command()(predict.predict)
app.command()(look.report)
app.command()(look.export)
app.command("list")(look.list_files)
app.command()(serve.serve)
app.command()(bench.check)
app.command()(bench.monitor)
app.command()(calibrate.calibrate)
app.command()(emulate.emulate)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"labelm {version('labelm')}")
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
    from labelm.cli.terminal import complain

    complain(str(error))
    sys.exit(error.exit_status if isinstance(error, LabelmError) else 1)


def _finish_printing(*, is_stopped: bool = False) -> None:
    """Wait for the terminal, now that the bench is safe, but not for long after a request to stop."""
    if "labelm.cli.terminal" not in sys.modules:
        return
    from labelm.cli.terminal import flush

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
