"""From files to reports on the disk."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from labelm.errors import InputError
from labelm.folders import refuse_unwritable, replace_file
from labelm.reports.comparison_page import Entrant, Variants, comparison_page
from labelm.reports.opening import summarise
from labelm.reports.page import Page, to_html
from labelm.reports.panels import Point, Results
from labelm.reports.scan_page import scan_page
from labelm.reports.session_page import session_page
from labelm.reports.style import drop_title, house_style, rendered
from labelm.results import Summary
from labelm.session import Session, restore_newest
from labelm.session.public import public_session
from labelm.studies.scan_file import Scan, public_scan, session_or_scan
from labelm.studies.twin_scores import twin_scores

_OUR_MARK = b'<meta name="generator" content="labelm">'
_HEAD_BYTES = 500  # the mark lies within these


@dataclass(frozen=True)
class Report:
    """A report that has been written."""

    path: Path
    page: Page
    simulated: bool
    """Whether any of the files that it shows is."""

    def save_figures(
        self, file_format: str, width_inches: float | None = None, *, with_titles: bool = True
    ) -> list[Path]:
        """Saves each figure beside the page, as pdf, svg or png, and returns the paths.

        With a width, they are laid out to be printed at that size, and otherwise as on the page.
        """
        folder = self.path.with_name(f"{self.path.stem}-figures")
        refuse_unwritable("--figures", folder)
        saved = []
        for chart in self.page.charts:
            saved.append(folder / f"{chart.name}.{file_format}")
            with house_style(width_inches or chart.width_inches, is_printed=bool(width_inches)):
                figure = chart.draw()
                if not with_titles:
                    drop_title(figure)
                replace_file(saved[-1], rendered(figure, file_format))
        return saved


def write_report(
    paths: Sequence[Path],
    out: Path | None = None,
    *,
    with_twins: bool = True,
    simulating: Callable[[str], None] = lambda name: None,
) -> Report:
    """Writes the page of one session or scan, or the page that compares several.

    `simulating` is told each measured session as its twin is run.
    """
    first, *others = {path.resolve(): path for path in paths}.values()
    folder = out or first.parent
    if not others:
        opened = _analysed(first)
        if isinstance(opened, Scan):
            return _write(scan_page(opened, first), folder, first.stem, simulated=True)
        return _report_session(opened, folder)
    variants = Variants()
    entrants = {path: _entrant(path, variants) for path in (first, *others)}

    def twin_of(point: Point) -> Results:
        measured = Session.read(next(path for path, each in entrants.items() if each.point is point))
        with measured.suspected():
            return twin_scores(measured, simulating)

    page = comparison_page(list(entrants.values()), twin_of if with_twins else None)
    stem = f"{entrants[first].summary.session.stem}-and-{len(others)}-more"
    return _write(page, folder, stem, simulated=any(each.summary.simulated for each in entrants.values()))


def report_replays(path: Path, replays: Iterable[tuple[Session, Summary]], out: Path | None) -> Report:
    """Writes one page for the points of `replay --over`, named for the keys that they sweep."""
    refuse_unwritable("--out", out or path.parent)
    entrants = []
    variants = Variants()
    for session, summary in replays:
        entrants.append(Entrant.of(session, variants))
        keys = "-".join(key.rpartition(".")[2] for key in summary.settings)
    first = entrants[0].summary
    stem = f"{first.session.stem}-over-{keys}"
    return _write(comparison_page(entrants), out or path.parent, stem, simulated=first.simulated)


def leave_report(path: Path) -> Path:
    """Writes the report at the end of a sitting. It shows stored results only, so Ctrl-C need not wait."""
    restore_newest(path)
    return _report_session(Session.read(path), path.absolute().parent).path


def _analysed(path: Path) -> Session | Scan:
    """Returns a scan as it may leave the lab, or a session with the results of its rows so far."""
    opened = session_or_scan(path)
    if isinstance(opened, Scan):
        return public_scan(opened)
    with opened.suspected():
        summarise(opened)
    return opened


def _entrant(path: Path, variants: Variants) -> Entrant:
    opened = _analysed(path)
    if isinstance(opened, Scan):
        return Entrant.of_scan(opened, path)
    with opened.suspected():
        return Entrant.of(opened, variants)


def _report_session(session: Session, folder: Path) -> Report:
    with session.suspected():
        public = public_session(session)
        page = session_page(public, summarise(public, analyse=False))
        return _write(page, folder, public.path.stem, simulated=session.simulated)


def _write(page: Page, folder: Path, stem: str, *, simulated: bool) -> Report:
    path = folder / f"{stem}.html"
    refuse_unwritable("--out", folder)
    _refuse_a_strangers(path)
    replace_file(path, to_html(page).encode(errors="backslashreplace"))
    return Report(path, page, simulated)


def _refuse_a_strangers(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if _OUR_MARK not in file.read(_HEAD_BYTES):
                raise InputError(
                    f"{path} is already there, and is no report of labelm's. Move it away, or name another "
                    "folder with --out."
                )
