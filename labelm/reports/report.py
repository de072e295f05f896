"""From files to reports on the disk."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labelm.errors import InputError
from labelm.lifecycle import refuse_unwritable
from labelm.reports.comparison_page import Entrant, Variants, comparison_page
from labelm.reports.curve_sections import curve_blocks
from labelm.reports.opening import summarise
from labelm.reports.page import Page, to_html
from labelm.reports.panels import Point, Results
from labelm.reports.scan_page import scan_page
from labelm.reports.session_page import session_page
from labelm.reports.style import house_style, rendered
from labelm.results import Summary
from labelm.session import Session, restore_newest
from labelm.session.public import public_session
from labelm.studies.scan_bounds import public_scan
from labelm.studies.scan_file import Scan, session_or_scan
from labelm.studies.twin_scores import twin_scores

_OUR_MARK = b'<meta name="generator" content="labelm">'
_HEAD_BYTES = 500  # the mark lies within these


@dataclass(frozen=True)
class Report:
    """A report that has been written: its page, the files that it shows, and any figures that were saved."""

    path: Path
    sources: list[Path]
    simulated: bool
    """Whether any of the sources is."""
    figures: list[Path]


def write_reports(
    paths: Sequence[Path],
    out: Path | None = None,
    figures: str | None = None,
    width_inches: float | None = None,
    *,
    with_twins: bool = True,
    simulating: Callable[[str], None] = lambda name: None,
) -> Iterator[Report]:
    """Writes and yields a page for each scan, and one that compares the sessions with all that is given.

    `figures` is pdf, svg or png. `simulating` is told each measured session as its twin is run.
    """
    entrants: dict[Path, Entrant] = {}
    variants = Variants()
    scans = []
    for path in {path.resolve(): path for path in paths}.values():
        opened = session_or_scan(path)
        if isinstance(opened, Session):
            with opened.suspected():
                session = opened
                summarise(session)  # which analyses an unfinished one
                entrants[path] = Entrant.of(session, variants)
        else:
            scans.append(public_scan(opened))
            yield _write(
                scan_page(scans[-1], path), [path], path.name, out, figures, width_inches, simulated=True
            )
    if len(entrants) == 1:
        yield _report_session(session, out, figures, width_inches, scans)
    elif entrants:
        path_of = {each.point: path for path, each in entrants.items()}

        def twin_of(point: Point) -> Results:
            measured = Session.read(path_of[point])
            with measured.suspected():
                return twin_scores(measured, simulating)

        simulated = any(each.summary.simulated for each in entrants.values())
        page = comparison_page(list(entrants.values()), scans, twin_of if with_twins else None)
        first, *_ = entrants.values()
        yield _write(
            page, list(entrants), first.summary.session.name, out, figures, width_inches, simulated=simulated
        )


def report_replays(path: Path, replays: Iterable[tuple[Session, Summary]], out: Path | None) -> Report:
    """Writes one page for the points of `replay --over`, named for the keys that they sweep."""
    refuse_unwritable("--out", out or path.parent)
    entrants = []
    variants = Variants()
    for session, summary in replays:
        entrants.append(Entrant.of(session, variants))
        keys = "-".join(key.rpartition(".")[2] for key in summary.settings)
    first = entrants[0].summary
    named = path.with_name(f"{first.session.stem}-over-{keys}.h5")
    return _write(comparison_page(entrants), [named], named.name, out, None, None, simulated=first.simulated)


def leave_report(path: Path) -> Path:
    """Writes the report at the end of a sitting. It shows stored results only, so Ctrl-C need not wait."""
    restore_newest(path)
    return _report_session(Session.read(path), None, None).path


def _report_session(
    session: Session,
    out: Path | None,
    figures: str | None,
    width_inches: float | None = None,
    scans: Sequence[Scan] = (),
) -> Report:
    with session.suspected():
        public = public_session(session)
        page = session_page(public, summarise(public, analyse=False))
        point = Entrant.of(session, Variants()).point if scans else None
        if point:
            blocks, _ = curve_blocks([point], scans)
            page = replace(page, sections={"Beside the scans": blocks} | page.sections)
        return _write(
            page, [session.path], public.path.name, out, figures, width_inches, simulated=session.simulated
        )


def _write(
    page: Page,
    sources: list[Path],
    name: str,
    out: Path | None,
    figures: str | None,
    width_inches: float | None,
    *,
    simulated: bool,
) -> Report:
    """Writes the page. `name` is that of the first source's file, as it may leave the lab."""
    first, *others = sources
    stem = f"{Path(name).stem}-and-{len(others)}-more" if others else Path(name).stem
    path = (out or first.parent) / f"{stem}.html"
    refuse_unwritable("--out", path.parent)
    _refuse_a_strangers(path)
    _replace(path, to_html(page).encode(errors="backslashreplace"))
    saved = []
    if figures:
        folder = path.with_name(f"{path.stem}-figures")
        refuse_unwritable("--figures", folder)
        for chart in page.charts:
            saved.append(folder / f"{chart.name}.{figures}")
            with house_style(width_inches):
                _replace(saved[-1], rendered(chart.draw(), figures))
    return Report(path, sources, simulated, saved)


def _refuse_a_strangers(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if _OUR_MARK not in file.read(_HEAD_BYTES):
                raise InputError(
                    f"{path} is already there, and is no report of labelm's. Move it away, or name another "
                    "folder with --out."
                )


def _replace(path: Path, data: bytes) -> None:
    """Writes the file in one step, so that a full disk leaves the last report whole."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
