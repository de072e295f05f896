"""`check` and `monitor`."""

from typing import Annotated, Any

import typer

from labelm.cli.options import BenchFile, DryRun, Json, Set
from labelm.errors import InputError, LabelmError

_SHOW_EVERY_S = 0.1


def check(config: BenchFile, dry_run: DryRun = False, overrides: Set = None, as_json: Json = False) -> None:
    """Connect, identify, and prove with light that the bench works."""
    from dataclasses import asdict

    from labelm.acquisition import ConnectError, FailedCheckError
    from labelm.cli.live import Warnings, bars
    from labelm.cli.terminal import say, say_json, stderr, stdout
    from labelm.config import load_bench
    from labelm.lifecycle.inspection import inspecting
    from labelm.optics import NODES

    loaded = load_bench(config, overrides or ())
    simulated = dry_run or loaded.bench.emulated or not loaded.bench.is_real
    found: dict[str, Any] = {"simulated": simulated, "passed": False, "instruments": {}, "checks": []}
    console = stderr if as_json else stdout
    try:
        with inspecting(loaded, Warnings(), dry_run=dry_run) as inspection:
            found["simulated"] = inspection.session.simulated
            if found["simulated"]:
                say("SIMULATED: no real light is measured.", "bold yellow", to=console)
            for role, identity in inspection.instruments.identities.items():
                found["instruments"][role] = str(identity)
                say(f"{role:15} {identity}", to=console)
            inspection.instruments.check_suits(loaded.bench)
            findings, spectrum, drift = inspection.check()
            found |= {"checks": list(map(asdict, findings)), "spectrum": spectrum.tolist(), "drift": drift}
        found["passed"] = True
    except LabelmError as error:
        found["error"] = str(error)
        if isinstance(error, ConnectError):
            found["instruments"] = {role: str(answer) for role, answer in error.answers.items()}
        if isinstance(error, FailedCheckError):
            found["checks"] = list(map(asdict, error.findings))
        raise
    finally:
        for finding in found["checks"]:
            if finding["passed"]:
                mark = "??" if finding["is_warning"] else "ok"
                say(f"{mark}  {finding['name']}: {finding['text']}", to=console)
        if as_json:
            say_json(found)
    say(bars(NODES, spectrum), to=console)
    by_hand = loaded.bench.rf.driver == "manual" and not dry_run
    rf = ". THE RF IS YOURS TO SWITCH OFF" if by_hand else ", and the RF is off"
    say(f"The bench works. The filters are blocked again{rf}.", "bold", to=console)


def monitor(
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
    import time
    from itertools import islice

    from labelm.cli.live import Warnings
    from labelm.cli.monitor_view import showing_readings
    from labelm.config import load_bench
    from labelm.lifecycle.inspection import inspecting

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
