"""What `monitor` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Group
from rich.live import Live

from labelm.cli.live import bars
from labelm.cli.terminal import later, plain, redraw, say, say_json, stdout
from labelm.optics import NODES
from labelm.running.inspection import Glance, Inspection


@contextmanager
def showing_glances(inspection: Inspection, as_json: bool) -> Iterator[Callable[[Glance], None]]:
    """Redrawn in place on a terminal, and otherwise a line for each."""
    simulated, unit = inspection.session.simulated, inspection.bench.photodiodes.unit
    live = Live(console=stdout, auto_refresh=False)

    def show(glance: Glance) -> None:
        text = "SIMULATED  " * simulated + _readings_text(glance, inspection.notches.ports, unit)
        if as_json:
            arrays = {name: None if value is None else value.tolist() for name, value in vars(glance).items()}
            say_json({"simulated": simulated, "unit": unit, "overrange": glance.reading is None} | arrays)
        elif stdout.is_terminal:
            spectrum = [] if glance.spectrum is None else [bars(NODES, np.abs(glance.spectrum))]
            redraw(live, Group(plain(text, "bold"), *spectrum, "Ctrl-C to stop"))
        else:
            say(text)

    try:
        yield show
    finally:
        later(live.stop)


def _readings_text(glance: Glance, ports: tuple[int, ...], unit: str) -> str:
    if glance.reading is None:
        return "OVERRANGE: lower the light, or widen the range"
    text = "   ".join(
        f"port {port}: {value:10.4g} {unit}" for port, value in zip(ports, glance.reading, strict=True)
    )
    return text if glance.headroom_db is None else f"{text}   headroom {glance.headroom_db.min():.1f} dB"
