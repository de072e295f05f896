"""The report of a scan."""

from functools import partial
from pathlib import Path

import numpy as np

from labelm.reports.page import Chart, Listing, Page, Table
from labelm.reports.scan_figures import scan_figure
from labelm.reports.style import WIDE_INCHES
from labelm.studies.scan_file import Scan, settings_text
from labelm.wording import METRIC_NAMES, SIMULATED, Headline, counted, score_text, value_text

_MOST_POINTS = 20


def scan_page(scan: Scan, path: Path) -> Page:
    """Returns the page of the scan that is stored at this path."""
    points = counted(scan.mean.size, "point")
    unfinished = f"PARTIAL: scored are {scan.finished:,} of {points}."
    return Page(
        title=scan.name,
        subtitle=f"Scan of the model over {', '.join(scan.axes)} · {points} · {path.name}",
        banners=[SIMULATED] if scan.complete else [SIMULATED, unfinished],
        headlines=scan_headlines(scan),
        notes=scan.notes,
        sections={"Scores": [scan_chart("scan", scan)], "Best points": [_ranking(scan)]} if scan.best else {},
        folded={"Settings": [Listing.of("Settings that this scan used", scan.used_settings)]},
    )


def scan_headlines(scan: Scan) -> list[Headline]:
    """Returns the best point, if any is scored."""
    best = scan.best
    if not best:
        return []
    rivals = scan.rivals_at(best)
    details = [f"at {settings_text(scan.settings_at(best))}"]
    if rivals:
        details.append(f"on the same rows: {rivals}")
    caveat = "" if scan.capacity else "picked by its test score, which flatters it"
    value = score_text(scan.metric, scan.mean[best])
    return [Headline(f"best {METRIC_NAMES[scan.metric]}", value, details, caveat=caveat)]


def scan_chart(name: str, scan: Scan) -> Chart:
    """Returns the scan's figure, under this name."""
    caption = "A band or bar around a curve is one standard deviation over the repartitions."
    return Chart(name, partial(scan_figure, scan), "" if scan.capacity else caption, WIDE_INCHES)


def _ranking(scan: Scan) -> Table:
    order = np.argsort(-scan.mean if scan.higher_is_better else scan.mean, axis=None, kind="stable")
    points = zip(*np.unravel_index(order[: min(scan.finished, _MOST_POINTS)], scan.mean.shape), strict=True)
    rows = []
    for at in points:
        settings = [value_text(value, 4) for value in scan.settings_at(at).values()]
        rows.append((*settings, scan.text_at(at), scan.rivals_at(at)))
    return Table((*scan.axes, METRIC_NAMES[scan.metric], "on the same rows" if scan.baselines else ""), rows)
