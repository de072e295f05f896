"""What `monitor` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from rich.console import Group
from rich.live import Live

from labelm.cli.live import bars
from labelm.cli.terminal import later, plain, redraw, say, say_json, stdout
from labelm.lifecycle.inspection import Inspection, LiveReading
from labelm.optics import NODES


@contextmanager
def showing_readings(inspection: Inspection, as_json: bool) -> Iterator[Callable[[LiveReading], None]]:
    """Gives the function that shows a reading: in place on a terminal, and otherwise on a new line."""
    simulated = inspection.session.simulated
    live = Live(console=stdout, auto_refresh=False)

    def show(seen: LiveReading) -> None:
        unit = "W" if seen.is_analyser else inspection.instruments.reading_unit
        text = ("SIMULATED  " if simulated else "") + _readings_text(seen, inspection.notches.ports, unit)
        if as_json:
            values = {"reading": seen.reading, "headroom_db": seen.headroom_db, "spectrum": seen.spectrum}
            arrays = {name: None if value is None else value.tolist() for name, value in values.items()}
            say_json({"simulated": simulated, "unit": unit, "overrange": seen.reading is None} | arrays)
        elif stdout.is_terminal:
            spectrum = [] if seen.spectrum is None else [bars(NODES, np.abs(seen.spectrum))]
            redraw(live, Group(plain(text, "bold"), *spectrum, "Ctrl-C to stop"))
        else:
            say(text)

    try:
        yield show
    finally:
        later(live.stop)


def _readings_text(seen: LiveReading, ports: tuple[int, ...], unit: str) -> str:
    if seen.reading is None:
        return "OVERRANGE: lower the light, or widen the range"
    if seen.is_analyser:
        return f"analyser: {seen.reading[0]:10.4g} {unit}"
    text = "   ".join(
        f"port {port}: {value:10.4g} {unit}" for port, value in zip(ports, seen.reading, strict=False)
    )
    return text if seen.headroom_db is None else f"{text}   headroom {seen.headroom_db.min():.1f} dB"
