"""`monitor`: live readings."""

import time
from itertools import islice
from typing import Annotated

import typer

from labelm.acquisition.aligner import Number
from labelm.cli.live import Warnings
from labelm.cli.monitor_view import alignment_frames, reading_frames, showing
from labelm.cli.options import BenchFile, DryRun, Json, Set
from labelm.cli.terminal import say, stderr
from labelm.config import load_bench
from labelm.errors import InputError
from labelm.lifecycle.inspection import inspecting

_SHOW_EVERY_S = 0.1
_HELD_EVERY_S = 0.02  # a usual meter's own rate; a faster one would only fill the memory


def command(
    config: BenchFile,
    port: Annotated[int | None, typer.Option(help="Send the light to this port. Default: the first.")] = None,
    line: Annotated[int | None, typer.Option(min=-30, max=30, help="Pass only this line.")] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Read the 31 nodes, over and over.")] = False,
    align: Annotated[bool, typer.Option("--align", help="Show m1, m2, θ and what to turn.")] = False,
    hold: Annotated[Number | None, typer.Option(help="With --align: follow this number alone, fast.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many results.")] = None,
    dry_run: DryRun = False,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Show live readings, for aligning the bench.

    The RF is on and the filters pass light until Ctrl-C.
    """
    loaded = load_bench(config, overrides or ())
    ports = loaded.bench.readout_filter.ports
    if port is not None and port not in ports:
        raise InputError(f"--port is {port}, but readout_filter.ports is {list(ports)}. Name one of those.")
    if sweep and (line is not None or port is not None):
        raise InputError("--sweep reads every line on every port. Leave out --line and --port.")
    align = align or hold is not None
    if align and (sweep or line is not None):
        raise InputError("--align sets both filters itself. Leave out --line and --sweep.")
    with inspecting(loaded, Warnings(), dry_run=dry_run) as inspection:
        inspection.instruments.check_suits(loaded.bench)
        if align:
            say("The first numbers take fifteen settles. Turn the knobs only once they show.", to=stderr)
            frames = alignment_frames(inspection, inspection.align(port or ports[0], hold), hold)
        else:
            readings = inspection.sweep() if sweep else inspection.monitor(port or ports[0], line)
            frames = reading_frames(inspection, readings)
        with showing(inspection.session.simulated, as_json) as show:
            due_s = 0.0
            for frame in islice(frames, count):
                time.sleep(max(due_s - time.monotonic(), 0))
                due_s = time.monotonic() + (_HELD_EVERY_S if hold else _SHOW_EVERY_S)
                show(frame)
