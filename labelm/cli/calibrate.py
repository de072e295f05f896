"""`calibrate`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.live import LiveView
from labelm.cli.options import RUNS, BenchFile, DryRun, Json, Out, Set
from labelm.cli.results import finish, offering_resume
from labelm.cli.terminal import nearby, say, say_json
from labelm.config import BenchConfig, load_bench
from labelm.config.loading import parse_overrides, read_bench_block
from labelm.errors import InputError
from labelm.folders import refuse_unless_new, refuse_unwritable
from labelm.lifecycle import plan_calibration, run_queue
from labelm.session import free_path


def command(
    config: BenchFile,
    write: Annotated[Path | None, typer.Option(metavar="BENCH.yaml", help="The new bench file.")] = None,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Fit the first modulator to a saved spectrum, with no instrument."),
    ] = None,
    dry_run: DryRun = False,
    overrides: Set = None,
    out: Out = RUNS,
    as_json: Json = False,
) -> None:
    """Measure the bench, and write a new bench file.

    With that file, a dry run simulates this bench. It takes five to ten minutes.
    """
    if trace and write:
        raise InputError(
            "--trace writes no bench file, since a trace shows only the comb. Leave out --write."
        )
    if trace:
        _fit_trace(trace, _lines_of(config, overrides or []), out, as_json)
        return
    if not write:
        raise InputError("Name the new bench file with --write BENCH.yaml, or a spectrum with --trace FILE.")
    loaded = load_bench(config, overrides or ()).model_copy(update={"name": "calibration"})
    refuse_unless_new("--write", write)
    plan = plan_calibration(loaded, write)
    with offering_resume(as_json):
        run_queue(
            [plan], out, LiveView(), partial(finish, as_json=as_json, bench_file=write), dry_run=dry_run
        )


def _lines_of(config: Path, overrides: list[str]) -> BenchConfig:
    """Only the laser and the RF frequency, so that the file's instruments need not be filled in yet."""
    stated = read_bench_block(config)
    rf = stated.get("rf")
    lines = {
        "laser_thz": stated.get("laser_thz"),
        "rf.frequency_ghz": isinstance(rf, dict) and rf.get("frequency_ghz"),
    }
    return load_bench(
        None, {key: lines[key] for key in lines if lines[key]} | parse_overrides(overrides)
    ).bench


def _fit_trace(path: Path, bench: BenchConfig, out: Path, as_json: bool) -> None:
    # Only this needs scipy.signal and matplotlib, which are slow to load.
    from labelm.procedures.calibration.trace import fit_trace, trace_summary  # noqa: PLC0415
    from labelm.reports.comb_figures import save_trace_figure  # noqa: PLC0415

    fit = fit_trace(path)
    refuse_unwritable("--out", out)
    figure = free_path(out, f"{path.stem}-comb", ".png")
    save_trace_figure(fit, path.name, figure)
    summary = trace_summary(fit, bench)
    if as_json:
        say_json({"trace": str(path), **summary, "figure": str(figure)})
        return
    for line in summary["findings"]:
        say(line)
    say(f"Figure: {nearby(figure)}")
