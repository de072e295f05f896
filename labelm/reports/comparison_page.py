"""The report that compares sessions: their scores, and the settings in which they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from labelm.config import Config
from labelm.config.public import all_settings, public_settings
from labelm.errors import UNSAFE
from labelm.procedures import procedure_class
from labelm.reports.bench_sections import settings_used_by
from labelm.reports.curve_sections import TwinOf, curve_blocks
from labelm.reports.opening import summarise
from labelm.reports.page import Block, Chart, Page, Table
from labelm.reports.panel_figures import Source
from labelm.reports.panels import Point, modelled_by, settings_of
from labelm.reports.score_figures import scores_caption, scores_figure
from labelm.reports.session_page import MODEL_NAMES
from labelm.reports.style import marks_text
from labelm.results import Summary
from labelm.session import Session, layout
from labelm.session.public import public_session
from labelm.studies.scan_file import Scan
from labelm.wording import (
    METRIC_NAMES,
    SIMULATED,
    duration_text,
    headlines,
    value_text,
)

_MOST_DRAWN = 40
_LONGEST_VALUE = 24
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
    """What is compared of a session, as text and numbers: a long sweep's sessions need not fit in memory."""

    summary: Summary
    fits_the_model: bool
    settings: dict[str, Any]
    unused: frozenset[str]
    """The keys of the settings that had no bearing on it."""
    point: Point | None
    """Only a finished session that trained its own weights can lie on a curve."""

    @classmethod
    def of(cls, original: Session, variants: Variants) -> "Entrant":
        """Returns what is compared of this session, all of which may leave the lab."""
        session = public_session(original)
        summary = summarise(session, analyse=False)
        settings = settings_of(session.config)
        unused = frozenset(settings) - set(settings_used_by(session))
        settings[_VARIANT] = variants.of(original.config)
        point = None
        if summary.results and summary.complete and procedure_class(session.kind).trains:
            point = Point(_source_of(session, settings), settings, summary.results, unused)
        return cls(summary, layout.BENCH_FILE in session, settings, unused, point)


def comparison_page(
    entrants: list[Entrant], scans: Sequence[Scan] = (), twin_of: TwinOf | None = None
) -> Page:
    """Returns the page that compares these sessions. `twin_of` gives a measured point's dry run."""
    mixed = len({each.summary.simulated for each in entrants}) > 1
    named = {}
    for number, each in enumerate(entrants, 1):
        marks = marks_text(simulated=mixed and each.summary.simulated, state=each.summary.state)
        if each.summary.recorded_elsewhere:
            marks += " (recorded elsewhere)"
        named[f"{number}. {each.summary.name}{marks}"] = each
    summaries = {name: each.summary for name, each in named.items()}
    banners = ["Some of these sessions are SIMULATED, and are marked so."] if mixed else []
    if all(each.simulated for each in summaries.values()):
        banners.append(SIMULATED)
    if not all(each.complete for each in summaries.values()):
        banners.append("Some of these sessions are PARTIAL or DAMAGED, and are marked so.")
    scores = [
        (name, headline.label, headline.with_caveat, "; ".join(headline.details))
        for name, each in summaries.items()
        for headline in headlines(each)
    ]
    models = [
        (name, *(f"{each.calibrated.model[key]:.4f}" for key in MODEL_NAMES))
        for name, each in summaries.items()
        if each.calibrated
    ]
    notes = [(name, note) for name, each in summaries.items() for note in each.notes]
    facts = [
        (name, each.kind, each.state, *_cost(each), each.session.name) for name, each in summaries.items()
    ]
    curves, drawn = curve_blocks([each.point for each in entrants if each.point], scans, twin_of)
    others = {name: each.summary for name, each in named.items() if each.point not in drawn}
    charts = [chart for metric in METRIC_NAMES for chart in _charts(metric, others)]
    # A calibration has no task, and its model is the one from before it: beside runs, all would differ.
    runs = {name: each for name, each in named.items() if not each.fits_the_model}
    return Page(
        title=f"{len(entrants)} sessions compared",
        subtitle=", ".join(dict.fromkeys(each.summary.name for each in entrants[:_MOST_DRAWN])),
        banners=banners,
        dangers=[f"{UNSAFE} after {name}." for name, each in summaries.items() if not each.safe],
        headlines=(),
        notes=(),
        sections={
            "Scores": [*curves, *charts, *_table(("Session", "Result", "Value", "What it rests on"), scores)],
            "Calibrations": _table(("Session", *MODEL_NAMES.values()), models),
            "Notes": _table((), notes),
            "Settings that differ": _differences(runs or named),
        },
        folded={
            "Sessions": _table(("Session", "Kind", "State", "Settles", "Bench time", "File"), facts),
        },
    )


def _cost(summary: Summary) -> tuple[str, str]:
    if summary.recorded_elsewhere:
        return "–", "–"
    return f"{summary.settles:,}", duration_text(summary.bench_seconds)


def _source_of(session: Session, settings: dict[str, Any]) -> Source:
    if session.config.recorded_elsewhere:
        return Source.ELSEWHERE
    if session.on_twins:
        return modelled_by(settings)
    return Source.EMULATOR if session.simulated else Source.BENCH


def _charts(metric: str, named: dict[str, Summary]) -> list[Block]:
    """Scores of different metrics never share an axis."""
    named = {
        name: each
        for name, each in named.items()
        if any(result.metric == metric for result in each.results.values())
    }
    if not named:
        return []
    scores = [
        (f"{name}, {mode}", mode, result)
        for name, each in named.items()
        for mode, result in each.results.items()
    ]
    caption = scores_caption([result for *_, result in scores])
    if len(scores) > _MOST_DRAWN:
        caption += f" Only the first {_MOST_DRAWN} scores are drawn."
    simulated = {each.simulated for each in named.values()}
    title = "Scores (some SIMULATED)" if len(simulated) > 1 else "Scores"
    draw = partial(scores_figure, title, scores[:_MOST_DRAWN], simulated=all(simulated))
    return [Chart(f"scores-{metric}", draw, caption, is_wide=True)]


def _differences(named: dict[str, Entrant]) -> list[Block]:
    keys = _differing_keys(list(named.values()))
    if not keys:
        return ["None."]
    table = [("Session", *keys)]
    for name, each in named.items():
        values = [None if key in each.unused else each.settings.get(key) for key in keys]
        table.append((name, *map(_short, values)))
    if len(keys) > len(named):  # the longer side goes down the page
        table = list(zip(*table, strict=True))
    blocks: list[Block] = [Table(table[0], table[1:])]
    if _VARIANT in keys:
        blocks.append(f"{_VARIANT} stands for what is not shown: drivers' options, start values and folders.")
    return blocks


def _differing_keys(entrants: list[Entrant]) -> list[str]:
    keys = dict.fromkeys(key for each in entrants for key in each.settings if key not in each.unused)
    first = entrants[0].settings
    return [key for key in keys if any(each.settings.get(key) != first.get(key) for each in entrants)]


def _short(value: object) -> str:
    """The end of a long value, which for a path is the part that tells."""
    text = "–" if value is None else value_text(value)
    return text if len(text) <= _LONGEST_VALUE else f"…{text[-_LONGEST_VALUE:]}"


def _table(header: tuple[str, ...], rows: list[Any]) -> list[Block]:
    return [Table(header, rows)] if rows else []
