"""`monitor`: live readings."""

import time
from itertools import islice
from typing import Annotated

import typer

from labelm.cli.live import Warnings
from labelm.cli.monitor_view import showing_readings
from labelm.cli.options import BenchFile, DryRun, Json, Set
from labelm.config import load_bench
from labelm.errors import InputError
from labelm.lifecycle.inspection import inspecting

_SHOW_EVERY_S = 0.1


def command(
    config: BenchFile,
    port: Annotated[int | None, typer.Option(help="Send the light to this port. Default: the first.")] = None,
    line: Annotated[int | None, typer.Option(min=-30, max=30, help="Pass only this line.")] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Read the 31 nodes, over and over.")] = False,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many readings.")] = None,
    dry_run: DryRun = False,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Show live readings, for aligning the bench.

    The RF is on and the filters are open until Ctrl-C.
    """
    loaded = load_bench(config, overrides or ())
    ports = loaded.bench.readout_filter.ports
    if port is not None and port not in ports:
        raise InputError(f"--port is {port}, but readout_filter.ports is {list(ports)}. Name one of those.")
    if sweep and (line is not None or port is not None):
        raise InputError("--sweep reads every line on every port. Leave out --line and --port.")
    with (
        inspecting(loaded, Warnings(), dry_run=dry_run) as inspection,
        showing_readings(inspection, as_json) as show,
    ):
        inspection.instruments.check_suits(loaded.bench)
        due_s = 0.0
        for seen in islice(inspection.monitor(port or ports[0], line, sweep=sweep), count):
            time.sleep(max(due_s - time.monotonic(), 0))
            due_s = time.monotonic() + _SHOW_EVERY_S
            show(seen)
