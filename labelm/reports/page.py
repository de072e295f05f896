"""What a report is made of, and the HTML page that shows it."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from labelm.reports.style import rendered


@dataclass(frozen=True)
class Headline:
    label: str
    value: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    name: str
    """Names its file, when figures are saved."""
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Listing:
    """Text to be shown as it is, folded away under its title."""

    title: str
    text: str


Block = str | Chart | Table | Listing
Sections = dict[str, list[Block]]
"""By heading. One with no blocks is left out."""


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    banners: Sequence[str]
    """What must be known before any figure is believed."""
    headlines: Sequence[Headline]
    notes: Sequence[str]
    sections: Sections
    dangers: Sequence[str] = ()
    """Why a bench may not be safe. They stand above the title."""

    @property
    def charts(self) -> list[Chart]:
        return [block for blocks in self.sections.values() for block in blocks if isinstance(block, Chart)]


SIMULATED = "SIMULATED: no real light was measured."


def to_html(page: Page) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["address"] = _address
    template = files("labelm.reports").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(page=page)


def _address(figure: Figure) -> str:
    """As an image, an SVG keeps its ids to itself, runs nothing, and can be saved from the browser."""
    return "data:image/svg+xml;base64," + b64encode(rendered(figure, "svg")).decode()
