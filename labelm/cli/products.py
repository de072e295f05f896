"""The files that a procedure leaves besides its session and its report. None replaces an existing one."""

from collections.abc import Callable
from pathlib import Path

from labelm.procedures import procedure_class
from labelm.procedures.calibration import write_bench_file
from labelm.results import Summary
from labelm.session import Session, layout


def write_products(summary: Summary, bench_file: Path | None) -> dict[str, str]:
    """Writes the products of a finished session, and returns their paths. `bench_file` is from `--write`."""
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
