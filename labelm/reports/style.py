"""What all figures share: colours, fonts, the mark of simulated data, and users' text kept as text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from labelm.arrays import Ints

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's, which colour-blind readers can tell apart. Give each its marker too, for grey print."""
MARKERS = "os^Dv<"
GREY = "#8a8f98"
PALE = "#e3e5e8"
MODE_COLOURS = {"digital": COLOURS[0], "optical": COLOURS[1]}
WIDTH_INCHES = 8.6

_WIDER_FONTS = ("Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS", "Noto Sans CJK JP")
_SETTINGS = {
    "font.size": 9,
    "axes.titlesize": 9,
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


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this. It sets the user's matplotlibrc aside, which might send labels to LaTeX."""
    installed = set(fontManager.get_font_names())
    fonts = ["sans-serif", *(name for name in _WIDER_FONTS if name in installed)]
    settings: dict[Any, Any] = _SETTINGS | {"font.family": fonts}
    with matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def new_figure(title: str, height_inches: float, *, simulated: bool) -> Figure:
    """A figure may be copied out of its report, so it says itself that it is simulated."""
    figure = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    figure.suptitle(title + " (SIMULATED)" * simulated, x=0.008, ha="left", weight="bold", size=10)
    return figure


def literal(text: str, longest: int = 24) -> str:
    """A user's name or label: on one line, short, never mathtext, and not hidden from a legend."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def evenly(count: int, most: int) -> Ints:
    """At most this many of `range(count)`, spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def rendered(figure: Figure, file_format: str) -> bytes:
    """The figure as a pdf, svg or png file."""
    image = io.BytesIO()
    figure.savefig(image, format=file_format, dpi=150)
    return image.getvalue()
