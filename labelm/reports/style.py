"""What all figures share: colours, fonts, the mark of simulated data, and users' text kept as text."""

import io
import math
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from labelm.arrays import Ints
from labelm.errors import InputError
from labelm.session import Session

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's, which colour-blind readers can tell apart. Give each its marker too, for grey print."""
MARKERS = "os^Dv<"
GREY = "#8a8f98"
PALE = "#e3e5e8"
MODE_COLOURS = defaultdict(lambda: COLOURS[2], digital=COLOURS[0], optical=COLOURS[1])
"""By a score's name. Those that a procedure names itself share the third colour, and the third marker."""
MODE_MARKERS = defaultdict(lambda: "^", digital="o", optical="s")
WIDTH_INCHES = 8.6
COLUMNS_MM = {"single": 86, "double": 178}
PHONE_INCHES = 3.4
PHONE_POINTS = 8.5
"""A report's figures have this width and type. On a screen of 390 px, even "small" text is then 10 px."""

_LEAST_INCHES = 2.75  # 70 mm, rounded down
_MOST_INCHES = 16  # 400 mm, rounded up
_NARROW_INCHES = 5.0
_PANEL_INCHES = 2.3
_TICK_INCHES = (0.42, 0.3)  # the room that a tick's number needs, along x and along y
_INCHES = {"mm": 1 / 25.4, "cm": 1 / 2.54, "in": 1.0, "pt": 1 / 72.27}
_chosen_width: ContextVar[float | None] = ContextVar("width", default=None)

_WIDER_FONTS = ("Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP")
_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "lines.solid_capstyle": "butt",  # or an interval would look longer than it is
    "grid.color": PALE,
    "legend.frameon": False,
    "image.interpolation": "none",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.fonttype": "none",  # text stays text, and the viewer finds a font for any script
    "svg.hashsalt": "labelm",
}


def parse_width(text: str) -> float:
    """Returns the width that `--width` names, in inches."""
    typed = text.strip().lower()
    if typed in COLUMNS_MM:
        typed = f"{COLUMNS_MM[typed]}mm"
    found = re.fullmatch(r"(\d+(?:[.,]\d+)?) ?(mm|cm|in|pt)", typed)
    if found:
        number, unit = found.groups()
        inches = float(number.replace(",", ".")) * _INCHES[unit]
        if _LEAST_INCHES <= inches <= _MOST_INCHES:
            return inches
    raise InputError(
        f"--width is {text}. Give single, double, or a length from 70mm to 400mm, in mm, cm, in or pt."
    )


@contextmanager
def house_style(width_inches: float | None = None, font_points: float | None = None) -> Iterator[None]:
    """Draw and save inside this. It sets the user's matplotlibrc aside, which might send labels to LaTeX.

    With a width, figures are laid out to be printed at that size, in a journal's smaller type.
    """
    installed = set(fontManager.get_font_names())
    fonts = ["sans-serif", *(name for name in _WIDER_FONTS if name in installed)]
    settings: dict[Any, Any] = _SETTINGS | {"font.family": fonts}
    if width_inches:
        settings["font.size"] = font_points or (7.5 if width_inches < _NARROW_INCHES else 8)
    with (
        matplotlib.style.context(settings, after_reset=True),
        warnings.catch_warnings(),
        ExitStack() as stack,
    ):
        stack.callback(_chosen_width.reset, _chosen_width.set(width_inches))
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def new_figure(title: str, height_inches: float, *, simulated: bool, state: str = "complete") -> Figure:
    """Returns an empty figure. It may be copied out of its report, so its title has `marks_text`."""
    figure = Figure(figsize=(chosen_width() or WIDTH_INCHES, height_inches), layout=_Layout())
    below_the_edge = offset_copy(figure.transFigure, figure, y=-3, units="points")  # at any later height
    size = 1.11 * matplotlib.rcParams["font.size"]
    letters = int(104 * figure.get_figwidth() / size)  # a bold letter is about 0.7 of its size wide
    text = textwrap.fill(title + marks_text(simulated=simulated, state=state), letters)
    figure.suptitle(text, x=0.008, y=1, transform=below_the_edge, ha="left", weight="bold", size=size)
    return figure


def session_figure(session: Session, title: str, height_inches: float) -> Figure:
    """Returns an empty figure with this session's marks."""
    if session.config.recorded_elsewhere:
        title += " (recorded elsewhere)"
    return new_figure(title, height_inches, simulated=session.simulated, state=session.state)


def marks_text(*, simulated: bool, state: str) -> str:
    """Returns what must follow a name or a title, such as " (SIMULATED, PARTIAL)"."""
    marks = ["SIMULATED"] if simulated else []
    if state != "complete":
        marks.append("DAMAGED" if state == "damaged" else "PARTIAL")
    return f" ({', '.join(marks)})" if marks else ""


