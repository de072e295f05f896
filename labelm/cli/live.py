"""The live view of a run: phase, progress, time left, and the last hidden layer."""

import time
from datetime import datetime

import numpy as np
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from labelm.acquisition import Observer, Progress
from labelm.arrays import Floats, Ints
from labelm.cli.terminal import later, nearby, plain, redraw, say, stderr, warn

_BAR_ROWS = 4
_LINE_EVERY_S = 30


def bars(lines: Ints, power: Floats) -> Text:
    """One bar for each line, scaled to the highest, over a row of line numbers."""
    shades = "    #####" if stderr.options.ascii_only or stderr.legacy_windows else " ▁▂▃▄▅▆▇█"
    eighths = np.rint(np.maximum(power, 0) / max(power.max(), 1e-12) * 8 * _BAR_ROWS).astype(int)
    height = dict(zip(lines.tolist(), eighths.tolist(), strict=True))
    outermost = max(15, int(np.abs(lines).max()))
    shown = range(-outermost, outermost + 1)
    rows = [
        " " + " ".join(shades[min(max(height.get(line, 0) - 8 * row, 0), 8)] for line in shown)
        for row in reversed(range(_BAR_ROWS))
    ]
    numbers = "".join(f"{line:^3}".ljust(10) for line in shown if line % 5 == 0)
    axis = "  " * (outermost % 5) + numbers.rstrip()
    return Text.assemble(("\n".join(rows), "cyan"), f"\n{axis}")


class Warnings(Observer):
    def warn(self, text: str) -> None:
        warn(text)


class LiveView(Warnings):
    """On a terminal it redraws itself. Elsewhere it writes a line now and then."""

    _watched: Progress | None = None

    def begin(self, progress: Progress) -> None:
        self._watched, session = progress, progress.session
        title = session.config.name + (" (SIMULATED)" if session.simulated else "")
        self._live = Live(console=stderr, auto_refresh=False, transient=True, redirect_stdout=False)
        self._next_line_s = time.monotonic() + _LINE_EVERY_S
        say(f"{title}: writing {nearby(session.path)}", to=stderr)

    def tick(self) -> None:
        # Not before the first step, which may have to ask the user to switch the RF on.
        if not (progress := self._watched) or len(progress.session.log) == progress.first_step:
            return
        if stderr.is_terminal:
            redraw(self._live, self._draw(progress))
        elif time.monotonic() > self._next_line_s:
            self._next_line_s += _LINE_EVERY_S
            say(f"{datetime.now():%H:%M:%S} {progress.text}", to=stderr)

    def end(self) -> None:
        if self._watched:
            self._watched = None
            later(self._live.stop)

    def _draw(self, progress: Progress) -> RenderableType:
        parts: list[RenderableType] = [plain(progress.text, "bold"), ProgressBar(1, progress.share, width=63)]
        return Group(*parts, Text(), *([bars(*progress.hidden)] if progress.hidden else []))
