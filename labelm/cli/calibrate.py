"""`calibrate`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.live import LiveView
from labelm.cli.options import RUNS, BenchFile, DryRun, Json, Out, Set
from labelm.cli.results import finish, offering_resume
from labelm.config import load_bench
from labelm.lifecycle import plan_calibration, refuse_unless_new, run_queue


def command(
    config: BenchFile,
    write: Annotated[Path, typer.Option(metavar="BENCH.yaml", help="The new bench file.")],
    dry_run: DryRun = False,
    overrides: Set = None,
    out: Out = RUNS,
    as_json: Json = False,
) -> None:
    """Measure the bench, and write a new bench file.

    With that file, a dry run simulates this bench. It takes five to ten minutes.
    """
    loaded = load_bench(config, overrides or ()).model_copy(update={"name": "calibration"})
    refuse_unless_new("--write", write)
    plan = plan_calibration(loaded, write)
    with offering_resume(as_json):
        run_queue(
            [plan], out, LiveView(), partial(finish, as_json=as_json, bench_file=write), dry_run=dry_run
        )
