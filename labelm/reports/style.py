"""What all figures share: colours, fonts, the mark of simulated data, and users' text kept as text."""

import io
import math
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from labelm.arrays import Ints
from labelm.errors import InputError
from labelm.session import Session
from labelm.wording import marks_text

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's, which colour-blind readers can tell apart. Give each its marker too, for grey print."""
MARKERS = "os^Dv<"
GREY = "#8a8f98"
PALE = "#e3e5e8"
MODE_COLOURS = defaultdict(lambda: COLOURS[2], digital=COLOURS[0], optical=COLOURS[1])
"""By a score's name. Those that a procedure names itself share the third colour, and the third marker."""
MODE_MARKERS = defaultdict(lambda: "^", digital="o", optical="s")
WIDE_INCHES = 8.6
NARROW_INCHES = 3.4
"""On a phone's screen of 390 px, even the "small" text of such a figure is 10 px high."""

_COLUMNS = {"single": "86mm", "double": "178mm"}
_LEAST_INCHES = 2.75  # 70 mm, rounded down
_MOST_INCHES = 16  # 400 mm, rounded up
_PLOT_INCHES = 2.3  # the least width of a plot with its labels
_TICK_INCHES = (0.42, 0.3)  # the room that a tick's number needs, along x and along y
_INCHES = {"mm": 1 / 25.4, "cm": 1 / 2.54, "in": 1.0, "pt": 1 / 72.27}
_LETTER_WIDTH = 0.58  # of the font's size, in a text with many digits

_WIDER_FONTS = ("Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP")
_SETTINGS = {
    "font.size": 8.5,
    "savefig.dpi": 150,
    "figure.titlesize": "medium",
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "lines.solid_capstyle": "butt",  # or an interval would look longer than it is
    "grid.color": PALE,
    "legend.frameon": False,
    "legend.fontsize": "small",
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 0.8,
    "legend.labelspacing": 0.2,
    "image.interpolation": "none",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays text, and the viewer finds a font for any script
    "svg.hashsalt": "labelm",
}
_IN_PRINT = {"font.size": 7.5, "savefig.dpi": 300}


def parse_width(text: str) -> float:
    """Returns the width that `--width` names, in inches."""
    typed = text.strip().lower()
    found = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(mm|cm|in|pt)", _COLUMNS.get(typed, typed))
    if found:
        number, unit = found.groups()
        inches = float(number.replace(",", ".")) * _INCHES[unit]
        if _LEAST_INCHES <= inches <= _MOST_INCHES:
            return inches
    raise InputError(
        f"--width is {text}. Give single, double, or a length from 70mm to 400mm, in mm, cm, in or pt."
    )


@contextmanager
def house_style(width_inches: float = WIDE_INCHES, *, is_printed: bool = False) -> Iterator[None]:
    """Draw and save inside this. It sets the user's matplotlibrc aside, which might send labels to LaTeX.

    A figure that `is_printed` at this width has a journal's smaller type.
    """
    installed = set(fontManager.get_font_names())
    fonts = ["sans-serif", *(name for name in _WIDER_FONTS if name in installed)]
    settings: dict[Any, Any] = _SETTINGS | {"font.family": fonts, "figure.figsize": (width_inches, 3)}
    if is_printed:
        settings |= _IN_PRINT
    with matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def new_figure(title: str, marks: str, height_inches: float = 2.7) -> Figure:
    """Returns an empty figure. It may be copied out of its report, so its title has `wording.marks_text`."""
    figure = Figure(layout=_Layout(pad=0.7, h_pad=1.2, w_pad=1.5))
    figure.set_figheight(height_inches)
    figure.set_label(marks.strip(" ()"))
    below_the_edge = offset_copy(figure.transFigure, figure, y=-3, units="points")  # at any later height
    text = figure.suptitle(title + marks, x=0.008, y=1, transform=below_the_edge, ha="left", weight="bold")
    wrap(text, 0.97 * figure.get_figwidth())
    return figure


def session_figure(session: Session, title: str, height_inches: float = 2.7) -> Figure:
    """Returns an empty figure with this session's marks."""
    elsewhere = session.config.recorded_elsewhere
    marks = marks_text(simulated=session.simulated, state=session.state, recorded_elsewhere=elsewhere)
    return new_figure(title, marks, height_inches)


def drop_title(figure: Figure) -> None:
    """Leaves only the marks of a figure's title, so that simulated data still say so."""
    figure.texts[0].set(text=figure.get_label(), weight="normal", size="small")


