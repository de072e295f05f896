"""The commands, and how each way of failing becomes one message and an exit status."""

import io
import sys
from typing import Annotated

import typer

from labelm.cli import bench, calibrate, emulate, examples, look, plan, predict, run, scan, study, tune
from labelm.errors import LabelmError
from labelm.interrupts import stop_on_signals

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(examples.init)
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
    """Run a photonic extreme learning machine on an optics bench, or on its simulated twin.

    Start with: labelm init, then labelm run iris.yaml
    """


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # redirected output on Windows has no Greek letters
    try:
        with stop_on_signals():
            app(arguments, prog_name="labelm")
    except (LabelmError, OSError) as error:
        from labelm.cli.terminal import complain

        complain(str(error))
        sys.exit(error.exit_status if isinstance(error, LabelmError) else 1)
