"""How a sitting ends in the terminal: its results and files, or what stopped it and the way to go on."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from labelm.acquisition import ConnectError
from labelm.acquisition.instruments import UnsafeBenchError
from labelm.cli.terminal import nearby, say, say_json, warn
from labelm.config import Config
from labelm.errors import UNSAFE, LabelmError
from labelm.lifecycle import UnfinishedError
from labelm.lifecycle.resume_command import resume_command
from labelm.lifecycle.stored_queue import queue_of
from labelm.procedures import procedure_class
from labelm.procedures.calibration import write_bench_file
from labelm.results import Findings, Summary
from labelm.safety.safe_state import danger_noted_on
from labelm.session import Session, layout, newest
from labelm.wording import banners, command_line, cost_text, counted, findings_lines, size_text, value_text

_PREDICTIONS_SHOWN = 10


def show_summary(summary: Summary, as_json: bool, files: Mapping[str, str | None] | None = None) -> None:
    """Prints a session's results, notes and bench time, and the `files` that were made of it."""
    files = {"session": str(summary.session), **(files or {})}
    if as_json:
        say_json(summary.as_json() | files)
        return
    if not summary.safe:
        say(f"\n{UNSAFE}: its safe state was not confirmed after this session.", "bold red")
    say("\n" + ", ".join(filter(None, [summary.name, size_text(summary)])), "bold")
    for banner in banners(summary):
        say(banner, "bold yellow")
    show_figures(summary)
    for note in summary.notes:
        say(f"Note: {note}")
    if not summary.recorded_elsewhere:
        events = sum(summary.events.values())
        logged = f", {counted(events, 'logged event')}" if events else ""
        say(cost_text(summary) + logged)
    for key, path in files.items():
        if path:
            say(f"{key.replace('_', ' ').capitalize()}: {nearby(path)}")


def show_figures(summary: Findings) -> None:
    """Prints the scores beside their baselines, the findings, and what a procedure returned."""
    for line, is_headline in findings_lines(summary):
        say(line, "bold" if is_headline else "")


def finish(summary: Summary, as_json: bool, bench_file: Path | None = None) -> None:
    """Write the files that a finished session leads to, and show its results. `bench_file` is `--write`."""
    _point_to_a_spare(summary.session)
    products = {"report": _leave_report(summary.session)} | _write_products(summary, bench_file)
    show_summary(summary, as_json, products)
    if "predictions" in products and not as_json:
        _show_predictions(summary.session)
    if summary.refusal:
        raise LabelmError("The bench is not working, and no bench file was written.")


@contextmanager
def offering_new_addresses() -> Iterator[None]:
    """Tells how to give other addresses, if a command that takes its bench from a session cannot connect."""
    try:
        yield
    except ConnectError as error:
        error.args = (f"{error}\nThese are the session's addresses. For others, add --set bench=FILE.",)
        raise


@contextmanager
def offering_resume(as_json: bool) -> Iterator[None]:
    """Leaves a report of a run that stops, and adds the command that finishes it to the error."""
    try:
        yield
    except UnsafeBenchError as error:
        if error.session:  # in a queue, its report may be older than the danger
            _leave_report(Path(error.session))
        raise
    except UnfinishedError as error:
        if error.loss:
            error.args = (f"{error}\n{error.loss}",)
            raise
        summary = error.summary.changed(safe=danger_noted_on(error) is None)
        _point_to_a_spare(summary.session)
        command = command_to_go_on(summary.session, error.session.config)
        report = _leave_report(summary.session)
        advice = "All that was measured is saved. To carry on:"
        if not error.has_readings:
            advice = "Nothing was measured yet. If you change the config, start a new run. Otherwise:"
        error.args = (f"{error}\n{advice}\n  {command}",)
        if as_json:
            say_json(summary.as_json() | {"resume": command, "report": report})
        raise


def command_to_go_on(path: Path, config: Config | None = None) -> str:
    """Returns the command that finishes this session and its queue, from the working folder."""
    return resume_command(nearby(path), config, queue_of(path), from_any_folder=False)


def _show_predictions(path: Path) -> None:
    from labelm.reports.tables import rows_table  # noqa: PLC0415 (matplotlib is slow to load)

    rows = rows_table(Session.read(path))
    modes = [mode for mode in ("digital", "optical") if f"{mode}_prediction" in rows]
    for row in rows.head(_PREDICTIONS_SHOWN).to_dict("records"):
        texts = [f"{value_text(row[f'{mode}_prediction'], 6)} ({mode})" for mode in modes]
        say(f"  row {row['row_number']}: {', '.join(texts)}")
    if len(rows) > _PREDICTIONS_SHOWN:
        say(f"  and {len(rows) - _PREDICTIONS_SHOWN} more")


def _point_to_a_spare(path: Path) -> None:
    spare = newest(path)
    if spare.suffix == ".new":
        command = command_line("labelm", "list", nearby(path.parent))
        warn(
            f"Another program holds {path}, so the session's latest state is in {spare.name}. "
            f"Close that program, and this puts it in place:\n  {command}"
        )


def _leave_report(path: Path) -> str | None:
    try:
        from labelm.reports import leave_report  # noqa: PLC0415 (matplotlib is slow to load)

        return str(leave_report(path))
    except Exception as error:  # the readings are safe, and the next run in the queue must still start
        warn(f"No report was written ({error}). `labelm report` makes one from the session.")
        return None


def _write_products(summary: Summary, bench_file: Path | None) -> dict[str, str]:
    """Writes those products of a finished session that are not there yet, and returns the paths of all."""
    products = procedure_class(summary.kind).products
    if not products or not summary.complete:
        return {}
    from labelm import reports  # noqa: PLC0415 (matplotlib is slow to load)

    session = Session.read(summary.session)
    wanted: dict[str, tuple[Path, Callable[[Session, Path], object]]] = {}
    if "predictions" in products:
        wanted["predictions"] = (_beside(session, "predictions.csv"), reports.write_predictions)
    if "bench_file" in products and not summary.refusal:
        place = bench_file if bench_file and not bench_file.exists() else _place_for_bench_file(session)
        wanted["bench_file"] = (place, write_bench_file)
    if "figure" in products:
        wanted["figure"] = (_beside(session, "comb.png"), reports.save_calibration_figure)
    for path, write in wanted.values():
        if not path.exists():
            write(session, path)
    return {product: str(path) for product, (path, _) in wanted.items()}


def _place_for_bench_file(session: Session) -> Path:
    """Where `--write` said, for a resumed session. But it may be someone else's, and name any place."""
    asked = Path(session.get(layout.BENCH_FILE))
    near_folders = (Path.cwd(), session.path.resolve().parent.parent)
    is_here = asked.suffix in (".yaml", ".yml") and asked.parent in near_folders
    if is_here and not asked.exists() and layout.REPLAY_OF not in session:
        return asked
    return _beside(session, "bench.yaml")


def _beside(session: Session, ending: str) -> Path:
    return session.path.with_name(f"{session.path.stem}-{ending}")
