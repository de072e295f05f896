"""What a report is made of, and the HTML page that shows it."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from labelm.reports.style import NARROW_INCHES, as_svg, house_style
from labelm.wording import Headline, value_text


@dataclass(frozen=True)
class Chart:
    """A figure with its caption. It is drawn only when the page is written."""

    name: str
    """Names its file, when figures are saved."""
    draw: Callable[[], Figure]
    """Makes the figure in the present `house_style`, which differs between the page and a saved file."""
    caption: str
    width_inches: float = NARROW_INCHES
    is_on_the_page: bool = True
    """A figure of nothing but noise is only saved."""


@dataclass(frozen=True)
class Table:
    """Rows of cells, under a header that may be empty."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Listing:
    """Text to be shown as it is, folded away under its title."""

    title: str
    text: str

    @classmethod
    def of(cls, title: str, values: Mapping[str, object]) -> "Listing":
        """Returns the listing with a line for each name and its value."""
        return cls(title, "\n".join(f"{name}: {value_text(value)}" for name, value in values.items()))


Block = str | Chart | Table | Listing
Sections = dict[str, list[Block]]
"""By heading. One with nothing to show is left out, and so is an empty text or table."""


@dataclass(frozen=True)
class Page:
    """All that one report shows."""

    title: str
    subtitle: str
    banners: Sequence[str]
    """What must be known before any figure is believed."""
    sections: Sections
    headlines: Sequence[Headline] = ()
    notes: Sequence[str] = ()
    folded: Sections = field(default_factory=dict)
    """These come last, and show only their headings until they are opened."""
    dangers: Sequence[str] = ()
    """Why a bench may not be safe. They stand above the title."""

    @property
    def charts(self) -> list[Chart]:
        """Every figure of the page, in its order."""
        sections = [*self.sections.values(), *self.folded.values()]
        return [block for blocks in sections for block in blocks if isinstance(block, Chart)]


FULL_COMB = "The full comb is the power that arrives with both filters open."


def to_html(page: Page) -> str:
    """Returns the page as one HTML file, with its figures inside."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["unbroken"] = lambda text: str(text).replace(" %", "\N{NO-BREAK SPACE}%")
    environment.filters["sentence"] = lambda text: text[0].upper() + text[1:]
    environment.tests["shown"] = _is_shown
    environment.filters["image"] = _image
    template = files("labelm.reports").joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(page=page)


def _is_shown(block: Block) -> bool:
    if isinstance(block, Chart):
        return block.is_on_the_page
    return bool(block.rows if isinstance(block, Table) else block)


def _image(chart: Chart) -> dict[str, str]:
    """As an image, an SVG keeps its ids to itself, runs nothing, and can be saved from the browser."""
    with house_style(chart.width_inches):
        figure = chart.draw()
        address = "data:image/svg+xml;base64," + b64encode(as_svg(figure)).decode()
    return {"address": address, "title": figure.get_suptitle()}
