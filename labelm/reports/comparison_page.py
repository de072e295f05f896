"""The report that compares sessions: their scores, and the settings in which they differ."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from labelm.errors import UNSAFE
from labelm.lifecycle import Summary
from labelm.procedures import procedure_class
from labelm.reports.curve_sections import TwinOf, curve_blocks
from labelm.reports.page import SIMULATED, Block, Chart, Page, Table
from labelm.reports.panels import Point, Source, settings_of
from labelm.reports.score_figures import Result, draw_scores
from labelm.reports.session_page import MODEL_NAMES
from labelm.reports.style import is_narrow, literal, new_figure
from labelm.session import Session, layout
from labelm.studies.scan_file import Scan
from labelm.wording import (
    BASELINE_NAMES,
    METRIC_NAMES,
    capacity_lines,
    capacity_text,
    duration_text,
    headline_text,
    rival_text,
    score_text,
)

_MOST_DRAWN = 40
_LONGEST_VALUE = 24


@dataclass(frozen=True)
class Entrant:
    """What is compared of a session, as text and numbers: a long sweep's sessions need not fit in memory."""

    name: str
    kind: str
    fits_the_model: bool
    simulated: bool
    complete: bool
    safe: bool
    metric: str | None
    results: dict[str, Result]
    settings: dict[str, Any]
    point: Point | None
    """Only a finished session that trained its own weights can lie on a curve."""
    scores: list[tuple[str, ...]]
    capacity: dict[str, Any] | None
    facts: tuple[str, ...]
    model: list[str]
    notes: list[str]

    @classmethod
    def of(cls, session: Session, summary: Summary) -> "Entrant":
        results = summary.get("results", {})
        settings = settings_of(session.config)
        source = Source.EMULATOR if session.simulated else Source.BENCH
        is_a_point = bool(results) and summary["complete"] and procedure_class(session.kind).trains
        time = duration_text(summary["bench_seconds"])
        return cls(
            name=session.config.name,
            safe=summary["safe"],
            kind=session.kind,
            fits_the_model=layout.BENCH_FILE in session,
            simulated=session.simulated,
            complete=summary["complete"],
            metric=next((result["metric"] for result in results.values()), None),
            results=results,
            settings=settings,
            point=Point(Source.modelling(settings) if session.on_twins else source, settings, results)
            if is_a_point
            else None,
            scores=[_score_cells(mode, result) for mode, result in results.items()],
            capacity=summary.get("capacity"),
            facts=(summary["state"], f"{summary['settles']:,}", time, session.path.name),
            model=[f"{summary['model'][name]:.4f}" for name in MODEL_NAMES if "model" in summary],
            notes=list(summary["notes"]),
        )


def comparison_page(
    entrants: list[Entrant], scans: Sequence[Scan] = (), twin_of: TwinOf | None = None
) -> Page:
    mixed = len({each.simulated for each in entrants}) > 1
    named = {}
    for number, each in enumerate(entrants, 1):
        marks = " (SIMULATED)" * (mixed and each.simulated) + " (PARTIAL)" * (not each.complete)
        named[f"{number}. {each.name}{marks}"] = each
    banners = ["Some of these sessions are SIMULATED, and are marked so."] if mixed else []
    banners += [SIMULATED] * all(each.simulated for each in entrants)
    banners += ["PARTIAL: not every session is complete."] * (not all(each.complete for each in entrants))
    header = ("Session", "Readout", "Score", "95 % interval", "Test rows", "Linear", "SVM", "Other baselines")
    scores = [(name, *cells) for name, each in named.items() for cells in each.scores]
    models = [(name, *each.model) for name, each in named.items() if each.model]
    capacities = [
        (name, capacity_text(each.capacity), "; ".join(capacity_lines(each.capacity)))
        for name, each in named.items()
        if each.capacity
    ]
    notes = [(name, note) for name, each in named.items() for note in each.notes]
    facts = [(name, each.kind, *each.facts) for name, each in named.items()]
    curves, drawn = curve_blocks([each.point for each in entrants if each.point], scans, twin_of)
    others = {name: each for name, each in named.items() if each.point not in drawn}
    # A calibration has no task, and its model is the one from before it: beside runs, all would differ.
    runs = {name: each for name, each in named.items() if not each.fits_the_model}
    return Page(
        title=f"{len(entrants)} sessions compared",
        subtitle=", ".join(dict.fromkeys(each.name for each in entrants[:_MOST_DRAWN])),
        banners=banners,
        dangers=[f"{UNSAFE} after {name}." for name, each in named.items() if not each.safe],
        headlines=(),
        notes=(),
        sections={
            "Scores": [
                *curves,
                *(c for m in METRIC_NAMES for c in _charts(m, others)),
                *_table(header, scores),
            ],
            "Capacity": _table(("Session", "Capacity", "What it is made of"), capacities),
            "Calibrations": _table(("Session", *MODEL_NAMES.values()), models),
            "Settings that differ": _differences(runs or named),
            "Sessions": _table(("Session", "Kind", "State", "Settles", "Bench time", "File"), facts),
            "Notes": _table((), notes),
        },
    )


