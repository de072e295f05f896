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
from labelm.session.headway import headway

_BAR_ROWS = 4
_STEPS_IN_A_ROW = 8  # the block characters come in eighths
_OUTERMOST_NODE = 15  # the axis always spans the 31 nodes
_LINES_A_LABEL = 5
_BARS_WIDTH = 63  # two letters for each of the 31 nodes, and a margin
_LINE_EVERY_S = 30


def bars(lines: Ints, power: Floats) -> Text:
    """Returns one bar for each line, scaled to the highest, over a row of line numbers."""
    shades = "    #####" if stderr.options.ascii_only or stderr.legacy_windows else " ▁▂▃▄▅▆▇█"
    shares = np.maximum(power, 0) / max(power.max(), 1e-12)
    eighths = np.rint(shares * _STEPS_IN_A_ROW * _BAR_ROWS).astype(int)
    height = dict(zip(lines.tolist(), eighths.tolist(), strict=True))
    outermost = max(_OUTERMOST_NODE, int(np.abs(lines).max()))
    shown = range(-outermost, outermost + 1)
    heights = np.array([height.get(line, 0) for line in shown])
    rows = []
    for row in reversed(range(_BAR_ROWS)):
        fills = np.clip(heights - _STEPS_IN_A_ROW * row, 0, _STEPS_IN_A_ROW)
        rows.append(" " + " ".join(shades[fill] for fill in fills))
    labels = [f"{line:^3}".ljust(2 * _LINES_A_LABEL) for line in shown if line % _LINES_A_LABEL == 0]
    axis = "  " * (outermost % _LINES_A_LABEL) + "".join(labels).rstrip()
    return Text.assemble(("\n".join(rows), "cyan"), f"\n{axis}")


class Warnings(Observer):
    """An observer that prints a run's warnings, and nothing else."""

    def warn(self, text: str) -> None:
        warn(text)


class LiveView(Warnings):
    """A run's progress. On a terminal it redraws itself. Elsewhere it writes a line now and then."""

    _watched: Progress | None = None

    def begin(self, progress: Progress) -> None:
        self._watched = progress
        session = progress.session
        title = session.config.name + (" (SIMULATED)" if session.simulated else "")
        self._live = Live(console=stderr, auto_refresh=False, transient=True, redirect_stdout=False)
        self._next_line_s = time.monotonic() + _LINE_EVERY_S
        say(f"{title}: writing {nearby(session.path)}", to=stderr)

    def tick(self) -> None:
        # Not before the first step, which may have to ask the user to switch the RF on.
        progress = self._watched
        if not progress or len(progress.session.log) == progress.first_step:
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
        parts: list[RenderableType] = [
            plain(progress.text, "bold"),
            ProgressBar(1, headway(progress.session).share, width=_BARS_WIDTH),
            Text(),
        ]
        if progress.hidden:
            parts.append(bars(*progress.hidden))
        return Group(*parts)
