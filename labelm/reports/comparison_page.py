"""The report that compares sessions: their scores, and the settings in which they differ."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from labelm.config import Config
from labelm.config.public import all_settings, public_settings
from labelm.errors import UNSAFE
from labelm.procedures import procedure_class
from labelm.reports.curve_sections import TwinOf, curve_blocks
from labelm.reports.opening import summarise
from labelm.reports.page import Block, Chart, Page, Table
from labelm.reports.panel_figures import Source
from labelm.reports.panels import Point, modelled_by
from labelm.reports.scan_page import scan_chart, scan_headlines
from labelm.reports.score_figures import SCORES_CAPTION, scores_figure
from labelm.reports.session_page import session_headlines
from labelm.reports.style import WIDE_INCHES
from labelm.results import Summary
from labelm.session import Session
from labelm.session.public import public_session
from labelm.session.used_settings import used_settings
from labelm.studies.scan_file import Scan
from labelm.wording import (
    METRIC_NAMES,
    SIMULATED,
    cost_text,
    counted,
    marks_text,
    state_text,
    summary_marks,
    value_text,
)

_MOST_DRAWN = 40
_VARIANT = "bench.variant"
_NO_BEARING = (".resource", ".resources", ".address", ".port", ".wsconfig", ".device", ".driver_folder")


class Variants:
    """Numbers the choices of the settings that stay in the lab, which tell sessions apart."""

    def __init__(self) -> None:
        self._seen: list[dict[str, Any]] = []

    def of(self, config: Config) -> str:
        """Returns the same number for configs that differ only in public settings and in addresses."""
        settings = all_settings(config)
        public = public_settings(settings)
        withheld = {
            key: value
            for key, value in settings.items()
            if value != public.get(key) and not key.endswith(_NO_BEARING)
        }
        if withheld not in self._seen:
            self._seen.append(withheld)
        return f"#{self._seen.index(withheld) + 1}"


@dataclass(frozen=True)
class Entrant:
    """What is compared of a file, as text and numbers: a long sweep's sessions need not fit in memory."""

    summary: Summary
    settings: dict[str, Any]
    """Those that it used."""
    unused: frozenset[str]
    """The keys of those that had no bearing on it."""
    point: Point | None = None
    """Only a finished session that trained its own weights can lie on a curve."""
    scan: Scan | None = None

    @classmethod
    def of(cls, original: Session, variants: Variants) -> "Entrant":
        """Returns what is compared of this session, all of which may leave the lab."""
        session = public_session(original)
        summary = summarise(session, analyse=False)
        variant = {_VARIANT: variants.of(original.config)}
        stated = all_settings(session.config) | variant
        used = used_settings(session) | variant
        unused = frozenset(stated.keys() - used.keys())
        has_trained = summary.capacity or (summary.results and procedure_class(session.kind).trains)
        point = Point(_source_of(session, stated), stated, summary.scores, unused)
        return cls(summary, used, unused, point if summary.complete and has_trained else None)

    @classmethod
    def of_scan(cls, scan: Scan, path: Path) -> "Entrant":
        """Returns what is compared of a public scan."""
        facts = Summary(
            session=path,
            name=scan.name,
            kind="scan",
            simulated=True,
            complete=scan.complete,
            settles=0,
            bench_seconds=0,
            events={},
        )
        used = scan.used_settings
        unused = {*all_settings(scan.base), _VARIANT} - used.keys()
        return cls(facts, used, frozenset(unused), scan=scan)