def _score_cells(mode: str, result: Result) -> tuple[str, ...]:
    metric, rivals = result["metric"], result.get("same_rows", {})
    return (
        f"{mode} {METRIC_NAMES[metric]}",
        headline_text(result),
        " to ".join(score_text(metric, bound) for bound in result["interval"]),
        f"{result['test_rows']:,}",
        *(rival_text(result, name) if name in rivals else "–" for name in ("linear", "svm")),
        ", ".join(
            f"{BASELINE_NAMES[name]} {rival_text(result, name)}"
            for name in ("same_rule", "network", "majority", "mean", "last_value")
            if name in rivals
        )
        or "–",
    )


def _charts(metric: str, named: dict[str, Entrant]) -> list[Block]:
    """Scores of different metrics never share an axis."""
    named = {name: each for name, each in named.items() if each.metric == metric}
    entrants = list(named.values())
    if not entrants:
        return []
    simulated = {each.simulated for each in entrants}
    title = "Scores" + " (some SIMULATED)" * (len(simulated) > 1)
    caption = "Bars are 95 % confidence intervals. Baselines are on the same rows."
    scores = [
        (textwrap.fill(f"{literal(name, 50)}, {literal(mode)}", 20 if is_narrow() else 80), mode, result)
        for name, each in named.items()
        for mode, result in each.results.items()
    ]
    if len(scores) > _MOST_DRAWN:
        caption += f" Only the first {_MOST_DRAWN} scores are drawn."
    figure = new_figure(title, 1.2 + 0.48 * len(scores[:_MOST_DRAWN]), simulated=all(simulated))
    draw_scores(figure.add_subplot(), scores[:_MOST_DRAWN])
    return [Chart(f"scores-{metric}", figure, caption)]


def _differences(named: dict[str, Entrant]) -> list[Block]:
    if not (keys := _differing_keys(list(named.values()))):
        return ["None."]
    rows = [(name, *(_short(each.settings.get(key)) for key in keys)) for name, each in named.items()]
    table = [("Session", *keys), *rows]
    if len(keys) > len(named):  # the longer side goes down the page
        table = list(zip(*table, strict=True))
    return [Table(table[0], table[1:])]


def _differing_keys(entrants: list[Entrant]) -> list[str]:
    keys = dict.fromkeys(key for each in entrants for key in each.settings)
    first = entrants[0].settings
    return [key for key in keys if any(each.settings.get(key) != first.get(key) for each in entrants)]


def _short(value: object) -> str:
    """The end of a long value, which for a path is the part that tells."""
    text = ", ".join(map(str, value)) if isinstance(value, list) else "–" if value is None else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"…{text[-_LONGEST_VALUE:]}"


def _table(header: tuple[str, ...], rows: list[Any]) -> list[Block]:
    return [Table(header, rows)] if rows else []
