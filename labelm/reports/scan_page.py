"""The report of a scan."""

from pathlib import Path

import numpy as np

from labelm.reports.page import SIMULATED, Chart, Headline, Listing, Page, Sections, Table
from labelm.reports.scan_figures import scan_figure
from labelm.studies.scan_file import Scan, settings_text, value_text
from labelm.wording import BASELINE_NAMES, METRIC_NAMES, score_text

_MOST_POINTS = 20


def scan_page(scan: Scan, path: Path) -> Page:
    sections: Sections = {}
    headlines = []
    if best := scan.best:
        rivals = ", ".join(f"{BASELINE_NAMES[n]} {_text(scan, s[best])}" for n, s in scan.baselines.items())
        details = [
            f"At {settings_text(scan.settings_at(best))}",
            *[f"On the same rows: {rivals}"] * bool(rivals),
        ]
        flatters = "Picked by its test rows, and so too good. labelm tune chooses without them."
        details.append(scan.detail_at(best).capitalize() if scan.capacity else flatters)
        headlines.append(Headline(f"Best {METRIC_NAMES[scan.metric]}", _text(scan, scan.mean[best]), details))
        caption = "The mean over the repartitions, which are the same at every point."
        if scan.capacity:
            caption = "The total capacity, on the same rows at every point."
        sections = {"Scores": [Chart("scan", scan_figure(scan), caption)], "Best points": [_ranking(scan)]}
    partial = f"PARTIAL: {scan.finished:,} of {scan.mean.size:,} points are scored."
    return Page(
        title=scan.name,
        subtitle=f"Scan of the model over {', '.join(scan.axes)} · {scan.mean.size:,} points · {path.name}",
        banners=[SIMULATED] + [partial] * (not scan.complete),
        headlines=headlines,
        notes=scan.notes,
        sections=sections | {"Settings": [Listing("Config", scan.config)]},
    )


def _ranking(scan: Scan) -> Table:
    order = np.argsort(-scan.mean if scan.higher_is_better else scan.mean, axis=None, kind="stable")
    points = zip(*np.unravel_index(order[: min(scan.finished, _MOST_POINTS)], scan.mean.shape), strict=True)
    if scan.capacity:
        rows = [
            (*map(value_text, scan.settings_at(at).values()), _text(scan, scan.mean[at]), scan.detail_at(at))
            for at in points
        ]
        return Table((*scan.axes, "capacity", "made of"), rows)
    grids = (scan.mean, scan.std, *scan.baselines.values())
    return Table(
        (*scan.axes, METRIC_NAMES[scan.metric], "spread", *(BASELINE_NAMES[name] for name in scan.baselines)),
        [
            (*map(value_text, scan.settings_at(at).values()), *(_text(scan, g[at]) for g in grids))
            for at in points
        ],
    )


def _text(scan: Scan, score: float) -> str:
    return score_text(scan.metric, score) if np.isfinite(score) else "not scored"