def comparison_page(entrants: list[Entrant], twin_of: TwinOf | None = None) -> Page:
    """Returns the page that compares these files. `twin_of` gives a measured point's dry run."""
    is_simulated = all(each.summary.simulated for each in entrants)
    named = {}
    for number, each in enumerate(entrants, 1):
        marks = summary_marks(each.summary.changed(simulated=False) if is_simulated else each.summary)
        named[f"{number}. {each.summary.name}{marks}"] = each
    summaries = {name: each.summary for name, each in named.items()}
    banners = [SIMULATED] if is_simulated else []
    if not is_simulated and any(each.simulated for each in summaries.values()):
        banners.append("Some of these sessions are SIMULATED, and are marked so.")
    if any(state_text(each) != "complete" for each in summaries.values()):
        banners.append("Some of these sessions are PARTIAL, DAMAGED or REFUSED, and are marked so.")
    results = [
        (name, headline.label, headline.with_caveat, "; ".join(headline.details))
        for name, each in named.items()
        for headline in (scan_headlines(each.scan) if each.scan else session_headlines(each.summary))
    ]
    notes = [(name, note) for name, each in summaries.items() for note in each.notes]
    facts = [
        (name, its.kind, state_text(its), cost_text(its) if its.settles else "–", its.session.name)
        for name, its in summaries.items()
    ]
    scans = {f"scan-{number}": each.scan for number, each in enumerate(entrants, 1) if each.scan}
    curves, drawn = curve_blocks([each.point for each in entrants if each.point], [*scans.values()], twin_of)
    others = {name: each.summary for name, each in named.items() if each.point not in drawn}
    charts = [chart for metric in METRIC_NAMES for chart in _charts(metric, others, is_simulated)]
    # A calibration has no task, and its model is the one from before it: beside runs, all would differ.
    runs = {name: each for name, each in named.items() if not each.summary.calibrated}
    return Page(
        title=f"{counted(len(entrants), 'session')} compared",
        subtitle=", ".join(dict.fromkeys(each.summary.name for each in entrants[:_MOST_DRAWN])),
        banners=banners,
        dangers=[f"{UNSAFE} after {name}." for name, each in summaries.items() if not each.safe],
        sections={
            "Scores": [*curves, *charts, Table(("Session", "Result", "Value", "What it rests on"), results)],
            "Scans": [scan_chart(name, scan) for name, scan in scans.items() if scan.best],
            "Notes": [Table((), notes)],
            "Settings that differ": _differences(runs or named),
        },
        folded={"Sessions": [Table(("Session", "Kind", "State", "At the bench", "File"), facts)]},
    )


def _source_of(session: Session, settings: dict[str, Any]) -> Source:
    if session.config.recorded_elsewhere:
        return Source.ELSEWHERE
    if session.on_twins:
        return modelled_by(settings)
    return Source.EMULATOR if session.simulated else Source.BENCH


def _charts(metric: str, named: dict[str, Summary], is_simulated: bool) -> list[Block]:
    """Scores of different metrics never share an axis."""
    scores = [
        (f"{name}, {mode}", mode, result)
        for name, each in named.items()
        for mode, result in each.scores.items()
        if result.metric == metric
    ]
    caption = "A capacity has no interval." if metric == "capacity" else SCORES_CAPTION
    if len(scores) > _MOST_DRAWN:
        caption += f" Only the first {_MOST_DRAWN} scores are drawn."
    draw = partial(scores_figure, "Scores", marks_text(simulated=is_simulated), scores[:_MOST_DRAWN])
    return [Chart(f"scores-{metric}", draw, caption, WIDE_INCHES)] if scores else []


def _differences(named: dict[str, Entrant]) -> list[Block]:
    keys = [
        key
        for key in dict.fromkeys(key for each in named.values() for key in each.settings)
        if len({value_text(each.settings.get(key)) for each in named.values() if key not in each.unused}) > 1
    ]
    if not keys:
        return ["None."]
    table = [("Session", *keys)]
    table += [(name, *(_shown(each.settings.get(key)) for key in keys)) for name, each in named.items()]
    if len(keys) > len(named):  # the longer side goes down the page
        table = list(zip(*table, strict=True))
    remark = f"{_VARIANT} stands for what is not shown: drivers' options, start values and folders."
    return [Table(table[0], table[1:]), remark if _VARIANT in keys else ""]


def _shown(value: object) -> str:
    return "–" if value is None else value_text(value)