class _Layout(TightLayoutEngine):
    """Makes room for the labels after measuring them once, in half the time of the constrained layout."""

    def execute(self, fig: Figure) -> None:
        # Ticks that followed a plot's size would change after their labels had been measured.
        for plot in fig.axes:
            room = np.divide(plot.bbox.size, _TICK_INCHES) / fig.dpi
            for axis, spaces in zip((plot.xaxis, plot.yaxis), room, strict=True):
                locator = axis.get_major_locator()
                if isinstance(locator, MaxNLocator):
                    locator.set_params(nbins=int(np.clip(spaces, 4, 8)), steps=[1, 2, 5, 10])
        below = sum(legend.get_window_extent().height for legend in fig.legends)
        self.set(rect=(0, below / fig.bbox.height, 1, 1))
        super().execute(fig)


def letters_in(inches: float) -> int:
    """Returns how many letters fit into this width."""
    return int(72 * inches / (_LETTER_WIDTH * matplotlib.rcParams["font.size"]))


def plot_grid(figure: Figure, count: int) -> list[Axes]:
    """Returns plots with as many across as the width allows, and sets the figure's height."""
    width = figure.get_figwidth()
    wanted = 2 if count in (4, 8) else min(count, 3)  # so that rows are full
    columns = max(min(wanted, int(width / _PLOT_INCHES)), 1)
    rows = math.ceil(count / columns)
    figure.set_figheight(0.3 + rows * min(max(0.62 * width / columns, 2.15), 3.4))
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def room_inches(plot: Axes) -> float:
    """Returns the least width that a plot of a grid will have, whatever room its numbers take."""
    grid = plot.get_gridspec()
    assert grid is not None
    return plot.figure.bbox.width / plot.figure.dpi / grid.ncols - 0.65


def wrap(text: Text, inches: float) -> None:
    """Breaks a text into lines that are no wider than this."""
    whole = text.get_text()
    for letters in range(len(whole) - 1, 0, -2):
        if text.get_window_extent().width <= inches * text.figure.dpi:
            return
        text.set_text(textwrap.fill(whole, letters))


def legend_on_top(plot: Axes, handles: Sequence[Any] = ()) -> None:
    """Puts a legend of the plot's labels, or of these handles, in room that is made for it above the data."""
    handles = handles or plot.get_legend_handles_labels()[0]
    letters = round(1.2 * letters_in(room_inches(plot)))  # they are small
    labels = [textwrap.fill(str(handle.get_label()), letters - 4) for handle in handles]
    columns = max(letters // (max(map(len, labels)) + 3), 1)
    plot.legend(handles, labels, loc="upper left", ncols=columns, borderpad=0, handlelength=1.2)
    bottom, top = plot.get_ylim()
    plot.set_yticks([tick for tick in plot.get_yticks() if bottom <= tick <= top])  # none above 100 %
    scale = plot.yaxis.get_transform()
    low, high = scale.transform(np.array([bottom, top]))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    share = min(0.03 + 0.08 * lines, 0.7)  # of the plot's height
    plot.set_ylim(bottom, scale.inverted().transform(np.array([low + (high - low) / (1 - share)]))[0])


def legend_below(figure: Figure, handles: Sequence[Any] = (), title: str | None = None) -> None:
    """Puts a legend of the first plot's labels, or of these handles, below all. The figure grows for it."""
    handles = handles or figure.axes[0].get_legend_handles_labels()[0]
    widest = max(len(str(handle.get_label())) for handle in handles) + 5  # with its sample
    columns = max(round(1.3 * letters_in(figure.get_figwidth())) // widest, 1)
    legend = figure.legend(handles=handles, loc="lower center", borderaxespad=0, ncols=columns, title=title)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def literal(text: str, longest: int = 24) -> str:
    """Returns a user's name or label on one line, short, never mathtext, and not hidden from a legend."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    if text.startswith("_"):  # matplotlib would leave it out of a legend
        text = f" {text}"
    return text.replace("$", r"\$")


def evenly(count: int, most: int) -> Ints:
    """Returns at most this many of `range(count)`, spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def rendered(figure: Figure, file_format: str) -> bytes:
    """Returns the figure as a pdf, svg or png file."""
    image = io.BytesIO()
    figure.savefig(image, format=file_format)
    return image.getvalue()


def as_svg(figure: Figure) -> bytes:
    """Returns the figure for a page. `savefig` would draw it twice."""
    image = io.BytesIO()
    figure.set_dpi(200)  # of what is drawn as pixels, such as a scan's map
    FigureCanvasSVG(figure).print_svg(image)  # type: ignore[no-untyped-call]
    return image.getvalue()
