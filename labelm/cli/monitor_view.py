"""What `monitor` shows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

import numpy as np
from rich.console import Group
from rich.live import Live
from rich.text import Text

from labelm.acquisition.aligner import Alignment, Number
from labelm.acquisition.mending import mend_lines, size_of, to_mend, wanted_depths
from labelm.cli.live import bars
from labelm.cli.terminal import later, plain, redraw, say, say_json, stdout
from labelm.lifecycle.inspection import Inspection, LiveReading
from labelm.optics import NODES

_OVERRANGE = "OVERRANGE: lower the light, or widen the range"
_NO_DEPTHS = (
    "No depths: there is no steady light that follows the readout filter. Check the laser, the fibres, "
    "the port, and that the photodiode does not clip."
)
_POLARISATION = "Turn the polarisation until m1 is largest, whatever the model has. --hold m1 follows it."
_KEYS = {Number.M1: "m1", Number.M2: "m2", Number.THETA: "theta_rad", Number.LIGHT: "light"}
_BEST_OF = 5  # the best so far is a median of so many readings, so that no spike sets it
_SIGNS = "0123456789.-+e?"
_FONT = (
    "### ..# ### ### #.# ### ### ### ### ### . ... ... ### ###",
    "#.# ..# ..# ..# #.# #.. #.. ..# #.# #.# . ... .#. #.. ..#",
    "#.# ..# ### ### ### ### ### ..# ### ### . ### ### ##. .##",
    "#.# ..# #.. ..# ..# ..# #.# ..# #.# ..# . ... .#. #.. ...",
    "### ..# ### ### ..# ### ### ..# ### ### # ... ... ### .#.",
)


@dataclass(frozen=True)
class Frame:
    """One result, for a script and for the eye."""

    values: dict[str, object]
    text: str
    advice: Sequence[str] = ()
    picture: Text | None = None
    """For a terminal only."""


@contextmanager
def showing(simulated: bool, as_json: bool) -> Iterator[Callable[[Frame], None]]:
    """Gives the function that shows a frame: in place on a terminal, and otherwise on a new line."""
    live = Live(console=stdout, auto_refresh=False)

    def show(frame: Frame) -> None:
        text = ("SIMULATED  " if simulated else "") + frame.text
        if as_json:
            say_json({"simulated": simulated} | frame.values)
        elif stdout.is_terminal:
            advice = [plain(line, "yellow") for line in frame.advice]
            redraw(live, Group(plain(text, "bold"), frame.picture or "", *advice, "Ctrl-C to stop"))
        else:
            say("   ".join([text, *frame.advice]))

    try:
        yield show
    finally:
        later(live.stop)


def reading_frames(inspection: Inspection, readings: Iterable[LiveReading]) -> Iterator[Frame]:
    """Yields a frame for each reading, with the spectrum if it has one."""
    for seen in readings:
        unit = "W" if seen.is_analyser else inspection.instruments.reading_unit
        arrays = {"reading": seen.reading, "headroom_db": seen.headroom_db, "spectrum": seen.spectrum}
        values = {name: None if value is None else value.tolist() for name, value in arrays.items()}
        yield Frame(
            {"unit": unit, "overrange": seen.reading is None} | values,
            _readings_text(seen, inspection.bench.read_ports, unit),
            picture=None if seen.spectrum is None else bars(NODES, np.abs(seen.spectrum)),
        )


def alignment_frames(
    inspection: Inspection, alignments: Iterable[Alignment | None], held: Number | None
) -> Iterator[Frame]:
    """Yields the four numbers and what to turn. A held number comes large, with its best value so far."""
    bench = inspection.bench
    unit = inspection.instruments.reading_unit if bench.has_photodiodes else "W"
    wanted = wanted_depths(bench)
    wanted_rad = size_of(wanted.theta_rad)
    goal = plain(f"The model has m1 {wanted.m1:.2f}, m2 {wanted.m2:.2f} and |θ| {wanted_rad:.2f} rad.")
    latest: deque[float] = deque(maxlen=_BEST_OF)
    best: float | None = None

    def merit(value: float) -> float:
        return -abs(value - wanted_rad) if held is Number.THETA else abs(value)

    for now in alignments:
        seen = _numbers(now)
        shown = {key: _figures(key, seen.get(key)) for key in _KEYS.values()}
        text = "m1 {m1}   m2 {m2}   |θ| {theta_rad} rad   light {light} ".format_map(shown) + unit
        fresh = {key: seen[key] for key in seen if not held or key == _KEYS[held]}
        mends = to_mend(fresh, bench)
        advice = mend_lines(mends) + ([_POLARISATION] if "m1" in fresh else [])
        if "m1" not in seen and held is not Number.LIGHT:
            advice = [_NO_DEPTHS]
        values: dict[str, object] = {key: seen.get(key) for key in _KEYS.values()}
        values |= {"unit": unit, "overrange": now is None}
        values["mend"] = [{"knob": mend.knob, "text": mend.text} for mend in mends]
        picture = goal
        if held:
            key = _KEYS[held]
            if key in seen:
                latest.append(seen[key])
                if best is None or len(latest) < _BEST_OF or merit(median(latest)) > merit(best):
                    best = median(latest)
            values["best"] = best
            text += f"   best {held} {_figures(key, best)}"
            picture = _large(shown[key], _figures(key, best))
        yield Frame(values, text, [_OVERRANGE] if now is None else advice, picture)


def _numbers(now: Alignment | None) -> dict[str, float]:
    """Returns those that are known, by their keys."""
    if now is None:
        return {}
    numbers = {"light": now.light}
    if now.depths:
        numbers |= {"m1": now.depths.m1, "m2": now.depths.m2}
        if now.depths.theta_rad is not None:
            numbers["theta_rad"] = size_of(now.depths.theta_rad)
    return numbers


def _figures(key: str, value: float | None) -> str:
    if value is None:
        return "?"
    return f"{value:#.3g}" if key == "light" else f"{value:.2f}"


def _large(now: str, best: str) -> Text:
    """Returns `now` as large as the terminal allows, over `best` in the smallest of the large figures."""
    block = "#" if stdout.options.ascii_only or stdout.legacy_windows else "█"
    rows_to_spare = stdout.height - 3 * len(_FONT) + 2
    size = max(min(stdout.width // (8 * max(len(now), 4)), rows_to_spare // len(_FONT)), 1)

    def drawn(text: str, scale: int) -> str:
        rows = [".".join(row.split()[_SIGNS.index(sign)] for sign in text) for row in _FONT]
        wide = [row.replace(".", "  " * scale).replace("#", 2 * scale * block) for row in rows]
        return "\n".join(row for row in wide for _ in range(scale))

    return Text.assemble("\n", drawn(now, size), "\nbest so far:\n", (drawn(best, 1), "green"), no_wrap=True)


def _readings_text(seen: LiveReading, ports: tuple[int, ...], unit: str) -> str:
    if seen.reading is None:
        return _OVERRANGE
    if seen.is_analyser:
        return f"analyser: {seen.reading[0]:10.4g} {unit}"
    text = "   ".join(
        f"port {port}: {value:10.4g} {unit}" for port, value in zip(ports, seen.reading, strict=False)
    )
    return text if seen.headroom_db is None else f"{text}   headroom {seen.headroom_db.min():.1f} dB"
