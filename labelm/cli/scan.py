"""`scan`: a grid of settings, scored on the ideal model."""

from pathlib import Path
from typing import Any

import numpy as np
import typer

from labelm import limits
from labelm.cli.options import RUNS, ConfigFile, Jobs, Json, Out, Over, Set
from labelm.cli.progress import showing_progress
from labelm.cli.terminal import complain, say, say_json, stderr
from labelm.config import load_config
from labelm.config.sweeps import parse_axes
from labelm.errors import INTERRUPTED
from labelm.folders import refuse_unwritable
from labelm.reports.scan_figures import scan_figure
from labelm.reports.style import house_style, rendered
from labelm.safety.interrupts import until_stopped
from labelm.studies.scan import empty_scan, fill_scan
from labelm.studies.scan_file import Scan, settings_text, write_scan
from labelm.studies.scan_plan import plan_scan
from labelm.wording import METRIC_NAMES, SIMULATED, counted

_MOST_LISTED = 24


def command(
    config: ConfigFile,
    over: Over = None,
    overrides: Set = None,
    out: Out = RUNS,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Score a grid of settings on the ideal model.

    Every point has the repartitions of `labelm run`. Ctrl-C keeps the points that are finished.
    """
    axes = parse_axes(over or (), limits.SCAN_POINTS)
    plan = plan_scan(load_config(config, overrides or ()), axes)
    scores = empty_scan(plan)
    refuse_unwritable("--out", out)
    path = write_scan(scores, out)
    with until_stopped() as stopped:
        say(f"{scores.name} (SIMULATED): {counted(plan.points, 'point')}, writing {path}", to=stderr)
        with showing_progress(scores.name, "points") as progress:
            fill_scan(plan, scores, path, progress, jobs=jobs or -1)
    summary = _summary(scores, path)
    with house_style():
        Path(summary["figure"]).write_bytes(rendered(scan_figure(scores), "png"))
    if as_json:
        say_json(summary)
    else:
        _show(scores, summary)
    if stopped.is_set():
        complain(f"Interrupted. The finished points, {scores.finished} of {plan.points}, are kept in {path}.")
        raise typer.Exit(INTERRUPTED)


def _summary(scores: Scan, path: Path) -> dict[str, Any]:
    def listed(values: Any) -> Any:
        return np.where(np.isfinite(values), values, np.array(None)).tolist()

    at = scores.best
    capacity = {name: listed(values) for name, values in scores.capacity.items()}
    return {
        "scan": str(path),
        "figure": str(path.with_suffix(".png")),
        "name": scores.name,
        "simulated": True,
        "complete": scores.complete,
        "metric": scores.metric,
        "axes": scores.axes,
        "mean": listed(scores.mean),
        "std": listed(scores.std),
        "baselines": {name: listed(values) for name, values in scores.baselines.items()},
        **({"capacity": {"total": listed(scores.mean), **capacity}} if capacity else {}),
        "best": at and {"settings": scores.settings_at(at), "mean": scores.mean[at], "std": scores.std[at]},
        "notes": scores.notes,
    }


def _show(scores: Scan, summary: dict[str, Any]) -> None:
    def line(at: tuple[int, ...]) -> str:
        return f"{scores.text_at(at)} at {settings_text(scores.settings_at(at))}"

    mark = "" if scores.complete else " (PARTIAL)"
    say(f"\n{scores.name}, {METRIC_NAMES[scores.metric]}{mark}", "bold")
    say(SIMULATED, "bold yellow")
    if scores.finished <= _MOST_LISTED:
        for at in np.argwhere(np.isfinite(scores.mean)):
            say(f"  {line(tuple(at))}")
    best = scores.best
    if best:
        say(f"  best: {line(best)}", "bold")
        rivals = scores.rivals_at(best)
        if rivals:
            say(f"      on the same rows: {rivals}")
        if not scores.capacity:
            say("      picked by its test rows, and so too good; `labelm tune` chooses without them")
    for note in scores.notes:
        say(f"Note: {note}")
    say(f"Scan: {summary['scan']}\nFigure: {summary['figure']}")
