"""`scan`: a grid of settings, scored on the ideal model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labelm.cli.options import RUNS, ConfigFile, Json, Out, Over, Set
from labelm.errors import INTERRUPTED, InputError
from labelm.safety.interrupts import until_stopped

if TYPE_CHECKING:
    from labelm.studies.scan_file import Scan

Jobs = Annotated[int | None, typer.Option(min=1, help="How many cores to use. Default: all.")]

_LINE_EVERY_S = 5
_MOST_LISTED = 24


def scan(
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
    from labelm import limits
    from labelm.cli.terminal import complain, say, say_json, stderr
    from labelm.config import load_config
    from labelm.config.sweeps import parse_axes
    from labelm.reports.scan_figures import scan_figure
    from labelm.reports.style import house_style, rendered
    from labelm.studies.scan import empty_scan, fill_scan
    from labelm.studies.scan_file import write_scan
    from labelm.studies.scan_plan import plan_scan

    axes = parse_axes(over or (), limits.SCAN_POINTS)
    plan = plan_scan(load_config(config, overrides or ()), axes)
    scores = empty_scan(plan)
    with writing_in(out):
        path = write_scan(scores, out)
    with until_stopped() as stopped:
        say(f"{scores.name} (SIMULATED): {plan.points} points, writing {path}", to=stderr)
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
        complain(f"Interrupted. The {scores.finished} finished points of {plan.points} are kept in {path}.")
        raise typer.Exit(INTERRUPTED)


@contextmanager
def writing_in(out: Path) -> Iterator[None]:
    """Refuses a folder that cannot be written. The first write comes before the work, so none is lost."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"--out: cannot write in the folder {out} ({error.strerror}). Name another."
        ) from error


@contextmanager
def showing_progress(title: str, things: str) -> Iterator[Callable[[int, int], None]]:
    """Gives the function that shows progress: a bar on a terminal, and a line now and then elsewhere."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    from labelm.cli.terminal import plain, say, stderr

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    bar = Progress(*columns, TimeRemainingColumn(), console=stderr, transient=True, redirect_stdout=False)
    task = bar.add_task(f"{plain(title)} (SIMULATED)", total=None)
    next_line_s = time.monotonic() + 1

    def show(done: int, total: int) -> None:
        nonlocal next_line_s
        bar.update(task, completed=done, total=total)
        if not stderr.is_terminal and time.monotonic() > next_line_s:
            next_line_s = time.monotonic() + _LINE_EVERY_S
            say(f"{title} (SIMULATED): {done} of {total} {things}", to=stderr)

    with bar if stderr.is_terminal else nullcontext():
        yield show


def _summary(scores: "Scan", path: Path) -> dict[str, Any]:
    import numpy as np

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


def _show(scores: "Scan", summary: dict[str, Any]) -> None:
    import numpy as np

    from labelm.cli.terminal import say
    from labelm.studies.scan_file import settings_text
    from labelm.wording import BASELINE_NAMES, METRIC_NAMES, score_text

    def line(at: tuple[int, ...]) -> str:
        mean = score_text(scores.metric, scores.mean[at])
        return f"{mean} ({scores.detail_at(at)}) at {settings_text(scores.settings_at(at))}"

    mark = "" if scores.complete else " (PARTIAL)"
    say(f"\n{scores.name}, {METRIC_NAMES[scores.metric]}{mark}", "bold")
    say("SIMULATED: no real light was measured.", "bold yellow")
    if scores.finished <= _MOST_LISTED:
        for at in np.argwhere(np.isfinite(scores.mean)):
            say(f"  {line(tuple(at))}")
    best = scores.best
    if best:
        say(f"  best: {line(best)}", "bold")
        rivals = [
            f"{BASELINE_NAMES[name]} {score_text(scores.metric, values[best])}"
            for name, values in scores.shown_baselines.items()
            if np.isfinite(values[best])
        ]
        if rivals:
            say(f"      on the same rows: {', '.join(rivals)}")
        if not scores.capacity:
            say("      picked by its test rows, and so too good; `labelm tune` chooses without them")
    for note in scores.notes:
        say(f"Note: {note}")
    say(f"Scan: {summary['scan']}\nFigure: {summary['figure']}")
