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
    session = Session.read(summary.session)
    writers: dict[str, Callable[[], Path | None]] = {
        "predictions": lambda: _predictions(session),
        "bench_file": lambda: _bench_file(session, summary, bench_file),
        "figure": lambda: _comb_figure(session),
    }
    paths = {product: writers[product]() for product in products}
    return {product: str(path) for product, path in paths.items() if path}


def _predictions(session: Session) -> Path:
    from labelm.reports import write_predictions  # noqa: PLC0415 (matplotlib is slow to load)

    path = _beside(session, "predictions.csv")
    if not path.exists():
        write_predictions(session, path)
    return path


def _bench_file(session: Session, summary: Summary, path: Path | None) -> Path | None:
    if summary.refusal:
        return None
    if path is None or path.exists():
        path = _place_for_bench_file(session)
    if not path.exists():
        write_bench_file(session, path)
    return path


def _comb_figure(session: Session) -> Path:
    from labelm.reports import save_calibration_figure  # noqa: PLC0415 (matplotlib is slow to load)

    path = _beside(session, "comb.png")
    if not path.exists():
        save_calibration_figure(session, path)
    return path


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
