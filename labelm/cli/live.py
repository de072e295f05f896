"""The live view of a run: phase, progress, time left, and the last hidden layer."""

import time
from contextlib import suppress

import numpy as np
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from labelm.arrays import Floats, Ints
from labelm.cli.terminal import plain, say, stderr, warn
from labelm.measuring import Observer, phase_name
from labelm.session import Session, Status
from labelm.wording import duration_text

_BAR_ROWS = 4
_LINE_EVERY_S = 30


def bars(lines: Ints, power: Floats) -> Text:
    """One bar for each line, scaled to the highest, over a row of line numbers."""
    shades = "    #####" if stderr.options.ascii_only or stderr.legacy_windows else " ▁▂▃▄▅▆▇█"
    eighths = np.rint(np.maximum(power, 0) / max(power.max(), 1e-12) * 8 * _BAR_ROWS).astype(int)
    height = dict(zip(lines.tolist(), eighths.tolist(), strict=True))
    rows = [
        " " + " ".join(shades[min(max(height.get(line, 0) - 8 * row, 0), 8)] for line in range(-15, 16))
        for row in reversed(range(_BAR_ROWS))
    ]
    axis = "".join(f"{line:^3}".ljust(10) for line in range(-15, 16, 5)).rstrip()
    return Text.assemble(("\n".join(rows), "cyan"), f"\n{axis}")


class Warnings(Observer):
    def warn(self, text: str) -> None:
        warn(text)


class LiveView(Warnings):
    """On a terminal it redraws itself. Elsewhere it writes a line now and then."""

    def begin(self, session: Session) -> None:
        self._session = session
        self._title = session.config.name + " (SIMULATED)" * session.simulated
        self._phase = ""
        self._hidden: tuple[Ints, Floats] | None = None
        self._live: Live | None = None
        self._start = len(session.log), session.log.time_s
        self._next_line_s = time.monotonic() + _LINE_EVERY_S
        say(f"{self._title}: writing {session.path}", to=stderr)

    def phase(self, name: str) -> None:
        self._phase = phase_name(name)

    def step(self) -> None:
        # Not before the first step, which may have to ask the user to switch the RF on.
        if self._live is None and stderr.is_terminal:
            self._live = Live(
                console=stderr, get_renderable=self._draw, transient=True, redirect_stdout=False
            )
            self._live.start()
        elif self._live is None and time.monotonic() > self._next_line_s:
            self._next_line_s += _LINE_EVERY_S
            say(self._progress()[0], to=stderr)

    def hidden(self, lines: Ints, power: Floats) -> None:
        self._hidden = lines, power

    def end(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()

    def _progress(self) -> tuple[str, float]:
        log = self._session.log
        planned = self._session["log/planned_steps"]
        done = int((log.steps["status"] == Status.GOOD).sum())
        pace_s = (log.time_s - self._start[1]) / max(len(log) - self._start[0], 1)
        left = duration_text(max(planned - done, 0) * pace_s)
        text = (
            f"{self._title}: {self._phase}, {done} of {max(planned, done)} settles, {left} of bench time left"
        )
        return text, min(done / planned, 1)

    def _draw(self) -> RenderableType:
        text, share = self._progress()
        parts: list[RenderableType] = [plain(text, "bold"), ProgressBar(1, share, width=63)]
        return Group(*parts, Text(), *([bars(*self._hidden)] if self._hidden else []))
