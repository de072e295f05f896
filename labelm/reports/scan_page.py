"""The report of a scan."""

from functools import partial
from pathlib import Path

import numpy as np

from labelm.reports.page import Chart, Listing, Page, Sections, Table
from labelm.reports.scan_figures import scan_figure
from labelm.studies.scan_file import Scan, settings_text
from labelm.wording import BASELINE_NAMES, METRIC_NAMES, SIMULATED, Headline, score_text, value_text

_MOST_POINTS = 20


def scan_page(scan: Scan, path: Path) -> Page:
    """Returns the page of the scan that is stored at this path."""
    sections: Sections = {}
    headlines = []
    best = scan.best
    if best:
        rivals = [
            f"{BASELINE_NAMES[name]} {_text(scan, grid[best])}" for name, grid in scan.shown_baselines.items()
        ]
        details = [f"At {settings_text(scan.settings_at(best))}"]
        if rivals:
            details.append(f"On the same rows: {', '.join(rivals)}")
        flatters = "Picked by its test score, which flatters it. labelm tune chooses without the test rows."
        verdict = "" if scan.capacity else flatters
        if scan.capacity:
            details.append(scan.detail_at(best))
        label = f"Best {METRIC_NAMES[scan.metric]}"
        headlines.append(Headline(label, _text(scan, scan.mean[best]), details, verdict))
        caption = (
            "The mean score on the test rows, over the repartitions. A band or bar around a curve is one "
            "standard deviation over them."
        )
        if scan.capacity:
            caption = "The capacity of the model at each point."
        chart = Chart("scan", partial(scan_figure, scan), caption, is_wide=True)
        sections = {"Scores": [chart], "Best points": [_ranking(scan)]}
    unfinished = f"PARTIAL: {scan.finished:,} of {scan.mean.size:,} points are scored."
    return Page(
        title=scan.name,
        subtitle=f"Scan of the model over {', '.join(scan.axes)} · {scan.mean.size:,} points · {path.name}",
        banners=[SIMULATED] if scan.complete else [SIMULATED, unfinished],
        headlines=headlines,
        notes=scan.notes,
        sections=sections,
        folded={"Settings": [Listing("The config, without the lab's options and paths", scan.config)]},
    )


def _ranking(scan: Scan) -> Table:
    order = np.argsort(-scan.mean if scan.higher_is_better else scan.mean, axis=None, kind="stable")
    points = zip(*np.unravel_index(order[: min(scan.finished, _MOST_POINTS)], scan.mean.shape), strict=True)
    baselines = {BASELINE_NAMES[name]: scores for name, scores in scan.shown_baselines.items()}
    rows = []
    for at in points:
        settings = [value_text(value, 4) for value in scan.settings_at(at).values()]
        rivals = [_text(scan, scores[at]) for scores in baselines.values()]
        rows.append((*settings, _text(scan, scan.mean[at]), scan.detail_at(at), *rivals))
    return Table((*scan.axes, METRIC_NAMES[scan.metric], "", *baselines), rows)


def _text(scan: Scan, score: float) -> str:
    return score_text(scan.metric, score) if np.isfinite(score) else "not scored"
