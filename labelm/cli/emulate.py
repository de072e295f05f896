"""`emulate`: a simulated bench behind the instruments' own protocols."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

from typer import Argument, Option

from labelm.cli.options import Json, Set
from labelm.cli.terminal import say, say_json, stderr, stdout, warn
from labelm.clock import sleep_for_ever
from labelm.config import load_bench, override
from labelm.emulator import Emulator, Faults
from labelm.errors import InputError
from labelm.safety.interrupts import until_stopped

_BENCH = Path("emulated-bench.yaml")
_FAULT_HELP = (
    "timeout, late-reply, cut-reply, dropped-link, http-error, refused-profile, overrange or non-finite: "
    "once, or from read 200 as timeout@200; with --fail-rate, a kind that fails at that rate. "
    "laser-off, rf-tripped or fibre-pulled: as laser-off@200+50 for 50 reads, or laser-off@200+5s. "
    "Likewise dimmed=0.76, rf-step=-0.3 (dB) and laser-hop=2 (GHz), and the knobs weak_axis=0.3, "
    "theta_rad=1.5, m1=5 and m2=0.7. Repeatable."
)
_PHOTODIODES_HELP = "keysight-daq, keysight-power-meter, thorlabs-power-meter or dataq."
_SERIAL_HELP = "Serve the generator and the photodiodes on pseudo-terminals."
_CLOCK_HELP = "Run the room's clock by the reads, so that with --settle-ms 0 hours take a minute."
_UPLOAD_HELP = "How long a filter takes over a profile. Units on USB take about 660."
_STEADY_HELP = "How long after an upload the light is really steady. Default: the settle time."
_SPECTROMETER_HELP = "Add a spectrum analyser, on port 3 of the readout filter."
_ONE_CLIENT_HELP = "The generator's and the meter's sockets take one client at a time."


def command(
    config: Annotated[
        Path | None, Argument(metavar="[CONFIG]", help="A config or bench file. Default: the paper's bench.")
    ] = None,
    write: Annotated[Path, Option(metavar="BENCH.yaml", help="The bench file to write.")] = _BENCH,
    overrides: Set = None,
    settle_ms: Annotated[float | None, Option(metavar="N", help="Both filters' settle time.")] = None,
    upload_ms: Annotated[float, Option(metavar="N", min=0, max=60_000, help=_UPLOAD_HELP)] = 0.0,
    steady_ms: Annotated[float | None, Option(metavar="N", min=0, max=60_000, help=_STEADY_HELP)] = None,
    spectrometer: Annotated[bool, Option("--spectrometer", help=_SPECTROMETER_HELP)] = False,
    photodiodes: Annotated[str, Option(metavar="DRIVER", help=_PHOTODIODES_HELP)] = "keysight-daq",
    serial: Annotated[bool, Option("--serial", help=_SERIAL_HELP)] = False,
    one_client: Annotated[bool, Option("--one-client", help=_ONE_CLIENT_HELP)] = False,
    seconds_per_read: Annotated[float | None, Option(metavar="S", min=0, max=3600, help=_CLOCK_HELP)] = None,
    fail_rate: Annotated[float, Option(metavar="SHARE", help="The share of exchanges that fail.")] = 0.0,
    fault: Annotated[list[str] | None, Option(metavar="KIND", help=_FAULT_HELP)] = None,
    as_json: Json = False,
) -> None:
    """Serve a simulated bench on this PC, over the instruments' own protocols.

    Writes a bench file that points at it, and runs until Ctrl-C. Meanwhile, type any --fault, such as
    m2=0.7, and press Enter.
    """
    loaded = load_bench(config, overrides or ())
    changes: dict[str, object] = {}
    for role in loaded.bench.filters:
        if settle_ms is not None:
            changes[f"{role}.settle_ms"] = settle_ms
        if steady_ms is not None:
            changes[f"twin.{role}.settle_ms"] = steady_ms
    if spectrometer and not loaded.bench.spectrometer:
        changes["spectrometer"] = {"port": 3}
    if changes:  # every instrument is served by its twin, whatever driver the file names
        loaded = override(loaded.model_copy(update={"bench": loaded.bench.without_drivers()}), changes)
    faults = Faults.parse(fault or (), fail_rate, loaded.seed)
    emulator = Emulator(
        loaded.bench,
        photodiodes=photodiodes,
        serial=serial,
        one_client=one_client,
        faults=faults,
        upload_s=upload_ms / 1000,
        seed=loaded.seed,
        seconds_per_read=seconds_per_read,
    )
    with emulator, until_stopped():
        emulator.write_bench(write)
        console = stderr if as_json else stdout
        use = f"labelm run CONFIG --set bench={write}"
        say(f"Serving a SIMULATED bench; Ctrl-C stops it. Use it with: {use}", to=console)
        say("To turn a knob, type weak_axis=0.3, theta_rad=1.5, m1=5 or m2=0.7, and Enter.", to=stderr)
        if sys.platform != "win32":  # a job in the background would be suspended for reading the terminal
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        Thread(target=_cause_what_is_typed, args=(emulator,), daemon=True).start()
        sleep_for_ever()
    counts = emulator.counts()
    if as_json:
        say_json(counts)
    else:
        say(_summary(counts))


def _cause_what_is_typed(emulator: Emulator) -> None:
    """Reads with no buffer, since Python cannot exit while a thread holds the lock of one."""
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            text = line.decode(errors="replace").strip()
            try:
                if text:
                    emulator.cause(text)
                    say(f"From the next read: {text}", to=stderr)
            except InputError as error:
                warn(str(error))


def _summary(counts: dict[str, Any]) -> str:
    faults = ", ".join(f"{count} {kind}" for kind, count in sorted(counts["faults"].items()))
    return (
        f"Exchanges: {counts['exchanges']}\n"
        f"Faults: {faults or 0}\n"
        f"Reads: {counts['reads']}\n"
        f"Early reads: {counts['early_reads']}\n"
        f"RF: {'ON' if counts['rf_on'] else 'off'}\n"
        f"Filters: {'blocked' if counts['filters_blocked'] else 'OPEN'}"
    )