class _Layout(TightLayoutEngine):
    """Makes room for the labels after measuring them once, in half the time of the constrained layout."""

    def __init__(self, box: Any = None) -> None:
        super().__init__(pad=0.7, h_pad=1.2, w_pad=1.5, rect=box)

    def execute(self, fig: Figure) -> None:
        # Ticks that followed a plot's size would change after their labels had been measured.
        for plot in fig.axes:
            room = np.divide(plot.bbox.size, _TICK_INCHES) / fig.dpi
            for axis, spaces in zip((plot.xaxis, plot.yaxis), room, strict=True):
                locator = axis.get_major_locator()
                if isinstance(locator, MaxNLocator):
                    locator.set_params(nbins=int(np.clip(spaces, 4, 8)), steps=[1, 2, 5, 10])
        super().execute(fig)


def chosen_width() -> float | None:
    """Returns the inches that `house_style` was given, if any."""
    return _chosen_width.get()


def width_share() -> float:
    """Returns the factor for what is sized in points, and must shrink with the figure."""
    return (chosen_width() or WIDTH_INCHES) / WIDTH_INCHES


def is_narrow() -> bool:
    """Returns whether figures are for a single column or a phone."""
    return (chosen_width() or WIDTH_INCHES) < _NARROW_INCHES


def side_by_side(
    figure: Figure, count: int, width_ratios: Sequence[float] | None = None, **shared: Any
) -> Any:
    """Returns an array of plots in a row. In a single column they go one below the other."""
    if not is_narrow():
        return figure.subplots(1, count, squeeze=False, width_ratios=width_ratios, **shared)[0]
    figure.set_figheight(0.3 + 0.68 * count * figure.get_figheight())
    return figure.subplots(count, 1, squeeze=False, **shared)[:, 0]


def panel_grid(figure: Figure, count: int) -> list[Axes]:
    """Returns plots with as many across as the width allows, and sets the figure's height."""
    width = figure.get_figwidth()
    wanted = 2 if count in (4, 8) else min(count, 3)  # so that rows are full
    columns = max(min(wanted, int(width / _PANEL_INCHES)), 1)
    rows = math.ceil(count / columns)
    figure.set_figheight(0.3 + rows * min(max(0.62 * width / columns, 2.15), 3.4))
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def legend_on_top(plot: Axes, columns: int, handles: Sequence[Any] = ()) -> None:
    """Puts a legend of the plot's labels, or of these handles, in room that is made for it above the data."""
    handles = handles or plot.get_legend_handles_labels()[0]
    spacing: dict[str, Any] = {
        "handlelength": 1.2,
        "handletextpad": 0.4,
        "columnspacing": 0.8,
        "labelspacing": 0.2,
    }
    plot.legend(handles=handles, loc="upper left", ncols=columns, fontsize="small", borderpad=0, **spacing)
    bottom, top = plot.get_ylim()
    plot.set_yticks([tick for tick in plot.get_yticks() if bottom <= tick <= top])  # none above 100 %
    scale = plot.yaxis.get_transform()
    low, high = scale.transform(np.array([bottom, top]))
    room = 0.03 + 0.09 * math.ceil(len(handles) / columns)
    plot.set_ylim(bottom, scale.inverted().transform(np.array([high + room * (high - low)]))[0])


def legend_beside(figure: Figure, *entries: Any, **options: Any) -> None:
    """Puts a legend at the right, or below if narrow. `entries` are handles and labels, if given."""
    if not is_narrow():
        legend = figure.legend(*entries, loc="center right", **options)
        share = legend.get_window_extent().width / figure.bbox.width
        figure.set_layout_engine(_Layout((0, 0, 0.99 - share, 1)))
    else:
        handles, labels = entries or figure.axes[0].get_legend_handles_labels()
        legend_below(figure, handles, labels, title=options.get("title"), handlelength=1)


def legend_below(figure: Figure, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    """Puts a legend below, in as many columns as fit. The figure grows to hold it."""
    options = {"handlelength": 2.4, "columnspacing": 1.2, "handletextpad": 0.6} | options
    for columns in range(min(len(labels), 5), 0, -1):
        legend = figure.legend(handles, labels, loc="lower center", borderaxespad=0, ncols=columns, **options)
        box = legend.get_window_extent()
        width = box.width / figure.dpi
        height = box.height / figure.dpi
        if width < 0.98 * figure.get_figwidth() or columns == 1:
            figure.set_figheight(figure.get_figheight() + height)
            figure.set_layout_engine(_Layout((0, height / figure.get_figheight(), 1, 1)))
            return
        legend.remove()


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
    figure.savefig(image, format=file_format, dpi=300 if chosen_width() else 150)
    return image.getvalue()


def as_svg(figure: Figure) -> bytes:
    """Returns the figure for a page. `savefig` would draw it twice."""
    image = io.BytesIO()
    figure.set_dpi(200)  # of what is drawn as pixels, such as a scan's map
    FigureCanvasSVG(figure).print_svg(image)  # type: ignore[no-untyped-call]
    return image.getvalue()
