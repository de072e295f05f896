"""`study`: the paper's simulation study, redrawn."""

from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.options import RUNS, Jobs, Json, Out
from labelm.cli.progress import showing_progress
from labelm.cli.terminal import complain, say, say_json, warn
from labelm.config import BenchConfig
from labelm.errors import INTERRUPTED, InputError
from labelm.folders import refuse_unwritable
from labelm.reports.scan_figures import comb_figure, scan_figure
from labelm.reports.style import house_style, rendered
from labelm.safety.interrupts import until_stopped
from labelm.session import free_path
from labelm.studies.paper import plan_study
from labelm.studies.scan import empty_scan, fill_scan
from labelm.studies.scan_file import Scan
from labelm.studies.scan_plan import ScanPlan
from labelm.wording import SIMULATED

Dataset = StrEnum("Dataset", ["iris", "wine", "banknote", "nlc"])
Format = StrEnum("Format", ["png", "pdf", "svg"])


def command(
    tasks: Annotated[
        list[Dataset] | None, typer.Option("--task", help="Only this task. Repeatable. Default: all four.")
    ] = None,
    banknote: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A copy of the banknote file. Default: the download.")
    ] = None,
    points: Annotated[int, typer.Option(min=4, max=400, help="How many values of m1 to take.")] = 48,
    repartitions: Annotated[int, typer.Option(min=1, max=1000, help="Repartitions at each point.")] = 20,
    image_format: Annotated[Format, typer.Option("--format", help="The figures' format.")] = Format.png,
    out: Out = RUNS,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Redraw the paper's simulation study on the ideal model.

    Writes a new folder of figures, and the scans behind them.
    """
    plans, left_out = _plans(tasks or list(Dataset), points, repartitions, banknote)
    refuse_unwritable("--out", out)
    folder = free_path(out, "study-simulated", suffix="")
    folder.mkdir()
    by_topic: dict[str, list[Scan]] = defaultdict(list)
    with until_stopped() as stopped:
        for (task, topic), plan in plans.items():
            scan = empty_scan(plan)
            by_topic[topic].append(scan)
            with showing_progress(f"{scan.name}, {topic}", "points") as progress:
                fill_scan(plan, scan, folder / f"{topic}-{task}.h5", progress, jobs=jobs or -1)

    with house_style():
        figures = {"comb": comb_figure(BenchConfig().expected)}
        figures |= {topic: scan_figure(*scans) for topic, scans in by_topic.items()}
        paths = [str(folder / f"{topic}.{image_format}") for topic in figures]
        for path, figure in zip(paths, figures.values(), strict=True):
            Path(path).write_bytes(rendered(figure, image_format))
    if as_json:
        state = {"study": str(folder), "simulated": True, "complete": not stopped.is_set()}
        say_json(state | {"figures": paths, "left_out": left_out})
    else:
        say(SIMULATED, "bold yellow")
        say("\n".join([*(f"Figure: {path}" for path in paths), *(f"Left out: {task}" for task in left_out)]))
    if stopped.is_set():
        complain(f"Interrupted. The finished points are kept in {folder}.")
        raise typer.Exit(INTERRUPTED)


def _plans(
    tasks: list[Dataset], points: int, repartitions: int, banknote: Path | None
) -> tuple[dict[tuple[str, str], ScanPlan], list[str]]:
    """The scans by task and topic, and the tasks whose data cannot be had."""
    plans: dict[tuple[str, str], ScanPlan] = {}
    left_out = []
    for task in dict.fromkeys(task.value for task in tasks):
        try:
            planned = plan_study(task, points, repartitions, banknote)
        except InputError as error:
            if task != "banknote" or banknote or len(set(tasks)) == 1:
                raise
            warn(f"Banknote is left out: {str(error).replace('task.file', '--banknote')}")
            left_out.append(task)
        else:
            plans |= {(task, topic): plan for topic, plan in planned.items()}
    return plans, left_out
